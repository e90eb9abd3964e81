//! The conformance cases of google/cel-spec, from the folder that `ADMITC_CEL_SPEC` names.
//!
//! A case passes if it has the specified result. Kubernetes departs from the specification: it refuses mixed
//! literals and unchecked expressions, and pins older libraries. Any other result has to be the real server's.

use super::assert_none;
use super::bench::{Bench, VERSION};
use super::textproto::Message;
use crate::cel::{Environment, Evaluation, Global, Inputs, MapOrder, Place, Val, compile};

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

pub(super) fn evaluate(source: &str) -> Option<Val> {
    let program = compile(
        source,
        &Environment {
            version: VERSION,
            place: Place::Policy,
            has_params: false,
            variables: None,
        },
    )
    .ok()?;
    Evaluation::new(&NoInputs, &[], MapOrder::Ascending)
        .run(&program)
        .ok()
}

/// A `cel.expr.Value` as a CEL literal.
fn literal(value: &Message) -> String {
    let Some((kind, value)) = value.fields.first() else {
        return "null".to_owned();
    };
    let inner = |value: &Message| format!("dyn({})", literal(value));
    match kind.as_str() {
        "null_value" => "null".to_owned(),
        "uint64_value" => format!("{}u", value.text()),
        "double_value" => format!("double('{}')", value.text()),
        "string_value" => {
            format!(
                "'{}'",
                value
                    .text()
                    .chars()
                    .map(|c| format!("\\U{:08x}", u32::from(c)))
                    .collect::<String>()
            )
        }
        "bytes_value" => format!(
            "b'{}'",
            value
                .bytes
                .iter()
                .map(|byte| format!("\\x{byte:02x}"))
                .collect::<String>()
        ),
        "list_value" => format!(
            "[{}]",
            value
                .all("values")
                .map(inner)
                .collect::<Vec<_>>()
                .join(", ")
        ),
        "map_value" => {
            let entry = |entry: &Message| {
                format!(
                    "{}: {}",
                    inner(entry.get("key").unwrap()),
                    inner(entry.get("value").unwrap())
                )
            };
            format!(
                "{{{}}}",
                value
                    .all("entries")
                    .map(entry)
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        _ => value.text().to_owned(),
    }
}

pub(super) fn is_identical(a: &Val, b: &Val) -> bool {
    let both_nan = matches!((a, b), (Val::Double(a), Val::Double(b)) if a.is_nan() && b.is_nan());
    both_nan
        || (a.type_name() == b.type_name()
            && a.equals(b) == Some(true)
            && a.items().zip(b.items()).all(|(a, b)| is_identical(&a, &b)))
}

#[test]
#[ignore = "needs kube-apiserver and the specification's files"]
fn each_case_has_the_specified_result_or_the_servers() {
    let folder = std::fs::read_dir(std::env::var("ADMITC_CEL_SPEC").unwrap())
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let files: Vec<Message> = folder
        .filter(|path| path.extension().unwrap() == "textproto")
        .map(|path| Message::parse(&std::fs::read_to_string(path).unwrap()))
        .collect();
    let (mut as_specified, mut others, mut skipped) = (
        0,
        Vec::new(),
        std::collections::BTreeMap::<&str, usize>::new(),
    );
    for case in files
        .iter()
        .flat_map(|file| file.all("section"))
        .flat_map(|section| section.all("test"))
    {
        let mut source = case.get("expr").unwrap().text().to_owned();
        let whole = format!("{source} {case:?}");
        if let Some((_, reason)) = SKIPPED
            .iter()
            .find(|(words, _)| words.iter().any(|word| whole.contains(word)))
        {
            *skipped.entry(reason).or_default() += 1;
            continue;
        }
        for binding in case.all("bindings") {
            let value = binding
                .get("value")
                .and_then(|value| value.get("value"))
                .map_or("null".to_owned(), literal);
            source = format!(
                "[{value}].map({}, {source}\n)[0]",
                binding.get("key").unwrap().text()
            );
        }
        let value = case
            .get("value")
            .or(case
                .get("typed_result")
                .and_then(|typed| typed.get("result")))
            .map_or("true".to_owned(), literal);
        let is_met = match (
            evaluate(&source),
            case.get("eval_error").or(case.get("any_eval_errors")),
        ) {
            (found, Some(_)) => found.is_none(),
            (found, None) => found
                .zip(evaluate(&value))
                .is_some_and(|(found, wanted)| is_identical(&found, &wanted)),
        };
        if is_met {
            as_specified += 1
        } else {
            others.push(format!("{source}\n"))
        }
    }
    println!(
        "{as_specified} as specified, {} as on the server, skipped: {skipped:?}",
        others.len()
    );
    assert!(as_specified > 1000);
    assert_none(
        &super::cel_server::differences(&mut Bench::start(false), &others),
        as_specified + others.len(),
    );
}
