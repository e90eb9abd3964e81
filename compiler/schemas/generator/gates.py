"""Writes gates.tsv from the Kubernetes sources. Usage: gates.py 1.34=FOLDER 1.35=FOLDER ..., oldest first."""

import re
import sys
from pathlib import Path

TABLE = Path(__file__).resolve().parent.parent / "gates.tsv"
LIST = "test/compatibility_lifecycle/reference/versioned_feature_list.yaml"


def setting(spec: str, key: str) -> str | None:
    """Reads a spec in YAML or in Go, whose keys differ only in case."""
    found = re.search(rf'\b{key}: (?:version\.MustParse\()?"?([\w.]+)', spec, re.IGNORECASE)
    return found and found[1]


def minor_of(version: str | None) -> int:
    return int(version.split(".")[1]) if version else 0


def state(specs: list[str], minor: int) -> str:
    # By default a server stays compatible with the release before it.
    spec = [
        spec
        for spec in specs
        if minor_of(setting(spec, "version")) <= minor and minor_of(setting(spec, "minCompatibilityVersion")) < minor
    ][-1]
    stage = setting(spec, "preRelease")
    if stage is None:
        raise SystemExit(f"a gate has no stage: {spec}")
    words = [stage.lower(), "on" if setting(spec, "default") == "true" else "off"]
    if setting(spec, "lockToDefault") == "true":
        words.append("locked")
    return " ".join(words)


def server_gates(root: Path) -> dict[str, list[str]]:
    # The list has the names of Go's constants, and a few gates are spelt otherwise.
    source = (root / "pkg/features/kube_features.go").read_text()
    names = dict(re.findall(r'(\w+) +featuregate\.Feature += "(\w+)"', source))
    gates = {}
    for entry in re.split(r"^- name: ", (root / LIST).read_text(), flags=re.MULTILINE)[1:]:
        constant, *specs = entry.split("\n  - ")
        constant = constant.split()[0]
        gates[names.get(constant, constant)] = specs
    return gates


def client_gates(root: Path) -> dict[str, list[str]]:
    """The server takes these too."""
    source = (root / "staging/src/k8s.io/client-go/features/known_features.go").read_text()
    table = source[source.index("\nvar default") :]
    parts = re.split(r"^\t(\w+): +", table, flags=re.MULTILINE)[1:]
    return {name: re.findall(r"\{[^{}]*Default[^{}]*\}", specs) for name, specs in zip(parts[::2], parts[1::2])}


def main() -> None:
    releases = {}
    for argument in sys.argv[1:]:
        version, folder = argument.split("=", 1)
        minor = minor_of(version)
        gates = server_gates(Path(folder)) | client_gates(Path(folder))
        releases[minor] = {name: state(specs, minor) for name, specs in gates.items()}
    rows = []
    for name in sorted(set().union(*releases.values())):
        columns, last = [name], None
        for minor, states in releases.items():
            now = states.get(name, last and "removed")
            if now != last:
                columns.append(f"{minor} {now}")
            last = now
        rows.append("\t".join(columns) + "\n")
    TABLE.write_text("".join(rows))


if __name__ == "__main__":
    main()
