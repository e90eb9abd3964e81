//! The output with kubectl, Helm, Kustomize and actionlint themselves.

use serde_json::Value;

use crate::support::{LABEL, POD, Sandbox};

/// Reads YAML as kubectl does, without a cluster.
pub(crate) const AS_JSON: &str = "kubectl annotate --local -f - unused- -o json";
const ODD_TEXT: &str = r#"/// {{ .Values }} ${VAR}
policy odd {
  match Pod
  params ConfigMap "one/p" optional
  set metadata.annotations["a"] = "{{- end }} {{{ helm0x0"
  require !spec.hostPID else "yes: {{ no }}"
}
"#;

pub(crate) fn objects(text: &str) -> Vec<Value> {
    let documents = serde_json::Deserializer::from_str(text)
        .into_iter::<Value>()
        .map(Result::unwrap);
    documents
        .flat_map(|document| {
            document["items"]
                .as_array()
                .cloned()
                .unwrap_or(vec![document])
        })
        .collect()
}

/// Each object's API version, kind, name and spec.
fn specs(sandbox: &Sandbox, command: &str) -> Vec<String> {
    let mut specs: Vec<String> = objects(&sandbox.run(&format!("{command} | {AS_JSON}")).passes())
        .iter()
        .map(|object| {
            format!(
                "{} {} {} {}",
                object["apiVersion"], object["kind"], object["metadata"]["name"], object["spec"]
            )
        })
        .collect();
    specs.sort();
    specs
}

#[test]
#[ignore = "needs kubectl, helm and kustomize"]
fn kustomize_and_helm_give_the_plain_specs() {
    let sandbox = Sandbox::copy_of("policies");
    sandbox.write("odd.admit", ODD_TEXT);
    sandbox
        .run("admitc compile --out base --format kustomize")
        .passes();
    sandbox
        .run("admitc compile --out chart --format helm && helm lint --strict chart")
        .passes();
    let plain = specs(&sandbox, "admitc compile");
    assert_eq!(specs(&sandbox, "kustomize build base"), plain);
    assert_eq!(specs(&sandbox, "helm template chart"), plain);
    let older = "helm template chart --api-versions \
        admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy";
    assert_eq!(
        specs(&sandbox, older),
        specs(&sandbox, "admitc compile --kubernetes 1.34")
    );
    assert_eq!(
        specs(
            &sandbox,
            "helm template chart --set policies.odd.enabled=false"
        )
        .len(),
        plain.len() - 4
    );
    let changed = specs(
        &sandbox,
        "helm template chart -s templates/odd.yaml \
         --set policies.odd.failurePolicy=Ignore,policies.odd.paramsNamespace=123",
    );
    assert_eq!(
        ["\"failurePolicy\":\"Ignore\"", "\"namespace\":\"123\""]
            .map(|text| changed.concat().matches(text).count()),
        [2, 2]
    );
}

#[test]
#[ignore = "needs helm and kustomize"]
fn apply_works_after_helm_and_as_a_kustomize_function() {
    let function = "apiVersion: example.com/v1\nkind: Admit\nmetadata:\n  name: admit\n  \
        annotations:\n    config.kubernetes.io/function: 'exec: {path: ./admit}'\n";
    let sandbox = Sandbox::new(&[
        ("a.admit", LABEL),
        (
            "chart/Chart.yaml",
            "apiVersion: v2\nname: a\nversion: 0.1.0\n",
        ),
        ("chart/templates/pod.yaml", POD),
        ("chart/templates/empty.yaml", "# nothing\n"),
        (
            "kustomization.yaml",
            "resources: [chart/templates/pod.yaml]\ntransformers: [function.yaml]\n",
        ),
        ("function.yaml", function),
        (
            "admit",
            "#!/bin/sh\nexec admitc apply --policy a.admit -o yaml\n",
        ),
    ]);
    let expected = objects(
        &sandbox
            .pipe(
                POD.replace("name: web", "name: web, labels: {team: web}"),
                AS_JSON,
            )
            .passes(),
    );
    for command in [
        "helm template chart | admitc apply --policy a.admit -o yaml",
        "chmod +x admit && kustomize build --enable-alpha-plugins --enable-exec .",
    ] {
        assert_eq!(
            objects(&sandbox.run(&format!("{command} | {AS_JSON}")).passes()),
            expected
        );
    }
}

