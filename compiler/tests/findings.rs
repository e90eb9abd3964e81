//! Findings that depend on more than one statement, and the sound programs next to them.

use crate::support::{LABEL, Sandbox};

/// The codes that `check` gives, in order.
fn codes(source: &str) -> Vec<String> {
    let ran = Sandbox::new(&[("a.admit", source)]).run("admitc check -o json");
    assert!(ran.status < 2, "{}", ran.err);
    let lines = ran.json_lines();
    lines
        .iter()
        .map(|line| line["code"].as_str().unwrap().to_owned())
        .collect()
}

fn for_pods(body: &str) -> String {
    format!("policy a {{\n match Pod\n {body}\n}}")
}

#[test]
fn the_order_warning_does_not_depend_on_how_match_is_spelt() {
    let spellings = [
        "Pod, CronJob",
        "CronJob, Pod",
        "Pod match CronJob",
        "workloads",
        "*",
    ];
    for kinds in spellings {
        let source = format!(
            r#"policy batch {{
                 match {kinds} if kind == "CronJob" {{ set metadata.labels["tier"] = "batch" }}
               }}
               policy web {{ match {kinds} set metadata.labels["tier"] = "web" }}"#
        );
        assert_eq!(codes(&source), ["W0402"], "{kinds}");
    }
}

#[test]
fn a_mistake_in_an_unused_function_is_a_warning() {
    for body in [
        "nosuch(x)",
        "x.name.nosuch()",
        "x.map(y, nosuch(y))",
        "size(x, x)",
        "x.startsWith(1)",
        "x.matches(\"(\")",
        "has(size(x))",
        "image(x).nosuch",
    ] {
        assert_eq!(
            codes(&format!("fn spare(x) = {body}\n{LABEL}")),
            ["W0201"],
            "{body}"
        );
    }
}

#[test]
fn an_unused_function_that_some_argument_fits_passes() {
    for body in [
        "x.isGreaterThan(\"1Gi\")",
        "quantity(x).add(1).asInteger()",
        "(x + x)[0].name",
        "image(x).tag ?? \"latest\"",
        "sets.contains(x, [\"a\"])",
        "has(x.a) && x.a.split(\",\", 2).join() in x",
    ] {
        assert!(
            codes(&format!("fn spare(x) = {body}\n{LABEL}")).is_empty(),
            "{body}"
        );
    }
}

#[test]
fn a_mistake_in_a_used_function_is_one_error() {
    let policy = for_pods("set spec.hostname = spare(metadata.name)");
    assert_eq!(
        codes(&format!("fn spare(x) = nosuch(x)\n{policy}")),
        ["E0201"]
    );
}

