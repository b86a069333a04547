#!/usr/bin/env python3
"""Has MLPerf's LoadGen search for the highest rate at which a server meets a p99 of 130 ms over
HTTP, in its Server scenario. This is a shortened, unofficial run: a trial lasts 12 s, not 600.

Target: that rate is within 15% of what `sofrito capacity` predicts from the server's profiles.
Usage: PYTHONPATH=build/python bench/loadgen.py [sim|gpu]
It needs `pip install mlcommons-loadgen`. On `gpu` the model is BERT-large, which needs PyTorch and
Transformers. No profile of that ships, so on `sim` it is DenseNet-121, with tensors of BERT's size.
"""

import json
import math
import re
import resource
import selectors
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import mlperf_loadgen as loadgen
from timing import SOFRITO

P99_MS, MOST_ERROR = 130, 0.15
TRIALS, TRIAL_SECONDS = 7, 12
MOST_CONNECTIONS = 1000  # a trial that needs more is far past its p99

WORKLOAD = """[workload]
arrivals = poisson
rate = 1000
jobs = 10000
policy = least-work
[model served]
"""
MODELS = {
    "gpu": f"torch = {Path(__file__).resolve().parent / 'bert_large.py'}:build\n"
    "max_batch = 32\nbatch_sizes = 1, 2, 4, 8, 16, 24, 32\n",
    "sim": "profile = densenet121\ninput = 1x384 int64\noutput = 1x384x2 float16\nmax_batch = 4\n",
}


def make_request(port: int) -> bytes:
    """One row of token ids, in binary."""
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/v2/models/served") as response:
        (tensor,) = json.load(response)["inputs"]
    tensor["shape"][0] = 1
    ids = b"".join(i.to_bytes(8, "little") for i in range(math.prod(tensor["shape"])))
    tensor["parameters"] = {"binary_data_size": len(ids)}
    body = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}})
    head = "POST /v2/models/served/infer HTTP/1.1\r\nHost: bench\r\n"
    head += f"Content-Length: {len(body) + len(ids)}\r\n"
    return f"{head}Inference-Header-Content-Length: {len(body)}\r\n\r\n{body}".encode() + ids


class Client:
    """Sends each query on an idle connection, and reads the responses on a thread of its own.

    An HTTP library in Python would be slower than the server.
    """

    def __init__(self, port: int, on_answer: Callable[[int], None]) -> None:
        self.request = make_request(port)
        self.on_answer = on_answer
        self.failures = 0
        self.queries: dict[socket.socket, int] = {}
        self.selector = selectors.DefaultSelector()
        self.connections = [
            socket.create_connection(("127.0.0.1", port)) for _ in range(MOST_CONNECTIONS)
        ]
        self.idle = self.connections.copy()
        for connection in self.connections:
            self.selector.register(connection, selectors.EVENT_READ, bytearray())
        threading.Thread(target=self.read_responses, daemon=True).start()

    def send(self, query: int) -> None:
        if not self.idle:
            self.failures += 1
            self.on_answer(query)
            return
        connection = self.idle.pop()
        self.queries[connection] = query
        connection.sendall(self.request)

    def read_responses(self) -> None:
        while True:
            for key, _ in self.selector.select():
                assert isinstance(key.fileobj, socket.socket)
                self.read(key.fileobj, key.data)

    def read(self, connection: socket.socket, response: bytearray) -> None:
        piece = b""
        with suppress(ConnectionError):
            piece = connection.recv(65536)
        response += piece
        head, blank_line, body = response.partition(b"\r\n\r\n")
        length = re.search(rb"\nContent-Length: (\d+)", head)
        if piece and not (blank_line and length and len(body) == int(length[1])):
            return
        query = self.queries.pop(connection, None)
        response.clear()
        if piece:
            self.idle.append(connection)
        else:
            self.selector.unregister(connection)
        if query is not None:
            self.failures += not head.startswith(b"HTTP/1.1 200")
            self.on_answer(query)


def peak_rate(client: Client) -> float:
    """The throughput with 128 queries always under way."""
    answered = threading.Semaphore(128)
    client.on_answer = lambda query: answered.release()
    start, sent = time.monotonic(), 0
    while time.monotonic() < start + 3:
        answered.acquire()
        client.send(0)
        sent += 1
    for _ in range(128):
        answered.acquire()
    return sent / (time.monotonic() - start)


