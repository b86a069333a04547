"""Times the built command, for the benchmarks beside this file."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SOFRITO = Path(os.environ.get("SOFRITO", Path(__file__).parent.parent / "build" / "sofrito"))


@dataclass
class Cost:
    wall_s: float
    cpu_s: float  # with its workers'
    peak_mb: float  # of its largest process


def measure(*arguments: str, program: Path = SOFRITO) -> Cost:
    """Runs a command that makes runs, on a new database."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as errors:
        command = [str(program), *arguments, "--db", f"{folder}/bench.db"]
        start = time.monotonic()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall_s = time.monotonic() - start
        if process.returncode != 0:
            errors.seek(0)
            sys.exit(errors.read())
    return Cost(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