#[test]
fn a_condition_that_reads_a_write_is_found_through_any_form() {
    let write = r#"for c in spec.containers { set c.workingDir = "/" }"#;
    let require = r#"require has(metadata.labels["a"]) else "no""#;
    for (around, expected) in [
        (
            r#"for c in containers where c.workingDir == "/a""#,
            vec!["E0306"],
        ),
        (
            r#"if (spec.containers[0] ?? spec.containers[1]).workingDir == "/a""#,
            vec!["E0306"],
        ),
        (
            r#"for c in containers.filter(d, has(d.ports)) where c.workingDir == "/a""#,
            vec!["W0310"],
        ),
        (
            r#"for c in [spec.containers[0]] where c.workingDir == "/a""#,
            vec!["W0310"],
        ),
        (
            r#"for c in containers.filter(d, has(d.ports)) where c.name == "a""#,
            vec![],
        ),
        (r#"if [spec.containers[0]][0].name == "a""#, vec![]),
    ] {
        assert_eq!(
            codes(&for_pods(&format!("{write} {around} {{ {require} }}"))),
            expected,
            "{around}"
        );
    }
}

#[test]
fn a_new_container_does_not_switch_off_a_rule_about_the_others() {
    let body = r#"add { name: "log", image: "log:1" } to spec.containers
        for c in containers where c.name != "log" { require has(c.ports) else "no ports" }"#;
    // That one is about a Pod that has an init container of the same name.
    assert_eq!(codes(&for_pods(body)), ["W0401"]);
}

#[test]
fn an_item_that_a_write_creates_moves_the_others_in_a_list_literal() {
    let body = r#"set spec.dnsConfig.nameservers = ["10.0.0.1"]
        if [spec.dnsConfig, { searches: ["a"] }][0].searches == ["a"] { require false else "no" }"#;
    assert_eq!(codes(&for_pods(body)), ["E0306"]);
}

#[test]
fn a_read_of_the_whole_spec_is_one_of_the_replicas() {
    let frozen = |part: &str| {
        format!(
            "policy a {{ match Deployment on update require {part} == old.{part} else \"no\" }}"
        )
    };
    assert_eq!(codes(&frozen("spec")), ["W0307"]);
    assert!(codes(&frozen("spec.template")).is_empty());
}

/// A policy with the rule `host`, and an exception to it with those lines.
fn excused(before: &str, lines: &str) -> Vec<String> {
    let rule = "for v in spec.volumes { require host: !has(v.hostPath) else \"no\" }";
    let policy = for_pods(&format!("{before} {rule}"));
    codes(&format!(
        "{policy} except a/host {{ {lines} because \"a\" }}"
    ))
}

#[test]
fn an_exception_is_open_to_all_if_any_way_through_it_is() {
    let (user, label) = ("request.userInfo.username == \"a\"", "v.name == \"a\"");
    for open in [
        format!("when {user} || {label}"),
        format!("unless {user} && {label}"),
        "when old.metadata.labels[\"a\"] == \"b\"".to_owned(),
    ] {
        assert_eq!(excused("", &open), ["W0323"], "{open}");
    }
    assert!(excused("", &format!("when {user} && {label}")).is_empty());
}

#[test]
fn an_exception_that_reads_what_its_policy_writes_is_a_warning() {
    let write = "default metadata.labels[\"app\"] = \"agent\"";
    let lines = "namespaces \"ops\" select objects \"app=agent\"";
    assert_eq!(excused(write, lines), ["W0310"]);
    assert!(excused(write, "namespaces \"ops\"").is_empty());
}

#[test]
fn a_name_in_an_exception_has_one_meaning() {
    let rule = "for v in spec.volumes { require !has(v.hostPath) else \"no\" }";
    let exception = "except a { namespaces \"ops\" when v.name == \"a\" because \"a\" }";
    let policy = for_pods(rule);
    assert!(codes(&format!("{policy} {exception}")).is_empty());
    let with_constant = format!("const v = {{ name: \"a\" }} {policy} {exception}");
    assert_eq!(codes(&with_constant), ["E0309"]);
}

#[test]
fn a_test_of_the_kind_that_leaves_scale_out_is_a_warning() {
    let source = |kinds: &str| {
        format!(
            "policy a {{ match Deployment, Deployment/scale \
             if kind in {kinds} {{ require (spec.replicas ?? 0) <= 5 else \"no\" }} }}"
        )
    };
    assert_eq!(codes(&source(r#"["Deployment"]"#)), ["W0307"]);
    assert!(codes(&source(r#"["Deployment", "Scale"]"#)).is_empty());
}

#[test]
fn a_repeat_that_merge_drops_is_a_warning() {
    let arguments = r#"args: ["-v", "a", "-v", "b"]"#;
    let into_each = format!("for c in containers {{ merge {{ {arguments} }} into c }}");
    assert_eq!(codes(&for_pods(&into_each)), ["W0304"]);
    let whole =
        format!(r#"merge [{{ name: "log", image: "a", {arguments} }}] into spec.containers"#);
    assert!(!codes(&for_pods(&whole)).contains(&"W0304".to_owned()));
}

#[test]
fn distinct_texts_of_a_custom_resource_can_be_sorted_and_joined() {
    let source = r#"policy a {
      match "example.com/v1" Widget
      require spec.groups["a"].distinct().sort().join("-") != "a-b" else "no"
    }"#;
    let crd = include_str!("internal/grammars/widget.yaml");
    Sandbox::new(&[("a.admit", source), ("widget.yaml", crd)])
        .run("admitc compile a.admit --schema widget.yaml")
        .exits(0, ".distinct()");
}

#[test]
fn a_search_domain_that_the_server_refuses_is_found() {
    let adding = |domain: &str| for_pods(&format!("add {domain:?} to spec.dnsConfig.searches"));
    assert_eq!(codes(&adding("a,b")), ["W0401"]);
    assert!(codes(&adding("_tcp.my_app.example.com.")).is_empty());
}
