"""Starts servers for the tests, and stops them."""

import itertools
import json
import os
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager
from pathlib import Path

from sofrito.client import Client

WORKLOAD = """
[workload]
arrivals = poisson
rate = 500
jobs = 100
[model quick]
block_time = 20us
input = 1x3x8x8 float16, 5 int64
output = 1x10
[model medium]
kernels = 5
block_time = 1ms
[model slow]
kernels = 10
block_time = 30ms
share = 0.000001
[model endless]
kernels = 1000
block_time = 20ms
grain = kernel
share = 0.000001
"""

STEPPED = """
[workload]
arrivals = poisson
rate = 200
jobs = 20
[model chat]
profile.prefill.128 = squeezenet1_1
profile.prefill.512 = resnet50
profile.decode = resnet18
steps = prefill(100), decode*3
"""

NEVER = """
#include <sofrito/policy.h>
static sf_decision pick(void *state, const sf_host *host) { return (sf_decision){SF_WAIT}; }
SF_POLICY(never, .summary = "waits", .pick = pick)
"""

_numbers = itertools.count()


def eventually(condition, seconds=20):
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.02)
    return value


def new_name():
    return f"test-{os.getpid()}-{next(_numbers)}"


class Server:
    def __init__(self, sofrito, *arguments, name=None, workload=WORKLOAD, **options):
        self.name = name or new_name()
        self.database = sofrito.folder / "served.db"
        (sofrito.folder / "served.ini").write_text(workload)
        command = [*sofrito.launcher, "serve", "served.ini", "--name", self.name, "--json"]
        command += ["--db", self.database, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = subprocess.Popen(command, cwd=sofrito.folder, text=True, **pipes, **options)
        self.said = ""
        while "Serving" not in self.said:
            line = self.process.stderr.readline()
            assert line, self.said
            self.said += line
        self.proc = Path(f"/proc/{self.process.pid}")

    def connect(self, queue_size=16):
        return Client(self.name, queue_size)

    @contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            os.waitpid(self.process.pid, os.WUNTRACED)
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def end(self, status=0):
        """Waits for it to exit, and gives its run."""
        output, errors = self.process.communicate(timeout=60)
        self.said += errors
        assert self.process.returncode == status, self.said
        return json.loads(output) if status == 0 else None

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.end()

    def kill(self):
        self.process.kill()
        if not self.process.stdout.closed:
            self.said += self.process.communicate()[1]
        assert "Sanitizer" not in self.said and "runtime error" not in self.said, self.said

    def rows(self, query):
        with closing(sqlite3.connect(self.database)) as database:
            return database.execute(query).fetchall()

    def clients(self):
        """How many clients' memory it has mapped."""
        return (self.proc / "maps").read_text().count("memfd:sofrito")

    def files(self):
        return len(list((self.proc / "fd").iterdir()))


def submit(client, model):
    job = client.acquire(model)
    job.submit()
    return job


def assert_serves(server):
    with server.connect() as client:
        assert submit(client, "quick").wait(20)
