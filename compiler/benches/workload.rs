//! The objects and rules that the benchmark runs on.

use serde_json::{Value, json};

pub(crate) const HANDWRITTEN: &str = include_str!("handwritten.yaml");
pub(crate) const RULES: &str = include_str!("equivalent.admit");
pub(crate) const ONE_POLICY: &str = include_str!("merged.admit");
const TESTS: &str = r#"test "small" {
  given Pod { spec: { containers: [{ name: "a", image: "docker.io/a:1" }] } }
  expect size(containers) == 1
}
test "labelled" {
  given Pod { metadata: { labels: { app: "a" } } }
  expect metadata.labels["app"] == "a"
}
"#;

fn container(index: usize, size: usize, rng: &mut fastrand::Rng) -> Value {
    let registry = rng
        .choice([
            "docker.io/bitnami",
            "registry.example.com/shop",
            "quay.io/tools",
        ])
        .unwrap();
    let variables: Vec<Value> = (0..rng.usize(2..12) * size)
        .map(|number| {
            let value = format!("choice-{}", rng.u32(..1_000_000));
            json!({"name": format!("OPTION_{number}"), "value": value})
        })
        .collect();
    let arguments: Vec<String> = (0..rng.usize(1..5) * size)
        .map(|number| format!("--flag-{number}={}", rng.u16(..)))
        .collect();
    let mut container = json!({
        "name": format!("part-{index}"),
        "image": format!("{registry}/service{}:2.{}", rng.u16(..500), rng.u8(..40)),
        "args": arguments,
        "env": variables,
        "ports": [{"name": format!("web{index}"), "containerPort": 9000 + index}],
        "livenessProbe": {"httpGet": {"path": "/health", "port": 9000 + index}},
        "volumeMounts": [{"name": "settings", "mountPath": "/etc/service"}],
        "securityContext": {"allowPrivilegeEscalation": rng.u8(..100) == 0, "runAsUser": 1000},
    });
    match rng.u8(..10) {
        0..3 => {
            container["resources"] =
                json!({"requests": {"memory": format!("{}Mi", rng.u16(1..33) * 64)}})
        }
        3..6 => {
            container["resources"] =
                json!({"requests": {"memory": "64Mi"}, "limits": {"cpu": "2000m"}})
        }
        _ => {}
    }
    container
}

fn pod(number: usize, size: usize, rng: &mut fastrand::Rng) -> Value {
    let containers: Vec<Value> = (0..rng.usize(1..4))
        .map(|index| container(index, size, rng))
        .collect();
    let mut pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": format!("service-{number}"), "namespace": "default",
            "labels": {"app.kubernetes.io/name": format!("service{}", number % 500)},
            "annotations": {"example.com/revision": "7"},
        },
        "spec": {
            "containers": containers,
            "volumes": [{"name": "settings", "secret": {"secretName": "settings"}}],
        },
    });
    if rng.bool() {
        pod["metadata"]["labels"]["owner"] = "shop".into();
    }
    if rng.u8(..10) < 4 {
        let key = rng.choice(["example.com/arm", "example.com/batch"]);
        pod["spec"]["tolerations"] = json!([{"key": key, "operator": "Exists"}]);
    }
    pod
}

/// Varied, valid Pods. `size` multiplies the variables and arguments of each container.
pub(crate) fn pods(count: usize, size: usize) -> impl Iterator<Item = Value> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..count).map(move |number| pod(number, size, &mut rng))
}

/// The five policies again and again under new names and keys, with two tests each.
pub(crate) fn many_rules(count: usize) -> impl Iterator<Item = String> {
    let policies: Vec<&str> = RULES.split("\npolicy ").skip(1).collect();
    (0..count).map(move |number| {
        let own = policies[number % policies.len()]
            .replace("\"owner\"", &format!("\"owner-{number}\""))
            .replace("example.com/arm", &format!("example.com/arm-{number}"));
        format!("policy n{number}-{own}{TESTS}")
    })
}
