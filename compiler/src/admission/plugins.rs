//! The built-in admission plugins that change objects, in the server's order. They run before each pass of policies.

use super::prepare::RANDOM_SUFFIX;
use super::request::Call;
use super::{Actor, Denial, Outcome, Stage, limit_ranger, runtime_class};
use crate::kubernetes::Operation;
use crate::object::{Value, object};

const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const TOKEN_VOLUME_PREFIX: &str = "kube-api-access-";
const SYSTEM_PRIORITIES: [(&str, i64); 2] = [
    ("system-cluster-critical", 2_000_000_000),
    ("system-node-critical", 2_000_001_000),
];

type Plugin = fn(&Call<'_>, &mut Outcome) -> Result<(), String>;

fn plugins(call: &Call<'_>) -> &'static [(&'static str, Plugin)] {
    if !call.cluster.builtin_plugins || !call.resource.subresource.is_empty() {
        return &[];
    }
    match (call.resource.struct_id(), call.operation) {
        ("core.v1.Pod", Operation::Create) => &[
            ("LimitRanger", limit_ranger::fill),
            ("ServiceAccount", service_account),
            ("PodSecurity", note_pod_security),
            ("Priority", priority),
            ("DefaultTolerationSeconds", default_tolerations),
            ("RuntimeClass", runtime_class::fill),
        ],
        ("core.v1.Pod", Operation::Update) => &[
            ("Priority", keep_priority),
            ("DefaultTolerationSeconds", default_tolerations),
        ],
        ("core.v1.Node", Operation::Create) => &[("TaintNodesByCondition", taint_node)],
        ("core.v1.PersistentVolumeClaim", Operation::Create) => &[
            ("DefaultStorageClass", default_class),
            ("StorageObjectInUseProtection", protect_storage),
        ],
        ("core.v1.PersistentVolume" | "storage.v1.VolumeAttributesClass", Operation::Create) => {
            &[("StorageObjectInUseProtection", protect_storage)]
        }
        ("networking.v1.Ingress", Operation::Create) => &[("DefaultIngressClass", default_class)],
        _ => &[],
    }
}

pub(super) fn mutate(call: &Call<'_>, outcome: &mut Outcome) -> Result<(), Denial> {
    for (name, plugin) in plugins(call) {
        let before = outcome.object.clone();
        plugin(call, outcome).map_err(|reason| call.forbidden(Stage::Plugin, &before, &reason))?;
        outcome.record(Actor::Plugin(name), before);
    }
    Ok(())
}

pub(super) fn validate(call: &Call<'_>, object: &Value) -> Result<(), Denial> {
    if plugins(call).iter().any(|(name, _)| *name == "LimitRanger") {
        limit_ranger::check(call, object)
            .and_then(|()| runtime_class::check(call, object))
            .map_err(|reason| call.forbidden(Stage::Plugin, object, &reason))?;
    }
    Ok(())
}

fn note_pod_security(call: &Call<'_>, outcome: &mut Outcome) -> Result<(), String> {
    let namespace = call
        .cluster
        .context
        .get("", "Namespace", "", call.namespace);
    let level = namespace.and_then(|own| {
        own.at("metadata.labels")
            .field("pod-security.kubernetes.io/enforce")
            .as_str()
    });
    if level.is_some_and(|level| level != "privileged") {
        outcome.note(
            "the namespace enforces a Pod Security level, which admitc does not check".to_owned(),
        );
    }
    Ok(())
}

fn service_account(call: &Call<'_>, outcome: &mut Outcome) -> Result<(), String> {
    if outcome
        .object
        .at("metadata.annotations")
        .has("kubernetes.io/config.mirror")
    {
        return Ok(());
    }
    let name = outcome
        .object
        .at("spec.serviceAccountName")
        .as_str()
        .unwrap_or("default")
        .to_owned();
    let account = call
        .cluster
        .context
        .get("", "ServiceAccount", call.namespace, &name)
        .cloned()
        .unwrap_or_default();
    if account.is_null() && name != "default" {
        outcome.note(
            "a ServiceAccount that is not in the context is taken to exist, with no settings of its own".to_owned(),
        );
    }
    let spec = outcome.object.entry("spec");
    spec.fill("serviceAccountName", name.as_str());
    spec.fill("serviceAccount", name);
    if spec
        .get("automountServiceAccountToken")
        .or(account.get("automountServiceAccountToken"))
        .is_none_or(Value::is_true)
    {
        mount_token(spec);
    }
    if !spec.has("imagePullSecrets") {
        spec.copy_from(&account, "imagePullSecrets");
    }
    Ok(())
}

fn mount_token(spec: &mut Value) {
    let names = spec
        .field("volumes")
        .items()
        .iter()
        .map(|volume| volume.field("name").text());
    let existing = names
        .into_iter()
        .find(|name| name.starts_with(TOKEN_VOLUME_PREFIX))
        .map(str::to_owned);
    let name = existing
        .clone()
        .unwrap_or_else(|| format!("{TOKEN_VOLUME_PREFIX}{RANDOM_SUFFIX}"));
    let lacks_token = |container: &Value| {
        !container
            .field("volumeMounts")
            .items()
            .iter()
            .any(|mount| mount.field("mountPath").text() == TOKEN_PATH)
    };
    let mut needed = false;
    for list in ["initContainers", "containers"] {
        if spec.field(list).items().iter().any(lacks_token) {
            needed = true;
            for container in spec
                .entry(list)
                .items_mut()
                .iter_mut()
                .filter(|container| lacks_token(container))
            {
                container
                    .entry("volumeMounts")
                    .push(object! { "name" => name.as_str(), "readOnly" => true, "mountPath" => TOKEN_PATH });
            }
        }
    }
    if needed && existing.is_none() {
        let namespace = object! { "path" => "namespace", "fieldRef" => object! { "apiVersion" => "v1", "fieldPath" => "metadata.namespace" } };
        let sources = vec![
            object! { "serviceAccountToken" => object! { "expirationSeconds" => 3607, "path" => "token" } },
            object! { "configMap" => object! { "name" => "kube-root-ca.crt", "items" => vec![object! { "key" => "ca.crt", "path" => "ca.crt" }] } },
            object! { "downwardAPI" => object! { "items" => vec![namespace] } },
        ];
        spec.entry("volumes")
            .push(object! { "name" => name, "projected" => object! { "defaultMode" => 420, "sources" => sources } });
    }
}

fn priority(call: &Call<'_>, outcome: &mut Outcome) -> Result<(), String> {
    let (context, group) = (call.cluster.context, "scheduling.k8s.io");
    let name = outcome
        .object
        .at("spec.priorityClassName")
        .text()
        .to_owned();
    let defaults = context
        .list(group, "PriorityClass", "")
        .filter(|class| class.field("globalDefault").is_true());
    let system = SYSTEM_PRIORITIES
        .iter()
        .find(|(known, _)| *known == name)
        .map(|(_, value)| object! { "value" => *value });
    let class = match context
        .get(group, "PriorityClass", "", &name)
        .cloned()
        .or(system)
    {
        Some(class) => class,
        None if name.is_empty() => defaults
            .min_by_key(|class| class.field("value").as_int())
            .cloned()
            .unwrap_or(object! { "value" => 0 }),
        None if call.object.field("spec").has("priority")
            && call.object.at("spec.priorityClassName").text() == name =>
        {
            outcome.note(
                "a PriorityClass that is not in the context is taken to have the priority that the Pod states"
                    .to_owned(),
            );
            return Ok(());
        }
        None => {
            outcome.note(format!(
                "add the PriorityClass `{name}` to the context if the cluster has it"
            ));
            return Err(format!("no PriorityClass with name {name} was found"));
        }
    };
    let spec = outcome.object.entry("spec");
    if let Some(default_name) = class.at("metadata.name").as_str() {
        spec.fill("priorityClassName", default_name);
    }
    let preemption = class
        .get("preemptionPolicy")
        .cloned()
        .unwrap_or("PreemptLowerPriority".into());
    for (field, what, value) in [
        (
            "priority",
            "integer value of priority",
            class.field("value"),
        ),
        (
            "preemptionPolicy",
            "string value of PreemptionPolicy",
            &preemption,
        ),
    ] {
        if let Some(given) = spec.get(field).filter(|given| *given != value) {
            let [given, value] = [given, value].map(|shown| shown.to_string().replace('"', ""));
            return Err(format!(
                "the {what} ({given}) must not be provided in pod spec; priority admission controller computed {value} \
                 from the given PriorityClass name"
            ));
        }
        spec.fill(field, value.clone());
    }
    Ok(())
}

fn keep_priority(call: &Call<'_>, outcome: &mut Outcome) -> Result<(), String> {
    for path in ["spec.priority", "spec.preemptionPolicy"] {
        if outcome.object.at(path).is_null() {
            outcome.object.copy_from(&call.old, path);
        }
    }
    Ok(())
}

fn default_tolerations(_: &Call<'_>, outcome: &mut Outcome) -> Result<(), String> {
    add_default_tolerations(&mut outcome.object);
    Ok(())
}

pub(super) fn add_default_tolerations(pod: &mut Value) {
    for key in [
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/unreachable",
    ] {
        let covers = |toleration: &Value| {
            ["", key].contains(&toleration.field("key").text())
                && matches!(toleration.field("effect").text(), "" | "NoExecute")
        };
        if !pod.at("spec.tolerations").items().iter().any(covers) {
            let toleration = object! { "effect" => "NoExecute", "key" => key, "operator" => "Exists", "tolerationSeconds" => 300 };
            pod.place("spec.tolerations").push(toleration);
        }
    }
}

fn taint_node(_: &Call<'_>, outcome: &mut Outcome) -> Result<(), String> {
    let taint = object! { "key" => "node.kubernetes.io/not-ready", "effect" => "NoSchedule" };
    let same = |other: &Value| {
        ["key", "effect"]
            .iter()
            .all(|key| other.field(key) == taint.field(key))
    };
    if !outcome.object.at("spec.taints").items().iter().any(same) {
        outcome.object.place("spec.taints").push(taint);
    }
    Ok(())
}

fn protect_storage(call: &Call<'_>, outcome: &mut Outcome) -> Result<(), String> {
    let finalizer = match call.resource.kind.as_str() {
        "PersistentVolume" => "kubernetes.io/pv-protection",
        "PersistentVolumeClaim" => "kubernetes.io/pvc-protection",
        _ => "kubernetes.io/vac-protection",
    };
    if !outcome
        .object
        .at("metadata.finalizers")
        .texts()
        .any(|name| name == finalizer)
    {
        outcome
            .object
            .place("metadata.finalizers")
            .push(finalizer.into());
    }
    Ok(())
}

/// Gives a claim or an Ingress the newest class that is marked as the default.
fn default_class(call: &Call<'_>, outcome: &mut Outcome) -> Result<(), String> {
    let (group, kind, field, older_annotation) = match call.resource.kind.as_str() {
        "Ingress" => (
            "networking.k8s.io",
            "IngressClass",
            "spec.ingressClassName",
            "kubernetes.io/ingress.class",
        ),
        _ => (
            "storage.k8s.io",
            "StorageClass",
            "spec.storageClassName",
            "volume.beta.kubernetes.io/storage-class",
        ),
    };
    let marker = format!("{}.kubernetes.io/is-default-class", kind.to_lowercase());
    let defaults = call
        .cluster
        .context
        .list(group, kind, "")
        .filter(|class| class.at("metadata.annotations").field(&marker).text() == "true");
    let newest = defaults
        .min_by_key(|class| std::cmp::Reverse(class.at("metadata.creationTimestamp").text()));
    if let Some(class) = newest.filter(|_| {
        !outcome
            .object
            .at("metadata.annotations")
            .has(older_annotation)
    }) {
        outcome
            .object
            .fill(field, class.at("metadata.name").clone());
    }
    Ok(())
}
