//! The suites in `ADMITC_CORPUS`, whose answers were recorded from a server of the oldest release.

use std::path::{Path, PathBuf};

use super::Tally;
use crate::admission::{BuiltinPlugins, Cluster, Context, Policies, Request, RequestOptions, User};
use crate::internal_tests::bench::Referee;
use crate::internal_tests::files::{Files, documents};
use crate::kubernetes::{Catalog, Release};
use crate::object::Value;
use crate::project::{Depth, Inputs, Project, ProjectSettings};

/// Rules, and then hand-written YAML.
const FOLDERS: [&str; 6] = [
    "programs",
    "edges",
    "wild",
    "kyverno-mutate",
    "kyverno-validate",
    "kubescape",
];

struct Suite {
    catalog: Catalog,
    objects: Vec<Value>,
    policies: Policies,
    context: Context,
    requests: Vec<Request>,
}

fn is_same_object(one: &Request, other: &Request) -> bool {
    one.resource.is_same_endpoint(&other.resource)
        && one.namespace == other.namespace
        && one.name == other.name
}

impl Suite {
    fn load(folder: &Path, release: Release) -> Self {
        let context_file = folder.join("context.yaml");
        let given = documents(&context_file).into_iter();
        let (crds, others): (Vec<Value>, Vec<Value>) = given.partition(Catalog::is_crd);
        let settings = ProjectSettings {
            release,
            schemas: crds.first().map(|_| context_file).into_iter().collect(),
            ..ProjectSettings::default()
        };
        let sources = ["policy.admit", "policy.yaml"].map(|name| folder.join(name));
        let sources: Vec<PathBuf> = sources.into_iter().filter(|path| path.exists()).collect();
        let project = Project::load(&Files, &settings, &sources, Inputs::RulesAndYaml).unwrap();
        let build = project.build(Depth::Emit);
        let catalog = project.whole_catalog();

        let mut context = Context::default();
        for object in others {
            context.add(&catalog, object, None).unwrap();
        }
        let options = RequestOptions {
            user: User::new("admin", &["system:masters"]),
            ..RequestOptions::default()
        };
        let requests_in = |name| -> Vec<Request> {
            let objects = documents(&folder.join(name)).into_iter();
            let requests = objects.map(|object| Request::new(&catalog, object, &options));
            requests.map(Result::unwrap).collect()
        };
        let stored = requests_in("old.yaml");
        let mut requests = requests_in("objects.yaml");
        for request in &mut requests {
            if let Some(old) = stored.iter().find(|old| is_same_object(old, request)) {
                request.old = old.object.clone();
            }
        }
        Self {
            objects: build.objects(&project),
            policies: build.policies(),
            catalog,
            context,
            requests,
        }
    }

    fn cluster(&self) -> Cluster<'_> {
        Cluster {
            catalog: &self.catalog,
            policies: &self.policies,
            context: &self.context,
            builtin_plugins: BuiltinPlugins::Off,
        }
    }

    /// How many requests get the same answer from both.
    fn answers_shared_with(&self, other: &Self) -> usize {
        let pairs = self.requests.iter().zip(&other.requests);
        let shared = pairs.filter(|(own, others)| {
            let outcome = self.cluster().admit(own);
            outcome.agrees_with(&other.cluster().admit(others))
        });
        shared.count()
    }
}

fn suite_folders() -> Vec<PathBuf> {
    let corpus = std::env::var_os("ADMITC_CORPUS").expect("ADMITC_CORPUS names no folder");
    let mut suites = Vec::new();
    for folder in FOLDERS {
        let entries = std::fs::read_dir(Path::new(&corpus).join(folder)).unwrap();
        let folders = entries.map(|entry| entry.unwrap().path());
        suites.extend(folders.filter(|suite| suite.join("expected.jsonl").exists()));
    }
    suites.sort();
    suites
}

/// The corpus's own runner holds the oldest release to the recorded answers. Most of those are the
/// same in every release, and so this also holds the judge to a real server.
#[test]
#[ignore = "needs the judges and the corpus"]
fn every_recorded_request_has_the_same_answer() {
    super::for_each(|judge, _| {
        let mut tally = Tally::default();
        let mut as_recorded = 0;
        for folder in suite_folders() {
            let suite = Suite::load(&folder, judge.release());
            assert!(!suite.policies.is_empty(), "{}", folder.display());
            as_recorded += suite.answers_shared_with(&Suite::load(&folder, Release::OLDEST));
            judge.install(&suite.objects);
            for request in &suite.requests {
                let case = || format!("{}: {}", folder.display(), request.name);
                tally.add(judge.compare(&suite.cluster(), request), case);
            }
        }
        println!("{as_recorded} answers are the recorded ones");
        tally.assert_agreement();
        assert!(10 * as_recorded > 9 * tally.judged);
    });
}
