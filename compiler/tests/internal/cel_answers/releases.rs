//! What differs between releases, in a policy on a built-in kind that has match conditions and
//! params. From 1.37, all the inputs of such a policy are wrappers round Go values.

use std::collections::BTreeSet;

use super::super::bench::{Bench, Referee, catalog_of, json_patch, policy, widget, yaml};
use super::super::grammar::Grammar;
use super::super::judge::{self, Judge, Tally};
use super::super::{assert_none, scaled};
use crate::admission::{
    BuiltinPlugins, Cluster, Context, FailureCause, Outcome, Policies, Request, RequestOptions,
    Stage, lint,
};
use crate::diagnostic::Code;
use crate::kubernetes::{Catalog, Release};
use crate::object::{Value, object};

const RELEASES: [&str; 4] = ["1.34", "1.35", "1.36", "1.37"];
const POD: &str = "
apiVersion: v1
kind: Pod
metadata: {labels: {a: b}, annotations: {a: b}, finalizers: [example.com/a]}
spec:
  securityContext: {runAsUser: 1}
  tolerations: [{key: a, operator: Exists}]
  initContainers: [{name: init, image: 'a:1'}]
  containers:
    - name: a
      image: 'a:1'
      args: [q, p]
      env: [{name: a, value: '1'}, {name: b}]
      securityContext: {runAsUser: 1}
      readinessProbe: {tcpSocket: {port: 80}}
      resources: {limits: {memory: 1Gi}}
    - name: b
      image: 'b:1'
      readinessProbe: {tcpSocket: {port: web}}
      resources: {limits: {memory: 1073741824}}
";
const CONFIG_MAP: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {a: b}
binaryData: {bytes: aGk=}
";
const CASES_PER_ROUND: usize = 500;

fn context(catalog: &Catalog) -> Context {
    let mut context = Context::default();
    let custom = widget("settings", yaml("{map: {a: b}, holes: {a: null}}"));
    for params in [yaml(CONFIG_MAP), custom] {
        context.add(catalog, params, None).unwrap();
    }
    context
}

fn pod(name: &str) -> Value {
    let mut pod = yaml(POD);
    pod.set("metadata.name", name);
    pod
}

fn is_mutation(source: &str) -> bool {
    source.starts_with("[JSONPatch{") || source.starts_with("Object{")
}

/// A mutation stays as it is, and any other expression is printed into an annotation.
fn mutation(source: &str) -> Value {
    if source.starts_with("Object{") {
        let expression = object! { "expression" => source };
        object! { "patchType" => "ApplyConfiguration", "applyConfiguration" => expression }
    } else if is_mutation(source) {
        json_patch(source.to_owned())
    } else {
        json_patch(format!(
            "[{source}].map(v, JSONPatch{{op: 'add', path: '/metadata/annotations/answer', \
             value: '%s'.format([v])}})"
        ))
    }
}

/// Its params are the Widget if it reads `params.spec`, and else the ConfigMap.
fn policy_objects(name: &str, source: &str) -> [Value; 2] {
    let [mut policy, mut binding] = policy(name, "Fail", vec![mutation(source)]);
    let kind = if source.contains("params.spec") {
        "{apiVersion: example.com/v1, kind: Widget}"
    } else {
        "{apiVersion: v1, kind: ConfigMap}"
    };
    policy.set("spec.paramKind", yaml(kind));
    policy.set(
        "spec.matchConditions",
        yaml("[{name: always, expression: 'true'}]"),
    );
    binding.set(
        "spec.paramRef",
        yaml("{name: settings, parameterNotFoundAction: Deny}"),
    );
    [policy, binding]
}

/// None if a policy is refused.
fn admit(objects: &[Value], release: &str, old: Option<Value>) -> Option<Outcome> {
    let catalog = catalog_of(release.parse().unwrap());
    let cluster = Cluster {
        catalog: &catalog,
        policies: &Policies::load(objects, catalog.release).ok()?,
        context: &context(&catalog),
        builtin_plugins: BuiltinPlugins::Off,
    };
    let mut request = Request::new(&catalog, pod("p"), &RequestOptions::default()).unwrap();
    request.old = old.unwrap_or_default();
    Some(cluster.admit(&request))
}

fn answer(source: &str, release: &str) -> String {
    let Some(outcome) = admit(&policy_objects("p", source), release, None) else {
        return "refused".to_owned();
    };
    match &outcome.denial {
        Some(denial) if denial.cause == Some(FailureCause::NestedObjectCrash) => "crashes",
        Some(_) => "fails",
        None if is_mutation(source) => "applies",
        None => outcome.object.at("metadata.annotations.answer").text(),
    }
    .to_owned()
}

