"""Adds the fields and stable kinds of releases after the probed one, from the k8s-openapi crate."""

import json
import re
import subprocess
from pathlib import Path

from model import OLDEST_MINOR, Field, Resource, Struct
from openapi import SCALARS, short_name

NEWEST_MINOR = 37
PRIMITIVES = {
    "std::string::String": "string",
    "bool": "bool",
    "i32": "int32",
    "i64": "int64",
    "f64": "number",
    "crate::ByteString": "bytes",
}


def crate_source() -> Path:
    listing = subprocess.run(["cargo", "metadata", "--format-version=1"], check=True, capture_output=True).stdout
    package = next(p for p in json.loads(listing)["packages"] if p["name"] == "k8s-openapi")
    return Path(package["manifest_path"]).parent / "src"


def type_of(rust: str, structs: set[str]) -> str:
    wrappers = {
        "Option<": "",
        "std::boxed::Box<": "",
        "std::vec::Vec<": "[]",
        "std::collections::BTreeMap<std::string::String, ": "{}",
    }
    for wrapper, prefix in wrappers.items():
        if rust.startswith(wrapper):
            return prefix + type_of(rust[len(wrapper) : -1], structs)
    if rust in PRIMITIVES:
        return PRIMITIVES[rust]
    name = short_name(rust.replace("::", "."))
    return name if name in structs else SCALARS.get(name, "any")


def sources(folder: Path) -> dict[str, str]:
    """The source of each struct with named fields."""
    found = {}
    for file in sorted(folder.rglob("*.rs")):
        text = file.read_text()
        definition = re.match(r"// Generated from definition (io\.k8s\.\S+)", text)
        if definition and re.search(r"^pub struct \w+ \{\n +/", text, re.MULTILINE):
            found[short_name(definition[1])] = text
    return found


def resource_of(name: str, text: str, minor: int) -> Resource | None:
    constants = dict(re.findall(r"const (\w+): &'static str = \"(.*)\";", text))
    if "ListableResource" not in text or not re.fullmatch(r"v\d+", constants["VERSION"]):
        return None
    api_version, namespaced = constants["API_VERSION"], "NamespaceResourceScope" in text
    operations = ["CREATE", "UPDATE", "DELETE"]
    return Resource(
        api_version, constants["URL_PATH_SEGMENT"], api_version, constants["KIND"], namespaced, operations, name, minor
    )


def add(structs: dict[str, Struct], resources: list[Resource]) -> None:
    source = crate_source()
    known_before = set(sources(source / f"v1_{OLDEST_MINOR}"))
    for minor in range(OLDEST_MINOR + 1, NEWEST_MINOR + 1):
        texts = sources(source / f"v1_{minor}")
        for name, text in texts.items():
            is_new = name not in structs
            struct = structs.setdefault(name, Struct({}))
            json_names = {rust: key for key, rust in re.findall(r'"([^"]+)" => Field::Key_(\w+),', text)}
            for rust, rust_type in re.findall(r"^    pub (\w+): (.+),$", text, re.MULTILINE):
                field = Field(
                    type_of(rust_type, set(texts)), {"unprobed"} if is_new else {"unprobed", f"since={minor}"}
                )
                if field.type[0] in "[{":
                    field.flags.add("omitzero")
                if not rust_type.startswith("Option<") and rust != "metadata":
                    field.flags.add("required")
                struct.fields.setdefault(json_names[rust], field)
            for key, field in struct.fields.items():
                gone = key not in json_names.values() and key not in ("apiVersion", "kind")
                if gone and not any(flag.startswith("until=") for flag in field.flags):
                    field.flags.add(f"until={minor - 1}")
            if name not in known_before and (resource := resource_of(name, text, minor)):
                resources.append(resource)
                struct.fields |= {key: Field("string", {"omitzero"}) for key in ("apiVersion", "kind")}
        known_before |= set(texts)
