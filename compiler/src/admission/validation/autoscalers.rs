//! When an autoscaler may scale to zero.

use super::Faults;
use crate::kubernetes::{Gate, Release};
use crate::object::{FieldPath, Value};

/// In which `autoscaling/v1` carries the metrics that it has no field for.
const METRICS_ANNOTATION: &str = "autoscaling.alpha.kubernetes.io/metrics";

fn scales_to_zero(autoscaler: &Value) -> bool {
    autoscaler.at("spec.minReplicas").as_int() == Some(0)
}

pub(super) fn validate(faults: &mut Faults, release: Release, new: &Value, old: &Value) {
    if !scales_to_zero(new) {
        return;
    }
    let path = FieldPath::Root.field("spec");
    if !release.enables(Gate::HPAScaleToZero) && !scales_to_zero(old) {
        let detail = "must be greater than or equal to 1";
        faults.invalid(&path.field("minReplicas"), &0.into(), detail);
    }
    let mut metrics = new.at("spec.metrics").items().iter();
    let needs_no_pod =
        metrics.any(|metric| matches!(metric.field("type").text(), "Object" | "External"));
    if !needs_no_pod && !new.at("metadata.annotations").has(METRICS_ANNOTATION) {
        let detail = "must specify at least one Object or External metric to support scaling to \
                      zero replicas";
        faults.forbidden(&path.field("metrics"), detail);
    }
}
