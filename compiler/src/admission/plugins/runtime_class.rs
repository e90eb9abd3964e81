//! The RuntimeClass plugin, after `plugin/pkg/admission/runtimeclass` in Kubernetes.

use crate::admission::Outcome;
use crate::admission::request::Call;
use crate::object::Value;

const GROUP: &str = "node.k8s.io";

fn class_of<'a>(call: &Call<'a>, spec: &Value) -> Option<&'a Value> {
    call.cluster.context.get(
        GROUP,
        "RuntimeClass",
        "",
        spec.field("runtimeClassName").as_str()?,
    )
}

pub(super) fn fill(call: &Call<'_>, outcome: &mut Outcome) -> Result<(), String> {
    let Some(class) = class_of(call, outcome.object.field("spec")) else {
        if outcome.object.field("spec").has("runtimeClassName") {
            let note = "a RuntimeClass that is not in the context is taken to exist, and to add \
                 nothing to the Pod";
            outcome.note(note.to_owned());
        }
        return Ok(());
    };
    let spec = outcome.object.entry("spec");
    let overhead = class.at("overhead.podFixed");
    if !overhead.is_null() {
        spec.fill("overhead", overhead.clone());
        if spec.field("overhead") != overhead {
            return Err(
                "pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead"
                    .to_owned(),
            );
        }
    }
    for (key, wanted) in class.at("scheduling.nodeSelector").entries() {
        if let Some(own) = spec.field("nodeSelector").get(key)
            && own != wanted
        {
            let wanted = wanted.text();
            let own = own.text();
            return Err(format!(
                "conflict: runtimeClass.scheduling.nodeSelector[{key}] = {wanted}; \
                 pod.spec.nodeSelector[{key}] = {own}"
            ));
        }
        *spec.entry("nodeSelector").entry(key) = wanted.clone();
    }
    let all = [
        spec.field("tolerations").items(),
        class.at("scheduling.tolerations").items(),
    ]
    .concat();
    if class.has("scheduling") && !all.is_empty() {
        spec.set("tolerations", without_covered(&all));
    }
    Ok(())
}

pub(super) fn check(call: &Call<'_>, pod: &Value) -> Result<(), String> {
    let spec = pod.field("spec");
    let has_none = match class_of(call, spec) {
        Some(class) => !class.has("overhead"),
        // A class that is not in the context may have one.
        None => !spec.has("runtimeClassName"),
    };
    if has_none && spec.has("overhead") {
        return Err(
            "pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead"
                .to_owned(),
        );
    }
    Ok(())
}

/// Drops each toleration that another makes needless.
fn without_covered(tolerations: &[Value]) -> Vec<Value> {
    let mut kept: Vec<Value> = Vec::new();
    for (index, toleration) in tolerations.iter().enumerate() {
        let later = tolerations
            .iter()
            .skip(index + 1)
            .filter(|other| *other != toleration);
        if !kept
            .iter()
            .chain(later)
            .any(|other| covers(other, toleration))
        {
            kept.push(toleration.clone());
        }
    }
    kept
}

fn covers(wide: &Value, narrow: &Value) -> bool {
    if wide == narrow {
        return true;
    }
    let takes_any_value = wide.field("operator").text() == "Exists";
    let covers_key = wide.agrees_on(&["key"], narrow) || (takes_any_value && !wide.has("key"));
    let covers_effect = wide.agrees_on(&["effect"], narrow) || !wide.has("effect");
    let covers_value = takes_any_value
        || (narrow.field("operator").text() == "Equal" && wide.agrees_on(&["value"], narrow));
    let covers_time = match wide.field("tolerationSeconds").as_int() {
        Some(most) if wide.field("effect").text() == "NoExecute" => narrow
            .field("tolerationSeconds")
            .as_int()
            .is_some_and(|own| own <= most),
        _ => true,
    };
    covers_key && covers_effect && covers_value && covers_time
}
