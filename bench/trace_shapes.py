"""Checks that `sofrito import` takes time in proportion to a trace's distinct kernel shapes.

Each kernel has a grid of its own, and the events come in no order of time, which is the worst case
for a trace that outgrows memory. In the second trace each has a name of its own, too.
"""

import argparse
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from timing import SOFRITO
from trace_import import CLOSE, OPEN, measure

MOST_RATIO = 15
KERNEL = (
    b'{"ph": "X", "cat": "kernel", "name": "k%d", "ts": %d, "dur": 5, "args": {"device": 0, '
    b'"stream": 7, "registers per thread": 32, "grid": [%d, 1, 1], "block": [128, 1, 1]}},\n'
)


def events(shapes: int, names: int) -> Iterator[bytes]:
    order = list(range(1, shapes + 1))
    random.Random(1).shuffle(order)
    yield OPEN.encode()
    yield from (KERNEL % (i % names, 10 * i, i) for i in order)
    yield CLOSE.encode()


def import_seconds(shapes: int, names: int, folder: Path) -> float:
    """The least CPU time of three imports."""
    trace, profile = folder / "trace.json", folder / "profile.csv"
    with trace.open("wb") as file:
        file.writelines(events(shapes, names))
    command = [str(SOFRITO), "import", str(trace), "-o", str(profile)]
    seconds = min(measure(command)[0] for _ in range(3))
    with profile.open() as lines:
        grids = [int(line.split(",")[2]) for line in lines if line.startswith("kernel,")]
    if grids != list(range(1, shapes + 1)):
        sys.exit("the profile does not have every kernel, in order of time")
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", type=int, default=1_000_000, help="in the larger trace")
    shapes = parser.parse_args().shapes
    print(f"names     {shapes // 10:>9} shapes {shapes:>9} shapes  ratio")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for label, names in ("one", 1), ("distinct", shapes + 1):
            small, large = (import_seconds(n, names, Path(folder)) for n in (shapes // 10, shapes))
            ratios.append(large / small)
            print(f"{label:9} {small:14.2f} s {large:14.2f} s {ratios[-1]:6.1f}", flush=True)
    print(f"target: ten times the shapes in at most {MOST_RATIO} times the time")
    return 0 if max(ratios) <= MOST_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
