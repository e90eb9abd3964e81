//! Blocks and exceptions, which are checked as parts of other items.

use super::editor::Editor;
use super::{codes, in_policy, range_of};
use crate::support::Sandbox;

const HOST: &str = "policy host {\n  match Pod\n  for v in spec.volumes {\n    \
                    require host-path: !has(v.hostPath) else \"no\"\n  }\n}\n";

#[test]
fn completion_knows_blocks_exceptions_and_their_words() {
    let mut editor = Editor::empty();
    editor.offers("¦", &["block", "except", "workload"], "merge");
    let words = ["merge", "include", "audit", "allow", "report"];
    editor.offers(&in_policy("¦"), &words, "because");
    editor.offers("block a() { set spec.¦ }", &["hostname"], "replicas");
    let included = format!("block shared() {{}}\n{}", in_policy("include sh¦"));
    editor.offers(&included, &["shared"], "spec");
    editor.offers(&in_policy("when old.¦"), &["pod", "spec"], "image");
    let merged = in_policy("merge { ¦ } into spec");
    editor.offers(&merged, &["hostname"], "image");
    for (rest, wanted, unwanted) in [
        ("ho¦", "host", "Pod"),
        ("host/¦", "host-path", "Pod"),
        ("host {\n  ¦\n}", "because", "require"),
        ("host/host-path {\n  when v.¦\n}", "hostPath", "args"),
    ] {
        editor.offers(&format!("{HOST}except {rest}"), &[wanted], unwanted);
    }
    let test = "test \"t\" {\n  given Pod {}\n  expect ¦\n}";
    editor.offers(test, &["violation", "allowed"], "because");
}

#[test]
fn an_exception_leads_to_its_rule_and_an_include_to_its_block() {
    let files = [("admitc.toml", ""), ("host.admit", HOST)];
    let mut editor = Editor::new(Sandbox::new(&files));
    let found = editor.at_mark("definition", "except host/ho¦st-path { because \"a\" }");
    assert_eq!(found["uri"], editor.uri("host.admit"));
    assert_eq!(found["range"]["start"], range_of(HOST, "require")["start"]);

    let text = format!("block own() {{}}\n{}", in_policy("include o¦wn()"));
    let found = editor.at_mark("definition", &text);
    assert_eq!(found["range"], range_of(&text, "own"));
    let hover = editor.hover("except host/host-path { when v.host¦Path.path == \"/\" }");
    assert!(hover.contains("HostPathVolumeSource"), "{hover}");
}

#[test]
fn an_exception_is_checked_against_a_policy_that_is_not_open() {
    let files = [("admitc.toml", ""), ("host.admit", HOST)];
    let mut editor = Editor::new(Sandbox::new(&files));
    let text = "except host/host-path { namespaces \"a\" when v.nam == \"b\" because \"c\" }";
    assert_eq!(codes(&editor.open("a.admit", text)), ["E0203"]);
    let fixed = text.replace("v.nam", "v.name");
    assert!(editor.change("a.admit", &fixed).is_empty());
}
