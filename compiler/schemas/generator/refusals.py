"""Asks the server which wrong values it refuses, since it enforces only part of what OpenAPI declares."""

import json
from collections import defaultdict

from cluster import Cluster, Json
from model import Field, Resource, Struct
from probe import Path, body_with, places

WRONG_TEXT = "Wrong Text!"
WRONG_NUMBER = -77
PLACES_PER_STRUCT = 3
# Some fields share a syntax's message but accept more, such as the wildcard in an Ingress host.
NEAR_MISSES = {"label": ["A", "a.b", "a/b", "*"], "subdomain": ["A", "*.a.b", "a_b", "a.b.", "a/b"]}
SYNTAXES = {
    "RFC 1123 label": "label",
    "RFC 1123 subdomain": "subdomain",
    "name part must consist": "qualified",
    "valid config key": "key",
}


def causes(cluster: Cluster, resource: Resource, path: Path, value: Json) -> list[Json]:
    status, answer = cluster.request("POST", f"{resource.url}?dryRun=All", body_with(resource, path, value))
    return list(answer.get("details", {}).get("causes", [])) if status == 422 else []


def flags_at(cluster: Cluster, resource: Resource, path: Path, name: str, field: Field) -> set[str]:
    def complaints(value: Json) -> list[Json]:
        sent = {name: [value] if field.type.startswith("[]") else value}
        return [c for c in causes(cluster, resource, path, sent) if f": {json.dumps(value)}" in c.get("message", "")]

    flags = set()
    if "required" in field.flags and field.type not in ("int32", "int64", "bool"):
        ending = ".".join(step for step in (*path[-1:], name) if isinstance(step, str)).lower()
        if any(cause.get("field", "").lower().endswith(ending) for cause in causes(cluster, resource, path, {})):
            flags.add("nonempty")
    wrong: Json = {"string": WRONG_TEXT, "int32": WRONG_NUMBER, "int64": WRONG_NUMBER}.get(field.element)
    if wrong is not None and not field.type.startswith("{}"):
        for cause in complaints(wrong):
            if field.enum:
                flags.add("closed")
            elif wrong == WRONG_NUMBER and any(text in cause["message"] for text in ("greater than", "between")):
                flags.add("unsigned")
            for text, syntax in SYNTAXES.items():
                if text in cause["message"] and all(complaints(miss) for miss in NEAR_MISSES.get(syntax, [])):
                    flags.add(f"syntax={syntax}")
    return flags


def probe(cluster: Cluster, structs: dict[str, Struct], resources: list[Resource]) -> None:
    found: dict[str, list[tuple[Resource, Path]]] = defaultdict(list)
    for resource in (r for r in resources if "CREATE" in r.operations and "/" not in r.name):
        for name, path in places(structs, resource.struct, (), frozenset()):
            if not {"status", "metadata", "ephemeralContainers", "inlineVolumeSpec"} & set(path):
                found[name].append((resource, path))
    for name, spots in found.items():
        nearest = sorted(spots, key=lambda spot: len(spot[1]))[:PLACES_PER_STRUCT]
        for field_name, field in structs[name].fields.items():
            if not (field_name in ("apiVersion", "kind") and nearest[0][1] == ()):
                field.flags |= set.intersection(*(flags_at(cluster, r, path, field_name, field) for r, path in nearest))
