"""The rows of the tables, and how they are written. The format is described in ../README.md."""

import json
from dataclasses import dataclass, field

from cluster import Json

ZEROS: dict[str, Json] = {"string": "", "bytes": "", "int32": 0, "int64": 0, "number": 0, "bool": False}


@dataclass
class Field:
    type: str
    flags: set[str] = field(default_factory=set)
    fill: str = ""
    enum: list[str] = field(default_factory=list)
    description: str = ""

    @property
    def element(self) -> str:
        return self.type.lstrip("[]{}")

    @property
    def zero(self) -> Json:
        """Go's zero value, or None where JSON has no way to say it."""
        return {"[]": [], "{}": {}}.get(self.type[:2], ZEROS.get(self.type))


@dataclass
class Struct:
    fields: dict[str, Field]
    atomic: bool = False


@dataclass
class Resource:
    api_version: str
    name: str
    kind_api_version: str
    kind: str
    namespaced: bool
    operations: list[str]
    struct: str
    since: int = 0

    @property
    def url(self) -> str:
        plural, _, subresource = self.name.partition("/")
        prefix = "/apis" if "/" in self.api_version else "/api"
        namespace = "/namespaces/default" if self.namespaced else ""
        return f"{prefix}/{self.api_version}{namespace}/{plural}" + (f"/probe/{subresource}" if subresource else "")


def compact(value: Json) -> str:
    return json.dumps(value, separators=(",", ":"), sort_keys=True)


def types_table(structs: dict[str, Struct]) -> str:
    lines = []
    for name, struct in sorted(structs.items()):
        lines.append(name + ("\tatomic" if struct.atomic else ""))
        for field_name, f in sorted(struct.fields.items()):
            columns = ["", field_name, f.type, " ".join(sorted(f.flags)), f.fill, compact(f.enum) if f.enum else ""]
            lines.append("\t".join(columns).rstrip("\t"))
    return "\n".join(lines) + "\n"


def descriptions_table(structs: dict[str, Struct]) -> str:
    rows = ((f"{name}.{key}", f.description) for name, struct in structs.items() for key, f in struct.fields.items())
    first_paragraphs = ((path, " ".join(text.split("\n\n")[0].split(" More info: ")[0].split())) for path, text in rows)
    return "".join(sorted(f"{path}\t{text}\n" for path, text in first_paragraphs if text))


def resources_table(resources: list[Resource]) -> str:
    def row(r: Resource) -> str:
        scope = "namespaced" if r.namespaced else "cluster"
        columns = [
            r.api_version,
            r.name,
            r.kind_api_version,
            r.kind,
            scope,
            " ".join(r.operations),
            r.struct,
            str(r.since),
        ]
        return "\t".join(columns) + "\n"

    return "".join(sorted(map(row, resources)))
