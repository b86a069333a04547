"""`python3 -m sofrito` on `torch =` models."""

import contextlib
import json
import sqlite3
import subprocess
import sys

import pytest

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("there is no GPU", allow_module_level=True)

MODELS = """
import torch

def mlp():
    print("building")
    return torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU()), torch.ones(8, 64)

def peeking():
    return (lambda x: x * x.sum().item()), torch.ones(4)
"""


@pytest.fixture
def workload(sofrito):
    (sofrito.folder / "models.py").write_text(MODELS)
    (sofrito.folder / "w.ini").write_text(
        "[workload]\nrate = 2000\njobs = 200\n[model mlp]\ntorch = models.py:mlp\n"
    )
    return "w.ini"


def query(sofrito, sql):
    with contextlib.closing(sqlite3.connect(sofrito.folder / "sofrito.db")) as database:
        return database.execute(sql).fetchall()


def test_a_sweep_captures_once_and_its_database_then_simulates(sofrito, python_m, workload):
    done = python_m(
        *("sweep", workload, "--backend", "gpu", "--policy", "fifo", "--policy", "srpt"),
        *("--vary", "mlp.replicas=2,4", "--json"),
    )
    assert done.stderr.count("building") == 1
    assert [run["jobs"] for run in json.loads(done.stdout)] == [200] * 4
    assert query(sofrito, "SELECT DISTINCT execution FROM runs") == [("real",)]
    simulated = sofrito.json("run", workload, "--set", "mlp.profile=sofrito.db", "--db", "sim.db")
    assert simulated["jobs"] == 200


def test_later_commands_in_a_process_reuse_its_profiles_under_any_cuts(sofrito, python_m, workload):
    script = f"""
from sofrito._command import call
for policy in ["fifo", "fifo", "fifo:grain=kernel", "streams", "fifo"]:
    assert call(["run", "{workload}", "--backend", "gpu", "--policy", policy]) == 0
"""
    subprocess.run([sys.executable, "-c", script], cwd=sofrito.folder, check=True)
    times = query(sofrito, "SELECT group_concat(duration_ns || confined) FROM stages GROUP BY run")
    assert times == [times[0]] * 5 and "beside_copy" in times[0][0]


def test_a_model_that_cannot_be_captured_is_named_with_its_place(python_m, workload):
    peeking = "mlp.torch=models.py:peeking"
    done = python_m("run", workload, "--backend", "gpu", "--set", peeking, status=2)
    assert 'model "mlp" cannot be captured: it does what a CUDA graph cannot' in done.stderr
