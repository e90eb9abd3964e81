//! What the server sets between mutation and validation. Validating policies see the result.
//!
//! Values that the server draws at random are fixed here, and so is the time unless the request
//! has one.

use super::request::Call;
use super::{Denial, Outcome, Stage, defaults, stored_part};
use crate::diagnostic::{Note, ReleaseSentence};
use crate::kubernetes::{Feature, Gate, LASTING_CONTAINER_LISTS, Operation, Release, Resource};
use crate::object::{Quantity, Str, Value, object};

pub(super) const NOW: &str = "2000-01-01T00:00:00Z";
pub(super) const RANDOM_SUFFIX: &str = "xxxxx";
const UID: &str = "00000000-0000-0000-0000-000000000000";
const CLUSTER_IP: &str = "10.0.0.10";
const FIRST_NODE_PORT: i32 = 30000;
/// A generated name is cut so that it fits a label with its suffix.
const MAX_GENERATED_PREFIX: usize = 58;

pub(super) fn identify(metadata: &mut Value) {
    metadata.fill("uid", Str::new_static(UID));
    metadata.fill("creationTimestamp", NOW);
}

/// An object that was read from a cluster stays as it is. One that was written by hand gets what
/// creation adds.
pub(super) fn as_stored(resource: &Resource, mut object: Value, release: Release) -> Value {
    if !object.field("metadata").has("uid") {
        complete(resource, &mut object, release);
    }
    empty_null_bytes(resource, &mut object);
    object
}

/// An entry without a value, like a Secret's `password:`, comes back from storage as empty.
fn empty_null_bytes(resource: &Resource, object: &mut Value) {
    let definition = resource.schema.as_struct().into_iter();
    let fields = definition.flat_map(|definition| definition.fields());
    for field in fields.filter(|field| field.schema.is_map_of_bytes()) {
        let sent = object.field(&field.name).clone();
        for (key, _) in sent.entries().iter().filter(|(_, entry)| entry.is_null()) {
            *object.entry(&field.name).entry(key) = "".into();
        }
    }
}

pub(super) fn for_storage(call: &Call<'_>, object: &Value) -> Result<Value, Denial> {
    let resource = &call.resource;
    let mut object = object.clone();
    if !matches!(call.operation, Operation::Create | Operation::Update) {
        return Ok(object);
    }
    match object.at("metadata.namespace").text() {
        _ if !resource.namespaced => object.unset("metadata.namespace"),
        "" => object.set("metadata.namespace", call.namespace),
        own if own == call.namespace => {}
        _ => {
            let message = "the namespace of the provided object does not match the namespace \
                 sent on the request";
            return Err(Denial::new(Stage::Validation, message.to_owned()));
        }
    }
    if resource.holds("core.v1.ServiceAccount") {
        keep_only_secret_names(&mut object);
    }
    if call.operation == Operation::Update {
        return Ok(updated(call, object));
    }
    if resource.subresource.is_empty() && !resource.holds("core.v1.Binding") {
        created(call, &mut object);
    }
    Ok(object)
}

fn keep_only_secret_names(account: &mut Value) {
    for secret in account.each_mut("secrets") {
        *secret = with_only(&object! {}, secret, "name");
    }
}

/// An outcome shows the object after mutation, and so lacks amounts that a `require` then sees.
pub(super) fn note_derived_resources(call: &Call<'_>, mutated: &Value, outcome: &mut Outcome) {
    let derives = call.operation == Operation::Create || call.resource.subresource == "resize";
    if !derives || !call.resource.holds("core.v1.Pod") || !mutated.field("spec").has("resources") {
        return;
    }
    let release = call.cluster.catalog.release;
    let mut derived = mutated.clone();
    defaults::pod_level_after_mutation(&mut derived, release);
    if derived != *mutated {
        let sentence = ReleaseSentence::new(
            "",
            " derives more of `spec.resources` after mutation, so validation sees amounts that \
             diffs and `expect` do not",
        );
        outcome.note(Note::about(release, sentence));
    }
}

