"""Joins what the servers of several releases said into one set of rows."""

from dataclasses import dataclass, replace

from model import Field, Resource, Struct

REFUSALS = ("nonempty", "closed", "unsigned", "syntax=")
# Left out, these are null in some releases and missing in others. compiler/src/admission/defaults says in which.
NULL_OR_MISSING = {"resource.v1.ResourceSliceSpec.devices"}


@dataclass
class Release:
    minor: int
    structs: dict[str, Struct]
    resources: list[Resource]


def refusals(field: Field) -> set[str]:
    return {flag for flag in field.flags if flag.startswith(REFUSALS)}


def decoding(field: Field) -> tuple[str, str, set[str]]:
    return field.type, field.fill, field.flags & {"omitzero", "milli"}


def joined_field(path: str, versions: list[Field]) -> Field:
    """The first release's row, with every value that its enum gains and the refusals that all share."""
    first = versions[0]
    probed = [version for version in versions if "unprobed" not in version.flags]
    if path in NULL_OR_MISSING:
        first = replace(first, fill="", flags=first.flags - {"omitzero"} | {"nullable"})
    elif any(decoding(version) != decoding(first) for version in probed):
        raise SystemExit(f"{path} is not decoded alike in all releases; see CONDITIONAL in probe.py: {versions}")
    shared = set.intersection(*map(refusals, versions))
    values = sorted({value for version in versions for value in version.enum}) if first.enum else []
    if not values:
        shared.discard("closed")
    return replace(first, flags=(first.flags - refusals(first)) | shared, enum=values)


def joined_struct(name: str, versions: dict[int, Struct]) -> Struct:
    """`versions` is by minor version, from the oldest."""
    fields = {}
    for key in {key for struct in versions.values() for key in struct.fields}:
        having = {minor: struct.fields[key] for minor, struct in versions.items() if key in struct.fields}
        field = fields[key] = joined_field(f"{name}.{key}", list(having.values()))
        if min(having) > min(versions):
            field.flags.add(f"since={min(having)}")
        if max(having) < max(versions):
            field.flags.add(f"until={max(having)}")
    return replace(versions[min(versions)], fields=fields)


def join(releases: list[Release]) -> tuple[dict[str, Struct], list[Resource]]:
    releases = sorted(releases, key=lambda release: release.minor)
    structs = {
        name: joined_struct(name, {each.minor: each.structs[name] for each in releases if name in each.structs})
        for name in {name for release in releases for name in release.structs}
    }
    resources: dict[tuple[str, str], Resource] = {}
    for release in releases:
        served = {(each.api_version, each.name): replace(each, since=release.minor) for each in release.resources}
        if gone := resources.keys() - served.keys():
            raise SystemExit(f"1.{release.minor} no longer serves {sorted(gone)}, which the table cannot say")
        resources = served | resources
    return structs, list(resources.values())
