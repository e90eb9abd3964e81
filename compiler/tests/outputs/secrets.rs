//! A Secret's values stay out of everything that people read.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::json;

use crate::support::{LABEL, POD, Sandbox, read};

const PASSWORD: &str = "hunter2-correct-horse";
/// The same in base64.
const ENCODED: &str = "aHVudGVyMi1jb3JyZWN0LWhvcnNl";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[track_caller]
fn assert_hidden(text: &str) {
    let lower = text.to_lowercase();
    for part in ["hunter2", "horse", &ENCODED[..8], &ENCODED[10..18]] {
        assert!(!lower.contains(&part.to_lowercase()), "{part} in\n{text}");
    }
}

fn with_params(body: &str, expectation: &str) -> Sandbox {
    let rules = format!(
        "policy p {{ match Pod params Secret \"default/s\" optional {body} }}\n\
         test \"t\" {{ context \"s.yaml\" given Pod {{}} expect {expectation} }}"
    );
    let mut secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "s"},
        "stringData": {"k": PASSWORD},
    });
    secret["metadata"]["annotations"][LAST_APPLIED] = format!("{secret}\n").into();
    Sandbox::new(&[
        ("a.admit", &rules),
        ("before.admit", LABEL),
        ("s.yaml", &secret.to_string()),
        ("pod.yaml", POD),
    ])
}

#[test]
fn values_from_params_are_masked_in_diffs_messages_and_reports() {
    for body in [
        "set metadata.annotations.a = params.data.k",
        "set metadata.annotations[params.data.k] = \"a\"",
        "set metadata.annotations.a = f\"x{params.data.k.substring(3).lowerAscii()}\"",
        "for k, v in params.metadata.annotations { set metadata.annotations[k] = v }",
        "set spec.hostname = params.data.k",
        "require spec.hostPID else f\"not {params.data.k}\"",
        "on violation warn require spec.hostPID else f\"not {params.data.k}\"",
    ] {
        let sandbox = with_params(body, "warning \"never\" expect unchanged");
        let apply = "apply --policy a.admit --context s.yaml pod.yaml";
        for command in [
            apply,
            &format!("{apply} --against before.admit"),
            "test a.admit",
            "test a.admit -o json",
            "test a.admit -o github",
            "test a.admit -o sarif",
            "test a.admit --junit junit.xml >/dev/null 2>&1; cat junit.xml",
        ] {
            let shown = sandbox.run(&format!("admitc {command} 2>&1")).out;
            assert!(shown.contains("***"), "{body}: {command}\n{shown}");
            assert_hidden(&shown);
        }
        let markdown = format!("admitc {apply} --against before.admit -o markdown 2>&1");
        let table = sandbox.run(&markdown).out;
        assert!(table.contains("| Pod default/web |"), "{table}");
        assert_hidden(&table);
    }
}

#[test]
fn data_still_holds_the_values() {
    with_params("set metadata.annotations.a = params.data.k", "true")
        .run("admitc apply --policy a.admit --context s.yaml -o yaml pod.yaml")
        .exits(0, ENCODED);
}

#[test]
fn a_snapshot_masks_and_pins_params_and_an_earlier_one_still_passes() {
    let sandbox = with_params("set metadata.annotations.a = params.data.k", "snapshot");
    let earlier = format!("  metadata:\n+   annotations:\n+     a: {ENCODED}\n");
    sandbox.write("a.snapshots/t.diff", earlier);
    sandbox
        .run("admitc test --deny-warnings")
        .exits(0, "`admitc test --update` masks it");
    sandbox.run("admitc test --update").passes();
    assert_hidden(&read(sandbox.path("a.snapshots/t.diff")));
    assert_eq!(sandbox.run("admitc test").exits(0, "1 passed").err, "");

    let changed = read(sandbox.path("s.yaml")).replace("horse", "mouse");
    sandbox.write("s.yaml", changed);
    sandbox
        .run("admitc test")
        .exits(1, "+checksum of the masked text");
}

#[test]
fn kubectls_copy_of_a_secret_is_masked_with_its_earlier_values() {
    let copy = json!({
        "data": {"a": ENCODED},
        "stringData": {"b": format!("\"{PASSWORD}\"&\n")},
    });
    // As Go writes it.
    let copy = copy.to_string().replace('&', "\\u0026");
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "s", "annotations": {LAST_APPLIED: copy, "team": "web"}},
        "data": {"a": BASE64.encode("rotated")},
    });
    let run = |expectation: &str| {
        let rules = format!(
            "const copy = \"{LAST_APPLIED}\"\n\
             policy p {{ match Secret set metadata.annotations.b = metadata.annotations[copy] }}\n\
             test \"t\" {{ given \"s.json\" expect {expectation} }}"
        );
        let ran = Sandbox::new(&[("a.admit", &rules), ("s.json", &secret.to_string())])
            .run("admitc apply --policy a.admit s.json 2>&1; admitc test 2>&1")
            .exits(1, "left: ");
        assert_hidden(&ran.out);
        ran
    };
    run("metadata.annotations == {}");
    run("metadata.annotations[copy].substring(20) == \"\"");
    run("metadata.annotations.b == \"\"");
    run("metadata.annotations.team == \"api\"").exits(1, "left:  \"web\"");
}

const HEAD: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n";

fn assert_error_hides(broken: &str) {
    let rules = format!("{LABEL}test \"t\" {{ given \"s.yaml\" expect true }}");
    let sandbox = Sandbox::new(&[("a.admit", &rules), ("s.yaml", broken)]);
    for command in [
        "test",
        "test --junit junit.xml >/dev/null 2>&1; cat junit.xml",
        "check a.admit s.yaml",
        "apply --policy a.admit s.yaml",
        "apply --policy a.admit --context s.yaml s.yaml",
    ] {
        let shown = sandbox.run(&format!("admitc {command} 2>&1")).out;
        assert!(shown.contains("error"), "{command}\n{shown}");
        assert_hidden(&shown);
    }
}

#[test]
fn the_line_of_a_broken_secret_is_not_shown() {
    for broken in [
        format!("{HEAD}  k: {PASSWORD}: a\n"),
        format!("{HEAD}  k: \"{PASSWORD}\" a\n"),
        format!("{HEAD}  k: |\n    a\n {PASSWORD}\n  b: c\n"),
        format!("{HEAD}  k: !!int {PASSWORD}\n"),
        format!(r#"{{"apiVersion": "v1", "kind": "Secret", "data": {{"k": "{ENCODED}" "a"}}}}"#),
    ] {
        assert_error_hides(&broken);
    }
}

#[test]
fn a_no_break_space_in_a_secret_is_named_without_the_value() {
    let secret = format!("{HEAD}  a: b\n\u{a0} k: {PASSWORD}\n");
    let sandbox = Sandbox::new(&[("a.admit", LABEL), ("s.yaml", &secret), ("pod.yaml", POD)]);
    for inputs in ["s.yaml", "--context s.yaml pod.yaml"] {
        let ran = sandbox.run(&format!("admitc apply --policy a.admit {inputs}"));
        assert!(ran.err.contains("warning: s.yaml:6: "), "{}", ran.err);
        assert_hidden(&ran.err);
    }
}

#[test]
fn a_value_that_reads_as_an_alias_is_not_quoted() {
    assert_error_hides(&format!("{HEAD}  k: *{PASSWORD}\n"));
}

#[test]
fn a_document_that_is_no_object_is_not_quoted() {
    assert_error_hides(&format!("- {{kind: Secret, data: {{k: {ENCODED}}}}}\n"));
}
