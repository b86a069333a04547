#!/usr/bin/env python3
"""Sets `sofrito plan` beside an exhaustive search, on small seeded problems of two models.

The exhaustive search tries every placement, policy and order of priorities on one GPU fewer than
the plan has. That covers still fewer, since a placement may leave GPUs empty.
Targets: it finds nothing in at least 19 of 20 problems, and every plan passes its check.
Usage: plan_quality.py [FIRST_SEED]
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from timing import SOFRITO

PROBLEMS, LEAST_MATCHED, SEEDS = 20, 19, 4
POLICIES = ("least-work", "priority", "streams", "srpt", "fifo")


def make_problem(seed: int) -> tuple[str, list[str]]:
    """A workload, with its batches and replicas fixed, and its objectives."""
    draw = random.Random(seed)
    text, objectives, work_us = "", [], 0.0
    share = draw.uniform(0.35, 0.65)
    for name, part, most_kernels in (("a", share, 3), ("b", 1 - share, 12)):
        kernels, block_us = draw.randint(1, most_kernels), draw.choice((50, 100, 200))
        blocks = draw.choice((528, 1056))
        text += (
            f"[model {name}]\nshare = {part:.2f}\nkernels = {kernels}\nblocks = {blocks}\n"
            f"block_time = {block_us}us\nmax_batch = 1\nreplicas = 4\n"
        )
        work_us += part * kernels * block_us * blocks / 1056
        statistic, slack = draw.choice((("mean", (1.3, 3.0)), ("p90", (2.0, 6.0))))
        objectives += [
            f"--slo={name}.{statistic}<{kernels * block_us * draw.uniform(*slack):.0f}us"
        ]
    rate = draw.uniform(0.5, 2.5) / work_us * 1e6
    return f"[workload]\narrivals = poisson\nrate = {rate:.0f}\njobs = 1000\n{text}", objectives


def ask(folder: str, *arguments: str) -> Any:
    command = [str(SOFRITO), *arguments, "--device=ideal", "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 3):
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def passes_every_seed(folder: str, *arguments: str) -> bool:
    runs = ask(folder, "sweep", *arguments, f"--seeds={SEEDS}")
    return all(run["verdict"] == "pass" for run in runs)


def any_passes(folder: str, gpus: int, objectives: list[str]) -> bool:
    """Up to the GPUs' order, `a` is on some of the first, and `b` on some of the last."""
    runs = ask(
        folder,
        "sweep",
        "w.ini",
        *objectives,
        *(f"--policy={policy}" for policy in POLICIES),
        f"--set=gpus={gpus}",
        "--vary=a.priority=-1,0,1",
        "--vary=a.on=" + ",".join(f"0-{last}" for last in range(gpus)),
        "--vary=b.on=" + ",".join(f"{first}-{gpus - 1}" for first in range(gpus)),
    )
    return any(
        passes_every_seed(
            folder,
            "w.ini",
            *objectives,
            f"--policy={run['policy']}",
            f"--set=gpus={gpus}",
            *(f"--set={key}={value}" for key, value in run["varied"].items()),
        )
        for run in runs
        if run["verdict"] == "pass"
    )


def main() -> int:
    first = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    matched = sound = 0
    print("problem  GPUs  streams  apart  policy      check  with fewer")
    for seed in range(first, first + PROBLEMS):
        with tempfile.TemporaryDirectory() as folder:
            text, objectives = make_problem(seed)
            Path(folder, "w.ini").write_text(text)
            plan = ask(folder, "plan", "w.ini", *objectives, "-o", "p.ini")
            passes = passes_every_seed(folder, "p.ini", *objectives)
            beaten = plan["gpus"] > 1 and any_passes(folder, plan["gpus"] - 1, objectives)
        matched += not beaten
        sound += passes
        print(
            f"{seed:7} {plan['gpus']:5} {plan['streams_gpus']:8} {plan['dedicated_gpus']:6}"
            f"  {plan['policy']:11} {'pass' if passes else 'FAIL':6}",
            "FOUND" if beaten else "none",
            flush=True,
        )
    met = matched >= LEAST_MATCHED and sound == PROBLEMS
    print(f"as few GPUs in {matched} of {PROBLEMS}, and {sound} pass: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
