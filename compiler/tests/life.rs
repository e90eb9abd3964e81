//! What rules do to an object after it is created, and the findings about harm to a cluster.

use crate::support::{Sandbox, read, root};

const RULES: &str = "compiler/tests/life-rules";

#[test]
fn the_rules_do_what_their_tests_say() {
    Sandbox::copy_of(RULES).run("admitc test").passes();
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_server_agrees() {
    Sandbox::copy_of(RULES)
        .run("admitc test --server --kubernetes 1.34")
        .passes();
}

/// Each source must give just these codes.
fn assert_codes(cases: &[(&str, &[&str])]) {
    let widgets = read(root().join(RULES).join("widgets.yaml"));
    for (source, expected) in cases {
        let source = if source.contains("policy ") {
            (*source).to_owned()
        } else {
            format!("policy a {{ {source} }}")
        };
        let source = format!("schema \"widgets.yaml\"\n{source}");
        let sandbox = Sandbox::new(&[("a.admit", &source), ("widgets.yaml", &widgets)]);
        let lines = sandbox.run("admitc check -o json").json_lines();
        let codes: Vec<&str> = lines
            .iter()
            .map(|line| line["code"].as_str().unwrap())
            .collect();
        assert_eq!(codes, *expected, "{source}");
    }
}

#[test]
fn a_scale_has_only_the_name_and_the_replicas() {
    let cap = r#"require spec.replicas <= 3 else "no""#;
    let with = |clause: &str| format!("match Deployment, Deployment/scale {clause} {cap}");
    assert_codes(&[
        (&with(r#"when has(metadata.labels["free"])"#), &["W0307"]),
        (
            &with(r#"unless has(metadata.annotations["big"])"#),
            &["W0307"],
        ),
        (&with(r#"select objects "free""#), &["W0307"]),
        (&with(r#"select namespaces "free""#), &[]),
        (&with(r#"when metadata.name.startsWith("free-")"#), &[]),
        (
            &with(r#"when kind == "Scale" || has(metadata.labels["free"])"#),
            &[],
        ),
        (
            &with(r#"require !has(spec.replicas) || spec.replicas > 0 else "no""#),
            &["W0307"],
        ),
        (&with(r#"require (spec.replicas ?? 1) > 0 else "no""#), &[]),
        (&with("when has(spec.replicas)"), &[]),
        (
            r#"match Widget require (spec.size ?? 0) <= 3 else "no""#,
            &["W0307"],
        ),
        (r#"match Widget require has(spec.zone) else "no""#, &[]),
    ]);
}

#[test]
fn a_write_can_switch_off_a_selector_or_a_loop() {
    let need = r#"require has(metadata.labels["team"]) else "no""#;
    let with = |selector: &str, write: &str| {
        format!("match ConfigMap select objects \"{selector}\" {write} {need}")
    };
    let (set, default) = (
        r#"set metadata.labels["a"] = "b""#,
        r#"default metadata.labels["a"] = "c""#,
    );
    let remove = r#"remove metadata.labels["a"]"#;
    assert_codes(&[
        (&with("!a", set), &["W0310"]),
        (&with("a=c", set), &["W0310"]),
        (&with("a!=c", default), &["W0310"]),
        (&with("a", remove), &["W0310"]),
        (&with("a in (b, c)", set), &[]),
        (&with("a=b", default), &[]),
        (&with("!a", remove), &[]),
        (&with("other", set), &[]),
        (
            r#"match Pod
               for c in spec.containers { default c.securityContext.runAsUser = 1 }
               for c in spec.containers.filter(c, !has(c.securityContext.runAsUser)) { require c.tty else "no" }"#,
            &["W0310"],
        ),
        (
            r#"match Pod
               for c in spec.containers { default c.securityContext.runAsUser = 1 }
               for c in spec.containers.filter(c, c.stdin) { require c.tty else "no" }"#,
            &[],
        ),
    ]);
}

#[test]
fn a_debug_container_or_a_collection_delete_can_go_round() {
    let each = |test: &str| format!("for c in containers {{ require {test} else \"no\" }}");
    let unprivileged = each("!c.securityContext.privileged");
    assert_codes(&[
        (
            &format!("match workloads on create {unprivileged}"),
            &["W0314"],
        ),
        (&format!("match Pod on create, update {unprivileged}"), &[]),
        (
            &format!("match Pod on create match Pod/ephemeralcontainers {unprivileged}"),
            &[],
        ),
        (&format!("match Deployment on create {unprivileged}"), &[]),
        (
            &format!("match Pod on create {}", each("has(c.resources.limits)")),
            &[],
        ),
        (
            r#"match Secret on delete if request.name == "a" { require false else "no" }"#,
            &["W0315"],
        ),
        (
            r#"match Secret on delete require metadata.name != "a" else "no""#,
            &[],
        ),
        (
            r#"match Secret on update when request.name == "a" require false else "no""#,
            &[],
        ),
    ]);
}

#[test]
fn a_policy_can_harm_the_clusters_own_components() {
    let team = r#"require has(metadata.labels["team"]) else "no""#;
    let keep = r#"require metadata.name != (params.data["keep"] ?? "") else "no""#;
    assert_codes(&[
        (&format!("match Lease {team}"), &["W0317"]),
        (
            &format!("match * skip namespaces \"kube-system\" {team}"),
            &["W0317"],
        ),
        (
            &format!("match * select namespaces \"tenant\" {team}"),
            &["W0317"],
        ),
        (
            &format!("match * select namespaces \"tenant\" when has(metadata.namespace) {team}"),
            &[],
        ),
        (&format!("match * select objects \"managed\" {team}"), &[]),
        (&format!("match * on violation warn {team}"), &[]),
        (&format!("match Node {team}"), &[]),
        (
            r#"match * require !has(metadata.labels["banned"]) else "no""#,
            &[],
        ),
        (
            r#"match Deployment, ReplicaSet set pod.metadata.annotations["a"] = "b""#,
            &["W0316"],
        ),
        (
            r#"match ReplicaSet set metadata.annotations["a"] = "b""#,
            &[],
        ),
        (
            &format!("match Secret on update params ConfigMap \"a/b\" {keep}"),
            &["W0320"],
        ),
        (&format!("match Secret params ConfigMap \"b\" {keep}"), &[]),
        (
            &format!("match Secret on delete params ConfigMap \"b\" on error ignore {keep}"),
            &[],
        ),
    ]);
}

#[test]
fn a_policy_in_the_same_file_can_close_a_way_round() {
    let cap = r#"require spec.replicas <= 3 else "no""#;
    let each = r#"for c in containers { require !c.securityContext.privileged else "no" }"#;
    let two = |first: &str, second: &str, body: &str| {
        format!("policy a {{ match {first} {body} }} policy b {{ match {second} {body} }}")
    };
    assert_codes(&[
        (&two("Deployment", "Deployment/scale", cap), &[]),
        (&two("Deployment", "StatefulSet/scale", cap), &["W0307"]),
        (&two("Pod on create", "Pod/ephemeralcontainers", each), &[]),
        (
            "match Deployment if spec.replicas > 5 { set spec.replicas = 5 }",
            &["W0307"],
        ),
        (
            "match Deployment, Deployment/scale if spec.replicas > 5 { set spec.replicas = 5 }",
            &[],
        ),
    ]);
}

#[test]
fn only_a_condition_that_spares_owned_replica_sets_makes_a_write_safe() {
    let with = |clause: &str| format!("match ReplicaSet {clause} set pod.spec.hostname = \"a\"");
    assert_codes(&[
        (&with("when has(metadata.ownerReferences)"), &["W0316"]),
        (
            &with(r#"unless request.userInfo.username == "admin""#),
            &["W0316"],
        ),
        (
            &with(r#"unless metadata.ownerReferences.exists(o, o.kind == "Deployment")"#),
            &[],
        ),
        (
            &with(r#"unless request.userInfo.username.startsWith("system:")"#),
            &[],
        ),
    ]);
}

#[test]
fn a_policy_must_let_its_own_params_be_created() {
    let with = |clauses: &str| format!(r#"{clauses} require has(params.data["a"]) else "no""#);
    assert_codes(&[
        (&with(r#"match ConfigMap params ConfigMap "b""#), &["W0321"]),
        (
            &with(r#"match ConfigMap select namespaces "tenant" params ConfigMap "b""#),
            &["W0321"],
        ),
        (
            &with(r#"match Namespace params ConfigMap "a/b""#),
            &["W0321"],
        ),
        (
            &with(r#"match ConfigMap select namespaces "tenant" params ConfigMap "a/b""#),
            &[],
        ),
        (
            &with(r#"match ConfigMap select objects "checked" params ConfigMap "b""#),
            &[],
        ),
        (
            &with(r#"match ConfigMap params ConfigMap "b" optional"#),
            &[],
        ),
        (
            &format!(
                "policy a {{ {} }} policy a.stored {{ match Secret require has(data) else \"no\" }}",
                with(r#"match Secret params ConfigMap "b""#)
            ),
            &["E0106"],
        ),
    ]);
}

#[test]
fn the_grace_period_of_a_deletion_cannot_be_written() {
    assert_codes(&[(
        "match ConfigMap set metadata.deletionGracePeriodSeconds = 1",
        &["W0304"],
    )]);
}

#[test]
fn a_gated_field_is_found_inside_a_literal_and_only_while_its_gate_is_off() {
    let volume =
        r#"policy a { match Pod add { name: "v", image: { reference: "a:1" } } to spec.volumes }"#;
    let sandbox = Sandbox::new(&[("a.admit", volume)]);
    sandbox
        .run("admitc check --deny-warnings --kubernetes 1.34")
        .exits(
            1,
            "drops `image`, since the feature gate `ImageVolume` is off",
        );
    sandbox
        .run("admitc check --deny-warnings --kubernetes 1.35")
        .passes();
}

#[test]
fn a_fill_for_pods_comes_too_late_for_workloads_and_debug_containers() {
    let both = |fill: &str, write: &str, need: &str| {
        format!(
            r#"policy fill {{ {fill} for c in containers {{ {write} c.securityContext.runAsUser = 1000 }} }}
               policy need {{
                 {need} for c in containers {{ require c.securityContext.runAsUser > 0 else "no" }}
               }}"#
        )
    };
    assert_codes(&[
        (&both("match Pod", "default", "match Pod"), &["W0405"]),
        (
            &both("match Pod", "default", "match workloads"),
            &["W0405", "W0406"],
        ),
        (
            &both("match Pod", "default", "match Deployment"),
            &["W0406"],
        ),
        (&both("match workloads", "default", "match Deployment"), &[]),
        (
            &both(
                r#"match Pod select namespaces "tier=a""#,
                "default",
                r#"match workloads select namespaces "tier=b""#,
            ),
            &[],
        ),
    ]);
}

#[test]
fn a_second_apply_needs_the_same_write_again() {
    let add = r#"add { key: "spot", operator: "Exists" } to pod.spec.tolerations by key"#;
    assert_codes(&[
        (&format!("match workloads {add}"), &[]),
        (&format!("match Pod on create {add}"), &[]),
        (
            &format!("match Job when request.operation == \"CREATE\" {add}"),
            &["W0407"],
        ),
        (
            &format!("match Deployment when request.operation == \"CREATE\" {add}"),
            &[],
        ),
    ]);
}

#[test]
fn keys_are_known_to_differ_only_past_a_common_prefix() {
    let with = |filter: &str, key: &str| {
        format!(
            "match ConfigMap for k, v in metadata.labels where {filter} \
             {{ set metadata.annotations[\"x\" + {key}] = v }}"
        )
    };
    assert_codes(&[
        (&with(r#"k.startsWith("ab")"#, "k.substring(2)"), &[]),
        (
            &with(r#"k.startsWith("ab")"#, r#"k.replace("ab", "c", 1)"#),
            &[],
        ),
        (&with(r#"k.startsWith("ab")"#, "k.substring(3)"), &["E0211"]),
        (
            &with(r#"!k.startsWith("ab")"#, "k.substring(2)"),
            &["E0211"],
        ),
    ]);
}
