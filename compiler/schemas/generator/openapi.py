"""Reads types from the server's OpenAPI v3 documents, and resources from its discovery."""

from cluster import Cluster, Json
from model import Field, Resource, Struct, compact

SCALARS = {
    "resource.Quantity": "quantity",
    "intstr.IntOrString": "intorstring",
    "meta.v1.Time": "time",
    "meta.v1.MicroTime": "microtime",
}
OPERATIONS = {"create": "CREATE", "update": "UPDATE", "delete": "DELETE"}


def short_name(definition: str) -> str:
    """`io.k8s.api.core.v1.Pod` becomes `core.v1.Pod`."""
    parts = definition.split(".")
    return ".".join(parts[-3:] if parts[-2].startswith("v") else parts[-2:])


def type_of(schema: Json, definitions: dict[str, Json]) -> str:
    if reference := schema.get("$ref") or schema.get("allOf", [{}])[0].get("$ref"):
        definition = reference.split("/")[-1]
        name = short_name(definition)
        return name if "properties" in definitions[definition] else SCALARS.get(name, "any")
    match schema["type"]:
        case "array":
            return "[]" + type_of(schema["items"], definitions)
        case "object":
            return "{}" + type_of(schema["additionalProperties"], definitions)
        case "integer":
            return str(schema["format"])
        case "string":
            return "bytes" if schema.get("format") == "byte" else "string"
        case other:
            return "bool" if other == "boolean" else "number"


def field_of(schema: Json, required: bool, definitions: dict[str, Json]) -> Field:
    field = Field(type_of(schema, definitions), enum=schema.get("enum") or schema.get("items", {}).get("enum", []))
    field.description = schema.get("description", "")
    if required:
        field.flags.add("required")
    if keys := schema.get("x-kubernetes-list-map-keys"):
        field.flags.add("keys=" + ",".join(keys))
    if schema.get("x-kubernetes-list-type") == "set":
        field.flags.add("set")
    if schema.get("x-kubernetes-map-type") == "atomic":
        field.flags.add("atomic")
    # A first guess, which stands only for the few types that no webhook is shown.
    field.flags.add("unprobed")
    if field.zero is not None and (field.type[0] in "[{" or field.type == "string" or "default" in schema):
        field.flags.add("omitzero")
    if "default" in schema and (required or schema["default"] or schema["default"] == {}):
        field.fill = compact(schema["default"])
    return field


def connect_options(path: Json) -> Struct:
    """The object of a CONNECT request, which OpenAPI describes only as query parameters."""
    fields = {"apiVersion": Field("string", {"omitzero"}), "kind": Field("string", {"omitzero"})}
    for parameter in path["parameters"]:
        if parameter["in"] == "query":
            single = {"boolean": "bool", "integer": "int32"}.get(parameter["schema"]["type"], "string")
            repeated = parameter["name"] in ("command", "ports")
            fields[parameter["name"]] = Field(("[]" if repeated else "") + single, {"omitzero"})
    if "command" in fields:
        fields["command"].fill = "null"
    return Struct(fields)


def read(cluster: Cluster) -> tuple[dict[str, Struct], list[Resource]]:
    definitions: dict[str, Json] = {}
    structs: dict[str, Struct] = {}
    struct_of_kind: dict[tuple[str, str], str] = {}
    discovered: list[tuple[str, Json]] = []
    for prefix, entry in sorted(cluster.request("GET", "/openapi/v3")[1]["paths"].items()):
        if prefix != "api/v1" and not (prefix.startswith("apis/") and prefix.count("/") == 2):
            continue
        document = cluster.request("GET", entry["serverRelativeURL"])[1]
        definitions.update(document["components"]["schemas"])
        discovered += [(prefix.partition("/")[2], r) for r in cluster.request("GET", f"/{prefix}")[1]["resources"]]
        for url, path in document["paths"].items():
            if path.get("get", {}).get("x-kubernetes-action") == "connect" and not url.endswith("{path}"):
                kind = path["get"]["x-kubernetes-group-version-kind"]["kind"]
                structs[f"core.v1.{kind}"] = connect_options(path)
                struct_of_kind["v1", kind] = f"core.v1.{kind}"

    for definition, schema in definitions.items():
        if "properties" in schema:
            required = schema.get("required", [])
            fields = {name: field_of(p, name in required, definitions) for name, p in schema["properties"].items()}
            structs[short_name(definition)] = Struct(fields, schema.get("x-kubernetes-map-type") == "atomic")
            for gvk in schema.get("x-kubernetes-group-version-kind", []):
                struct_of_kind[f"{gvk['group']}/{gvk['version']}".lstrip("/"), gvk["kind"]] = short_name(definition)

    resources = []
    for api_version, r in discovered:
        owner = f"{r.get('group', '')}/{r['version']}".lstrip("/") if r.get("version") else api_version
        connects = r["kind"].endswith("Options")
        operations = ["CONNECT"] if connects else [name for verb, name in OPERATIONS.items() if verb in r["verbs"]]
        if operations:
            struct = struct_of_kind[owner, r["kind"]]
            resources.append(Resource(api_version, r["name"], owner, r["kind"], r["namespaced"], operations, struct))
    return structs, resources
