//! Which fields a server stores, as a validating policy sees them.

use serde_json::{Value as Json, json};

use crate::support::{Ran, Sandbox};

const RELEASES: [&str; 4] = ["1.34", "1.35", "1.36", "1.37"];

/// An object, and the path of a field in it.
struct Case {
    object: Json,
    path: String,
    /// With default gates, for 1.34 to 1.37: `y` it is kept, `n` dropped, `-` not tried.
    kept: &'static str,
}

fn case(kept: &'static str, path: &str, object: Json) -> Case {
    Case {
        object,
        path: path.to_owned(),
        kept,
    }
}

fn object(api_version: &str, kind: &str, spec: Json) -> Json {
    json!({"apiVersion": api_version, "kind": kind, "spec": spec})
}

fn with(mut base: Json, more: Json) -> Json {
    let more = more.as_object().unwrap().clone();
    base.as_object_mut().unwrap().extend(more);
    base
}

fn pod_spec(container: Json, spec: Json) -> Json {
    let container = with(json!({"name": "a", "image": "a:1"}), container);
    with(json!({"containers": [container]}), spec)
}

fn pod(kept: &'static str, path: &str, container: Json, spec: Json) -> Case {
    let pod = object("v1", "Pod", pod_spec(container, spec));
    case(kept, &format!("spec.{path}"), pod)
}

fn container(kept: &'static str, path: &str, container: Json) -> Case {
    let spec = json!({"os": {"name": "linux"}, "volumes": [{"name": "v", "emptyDir": {}}]});
    pod(kept, &format!("containers.0.{path}"), container, spec)
}

fn volume(kept: &'static str, path: &str, source: Json) -> Case {
    let spec = json!({"volumes": [with(json!({"name": "v"}), source)]});
    pod(kept, &format!("volumes.0.{path}"), json!({}), spec)
}

fn workload(kind: &str, pod: Json, more: Json) -> Json {
    let labels = json!({"app": "a"});
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    object("apps/v1", kind, with(spec, more))
}

fn device(kept: &'static str, path: &str, device: Json) -> Case {
    let spec = json!({
        "driver": "a.example.com", "nodeName": "n",
        "pool": {"name": "p", "resourceSliceCount": 1},
        "devices": [with(json!({"name": "d"}), device)],
    });
    let slice = object("resource.k8s.io/v1", "ResourceSlice", spec);
    case(kept, &format!("spec.devices.0.{path}"), slice)
}

fn claim(kept: &'static str, field: &str, value: Json) -> Case {
    let request = json!({"name": "r", "exactly": {"deviceClassName": "c", field: value}});
    let spec = json!({"devices": {"requests": [request]}});
    let path = format!("spec.devices.requests.0.exactly.{field}");
    case(
        kept,
        &path,
        object("resource.k8s.io/v1", "ResourceClaim", spec),
    )
}

fn only(kept: &'static str, api_version: &str, kind: &str, field: &str, value: Json) -> Case {
    let object = object(api_version, kind, json!({field: value}));
    case(kept, &format!("spec.{field}"), object)
}

