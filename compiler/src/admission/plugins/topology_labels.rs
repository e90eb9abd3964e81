//! The PodTopologyLabels plugin: a Node's zone and region, as labels of what is placed on it.

use crate::admission::Outcome;
use crate::admission::request::Call;
use crate::kubernetes::Gate;

const LABELS: [&str; 2] = [
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
];

/// For a new Pod that names its Node, or a Pod's Binding.
pub(super) fn copy(call: &Call<'_>, outcome: &mut Outcome) -> Result<(), String> {
    let release = call.cluster.catalog.release;
    if !release.enables(Gate::PodTopologyLabelsAdmission) {
        return Ok(());
    }
    let object = &mut outcome.object;
    let name = if object.at("target.kind").text() == "Node" {
        object.at("target.name")
    } else {
        object.at("spec.nodeName")
    };
    // The server too goes on without a Node that it does not have.
    let Some(node) = call.cluster.context.get("", "Node", "", name.text()) else {
        return Ok(());
    };
    for key in LABELS {
        if let Some(value) = node.at("metadata.labels").get(key) {
            *object.place("metadata.labels").entry(key) = value.clone();
        }
    }
    Ok(())
}
