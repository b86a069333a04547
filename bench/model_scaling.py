#!/usr/bin/env python3
"""Runs workloads of many models, and shows how the time from loading to the report grows.

Each model has two jobs, and the policy is one whose decisions do not visit every model.
Target: ten times the models cost at most 15 times the time.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from timing import measure

FEW, MOST_RATIO, JOBS_EACH = 400, 15, 2


def sections(count: int, keys: str) -> str:
    return "".join(f"[model m{i}]\nblock_time = {10 + i % 50}us\n{keys}\n" for i in range(count))


def shared(count: int, folder: Path) -> str:
    return f"[workload]\nrate = 1000\njobs = {JOBS_EACH * count}\n" + sections(count, "")


def own(count: int, folder: Path) -> str:
    return sections(count, f"rate = {1000 / count}\njobs = {JOBS_EACH}")


def logged(count: int, folder: Path) -> str:
    rows = (f"{1000 * job},m{job % count}\n" for job in range(JOBS_EACH * count))
    (folder / "log.csv").write_text("arrival_us,model\n" + "".join(rows))
    return "[workload]\narrivals = log.csv\n" + sections(count, "")


def stepped(count: int, folder: Path) -> str:
    head = f"[workload]\nrate = 1000\njobs = {JOBS_EACH * count}\n"
    return head + sections(count, "steps = geometric(3)")


Workload = Callable[[int, Path], str]

CASES: list[tuple[str, Workload, str]] = [
    ("shared arrivals", shared, "run"),
    ("arrivals of their own", own, "run"),
    ("named by a log", logged, "run"),
    ("with steps", stepped, "run"),
    ("in batches", shared, "run --set *.max_batch=4"),
    ("as JSON, with a verdict", shared, "run --json --slo p50<1s"),
    ("in a sweep", shared, "sweep --policy fifo --policy streams:*.replicas=1 --seeds 2"),
]


def cpu_s(workload: Workload, count: int, command: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "many.ini"
        path.write_text(workload(count, Path(folder)))
        return min(measure(*command.split(), str(path)).cpu_s for _ in range(2))


def main() -> int:
    print(f"{'models':24} {FEW:>12,} {10 * FEW:>12,} {'ratio':>6}")
    met = True
    for name, workload, command in CASES:
        few, many = cpu_s(workload, FEW, command), cpu_s(workload, 10 * FEW, command)
        met &= many / few <= MOST_RATIO
        print(f"{name:24} {few:6.2f} s CPU {many:6.2f} s CPU {many / few:6.1f}", flush=True)
    print(f"a ratio of at most {MOST_RATIO}: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
