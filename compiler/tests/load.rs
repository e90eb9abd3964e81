//! Large inputs give the right answers, and errors in YAML and in settings name their cause. How
//! time and memory grow is for the benchmark to show.

use serde_json::{Value as Json, json};

use crate::support::{LABEL, POD, Sandbox};

fn repeated(count: usize, piece: impl Fn(usize) -> String) -> String {
    (0..count).map(piece).collect()
}

fn labelling(number: usize) -> String {
    format!("policy p{number} {{ match Pod set metadata.labels.k{number} = \"v\" }}\n")
}

#[test]
fn many_tests_of_many_policies_pass_and_are_counted_once_for_coverage() {
    let tests = repeated(40, |number| {
        format!("test \"t{number}\" {{ given Pod {{}} expect has(metadata.labels.k{number}) }}\n")
    });
    let sandbox = Sandbox::new(&[("a.admit", &(repeated(40, labelling) + &tests))]);
    let ran = sandbox.run("admitc test --lcov lcov.info && cat lcov.info");
    let out = ran.exits(0, "40 passed").exits(0, "coverage: 100%").out;
    let counts = out.lines().filter(|line| line.starts_with("DA:"));
    assert_eq!(counts.filter(|line| line.ends_with(",40")).count(), 40);
}

#[test]
fn two_policies_whose_order_matters_are_found_in_a_crowd() {
    for (one, other) in [
        ("set spec.hostname = \"a\"", "set spec.hostname = \"b\""),
        (
            "set spec.hostname = \"a\"",
            "when !has(spec.hostname) set spec.subdomain = \"b\"",
        ),
        (
            "for c in containers { set c.workingDir = \"/a\" }",
            "when !has(spec.containers[0].workingDir) set spec.subdomain = \"b\"",
        ),
        (
            "set spec.nodeSelector.b = \"c\"",
            "when size(spec.nodeSelector) == 1 set spec.subdomain = \"b\"",
        ),
    ] {
        let rules = repeated(40, labelling)
            + &format!("policy p20a {{ match Pod {one} }} policy p20b {{ match Pod {other} }}");
        let pod = POD
            .replace("{name: web}", "{name: web, labels: {a: b}}")
            .replace("spec: {", "spec: {nodeSelector: {a: b}, ");
        Sandbox::new(&[("a.admit", &rules)])
            .pipe(pod, "admitc apply --policy a.admit")
            .exits(0, "order of policies such as `p20a` and `p20b`");
    }
}

