//! No text of the input reaches a CI log as a command.

use serde_json::json;

use crate::support::{LABEL, Sandbox};

const TEXT: &str = "a\n::error::b\r::stop-commands::c\u{1b}[2K\u{1b}[8m\u{9b}d ##[group] ##vso[e]";

#[track_caller]
fn assert_harmless(command: &str, log: &str) {
    assert!(log.contains("stop-commands"), "{command}\n{log}");
    for part in ["\r", "\u{9b}", "\u{1b}[2K", "\u{1b}[8m", "##[", "##vso["] {
        assert!(!log.contains(part), "{command}: {part:?}\n{log}");
    }
    for line in log.lines().map(str::trim_start) {
        let is_own = line.starts_with("::error file=") || line.starts_with("::: ");
        assert!(is_own || !line.starts_with("::"), "{command}\n{log}");
    }
}

fn assert_all_harmless(sandbox: &Sandbox, commands: &[&str]) {
    for command in commands {
        for colour in ["", "NO_COLOR= CLICOLOR_FORCE=1"] {
            let ran = sandbox.run(&format!("{colour} admitc {command} 2>&1"));
            assert_harmless(command, &ran.out);
        }
    }
}

#[test]
fn names_of_tests_and_files_stay_text() {
    let quoted = json!(TEXT);
    let rules = format!(
        "{LABEL}test {quoted} {{ given Pod {{}} expect metadata.name == {quoted} }}\n\
         test \"passes\" {{ given Pod {{}} expect true }}"
    );
    let name = format!("{TEXT}.admit");
    let sandbox = Sandbox::new(&[(&name, &rules)]);
    assert_all_harmless(
        &sandbox,
        &["test --coverage", "test -o github", "check", "fmt --check"],
    );
    sandbox.run("admitc test --lcov lcov.info").exits(1, "");
    assert_harmless("lcov", &sandbox.run("sed 's/#/_/g' lcov.info").out);

    let named = Sandbox::new(&[("a.admit", &rules)]).run("admitc test");
    assert!(named.out.starts_with(r"FAIL a.admit: a\n::error::b\r"));
}

#[test]
fn names_keys_and_messages_of_objects_stay_text() {
    let rules = "policy p { match ConfigMap set metadata.annotations.a = data.a \
        require !has(data.no) else f\"{data.no}\" }";
    let object = |metadata, data| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
    let objects = [
        object(json!({"name": TEXT, "namespace": TEXT}), json!({})),
        object(json!({"name": "a"}), json!({"a": TEXT})),
        object(json!({"name": "b"}), json!({TEXT: "a"})),
        object(json!({"name": "c"}), json!({"no": TEXT.replace('\n', "")})),
        json!({"apiVersion": TEXT, "kind": TEXT, "metadata": {"name": "d"}}),
    ];
    let lines: String = objects.iter().map(|each| format!("{each}\n")).collect();
    let sandbox = Sandbox::new(&[("a.admit", rules), ("b.admit", LABEL), ("in.json", &lines)]);
    assert_all_harmless(
        &sandbox,
        &[
            "apply --policy a.admit in.json",
            "apply --policy a.admit in.json --summary",
            "apply --policy a.admit in.json --against b.admit",
            "apply --policy a.admit in.json --summary --against b.admit -o markdown",
        ],
    );

    let ran = sandbox.run("admitc apply --policy a.admit in.json -o json");
    assert!(!ran.out.contains("##["), "{}", ran.out);
    assert_eq!(ran.json_lines()[0]["name"], TEXT);
}
