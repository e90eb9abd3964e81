"""Asks the server what OpenAPI does not tell: which fields it fills, and which zero values it drops.

Every struct is sent empty, and then with every field zero, at each place where it can occur.
"""

from collections import defaultdict
from collections.abc import Iterator

from cluster import Cluster, Json
from model import Resource, Struct, compact

Path = tuple[str | int, ...]
STEPS: dict[str, Path] = {"[]": (0,), "{}": ("probe",)}
TOO_PRECISE = "100u"

# Defaults that depend on other fields, a feature gate or the clock. They are code, in compiler/src/admission/defaults.
CONDITIONAL = {
    "apiextensions.v1.CustomResourceDefinitionSpec.conversion",
    "apps.v1.DaemonSetUpdateStrategy.rollingUpdate",
    "apps.v1.DeploymentStrategy.rollingUpdate",
    "apps.v1.RollingUpdateDaemonSet.maxSurge",
    "apps.v1.RollingUpdateDaemonSet.maxUnavailable",
    "apps.v1.RollingUpdateDeployment.maxSurge",
    "apps.v1.RollingUpdateDeployment.maxUnavailable",
    "apps.v1.RollingUpdateStatefulSetStrategy.maxUnavailable",
    "apps.v1.RollingUpdateStatefulSetStrategy.partition",
    "apps.v1.StatefulSetUpdateStrategy.rollingUpdate",
    "apps.v1.StatefulSetUpdateStrategy.type",
    "autoscaling.v1.HorizontalPodAutoscalerSpec.targetCPUUtilizationPercentage",
    "autoscaling.v2.HorizontalPodAutoscalerBehavior.scaleDown",
    "autoscaling.v2.HorizontalPodAutoscalerBehavior.scaleUp",
    "autoscaling.v2.HorizontalPodAutoscalerSpec.metrics",
    "core.v1.Container.imagePullPolicy",
    "core.v1.EphemeralContainer.imagePullPolicy",
    "core.v1.ImageVolumeSource.pullPolicy",
    "core.v1.ServiceSpec.internalTrafficPolicy",
    "core.v1.Volume.emptyDir",
    "networking.v1.NetworkPolicySpec.policyTypes",
    "resource.v1.DeviceSubRequest.count",
    "resource.v1.DeviceTaint.timeAdded",
    "resource.v1.ExactDeviceRequest.count",
    "storage.v1.CSIDriverSpec.preventPodSchedulingIfMissing",
}


def places(structs: dict[str, Struct], name: str, path: Path, above: frozenset[str]) -> Iterator[tuple[str, Path]]:
    yield name, path
    for field_name, field in structs[name].fields.items():
        # The server rewrites an object's own managedFields before admission.
        if field.element in structs and field.element not in above and field_name != "managedFields":
            step = STEPS.get(field.type[:2], ())
            yield from places(structs, field.element, (*path, field_name, *step), above | {name, field.element})


def body_with(resource: Resource, path: Path, value: Json) -> Json:
    """An object that is empty but for `value` at `path`."""
    for step in reversed(path):
        value = [value] if step == 0 else {step: value}
    body = {**value, "apiVersion": resource.kind_api_version, "kind": resource.kind}
    body["metadata"] = {**body.get("metadata", {}), "name": "probe"}
    return body


def sent_at(cluster: Cluster, resource: Resource, path: Path, value: Json) -> Json:
    """What the server makes of `value` at `path`."""
    seen = cluster.admitted(resource.url, body_with(resource, path, value))
    for step in path:
        try:
            seen = seen[step]
        except (KeyError, IndexError, TypeError):
            return None
    return seen


def probe(cluster: Cluster, structs: dict[str, Struct], resources: list[Resource]) -> None:
    fills: dict[tuple[str, str], set[str]] = defaultdict(set)
    zero_kept: dict[tuple[str, str], set[bool]] = defaultdict(set)
    for resource in (r for r in resources if "CREATE" in r.operations):
        for name, path in places(structs, resource.struct, (), frozenset()):
            fields = structs[name].fields
            if path == ("metadata",) or (empty := sent_at(cluster, resource, path, {})) is None:
                continue
            zeros = {n: f.zero for n, f in fields.items() if f.zero is not None}
            zeroed = sent_at(cluster, resource, path, zeros)
            for field_name, field in fields.items():
                if not path and field_name in ("apiVersion", "kind"):
                    continue
                fill = compact(empty[field_name]) if field_name in empty else ""
                # A struct's own fields are filled from its own rows.
                fills[name, field_name].add("{}" if field.type in structs and fill.startswith("{") else fill)
                if zeroed is not None and field_name in zeros:
                    zero_kept[name, field_name].add(compact(zeroed.get(field_name)) == compact(field.zero))
                if field.type == "{}quantity":
                    seen = sent_at(cluster, resource, path, {field_name: {"cpu": TOO_PRECISE}}) or {}
                    if (seen.get(field_name) or {}).get("cpu", TOO_PRECISE) != TOO_PRECISE:
                        field.flags.add("milli")

    for (name, field_name), seen_fills in fills.items():
        field = structs[name].fields[field_name]
        field.flags.discard("unprobed")
        fixed = len(seen_fills) == 1 and f"{name}.{field_name}" not in CONDITIONAL
        if len(seen_fills) > 1:
            print(f"filled by context: {name}.{field_name} {sorted(seen_fills)}")
        field.fill = min(seen_fills) if fixed else ""
        if kept := zero_kept.get((name, field_name)):
            field.flags = field.flags - {"omitzero"} if True in kept else field.flags | {"omitzero"}
