//! Random JSON patches and apply configurations, offline and on the server.

use super::bench::{Bench, VERSION, json_patch, policy, yaml};
use super::grammar::Grammar;
use super::{assert_none, scaled};
use crate::admission::Policies;
use crate::object::{Value, object};

const POD: &str = "
apiVersion: v1
kind: Pod
metadata: {labels: {a: b}, finalizers: [example.com/a, example.com/b]}
spec:
  containers:
    - {name: a, image: 'a:1', args: [p, q], env: [{name: a, value: '1'}, {name: b}], ports: [{containerPort: 80}], resources: {limits: {cpu: 1}}}
    - {name: b, image: 'b:1'}
";
const WIDGET: &str = "
apiVersion: example.com/v1
kind: Widget
metadata: {labels: {a: b}}
spec: {size: 1, tags: [a, b], settings: {k: v}, parts: [{name: a}, {name: b, weight: 2}], free: {a: 1, list: [1, 2], map: {k: 1}, nothing: null}}
";
const KINDS: [&str; 4] = ["pod-patch", "widget-patch", "pod-apply", "widget-apply"];

fn compare(builtin_plugins: bool) {
    let (mut bench, mut grammar) = (
        Bench::start(builtin_plugins),
        Grammar::new(include_str!("grammars/patches.txt"), builtin_plugins.into()),
    );
    let (mut differences, mut seen) = (Vec::new(), std::collections::HashSet::new());
    for _ in 0..scaled(1) {
        let mut cases = Vec::new();
        while cases.len() < 500 {
            let kind = grammar.rng.choice(KINDS).unwrap();
            let expression = grammar.expand(kind, 8);
            let mutation = match kind.ends_with("patch") {
                true => json_patch(expression.clone()),
                false => {
                    object! { "patchType" => "ApplyConfiguration", "applyConfiguration" => object! { "expression" => expression.clone() } }
                }
            };
            let objects = policy(&format!("p{}", cases.len()), "Fail", vec![mutation]);
            if let Some(policies) = Policies::load(&objects, VERSION)
                .ok()
                .filter(|_| seen.insert(expression.clone()))
            {
                cases.push((
                    if kind.starts_with("pod") { POD } else { WIDGET },
                    expression,
                    objects,
                    policies,
                ));
            }
        }
        bench
            .server
            .install(
                &cases
                    .iter()
                    .flat_map(|(.., objects, _)| objects.clone())
                    .collect::<Vec<Value>>(),
            )
            .unwrap();
        for (index, (sample, expression, _, policies)) in cases.iter().enumerate() {
            let mut object = yaml(sample);
            object.set("metadata.name", format!("p{index}"));
            differences.extend(
                bench
                    .difference(policies, object)
                    .map(|difference| format!("{expression}\n{difference:.500}")),
            );
        }
    }
    differences.sort_by_key(|text| text.find('\n'));
    assert_none(&differences, seen.len());
}

#[test]
#[ignore = "needs kube-apiserver"]
fn random_mutations_do_the_same_on_the_server() {
    compare(false);
}

#[test]
#[ignore = "needs kube-apiserver"]
fn random_mutations_do_the_same_with_the_built_in_plugins() {
    compare(true);
}
