//! The server's answers where CEL is easy to get wrong, kept so that they are checked without a
//! server too.

mod releases;

use super::assert_none;
use super::bench::Bench;
use super::cel_server::differences;
use super::cel_spec::{compiled, evaluate, is_identical};
use super::grammar::Grammar;
use crate::admission::BuiltinPlugins;
use crate::cel::Val;

/// Each expression with its value as a literal, or `refused` at creation, or `fails` when it runs.
fn answers() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("cel_answers.txt")
        .lines()
        .filter_map(|line| line.split_once(" ⇒ "))
}

fn has_answer(source: &str, answer: &str) -> bool {
    match evaluate(source) {
        Some(found) => evaluate(answer).is_some_and(|wanted| is_identical(&found, &wanted)),
        None if compiled(source).is_some() => answer == "fails",
        None => answer == "refused",
    }
}

#[test]
fn each_expression_has_its_recorded_answer() {
    let differences: Vec<String> = answers()
        .filter(|(source, answer)| !has_answer(source, answer))
        .map(|(source, _)| source.to_owned())
        .collect();
    assert_none(&differences, answers().count());
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_recorded_answers_are_the_servers() {
    let expressions: Vec<String> = answers().map(|(source, _)| source.to_owned()).collect();
    assert_none(
        &differences(&mut Bench::start(BuiltinPlugins::Off), &expressions),
        expressions.len(),
    );
}

/// The `cel` crate's evaluator knows only standard CEL, so it is asked only about that.
#[test]
fn the_cel_crates_evaluator_agrees_on_standard_expressions() {
    let mut grammar = Grammar::new(include_str!("grammars/standard-cel.txt"), 1);
    for _ in 0..500 {
        let source = grammar.expand("int", 5);
        let theirs = ::cel::Program::compile(&source)
            .unwrap()
            .execute(&::cel::Context::default())
            .ok();
        let ours = evaluate(&source).map(|value| match value {
            Val::Int(number) => ::cel::Value::Int(number),
            _ => panic!("{source} is no int"),
        });
        assert_eq!(ours, theirs, "{source}");
    }
}
