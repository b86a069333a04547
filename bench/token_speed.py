#!/usr/bin/env python3
"""Times one token model alone beside NVIDIA's AISimulate, and takes the peak of its memory.

Targets: 20,000 requests of 1,024 and 128 tokens, at 10 a second, take at most a third of
AISimulate's time without its start-up, and a million take under 500 MB. Sofrito's time is the
whole command's, with its database and its report.

To get the baseline: pip install --only-binary :all: aisimulate
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import Cost, measure

REQUESTS, RATE, LEAST_RATIO, MOST_MB = 20_000, 10, 3, 500


def sofrito(requests: int, *flags: str) -> Cost:
    keys = (f"jobs={requests}", f"rate={RATE}", "chat.prompt_tokens=1024", "chat.output_tokens=128")
    return measure("run", "chat", *flags, *(f"--set={key}" for key in keys))


def aisimulate(program: str, requests: int) -> tuple[float, float]:
    """Gives its CPU time, and the time that it reports for the simulation itself."""
    config = {
        "traffic": {
            "source": {"type": "synthetic", "input_tokens": 1024, "output_tokens": 128},
            "load": {"type": "poisson", "requests_per_second": RATE},
            "stop": {"requests": requests},
        },
        "engine": {
            "mode": "aggregated",
            "model": "meta-llama/Meta-Llama-3.1-8B",
            "hardware": "h200_sxm",
            "backend": "vllm",
            "workers": {"aggregated": {}},
        },
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.yaml").write_text(json.dumps(config))
        before = os.times()
        subprocess.run(
            [program, "predict", "--config", "config.yaml", "--output-dir", "out"],
            cwd=folder,
            env={**os.environ, "HF_HUB_OFFLINE": "1"},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        after = os.times()
        report = json.loads(Path(folder, "out", "prediction.json").read_text())
    cpu_s = after.children_user + after.children_system
    return cpu_s - before.children_user - before.children_system, report["wall_time_ms"] / 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--aisimulate", default=shutil.which("aisimulate"), metavar="PROGRAM")
    program = parser.parse_args().aisimulate
    if not program:
        parser.error("aisimulate is not on the PATH; install it, or name it with --aisimulate")
    start_up_s, _ = aisimulate(program, 1)
    cpu_s, own_s = aisimulate(program, REQUESTS)
    baseline_s = min(cpu_s - start_up_s, own_s)
    print(f"AISimulate: {cpu_s - start_up_s:.2f} s CPU past its start-up, {own_s:.2f} s by its own")
    print(f"  clock; the lesser is {REQUESTS / RATE / baseline_s:.0f} times real time")
    met = True
    for flags in (["--policy=fifo", "--log=jobs"], ["--policy=streams"], []):
        seconds = sofrito(REQUESTS, *flags).cpu_s
        met &= baseline_s / seconds >= LEAST_RATIO
        name = " ".join(flags) or "the defaults"
        print(f"{name:26} {seconds:5.2f} s CPU, {baseline_s / seconds:4.1f} times as fast")
    million = sofrito(1_000_000, "--policy=fifo", "--log=jobs")
    met &= million.peak_mb < MOST_MB
    print(f"a million requests: {million.peak_mb:.0f} MB, {million.cpu_s:.1f} s CPU")
    print(f"{LEAST_RATIO} times as fast, and under {MOST_MB} MB: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
