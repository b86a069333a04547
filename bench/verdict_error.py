#!/usr/bin/env python3
"""Counts the live runs whose mean and p99 fall inside the range that a simulated verdict gives.

RECORDINGS is a run database with live runs, or a folder with serving/, zoo/ and batches/, which
hold each live run's jobs in POLICY-RATE.csv.gz. Each run is simulated on its own arrivals, so
chance plays little part in its error. The allowance is therefore scored alone too, without the
confidence interval that it widens.
"""

import argparse
import csv
import gzip
import json
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from timing import SOFRITO

# The constants in testbed/objectives/allowance.c were set on these mixes. The others check them.
FITTED = {"light", "text"}
TARGET = 0.9

SPECS = {
    "fifo": "fifo",
    "kbk": "kbk",
    "priority": "priority:beside=4,grain=60us+,{urgent}.priority=5",
    "srpt": "srpt",
    "streams": "streams",
    "streams_kernel": "streams:grain=kernel",
    "streams_slots4": "streams:slots=4",
    "streams_urgent": "streams:{urgent}.priority=5",
    "replicas1": "streams:*.replicas=1",
    "replicas1_delay500": "streams:*.replicas=1,*.batch_delay=500us",
    "replicas2": "streams:*.replicas=2",
}
URGENT = {"light": "resnet18", "heavy": "resnet18", "text": "bert_b1", "media": "efficientnet"}

LIVE_RUNS = """SELECT id, workload, workload_text, policy, options,
    (SELECT json_group_array((finish_ns - arrival_ns) / 1e3) FROM jobs
     WHERE run = id AND job >= warmup AND outcome = 'done'),
    (SELECT json_group_array(model) FROM models WHERE run = id)
    FROM runs WHERE execution = 'real' AND rate < 1e300"""
# A live run's keys that say what its models and its backend were, and not how it was scheduled.
LIVE_KEYS = r"device|gpu\..*|.*\.(torch|input|output|plugin|profile|share|weights|replica_memory)"


@dataclass
class Recording:
    mix: str
    name: str
    policy: str
    latencies_us: list[float]
    arguments: list[str]  # of `sofrito run`


@dataclass
class Score:
    mix: str
    in_range: bool
    in_allowance: bool
    allowance: float


def zoo_workload(profiles: Path) -> str:
    return "".join(
        f"[model {path.name.split('.')[0]}]\nprofile = {path}\nreplicas = 4\n"
        for path in sorted(profiles.iterdir())
    )


def batched_workload(profiles: Path) -> str:
    models: dict[str, str] = {}
    for path in sorted(profiles.iterdir()):
        model, size = path.name.split(".")[0].split("-")
        models[model] = models.get(model, "max_batch = 32\n") + f"profile.{size} = {path}\n"
    return "".join(f"[model {model}]\n{keys}" for model, keys in models.items())


def read_folder(folder: Path, workload: str) -> Iterator[Recording]:
    for path in sorted(folder.glob("*.csv.gz")):
        name = path.name.split(".")[0]
        spec = SPECS.get(name.rsplit("-", 1)[0])
        if not spec:
            continue
        with gzip.open(path, "rt") as file:
            jobs = [
                float(row["finish_us"]) - float(row["arrival_us"]) for row in csv.DictReader(file)
            ]
        keys = [f"arrivals={path}", "rate=", "jobs=", "sigma="]
        policy = spec.format(urgent=URGENT.get(folder.name))
        arguments = [workload, *(f"--set={key}" for key in keys)]
        yield Recording(folder.name, name, policy, jobs, arguments)


