//! Conditional defaults of the `apps`, `batch` and `autoscaling` groups.

use super::Rule;
use crate::object::{Value, object};

pub(super) fn rule(struct_id: &str) -> Option<Rule> {
    Some(match struct_id {
        "apps.v1.DeploymentStrategy" => |value| {
            if rolls(value) {
                value.fill("rollingUpdate.maxUnavailable", "25%");
                value.fill("rollingUpdate.maxSurge", "25%");
            }
        },
        "apps.v1.DaemonSetUpdateStrategy" => |value| {
            if rolls(value) {
                value.fill("rollingUpdate.maxUnavailable", 1);
                value.fill("rollingUpdate.maxSurge", 0);
            }
        },
        "apps.v1.StatefulSetUpdateStrategy" => |value| {
            if !value.has("type") || (rolls(value) && value.has("rollingUpdate")) {
                value.set("type", "RollingUpdate");
                value.fill("rollingUpdate.partition", 0);
            }
        },
        "batch.v1.Job" => job,
        "autoscaling.v2.HorizontalPodAutoscalerSpec" => |value| {
            if !value.has("metrics") {
                let target = object! { "type" => "Utilization", "averageUtilization" => 80 };
                value.set(
                "metrics",
                vec![object! { "type" => "Resource", "resource" => object! { "name" => "cpu", "target" => target } }],
            );
            }
        },
        "autoscaling.v2.HorizontalPodAutoscalerBehavior" => |value| {
            let policy = |kind: &str, amount: i32| object! { "type" => kind, "value" => amount, "periodSeconds" => 15 };
            value.fill("scaleUp.stabilizationWindowSeconds", 0);
            value.fill("scaleUp.selectPolicy", "Max");
            value.fill(
                "scaleUp.policies",
                vec![policy("Pods", 4), policy("Percent", 100)],
            );
            value.fill("scaleDown.selectPolicy", "Max");
            value.fill("scaleDown.policies", vec![policy("Percent", 100)]);
        },
        _ => return None,
    })
}

fn rolls(strategy: &Value) -> bool {
    strategy.field("type").text() == "RollingUpdate"
}

/// A CronJob's template gets none of these.
fn job(job: &mut Value) {
    labels_from_template(job);
    let spec = job.entry("spec");
    if !spec.has("parallelism") {
        spec.fill("completions", 1);
    }
    spec.fill("parallelism", 1);
    spec.fill(
        "backoffLimit",
        if spec.has("backoffLimitPerIndex") {
            i32::MAX
        } else {
            6
        },
    );
    spec.fill("completionMode", "NonIndexed");
    spec.fill("suspend", false);
    spec.fill(
        "podReplacementPolicy",
        if spec.has("podFailurePolicy") {
            "Failed"
        } else {
            "TerminatingOrFailed"
        },
    );
    spec.fill("manualSelector", false);
}

pub(super) fn labels_from_template(owner: &mut Value) {
    let labels = owner.at("spec.template.metadata.labels").clone();
    if !labels.is_null() {
        owner.fill("metadata.labels", labels);
    }
}