/// Whether only the `status` subresource can write the status.
fn has_own_status(call: &Call<'_>) -> bool {
    let resource = &call.resource;
    if resource.holds("networking.v1.ServiceCIDR") {
        let release = call.cluster.catalog.release;
        release.enables(Gate::ServiceCIDRStatusFieldWiping)
    } else if resource.is_builtin() {
        resource.schema.field("status").is_some()
    } else {
        call.cluster
            .catalog
            .subresource(resource, "status")
            .is_some()
    }
}

/// Each endpoint takes only its own part of the object, and the rest from the stored one.
fn updated(call: &Call<'_>, mut object: Value) -> Value {
    let resource = &call.resource;
    let old = &call.old;
    let release = call.cluster.catalog.release;
    match resource.subresource.as_str() {
        "" => {
            if has_own_status(call) {
                object.copy_from(old, "status");
            }
            keep_allocations(resource, &mut object, old);
            if resource.holds("core.v1.Pod") {
                keep_pod_level_resources(&mut object, old, release);
            }
        }
        "status" if resource.holds("apps.v1.Deployment") => {
            object.copy_from(old, "spec");
            object.copy_from(old, "metadata.labels");
        }
        "status" if resource.is_builtin() => object.copy_from(old, "spec"),
        "status" => object = with_only(old, &object, "status"),
        "ephemeralcontainers" => object = with_only(old, &object, "spec.ephemeralContainers"),
        "resize" => object = resized(old, &object, release),
        _ => {}
    }
    for path in [
        "metadata.uid",
        "metadata.creationTimestamp",
        "metadata.deletionTimestamp",
        "metadata.generation",
    ] {
        object.copy_from(old, path);
    }
    if let Some(generation) = old.at("metadata.generation").as_int()
        && object.field("spec") != old.field("spec")
    {
        object.set("metadata.generation", generation.saturating_add(1));
    }
    object
}

fn with_only(old: &Value, new: &Value, path: &str) -> Value {
    let mut object = old.clone();
    object.copy_from(new, path);
    object
}

/// An older client does not know the field, and would seem to remove it.
fn keep_pod_level_resources(pod: &mut Value, old: &Value, release: Release) {
    if release.enables(Gate::PodLevelResourcesFixDefaulting) && !pod.field("spec").has("resources")
    {
        pod.copy_from(old, "spec.resources");
    }
}

fn resized(old: &Value, new: &Value, release: Release) -> Value {
    let mut object = old.clone();
    for list in LASTING_CONTAINER_LISTS {
        let containers = object.entry("spec").each_mut(list).iter_mut();
        for (container, wanted) in containers.zip(new.field("spec").field(list).items()) {
            container.copy_from(wanted, "resources");
            container.copy_from(wanted, "resizePolicy");
        }
    }
    if release.enables(Gate::InPlacePodLevelResourcesVerticalScaling) {
        object.copy_from(new, "spec.resources");
    }
    if release.enables(Gate::InPlacePodVerticalScalingMemoryBackedVolumes) {
        object.copy_from(new, "spec.volumes");
    }
    keep_pod_level_resources(&mut object, old, release);
    defaults::pod_level_after_mutation(&mut object, release);
    object
}

