//! The conformance cases of google/cel-spec, from the folder that `ADMITC_CEL_SPEC` names.
//!
//! A case passes if it has the specified result. Kubernetes departs from the specification: it
//! refuses mixed literals and unchecked expressions, and pins older libraries. Any other result has
//! to be the real server's.

use std::collections::BTreeMap;
use std::{env, fs};

use super::assert_none;
use super::bench::{Bench, release};
use super::cel_server::differences;
use super::textproto::Message;
use crate::admission::BuiltinPlugins;
use crate::cel::{Environment, Evaluation, Global, Inputs, MapOrder, Place, Program, Val, compile};

/// What a case that does not apply mentions, and why it does not.
const SKIPPED: [(&[&str], &str); 3] = [
    (
        &[
            "TestAllTypes",
            "google.protobuf",
            "object_value",
            "enum_value",
            "NestedTestAllTypes",
        ],
        "a policy sees no protobuf messages",
    ),
    (
        &["\"container\""],
        "a policy has no container to resolve names in",
    ),
    (&["disable_macros"], "macros cannot be switched off"),
];

struct NoInputs;

impl Inputs for NoInputs {
    fn global(&self, _: Global) -> Val {
        Val::Null
    }
}

/// None if it is refused.
pub(super) fn compiled(source: &str) -> Option<Program> {
    let environment = Environment {
        release: release(),
        place: Place::Policy,
        has_params: false,
        variables: None,
    };
    compile(source, &environment).ok()
}

/// None if it is refused or fails.
pub(super) fn evaluate(source: &str) -> Option<Val> {
    let program = compiled(source)?;
    Evaluation::new(&NoInputs, &[], MapOrder::Ascending)
        .run(&program)
        .ok()
}

/// A `cel.expr.Value` as a CEL literal.
fn literal(value: &Message) -> String {
    let Some((kind, value)) = value.fields.first() else {
        return "null".to_owned();
    };
    match kind.as_str() {
        "null_value" => "null".to_owned(),
        "uint64_value" => format!("{}u", value.text()),
        "double_value" => format!("double('{}')", value.text()),
        "string_value" => {
            let codes = value.text().chars().map(u32::from);
            let escaped: String = codes.map(|code| format!("\\U{code:08x}")).collect();
            format!("'{escaped}'")
        }
        "bytes_value" => {
            let escaped: String = value
                .bytes
                .iter()
                .map(|byte| format!("\\x{byte:02x}"))
                .collect();
            format!("b'{escaped}'")
        }
        "list_value" => {
            let items: Vec<String> = value.all("values").map(member).collect();
            format!("[{}]", items.join(", "))
        }
        "map_value" => {
            let entries: Vec<String> = value.all("entries").map(entry).collect();
            format!("{{{}}}", entries.join(", "))
        }
        _ => value.text().to_owned(),
    }
}

/// The server takes members of mixed types only as `dyn`.
fn member(value: &Message) -> String {
    format!("dyn({})", literal(value))
}

fn entry(entry: &Message) -> String {
    let key = member(entry.get("key").unwrap());
    format!("{key}: {}", member(entry.get("value").unwrap()))
}

pub(super) fn is_identical(a: &Val, b: &Val) -> bool {
    let both_nan = matches!((a, b), (Val::Double(a), Val::Double(b)) if a.is_nan() && b.is_nan());
    both_nan
        || (a.type_name() == b.type_name()
            && a.equals(b) == Some(true)
            && a.items().zip(b.items()).all(|(a, b)| is_identical(&a, &b)))
}

fn read_files() -> Vec<Message> {
    let folder = fs::read_dir(env::var("ADMITC_CEL_SPEC").unwrap()).unwrap();
    folder
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().unwrap() == "textproto")
        .map(|path| Message::parse(&fs::read_to_string(path).unwrap()))
        .collect()
}

fn reason_to_skip(case: &Message) -> Option<&'static str> {
    let whole = format!("{} {case:?}", case.get("expr").unwrap().text());
    SKIPPED
        .into_iter()
        .find(|(words, _)| words.iter().any(|word| whole.contains(word)))
        .map(|(_, reason)| reason)
}

/// The case's expression, inside a macro for each name that it binds.
fn source(case: &Message) -> String {
    let mut source = case.get("expr").unwrap().text().to_owned();
    for binding in case.all("bindings") {
        let name = binding.get("key").unwrap().text();
        let value = binding.get("value").and_then(|value| value.get("value"));
        let value = value.map_or("null".to_owned(), literal);
        source = format!("[{value}].map({name}, {source}\n)[0]");
    }
    source
}

fn is_as_specified(case: &Message, found: Option<Val>) -> bool {
    if case
        .get("eval_error")
        .or(case.get("any_eval_errors"))
        .is_some()
    {
        return found.is_none();
    }
    let typed = case
        .get("typed_result")
        .and_then(|typed| typed.get("result"));
    // A case that names no result must give true.
    let wanted = case
        .get("value")
        .or(typed)
        .map_or("true".to_owned(), literal);
    found
        .zip(evaluate(&wanted))
        .is_some_and(|(found, wanted)| is_identical(&found, &wanted))
}

#[test]
#[ignore = "needs kube-apiserver and the specification's files"]
fn each_case_has_the_specified_result_or_the_servers() {
    let files = read_files();
    let sections = files.iter().flat_map(|file| file.all("section"));
    let mut as_specified = 0;
    let mut others = Vec::new();
    let mut skipped: BTreeMap<&str, usize> = BTreeMap::new();
    for case in sections.flat_map(|section| section.all("test")) {
        if let Some(reason) = reason_to_skip(case) {
            *skipped.entry(reason).or_default() += 1;
            continue;
        }
        let source = source(case);
        if is_as_specified(case, evaluate(&source)) {
            as_specified += 1;
        } else {
            others.push(format!("{source}\n"));
        }
    }
    println!(
        "{as_specified} as specified, {} as on the server, skipped: {skipped:?}",
        others.len()
    );
    assert!(as_specified > 1000);
    assert_none(
        &differences(&mut Bench::start(BuiltinPlugins::Off), &others),
        as_specified + others.len(),
    );
}