/// Each expression, and its answers as the file has them.
fn recorded() -> impl Iterator<Item = (&'static str, &'static str)> {
    let lines = include_str!("releases.txt").lines();
    lines.filter_map(|line| line.split_once(" ⇒ "))
}

/// The answer of the oldest release, and then each change, as in `true ¦ 1.37: fails`.
fn history(source: &str) -> String {
    let mut answers = RELEASES
        .map(|release| (release, answer(source, release)))
        .to_vec();
    answers.dedup_by(|later, earlier| later.1 == earlier.1);
    let changes = answers.iter().skip(1);
    changes.fold(answers[0].1.clone(), |text, (release, answer)| {
        format!("{text} ¦ {release}: {answer}")
    })
}

#[test]
fn each_release_gives_its_recorded_answer() {
    let differences: Vec<String> = recorded()
        .filter(|(source, answers)| history(source) != *answers)
        .map(|(source, _)| format!("{source} ⇒ {}", history(source)))
        .collect();
    assert_none(&differences, recorded().count());
}

fn is_warned_of(source: &str) -> bool {
    let catalog = catalog_of(Release::NEWEST);
    let mut objects = policy_objects("p", source);
    let rules = "[{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}]";
    objects[0].set("spec.matchConstraints.resourceRules", yaml(rules));
    let policies = Policies::load(&objects, catalog.release).unwrap();
    let findings = lint(&policies, &catalog);
    findings.iter().any(|it| it.code == Code::FailsAfterUpgrade)
}

/// A line that ends in a CEL comment says why the lint cannot know.
#[test]
fn the_warning_is_for_the_mutations_that_an_upgrade_breaks() {
    let mutations = recorded().filter(|(source, _)| is_mutation(source));
    let differences: Vec<String> = mutations
        .filter(|(source, answers)| {
            let breaks = *answers == "applies ¦ 1.37: fails" && !source.contains(" // ");
            is_warned_of(source) != breaks
        })
        .map(|(source, _)| source.to_owned())
        .collect();
    assert_none(&differences, recorded().count());
}

/// Policies that run in the order of their names. Each has a match condition or none, and a value
/// for the labels.
fn in_turn(policies: &[(Option<&str>, &str)]) -> Outcome {
    let mut objects = Vec::new();
    for (index, (condition, value)) in policies.iter().enumerate() {
        let patch = format!("[JSONPatch{{op: 'add', path: '/metadata/labels', value: {value}}}]");
        let [mut policy, binding] = policy(&format!("p{index}"), "Ignore", vec![json_patch(patch)]);
        let rules = "[{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: ['*']}]";
        policy.set("spec.matchConstraints.resourceRules", yaml(rules));
        if let Some(condition) = condition {
            let only = object! { "name" => "only", "expression" => *condition };
            policy.set("spec.matchConditions", vec![only]);
        }
        objects.extend([policy, binding]);
    }
    admit(&objects, "1.37", Some(pod("p"))).unwrap()
}

#[test]
fn match_conditions_bring_wrappers_for_the_policies_after_them() {
    let copies = (None, "object.metadata.annotations");
    let restores = (None, "oldObject.metadata.annotations");
    let is_skipped = (Some("false"), "{}");
    let writes = (None, "{'c': 'd'}");
    let fails = (None, "object.missing");
    for (policies, failing) in [
        (vec![copies, restores], vec![]),
        (vec![copies, is_skipped], vec![]),
        (vec![is_skipped, copies, restores], vec!["p1", "p2"]),
        // The stored object keeps its first form, and a mutation leaves a new object.
        (vec![writes, is_skipped, restores, copies], vec!["p3"]),
        (vec![fails, is_skipped, copies, copies], vec!["p0", "p3"]),
    ] {
        let failures = in_turn(&policies).failures;
        let found: Vec<&str> = failures.iter().map(|it| it.policy.as_str()).collect();
        assert_eq!(found, failing, "{policies:?}");
    }
}

#[test]
fn a_copy_that_works_only_before_match_conditions_depends_on_the_order() {
    let is_skipped = (Some("false"), "{}");
    for (value, depends) in [
        ("oldObject.spec.containers[0].resources.limits", true),
        ("object.spec.containers[0].resources.limits", true),
        (
            "object.spec.containers[0].resources.limits.transformMap(k, v, v)",
            false,
        ),
    ] {
        for policies in [[(None, value), is_skipped], [is_skipped, (None, value)]] {
            assert_eq!(in_turn(&policies).depends_on_order, depends, "{policies:?}");
        }
    }
}

