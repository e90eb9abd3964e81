//! Rules that relate the fields of one container to one another, and to its pod.

use std::collections::BTreeSet;

use super::Faults;
use crate::kubernetes::names;
use crate::object::{FieldPath, Quantity, Value};

const PORT_RANGE: &str = "must be between 1 and 65535, inclusive";
const HANDLERS: [&str; 5] = ["exec", "httpGet", "tcpSocket", "grpc", "sleep"];

/// What a container's rules need to know of its pod.
pub(super) struct Placement<'a> {
    /// The field of the pod spec that holds it.
    pub(super) list: &'a str,
    pub(super) volumes: &'a BTreeSet<&'a str>,
    pub(super) host_network: bool,
}

pub(super) fn validate(
    faults: &mut Faults,
    container: &Value,
    placement: &Placement<'_>,
    path: &FieldPath<'_>,
) {
    if !container.has("image") {
        faults.required(&path.field("image"), "");
    }
    for (index, variable) in container.field("env").items().iter().enumerate() {
        env(faults, variable, &path.field("env").index(index));
    }
    for (index, source) in container.field("envFrom").items().iter().enumerate() {
        if source.has("configMapRef") == source.has("secretRef") {
            let detail = "must specify one of: `configMapRef` or `secretRef`";
            faults.invalid(&path.field("envFrom").index(index), &"".into(), detail);
        }
    }
    handlers(faults, container, placement, path);
    resources(
        faults,
        container.field("resources"),
        &path.field("resources"),
    );
    security(
        faults,
        container.field("securityContext"),
        &path.field("securityContext"),
    );
    mounts(
        faults,
        container.field("volumeMounts"),
        placement,
        &path.field("volumeMounts"),
    );
    ports(
        faults,
        container.field("ports"),
        placement,
        &path.field("ports"),
    );
}

/// Probes and lifecycle hooks.
fn handlers(
    faults: &mut Faults,
    container: &Value,
    placement: &Placement<'_>,
    path: &FieldPath<'_>,
) {
    let runs_once =
        placement.list == "initContainers" && container.field("restartPolicy").text() != "Always";
    let check = if runs_once {
        forbid_handler
    } else {
        one_handler
    };
    for (key, probe) in container.entries() {
        if matches!(
            key.as_str(),
            "livenessProbe" | "readinessProbe" | "startupProbe"
        ) {
            check(faults, probe, &path.field(key));
        }
    }
    for (key, hook) in container.field("lifecycle").entries() {
        if matches!(key.as_str(), "postStart" | "preStop") {
            check(faults, hook, &path.field("lifecycle").field(key));
        }
    }
}

fn forbid_handler(faults: &mut Faults, _: &Value, path: &FieldPath<'_>) {
    faults.forbidden(
        path,
        "may not be set for init containers without restartPolicy=Always",
    );
}

fn one_handler(faults: &mut Faults, probe: &Value, path: &FieldPath<'_>) {
    match HANDLERS.iter().filter(|handler| probe.has(handler)).count() {
        0 => faults.required(path, "must specify a handler type"),
        1 => {}
        _ => faults.forbidden(path, "may not specify more than 1 handler type"),
    }
}

fn security(faults: &mut Faults, security: &Value, path: &FieldPath<'_>) {
    const CONFLICT: &str = "cannot set `allowPrivilegeEscalation` to false and";
    profiles(faults, security, path);
    if security.get("allowPrivilegeEscalation") != Some(&Value::Bool(false)) {
        return;
    }
    if security.field("privileged").is_true() {
        faults.invalid(path, security, &format!("{CONFLICT} `privileged` to true"));
    }
    let mut added = security.at("capabilities.add").texts();
    if added.any(|capability| capability == "CAP_SYS_ADMIN") {
        let detail = format!("{CONFLICT} `capabilities.Add` CAP_SYS_ADMIN");
        faults.invalid(path, security, &detail);
    }
}

/// A pod's security context has these too.
pub(super) fn profiles(faults: &mut Faults, security: &Value, path: &FieldPath<'_>) {
    for key in ["seccompProfile", "appArmorProfile"] {
        let Some(profile) = security.get(key) else {
            continue;
        };
        let path = path.field(key);
        let path = path.field("localhostProfile");
        let is_local = profile.field("type").text() == "Localhost";
        match profile.get("localhostProfile") {
            None if is_local => faults.required(&path, "must be set when type is Localhost"),
            Some(name) if !is_local => {
                faults.invalid(&path, name, "can only be set when type is Localhost")
            }
            _ => {}
        }
    }
}

