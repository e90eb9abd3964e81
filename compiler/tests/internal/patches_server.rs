//! Random JSON patches and apply configurations, offline and by upstream's code.

use std::collections::HashSet;

use super::bench::{Bench, Referee, json_patch, policy, yaml};
use super::grammar::Grammar;
use super::{assert_none, judge, scaled};
use crate::admission::{BuiltinPlugins, Policies};
use crate::kubernetes::Release;
use crate::object::{Value, object};

const POD: &str = "
apiVersion: v1
kind: Pod
metadata: {labels: {a: b}, finalizers: [example.com/a, example.com/b]}
spec:
  containers:
    - name: a
      image: 'a:1'
      args: [p, q]
      env: [{name: a, value: '1'}, {name: b}]
      ports: [{containerPort: 80}]
      resources: {limits: {cpu: 1}}
    - {name: b, image: 'b:1'}
";
const WIDGET: &str = "
apiVersion: example.com/v1
kind: Widget
metadata: {labels: {a: b}}
spec:
  size: 1
  tags: [a, b]
  settings: {k: v}
  parts: [{name: a}, {name: b, weight: 2}]
  free: {a: 1, list: [1, 2], map: {k: 1}, nothing: null}
";
/// A rule of the grammar, the object that its expressions are for, and the mutation that they make.
const KINDS: [(&str, &str, Mutation); 4] = [
    ("pod-patch", POD, json_patch),
    ("widget-patch", WIDGET, json_patch),
    ("pod-apply", POD, apply_configuration),
    ("widget-apply", WIDGET, apply_configuration),
];
const CASES_PER_ROUND: usize = 500;

type Mutation = fn(String) -> Value;

struct Case {
    expression: String,
    object: Value,
    policy_objects: [Value; 2],
    policies: Policies,
}

fn apply_configuration(expression: String) -> Value {
    let mut mutation = object! { "patchType" => "ApplyConfiguration" };
    mutation.set("applyConfiguration.expression", expression);
    mutation
}

/// None if the expression does not compile.
fn random_case(grammar: &mut Grammar, name: &str, release: Release) -> Option<Case> {
    let (rule, sample, mutation) = grammar.rng.choice(KINDS).unwrap();
    let expression = grammar.expand(rule, 8);
    let policy_objects = policy(name, "Fail", vec![mutation(expression.clone())]);
    let policies = Policies::load(&policy_objects, release).ok()?;
    let mut object = yaml(sample);
    object.set("metadata.name", name);
    Some(Case {
        expression,
        object,
        policy_objects,
        policies,
    })
}

fn compare(referee: &mut impl Referee, seed: u64) {
    let mut grammar = Grammar::new(include_str!("grammars/patches.txt"), seed);
    let mut differences = Vec::new();
    let mut seen = HashSet::new();
    for _ in 0..scaled(1) {
        let mut cases = Vec::new();
        while cases.len() < CASES_PER_ROUND {
            if let Some(case) = random_case(
                &mut grammar,
                &format!("p{}", cases.len()),
                referee.release(),
            ) && seen.insert(case.expression.clone())
            {
                cases.push(case);
            }
        }
        let objects: Vec<Value> = cases
            .iter()
            .flat_map(|case| case.policy_objects.clone())
            .collect();
        referee.install(&objects);
        for case in cases {
            if let Some(difference) = referee.difference(&case.policies, case.object) {
                differences.push(format!("{}\n{difference:.500}", case.expression));
            }
        }
    }
    // The shortest expressions first.
    differences.sort_by_key(|text| text.find('\n'));
    assert_none(&differences, seen.len());
}

#[test]
#[ignore = "needs kube-apiserver"]
fn random_mutations_do_the_same_on_the_server() {
    compare(&mut Bench::start(BuiltinPlugins::Off), 0);
}

#[test]
#[ignore = "needs kube-apiserver"]
fn random_mutations_do_the_same_with_the_built_in_plugins() {
    compare(&mut Bench::start(BuiltinPlugins::On), 1);
}

#[test]
#[ignore = "needs the judges"]
fn random_mutations_do_the_same_before_each_judge() {
    judge::for_each(compare);
}