fn pod_cases() -> Vec<Case> {
    let none = || json!({});
    let mounts = json!({"volumeMounts": [
        {"name": "i", "mountPath": "/i"}, {"name": "v", "mountPath": "/v"},
    ]});
    let volumes = json!({"volumes": [
        {"name": "i", "image": {"reference": "a:1"}}, {"name": "v", "emptyDir": {}},
    ]});
    let init = |policy| {
        let container = json!({"name": "i", "image": "a:1", "restartPolicy": policy});
        json!({"initContainers": [container]})
    };
    let file_key = json!({"fileKeyRef": {"volumeName": "v", "path": "p", "key": "K"}});
    let signal = json!({"stopSignal": "SIGTERM"});
    let hook = with(
        signal.clone(),
        json!({"preStop": {"exec": {"command": ["a"]}}}),
    );
    let projected = |source| json!({"projected": {"sources": [source]}});
    let certificate =
        json!({"signerName": "example.com/a", "keyType": "ED25519", "credentialBundlePath": "p"});
    let bound = json!({"name": "v", "mountPath": "/v", "bindMountOptions": ["noexec"]});
    vec![
        pod(
            "nyyy",
            "hostnameOverride",
            none(),
            json!({"hostnameOverride": "a"}),
        ),
        pod("nyyy", "volumes.1", mounts.clone(), volumes.clone()),
        pod("yyyy", "volumes.0", mounts.clone(), volumes.clone()),
        pod(
            "nyyy",
            "containers.0.volumeMounts.1",
            mounts.clone(),
            volumes.clone(),
        ),
        pod("yyyy", "containers.0.volumeMounts.0", mounts, volumes),
        pod(
            "yyyy",
            "initContainers.0.restartPolicy",
            none(),
            init("Always"),
        ),
        pod(
            "nyyy",
            "initContainers.0.restartPolicy",
            none(),
            init("Never"),
        ),
        pod(
            "--nn",
            "schedulingGroup",
            none(),
            json!({"schedulingGroup": {"podGroupName": "a"}}),
        ),
        pod(
            "-n--",
            "workloadRef",
            none(),
            json!({"workloadRef": {"name": "a", "podGroup": "b"}}),
        ),
        container("nyyy", "restartPolicy", json!({"restartPolicy": "Always"})),
        container("nnnn", "lifecycle", json!({"lifecycle": signal})),
        container("yyyy", "lifecycle", json!({"lifecycle": hook})),
        container("nnnn", "lifecycle.stopSignal", json!({"lifecycle": hook})),
        container(
            "---n",
            "volumeMounts.0.bindMountOptions",
            json!({"volumeMounts": [bound]}),
        ),
        container(
            "---n",
            "livenessProbe.httpGet.protocol",
            json!({"livenessProbe": {"httpGet": {"port": 1, "protocol": "HTTP2"}}}),
        ),
        container(
            "---n",
            "livenessProbe.grpc.mode",
            json!({"livenessProbe": {"grpc": {"port": 1, "mode": "TLS"}}}),
        ),
        volume("---n", "emptyDir.mode", json!({"emptyDir": {"mode": 448}})),
        volume(
            "---n",
            "secret.defaultUser",
            json!({"secret": {"secretName": "s", "defaultUser": 1}}),
        ),
        volume(
            "nnny",
            "projected.sources.0.podCertificate",
            projected(json!({"podCertificate": certificate})),
        ),
        volume(
            "nnny",
            "projected.sources.0.clusterTrustBundle",
            projected(json!({"clusterTrustBundle": {"name": "a", "path": "p"}})),
        ),
        // Without its only source the variable is invalid, so the Pod is not stored at all.
        container(
            "nyyy",
            "env.0.valueFrom.fileKeyRef",
            json!({"env": [{"name": "A", "valueFrom": file_key}]}),
        ),
    ]
}

