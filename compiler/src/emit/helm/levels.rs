//! The parts of a chart's template that let its values set levels.
//!
//! They stand apart from `helm/policy.yaml.j2`, so that they work with a project's own copy too.

use std::collections::BTreeSet;

use crate::emit::Emitted;
use crate::emit::objects::RULE_ANNOTATION;
use crate::object::Value;

/// Fills `$levels` by rule, with the policy's own under the empty name. To YAML, `off` is `false`.
const PREAMBLE: &str = r#"{{- $settings := index (.Values.policies | default dict) NAME | default dict }}
{{- $levels := dict }}
{{- range $rule, $value := set (deepCopy ($settings.rules | default dict)) "" $settings.level }}
{{- $level := toString $value | replace "<nil>" "" | replace "false" "off" }}
{{- $known := ternary (list OWN_LEVELS) (list "deny" "warn" "audit" "off") (eq $rule "") }}
{{- if not (has $rule (list ""RULES)) }}{{ fail (printf "policy %s: give the rule %q a level in admitc.toml, and compile again" NAME $rule) }}{{ end }}
{{- if and $level (not (has $level $known)) }}{{ fail (printf "policy %s: the level %q is none of: %s" NAME $level (join ", " $known)) }}{{ end }}
{{- $_ := set $levels $rule $level }}
{{- end }}
"#;

/// Empty unless the object is for a rule that has a level of its own.
fn rule_of(object: &Value) -> &str {
    let annotations = object.at("metadata.annotations");
    annotations.field(RULE_ANNOTATION).text()
}

pub(super) fn rules<'p>(policy: &Emitted<'p>) -> BTreeSet<&'p str> {
    let all = policy.objects.iter().map(rule_of);
    all.filter(|rule| !rule.is_empty()).collect()
}

pub(super) fn writes(policy: &Emitted<'_>) -> bool {
    let mut objects = policy.objects.iter();
    objects.any(|object| object.field("spec").has("mutations"))
}

/// Names are in lower case and need no escaping, so none holds a placeholder.
pub(super) fn preamble(policy: &Emitted<'_>) -> String {
    let own_levels = if writes(policy) {
        r#""off""#
    } else {
        r#""deny" "warn" "audit" "off""#
    };
    let rules = rules(policy).into_iter().map(|rule| format!(" \"{rule}\""));
    PREAMBLE
        .replace("NAME", &format!("\"{}\"", policy.name))
        .replace("OWN_LEVELS", own_levels)
        .replace("RULES", &rules.collect::<String>())
}

/// It gives the empty string where the values set none.
fn level_of(object: &Value) -> String {
    match rule_of(object) {
        "" => r#"(get $levels "")"#.to_owned(),
        rule => format!(r#"(get $levels "{rule}" | default (get $levels ""))"#),
    }
}

/// What stands for a binding's `validationActions`, if the object has any.
pub(super) fn actions(object: &Value) -> Option<String> {
    let compiled: Vec<&str> = object
        .field("spec")
        .get("validationActions")?
        .texts()
        .collect();
    let audit = if compiled.len() > 1 { ", Audit" } else { "" };
    Some(format!(
        r#"{{{{ get (dict "deny" "[Deny{audit}]" "warn" "[Warn{audit}]" "audit" "[Audit]") {} | default "[{}]" }}}}"#,
        level_of(object),
        compiled.join(", ")
    ))
}

pub(super) fn unless_off(object: &Value, document: &str) -> String {
    let level = level_of(object);
    format!("{{{{- if ne {level} \"off\" }}}}\n{document}{{{{- end }}}}\n")
}
