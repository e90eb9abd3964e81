//! Random programs before the judge of each later release.

use rayon::prelude::*;

use super::compare::Program;
use super::generate::Forms;
use super::requests::Sample;
use super::{PROGRAMS_PER_ROUND, for_the_server, with_deep_stacks};
use crate::admission::{BuiltinPlugins, Cluster, Context, Policies};
use crate::internal_tests::bench::{Referee, catalog_of};
use crate::internal_tests::judge::{self, Judge, Tally, neighbours};
use crate::internal_tests::scaled;
use crate::kubernetes::Release;
use crate::object::Value;

/// Sets the seeds of one release apart from those of the others.
const SEEDS_PER_RELEASE: usize = 1_000_000;

/// Compiles the programs for `target`, and gives how many of them have requests. The evaluator is
/// not told of the other policies, since they must not change the answer.
fn round(
    judge: &mut Judge,
    seeds: &[usize],
    target: Release,
    others: &[Value],
    tally: &mut Tally,
) -> usize {
    let target = catalog_of(target);
    let programs: Vec<(Program, Vec<Sample>)> = with_deep_stacks(|| {
        let seeds = seeds.par_iter();
        let programs = seeds.filter_map(|seed| for_the_server(*seed, &target));
        programs
            .filter(|(_, samples)| !samples.is_empty())
            .collect()
    });
    let objects_of = |program: &Program| program.build.objects(&program.project);
    let emitted = programs.iter().flat_map(|(program, _)| objects_of(program));
    judge.install(&emitted.chain(others.to_vec()).collect::<Vec<_>>());

    let catalog = catalog_of(judge.release());
    for (program, samples) in &programs {
        let cluster = Cluster {
            catalog: &catalog,
            policies: &Policies::load(&objects_of(program), catalog.release).unwrap(),
            context: &Context::default(),
            builtin_plugins: BuiltinPlugins::Off,
        };
        for sample in samples {
            let case = || format!("{sample}\n{}", program.text);
            // Both could agree that the emitted CEL fails.
            let failures = cluster.admit(&sample.request).failures.into_iter();
            let failures = failures.map(|failure| format!("{}\n{}", failure.reason, case()));
            tally.differences.extend(failures);
            tally.add(judge.compare(&cluster, &sample.request), case);
        }
    }
    programs.len()
}

#[test]
#[ignore = "needs the judges"]
fn each_judge_agrees_too() {
    judge::for_each(|judge, seed| {
        let first = seed as usize * SEEDS_PER_RELEASE;
        let seeds: Vec<usize> = (first..first + scaled(PROGRAMS_PER_ROUND)).collect();
        let mut tally = Tally::default();
        let mut judged = 0;
        for seeds in seeds.chunks(PROGRAMS_PER_ROUND) {
            let (current, upgraded) = seeds.split_at(seeds.len() / 2);
            judged += round(judge, current, judge.release(), &[], &mut tally);
            judged += round(judge, upgraded, Release::OLDEST, &neighbours(), &mut tally);
        }
        for forms in [Forms::Rollout, Forms::Reordering] {
            let seeds = forms.seeds(first + scaled(60)).skip(first);
            let seeds: Vec<usize> = seeds.collect();
            judged += round(judge, &seeds, judge.release(), &[], &mut tally);
        }
        println!("{judged} programs");
        tally.assert_agreement();
        assert!(judged >= scaled(300));
    });
}
