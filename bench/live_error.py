"""The simulator against live runs of the real models under srpt, priority and paella.

Each live run is simulated from the profiles that it captured, on the same arrivals. It needs a GPU,
PyTorch and torchvision, except with --again:

    PYTHONPATH=build/python python3 bench/live_error.py --device h100
"""

import argparse
import json
import math
import sqlite3
import tempfile
from collections import defaultdict
from contextlib import closing
from itertools import combinations
from pathlib import Path
from statistics import mean, quantiles

from live import Runner

LOADS = [0.3, 0.6, 0.85]
KEYS: dict[str, dict[str, object]] = {
    "srpt": {},
    "priority": {"resnet18.priority": 5},
    "paella": {},
}
MOST_JOBS, MOST_SECONDS = 2000, 2
TOLERANCE = 0.15

LIVE_RUNS = """SELECT workload, policy, rate, options,
    (SELECT json_group_array((finish_ns - arrival_ns) / 1e3) FROM jobs WHERE run = id),
    (SELECT json_group_array(DISTINCT model) FROM jobs WHERE run = id)
    FROM runs WHERE backend = 'gpu'"""


def run_live(live: Runner, mix: str, seed: int) -> None:
    # The others run at paella's loads too, so that all three can be ranked.
    for pace, policies in [("paella", list(KEYS)), ("srpt", ["srpt", "priority"])]:
        peak = live.run(mix, pace, {"rate": "inf", "jobs": 1000})["throughput"]
        for rate in (round(load * peak) for load in LOADS):
            for policy in policies:
                jobs = min(MOST_JOBS, MOST_SECONDS * rate)
                live.run(mix, policy, {"rate": rate, "jobs": jobs, "seed": seed, **KEYS[policy]})


def simulate(sim: Runner, database: Path) -> list[list[tuple[float, float]]]:
    """Live and simulated mean latencies, grouped by mix and rate."""
    with closing(sqlite3.connect(f"{database.resolve().as_uri()}?mode=ro", uri=True)) as live:
        runs = live.execute(LIVE_RUNS).fetchall()
    print(f"{'mix':7}{'policy':9}{'jobs/s':>7}{'live µs':>9}{'sim µs':>9}{'error':>8}{'in p99':>8}")
    groups = defaultdict(list)
    for mix, policy, rate, options, latencies_json, models in runs:
        if math.isinf(rate):
            continue
        keys = {
            key: value
            for key, value in json.loads(options).items()
            if key in ("rate", "jobs", "seed", "resnet18.priority") or key.startswith("policy.")
        }
        keys |= {f"{model}.profile": database for model in json.loads(models)}
        result = sim.run(mix, policy, keys)["latency_us"]
        latencies = json.loads(latencies_json)
        real, simulated = mean(latencies), result["mean"]
        real_p99 = quantiles(latencies, n=100, method="inclusive")[98]
        errors = f"{simulated / real - 1:+8.1%}{result['p99'] / real_p99 - 1:+8.1%}"
        print(f"{mix:7}{policy:9}{rate:7.0f}{real:9.0f}{simulated:9.0f}{errors}")
        groups[mix, rate].append((real, simulated))
    return list(groups.values())


def summarise(groups: list[list[tuple[float, float]]]) -> None:
    errors = [abs(simulated / real - 1) for group in groups for real, simulated in group]
    pairs = [sorted(pair) for group in groups for pair in combinations(group, 2)]
    alike = [fast[1] < slow[1] for fast, slow in pairs if slow[0] > fast[0] * (1 + TOLERANCE)]
    within = sum(error <= TOLERANCE for error in errors)
    print(f"mean latency within {TOLERANCE:.0%} in {within} of {len(errors)} runs", end="; ")
    print(f"error {sum(errors) / len(errors):.1%} on average, {max(errors):.1%} at worst")
    print(f"same order in {sum(alike)} of {len(alike)} pairs that differ by over {TOLERANCE:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("mixes", nargs="*", default=["light", "heavy"])
    parser.add_argument("--device", default="h200")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--db", type=Path, default=Path("live_error.db"), help="of the live runs")
    parser.add_argument("--again", action="store_true", help="only simulate the runs in --db")
    options = parser.parse_args()
    for mix in [] if options.again else options.mixes:
        run_live(Runner("gpu", options.device, options.db), mix, options.seed)
    with tempfile.TemporaryDirectory() as folder:
        summarise(simulate(Runner("sim", options.device, Path(folder, "sim.db")), options.db))


if __name__ == "__main__":
    main()
