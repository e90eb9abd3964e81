//! Rules that relate the fields of a pod spec to one another.

use std::collections::BTreeSet;

use super::Faults;
use crate::kubernetes::names;
use crate::object::{FieldPath, Quantity, Value};

const PORT_RANGE: &str = "must be between 1 and 65535, inclusive";
const HANDLERS: [&str; 5] = ["exec", "httpGet", "tcpSocket", "grpc", "sleep"];

pub(super) fn spec(faults: &mut Faults, spec: &Value, is_pod: bool, path: &FieldPath<'_>) {
    let (mut volumes, mut containers) = (BTreeSet::new(), BTreeSet::new());
    faults.unique(
        &mut volumes,
        spec.field("volumes"),
        "name",
        &path.field("volumes"),
    );
    for (index, volume) in spec.field("volumes").items().iter().enumerate() {
        if let Some((second, _)) = volume
            .entries()
            .iter()
            .filter(|(key, _)| key != "name")
            .nth(1)
        {
            faults.forbidden(
                &path.field("volumes").index(index).field(second),
                "may not specify more than 1 volume type",
            );
        }
    }
    let host_network = spec.field("hostNetwork").is_true();
    for list in ["containers", "initContainers", "ephemeralContainers"] {
        let Some(all) = spec.get(list) else { continue };
        faults.unique(&mut containers, all, "name", &path.field(list));
        for (index, each) in all.items().iter().enumerate() {
            let path = path.field(list);
            container(faults, each, list == "initContainers", &path.index(index));
            mounts(
                faults,
                each.field("volumeMounts"),
                &volumes,
                &path.index(index).field("volumeMounts"),
            );
            ports(
                faults,
                each.field("ports"),
                host_network,
                &path.index(index).field("ports"),
            );
            let image = each.field("image");
            if is_pod && image.text().trim() != image.text() {
                faults.invalid(
                    &path.index(index).field("image"),
                    image,
                    "must not have leading or trailing whitespace",
                );
            }
        }
    }
    host_ports(faults, spec.field("containers"), &path.field("containers"));
    faults.labels(spec.field("nodeSelector"), &path.field("nodeSelector"));
    for (index, each) in spec.field("tolerations").items().iter().enumerate() {
        toleration(faults, each, &path.field("tolerations").index(index));
    }
    if spec.field("dnsPolicy").text() == "None" && spec.at("dnsConfig.nameservers").is_zero() {
        faults.required(
            &path.field("dnsConfig"),
            "must provide `dnsConfig` with a nameserver when `dnsPolicy` is None",
        );
    }
    if spec.field("hostPID").is_true() && spec.field("shareProcessNamespace").is_true() {
        faults.invalid(
            &path.field("shareProcessNamespace"),
            &true.into(),
            "ShareProcessNamespace and HostPID cannot both be enabled",
        );
    }
    if spec.field("activeDeadlineSeconds").as_int() == Some(0) {
        faults.invalid(
            &path.field("activeDeadlineSeconds"),
            &0.into(),
            "must be between 1 and 2147483647, inclusive",
        );
    }
    profiles(
        faults,
        spec.field("securityContext"),
        &path.field("securityContext"),
    );
    spread(
        faults,
        spec.field("topologySpreadConstraints"),
        &path.field("topologySpreadConstraints"),
    );
}

fn host_ports(faults: &mut Faults, containers: &Value, path: &FieldPath<'_>) {
    let mut seen = BTreeSet::new();
    for (index, container) in containers.items().iter().enumerate() {
        for (position, port) in container
            .field("ports")
            .items()
            .iter()
            .enumerate()
            .filter(|(_, port)| port.has("hostPort"))
        {
            let key = format!(
                "{}/{}/{}",
                port.field("protocol").text(),
                port.field("hostIP").text(),
                port.field("hostPort")
            );
            if let Some(key) = seen.replace(key) {
                faults.add(
                    &path
                        .index(index)
                        .field("ports")
                        .index(position)
                        .field("hostPort"),
                    format!("Duplicate value: {key:?}"),
                    "",
                );
            }
        }
    }
}

fn spread(faults: &mut Faults, constraints: &Value, path: &FieldPath<'_>) {
    let mut seen = BTreeSet::new();
    for (index, constraint) in constraints.items().iter().enumerate() {
        if constraint.field("maxSkew").is_zero() {
            faults.invalid(
                &path.index(index).field("maxSkew"),
                &0.into(),
                "must be greater than zero",
            );
        }
        let (key, action) = (
            constraint.field("topologyKey").text(),
            constraint.field("whenUnsatisfiable").text(),
        );
        if !seen.insert((key, action)) {
            faults.add(
                &path.index(index).field("{topologyKey, whenUnsatisfiable}"),
                format!("Duplicate value: \"{{{key}, {action}}}\""),
                "",
            );
        }
    }
}