#[test]
fn a_custom_resources_broken_labels_are_dropped_and_later_refused() {
    let patch = "[JSONPatch{op: 'add', path: '/metadata/labels', value: {'a': 1}}]";
    let objects = policy("p", "Fail", vec![json_patch(patch.to_owned())]);
    for (release, stage) in [("1.36", None), ("1.37", Some(Stage::Validation))] {
        let catalog = catalog_of(release.parse().unwrap());
        let cluster = Cluster {
            catalog: &catalog,
            policies: &Policies::load(&objects, catalog.release).unwrap(),
            context: &Context::default(),
            builtin_plugins: BuiltinPlugins::Off,
        };
        let request = Request::new(&catalog, widget("p", 1.into()), &RequestOptions::default());
        let denial = cluster.admit(&request.unwrap()).denial;
        assert_eq!(denial.map(|denial| denial.stage), stage, "{release}");
    }
}

/// A referee whose cluster holds the params.
trait WithParams: Referee {
    fn disagreement(&mut self, policies: &Policies, pod: Value) -> Option<String>;
}

impl WithParams for Bench {
    fn disagreement(&mut self, policies: &Policies, pod: Value) -> Option<String> {
        self.context = context(&self.catalog);
        let denial = self
            .cluster(policies)
            .admit(&self.request(pod.clone()))
            .denial;
        // Whether a server has the fix for this depends on its patch release.
        if denial.is_some_and(|it| it.cause == Some(FailureCause::NestedObjectCrash)) {
            return None;
        }
        self.difference(policies, pod)
    }
}

impl WithParams for Judge {
    fn disagreement(&mut self, policies: &Policies, pod: Value) -> Option<String> {
        let catalog = catalog_of(self.release());
        let cluster = Cluster {
            catalog: &catalog,
            policies,
            context: &context(&catalog),
            builtin_plugins: BuiltinPlugins::Off,
        };
        let request = Request::new(&catalog, pod, &RequestOptions::default()).unwrap();
        let mut tally = Tally::default();
        tally.add(self.compare(&cluster, &request), String::new);
        tally.differences.pop()
    }
}

fn differences(referee: &mut impl WithParams, sources: &[String]) -> Vec<String> {
    let mut differences = Vec::new();
    let mut accepted = Vec::new();
    let mut installed = Vec::new();
    for (index, source) in sources.iter().enumerate() {
        let name = format!("p{index}");
        let objects = policy_objects(&name, source);
        // The names of the round before are still taken.
        let refusal = referee.refusal_of(&policy_objects("alone", source)[0]);
        match (Policies::load(&objects, referee.release()), refusal) {
            (Ok(policies), None) => {
                accepted.push((source, name, policies));
                installed.extend(objects);
            }
            (Err(_), Some(_)) => {}
            (_, refusal) => differences.push(format!("{source}\nonly one takes it: {refusal:?}")),
        }
    }
    referee.install(&installed);
    for (source, name, policies) in accepted {
        if let Some(difference) = referee.disagreement(&policies, pod(&name)) {
            differences.push(format!("{source}\n{difference:.500}"));
        }
    }
    differences
}

/// The recorded expressions, and random ones that read the inputs or copy parts of them.
fn compare(referee: &mut impl WithParams, seed: u64) {
    let sources: Vec<String> = recorded().map(|(source, _)| source.to_owned()).collect();
    let mut found = differences(referee, &sources);
    let mut expressions = Grammar::new(include_str!("../grammars/cel.txt"), seed);
    let mut patches = Grammar::new(include_str!("../grammars/patches.txt"), seed);
    for _ in 0..scaled(1) {
        let mut sources = BTreeSet::new();
        while sources.len() < CASES_PER_ROUND {
            let depth = patches.rng.usize(3..7);
            sources.insert(match patches.rng.u8(..4) {
                0 => patches.expand("typed-patch", depth),
                1 => patches.expand("typed-apply", depth),
                _ => expressions.expand("typed-any", depth),
            });
        }
        found.extend(differences(referee, &Vec::from_iter(sources)));
    }
    found.sort_by_key(|text| text.find('\n'));
    assert_none(&found, sources.len() + scaled(CASES_PER_ROUND));
}

#[test]
#[ignore = "needs kube-apiserver"]
fn typed_inputs_mean_the_same_on_the_server() {
    compare(&mut Bench::start(BuiltinPlugins::Off), 1);
}

#[test]
#[ignore = "needs the judges"]
fn typed_inputs_mean_the_same_to_each_judge() {
    judge::for_each(compare);
}