fn other_cases() -> Vec<Case> {
    let plain = || pod_spec(json!({}), json!({}));
    let named = pod_spec(json!({}), json!({"hostnameOverride": "a"}));
    let strategy = json!({"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 2}});
    let surge = json!({"updateStrategy": strategy});
    let taint = json!({"key": "a", "effect": "NoSchedule", "timeAdded": "2024-01-01T00:00:00Z"});
    let autoscaler = json!({
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"},
        "maxReplicas": 2, "behavior": {"scaleUp": {"tolerance": "50m"}},
    });
    let source = |namespace: Json| {
        json!({
            "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}},
            "dataSourceRef": with(json!({"kind": "PersistentVolumeClaim", "name": "b"}), namespace),
        })
    };
    let elsewhere = source(json!({"namespace": "other"}));
    let templates =
        json!({"volumeClaimTemplates": [{"metadata": {"name": "v"}, "spec": elsewhere}]});
    let constrained = json!({"devices": {
        "requests": [{"name": "r", "exactly": {"deviceClassName": "c"}}],
        "constraints": [{"distinctAttribute": "a.example.com/b"}],
    }});
    let drivers = "storage.k8s.io/v1";
    vec![
        case(
            "nyyy",
            "spec.template.spec.hostnameOverride",
            workload("Deployment", named, json!({})),
        ),
        case(
            "nnny",
            "spec.updateStrategy.rollingUpdate.maxUnavailable",
            workload("StatefulSet", plain(), surge),
        ),
        case(
            "nyyy",
            "spec.behavior.scaleUp.tolerance",
            object("autoscaling/v2", "HorizontalPodAutoscaler", autoscaler),
        ),
        case(
            "nnnn",
            "spec.dataSourceRef",
            object("v1", "PersistentVolumeClaim", elsewhere),
        ),
        case(
            "yyyy",
            "spec.dataSourceRef",
            object("v1", "PersistentVolumeClaim", source(json!({}))),
        ),
        case(
            "yyyy",
            "spec.volumeClaimTemplates.0.spec.dataSourceRef",
            workload("StatefulSet", plain(), templates),
        ),
        only(
            "nnnn",
            "coordination.k8s.io/v1",
            "Lease",
            "strategy",
            json!("OldestEmulationVersion"),
        ),
        only(
            "nyyy",
            drivers,
            "CSIDriver",
            "nodeAllocatableUpdatePeriodSeconds",
            json!(60),
        ),
        only(
            "--ny",
            drivers,
            "CSIDriver",
            "preventPodSchedulingIfMissing",
            json!(true),
        ),
        only(
            "nnyy",
            "resource.k8s.io/v1",
            "DeviceClass",
            "extendedResourceName",
            json!("example.com/a"),
        ),
        device("nnyy", "taints", json!({"taints": [taint]})),
        device(
            "nnyy",
            "allowMultipleAllocations",
            json!({"allowMultipleAllocations": true}),
        ),
        device("nnyy", "bindsToNode", json!({"bindsToNode": true})),
        claim(
            "ynyy",
            "tolerations",
            json!([{"key": "a", "operator": "Exists", "effect": "NoSchedule"}]),
        ),
        // On 1.35 the constraint is left empty, which that server refuses.
        case(
            "y-yy",
            "spec.devices.constraints.0.distinctAttribute",
            object("resource.k8s.io/v1", "ResourceClaim", constrained),
        ),
        claim("nnyy", "capacity", json!({"requests": {"memory": "1Gi"}})),
    ]
}

/// Those that are tried on the release, each with whether it is kept.
fn cases_for(release: &str) -> Vec<(Case, bool)> {
    let position = RELEASES.iter().position(|each| *each == release).unwrap();
    let cases = pod_cases().into_iter().chain(other_cases());
    cases
        .filter_map(|case| match case.kept.as_bytes()[position] {
            b'-' => None,
            letter => Some((case, letter == b'y')),
        })
        .collect()
}

/// It warns of each object that has the field of the case that it is named for.
fn witness(paths: &[&str]) -> String {
    let mut validations = Vec::new();
    for (number, path) in paths.iter().enumerate() {
        let steps = path.split('.').map(|step| match step.parse::<usize>() {
            Ok(index) => format!("[?{index}]"),
            Err(_) => format!(".?{step}"),
        });
        let access: String = steps.collect();
        let expression =
            format!("object.metadata.name != 'c{number}' || !object{access}.hasValue()");
        validations.push(json!({"expression": expression, "message": "kept"}));
    }
    let api_version = "admissionregistration.k8s.io/v1";
    let rule = json!({
        "apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"],
        "resources": ["*", "deployments/status"],
    });
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": validations});
    let binding = json!({"policyName": "c0", "validationActions": ["Warn"]});
    lines([object(api_version, "ValidatingAdmissionPolicy", policy)])
        + &lines([object(
            api_version,
            "ValidatingAdmissionPolicyBinding",
            binding,
        )])
}

/// Each is named for its position.
fn lines(objects: impl IntoIterator<Item = Json>) -> String {
    let mut text = String::new();
    for (number, mut object) in objects.into_iter().enumerate() {
        object["metadata"]["name"] = format!("c{number}").into();
        text += &format!("{object}\n");
    }
    text
}

fn apply(cases: &[&Case], stored: &[Json], flags: &str) -> Ran {
    let paths: Vec<&str> = cases.iter().map(|case| case.path.as_str()).collect();
    let sandbox = Sandbox::new(&[
        ("policy.json", &witness(&paths)),
        (
            "new.json",
            &lines(cases.iter().map(|case| case.object.clone())),
        ),
        ("old.json", &lines(stored.to_vec())),
    ]);
    let command = "admitc apply --policy policy.json --old old.json --no-builtin-plugins -o json";
    sandbox.run(&format!("{command} {flags} new.json"))
}

/// The paths of the cases that are not as expected.
fn surprises(cases: &[(Case, bool)], stored: &[Json], flags: &str) -> Vec<String> {
    let ran = apply(
        &cases.iter().map(|(case, _)| case).collect::<Vec<_>>(),
        stored,
        flags,
    );
    // With `--server`, 2 means that its answer differs.
    assert!(ran.status < 2, "{flags}\n{}", ran.err);
    let answers = ran.json_lines();
    assert_eq!(answers.len(), cases.len(), "{}", ran.err);
    let is_kept = |answer: &Json| answer["warnings"].to_string().contains("kept");
    let pairs = cases.iter().zip(&answers);
    pairs
        .filter(|((_, expected), answer)| is_kept(answer) != *expected)
        .map(|((case, _), answer)| format!("{}: {}", case.path, answer["message"]))
        .collect()
}

const NONE: [&str; 0] = [];

fn check_defaults(release: &str, flags: &str) {
    let flags = format!("--kubernetes {release} {flags}");
    assert_eq!(surprises(&cases_for(release), &[], &flags), NONE, "{flags}");
}

fn check_with_gates_on(release: &str, flags: &str) {
    let mut cases = cases_for(release);
    for (_, is_kept) in &mut cases {
        *is_kept = true;
    }
    let flags =
        format!("--kubernetes {release} --feature-gates AllAlpha=true,AllBeta=true {flags}");
    assert_eq!(surprises(&cases, &[], &flags), NONE, "{flags}");
}

fn check_updates(release: &str, flags: &str) {
    let signalled = |signal: &str| {
        let container = json!({"lifecycle": {"stopSignal": signal}});
        let pod = pod_spec(container, json!({"os": {"name": "linux"}}));
        workload("Deployment", pod, json!({}))
    };
    let plain = workload("Deployment", pod_spec(json!({}), json!({})), json!({}));
    let path = "spec.template.spec.containers.0.lifecycle.stopSignal";
    let update = |is_kept| (case("", path, signalled("SIGTERM")), is_kept);
    let flags = format!("--kubernetes {release} {flags}");
    // Only an object that was read from a cluster can be from a time when the gate was on.
    let fetched = |object| with(object, json!({"metadata": {"uid": "1"}}));
    let stored = [
        fetched(signalled("SIGQUIT")),
        fetched(plain.clone()),
        signalled("SIGQUIT"),
    ];
    let updates = [true, false, false].map(update);
    assert_eq!(surprises(&updates, &stored, &flags), NONE);

    let reported = with(plain.clone(), json!({"status": {"terminatingReplicas": 1}}));
    let status = [(
        case("", "status.terminatingReplicas", reported),
        release != "1.34",
    )];
    let flags = format!("{flags} --subresource status");
    assert_eq!(surprises(&status, &[plain], &flags), NONE);
}

#[test]
fn each_release_drops_the_fields_whose_gate_is_off() {
    for release in RELEASES {
        check_defaults(release, "");
    }
}

#[test]
fn a_gate_that_is_on_keeps_its_fields() {
    for release in RELEASES {
        check_with_gates_on(release, "");
    }
}

#[test]
fn an_update_keeps_what_the_stored_object_uses() {
    for release in RELEASES {
        check_updates(release, "");
    }
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_server_keeps_and_drops_the_same_fields() {
    let release = super::server_release();
    check_defaults(&release, "--server");
    check_with_gates_on(&release, "--server");
    check_updates(&release, "--server");
}
