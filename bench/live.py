"""Runs Sofrito's command line in this process, so that each model is captured only once."""

import json
import os
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from sofrito._command import call


@contextmanager
def collected(stream: TextIO) -> Iterator[list[str]]:
    """Diverts a stream, for C code too. The list has its lines afterwards."""
    lines: list[str] = []
    stream.flush()
    original = os.dup(stream.fileno())
    with tempfile.TemporaryFile("w+") as file:
        os.dup2(file.fileno(), stream.fileno())
        try:
            yield lines
        finally:
            stream.flush()
            os.dup2(original, stream.fileno())
            os.close(original)
            file.seek(0)
            lines += file


def json_of(arguments: list[str]) -> Any:
    """What a command with --json prints. It exits if the command fails."""
    status = 1
    remarks: list[str] = []
    try:
        with collected(sys.stdout) as output, collected(sys.stderr) as remarks:
            status = call(arguments)
    finally:
        sys.stderr.writelines(line for line in remarks if status or line.startswith("warning"))
    if status != 0:
        sys.exit(status)
    return json.loads("".join(output))


@dataclass
class Runner:
    backend: str
    device: str
    database: Path

    def run(self, workload: str, policy: str, keys: dict[str, object]) -> Any:
        """The run's JSON."""
        arguments = ["run", workload, "--backend", self.backend, "--policy", policy, "--json"]
        arguments += ["--device", self.device, "--log", "jobs", "--db", str(self.database)]
        arguments += [f"--set={key}={value}" for key, value in keys.items()]
        return json_of(arguments)

    def save_arrivals(self, run: Any, model: str, path: Path) -> None:
        """Writes one model's arrivals in a run as an arrival trace."""
        with closing(sqlite3.connect(self.database)) as database:
            query = "SELECT arrival_ns FROM jobs WHERE run = ? AND model = ? ORDER BY job"
            rows = database.execute(query, (run["run"], model))
            path.write_text("arrival_ns,model\n" + "".join(f"{ns},{model}\n" for (ns,) in rows))
