#!/usr/bin/env python3
"""The processor time of whole simulated runs, against another build's in the same minute.

BASELINE is the `sofrito` of commit 2c1288a, built with the same flags. The two take turns, and each
keeps its best round.
"""

import argparse
import math
import sys
import tempfile
from pathlib import Path

from timing import SOFRITO, measure

ROUNDS = 7
PROFILE = Path(__file__).resolve().parent.parent / "traces" / "profiles" / "llama1b_token.csv"
ALONE = (
    f"[workload]\narrivals = closed\nclients = 1\njobs = 20000\n[model m]\nprofile = {PROFILE}\n"
)


def speed_up(baseline: Path, workload: str) -> float:
    best = {baseline: math.inf, SOFRITO: math.inf}
    for _ in range(ROUNDS):
        for program, seconds in best.items():
            best[program] = min(seconds, measure("run", workload, program=program).cpu_s)
    print(f"{best[baseline]:10.3f}{best[SOFRITO]:10.3f}", end="")
    return best[baseline] / best[SOFRITO]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", type=Path, metavar="BASELINE")
    baseline, met = parser.parse_args().baseline, True
    print(f"{'':22}{'before, s':>10}{'now, s':>10}{'speed-up':>10}{'target':>8}")
    with tempfile.TemporaryDirectory() as folder:
        alone = Path(folder, "alone.ini")
        alone.write_text(ALONE)
        for name, workload, target in ("light", "light", 1.5), ("llama1b_token alone", alone, 2):
            print(f"{name:22}", end="")
            ratio = speed_up(baseline, str(workload))
            print(f"{ratio:10.2f}{target:8}  {'met' if ratio >= target else 'MISSED'}")
            met &= ratio >= target
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