fn container(faults: &mut Faults, container: &Value, is_init: bool, path: &FieldPath<'_>) {
    if !container.has("image") {
        faults.required(&path.field("image"), "");
    }
    for (index, variable) in container.field("env").items().iter().enumerate() {
        env(faults, variable, &path.field("env").index(index));
    }
    for (index, source) in container.field("envFrom").items().iter().enumerate() {
        if source.has("configMapRef") == source.has("secretRef") {
            faults.invalid(
                &path.field("envFrom").index(index),
                &"".into(),
                "must specify one of: `configMapRef` or `secretRef`",
            );
        }
    }
    let runs_once = is_init && container.field("restartPolicy").text() != "Always";
    let probes = container.entries().iter().filter(|(key, _)| {
        matches!(
            key.as_str(),
            "livenessProbe" | "readinessProbe" | "startupProbe"
        )
    });
    let (lifecycle, lifecycle_path) = (container.field("lifecycle"), path.field("lifecycle"));
    let hooks = lifecycle
        .entries()
        .iter()
        .filter(|(key, _)| matches!(key.as_str(), "postStart" | "preStop"));
    let hooks = hooks.map(|(key, hook)| (hook, lifecycle_path.field(key)));
    for (probe, path) in probes
        .map(|(key, probe)| (probe, path.field(key)))
        .chain(hooks)
    {
        match HANDLERS.iter().filter(|handler| probe.has(handler)).count() {
            _ if runs_once => faults.forbidden(
                &path,
                "may not be set for init containers without restartPolicy=Always",
            ),
            0 => faults.required(&path, "must specify a handler type"),
            1 => {}
            _ => faults.forbidden(&path, "may not specify more than 1 handler type"),
        }
    }
    resources(
        faults,
        container.field("resources"),
        &path.field("resources"),
    );
    let (security, path) = (
        container.field("securityContext"),
        path.field("securityContext"),
    );
    profiles(faults, security, &path);
    if security.get("allowPrivilegeEscalation") == Some(&Value::Bool(false)) {
        if security.field("privileged").is_true() {
            faults.invalid(
                &path,
                security,
                "cannot set `allowPrivilegeEscalation` to false and `privileged` to true",
            );
        }
        if security
            .at("capabilities.add")
            .texts()
            .any(|capability| capability == "CAP_SYS_ADMIN")
        {
            faults.invalid(
                &path,
                security,
                "cannot set `allowPrivilegeEscalation` to false and `capabilities.Add` CAP_SYS_ADMIN",
            );
        }
    }
}

fn profiles(faults: &mut Faults, security: &Value, path: &FieldPath<'_>) {
    for key in ["seccompProfile", "appArmorProfile"] {
        let (Some(profile), path) = (security.get(key), path.field(key)) else {
            continue;
        };
        match (
            profile.field("type").text() == "Localhost",
            profile.get("localhostProfile"),
        ) {
            (true, None) => faults.required(
                &path.field("localhostProfile"),
                "must be set when type is Localhost",
            ),
            (false, Some(name)) => faults.invalid(
                &path.field("localhostProfile"),
                name,
                "can only be set when type is Localhost",
            ),
            _ => {}
        }
    }
}

fn env(faults: &mut Faults, variable: &Value, path: &FieldPath<'_>) {
    let name = variable.field("name");
    if name
        .text()
        .bytes()
        .any(|byte| byte == b'=' || !(b' '..=b'~').contains(&byte))
    {
        let detail = "a valid environment variable name must consist only of printable ASCII characters other than '='";
        faults.invalid(&path.field("name"), name, detail);
    }
    let detail = match variable
        .get("valueFrom")
        .map(|sources| sources.entries().len())
    {
        Some(0) => {
            "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`"
        }
        Some(_) if variable.has("value") => "may not be specified when `value` is not empty",
        Some(2..) => "may not have more than one field specified at a time",
        _ => return,
    };
    faults.invalid(&path.field("valueFrom"), &"".into(), detail);
}

