"""The commands `run`, `sweep` and `report` as functions.

Each starts the command in a process of its own, since it forks, takes signals and may use the GPU.
"""

import json
import os
import subprocess
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from ._errors import Error
from ._keys import each, key_text
from ._records import Record, flatten

AnyPath = str | os.PathLike[str]
Backend = Literal["sim", "gpu"]

DONE, NOT_PASSED = 0, 3
WARNING = "warning: "


def run(
    workload: AnyPath,
    policy: str | None = None,
    *,
    keys: Mapping[str, object] | None = None,
    backend: Backend = "sim",
    database: AnyPath | None = None,
    **options: object,
) -> list[Record]:
    """Runs a workload under one policy, and gives a list of that run's one record.

    keys: as for `--set`, such as {"rate": 2000, "resnet18.priority": 5}.
    database: the run database to add to; sofrito.db.
    options: any other of the command's, such as slo="p99<5ms" or log_window="1s..2s".
    """
    given = {"policy": policy, "set": keys, "backend": backend, "db": database}
    return _call("run", workload, given | options)


def sweep(
    workload: AnyPath,
    policies: str | Iterable[str] | None = None,
    *,
    vary: Mapping[str, object] | None = None,
    keys: Mapping[str, object] | None = None,
    seeds: int | None = None,
    backend: Backend = "sim",
    database: AnyPath | None = None,
    **options: object,
) -> list[Record]:
    """Runs every combination of policies, varied keys and seeds, and gives a record for each run.

    vary: each key's values, as a list or in the text of `--vary`: {"rate": "500..4000:500"}.
    The rest is as for `run`. Runs that the database has are not repeated.
    """
    given = {"policy": policies, "vary": vary, "set": keys, "seeds": seeds}
    return _call("sweep", workload, given | {"backend": backend, "db": database} | options)


def report(
    database: AnyPath = "sofrito.db",
    *,
    where: Mapping[str, object] | None = None,
    baseline: str | None = None,
    **options: object,
) -> list[Record]:
    """Gives a record for each run of the database's latest experiment.

    where: takes only the runs with these values, or one of a list: {"policy": ["fifo", "srpt"]}.
    baseline: a policy, to which each record then has ratios, such as `mean_ratio`.
    options: any other of the command's, such as experiment="2" or all=True.
    """
    wanted = [f"{key}={key_text(x)}" for key, value in (where or {}).items() for x in each(value)]
    return _call("report", database, {"where": wanted, "baseline": baseline} | options)


def _flags(options: Mapping[str, object]) -> Iterator[str]:
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            yield flag
        elif isinstance(value, Mapping):
            for key, own in value.items():
                yield f"{flag}={key}={key_text(own)}"
        elif value is not None and value is not False:
            yield from (f"{flag}={key_text(item)}" for item in each(value))


def _call(command: str, operand: AnyPath, options: Mapping[str, object]) -> list[Record]:
    words = [sys.executable, "-m", "sofrito", command, "--json", *_flags(options), "--", operand]
    # The child must import this same package, wherever it was found.
    folders = [str(Path(__file__).parent.parent), os.environ.get("PYTHONPATH", "")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, folders))}
    pipe = subprocess.PIPE
    with subprocess.Popen(words, stdout=pipe, stderr=pipe, env=environment) as child:
        try:
            output, errors = child.communicate()
        except BaseException:
            child.terminate()  # it stops its workers, and keeps the runs that are finished
            child.communicate()
            raise
    said = errors.decode(errors="replace").strip()
    if child.returncode not in (DONE, NOT_PASSED):
        raise Error(said or f"sofrito {command} ended with status {child.returncode}")
    for line in said.splitlines():
        if line.startswith(WARNING):
            warnings.warn(line.removeprefix(WARNING), RuntimeWarning, stacklevel=3)
    runs: Any = json.loads(output)
    return [flatten(one) for one in (runs if isinstance(runs, list) else [runs])]
