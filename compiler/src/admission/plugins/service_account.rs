//! The ServiceAccount plugin: a new Pod's account, its token volume and its pull secrets.

use crate::admission::Outcome;
use crate::admission::prepare::RANDOM_SUFFIX;
use crate::admission::request::Call;
use crate::kubernetes::LASTING_CONTAINER_LISTS;
use crate::object::{Value, object};

const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const TOKEN_VOLUME_PREFIX: &str = "kube-api-access-";
const AUTOMOUNT: &str = "automountServiceAccountToken";

pub(super) fn fill(call: &Call<'_>, outcome: &mut Outcome) -> Result<(), String> {
    let pod = &outcome.object;
    // The mirror of a static Pod may not refer to other objects.
    if pod
        .at("metadata.annotations")
        .has("kubernetes.io/config.mirror")
    {
        return Ok(());
    }
    let name = pod
        .at("spec.serviceAccountName")
        .as_str()
        .unwrap_or("default")
        .to_owned();
    let context = call.cluster.context;
    let account = context
        .get("", "ServiceAccount", call.namespace, &name)
        .unwrap_or(&Value::Null);
    if account.is_null() && name != "default" {
        outcome.note(
            "a ServiceAccount that is not in the context is taken to exist, with no settings of \
             its own"
                .to_owned(),
        );
    }
    let spec = outcome.object.entry("spec");
    spec.fill("serviceAccountName", name.as_str());
    spec.fill("serviceAccount", name);
    let automount = spec.get(AUTOMOUNT).or(account.get(AUTOMOUNT));
    if automount.is_none_or(Value::is_true) {
        mount_token(spec);
    }
    if !spec.has("imagePullSecrets") {
        spec.copy_from(account, "imagePullSecrets");
    }
    Ok(())
}

fn lacks_token(container: &Value) -> bool {
    let mut mounts = container.field("volumeMounts").items().iter();
    !mounts.any(|mount| mount.field("mountPath").text() == TOKEN_PATH)
}

fn mount_token(spec: &mut Value) {
    let volumes = spec.field("volumes").items().iter();
    let existing = volumes
        .map(|volume| volume.field("name").text())
        .find(|name| name.starts_with(TOKEN_VOLUME_PREFIX));
    let has_volume = existing.is_some();
    let name = match existing {
        Some(name) => name.to_owned(),
        None => format!("{TOKEN_VOLUME_PREFIX}{RANDOM_SUFFIX}"),
    };
    let mount = object! { "name" => name.as_str(), "readOnly" => true, "mountPath" => TOKEN_PATH };
    let mut is_needed = false;
    for list in LASTING_CONTAINER_LISTS {
        // Looking first keeps a list from being copied for nothing.
        if !spec.field(list).items().iter().any(lacks_token) {
            continue;
        }
        is_needed = true;
        for container in spec.each_mut(list) {
            if lacks_token(container) {
                container.entry("volumeMounts").push(mount.clone());
            }
        }
    }
    if is_needed && !has_volume {
        spec.entry("volumes").push(token_volume(&name));
    }
}

fn token_volume(name: &str) -> Value {
    let token = object! { "expirationSeconds" => 3607, "path" => "token" };
    let authority = object! {
        "name" => "kube-root-ca.crt",
        "items" => vec![object! { "key" => "ca.crt", "path" => "ca.crt" }],
    };
    let namespace = object! {
        "path" => "namespace",
        "fieldRef" => object! { "apiVersion" => "v1", "fieldPath" => "metadata.namespace" },
    };
    let sources = vec![
        object! { "serviceAccountToken" => token },
        object! { "configMap" => authority },
        object! { "downwardAPI" => object! { "items" => vec![namespace] } },
    ];
    let projected = object! { "defaultMode" => 0o644, "sources" => sources };
    object! { "name" => name, "projected" => projected }
}
