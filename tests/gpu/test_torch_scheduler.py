"""Real PyTorch models under sofrito.Scheduler, against their own CUDA graphs."""

import concurrent.futures
import contextlib
import functools
import gc
import json
import os
import sqlite3
import subprocess
from pathlib import Path

import pytest
from conftest import PROGRAM
from support.torch_models import own_graph_outputs, tensors_of, transformer, vision_model

from sofrito import CaptureError, Error, Scheduler

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("there is no GPU", allow_module_level=True)

VISION = {
    "mobilenet_v2": ("mobilenet_v2", 1, 224, torch.float32),
    "densenet121": ("densenet121", 1, 224, torch.float32),
    "googlenet": ("googlenet", 1, 224, torch.float32),
    "inception_v3": ("inception_v3", 1, 299, torch.float32),
    "resnet18": ("resnet18", 1, 224, torch.float32),
    "resnet34": ("resnet34", 1, 224, torch.float32),
    "resnet50": ("resnet50", 1, 224, torch.float32),
    "squeezenet1_1": ("squeezenet1_1", 1, 224, torch.float32),
    "resnet50_b32_half": ("resnet50", 32, 224, torch.float16),
    "vit_b16_b8_half": ("vit_b_16", 8, 224, torch.float16),
}
JOBS_PER_MODEL = 16
POLICIES = [
    policy["name"]
    for policy in json.loads(subprocess.check_output([PROGRAM, "list", "policies", "--json"]))
]


@functools.cache
def reference(name):
    """A module, different inputs for each job, and what its own graph makes of them."""
    module, draw = transformer() if name == "bert" else vision_model(*VISION[name])
    inputs = [draw() for _ in range(JOBS_PER_MODEL)]
    expected = own_graph_outputs(module, inputs)
    assert not torch.equal(expected[0][0], expected[1][0]), name
    assert all(part.isfinite().all() for part in expected[0]), name
    return module, inputs, expected


@pytest.mark.parametrize("policy", POLICIES)
def test_outputs_equal_the_models_own_graphs_under_every_policy(policy):
    names = [*VISION, "bert"]
    with Scheduler(policy) as scheduler, concurrent.futures.ThreadPoolExecutor(4) as threads:
        models = {}
        for priority, name in enumerate(names):
            module, inputs, _ = reference(name)
            models[name] = scheduler.add(
                name, module, inputs[0], replicas=3, priority=priority, deadline="1min"
            )
        scheduler.start()
        jobs = [(name, job) for job in range(JOBS_PER_MODEL) for name in names]
        futures = list(threads.map(lambda j: models[j[0]].submit(reference(j[0])[1][j[1]]), jobs))
        outputs = [tensors_of(future.result(timeout=60)) for future in futures]
    wrong = [
        (name, job)
        for (name, job), output in zip(jobs, outputs, strict=True)
        if not all(map(torch.equal, output, reference(name)[2][job]))
    ]
    assert wrong == []


def test_more_replicas_than_pytorch_has_streams_keep_their_workspaces_apart():
    # A long inner dimension makes cuBLAS split the sum, through its workspace.
    module = torch.nn.Linear(1 << 16, 64).cuda().half()
    inputs = [torch.randn(64, 1 << 16, device="cuda").half() for _ in range(200)]
    expected = own_graph_outputs(module, inputs)
    with Scheduler("streams") as scheduler:
        model = scheduler.add("wide", module, inputs[0], replicas=40)
        scheduler.start()
        busy = torch.cuda.Stream()
        with torch.cuda.stream(busy):
            torch.cuda._sleep(200_000_000)  # holds the jobs back, so that all start at once
            futures = [model.submit(tensor) for tensor in inputs]
    assert all(torch.equal(f.result(), e[0]) for f, e in zip(futures, expected, strict=True))


