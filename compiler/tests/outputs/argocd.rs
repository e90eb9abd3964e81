//! `admitc compile --argocd`.

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};

fn compiled(body: &str) -> Ran {
    let rules = format!("policy p {{\nmatch Deployment\n{body}\n}}");
    Sandbox::new(&[("a.admit", &rules)])
        .run("admitc compile --argocd")
        .exits(0, "")
}

fn paths(list: &str) -> Vec<String> {
    let items = list.lines().filter_map(|line| line.strip_prefix("  - "));
    let unquoted = items.map(|item| match item.strip_prefix('\'') {
        Some(rest) => rest.trim_end_matches('\'').to_owned(),
        None => serde_json::from_str(item).unwrap_or_else(|_| item.to_owned()),
    });
    unquoted.collect()
}

#[test]
fn what_could_hide_a_commit_is_a_warning_and_is_not_listed() {
    for body in [
        r#"for c in containers where c.image.startsWith("a/") { set c.image = "b/" + c.image }"#,
        r#"for c in containers { default c.image = metadata.annotations["image"] }"#,
        r#"set metadata.labels["team"] = "web""#,
        r#"if has(spec.minReadySeconds) { set spec.minReadySeconds = 5 }"#,
        r#"set pod.spec.tolerations = [{ key: "a" }]"#,
        r#"remove metadata.annotations["a"]"#,
        r#"for v in pod.spec.volumes where has(v.hostPath) { remove v }"#,
        r#"put { name: "proxy", image: "p:1" } into pod.spec.containers"#,
        r#"add { name: metadata.name, image: "p:1" } to pod.spec.containers"#,
        r#"for k, v in namespace.metadata.labels { default metadata.labels[k] = v }"#,
        r#"default metadata.labels = namespace.metadata.labels"#,
    ] {
        let ran = compiled(body).exits(0, "warning[W0601]");
        assert_eq!(ran.out, "ignoreDifferences: []\n", "{body}");
    }
}

#[test]
fn a_default_or_an_addition_is_listed_as_narrowly_as_it_is_known() {
    for (body, path) in [
        (
            r#"default metadata.labels.team = namespace.metadata.labels["team"]"#,
            ".metadata.labels.team",
        ),
        (
            r#"if !has(metadata.labels.team) { set metadata.labels.team = "a" }"#,
            r#".metadata.labels.team | select(. == "a")"#,
        ),
        (
            r#"for c in pod.spec.containers { default c.resources.limits = { cpu: "0.5" } }"#,
            r#".spec.template.spec.containers[]?.resources.limits.cpu | select(. == "500m")"#,
        ),
        (
            r#"add "a.io/b" to metadata.finalizers"#,
            r#".metadata.finalizers[]? | select(. == "a.io/b")"#,
        ),
        (
            r#"add { name: "ndots", value: metadata.name } to pod.spec.dnsConfig.options by name"#,
            r#".spec.template.spec.dnsConfig.options[]? | select(.["name"] == "ndots")"#,
        ),
    ] {
        let ran = compiled(body);
        assert_eq!(paths(&ran.out), [path]);
        assert!(!ran.err.contains("W0601"), "{}", ran.err);
    }
}

#[test]
fn only_the_list_warns_and_only_of_kinds_in_git() {
    let rule = "policy p { match KIND\nset metadata.labels.team = \"web\" }";
    let sandbox = Sandbox::new(&[
        ("pod.admit", &rule.replace("KIND", "Pod")),
        ("all.admit", &rule.replace("KIND", "workloads")),
        (
            "allowed.admit",
            &rule.replace("KIND", "Job\n// allow W0601"),
        ),
    ]);
    for arguments in ["pod.admit --argocd", "all.admit", "allowed.admit --argocd"] {
        sandbox
            .run(&format!("admitc compile --deny-warnings {arguments}"))
            .passes();
    }
    let ran = sandbox.run("admitc compile --deny-warnings all.admit --argocd");
    assert_eq!(ran.exits(1, "0 errors, 1 warning").out, "");
}

/// Argo CD runs `del(PATH)` on both objects before it compares them.
#[test]
#[ignore = "needs jq"]
fn the_paths_hide_what_policies_add_and_no_commit() {
    let body = r#"
        add { name: "proxy", image: "p:1", tty: false } to pod.spec.containers
        for c in pod.spec.containers where c.name == "app" {
            default c.resources.limits = { cpu: "0.5", memory: "1Gi" }
            add { name: "LEVEL", value: "info" } to c.env
        }"#;
    let deletions: Vec<String> = paths(&compiled(body).out)
        .iter()
        .map(|path| format!("del({path})"))
        .collect();
    let sandbox = Sandbox::new(&[("ignore.jq", &deletions.join(" | "))]);
    let compared = |containers: Value| -> Value {
        let object = json!({"spec": {"template": {"spec": {"containers": containers}}}});
        let text = sandbox.pipe(object.to_string(), "jq -f ignore.jq").passes();
        let object: Value = serde_json::from_str(&text).unwrap();
        object["spec"]["template"]["spec"]["containers"].clone()
    };
    let container = |env: Value, limits: Value| json!({"name": "app", "image": "app:1", "env": env, "resources": {"limits": limits}});
    let filled = container(
        json!([{"name": "LEVEL", "value": "info"}]),
        json!({"cpu": "500m", "memory": "1Gi"}),
    );
    assert_eq!(
        compared(json!([filled, {"name": "proxy", "image": "p:1"}])),
        json!([container(json!([]), json!({}))])
    );
    let own = container(
        json!([{"name": "LEVEL", "value": "debug"}]),
        json!({"cpu": "2", "memory": "2Gi"}),
    );
    let own = json!([own, {"name": "proxy", "image": "p:2"}]);
    assert_eq!(compared(own.clone()), own);
}