fn env(faults: &mut Faults, variable: &Value, path: &FieldPath<'_>) {
    let name = variable.field("name");
    let mut bytes = name.text().bytes();
    if bytes.any(|byte| byte == b'=' || !(b' '..=b'~').contains(&byte)) {
        let detail = "a valid environment variable name must consist only of printable ASCII \
                      characters other than '='";
        faults.invalid(&path.field("name"), name, detail);
    }
    let Some(sources) = variable.get("valueFrom") else {
        return;
    };
    let detail = match sources.entries().len() {
        0 => {
            "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or \
             `secretKeyRef`"
        }
        _ if variable.has("value") => "may not be specified when `value` is not empty",
        1 => return,
        _ => "may not have more than one field specified at a time",
    };
    faults.invalid(&path.field("valueFrom"), &"".into(), detail);
}

fn mounts(faults: &mut Faults, mounts: &Value, placement: &Placement<'_>, path: &FieldPath<'_>) {
    for (index, mount) in mounts.items().iter().enumerate() {
        let path = path.index(index);
        let name = mount.field("name");
        if !placement.volumes.contains(name.text()) {
            faults.add(&path.field("name"), format!("Not found: {name}"), "");
        }
        let mount_path = mount.field("mountPath");
        let mut earlier = mounts.items().iter().take(index);
        if earlier.any(|other| other.field("mountPath") == mount_path) {
            faults.invalid(&path.field("mountPath"), mount_path, "must be unique");
        }
    }
}

/// The tables already refuse a negative one.
pub(super) fn port_number(faults: &mut Faults, port: &Value, key: &str, path: &FieldPath<'_>) {
    if let Value::Int(0 | 65536..) = port.field(key) {
        faults.invalid(&path.field(key), port.field(key), PORT_RANGE);
    }
}

fn ports(faults: &mut Faults, ports: &Value, placement: &Placement<'_>, path: &FieldPath<'_>) {
    faults.unique_names(&mut BTreeSet::new(), ports, path);
    for (index, port) in ports.items().iter().enumerate() {
        let path = path.index(index);
        if let Some(name) = port.field("name").as_str() {
            faults.syntax(&path.field("name"), name, names::port_name);
        }
        port_number(faults, port, "containerPort", &path);
        port_number(faults, port, "hostPort", &path);
        if placement.host_network
            && let Some(host_port) = port.get("hostPort")
            && host_port != port.field("containerPort")
        {
            let detail = "must match `containerPort` when `hostNetwork` is true";
            faults.invalid(&path.field("hostPort"), host_port, detail);
        }
    }
}

fn resources(faults: &mut Faults, resources: &Value, path: &FieldPath<'_>) {
    let limits = resources.field("limits");
    for (name, limit) in limits.entries() {
        amount(faults, name, limit, &path.field("limits").key(name));
    }
    let path = path.field("requests");
    for (name, request) in resources.field("requests").entries() {
        amount(faults, name, request, &path.key(name));
        within_limit(faults, name, request, limits.field(name), &path);
    }
}

fn is_extended(resource: &str) -> bool {
    resource.contains('/') && !resource.contains("kubernetes.io/")
}

fn amount(faults: &mut Faults, name: &str, amount: &Value, path: &FieldPath<'_>) {
    if name.contains('/') {
        faults.syntax(path, name, names::qualified_name);
    } else if !matches!(name, "cpu" | "memory" | "ephemeral-storage")
        && !name.starts_with("hugepages-")
    {
        faults.invalid(
            path,
            &name.into(),
            "must be a standard resource for containers",
        );
    }
    // Decoding has made the amount canonical, so its text tells its sign and whether it is whole.
    if amount.text().starts_with('-') {
        faults.invalid(path, amount, "must be greater than or equal to 0");
    }
    if is_extended(name) && amount.text().ends_with('m') {
        faults.invalid(path, amount, "must be an integer");
    }
}

pub(super) fn within_limit(
    faults: &mut Faults,
    name: &str,
    request: &Value,
    limit: &Value,
    path: &FieldPath<'_>,
) {
    let must_equal = is_extended(name) || name.starts_with("hugepages-");
    if limit == request || (limit.is_null() && !must_equal) {
        return;
    }
    let limit = limit.text();
    let order = Quantity::parse(request.text())
        .and_then(|request| Ok(request.cmp(&Quantity::parse(limit)?)));
    match order {
        Err(_) if must_equal => {
            faults.required(path, "Limit must be set for non overcommitable resources")
        }
        Ok(order) if must_equal && order.is_ne() => {
            let detail = format!("must be equal to {name} limit of {limit}");
            faults.invalid(path, request, &detail);
        }
        Ok(order) if order.is_gt() => {
            let detail = format!("must be less than or equal to {name} limit of {limit}");
            faults.invalid(path, request, &detail);
        }
        _ => {}
    }
}
