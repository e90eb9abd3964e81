//! Turns a policy's YAML into a Helm template in which the rule's own text stays text.

use super::{Emitted, Templates};
use crate::object::{Value, object, to_yaml};

/// The bindings that look for their params in a namespace.
fn takes_namespace(binding: &Value) -> bool {
    binding.at("spec.paramRef").has("namespace")
}

/// What `values.yaml` and `kustomization.yaml` say about a policy.
pub(super) fn settings(policy: &Emitted<'_>) -> Value {
    object! {
        "name" => policy.name.clone(),
        "failure_policy" => policy.objects.first().map(|first| first.at("spec.failurePolicy").clone()).unwrap_or_default(),
        "has_params_namespace" => policy.objects.iter().any(takes_namespace),
    }
}

fn document(object: &Value) -> String {
    let text = object.to_string();
    let unused = (0..)
        .map(|number| format!("helm{number}x"))
        .find(|token| !text.contains(token))
        .unwrap_or_default();
    let (mut object, mut actions) = (object.clone(), Vec::new());
    let mut compute = |path: &str, action: &str| {
        if let Some(original) = object.at(path).as_str() {
            let token = format!("{unused}{}", actions.len());
            actions.push((
                token.clone(),
                format!(
                    "{{{{ {action} | default {} | quote }}}}",
                    Value::from(original)
                ),
            ));
            object.set(path, token);
        }
    };
    if text.contains("\"kind\":\"MutatingAdmissionPolicy") {
        compute("apiVersion", "$apiVersion");
    }
    compute("spec.failurePolicy", "$policy.failurePolicy");
    compute("spec.paramRef.namespace", "$policy.paramsNamespace");
    actions.iter().fold(
        to_yaml(&object).replace("{{", "{{ \"{{\" }}"),
        |text, (token, action)| text.replace(token, action),
    )
}

pub(super) fn template(policy: &Emitted<'_>, templates: &Templates) -> Result<String, String> {
    templates.render(
        "helm/policy.yaml",
        &policy.context(policy.objects.iter().map(document)),
    )
}
