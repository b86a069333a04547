"""Each folder includes only the folders below it."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BACKEND_INTERFACE = "policies/core/backend.h"

USES = {
    "base": [],
    "devices": ["base"],
    "traces": ["base"],
    "database": ["traces", "devices"],
    "workloads": ["database", "devices"],
    "policies": ["workloads"],
    "sim": ["database", "devices"],
    "gpu_backend": ["database", "devices"],
    "analysis": ["database"],
    "testbed": ["policies", "sim", "gpu_backend", "analysis"],
    "client": ["base"],
    "serve": ["testbed", "client"],
    "cli": ["serve"],
    "python": ["cli"],
}


def reachable(layer):
    return {layer}.union(*map(reachable, USES[layer]))


def includes(path):
    """The project's private headers that a file includes."""
    found = re.findall(r'^\s*#\s*include\s*["<]([^">]+)', path.read_text(), re.MULTILINE)
    return [name for name in found if name.split("/")[0] in [*USES, "..", "tests", "bench"]]


def sources(folder):
    paths = (ROOT / folder).rglob("*")
    found = [path for path in paths if path.suffix in (".c", ".h", ".cu", ".cuh")]
    assert found or folder == "python"
    return found


def is_allowed(layer, header):
    if header == BACKEND_INTERFACE and layer in ("sim", "gpu_backend"):
        return True
    return header.split("/")[0] in reachable(layer)


def test_each_folder_includes_only_those_below_it():
    offences = [
        f"{path.relative_to(ROOT)} includes {header}"
        for layer in USES
        for path in sources(layer)
        for header in includes(path)
        if not is_allowed(layer, header)
    ]
    assert offences == []


def test_the_backend_interface_knows_only_devices_and_profiles():
    folders = {header.split("/")[0] for header in includes(ROOT / BACKEND_INTERFACE)}
    assert folders <= {"base", "devices", "traces", "database"}


def test_policies_and_public_headers_include_no_private_header():
    for path in [*(ROOT / "policies").glob("*.c"), *sources("include")]:
        shared_by_policies = {f"policies/{own.name}" for own in (ROOT / "policies").glob("*.h")}
        assert set(includes(path)) <= shared_by_policies, path
