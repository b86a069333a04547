#!/usr/bin/env python3
"""Makes the guide's plan, of chat, an embedder, speech and a vision model.

Target: under two minutes on two cores. It is judged by CPU time, which a busy machine changes less.
"""

import sys

from timing import measure

OBJECTIVES = (
    "chat.ttft.p95<500ms",
    "chat.tpot.p95<30ms",
    "embed.p95<50ms",
    "speech.p95<100ms",
    "vision.p99<15ms",
)
CORES, MOST_S = 2, 120


def main() -> int:
    cost = measure("plan", "services", f"--workers={CORES}", *(f"--slo={o}" for o in OBJECTIVES))
    met = cost.cpu_s < CORES * MOST_S
    print(f"{cost.cpu_s:.0f} s of CPU, and {cost.wall_s:.0f} s of wall time with {CORES} workers")
    print(f"under {CORES * MOST_S} s of CPU: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