def read_database(path: Path) -> Iterator[Recording]:
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
        runs = database.execute(LIVE_RUNS).fetchall()
    for run, workload, text, policy, options, latencies, models in runs:
        keys = {k: v for k, v in json.loads(options).items() if not re.fullmatch(LIVE_KEYS, k)}
        for key in [key for key in keys if key.split(".")[-1] == "duration"]:
            keys.pop(key.removesuffix("duration") + "jobs", None)
        for model in re.findall(r"(?m)^\[model (.+)\]", text):
            ran = model in json.loads(models)
            keys |= {f"{model}.profile": path} if ran else {f"{model}.share": 0}
        arguments = [workload, *(f"--set={key}={value}" for key, value in keys.items())]
        yield Recording(path.stem, f"{run} {policy}", policy, json.loads(latencies), arguments)


def read_recordings(root: Path, scratch: Path) -> Iterator[Recording]:
    if root.is_file():
        yield from read_database(root)
    for folder in sorted(root.glob("serving/*")):
        yield from read_folder(folder, folder.name)
    for pattern, describe in (
        ("zoo/*/profiles", zoo_workload),
        ("batches/profiles", batched_workload),
    ):
        for profiles in sorted(root.glob(pattern)):
            workload = scratch / f"{profiles.parent.name}.ini"
            workload.write_text(describe(profiles))
            yield from read_folder(profiles.parent, str(workload))


def score(recording: Recording, device: str, database: Path) -> list[Score]:
    """Of the mean, and of the p99."""
    flags = ["--slo=mean<1h", "--slo=p99<1h", "--log=jobs", "--json", f"--device={device}"]
    command = [str(SOFRITO), "run", *recording.arguments, *flags, f"--db={database}"]
    command.append(f"--policy={recording.policy}")
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 3):
        sys.exit(done.stderr)
    latencies = recording.latencies_us
    truths = (
        statistics.mean(latencies),
        statistics.quantiles(latencies, n=100, method="inclusive")[98],
    )
    scores, line = [], f"{recording.mix + '/' + recording.name:<34}"
    for truth, verdict in zip(truths, json.loads(done.stdout)["objectives"], strict=True):
        error, allowance = verdict["value_us"] / truth - 1, verdict["simulator_error"]
        in_range = verdict["low_us"] <= truth <= (verdict["high_us"] or truth)
        scores.append(Score(recording.mix, in_range, abs(error) <= allowance, allowance))
        line += f"{error:+8.1%}{allowance:10.0%} {'' if in_range else 'outside':7}"
    print(line.rstrip(), flush=True)
    return scores


def summarise(label: str, scores: list[Score]) -> bool:
    inside = sum(each.in_range for each in scores)
    allowed = sum(each.in_allowance for each in scores)
    median = statistics.median(each.allowance for each in scores)
    print(f"{label:<16}{len(scores):5}{inside:10}{allowed:14}{median:18.0%}")
    return inside >= TARGET * len(scores)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, nargs="+", metavar="RECORDINGS")
    parser.add_argument("--mix", action="append", help="only this mix; it repeats")
    parser.add_argument("--policy", default=".*", help="only SPECs that match this expression")
    parser.add_argument("--device", default="h200")
    parser.add_argument("--db", type=Path, help="keep the simulated runs here")
    given = parser.parse_args()
    print(f"{'run':<34}{'mean':>8}{'allowed':>10}{'p99':>16}{'allowed':>10}")
    with tempfile.TemporaryDirectory() as folder:
        runs = [
            score(recording, given.device, given.db or Path(folder, "runs.db"))
            for path in given.recordings
            for recording in read_recordings(path.resolve(), Path(folder))
            if not given.mix or recording.mix in given.mix
            if re.fullmatch(given.policy, recording.policy)
        ]
    if not runs:
        parser.error("found no such live runs")
    print(f"\n{'':16}{'runs':>5}{'in range':>10}{'in allowance':>14}{'median allowance':>18}")
    met = []
    for part, fitted in ("fitted", True), ("held out", False):
        for i, statistic in enumerate(["mean", "p99"]):
            chosen = [run[i] for run in runs if (run[i].mix in FITTED) == fitted]
            met += [summarise(f"{part}, {statistic}", chosen)] if chosen else []
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