fn mounts(faults: &mut Faults, mounts: &Value, volumes: &BTreeSet<&str>, path: &FieldPath<'_>) {
    for (index, mount) in mounts.items().iter().enumerate() {
        let (name, mount_path, path) = (
            mount.field("name"),
            mount.field("mountPath"),
            path.index(index),
        );
        if !volumes.contains(name.text()) {
            faults.add(&path.field("name"), format!("Not found: {name}"), "");
        }
        if mounts
            .items()
            .iter()
            .take(index)
            .any(|earlier| earlier.field("mountPath") == mount_path)
        {
            faults.invalid(&path.field("mountPath"), mount_path, "must be unique");
        }
    }
}

pub(super) fn port_number(faults: &mut Faults, port: &Value, key: &str, path: &FieldPath<'_>) {
    if port
        .field(key)
        .as_int()
        .is_some_and(|number| number == 0 || number > 65535)
    {
        faults.invalid(&path.field(key), port.field(key), PORT_RANGE);
    }
}

fn ports(faults: &mut Faults, ports: &Value, host_network: bool, path: &FieldPath<'_>) {
    faults.unique(&mut BTreeSet::new(), ports, "name", path);
    for (index, port) in ports.items().iter().enumerate() {
        let path = path.index(index);
        if let Some(name) = port.field("name").as_str() {
            faults.syntax(&path.field("name"), name, names::port_name);
        }
        port_number(faults, port, "containerPort", &path);
        port_number(faults, port, "hostPort", &path);
        if let Some(host_port) = port
            .get("hostPort")
            .filter(|number| host_network && *number != port.field("containerPort"))
        {
            faults.invalid(
                &path.field("hostPort"),
                host_port,
                "must match `containerPort` when `hostNetwork` is true",
            );
        }
    }
}

fn resources(faults: &mut Faults, resources: &Value, path: &FieldPath<'_>) {
    for side in ["limits", "requests"] {
        for (name, amount) in resources.field(side).entries() {
            let path = path.field(side);
            let is_extended = name.contains('/') && !name.contains("kubernetes.io/");
            if name.contains('/') {
                faults.syntax(&path.key(name), name, names::qualified_name);
            } else if !matches!(name.as_str(), "cpu" | "memory" | "ephemeral-storage")
                && !name.starts_with("hugepages-")
            {
                faults.invalid(
                    &path.key(name),
                    &name.clone().into(),
                    "must be a standard resource for containers",
                );
            }
            if amount.text().starts_with('-') {
                faults.invalid(
                    &path.key(name),
                    amount,
                    "must be greater than or equal to 0",
                );
            }
            if is_extended && amount.text().ends_with('m') {
                faults.invalid(&path.key(name), amount, "must be an integer");
            }
            let (limit, exact) = (
                resources.field("limits").field(name),
                is_extended || name.starts_with("hugepages-"),
            );
            if side == "limits" || limit == amount || (limit.is_null() && !exact) {
                continue;
            }
            match Quantity::parse(amount.text())
                .and_then(|request| Ok(request.cmp(&Quantity::parse(limit.text())?)))
            {
                Err(_) if exact => {
                    faults.required(&path, "Limit must be set for non overcommitable resources")
                }
                Ok(order) if exact && order.is_ne() => faults.invalid(
                    &path,
                    amount,
                    &format!("must be equal to {name} limit of {}", limit.text()),
                ),
                Ok(order) if order.is_gt() => {
                    faults.invalid(
                        &path,
                        amount,
                        &format!(
                            "must be less than or equal to {name} limit of {}",
                            limit.text()
                        ),
                    );
                }
                _ => {}
            }
        }
    }
}

fn toleration(faults: &mut Faults, toleration: &Value, path: &FieldPath<'_>) {
    let (operator, value) = (
        toleration.field("operator").text(),
        toleration.field("value").text(),
    );
    if !toleration.has("key") && operator != "Exists" {
        let detail = "operator must be Exists when `key` is empty, which means \"match all values and all keys\"";
        faults.invalid(&path.field("operator"), &operator.into(), detail);
    }
    if toleration.has("tolerationSeconds") && toleration.field("effect").text() != "NoExecute" {
        faults.invalid(
            &path.field("effect"),
            &toleration.field("effect").text().into(),
            "effect must be 'NoExecute' when `tolerationSeconds` is set",
        );
    }
    match operator {
        "Exists" if !value.is_empty() => faults.invalid(
            &path.field("operator"),
            &value.into(),
            "value must be empty when `operator` is 'Exists'",
        ),
        "Equal" | "" => faults.syntax(&path.field("operator"), value, names::label_value),
        _ => {}
    }
}
