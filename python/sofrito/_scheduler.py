"""The scheduler for programs."""

import atexit
import ctypes
import functools
import os
import re
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ._connections import CONNECTIONS, warn_if_too_late
from ._errors import Error
from ._keys import key_text
from ._library import (
    Capture,
    Config,
    Failure,
    StepChoice,
    Wanted,
    capture_callback,
    library,
    strings,
)
from ._session import Session
from ._steps import Steps

if TYPE_CHECKING:
    from ._capture import Captured
    from ._tensors import Tensors

AnyPath = str | os.PathLike[str]

DEFAULT_REPLICAS = 8


def _check_name(name: str) -> None:
    if not re.fullmatch(r"[\w./+:@-]+( [\w./+:@-]+)*", name):
        raise ValueError(f"{name!r}: a name holds letters, digits, spaces and . _ - + / : @")


def _source_of(module: Any) -> str:
    return f"{type(module).__module__}:{type(module).__qualname__}"


class Model:
    """A kind of job, from Scheduler.add or Scheduler.add_profile."""

    def __init__(self, scheduler: "Scheduler", name: str, captured: "Captured | None") -> None:
        self.name = name
        self._scheduler = scheduler
        self._captured = captured
        self._index = -1
        self._tensors_of: Callable[..., Tensors] | None = None
        if captured:
            from . import _tensors

            self._tensors_of = functools.partial(_tensors.Tensors, _tensors.Signature(captured))

    def submit(self, /, *args: Any, **kwargs: Any) -> Future[Any]:
        """Queues one call, from any thread, and gives a future of what the module returns.

        The arguments match the example inputs, and must not be written to until the future is
        done. It waits while the queue is full. The future raises JobDropped if the policy drops
        the job. It can be cancelled until the job starts.
        """
        return self._submit(args, kwargs, [])

    def submit_steps(
        self,
        /,
        *args: Any,
        sizes: Mapping[str, int] | None = None,
        counts: Mapping[str, int] | None = None,
    ) -> Future[Any]:
        """Like `submit`, with this job's size and count for some of the model's steps, by name."""
        sizes, counts = sizes or {}, counts or {}
        if not all(0 <= value < 1 << 63 for value in (*sizes.values(), *counts.values())):
            raise ValueError("a step's size and count must be from 0")
        choices = [
            StepChoice(os.fsencode(name), sizes.get(name, -1), counts.get(name, -1))
            for name in {*sizes, *counts}
        ]
        return self._submit(args, {}, choices)

    def _submit(
        self, args: tuple[Any, ...], kwargs: Mapping[str, Any], choices: list[StepChoice]
    ) -> Future[Any]:
        tensors = None
        if self._tensors_of:
            tensors = self._tensors_of(args, kwargs)
        elif args or kwargs:
            raise TypeError(f'model "{self.name}" is a profile, so its jobs take no arguments')
        session = self._scheduler._started()
        return session.submit(self._index, tensors, choices)

    def save_profile(self, path: AnyPath, step: str = "", *, batch: int = 1) -> None:
        """Times the model's kernels alone on the GPU, and writes a CSV for `profile =`.

        step: which, for a model of several steps: "decode", or with its size, "prefill.128".
        batch: how many jobs run together, for `profile.N =`.
        """
        if not self._captured:
            raise Error(f'model "{self.name}" was added from a profile, and has no other')
        with self._scheduler._lock:
            if self._scheduler._session:
                raise Error("save a profile before the first job, or after close()")
            captured, failure = self._captured, Failure()
            if step not in captured.profiles:
                raise ValueError(f'model "{self.name}" has the profiles {captured.profiles}')
            if batch < 1 or (step and batch > 1):
                raise ValueError("batch must be at least 1, and exactly 1 for a model of steps")
            if batch not in captured.batch_sizes or not captured.graphs:
                captured.rebatch([batch])
                captured.replicas(1)
            index = captured.profiles.index(step) if step else captured.batch_sizes.index(batch)
            graph = captured.graphs[0][index].graph.raw_cuda_graph()
            memory = captured.weights_bytes, captured.replica_bytes
            if not library().sf_python_save_profile(graph, *memory, os.fsencode(path), failure):
                raise failure.exception()


