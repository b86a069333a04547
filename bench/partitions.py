"""BERT's p99 against the throughput of the matrix products beside it, live and simulated.

The first command needs a GPU, PyTorch and transformers. The second simulates the same jobs from the
profiles that the first captured, and needs gnuplot:

    PYTHONPATH=build/python python3 bench/partitions.py live partitions.db
    PYTHONPATH=build/python python3 bench/partitions.py plot partitions.db -o partitions.svg
"""

import argparse
import subprocess
import tempfile
from pathlib import Path
from statistics import mean
from typing import Any

from live import Runner, json_of

SEEDS = [1, 2]
CASES: dict[str, tuple[str, dict[str, object]]] = {
    "streams": ("streams", {}),
    "priority": ("priority", {}),
    **{
        f"{sms} SMs reserved": ("streams", {"gemm.partition": "others", "reserved.sms": sms})
        for sms in [16, 32, 64]
    },
}
SCRIPT = """
set terminal svg size 640,420 font "sans,13" background "white"
set title "BERT beside large matrix products"
set xlabel "the matrix products' throughput (jobs/s)"
set ylabel "BERT's p99 latency (ms)"
set logscale y 2
set xrange [0:]
set offsets 0, graph 0.1, graph 0.08, graph 0.08
set grid
set key below
plot $points using 1:2:($3-$1):($4-$2) with vectors nohead dashtype 3 linecolor "gray50" notitle, \\
    $points using 1:2 with points pointtype 7 linecolor "#0072b2" title "live", \\
    $points using 3:4 with points pointtype 6 linecolor "#d55e00" title "simulated", \\
    $points using 1:2:5 with labels right offset -1,0 notitle
"""


def run_cases(runner: Runner, keys: dict[str, object]) -> list[Any]:
    return [
        runner.run("reserved", policy, {**keys, **own, "seed": seed})
        for policy, own in CASES.values()
        for seed in SEEDS
    ]


def points(runs: list[Any]) -> list[tuple[float, float]]:
    """Each case's background jobs/s and urgent p99 in ms, as means over the seeds."""
    cases = [runs[i : i + len(SEEDS)] for i in range(0, len(runs), len(SEEDS))]
    return [
        (
            mean(run["models"]["gemm"]["throughput"] for run in case),
            mean(run["models"]["bert"]["latency_us"]["p99"] for run in case) / 1000,
        )
        for case in cases
    ]


def stored_runs(database: Path) -> list[Any]:
    report = json_of(["report", str(database), "--all", "--json"])
    runs = sorted(report, key=lambda run: run["run"])
    return runs[-len(CASES) * len(SEEDS) :]


def plot(database: Path, device: str, image: Path) -> None:
    profiles: dict[str, object] = {"*.profile": database.resolve()}
    with tempfile.TemporaryDirectory() as folder:
        simulated = points(run_cases(Runner("sim", device, Path(folder, "sim.db")), profiles))
    rows = list(zip(CASES, points(stored_runs(database)), simulated, strict=True))
    print(f"{'':18}{'background jobs/s':>20}{'urgent p99, ms':>20}")
    print(f"{'':18}" + f"{'live':>10}{'simulated':>10}" * 2)
    for name, live, sim in rows:
        print(f"{name:18}{live[0]:10.1f}{sim[0]:10.1f}{live[1]:10.2f}{sim[1]:10.2f}")
    data = "".join(f'{live[0]} {live[1]} {sim[0]} {sim[1]} "{name}"\n' for name, live, sim in rows)
    with image.open("w") as out:
        script = f"$points << END\n{data}END\n{SCRIPT}"
        subprocess.run(["gnuplot"], input=script, text=True, stdout=out, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("action", choices=["live", "plot"])
    parser.add_argument("database", type=Path)
    parser.add_argument("--device", default="h200")
    parser.add_argument("-o", "--output", type=Path, default=Path("partitions.svg"))
    options = parser.parse_args()
    if options.action == "live":
        run_cases(Runner("gpu", options.device, options.database), {})
    else:
        plot(options.database, options.device, options.output)


if __name__ == "__main__":
    main()
