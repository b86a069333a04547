"""A token model whose every time can be worked out by hand."""

import json

from running import write

MS = 1_000_000


def step_ms(tokens):
    return 10 + tokens / 100


STEPS = [(0, 1, 8), (0, 1, 512), (0, 8, 64), (0, 8, 8192), (100, 0, 0), (4000, 0, 0)]
COSTS = "prefill_tokens,prefill_context,decodes,decode_context,duration_ms\n" + "".join(
    f"{prefill},0,{decodes},{context},{step_ms(prefill + decodes)}\n"
    for prefill, decodes, context in STEPS
)

WORKLOAD = """
[workload]
arrivals = log.jsonl

[model chat]
step_costs = costs.csv
prompt_tokens = prompt
output_tokens = output
kv_tokens = 100000
"""


def prepare(sofrito, *requests, keys=""):
    """Gives the arguments that run (arrival_ms, prompt, output[, ids]) with no overheads."""
    names = ("arrival_ms", "prompt", "output", "ids")
    lines = [json.dumps(dict(zip(names, request, strict=False))) for request in requests]
    write(sofrito, "log.jsonl", "\n".join(lines))
    write(sofrito, "costs.csv", COSTS)
    return write(sofrito, "w.ini", WORKLOAD + keys), "--device", "ideal", "--policy", "fifo"
