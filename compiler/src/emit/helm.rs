//! Turns a policy's YAML into a Helm template in which the rule's own text stays text.

use super::{Emitted, Templates};
use crate::object::{Value, object, to_yaml};

/// The fields that a chart's values can set, and what gives each in the template.
const API_VERSION: (&str, &str) = ("apiVersion", "$apiVersion");
const SETTINGS: [(&str, &str); 2] = [
    ("spec.failurePolicy", "$policy.failurePolicy"),
    ("spec.paramRef.namespace", "$policy.paramsNamespace"),
];

/// What `values.yaml` and `kustomization.yaml` say about a policy.
pub(super) fn settings(policy: &Emitted<'_>) -> Value {
    let mut settings = object! { "name" => policy.name.clone(), "has_params_namespace" => false };
    for object in policy.objects {
        if let Some(failure_policy) = object.field("spec").get("failurePolicy") {
            settings.set("failure_policy", failure_policy.clone());
        }
        if object.at("spec.paramRef").has("namespace") {
            settings.set("has_params_namespace", true);
        }
    }
    settings
}

pub(super) fn template(policy: &Emitted<'_>, templates: &Templates) -> Result<String, String> {
    templates.render(
        "helm/policy.yaml",
        &policy.context(policy.objects.iter().map(document)),
    )
}

/// Each computed field holds a token while the YAML is written and escaped, and gets its action
/// after that.
fn document(original: &Value) -> String {
    let prefix = unused_word(&original.to_string());
    // Only the mutating kinds changed their version, which the chart picks when it is installed.
    let is_mutating = original.field("kind").text().starts_with("Mutating");
    let computed = is_mutating
        .then_some(API_VERSION)
        .into_iter()
        .chain(SETTINGS);
    let mut object = original.clone();
    let mut actions = Vec::new();
    for (path, source) in computed {
        if let Some(default) = original.at(path).as_str() {
            let token = format!("{prefix}{}", actions.len());
            object.set(path, token.clone());
            actions.push((
                token,
                format!(
                    "{{{{ {source} | default {} | quote }}}}",
                    Value::from(default)
                ),
            ));
        }
    }
    let escaped = to_yaml(&object).replace("{{", "{{ \"{{\" }}");
    actions
        .iter()
        .fold(escaped, |text, (token, action)| text.replace(token, action))
}

fn unused_word(text: &str) -> String {
    let mut number = 0;
    while text.contains(&format!("helm{number}x")) {
        number += 1;
    }
    format!("helm{number}x")
}
