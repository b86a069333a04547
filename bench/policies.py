"""least-work and priority against hand-tuned CUDA and a dynamic batcher, with real models.

Every baseline runs in this process, on the same arrivals. It needs a GPU, PyTorch and torchvision:

    PYTHONPATH=build/python python3 bench/policies.py
"""

import argparse
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any

from live import Runner

Keys = dict[str, object]
Results = dict[str, list[Any]]

URGENT = "resnet18"
RAISED: Keys = {f"{URGENT}.priority": 5}
BATCHED: Keys = {"*.max_batch": 32, "*.replicas": 2}
ONE_REPLICA: Keys = {"*.replicas": 1}
# In order of a full batch's time for each job.
CHEAPEST_FIRST: Keys = {
    "squeezenet1_1.priority": 5,
    "resnet18.priority": 5,
    "mobilenet_v2.priority": 4,
    "resnet34.priority": 3,
    "googlenet.priority": 3,
    "resnet50.priority": 2,
    "inception_v3.priority": 1,
}
REAL_URGENT: Keys = {
    "urgent.torch": "torchvision.models:resnet18",
    "urgent.input": "1x3x224x224",
    "urgent.arrivals": "uniform",
    "background.torch": "torchvision.models:resnet50",
    "background.input": "32x3x224x224 float16",
    "duration": "1s",
}


@dataclass
class Mix:
    runner: Runner
    name: str
    seeds: list[int]
    keys: Keys = field(default_factory=dict)

    def runs(self, policy: str, keys: Keys) -> list[Any]:
        return [
            self.runner.run(self.name, policy, {**self.keys, "seed": seed, **keys})
            for seed in self.seeds
        ]

    def peak(self, policy: str, keys: Keys) -> float:
        run = self.runner.run(self.name, policy, {**self.keys, "rate": "inf", **keys})
        return float(run["throughput"])


def latencies(runs: list[Any], statistic: str, model: str = "") -> list[float]:
    return [(run["models"][model] if model else run)["latency_us"][statistic] for run in runs]


def ratio(ours: Iterable[float], theirs: Iterable[float]) -> float:
    """Paired by seed."""
    return geometric_mean(a / b for a, b in zip(ours, theirs, strict=True))


def verdict(what: str, value: float, least: float = 0, most: float = 0) -> None:
    met = value >= least if least else value <= most
    target = f"at least {least}" if least else f"at most {most}"
    print(f"  => {what}: {value:.3f} (target: {target}; {'met' if met else 'MISSED'})")


def show(title: str, results: Results) -> None:
    models = list(next(iter(results.values()))[0]["models"])
    print(f"{title + ', µs':36}{'mean':>8}{'p99':>8}  p99 of {', '.join(models)}")
    for name, runs in results.items():
        row = [latencies(runs, "mean"), latencies(runs, "p99")]
        row += [latencies(runs, "p99", model) for model in models]
        print(f"  {name:34}" + "".join(f"{mean(values):8.0f}" for values in row))


def judge(ours: list[Any], baselines: Results, targets: tuple[float, float]) -> None:
    """Each statistic is set against the baseline that is best at it."""
    for statistic, most in zip(["mean", "p99"], targets, strict=True):
        worst = max(
            ratio(latencies(ours, statistic), latencies(runs, statistic))
            for runs in baselines.values()
        )
        verdict(f"least-work's {statistic} over the best streams'", worst, most=most)


def show_unbatched(mix: Mix, peak: float) -> None:
    load: Keys = {"rate": round(0.85 * peak)}
    baselines = {
        "streams": mix.runs("streams", load),
        f"streams, {URGENT} raised": mix.runs("streams", load | RAISED),
    }
    ours = {policy: mix.runs(policy, load) for policy in ["srpt", "least-work"]}
    show(f"{mix.name} at {load['rate']} jobs/s", baselines | ours)
    judge(ours["least-work"], baselines, (0.65, 0.8))


def own_jobs_alone(mix: Mix, runs: list[Any]) -> list[Any]:
    with tempfile.TemporaryDirectory() as folder:
        alone = []
        for run in runs:
            trace = Path(folder, f"{run['run']}.csv")
            mix.runner.save_arrivals(run, URGENT, trace)
            keys: Keys = {"arrivals": trace, "rate": "", "jobs": ""}
            alone.append(mix.runner.run(mix.name, "streams", keys))
        return alone


