//! What other tools make of our output.

mod argocd;
mod charts;
mod logs;
mod secrets;

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{LABEL, POD, Ran, Sandbox, snapshot};

const HANDWRITTEN: &str = include_str!("../../examples/handwritten/policy.yaml");
const GUARD: &str = "policy guard { match Pod require !spec.hostPID else \"no host PID\" }";

fn host_pod() -> String {
    POD.replace("spec: {", "spec: {hostPID: true, ")
}

#[test]
fn compile_says_that_used_policies_are_left_out() {
    let rules = format!("use \"own.yaml\"\n{LABEL}");
    let sandbox = Sandbox::new(&[("a.admit", &rules), ("own.yaml", HANDWRITTEN)]);
    for flags in ["", "--out out", "--out out --check", "--argocd"] {
        sandbox
            .run(&format!("admitc compile {flags}"))
            .exits(0, "warning[W0602]: the output leaves out `");
    }
    sandbox
        .run("admitc compile --out other --deny-warnings")
        .exits(1, "W0602");
    assert!(!sandbox.path("other").exists());
    sandbox.run("admitc check a.admit --deny-warnings").passes();
    sandbox.write("a.admit", format!("// allow W0602\n{rules}"));
    sandbox.run("admitc compile --deny-warnings").passes();
}

#[test]
fn a_denial_after_the_reader_has_gone_is_no_success() {
    let many = format!("{POD}---\n").repeat(4000) + &host_pod();
    let sandbox = Sandbox::new(&[("a.admit", GUARD), ("many.yaml", &many)]);
    let ran = sandbox.run(
        "{ admitc apply --policy a.admit -o json many.yaml; echo \"exit $?\" >&2; } | head -n 1",
    );
    assert_eq!(ran.err, "exit 2\n");
}

#[test]
fn no_command_succeeds_without_its_reader() {
    let rules = format!("{LABEL}\ntest \"t\" {{ given Pod {{}} expect true }}");
    let sandbox = Sandbox::new(&[
        ("a.admit", &rules),
        ("pod.yaml", POD),
        ("assign.yaml", include_str!("import/gatekeeper-assign.yaml")),
    ]);
    for command in [
        "compile",
        "compile --argocd",
        "check -o sarif",
        "test",
        "apply --policy a.admit pod.yaml",
        "apply --policy a.admit --summary pod.yaml",
        "fmt - < a.admit",
        "import assign.yaml",
        "explain",
        "completions bash",
    ] {
        let script = format!("admitc {command}");
        sandbox.run(&script).passes();
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut closed = sandbox.command(&script);
        let output = closed.stdin(Stdio::null()).stdout(writer).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{command}");
    }
}

#[test]
fn sarif_rules_have_descriptions_and_help() {
    let sandbox = Sandbox::new(&[("a.admit", "policy a { match Pod set spec.nope = 1 }")]);
    let sarif = sandbox.run("admitc check -o sarif").exits(1, "").out;
    let sarif: Value = serde_json::from_str(&sarif).unwrap();
    let rule = &sarif["runs"][0]["tool"]["driver"]["rules"][0];
    let text = |pointer: &str| rule.pointer(pointer).unwrap().as_str().unwrap();
    assert_eq!(text("/defaultConfiguration/level"), "error");
    let explained = sandbox.run("admitc explain E0203").passes();
    let title = text("/shortDescription/text");
    assert_eq!(
        explained,
        format!("E0203: {title}\n\n{}", text("/help/text"))
    );
    let summary = text("/fullDescription/text");
    assert!(!summary.is_empty() && explained.replace('\n', " ").contains(summary));
    assert!(text("/help/markdown").contains("Fixed:\n\n```admit\npolicy example"));
}

const LIST_HEAD: &str = "apiVersion: config.kubernetes.io/v1\nkind: ResourceList\n";

fn as_function(rules: &str, items: &str) -> Ran {
    Sandbox::new(&[("a.admit", rules)]).pipe(
        format!("{LIST_HEAD}{items}"),
        "admitc apply --policy a.admit -o yaml",
    )
}

#[test]
fn a_function_never_answers_with_null_items() {
    for items in ["items: []\n", "items:\n", ""] {
        let answer = as_function(GUARD, items).passes();
        assert_eq!(answer, format!("{LIST_HEAD}items: []\n"));
    }
}

#[test]
fn a_function_gives_results_for_denials_warnings_and_unreadable_items() {
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": "root",
            "namespace": "ops",
            "annotations": {"config.kubernetes.io/path": "pod.yaml"},
        },
        "spec": {"hostPID": true, "containers": [{"name": "app", "image": "app:1"}]},
    });
    let items = format!("items:\n- {pod}\n");
    let denied = as_function(GUARD, &items).exits(1, "").out;
    snapshot("function-denial", &denied);

    let lenient = GUARD.replace("match Pod", "match Pod on violation warn");
    let warned = as_function(&lenient, &items).passes();
    let (kept, results) = warned.split_once("\nresults:\n").unwrap();
    assert!(kept.contains("items:\n- apiVersion: v1\n"), "{warned}");
    assert!(results.contains("severity: warning"), "{warned}");

    let unreadable = as_function(GUARD, "items:\n- {kind: Pod}\n")
        .exits(2, "")
        .out;
    assert!(unreadable.contains("items: []\nresults:\n"), "{unreadable}");
}
