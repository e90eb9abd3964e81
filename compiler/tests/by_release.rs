//! What `check` and `test` make of rules for objects that differ between releases. The answers of
//! the evaluator itself are in `internal/objects_server/by_release.yaml`.

use crate::support::Sandbox;

const RELEASES: [&str; 4] = ["1.34", "1.35", "1.36", "1.37"];

/// For each release, the codes that `check` gives.
fn codes(body: &str, flags: &str) -> [String; 4] {
    let sandbox = Sandbox::new(&[("a.admit", &format!("policy a {{\n{body}\n}}"))]);
    RELEASES.map(|release| {
        let command = format!("admitc check -o json --kubernetes {release} {flags}");
        let ran = sandbox.run(&command);
        assert!(ran.status < 2, "{}", ran.err);
        let findings = ran.json_lines();
        let codes: Vec<&str> = findings
            .iter()
            .map(|finding| finding["code"].as_str().unwrap())
            .collect();
        codes.join(" ")
    })
}

#[test]
fn a_default_never_fires_once_the_server_has_one() {
    let body = "match StatefulSet
        default spec.updateStrategy.rollingUpdate.maxUnavailable = 2";
    assert_eq!(codes(body, ""), ["W0319", "W0319", "W0319", "W0301"]);
    let gate = "--feature-gates MaxUnavailableStatefulSet=true";
    assert_eq!(codes(body, gate), ["W0301"; 4]);
}

#[test]
fn a_resize_may_write_a_pods_own_resources_from_1_36() {
    let body = r#"match Pod/resize on update
        if has(spec.resources.limits["cpu"]) { set spec.resources.limits["memory"] = "64Gi" }"#;
    let is_refused = codes(body, "").map(|codes| codes.contains("E0303"));
    assert_eq!(is_refused, [true, true, false, false]);
}

#[test]
fn a_gated_value_of_an_enum_needs_its_gate() {
    let source = r#"policy a {
        match Deployment
        add {key: "rank", operator: "Gt", value: "1"} to spec.template.spec.tolerations
    }"#;
    let sandbox = Sandbox::new(&[("a.admit", source)]);
    let gate = "TaintTolerationComparisonOperators";
    sandbox.run("admitc check").exits(1, gate);
    let command = format!("admitc check --feature-gates {gate}=true");
    sandbox.run(&command).passes();
}

#[test]
fn a_rule_for_devices_that_is_compiled_for_1_34_takes_a_slice_without_any_later() {
    let source = r#"policy a {
        match ResourceSlice
        for device in spec.devices { require device.name != "bad" else "refused" }
    }"#;
    let slice = "apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: a}
spec: {driver: example.com, allNodes: true, pool: {name: a, resourceSliceCount: 1}}
";
    let sandbox = Sandbox::new(&[("a.admit", source), ("slice.yaml", slice)]);
    let emitted = sandbox.run("admitc compile a.admit --kubernetes 1.34");
    sandbox.write("policy.yaml", emitted.passes());
    for release in RELEASES {
        let command =
            format!("admitc apply --policy policy.yaml slice.yaml --kubernetes {release}");
        sandbox.run(&command).passes();
    }
}

#[test]
fn a_run_notes_what_a_pod_gets_only_after_mutation() {
    let rules = r#"
        policy limit {
          match Pod on create
          default spec.resources.limits.memory = "1Gi"
        }
        test "derived" { given Pod {} expect has(spec.resources.limits.memory) }
        test "stated" {
          given Pod { spec: { resources: { requests: { memory: "1Gi" } } } }
          expect has(spec.resources.limits.memory)
        }"#;
    let sandbox = Sandbox::new(&[("a.admit", rules)]);
    let is_noted = |release: &str, test: &str| {
        let ran = sandbox.run(&format!(
            "admitc test --kubernetes {release} --filter {test}"
        ));
        ran.exits(0, "").err.contains("after mutation")
    };
    assert!(is_noted("1.37", "derived"));
    assert!(!is_noted("1.37", "stated"));
    assert!(!is_noted("1.36", "derived"));
}
