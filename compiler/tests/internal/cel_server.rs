//! Random CEL expressions, offline and by upstream's code: the same refusals, failures, values
//! and types.

use std::collections::BTreeSet;

use super::bench::{Bench, Referee, json_patch, policy, widget, yaml};
use super::grammar::Grammar;
use super::{assert_none, judge, scaled};
use crate::admission::{BuiltinPlugins, Policies};
use crate::object::Value;

const DATA: &str = "{i: 2, s: 'a,b', d: 1.5, b: true, 'n': null, empty: '', \
    ints: [1, 2, 3], strs: [b, a], map: {a: 1}, \
    mixed: [1, a, 2.5, null, [1], {a: 1}], nested: {a: {a: 1}}}";
const BATCH: usize = 50;

fn mutation(index: usize, expression: &str) -> Value {
    let tagged = format!(
        "[object.spec.free.data].map(o, \
         [{expression}].map(v, [dyn(v), dyn('%s'.format([type(v)]))])[0])[0]"
    );
    json_patch(format!(
        "[JSONPatch{{op: 'add', path: '/spec/free/r{index}', value: {tagged}}}]"
    ))
}

/// The expressions on which the two disagree, with both answers.
pub(super) fn differences(referee: &mut impl Referee, expressions: &[String]) -> Vec<String> {
    let release = referee.release();
    let mut differences = Vec::new();
    let mut accepted = Vec::new();
    for (index, expression) in expressions.iter().enumerate() {
        let alone = policy("alone", "Ignore", vec![mutation(index, expression)]);
        match (
            Policies::load(&alone, release),
            referee.refusal_of(&alone[0]),
        ) {
            (Ok(_), None) => accepted.push((index, expression)),
            (Ok(_), Some(reason)) => differences.push(format!(
                "{expression}\n  only the server refuses it: {:.300}",
                reason.rsplit("\": ").next().unwrap()
            )),
            (Err(findings), None) => differences.push(format!(
                "{expression}\n  only we refuse it: {}",
                findings[0].message
            )),
            (Err(_), Some(_)) => {}
        }
    }
    println!(
        "{} of {} expressions are accepted",
        accepted.len(),
        expressions.len()
    );
    // With `Ignore`, an expression that fails leaves its result out and spares the others.
    let mut objects = Vec::new();
    for (number, batch) in accepted.chunks(BATCH).enumerate() {
        let mutations = batch.iter().map(|(index, text)| mutation(*index, text));
        objects.extend(policy(
            &format!("batch-{number}"),
            "Ignore",
            mutations.collect(),
        ));
    }
    referee.install(&objects);
    let policies = Policies::load(&objects, release).unwrap();
    for (number, batch) in accepted.chunks(BATCH).enumerate() {
        let object = widget(&format!("batch-{number}"), yaml(&format!("data: {DATA}")));
        let (ours, theirs) = referee.answers(&policies, object);
        assert_eq!(theirs.denial, None, "{batch:#?}");
        for (index, expression) in batch {
            let [ours, theirs] = [&ours.object, &theirs.object]
                .map(|object| object.at(&format!("spec.free.r{index}")));
            if ours != theirs {
                differences.push(format!(
                    "{expression}\n  offline {ours}, on the server {theirs}"
                ));
            }
        }
    }
    differences.sort_by_key(String::len);
    differences
}

fn compare(referee: &mut impl Referee, seed: u64) {
    let mut grammar = Grammar::new(include_str!("grammars/cel.txt"), seed);
    let mut expressions = BTreeSet::new();
    while expressions.len() < scaled(3000) {
        expressions.insert(grammar.expand("any", 2 + expressions.len() % 4));
    }
    let expressions: Vec<String> = expressions.into_iter().collect();
    assert_none(&differences(referee, &expressions), expressions.len());
}

#[test]
#[ignore = "needs kube-apiserver"]
fn random_expressions_mean_the_same_on_the_server() {
    compare(&mut Bench::start(BuiltinPlugins::Off), 1);
}

#[test]
#[ignore = "needs the judges"]
fn random_expressions_mean_the_same_to_each_judge() {
    judge::for_each(compare);
}
