//! Findings about values that may be absent.

use serde_json::Value;

use crate::support::Sandbox;

const CODES: [&str; 3] = ["W0306", "W0312", "W0313"];
const DEFINITIONS: &str = r#"schema "crd.yaml"
fn total(list) = list.map(c, int(c.resources.limits.memory)).sum()
fn floats(reference) = image(reference).tag == "latest"
"#;

fn cases(text: &str) -> Vec<&str> {
    let lines = text.lines();
    lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect()
}

/// For each rule, its errors and its findings about absence. A rule is what follows `match`.
fn findings(rules: &[&str]) -> Vec<Vec<Value>> {
    let sandbox = Sandbox::new(&[("crd.yaml", include_str!("absence-rules/crd.yaml"))]);
    for (index, rule) in rules.iter().enumerate() {
        let source = format!("{DEFINITIONS}policy p{index} {{\n  match {rule}\n}}\n");
        sandbox.write(format!("{index}.admit"), source);
    }
    // Unlike `check`, this does not go on to try each rule on generated objects.
    let ran = sandbox.run("admitc test -o json *.admit");
    assert!(ran.status < 2, "{}", ran.err);
    let mut found = vec![Vec::new(); rules.len()];
    for finding in ran.json_lines() {
        let code = finding["code"].as_str().unwrap();
        if code.starts_with('E') || CODES.contains(&code) {
            let file = finding["file"].as_str().unwrap();
            let index: usize = file.trim_end_matches(".admit").parse().unwrap();
            found[index].push(finding);
        }
    }
    found
}

fn describe(rule: &str, found: &[Value]) -> String {
    let messages: Vec<String> = found
        .iter()
        .map(|each| format!("{} {}", each["code"], each["message"]))
        .collect();
    format!("{rule}\n    {messages:?}\n")
}

#[test]
fn sound_rules_get_no_finding() {
    let rules = cases(include_str!("absence-rules/sound.txt"));
    let alarms: String = (rules.iter().zip(findings(&rules)))
        .filter(|(_, found)| !found.is_empty())
        .map(|(rule, found)| describe(rule, &found))
        .collect();
    assert!(alarms.is_empty(), "{alarms}");
}

#[test]
fn each_wrong_rule_gets_one_finding_that_names_the_value() {
    let lines = cases(include_str!("absence-rules/wrong.txt"));
    let (expected, rules): (Vec<&str>, Vec<&str>) = lines
        .iter()
        .map(|line| line.split_once(" | ").unwrap())
        .unzip();
    let mut misses = String::new();
    for ((expected, line), found) in expected.iter().zip(&lines).zip(findings(&rules)) {
        let (code, value) = expected.split_once(' ').unwrap();
        let is_right = matches!(found.as_slice(), [only] if only["code"] == code
            && only["message"].as_str().unwrap().contains(&format!("`{value}`")));
        if !is_right {
            misses += &describe(line, &found);
        }
    }
    assert!(misses.is_empty(), "{misses}");
}

const ASSURED: &str = include_str!("absence-rules/assured.admit");

#[test]
fn validation_has_what_the_warnings_count_on() {
    let ran = Sandbox::new(&[("a.admit", ASSURED)]).run("admitc test");
    ran.exits(0, "7 passed");
}

#[test]
#[ignore = "needs kube-apiserver"]
fn so_it_has_on_the_server() {
    let ran = Sandbox::new(&[("a.admit", ASSURED)]).run("admitc test --server --kubernetes 1.34");
    ran.exits(0, "7 passed");
}

#[test]
fn a_finding_can_be_allowed_where_a_named_value_is_used() {
    let source = |comment: &str| {
        format!(
            "policy a {{
               match Pod
               let limits = containers.map(c, c.resources.limits.memory)
               {comment}
               require limits.all(m, m <= \"1Gi\") else \"too much\"
             }}"
        )
    };
    let check = |comment| {
        Sandbox::new(&[("a.admit", &source(comment))]).run("admitc check --deny-warnings")
    };
    check("").exits(1, "a.admit:5:");
    check("// allow W0306").passes();
}

#[test]
fn a_mistake_in_a_guard_raises_nothing_further() {
    let rule =
        r#"Pod if has(metadata.label["a"]) { require metadata.labels["a"] != "" else "no" }"#;
    let found = &findings(&[rule])[0];
    assert!(
        matches!(found.as_slice(), [only] if only["code"] == "E0203"),
        "{found:?}"
    );
}
