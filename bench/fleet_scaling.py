#!/usr/bin/env python3
"""Simulates fleets of 10 and 100 GPUs, with the same load and the same jobs for each GPU.

Target: 100 GPUs take at most 12 times as long as 10.
"""

import statistics
import sys

from timing import measure

# An example, with the jobs per second and the jobs of each GPU. The last is an overload.
CASES = (
    ("short-long", 1000, 2000),
    ("light", 2500, 300),
    ("batched", 7000, 400),
    ("short-long", 2000, 1000),
)
REPEATS, MOST_RATIO = 3, 12


def cpu_s(example: str, gpus: int, rate: int, jobs: int) -> float:
    keys = (f"gpus={gpus}", f"rate={rate * gpus}", f"jobs={jobs * gpus}")
    return measure("run", example, "--log", "jobs", *(f"--set={key}" for key in keys)).cpu_s


def main() -> int:
    print(f"{'example':12} {'jobs/s':>6} {'10 GPUs':>12} {'100 GPUs':>12} {'ratio':>6}")
    met = True
    for example, rate, jobs in CASES:
        pairs = [[cpu_s(example, gpus, rate, jobs) for gpus in (10, 100)] for _ in range(REPEATS)]
        few, many = (statistics.median(times) for times in zip(*pairs, strict=True))
        met &= many <= MOST_RATIO * few
        print(f"{example:12} {rate:6} {few:6.2f} s CPU {many:6.2f} s CPU {many / few:6.1f}")
    print(f"a ratio of at most {MOST_RATIO}: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
