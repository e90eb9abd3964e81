//! The RuntimeClass plugin, after `plugin/pkg/admission/runtimeclass` in Kubernetes.

use super::Outcome;
use super::request::Call;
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
            let note = "a RuntimeClass that is not in the context is taken to exist, and to add nothing to the Pod";
            outcome.note(note.to_owned());
        }
        return Ok(());
    };
    let (spec, overhead) = (outcome.object.entry("spec"), class.at("overhead.podFixed"));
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
        if let Some(own) = spec
            .field("nodeSelector")
            .get(key)
            .filter(|own| *own != wanted)
        {
            let (wanted, own) = (wanted.text(), own.text());
            return Err(format!(
                "conflict: runtimeClass.scheduling.nodeSelector[{key}] = {wanted}; pod.spec.nodeSelector[{key}] = {own}"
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
    let has_none = class_of(call, spec).map_or(!spec.has("runtimeClassName"), |class| {
        !class.has("overhead")
    });
    if has_none && spec.has("overhead") {
        return Err(
            "pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead"
                .to_owned(),
        );
    }
    Ok(())
}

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
    let same = |key| wide.field(key) == narrow.field(key);
    let exists = wide.field("operator").text() == "Exists";
    let seconds = wide
        .field("tolerationSeconds")
        .as_int()
        .filter(|_| wide.field("effect").text() == "NoExecute");
    wide == narrow
        || ((same("key") || (exists && !wide.has("key")))
            && (same("effect") || !wide.has("effect"))
            && seconds.is_none_or(|most| {
                narrow
                    .field("tolerationSeconds")
                    .as_int()
                    .is_some_and(|own| own <= most)
            })
            && (exists || (narrow.field("operator").text() == "Equal" && same("value"))))
}
