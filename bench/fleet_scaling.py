#!/usr/bin/env python3
"""Simulates fleets of 10 and 100 GPUs, with the same load and the same jobs for each GPU.

Target: 100 GPUs take at most 12 times as long as 10.
"""

import sys

from timing import measure

# Each example's jobs per second, and jobs, for each GPU.
CASES = (("short-long", 2000, 3000), ("light", 2500, 400), ("batched", 7000, 600))
ROUTES = ("least-loaded", "round-robin")
REPEATS, MOST_RATIO = 3, 12


def cpu_s(example: str, route: str, gpus: int, rate: int, jobs: int) -> float:
    keys = (f"gpus={gpus}", f"route={route}", f"rate={rate * gpus}", f"jobs={jobs * gpus}")
    return measure("run", example, "--log", "jobs", *(f"--set={key}" for key in keys)).cpu_s


def main() -> int:
    print(f"{'example':12} {'route':13} {'10 GPUs':>12} {'100 GPUs':>12} {'ratio':>6}")
    met = True
    for example, rate, jobs in CASES:
        for route in ROUTES:
            few, many = (
                min(cpu_s(example, route, gpus, rate, jobs) for _ in range(REPEATS))
                for gpus in (10, 100)
            )
            met &= many <= MOST_RATIO * few
            print(
                f"{example:12} {route:13} {few:6.2f} s CPU {many:6.2f} s CPU {many / few:6.1f}",
                flush=True,
            )
    print(f"a ratio of at most {MOST_RATIO}: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