/// Values that YAML readers are known to disagree on.
const SPELLINGS: &str = "\
    yes ¦ No ¦ on ¦ y ¦ ~ ¦ null ¦ 0644 ¦ 0o17 ¦ 0x1F ¦ 0b11 ¦ 089 ¦ 1_000 ¦ +1 ¦ -0 ¦ 1e3 ¦ 1.0 ¦ \
    1.5 ¦ .5 ¦ 1:30 ¦ 2024-01-01 ¦ 2024-01-01T00:00:00Z ¦ 1.2.3 ¦ 9223372036854775807 ¦ !!str 1 ¦ \
    !!float 1 ¦ !!binary aGk= ¦ 'it''s' ¦ \"\\x41\\u00e9\\t\" ¦ a # b ¦ a#b ¦ = ¦ [a, {b: c}] ¦ \
    {1: a, yes: b} ¦ {a: 1, a: 2} ¦ [&x {a: 1}, {<<: *x, b: 2}] ¦ [&z {a: 1}, {a: 2, <<: *z}] ¦ \
    |\n    a\n     b\n ¦ >-\n    a\n    b ¦ |+\n    a\n\n ¦ a\n    b";

fn utf16(text: &str, byte_order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    marked.encode_utf16().flat_map(byte_order).collect()
}

#[test]
#[ignore = "needs kubectl"]
fn yaml_is_read_as_kubectl_reads_it() {
    let values: String = SPELLINGS
        .split(" ¦ ")
        .enumerate()
        .map(|(number, text)| format!("  k{number}: {text}\n"))
        .collect();
    let one =
        format!("apiVersion: example.com/v1\nkind: Thing\nmetadata: {{name: a}}\nspec:\n{values}");
    let line = "{\"apiVersion\": \"example.com/v1\", \"kind\": \"Thing\", \
        \"metadata\": {\"name\": \"a\"}, \"spec\": {\"a\": 1.0}}\n";
    let texts = [
        one.clone(),
        format!("\u{feff}{one}"),
        one.replace('\n', "\r\n"),
        format!("---\n# Source: a\n---\n{one}--- # b\n\n---\n{one}...\n"),
        line.repeat(2),
        format!("apiVersion: v1\nkind: List\nitems:\n- {line}- {line}"),
    ];
    let sandbox = Sandbox::new(&[("a.admit", LABEL)]);
    for input in texts
        .map(String::into_bytes)
        .into_iter()
        .chain([utf16(&one, u16::to_le_bytes), utf16(&one, u16::to_be_bytes)])
    {
        sandbox.write("input.yaml", input);
        let theirs = objects(
            &sandbox
                .run(&AS_JSON.replace("-f -", "-f input.yaml"))
                .passes(),
        );
        let ours = sandbox
            .run("admitc apply --policy a.admit -o json input.yaml")
            .json_lines();
        assert_eq!(
            ours.iter()
                .map(|line| &line["object"]["spec"])
                .collect::<Vec<_>>(),
            theirs
                .iter()
                .map(|object| &object["spec"])
                .collect::<Vec<_>>()
        );
        let written = objects(
            &sandbox
                .run(&format!(
                    "admitc apply --policy a.admit -o yaml input.yaml | {AS_JSON}"
                ))
                .passes(),
        );
        assert_eq!(written, theirs);
    }
}

#[test]
#[ignore = "needs actionlint"]
fn the_example_workflow_is_valid() {
    Sandbox::copy_of("examples/gitops")
        .run("actionlint .github/workflows/policies.yaml")
        .passes();
}
