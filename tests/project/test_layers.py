"""Folders and files depend on each other in one direction only."""

import re
from collections import Counter
from itertools import combinations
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

# Inside a layer, what each folder may include besides itself. A sub-folder that is not listed may
# include the top of its layer, and no other sub-folder.
INNER_USES = {
    "traces": ["traces/readers", "traces/text", "traces/timeline"],
    "traces/readers": ["traces", "traces/text"],
    "traces/text": [],
    "traces/timeline": ["traces", "traces/text"],
    "policies/core": ["policies/load"],
    "policies/load": [],
    "analysis/report": ["analysis", "analysis/plot"],
    "testbed/calibration": ["testbed/run"],
    "testbed/check": ["testbed/run", "testbed/sweep"],
    "testbed/import": ["testbed/run"],
    "testbed/objectives": ["testbed/run", "testbed/sweep"],
    "testbed/plan": ["testbed/run", "testbed/sweep", "testbed/objectives"],
    "testbed/sweep": ["testbed/run"],
    "serve": ["serve/http", "serve/shm"],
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


def folder_of(path):
    """Its layer, or the sub-folder of the layer that it lies in at any depth."""
    return "/".join(path.parent.parts[:2])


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
    assert not offences, "\n".join(offences)


def test_the_backend_interface_knows_only_devices_and_profiles():
    folders = {header.split("/")[0] for header in includes(ROOT / BACKEND_INTERFACE)}
    assert folders <= {"base", "devices", "traces", "database"}


def test_policies_and_public_headers_include_no_private_header():
    for path in [*(ROOT / "policies").glob("*.c"), *sources("include")]:
        shared_by_policies = {f"policies/{own.name}" for own in (ROOT / "policies").glob("*.h")}
        assert set(includes(path)) <= shared_by_policies, path


def test_each_sub_folder_includes_only_its_listed_neighbours():
    offences = []
    for layer in USES:
        for path in sources(layer):
            folder = folder_of(path.relative_to(ROOT))
            allowed = [folder, *INNER_USES.get(folder, [layer])]
            offences += [
                f"{path.relative_to(ROOT)} includes {header}"
                for header in includes(path)
                if header.startswith(f"{layer}/") and folder_of(Path(header)) not in allowed
            ]
    assert not offences, "\n".join(offences)


def test_testbed_has_a_folder_for_each_job_and_no_loose_source():
    assert [path.name for path in sources("testbed") if path.parent.name == "testbed"] == []


def test_only_database_has_sql_on_the_run_database():
    schema = (ROOT / "database" / "schema.c").read_text()
    tables = set(re.findall(r'"(\w+_rows)"', schema))
    assert "job_rows" in tables
    sql = re.compile(rf"database/sql\.h|(FROM|JOIN|INTO|UPDATE) ({'|'.join(tables)})\b")
    others = [path for layer in USES if layer != "database" for path in sources(layer)]
    assert [path for path in others if sql.search(path.read_text())] == []
    # Nsight Systems exports SQLite files of its own.
    users = [path.name for path in others if "sqlite3.h" in path.read_text()]
    assert users == ["nsys_sqlite.c"]


def test_no_two_files_call_each_other():
    paths = [path for layer in USES for path in sources(layer) if path.suffix == ".c"]
    code = {path: re.sub(r"//.*", "", path.read_text()) for path in paths}
    definition = re.compile(
        r"^(?!static|typedef)(?:\w[^(=;\n]*[ *])?(sf_\w+)\([^;{]*\{", re.MULTILINE
    )
    defines = {path: set(definition.findall(text)) for path, text in code.items()}
    names = {
        path: set(re.findall(r"\bsf_\w+", text)) - defines[path] for path, text in code.items()
    }
    assert "sf_database_open" in defines[ROOT / "database" / "database.c"]
    offences = [
        f"{a.relative_to(ROOT)} and {b.relative_to(ROOT)}"
        for a, b in combinations(sorted(paths), 2)
        if names[a] & defines[b] and names[b] & defines[a]
    ]
    assert not offences, "\n".join(offences)


def test_each_type_name_has_one_meaning():
    tag = re.compile(r"^(?:typedef )?(?:struct|enum|union) (sf_\w+) \{", re.MULTILINE)
    paths = [path for layer in [*USES, "include"] for path in sources(layer)]
    counts = Counter(name for path in paths for name in tag.findall(path.read_text()))
    assert counts["sf_submission"] > 0
    assert [name for name, count in counts.items() if count > 1] == []