def show_raised(mix: Mix, peak: float) -> None:
    load: Keys = {"rate": round(0.6 * peak), "jobs": 1200, **RAISED}
    results = {policy: mix.runs(policy, load) for policy in ["streams", "priority"]}
    show(f"{mix.name} at {load['rate']} jobs/s, {URGENT} raised", results)
    shared = latencies(results["priority"], "p99", URGENT)
    alone = latencies(own_jobs_alone(mix, results["priority"]), "p99", URGENT)
    verdict(f"{URGENT}'s p99 under priority, over alone", ratio(shared, alone), most=1.5)


def show_urgent(mix: Mix) -> None:
    results = {policy: mix.runs(policy, {}) for policy in ["streams", "priority"]}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "alone.ini")
        path.write_text("[model urgent]\nprofile = resnet18\nrate = 200\narrivals = uniform\n")
        keys = {key: value for key, value in mix.keys.items() if "background" not in key}
        alone = latencies(Mix(mix.runner, str(path), mix.seeds, keys).runs("streams", {}), "p99")
    show("urgent", results)
    rates = {
        policy: [run["models"]["background"]["throughput"] for run in runs]
        for policy, runs in results.items()
    }
    print(f"  the urgent p99 alone is {mean(alone):.0f} µs; background jobs/s:", end="")
    print(",".join(f" {mean(values):.0f} under {policy}" for policy, values in rates.items()))
    shared = latencies(results["priority"], "p99", "urgent")
    verdict("the urgent p99 under priority, over alone", ratio(shared, alone), most=1.15)
    verdict("the background over streams'", ratio(rates["priority"], rates["streams"]), least=0.9)


def batched_streams(mix: Mix, load: Keys) -> Results:
    one = load | ONE_REPLICA
    return {
        "streams, 1 replica": mix.runs("streams", one),
        "streams, 2 replicas": mix.runs("streams", load),
        "streams, 1 replica, 500 µs delay": mix.runs("streams", one | {"*.batch_delay": "500us"}),
    }


def show_batched(mix: Mix) -> float:
    """Returns the peak. Runs are grouped by policy, since each builds its own slices."""
    peak = max(mix.peak("streams", keys) for keys in [{}, ONE_REPLICA])
    loads: list[Keys] = [{"rate": round(x * peak), "jobs": round(x * peak)} for x in [0.85, 0.6]]
    baselines = [batched_streams(mix, load) for load in loads]
    fixed = [mix.runs("streams", load | ONE_REPLICA | CHEAPEST_FIRST) for load in loads]
    print(f"batched peak: {peak:.0f} jobs/s; least-work's is {mix.peak('least-work', {}):.0f}")
    for i, targets in enumerate([(0.5, 0.65), (0.75, 0.85)]):
        ours = mix.runs("least-work", loads[i])
        others = {"streams, 1 replica, cheapest first": fixed[i], "least-work": ours}
        show(f"batched light at {loads[i]['rate']} jobs/s", baselines[i] | others)
        judge(ours, baselines[i], targets)
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    every_part = ["unbatched", "priority", "batched"]
    parser.add_argument("--parts", nargs="+", choices=every_part, default=every_part)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--device", default="h200")
    parser.add_argument("--backend", choices=["gpu", "sim"], default="gpu")
    parser.add_argument("--db", type=Path, default=Path("policies.db"), help="gains every run")
    options = parser.parse_args()
    runner = Runner(options.backend, options.device, options.db)
    batched = Mix(runner, "light", options.seeds, BATCHED | {"jobs": 9000})
    if "batched" in options.parts:
        started = time.monotonic()
        batched.peak("least-work", {"jobs": 100})
        verdict("seconds to batched light's first run", time.monotonic() - started, most=90)
        batched_peak = show_batched(batched)
    for name, jobs in [("light", 3000), ("heavy", 1500)]:
        mix = Mix(runner, name, options.seeds, {"jobs": jobs})
        peak = mix.peak("streams", {})
        print(f"{name}'s peak under streams: {peak:.0f} jobs/s")
        if name == "light" and "batched" in options.parts:
            verdict("the batched peak over the unbatched", batched_peak / peak, least=2.15)
        if "unbatched" in options.parts:
            show_unbatched(mix, peak)
        if "priority" in options.parts:
            show_raised(mix, peak)
    if "priority" in options.parts:
        show_urgent(Mix(runner, "urgent", options.seeds, REAL_URGENT))


if __name__ == "__main__":
    main()
