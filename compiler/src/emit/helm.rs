//! Turns a policy's YAML into a Helm template in which the rule's own text stays text.

mod levels;

use super::{Emitted, Templates};
use crate::object::{Str, Value, object, to_yaml};

const NO_VALUE: &str = "<no value>";
/// The fields that a chart's values can set, and what gives each in the template.
const API_VERSION: (&str, &str) = ("apiVersion", "$apiVersion");
const SETTINGS: [(&str, &str); 2] = [
    ("spec.failurePolicy", "$policy.failurePolicy"),
    ("spec.paramRef.namespace", "$policy.paramsNamespace"),
];

/// What `values.yaml` and `kustomization.yaml` say about a policy.
pub(super) fn settings(policy: &Emitted<'_>) -> Value {
    let mut settings = object! { "name" => policy.name.clone(), "has_params_namespace" => false };
    settings.set("writes", levels::writes(policy));
    settings.set("rules", Value::from_iter(levels::rules(policy)));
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
    let context = policy.context(policy.objects.iter().map(document));
    Ok(levels::preamble(policy) + &templates.render("helm/policy.yaml", &context)?)
}

/// Each computed field holds a token while the YAML is written and escaped, and gets its action
/// after that. So does each text that Helm would change.
fn document(original: &Value) -> String {
    let mut tokens = Tokens {
        prefix: unused_word(&original.to_string()),
        replacements: Vec::new(),
    };
    // Only the mutating kinds changed their version, which the chart picks when it is installed.
    let is_mutating = original.field("kind").text().starts_with("Mutating");
    let computed = is_mutating
        .then_some(API_VERSION)
        .into_iter()
        .chain(SETTINGS);
    let mut object = tokens.protect(original);
    for (path, source) in computed {
        if let Some(default) = original.at(path).as_str() {
            let default = Value::from(default);
            let action = format!("{{{{ {source} | default {default} | quote }}}}");
            object.set(path, tokens.add(action));
        }
    }
    if let Some(actions) = levels::actions(original) {
        object.set("spec.validationActions", tokens.add(actions));
    }
    let text = tokens.replace_in(without_actions(&to_yaml(&object)));
    levels::unless_off(original, &text)
}

fn without_actions(yaml: &str) -> String {
    yaml.replace("{{", "{{ \"{{\" }}")
}

struct Tokens {
    prefix: String,
    /// Each token, and the template text that it stands for.
    replacements: Vec<(Str, String)>,
}

impl Tokens {
    fn add(&mut self, replacement: String) -> Str {
        // The last letter keeps one token from being the start of another.
        let token = Str::from(format!("{}{}x", self.prefix, self.replacements.len()));
        self.replacements.push((token.clone(), replacement));
        token
    }

    /// Keys are field names and label keys, which Helm leaves alone.
    fn protect(&mut self, value: &Value) -> Value {
        match value {
            Value::String(text) if is_changed_by_helm(text) => {
                self.add(without_actions(&quoted(text))).into()
            }
            Value::List(items) => items.iter().map(|item| self.protect(item)).collect(),
            Value::Map(map) => {
                let entries = map.entries().iter();
                let entries = entries.map(|(key, member)| (key.clone(), self.protect(member)));
                Value::Map(entries.collect())
            }
            other => other.clone(),
        }
    }

    fn replace_in(&self, text: String) -> String {
        self.replacements
            .iter()
            .fold(text, |text, (token, replacement)| {
                text.replace(token.as_str(), replacement)
            })
    }
}

/// Helm deletes `<no value>` from what a template gives, and trims each document, whose last value
/// may end in any kind of space.
fn is_changed_by_helm(text: &str) -> bool {
    text.contains(NO_VALUE) || text.ends_with(char::is_whitespace)
}

/// A YAML string in ASCII, in which only YAML's reader finds `<no value>`.
fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' => quoted.extend(c.escape_default()),
            ' '..='~' => quoted.push(c),
            '\0'..='\u{ffff}' => quoted += &format!("\\u{:04x}", u32::from(c)),
            _ => quoted += &format!("\\U{:08x}", u32::from(c)),
        }
    }
    quoted.push('"');
    quoted.replace(NO_VALUE, "\\x3cno value>")
}

fn unused_word(text: &str) -> String {
    let mut number = 0;
    while text.contains(&format!("helm{number}x")) {
        number += 1;
    }
    format!("helm{number}x")
}
