//! The Priority plugin: a Pod's priority and preemption policy, from its PriorityClass.

use crate::admission::request::Call;
use crate::admission::{Context, Outcome};
use crate::object::{Value, object};

const GROUP: &str = "scheduling.k8s.io";

/// With no name, the default class.
fn find_class(context: &Context, name: &str) -> Option<Value> {
    if let Some(class) = context.get(GROUP, "PriorityClass", "", name) {
        return Some(class.clone());
    }
    match name {
        "system-cluster-critical" => Some(object! { "value" => 2_000_000_000 }),
        "system-node-critical" => Some(object! { "value" => 2_000_001_000 }),
        "" => {
            let lowest = context
                .list(GROUP, "PriorityClass", "")
                .filter(|class| class.field("globalDefault").is_true())
                .min_by_key(|class| class.field("value").as_int());
            Some(lowest.cloned().unwrap_or_else(|| object! { "value" => 0 }))
        }
        _ => None,
    }
}

pub(super) fn fill(call: &Call<'_>, outcome: &mut Outcome) -> Result<(), String> {
    let name = outcome
        .object
        .at("spec.priorityClassName")
        .text()
        .to_owned();
    let Some(class) = find_class(call.cluster.context, &name) else {
        // A Pod that was read from a cluster has been through this before.
        let sent = call.object.field("spec");
        if sent.has("priority") && sent.field("priorityClassName").text() == name {
            outcome.note(
                "a PriorityClass that is not in the context is taken to have the priority that \
                 the Pod states"
                    .to_owned(),
            );
            return Ok(());
        }
        outcome.note(format!(
            "add the PriorityClass `{name}` to the context if the cluster has it"
        ));
        return Err(format!("no PriorityClass with name {name} was found"));
    };
    let spec = outcome.object.entry("spec");
    if let Some(default_name) = class.at("metadata.name").as_str() {
        spec.fill("priorityClassName", default_name);
    }
    impose(
        spec,
        "priority",
        "integer value of priority",
        class.field("value").clone(),
    )?;
    let preemption = class
        .get("preemptionPolicy")
        .cloned()
        .unwrap_or("PreemptLowerPriority".into());
    impose(
        spec,
        "preemptionPolicy",
        "string value of PreemptionPolicy",
        preemption,
    )
}

fn impose(spec: &mut Value, field: &str, what: &str, value: Value) -> Result<(), String> {
    if let Some(given) = spec.get(field)
        && *given != value
    {
        return Err(format!(
            "the {what} ({}) must not be provided in pod spec; priority admission controller \
             computed {} from the given PriorityClass name",
            unquoted(given),
            unquoted(&value)
        ));
    }
    spec.fill(field, value);
    Ok(())
}

fn unquoted(value: &Value) -> String {
    value.to_string().replace('"', "")
}

/// An update that leaves them out does not remove them.
pub(super) fn keep(call: &Call<'_>, outcome: &mut Outcome) -> Result<(), String> {
    for path in ["spec.priority", "spec.preemptionPolicy"] {
        if outcome.object.at(path).is_null() {
            outcome.object.copy_from(&call.old, path);
        }
    }
    Ok(())
}