class Scheduler:
    """Runs models' jobs on the first visible GPU, in the order that a policy decides.

    Add every model, submit jobs, then close it or leave its `with` block.

    policy: as for `--policy`, such as "srpt:slots=8" or "./mine.c".
    backend: "sim" runs profiles on the simulator, at the pace of the wall clock.
    keys: as for `--set`, such as {"device": "h100"}.
    database, experiment, log: where and how finely to log the run, for `sofrito report`.
    queue_size: how many jobs may be unfinished before `submit` waits.
    partitions: the SMs of each, such as {"small": 16, "others": "rest"}, for a model's `partition`.
    """

    def __init__(
        self,
        policy: str = "srpt",
        *,
        backend: Literal["gpu", "sim"] = "gpu",
        keys: Mapping[str, object] | None = None,
        database: AnyPath | None = None,
        experiment: str | None = None,
        log: Literal["jobs", "slices", "kernels", "blocks"] | None = None,
        queue_size: int = 4096,
        partitions: Mapping[str, int | Literal["rest"]] | None = None,
    ) -> None:
        if not 1 <= queue_size <= 1 << 24:
            raise ValueError(f"queue_size must be from 1 to {1 << 24}")
        self._config = Config(ctypes.sizeof(Config), queue_size)
        texts = dict(
            policy=policy, backend=backend, database=database, experiment=experiment, log=log
        )
        for field, text in texts.items():
            setattr(self._config, field, None if text is None else os.fsencode(text))
        self._backend = backend
        self._keys = {"connections": CONNECTIONS, **(keys or {})}
        if backend == "gpu" and "connections" not in (keys or {}):
            warn_if_too_late()
        self._partitions = dict(partitions or {})
        for name in self._partitions:
            _check_name(name)
        self._models: dict[str, Model] = {}
        self._model_keys: dict[str, object] = {}
        self._lock = threading.Lock()
        self._session: Session | None = None
        self._closed = False

    def add(
        self, name: str, module: Any, inputs: Any, *, replicas: int | None = None, **keys: object
    ) -> Model:
        """Captures a module, or any callable on tensors, and puts it on the GPU in eval mode.

        inputs: example inputs: a tensor, a tuple of arguments, or a dict of keyword arguments.
        replicas: how many jobs or batches may be under way at once: 8, or 2 for a batched model.
        keys: the workload file's keys for a model, such as priority=5 or max_batch=32. The inputs
        are one job's, and a batch joins jobs along the first dimension.
        """
        self._check_module(replicas)
        from ._capture import Captured, as_arguments

        with self._lock:
            self._check_new(name)
            captured = Captured(name, module, *as_arguments(inputs))
            # The start captures what else the keys ask for, such as the sizes of batches.
            captured.replicas(1 if "max_batch" in keys else replicas or DEFAULT_REPLICAS)
            if replicas is not None:
                keys["replicas"] = replicas
            return self._register(name, captured, {**keys, "torch": _source_of(module)})

    def add_steps(
        self,
        name: str,
        model: Steps,
        steps: str,
        *,
        sizes: Mapping[str, Sequence[int]] | None = None,
        replicas: int = DEFAULT_REPLICAS,
        **keys: object,
    ) -> Model:
        """Captures a model whose jobs have several steps.

        steps: a typical job, as in a workload file: "prefill(512), decode*100".
        sizes: those to capture of a step that has sizes: {"prefill": [128, 512, 2048]}.
        """
        self._check_module(replicas)
        from ._capture_steps import CapturedSteps, profile_names

        sizes = sizes or {}
        keys |= {f"sizes.{step}": own for step, own in sizes.items()}
        keys |= {"steps": steps, "replicas": replicas, "torch": _source_of(model.module)}
        with self._lock:
            self._check_new(name)
            captured = CapturedSteps(name, model, profile_names(steps, sizes))
            captured.replicas(replicas)
            return self._register(name, captured, keys)

    def add_profile(self, name: str, profile: AnyPath | None = None, **keys: object) -> Model:
        """Adds a model whose jobs have no data: simulated, or stand-in kernels on the GPU.

        profile: a file or a shipped profile's name. Without one, `keys` describe a synthetic model.
        """
        if profile is not None:
            is_name = re.fullmatch(r"[\w-]+", str(profile)) and not os.path.exists(profile)
            keys["profile"] = profile if is_name else os.path.abspath(profile)
        with self._lock:
            self._check_new(name)
            return self._register(name, None, keys)

    def start(self) -> None:
        """Prepares the slices and starts the dispatcher. The first job does so otherwise."""
        self._started()

    def close(self, *, wait: bool = True) -> None:
        """Ends the run. Unfinished jobs run to their end, or fail if not `wait`."""
        with self._lock:
            self._closed = True
            session = self._session
        if session:
            try:
                session.close(abandon=not wait)
            finally:
                if session.is_closed:
                    self._session = None
                    atexit.unregister(self.close)
            session.pass_on_warnings()

    def __enter__(self) -> "Scheduler":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(wait=kind is None)

    def _check_module(self, replicas: int | None) -> None:
        if self._backend != "gpu":
            raise Error('a module runs only on the "gpu" backend; use add_profile')
        if replicas is not None and replicas < 1:
            raise ValueError("replicas must be at least 1")

    def _check_new(self, name: str) -> None:
        if self._session or self._closed:
            raise Error("add every model before the scheduler starts, which its first job does")
        if name in self._models:
            raise ValueError(f'there is a model "{name}" already')
        _check_name(name)

    def _register(
        self, name: str, captured: "Captured | None", keys: Mapping[str, object]
    ) -> Model:
        self._model_keys.update({f"{name}.{key}": value for key, value in keys.items()})
        self._models[name] = Model(self, name, captured)
        return self._models[name]

    def _started(self) -> Session:
        with self._lock:
            if self._closed:
                raise Error("the scheduler is closed")
            if not self._session:
                self._session = self._open()
                atexit.register(self.close)
                for model in self._models.values():
                    model._index = self._session.model_index(model.name)
                self._session.pass_on_warnings()
            return self._session

    def _replicas(self, wanted: Wanted) -> Capture:
        captured = self._models[wanted.name]._captured
        if not captured:
            raise Error(f'model "{wanted.name}": use add, not add_profile, for a module')
        captured.rebatch(wanted.batch_sizes)
        if wanted.batch_sizes or len(wanted.profiles) == len(captured.profiles) == 1:
            return captured.replicas(wanted.replicas, wanted.profile)
        profile = wanted.profiles[wanted.profile]
        if profile not in captured.profiles:
            raise Error(f'model "{wanted.name}": step "{profile}" was not captured; use add_steps')
        return captured.replicas(wanted.replicas, captured.profiles.index(profile))

    def _open(self) -> Session:
        if not self._models:
            raise Error("add a model before the scheduler starts")
        sms = {f"{name}.sms": sms for name, sms in self._partitions.items()}
        keys = {**sms, **self._model_keys, **self._keys}
        self._config.keys = strings([f"{key}={key_text(value)}" for key, value in keys.items()])
        sections = "".join(f"[model {name}]\n" for name in self._models)
        sections += "".join(f"[partition {name}]\n" for name in self._partitions)
        with tempfile.TemporaryDirectory() as folder:
            workload = Path(folder, "scheduler.ini")
            workload.write_text("[workload]\narrivals = closed\n" + sections, encoding="utf-8")
            self._config.workload = os.fsencode(workload)
            return Session(self._config, capture_callback(self._replicas))