fn created(call: &Call<'_>, object: &mut Value) {
    let resource = &call.resource;
    let release = call.cluster.catalog.release;
    let metadata = object.entry("metadata");
    if let Some(prefix) = metadata.field("generateName").as_str()
        && !metadata.has("name")
    {
        metadata.set(
            "name",
            format!("{prefix:.MAX_GENERATED_PREFIX$}{RANDOM_SUFFIX}"),
        );
        // Some defaults, such as a Namespace's label, follow from the name.
        if let Some(definition) = resource.schema.as_struct() {
            defaults::completion(definition).apply(object, release);
        }
    }
    object.unset("metadata.uid");
    match &call.options.time {
        Some(time) => object.set("metadata.creationTimestamp", time.0.clone()),
        None => object.unset("metadata.creationTimestamp"),
    }
    // Other kinds keep what the client sent.
    if counts_generations(resource, release) {
        object.unset("metadata.generation");
    }
    let sent_class = object.at("status.qosClass").clone();
    // A Node may register with its status.
    if has_own_status(call) && !resource.holds("core.v1.Node") {
        match empty_status(resource, release) {
            Some(status) => object.set("status", status),
            None => object.unset("status"),
        }
    }
    if resource.holds("core.v1.Pod") {
        defaults::pod_level_after_mutation(object, release);
        if release.has(Feature::SentQosClassKept) && !sent_class.is_zero() {
            object.set("status.qosClass", sent_class);
        }
    }
    complete(resource, object, release);
}

/// A built-in kind's status is a struct, which is there even when empty.
fn empty_status(resource: &Resource, release: Release) -> Option<Value> {
    if !resource.is_builtin() {
        return None;
    }
    let status = resource
        .schema
        .field("status")
        .filter(|status| status.exists_in(release))?;
    stored_part(&Value::Null, &status.schema, true, release).ok()
}

fn counts_generations(resource: &Resource, release: Release) -> bool {
    match resource.group.as_str() {
        _ if !resource.is_builtin() => true,
        "" => matches!(
            resource.kind.as_str(),
            "Pod" | "PodTemplate" | "ReplicationController"
        ),
        "apps" => resource.kind != "ControllerRevision",
        "autoscaling" => release.enables(Gate::HPAGeneration),
        "batch"
        | "policy"
        | "discovery.k8s.io"
        | "flowcontrol.apiserver.k8s.io"
        | "admissionregistration.k8s.io" => true,
        "networking.k8s.io" => matches!(
            resource.kind.as_str(),
            "Ingress" | "IngressClass" | "NetworkPolicy"
        ),
        _ => matches!(
            resource.kind.as_str(),
            "PriorityClass"
                | "CustomResourceDefinition"
                | "DeviceClass"
                | "DeviceTaintRule"
                | "ResourceSlice"
        ),
    }
}

fn complete(resource: &Resource, object: &mut Value, release: Release) {
    identify(object.entry("metadata"));
    if counts_generations(resource, release) {
        object.fill("metadata.generation", 1);
    }
    match resource.struct_id() {
        "core.v1.Pod" => {
            object.fill("status.phase", "Pending");
            object.fill("status.qosClass", quality_of_service(object, release));
        }
        "core.v1.Namespace"
            if !object
                .at("spec.finalizers")
                .texts()
                .any(|name| name == "kubernetes") =>
        {
            object.place("spec.finalizers").push("kubernetes".into());
        }
        "core.v1.LimitRange" => object.fill("metadata.name", UID),
        "core.v1.Service" if object.at("spec.type").text() != "ExternalName" => {
            allocate(object.entry("spec"))
        }
        "apps.v1.DaemonSet" => {
            let generation = object
                .place("metadata.annotations")
                .entry("deprecated.daemonset.template.generation");
            if generation.text() == "0" {
                *generation = "1".into();
            }
        }
        "batch.v1.Job" if !object.at("spec.manualSelector").is_true() => generate_selector(object),
        _ => {}
    }
}

