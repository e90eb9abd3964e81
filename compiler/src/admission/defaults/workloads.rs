//! Conditional defaults of the `apps`, `batch` and `autoscaling` groups.

use super::Rule;
use crate::object::{Value, object};

pub(super) fn rule(struct_id: &str) -> Option<Rule> {
    Some(match struct_id {
        "apps.v1.DeploymentStrategy" => deployment_strategy,
        "apps.v1.DaemonSetUpdateStrategy" => daemon_set_strategy,
        "apps.v1.StatefulSetUpdateStrategy" => stateful_set_strategy,
        "batch.v1.Job" => job,
        "autoscaling.v2.HorizontalPodAutoscalerSpec" => autoscaler,
        "autoscaling.v2.HorizontalPodAutoscalerBehavior" => scaling_behavior,
        _ => return None,
    })
}

fn deployment_strategy(strategy: &mut Value) {
    if rolls(strategy) {
        strategy.fill("rollingUpdate.maxUnavailable", "25%");
        strategy.fill("rollingUpdate.maxSurge", "25%");
    }
}

fn daemon_set_strategy(strategy: &mut Value) {
    if rolls(strategy) {
        strategy.fill("rollingUpdate.maxUnavailable", 1);
        strategy.fill("rollingUpdate.maxSurge", 0);
    }
}

fn stateful_set_strategy(strategy: &mut Value) {
    if !strategy.has("type") || (rolls(strategy) && strategy.has("rollingUpdate")) {
        strategy.set("type", "RollingUpdate");
        strategy.fill("rollingUpdate.partition", 0);
    }
}

fn autoscaler(spec: &mut Value) {
    if !spec.has("metrics") {
        let target = object! { "type" => "Utilization", "averageUtilization" => 80 };
        let resource = object! { "name" => "cpu", "target" => target };
        let metric = object! { "type" => "Resource", "resource" => resource };
        spec.set("metrics", vec![metric]);
    }
}

fn scaling_behavior(behavior: &mut Value) {
    let all = scaling_policy("Percent", 100);
    behavior.fill("scaleUp.stabilizationWindowSeconds", 0);
    behavior.fill("scaleUp.selectPolicy", "Max");
    behavior.fill(
        "scaleUp.policies",
        vec![scaling_policy("Pods", 4), all.clone()],
    );
    behavior.fill("scaleDown.selectPolicy", "Max");
    behavior.fill("scaleDown.policies", vec![all]);
}

fn scaling_policy(kind: &str, amount: i32) -> Value {
    object! { "type" => kind, "value" => amount, "periodSeconds" => 15 }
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
