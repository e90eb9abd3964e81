//! Kustomize bases and Helm charts.

use serde_json::Value;

use crate::real_tools::{AS_JSON, objects};
use crate::support::{LABEL, Sandbox, read};

const BOTH_HALVES: &str = r#"policy p {
  match Pod
  binding one { select namespaces "a=1" }
  binding two { select namespaces "a=2" }
  set metadata.labels["team"] = "web"
  require !spec.hostPID else "no"
}"#;
const COMPILE_BASE: &str = "admitc compile a.admit --out base --format kustomize";
/// As a project would have copied it before there were name references.
const OWN_TEMPLATE: &str = "namePrefix: own-\nresources:\n\
    {% for policy in policies %}\n- {{ policy.name }}.yaml\n{% endfor %}\n";

fn with_template(rules: &str, template: &str) -> Sandbox {
    Sandbox::new(&[
        ("a.admit", rules),
        ("admitc.toml", "templates = 'own'"),
        ("own/kustomization.yaml.j2", template),
    ])
}

fn built(sandbox: &Sandbox, command: &str) -> Vec<Value> {
    let mut built = objects(&sandbox.run(&format!("{command} | {AS_JSON}")).passes());
    built.sort_by_key(|object| format!("{} {}", object["kind"], object["metadata"]["name"]));
    built
}

#[track_caller]
fn assert_bindings_name(objects: &[Value], policy: &str) {
    assert_eq!(objects.len(), 6);
    for object in objects {
        if object["kind"].as_str().unwrap().ends_with("Binding") {
            assert_eq!(object["spec"]["policyName"], policy, "{object}");
        } else {
            assert_eq!(object["metadata"]["name"], policy);
        }
    }
}

#[test]
fn a_projects_own_kustomization_gets_the_name_references_or_a_warning() {
    let sandbox = with_template(LABEL, OWN_TEMPLATE);
    assert!(
        !sandbox
            .run(COMPILE_BASE)
            .exits(0, "")
            .err
            .contains("warning")
    );
    assert!(
        read(sandbox.path("base/kustomization.yaml"))
            .ends_with("- team.yaml\nconfigurations:\n- name_references.yaml\n")
    );
    assert!(read(sandbox.path("base/name_references.yaml")).contains("path: spec/policyName"));
    sandbox.run("admitc check base --deny-warnings").passes();

    for template in ["configurations: [mine.yaml]\n", "{resources: []}\n"] {
        let sandbox = with_template(LABEL, template);
        sandbox
            .run(COMPILE_BASE)
            .exits(0, "list `name_references.yaml` under `configurations`");
        assert!(read(sandbox.path("base/kustomization.yaml")).ends_with(template));
    }
}

#[test]
#[ignore = "needs kubectl and kustomize"]
fn bindings_follow_their_policies_through_overlays() {
    let sandbox = Sandbox::new(&[
        ("a.admit", BOTH_HALVES),
        (
            "one/kustomization.yaml",
            "resources: [../base]\nnamePrefix: a-\n",
        ),
        (
            "two/kustomization.yaml",
            "resources: [../one]\nnameSuffix: -z\nnamespace: platform\n",
        ),
        (
            "other/kustomization.yaml",
            "resources: [../base]\nnamePrefix: b-\n",
        ),
        ("all/kustomization.yaml", "resources: [../one, ../other]\n"),
    ]);
    sandbox.run(COMPILE_BASE).passes();
    for tool in ["kustomize build", "kubectl kustomize"] {
        for (folder, name) in [("base", "p"), ("one", "a-p"), ("two", "a-p-z")] {
            assert_bindings_name(&built(&sandbox, &format!("{tool} {folder}")), name);
        }
        let (first, second): (Vec<_>, Vec<_>) = built(&sandbox, &format!("{tool} all"))
            .into_iter()
            .partition(|object| {
                object["metadata"]["name"]
                    .as_str()
                    .unwrap()
                    .starts_with("a-")
            });
        assert_bindings_name(&first, "a-p");
        assert_bindings_name(&second, "b-p");
    }

    let sandbox = with_template(BOTH_HALVES, OWN_TEMPLATE);
    sandbox.run(COMPILE_BASE).passes();
    assert_bindings_name(&built(&sandbox, "kustomize build base"), "own-p");
}

/// Each as it stands between quotes in a rule.
const ODD_TEXTS: [&str; 14] = [
    "<no value>",
    "a <no <no value>value> b",
    r#"{{ <no value> }} \"\\ é😀\t\u2028\u0085"#,
    r"\\x3cno value> <no value>",
    "{{/* a */}} {{- {{{",
    "}} -}}",
    "--- a",
    "# Source: a",
    "a ",
    r"a\u00a0",
    r"a\u2003",
    r"a\ufeff",
    "%!s(<nil>) <nil>",
    "helm0x0x helm1x0x <no value>",
];

fn odd_rules() -> String {
    let mut rules = String::new();
    for (number, text) in ODD_TEXTS.iter().enumerate() {
        rules += &format!(
            "/// {text}\n/// ---\n/// {text}\npolicy p{number} {{\n\
             match ConfigMap\n\
             set data.k{number} = \"{text}\"\n\
             set data.l{number} = \"\\n---\\n{text}\\n\\n\"\n\
             require !has(data.no) else \"{text}\"\n}}\n"
        );
    }
    rules
}

#[test]
fn a_chart_has_no_text_that_helm_deletes() {
    let sandbox = Sandbox::new(&[("a.admit", &odd_rules())]);
    sandbox
        .run("admitc compile --out chart --format helm")
        .passes();
    let files = sandbox.contents("chart");
    let chart: String = files.into_iter().map(|(_, text)| text).collect();
    assert!(!chart.contains("<no value>") && chart.contains(r"\x3cno value>"));
}

#[test]
#[ignore = "needs kubectl, helm and kustomize"]
fn helm_and_kustomize_keep_every_text() {
    let sandbox = Sandbox::new(&[("a.admit", &odd_rules())]);
    sandbox
        .run("admitc compile --out chart --format helm && helm lint --strict chart")
        .passes();
    sandbox.run(COMPILE_BASE).passes();
    let plain = built(&sandbox, "admitc compile");
    assert_eq!(plain.len(), 4 * ODD_TEXTS.len());
    for command in ["helm template chart", "kustomize build base"] {
        let rendered = built(&sandbox, command);
        assert_eq!(rendered.len(), plain.len());
        for (rendered, plain) in rendered.iter().zip(&plain) {
            assert_eq!(rendered, plain, "{command}");
        }
    }
}