def test_arguments_may_be_nested_strided_or_on_the_host():
    def function(pair, *, scale):
        return {"sum": (pair[0] + pair[1]) * scale, "turned": pair[0].t(), "none": None}

    a, b = torch.randn(4, 4), torch.randn(4, 4, device="cuda").t()
    with Scheduler() as scheduler:
        model = scheduler.add("f", function, {"pair": [a, a], "scale": 2})
        result = model.submit(scale=2, pair=[a, b]).result(timeout=60)
        assert torch.equal(result["sum"], (a.cuda() + b) * 2)
        assert torch.equal(result["turned"].cpu(), a.t()) and result["none"] is None
        with pytest.raises(ValueError, match=r"input 1 is \(2, 4\)"):
            model.submit(scale=2, pair=[a, b[:2]])
        with pytest.raises(TypeError):
            model.submit(scale=3, pair=[a, b])


class Counting(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x):
        return x + self.calls.add_(1)


@pytest.mark.parametrize(
    ("module", "reason"),
    [
        (lambda x: x * x.sum().item(), "reading a tensor on the host"),
        (lambda x: x + torch.rand_like(x), "random numbers"),
        (lambda x: object(), "of type object"),
        (Counting(), "writes to calls"),
        (torch.nn.Linear(3, 3), "RuntimeError"),
    ],
)
def test_a_model_that_cannot_be_captured_is_named_and_harms_no_other(module, reason):
    with Scheduler() as scheduler:
        with pytest.raises(CaptureError, match=f'model "bad" cannot be captured: .*{reason}'):
            scheduler.add("bad", module, torch.ones(4))
        x = torch.randn(4, device="cuda")
        good = scheduler.add("good", torch.nn.ReLU(), x)
        assert torch.equal(good.submit(x).result(timeout=60), x.relu())


def test_running_out_of_memory_says_how_many_replicas_fit():
    gib = 1 << 30
    gc.collect()
    torch.cuda.empty_cache()
    limit = torch.cuda.memory_reserved() + 5.5 * gib
    torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info()[1])
    try:
        with pytest.raises(CaptureError, match="out of GPU memory: [45] of its 8 replicas fit"):
            Scheduler().add("big", lambda x: x.repeat(gib // 4)[:1].clone(), torch.ones(1))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def test_a_saved_profile_simulates(sofrito):
    module, inputs, _ = reference("resnet18")
    with Scheduler() as scheduler:
        model = scheduler.add("mine", module, inputs[0], replicas=1)
        model.save_profile(sofrito.folder / "mine.csv")
        model.submit(inputs[0])
        with pytest.raises(Error, match="before the first job"):
            model.save_profile(sofrito.folder / "late.csv")
    latency_us = {}
    for profile in ["mine.csv", "resnet18"]:
        (sofrito.folder / "w.ini").write_text(
            f"[workload]\nclients = 1\njobs = 5\n[model m]\nprofile = {profile}\n"
        )
        latency_us[profile] = sofrito.json("run", "w.ini")["latency_us"]["mean"]
    assert 0.5 < latency_us["mine.csv"] / latency_us["resnet18"] < 4


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_100_000_jobs_lose_no_job_or_log_row_and_memory_stays_flat(tmp_path):
    jobs, batch = 100_000, 1000
    numbers = torch.arange(jobs, device="cuda", dtype=torch.float32)
    memory = []
    with Scheduler("srpt:grain=kernel", database=tmp_path / "run.db", log="slices") as scheduler:
        model = scheduler.add("f", lambda x: x * 2 + 1, numbers[:1])
        for first in range(0, jobs, batch):
            part = numbers[first : first + batch]
            futures = [model.submit(x) for x in part.split(1)]
            assert torch.equal(torch.cat([f.result(timeout=60) for f in futures]), part * 2 + 1)
            memory.append((resident_bytes(), torch.cuda.memory_reserved()))
    for early, late in zip(memory[20], memory[-1], strict=True):
        assert late - early < 16e6
    with contextlib.closing(sqlite3.connect(tmp_path / "run.db")) as database:
        done = "SELECT count(DISTINCT job) FROM jobs WHERE outcome = 'done'"
        assert database.execute(done).fetchone() == (jobs,)
        assert database.execute("SELECT count(*) FROM slices").fetchone() == (2 * jobs,)
