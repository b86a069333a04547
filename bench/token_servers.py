#!/usr/bin/env python3
"""Simulates recorded vLLM servers from their step costs and arrivals alone, beside the targets.

Each folder of RECORDINGS holds one server's step_costs.csv, and its requests.jsonl.gz with
arrival_us, input_length, output_length, hash_ids, first_token_us and finish_us.
"""

import argparse
import gzip
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from timing import SOFRITO

# How each server was started. Another one takes its keys from --set.
SERVERS = {
    "llama8b_rtx4090": ["chat.max_batch=256", "chat.kv_tokens=41408"],
    "llama8b_rtxpro6000": ["chat.max_batch=128"],
}

WORKLOAD = """
[model chat]
prompt_tokens = input_length
output_tokens = output_length
max_batch_tokens = 2048
prefix_hashes = hash_ids
prefix_block = 16
"""

FIGURES = ("latency", "tpot", "ttft")
MOST_MEAN_PERCENT, MOST_TTFT_PERCENT, MOST_HELD_OUT_PERCENT = 4, 15, 3


def fit(folder: Path, keys: list[str], half: bool) -> Any:
    log = folder / "requests.jsonl.gz"
    with gzip.open(log) as lines:
        requests = sum(1 for _ in lines)
    with tempfile.NamedTemporaryFile("w", suffix=".ini") as workload:
        workload.write(WORKLOAD)
        workload.flush()
        command = [str(SOFRITO), "fit-costs", str(log), "--workload", workload.name, "--json"]
        command += [f"--first={requests // 2 if half else requests}"]
        command += [f"--set={key}" for key in (f"chat.step_costs={folder}/step_costs.csv", *keys)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def show(name: str, errors: dict[str, float]) -> None:
    print(f"{name:44}" + "".join(f"{errors[key]:+9.1f}" for key in FIGURES), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--set", action="append", default=[], metavar="chat.KEY=VALUE")
    arguments = parser.parse_args()
    print(f"{'error of the mean in %':44}" + "".join(f"{key:>9}" for key in FIGURES))
    unfitted, held_out = [], []
    for costs in sorted(arguments.recordings.resolve().glob("*/step_costs.csv")):
        folder = costs.parent
        keys = SERVERS.get(folder.name, arguments.set)
        unfitted.append(fit(folder, keys, half=False)["fitted"]["error_percent_before"])
        show(f"{folder.name}, no fit", unfitted[-1])
        held_out.append(fit(folder, keys, half=True)["held_out"]["error_percent_after"])
        show(f"{folder.name}, second half after a fit", held_out[-1])
    if not unfitted:
        sys.exit(f"{arguments.recordings} has no folder with a step_costs.csv")
    checks = [
        (f"{key}, on average", statistics.mean(abs(e[key]) for e in unfitted), MOST_MEAN_PERCENT)
        for key in ("latency", "tpot")
    ]
    checks.append(("ttft, at worst", max(abs(e["ttft"]) for e in unfitted), MOST_TTFT_PERCENT))
    worst = max(abs(errors[key]) for errors in held_out for key in FIGURES)
    checks.append(("second half, at worst", worst, MOST_HELD_OUT_PERCENT))
    for name, percent, most in checks:
        print(f"{name}: {percent:.1f}%, within {most}%: {'met' if percent <= most else 'MISSED'}")
    return 0 if all(percent <= most for _, percent, most in checks) else 1


if __name__ == "__main__":
    sys.exit(main())