#[test]
fn on_an_update_too_the_policies_named_are_those_whose_order_matters() {
    let rules = repeated(2, labelling)
        + "policy q { match Pod set metadata.labels.c = \"q\" }
           policy r { match Pod set metadata.labels.c = \"r\" }";
    let pod = POD.replace("{name: web}", "{name: web, labels: {a: b}}");
    Sandbox::new(&[("a.admit", &rules), ("pod.yaml", &pod)])
        .run("admitc apply --policy a.admit --old pod.yaml pod.yaml")
        .exits(0, "order of policies such as `q` and `r`");
}

#[test]
fn each_of_many_unknown_names_has_its_place_and_a_suggestion() {
    let lets = repeated(3000, |number| format!("let v{number} = \"é\" + metadta\n"));
    let rules = format!("policy a {{ match Pod\n{lets} }}");
    let ran = Sandbox::new(&[("a.admit", &rules)]).run("admitc check -o json");
    let mut found = ran.json_lines();
    found.retain(|each| each["code"] == "E0201");
    assert_eq!(found.len(), 3000);
    let last = &found[2999];
    assert_eq!([&last["line"], &last["column"]], [3001, 19]);
    assert_eq!(last["help"], "did you mean `metadata`?");
}

#[test]
fn each_bad_item_of_a_list_has_its_line() {
    let items = repeated(500, |number| format!("- a: {number}\n"));
    let list = format!("apiVersion: v1\nkind: List\nitems:\n{items}");
    let sandbox = Sandbox::new(&[("a.admit", LABEL), ("list.yaml", &list)]);
    let ran = sandbox.run("admitc apply --policy a.admit list.yaml");
    let lines = ran.err.lines();
    let numbers = lines.filter_map(|line| line.split_once("list.yaml:")?.1.split_once(':'));
    let numbers: Vec<usize> = numbers.map(|(number, _)| number.parse().unwrap()).collect();
    assert_eq!(numbers, Vec::from_iter(4..504));
}

/// `⇥` stands for a tab, and `·` for a no-break space.
fn with_blanks(text: &str) -> String {
    text.replace('⇥', "\t").replace('·', "\u{a0}")
}

/// What `check` finds in a YAML file.
fn findings_in(yaml: &str) -> Vec<Json> {
    let sandbox = Sandbox::new(&[("a.admit", LABEL), ("a.yaml", &with_blanks(yaml))]);
    sandbox
        .run("admitc check a.admit a.yaml -o json")
        .json_lines()
}

#[track_caller]
fn finds_only(yaml: &str, code: &str, line: usize, saying: &str) {
    let found = findings_in(yaml);
    let [only] = &found[..] else {
        panic!("{yaml}\n{found:?}")
    };
    let message = only["message"].as_str().unwrap();
    assert!(
        only["code"] == code && only["line"] == line && message.contains(saying),
        "{yaml}\n{only}"
    );
}

#[test]
fn a_blank_that_breaks_yaml_is_named_at_its_own_line() {
    for (yaml, line, saying) in [
        ("a:\n⇥b: 1\n", 2, "a tab in the indentation"),
        ("a:\r\n  b: 1\r\n⇥c: 2\r\n", 3, "a tab in the indentation"),
        ("a:\n  b: 1\n  ⇥c: 2\n", 3, "a tab in the indentation"),
        ("a: \"x⇥y\"\nb: |\n⇥text\n", 3, "a tab in the indentation"),
        ("a:\n-⇥b\n", 2, "a tab after the dash"),
        ("x: 1\n---\na:·1\nb: 2\n", 3, "(U+00A0) after the colon"),
        ("a: \"x·y\"\nb:·1\nc: 2\n", 2, "(U+00A0) after the colon"),
        ("a:\n  - x\n  -·y\n", 3, "(U+00A0) after the dash"),
        ("a:\n··b: 1\n  c: 2\n", 2, "(U+00A0) in the indentation"),
        ("a: 1\n·\nb: 2\n", 2, "a no-break space"),
        ("a: \"x\"·\n", 1, "a no-break space"),
        ("a: |·\n  x\n", 1, "a no-break space"),
        ("a: 1\nb:\u{3000}2\nc: 3\n", 2, "(U+3000) after the colon"),
        (
            "{\n··\"a\": 1,\n··\"b\": [\n··]\n}\n{}",
            2,
            "a no-break space",
        ),
        ("{}\n{\"a\": \"x⇥y\"}\n", 2, "a tab"),
    ] {
        finds_only(yaml, "E0103", line, saying);
    }
}

#[test]
fn a_harmless_blank_is_not_blamed_for_another_mistake() {
    finds_only("a: \"x⇥y·z\"\nb: 1\n c: 2\n", "E0103", 3, "mapping values");
    finds_only("a:⇥1\nb: [\n⇥1,\n⇥2}\n", "E0103", 4, "expected ',' or ']'");
}

#[test]
fn a_blank_that_silently_changes_a_document_is_a_warning() {
    for (yaml, line, saying) in [
        ("a:\n··b: 1\n", 2, "in the indentation"),
        ("a:\n  b:·1\n", 2, "after the colon"),
        ("a: {b: 1, c:·2}\n", 1, "after the colon"),
        ("a: ·1\n", 1, "after the colon"),
        ("a:\n- b:·1\n", 2, "after the colon"),
        ("a:\n  -·b\n", 2, "after the dash"),
        ("a: 1\nb·: 2\n", 2, "a no-break space"),
        ("a: true·\n", 1, "a no-break space"),
        ("a: x·# why\n", 1, "a no-break space"),
        ("a: [x,·y]\n", 1, "a no-break space"),
        ("a: 1\n---\n\u{200b}b: 1\n", 3, "a zero-width space"),
    ] {
        finds_only(yaml, "W0101", line, saying);
    }
}

#[test]
fn blanks_in_text_are_no_finding() {
    let yaml = "a: 10·km\nb: \"·x·\"\nc: |\n  ··x\n  ⇥y\n# ·\nd: Note:·this is prose·\ne:⇥1\n";
    assert_eq!(findings_in(yaml), [] as [Json; 0]);
}

#[test]
fn samples_with_a_misread_blank_warn_and_their_tests_still_run() {
    let pod = with_blanks(&POD.replace("{name: web}", "{name: web, annotations: {a: b·}}"));
    let rules = format!(
        "{LABEL}test \"file\" {{ given \"pod.yaml\" expect has(metadata.labels) }}\n\
         test \"inline\" {{ given \"\"\"\n{pod}\"\"\" expect has(metadata.labels) }}"
    );
    Sandbox::new(&[("a.admit", &rules), ("pod.yaml", &pod)])
        .run("admitc test")
        .exits(0, "2 passed")
        .exits(0, "pod.yaml:3:")
        .exits(0, "a.admit:9:");
}

#[test]
fn apply_names_a_misread_blank_in_its_objects_and_their_context() {
    let namespace = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: a\n··labels: {}\n";
    let pods = with_blanks(&format!("{POD}---\n{POD}··status: {{}}\n"));
    Sandbox::new(&[("a.admit", LABEL), ("ns.yaml", &with_blanks(namespace))])
        .pipe(pods, "admitc apply --policy a.admit --context ns.yaml")
        .exits(0, "ns.yaml:5: a no-break space (U+00A0) in the indentation")
        .exits(0, "<stdin>:10: a no-break space");
}

#[test]
fn a_no_break_space_in_a_rule_is_named() {
    for blank in ["··match Pod", "match·Pod"] {
        let rules = with_blanks(&LABEL.replace("match Pod", blank));
        Sandbox::new(&[("a.admit", &rules)])
            .run("admitc check")
            .exits(1, "found a no-break space");
    }
}

const CONSTANTS: &str = r#"const pull = "Always"
const keys = ["a"]
const grace = 30
const pattern = "^a"
fn prefixed(key) = f"example.com/{key}"
policy p {
  match Pod
  for c in containers { set c.imagePullPolicy = pull }
  for key in keys { set metadata.labels[prefixed(key)] = "v" }
  set spec.terminationGracePeriodSeconds = grace
  require metadata.name.matches(pattern) else "no"
}
"#;

/// The code, file, line and column of each error.
fn errors(sandbox: &Sandbox, flags: &str) -> Json {
    let ran = sandbox.run(&format!("admitc check -o json {flags}"));
    let found = ran.json_lines().into_iter();
    found
        .filter(|each| each["severity"] == "error")
        .map(|each| json!([each["code"], each["file"], each["line"], each["column"]]))
        .collect()
}

#[test]
fn an_error_in_a_flags_value_points_at_the_flag() {
    let sandbox = Sandbox::new(&[("a.admit", CONSTANTS)]);
    for (flag, code) in [
        ("keys=[a", "E0103"),
        ("keys=3", "E0204"),
        ("grace=soon", "E0204"),
    ] {
        let column = "--set ".len() + flag.find('=').unwrap() + 2;
        let found = errors(&sandbox, &format!("--set '{flag}'"));
        assert_eq!(found, json!([[code, "<command line>", 1, column]]));
    }
}

#[test]
fn a_value_that_its_place_refuses_points_at_the_flag_and_at_the_place() {
    let sandbox = Sandbox::new(&[("a.admit", CONSTANTS)]);
    for (flag, place) in [
        ("pull=Alwys", "a.admit:8:"),
        ("keys=[ok, not ok]", "a.admit:9:"),
        ("pattern=(", "a.admit:11:"),
    ] {
        sandbox
            .run(&format!("admitc check --set grace=5 --set '{flag}'"))
            .exits(1, "--> <command line>:1:")
            .exits(1, &format!("--set {flag}"))
            .exits(1, place);
    }
}

#[test]
fn an_error_in_a_setting_points_into_the_file_and_other_errors_stay_put() {
    let config = "[constants]\npull = 'Never'\ngrace = 'soon'\n[env.prod]\nconstants.pull = 'No'\n";
    let rules = format!("{CONSTANTS}const other = nope\n");
    let sandbox = Sandbox::new(&[("a.admit", &rules), ("admitc.toml", config)]);
    let own = json!(["E0201", "a.admit", 13, 15]);
    assert_eq!(
        errors(&sandbox, ""),
        json!([own, ["E0204", "admitc.toml", 3, 9]])
    );
    assert_eq!(
        errors(&sandbox, "--env prod --set grace=5"),
        json!([own, ["E0206", "admitc.toml", 5, 18]])
    );
}

#[test]
fn a_constant_may_be_set_by_any_form_of_table() {
    let rule = "const m = { a: \"x\" } policy p { match Pod set spec.hostname = m.a }";
    for config in [
        "constants.m = { a = 'from-settings' }",
        "constants.m.a = 'from-settings'",
        "[constants.m]\na = 'from-settings'",
    ] {
        Sandbox::new(&[("a.admit", rule), ("admitc.toml", config)])
            .run("admitc compile")
            .exits(0, "from-settings");
    }
}
