//! A snapshot of each diagnostic, from the examples that `admitc explain` gives.

use crate::docs::blocks;
use crate::support::{LABEL, Sandbox, read, root, snapshot};

const HANDWRITTEN: &str = include_str!("../../examples/handwritten/policy.yaml");

/// Each code with the sandboxes of its wrong and its fixed example.
fn examples() -> Vec<(String, [(String, Sandbox); 2])> {
    let page = read(root().join("docs/errors.md"));
    let sandbox = |(tag, text): (&str, &str), others: &[(&str, &str)]| {
        let mut files = match tag.split(' ').next().unwrap() {
            "admit" if text.contains("use \"policy.yaml\"") => {
                vec![("example.admit", text), ("policy.yaml", HANDWRITTEN)]
            }
            "admit" => vec![("example.admit", text)],
            "yaml" => vec![("example.yaml", text)],
            _ => vec![("admitc.toml", text), ("example.admit", LABEL)],
        };
        files.extend(others);
        (text.to_owned(), Sandbox::new(&files))
    };
    page.split("\n## ")
        .skip(1)
        // No program is meant to give an internal error.
        .filter(|section| !section.starts_with("E0901"))
        .map(|section| {
            let (titled, examples): (Vec<_>, Vec<_>) = blocks(section)
                .into_iter()
                .partition(|(tag, _)| tag.contains(" title="));
            let others: Vec<(&str, &str)> = titled
                .iter()
                .map(|(tag, text)| (tag.split_once(" title=").unwrap().1, *text))
                .collect();
            let examples = <[_; 2]>::try_from(examples).unwrap();
            (
                section[..5].to_owned(),
                examples.map(|example| sandbox(example, &others)),
            )
        })
        .collect()
}

#[test]
fn each_wrong_example_has_its_code_and_each_fixed_one_passes() {
    for (code, [(source, wrong), (_, fixed)]) in
        examples().into_iter().filter(|(code, _)| code != "E0406")
    {
        // These are about what `compile` writes, of which `check` knows nothing.
        let command = match code.as_str() {
            "W0601" => "admitc compile --argocd --deny-warnings",
            "W0602" => "admitc compile --deny-warnings",
            "W0604" => "admitc compile example.admit --deny-warnings",
            _ => "admitc check --deny-warnings",
        };
        let ran = wrong
            .run(command)
            .exits(if code == "E0108" { 2 } else { 1 }, &format!("[{code}]"));
        snapshot(
            &format!("diagnostic-{code}"),
            &format!("{source}\n{}", ran.err),
        );
        fixed.run(command).passes();
        assert!(
            fixed
                .run(&format!("admitc explain {code}"))
                .passes()
                .contains("Fixed:")
        );
    }
}

#[test]
#[ignore = "needs kube-apiserver"]
fn a_difference_from_the_server_fails_the_test() {
    let (_, [(_, wrong), (_, fixed)]) = examples()
        .into_iter()
        .find(|(code, _)| code == "E0406")
        .unwrap();
    wrong.run("admitc test").passes();
    wrong.run("admitc test --server").exits(1, "[E0406]");
    fixed.run("admitc test --server").passes();
}

/// Each line of the file is the body of a policy, or after `!` a whole file.
#[test]
fn a_newcomers_mistakes_lead_to_the_fix() {
    let report = |line: &str| {
        let source = line
            .strip_prefix('!')
            .map_or_else(
                || format!("policy example {{\n  match Pod\n  {line}\n}}"),
                str::to_owned,
            )
            .replace('⏎', "\n");
        let ran = Sandbox::new(&[("example.admit", &source)])
            .run("admitc check -o json")
            .exits(1, "");
        let first = &ran.json_lines()[0];
        format!(
            "{line}\n  {}:{}: {}\n  help: {}\n\n",
            first["line"],
            first["column"],
            first["message"].as_str().unwrap(),
            first["help"].as_str().unwrap()
        )
    };
    snapshot(
        "newcomer-mistakes",
        &include_str!("newcomer-mistakes.txt")
            .lines()
            .map(report)
            .collect::<String>(),
    );
}

#[test]
fn a_carriage_return_cannot_hide_rules_in_a_comment() {
    let check = |ending: &str| {
        Sandbox::new(&[("a.admit", &format!("// One{ending}{LABEL}"))]).run("admitc check")
    };
    check("\r").exits(1, "LF or CRLF line endings");
    check("\r\n").passes();
}

#[test]
fn one_run_reports_several_errors() {
    let source = "policy a {\n  match Pod\n  set spec.nope = 1\n  set spec.hostname = 1\n}\npolicy b { match Pod set = }\npolicy c { match Pdo remove spec }\n";
    let ran = Sandbox::new(&[("a.admit", source)])
        .run("admitc check -o json")
        .exits(1, "4 errors");
    let found: Vec<String> = ran
        .json_lines()
        .iter()
        .map(|found| format!("{} {}", found["line"], found["code"].as_str().unwrap()))
        .collect();
    assert_eq!(found, ["3 E0203", "4 E0204", "6 E0101", "7 E0202"]);
}

#[test]
fn sarif_and_github_carry_the_position_and_keep_text_as_text() {
    let sandbox = Sandbox::new(&[(
        "a, b.admit",
        "policy a {\n  match Pod\n  set spec[\"é%\\n\"] = \"\" set spec.nope = 1\n}\n",
    )]);
    let sarif: serde_json::Value =
        serde_json::from_str(&sandbox.run("admitc check -o sarif").exits(1, "").out).unwrap();
    let location = &sarif["runs"][0]["results"][1]["locations"][0]["physicalLocation"];
    assert_eq!(location["artifactLocation"]["uri"], "a%2C%20b.admit");
    assert_eq!(
        location["region"],
        serde_json::json!({"startLine": 3, "startColumn": 34, "endLine": 3, "endColumn": 38})
    );
    let github = sandbox.run("admitc check -o github").exits(1, "").out;
    assert!(
        github.starts_with(
            "::error file=a%2C b.admit,line=3,col=12,endColumn=18,title=E0203::`PodSpec` has no field `é%25%0A`"
        ),
        "{github}"
    );
    assert_eq!(github.lines().count(), 2);
}
