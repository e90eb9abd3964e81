//! The server's answers where CEL is easy to get wrong, kept so that they are checked without a server too.

use super::assert_none;
use super::bench::{Bench, VERSION};
use super::cel_spec::{evaluate, is_identical};
use crate::cel::{Environment, Place, compile};

/// Each expression with its value as a literal, or `refused` at creation, or `fails` when it runs.
fn answers() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("cel_answers.txt")
        .lines()
        .filter_map(|line| line.split_once(" ⇒ "))
}

#[test]
fn each_expression_has_its_recorded_answer() {
    let environment = Environment {
        version: VERSION,
        place: Place::Policy,
        has_params: false,
        variables: None,
    };
    let differs =
        |(source, answer): &(&str, &str)| match (compile(source, &environment), evaluate(source)) {
            (Err(_), _) => *answer != "refused",
            (Ok(_), None) => *answer != "fails",
            (Ok(_), Some(found)) => {
                evaluate(answer).is_none_or(|wanted| !is_identical(&found, &wanted))
            }
        };
    let differences: Vec<String> = answers()
        .filter(differs)
        .map(|(source, _)| source.to_owned())
        .collect();
    assert_none(&differences, answers().count());
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_recorded_answers_are_the_servers() {
    let expressions: Vec<String> = answers().map(|(source, _)| source.to_owned()).collect();
    assert_none(
        &super::cel_server::differences(&mut Bench::start(false), &expressions),
        expressions.len(),
    );
}

/// The `cel` crate's evaluator knows only standard CEL, so it is asked only about that.
#[test]
fn the_cel_crates_evaluator_agrees_on_standard_expressions() {
    let rules = "int: 0 ¦ 7 ¦ (0 - 3) ¦ («int» + «int») ¦ («int» * «int») ¦ («int» / «int») ¦ («int» % «int») ¦ size(«ints») ¦ («bool» ? «int» : «int») ¦ «$i»
ints: [1, 2] ¦ [«int»] ¦ («ints» + «ints») ¦ «ints».map(«+i», «=»«int») ¦ «ints».filter(«+i», «=»«bool»)
text: 'a' ¦ '' ¦ («text» + «text») ¦ string(«int»)
bool: true ¦ («int» < «int») ¦ («text» == «text») ¦ («int» in «ints») ¦ !(«bool») ¦ («bool» && «bool») ¦ («bool» || «bool») ¦ «text».startsWith(«text») ¦ «ints».all(«+i», «=»«bool») ¦ «ints».exists(«+i», «=»«bool»)";
    let mut grammar = super::grammar::Grammar::new(rules, 1);
    for _ in 0..500 {
        let source = grammar.expand("int", 5);
        let theirs = ::cel::Program::compile(&source)
            .unwrap()
            .execute(&::cel::Context::default())
            .ok();
        let ours = evaluate(&source).map(|value| match value {
            crate::cel::Val::Int(number) => ::cel::Value::Int(number),
            _ => panic!("{source} is no int"),
        });
        assert_eq!(ours, theirs, "{source}");
    }
}