def is_valid(client: Client, rate: float, folder: Path) -> bool:
    """LoadGen's own verdict on one trial, in which no query may be refused."""
    settings, logs = loadgen.TestSettings(), loadgen.LogSettings()
    settings.scenario, settings.mode = loadgen.TestScenario.Server, loadgen.TestMode.PerformanceOnly
    settings.server_target_qps = rate
    settings.server_target_latency_ns = P99_MS * 10**6
    settings.server_target_latency_percentile = 0.99
    settings.min_duration_ms = TRIAL_SECONDS * 1000
    logs.log_output.outdir, logs.enable_trace = str(folder), False

    def issue(samples: list[Any]) -> None:
        for sample in samples:
            client.send(sample.id)

    def complete(query: int) -> None:
        loadgen.QuerySamplesComplete([loadgen.QuerySampleResponse(query, 0, 0)])

    client.on_answer, client.failures = complete, 0
    system = loadgen.ConstructSUT(issue, lambda: None)
    library = loadgen.ConstructQSL(1, 1, lambda samples: None, lambda samples: None)
    loadgen.StartTestWithLogSettings(system, library, settings, logs)
    loadgen.DestroyQSL(library)
    loadgen.DestroySUT(system)

    lines = (folder / "mlperf_log_detail.txt").read_text().splitlines()
    log = {x["key"]: x["value"] for x in (json.loads(line.partition(" ")[2]) for line in lines)}
    verdict = log["result_validity"] if client.failures == 0 else f"{client.failures} refused"
    p99_ms = log["result_99.00_percentile_latency_ns"] / 1e6
    print(f"{rate:7.0f} queries/s: p99 {p99_ms:7.1f} ms, {verdict}", flush=True)
    return verdict == "VALID"


def search(port: int, folder: Path) -> float:
    """It bisects, and knows nothing of the prediction."""
    client = Client(port, lambda query: None)
    peak = peak_rate(client)
    print(f"{peak:7.0f} queries/s at the peak", flush=True)
    low, high = 0.0, 1.2 * peak
    for _ in range(TRIALS):
        rate = (low + high) / 2
        low, high = (rate, high) if is_valid(client, rate, folder) else (low, rate)
    return low


@contextmanager
def serving(backend: str, folder: Path) -> Iterator[int]:
    """Gives the port, and leaves the run in served.db and served.json."""
    program = [sys.executable, "-m", "sofrito"] if backend == "gpu" else [str(SOFRITO)]
    command = [*program, "serve", f"{folder}/bench.ini", "--backend", backend, "--http=0"]
    command += ["--http-idle=1h", "--log=jobs", f"--db={folder}/served.db", "--json"]
    with (
        (folder / "served.json").open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, text=True) as server,
    ):
        assert server.stderr
        try:
            while not (ready := re.match(r"Serving \S+:(\d+)", line := server.stderr.readline())):
                if not line:
                    sys.exit("the server did not start")
                sys.stderr.write(line)
            yield int(ready[1])
        finally:
            server.terminate()
            sys.stderr.writelines(line for line in server.stderr if not line.startswith("Next:"))


def predict(folder: Path) -> float:
    device = json.loads((folder / "served.json").read_text())["device"]
    command = [str(SOFRITO), "capacity", f"{folder}/bench.ini", f"--slo=p99<{P99_MS}ms", "--json"]
    command += [f"--device={device}", f"--set=served.profile={folder}/served.db"]
    found = json.loads(subprocess.check_output([*command, f"--db={folder}/predicted.db"]))
    return float(found[0]["capacity"])


def main() -> int:
    backend = sys.argv[1] if len(sys.argv) > 1 else "sim"
    if backend not in MODELS:
        sys.exit(__doc__)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "bench.ini").write_text(WORKLOAD + MODELS[backend])
        with serving(backend, folder) as port:
            found = search(port, folder)
        predicted = predict(folder)
    error = found / predicted - 1
    print(f"LoadGen finds {found:.0f} queries/s; capacity predicts {predicted:.0f}: {error:+.1%}")
    return abs(error) > MOST_ERROR


if __name__ == "__main__":
    sys.exit(main())
