"""A run's JSON as one flat record, whose keys are the columns of `sofrito report --csv`."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

Record = dict[str, Any]  # each value is a number, a text, a bool or None


def flatten(run: Mapping[str, Any]) -> Record:
    record = dict(_fields({key: value for key, value in run.items() if key != "varied"}))
    for key, text in run["varied"].items():
        # A record's `jobs` counts those that were measured.
        record.setdefault("workload.jobs" if key == "jobs" else key, _number_or_text(text))
    return record


def _number_or_text(text: str) -> object:
    for kind in int, float:
        with contextlib.suppress(ValueError):
            return kind(text)
    return text


def _fields(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if key == "models":
            for name, model in value.items():
                yield from _fields(model, f"{prefix}{name}.")
        elif key == "objectives":
            for objective in value:
                yield from _fields(objective, f"{prefix}{objective['objective']}.")
        elif isinstance(value, list):
            yield prefix + key, "\n".join(map(str, value))
        elif not isinstance(value, dict):
            yield prefix + key, value
        elif key == "over_baseline":
            for metric, parts in value.items():
                for part, number in (parts or {}).items():
                    suffix = "" if part == "ratio" else f"_{part}"
                    yield f"{prefix}{metric}_ratio{suffix}", number
        elif key.endswith("_us"):
            start = "" if key == "latency_us" else key.removesuffix("us")
            yield from ((f"{prefix}{start}{name}_us", us) for name, us in value.items())
        else:
            yield from _fields(value, f"{prefix}{key}.")
