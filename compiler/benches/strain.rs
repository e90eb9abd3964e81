//! Inputs of the shapes that tempt a tool into quadratic time or memory.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Map, Value, json};

/// Files by name.
type Files = Vec<(&'static str, String)>;

pub(crate) struct Strain {
    /// What there is ten times as much of.
    pub(crate) what: &'static str,
    /// The larger of the two sizes.
    pub(crate) size: usize,
    pub(crate) files: fn(usize) -> Files,
    /// `@` stands for the folder of the files.
    pub(crate) command: &'static str,
    pub(crate) status: i32,
}

const APPLY: &str = "admitc apply --policy @/a.admit @/objects.yaml";

pub(crate) const STRAINS: [Strain; 8] = [
    Strain {
        what: "policies in one file, with 40 tests",
        size: 400,
        files: |size| policies_and_tests(size, 40),
        command: "admitc test @",
        status: 0,
    },
    Strain {
        what: "tests in one file, with 40 policies",
        size: 400,
        files: |size| policies_and_tests(40, size),
        command: "admitc test @",
        status: 0,
    },
    Strain {
        what: "policies and the tests in one file",
        size: 400,
        files: |size| policies_and_tests(size, size),
        command: "admitc test @",
        status: 0,
    },
    Strain {
        what: "data and annotations of a Secret",
        size: 2000,
        files: secret,
        command: APPLY,
        status: 0,
    },
    Strain {
        what: "unknown names in rules",
        size: 10_000,
        files: unknown_names,
        command: "admitc check -o json @",
        status: 1,
    },
    Strain {
        what: "unknown fields in an object",
        size: 10_000,
        files: unknown_fields,
        command: APPLY,
        status: 0,
    },
    Strain {
        what: "unknown fields in a hand-written policy",
        size: 10_000,
        files: handwritten_with_unknown_fields,
        command: "admitc check -o json @",
        status: 1,
    },
    Strain {
        what: "items of a `List` that are no objects",
        size: 10_000,
        files: list_of_mistakes,
        command: APPLY,
        status: 2,
    },
];

fn repeated(count: usize, piece: impl Fn(usize) -> String) -> String {
    (0..count).map(piece).collect()
}

fn labelling(kind: &str, number: usize) -> String {
    format!("policy p{number} {{\n  match {kind}\n  set metadata.labels.k{number} = \"v\"\n}}\n")
}

/// Every policy changes the Pod of every test.
fn policies_and_tests(policies: usize, tests: usize) -> Files {
    let rules = repeated(policies, |number| labelling("Pod", number));
    let tests = repeated(tests, |number| {
        let given = format!("given Pod {{ metadata: {{ name: \"n{number}\" }} }}");
        let expect = format!("expect has(metadata.labels.k{})", number % policies);
        format!("test \"t{number}\" {{\n  {given}\n  {expect}\n}}\n")
    });
    vec![("a.admit", rules + &tests)]
}

/// Each annotation comes with a value of its own in `data`, and the two take 300 bytes.
fn secret(annotations: usize) -> Files {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut entries = |length, encode: fn(String) -> String| -> Map<String, Value> {
        let entries = (0..annotations).map(|number| {
            let text = (0..length).map(|_| rng.alphanumeric()).collect();
            (format!("k{number}"), encode(text).into())
        });
        entries.collect()
    };
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "a", "annotations": entries(20, |text| text)},
        "data": entries(195, |text| BASE64.encode(text)),
    });
    vec![
        ("a.admit", labelling("Secret", 0)),
        ("objects.yaml", secret.to_string()),
    ]
}

/// Each is also a name to suggest for the others.
fn unknown_names(count: usize) -> Files {
    let constants = repeated(count / 2, |n| format!("const value{n} = valeu{n}\n"));
    let lets = repeated(count / 2, |n| format!("  let local{n} = lokal{n}\n"));
    vec![(
        "a.admit",
        format!("{constants}policy a {{\n  match Pod\n{lets}}}\n"),
    )]
}

fn unknown_fields(count: usize) -> Files {
    let head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n".to_owned();
    let fields = repeated(count, |number| format!("unknown{number}: 1\n"));
    vec![
        ("a.admit", labelling("ConfigMap", 0)),
        ("objects.yaml", head + &fields),
    ]
}

fn handwritten_with_unknown_fields(count: usize) -> Files {
    let head = "apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingAdmissionPolicy\n\
                metadata: {name: a}\nspec:\n";
    let fields = repeated(count, |number| format!("  unknown{number}: 1\n"));
    vec![("a.yaml", format!("{head}{fields}"))]
}

fn list_of_mistakes(count: usize) -> Files {
    let items = repeated(count, |number| format!("- a: {number}\n"));
    vec![
        ("a.admit", labelling("Pod", 0)),
        (
            "objects.yaml",
            format!("apiVersion: v1\nkind: List\nitems:\n{items}"),
        ),
    ]
}