fn quality_of_service(pod: &Value, release: Release) -> &'static str {
    // A hand-written stored Pod is left without its derived resources, so that an update which
    // repeats it changes nothing. They count all the same.
    let mut pod = pod.clone();
    defaults::pod_level_after_mutation(&mut pod, release);
    let spec = pod.field("spec");
    // Resources of the Pod itself decide alone. Without the gate, even empty ones do.
    let has_own = spec.get("resources").is_some_and(|own| {
        !own.is_zero() || !release.enables(Gate::PodLevelResourcesFixKubeletQOSClass)
    });
    let owners: Vec<&Value> = if has_own {
        vec![spec]
    } else {
        LASTING_CONTAINER_LISTS
            .iter()
            .flat_map(|list| spec.field(list).items())
            .collect()
    };
    let mut has_any = false;
    let mut is_guaranteed = true;
    for owner in owners {
        let resources = owner.field("resources");
        for name in ["cpu", "memory"] {
            let request = nonzero(resources.field("requests").field(name));
            let limit = nonzero(resources.field("limits").field(name));
            has_any |= request.or(limit).is_some();
            is_guaranteed = is_guaranteed && request.zip(limit).is_some_and(is_same_amount);
        }
    }
    if !has_any {
        "BestEffort"
    } else if is_guaranteed {
        "Guaranteed"
    } else {
        "Burstable"
    }
}

fn nonzero(amount: &Value) -> Option<&str> {
    amount.as_str().filter(|amount| *amount != "0")
}

fn is_same_amount((a, b): (&str, &str)) -> bool {
    a == b || Quantity::parse(a) == Quantity::parse(b)
}

fn allocate(spec: &mut Value) {
    let headless = spec.field("clusterIP").text() == "None";
    spec.fill("clusterIP", CLUSTER_IP);
    spec.fill("clusterIPs", vec![spec.field("clusterIP").clone()]);
    spec.fill("ipFamilies", Value::from_iter(["IPv4"]));
    spec.fill(
        "ipFamilyPolicy",
        if headless && !spec.has("selector") {
            "RequireDualStack"
        } else {
            "SingleStack"
        },
    );
    if spec.field("type").text() == "NodePort"
        || spec.field("allocateLoadBalancerNodePorts").is_true()
    {
        for (port, number) in spec.each_mut("ports").iter_mut().zip(FIRST_NODE_PORT..) {
            port.fill("nodePort", number);
        }
    }
}

fn generate_selector(job: &mut Value) {
    let name = job.at("metadata.name").clone();
    let uid = job.at("metadata.uid").clone();
    // Defaulting gave such a Job the very map of its template, so in Go both get the new labels.

    let shares_labels = job.at("metadata.labels") == job.at("spec.template.metadata.labels");
    let mut labels = job
        .at("spec.template.metadata.labels")
        .as_map()
        .cloned()
        .unwrap_or_default();
    for (key, value) in [("job-name", &name), ("controller-uid", &uid)] {
        for key in [key.to_owned(), format!("batch.kubernetes.io/{key}")] {
            if labels.get(&key).is_none() && !value.is_null() {
                labels.insert(&key, value.clone());
            }
        }
    }
    if shares_labels {
        job.set("metadata.labels", labels.clone());
    }
    job.set("spec.template.metadata.labels", labels);
    *job.place("spec.selector.matchLabels")
        .entry("batch.kubernetes.io/controller-uid") = uid;
}

/// A manifest does not repeat what creation generated, and `kubectl apply` would leave that in
/// place.
fn keep_allocations(resource: &Resource, object: &mut Value, old: &Value) {
    match resource.struct_id() {
        "core.v1.Service" if object.at("spec.type").text() != "ExternalName" => {
            for path in [
                "spec.clusterIP",
                "spec.clusterIPs",
                "spec.ipFamilies",
                "spec.ipFamilyPolicy",
            ] {
                if object.at(path).is_null() {
                    object.copy_from(old, path);
                }
            }
            allocate(object.entry("spec"));
        }
        "core.v1.Namespace" => object.copy_from(old, "spec.finalizers"),
        "batch.v1.Job"
            if object.at("spec.selector").is_null()
                && !object.at("spec.manualSelector").is_true() =>
        {
            object.copy_from(old, "metadata.uid");
            generate_selector(object);
        }
        _ => {}
    }
}
