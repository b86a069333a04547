"""Batches of a PyTorch model, from a program and from a server's clients, against its own graph."""

import csv
import runpy
import time

import pytest

from sofrito import Scheduler

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("there is no GPU", allow_module_level=True)

MODEL = """
import torch
from torch import nn

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolve, self.project = nn.Conv2d(3, 8, 3), nn.Linear(8 * 14 * 14, 10)

    def forward(self, image):
        features = self.convolve(image).relu()
        torch.cuda._sleep(CYCLES)
        return self.project(features.flatten(1)), features.amax((2, 3))

def build():
    torch.manual_seed(1)
    return Model(), torch.randn(1, 3, 16, 16)
"""

WORKLOAD = """
[model net]
torch = net.py:build
max_batch = 4
batch_delay = 100ms
grain = kernel
"""


def build(folder, cycles):
    (folder / "net.py").write_text(MODEL.replace("CYCLES", str(cycles)))
    return runpy.run_path(folder / "net.py")["build"]()


@torch.no_grad()
def own_graph_rows(module, images):
    """What the model's graph for this many jobs gives each of them."""
    batch, graph = torch.cat(images).cuda(), torch.cuda.CUDAGraph()
    module.eval().cuda()(batch)
    with torch.cuda.graph(graph):
        outputs = module(batch)
    graph.replay()
    return [[output[row : row + 1].cpu() for output in outputs] for row in range(len(images))]


def submit_image(client, image):
    job = client.acquire("net")
    torch.frombuffer(job.inputs[0], dtype=torch.float32).copy_(image.flatten())
    job.submit()
    return job


def assert_answer(job, expected):
    assert job.wait(20)
    for buffer, row in zip(job.outputs, expected, strict=True):
        assert torch.equal(torch.frombuffer(buffer, dtype=torch.float32), row.flatten())
    job.release()


def blocks_in(profile):
    lines = [line for line in profile.read_text().splitlines() if not line.startswith("#")]
    return sum(int(row["blocks"] or 0) for row in csv.DictReader(lines))


def test_each_future_gets_its_own_row(tmp_path):
    module, example = build(tmp_path, cycles=1000)
    batches = [[torch.randn_like(example) for _ in range(size)] for size in (4, 3, 1, 2, 4)]
    expected = [own_graph_rows(module, images) for images in batches]
    with Scheduler() as scheduler:
        model = scheduler.add("net", module, example, max_batch=4, batch_delay="100ms")
        scheduler.start()
        for images, rows in zip(batches, expected, strict=True):
            futures = [model.submit(image) for image in images]
            for future, row in zip(futures, rows, strict=True):
                for ours, own in zip(future.result(20), row, strict=True):
                    assert torch.equal(ours.cpu(), own)
    for size in 1, 64:
        model.save_profile(tmp_path / f"{size}.csv", batch=size)
    assert blocks_in(tmp_path / "64.csv") > blocks_in(tmp_path / "1.csv")


def test_each_client_gets_its_own_row_though_another_in_its_batch_dies(serve, python_m):
    module, example = build(python_m.folder, cycles=100_000_000)  # about 50 ms
    arguments = "--backend=gpu", "--policy=srpt:depth=1"
    server = serve(*arguments, command=python_m, workload=WORKLOAD)
    clients = [server.connect() for _ in range(4)]
    assert clients[0].models["net"].input_bytes == (example.nbytes,)
    for size, dying_row in (4, None), (2, None), (3, None), (4, 0), (4, 2):
        images = [torch.randn_like(example) for _ in range(size)]
        expected = own_graph_rows(module, images)
        jobs = [submit_image(*pair) for pair in zip(clients, images, strict=False)]
        if dying_row is not None:
            time.sleep(0.01)
            clients[dying_row].close()
            clients[dying_row] = server.connect()
        for row, job in enumerate(jobs):
            if row != dying_row:
                assert_answer(job, expected[row])
    run = server.stop()
    assert (run["execution"], run["done"], run["dropped"]) == ("real", 15, 2)
