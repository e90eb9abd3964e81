"""Rewrites the tables in the folder above. Needs KUBEBUILDER_ASSETS, cargo and openssl."""

from pathlib import Path

import cluster
import model
import newer
import openapi
import probe
import refusals


def reachable(structs: dict[str, model.Struct], roots: list[str]) -> dict[str, model.Struct]:
    kept: dict[str, model.Struct] = {}
    while roots:
        name = roots.pop()
        if name in structs and name not in kept:
            kept[name] = structs[name]
            roots += [field.element for field in structs[name].fields.values()]
    return kept


def main() -> None:
    with cluster.running() as server:
        structs, resources = openapi.read(server)
        probe.probe(server, structs, resources)
        refusals.probe(server, structs, resources)
    newer.add(structs, resources)
    folder = Path(__file__).resolve().parent.parent
    used = reachable(structs, [r.struct for r in resources])
    (folder / "types.tsv").write_text(model.types_table(used))
    (folder / "descriptions.tsv").write_text(model.descriptions_table(used))
    (folder / "resources.tsv").write_text(model.resources_table(resources))


if __name__ == "__main__":
    main()
