"""Rewrites the tables in the folder above, from a server of each release. Needs openssl."""

import argparse
from pathlib import Path

import cluster
import model
import openapi
import probe
import refusals
import releases


def reachable(structs: dict[str, model.Struct], roots: list[str]) -> dict[str, model.Struct]:
    kept: dict[str, model.Struct] = {}
    while roots:
        name = roots.pop()
        if name in structs and name not in kept:
            kept[name] = structs[name]
            roots += [field.element for field in structs[name].fields.values()]
    return kept


def examine(assets: Path) -> releases.Release:
    with cluster.running(assets) as server:
        minor = int(server.request("GET", "/version")[1]["minor"].rstrip("+"))
        structs, resources = openapi.read(server)
        probe.probe(server, structs, resources)
        refusals.probe(server, structs, resources)
    # A field whose gate is off is dropped before validation, here and offline, so only this shows its rules.
    with cluster.running(assets, cluster.ALL_FEATURES) as server:
        refusals.probe(server, structs, resources)
    return releases.Release(minor, structs, resources)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assets", nargs="+", type=Path, help="for each release, a folder with kube-apiserver and etcd")
    structs, resources = releases.join([examine(assets.resolve()) for assets in parser.parse_args().assets])
    folder = Path(__file__).resolve().parent.parent
    used = reachable(structs, [r.struct for r in resources])
    (folder / "types.tsv").write_text(model.types_table(used))
    (folder / "descriptions.tsv").write_text(model.descriptions_table(used))
    (folder / "resources.tsv").write_text(model.resources_table(resources))


if __name__ == "__main__":
    main()
