//! An object's whole life under a policy, with the real kube-apiserver, kube-controller-manager and
//! kubectl: nothing is refused but what a `require` means to refuse, a second apply changes
//! nothing, controllers do their work, and nothing stays.
//!
//! The policies are the shipped ones, those in `cases/`, and random programs. Each has a namespace
//! of its own, so all take each step together. `ADMITC_ONLY=TEXT` keeps those with that in their
//! name.

mod cluster;
mod controllers;
mod creation;
mod deletion;
mod kubectl;
mod random;
mod refusal;
mod report;
mod specimen;
mod subject;
mod updates;
mod written;

use std::time::Instant;

use super::programs::with_deep_stacks;
use super::scaled;
use cluster::Cluster;
use report::Report;
use specimen::Specimen;
use subject::Subject;

/// Random programs for one server. `ADMITC_SCALE` multiplies the servers.
const PROGRAMS_PER_ROUND: usize = 64;

/// One server, and all that lives on it.
struct Run<'a> {
    cluster: Cluster,
    subjects: &'a [Subject],
    /// Those that the server refused to create are taken out.
    specimens: Vec<Specimen<'a>>,
    report: &'a Report,
}

type Step<'a> = fn(&mut Run<'a>);

impl<'a> Run<'a> {
    fn those(&self, is_wanted: impl Fn(&Specimen<'a>) -> bool) -> Vec<&Specimen<'a>> {
        self.specimens.iter().filter(|it| is_wanted(it)).collect()
    }

    fn live(&mut self) {
        let steps: [(&str, Step<'a>); 13] = [
            ("prepare the namespaces", Self::prepare_namespaces),
            ("create the older objects", Self::create_older),
            ("install the policies", Self::install),
            ("create", Self::create),
            ("wait for Pods", Self::await_pods),
            ("label", Self::label),
            ("apply again", Self::apply_again),
            ("scale", Self::scale),
            ("change an image", Self::change_images),
            ("debug", Self::debug),
            ("remove a finalizer", Self::release_early),
            ("delete", Self::delete),
            ("delete the namespaces", Self::delete_namespaces),
        ];
        for (name, step) in steps {
            let started = Instant::now();
            step(self);
            self.cluster.assert_controllers_run();
            println!("{name}: {:.1?}", started.elapsed());
        }
    }
}

#[test]
#[ignore = "needs kube-apiserver, kube-controller-manager and kubectl"]
fn objects_live_and_go_under_every_policy() {
    let only = std::env::var("ADMITC_ONLY").unwrap_or_default();
    let report = Report::default();
    let mut total = 0;
    for round in 0..scaled(1) {
        let first = round * PROGRAMS_PER_ROUND;
        let mut subjects = with_deep_stacks(|| random::subjects(first..first + PROGRAMS_PER_ROUND));
        if round == 0 {
            subjects.extend(with_deep_stacks(written::subjects));
        }
        subjects.retain(|subject| subject.name.contains(&only));
        if subjects.is_empty() {
            continue;
        }
        total += subjects.len();
        let mut run = Run {
            cluster: Cluster::start(&subjects),
            subjects: &subjects,
            specimens: subjects.iter().flat_map(Specimen::all_of).collect(),
            report: &report,
        };
        println!("{} objects", run.specimens.len());
        run.live();
    }
    assert!(total > 0, "no policy has `{only}` in its name");
    report.assert_clean(total);
    if only.is_empty() {
        report.assert_most_admitted();
    }
}
