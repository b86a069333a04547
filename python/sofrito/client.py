"""Hands jobs to `sofrito serve`: a wrapper of <sofrito/client.h>, which needs no PyTorch."""

import contextlib
import ctypes
import functools
import math
import os
import threading
import time
import weakref
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from typing import Any

from ._errors import Error, JobDropped
from ._library import Failure, Tensor, load

__all__ = [
    "Client",
    "Job",
    "JobCancelled",
    "JobRejected",
    "JobTooLarge",
    "QueueFull",
    "ServedModel",
    "ServedTensor",
    "ServerGone",
]

_OK, _PENDING, _FULL, _REJECTED, _DROPPED, _GONE, _MISUSE, _CANCELLED, _TOO_LARGE = range(9)
# Python handles a signal only between calls, so a long wait is made of short ones.
_LONGEST_CALL_S = 0.1
_MOST_STEPS = 1_000_000


class QueueFull(Error):
    """The client holds as many jobs as its queue has places."""


class JobRejected(Error):
    """The server's queue was full, so the job did not run."""


class JobCancelled(Error):
    """The job was cancelled before it started."""


class JobTooLarge(Error):
    """A size that the job chose is above every profile's, so it did not run."""


class ServerGone(Error):
    """There is no server to be had: it refused, stopped, failed or died."""


class _Server(ctypes.Structure):
    _fields_ = [
        *((name, c_char_p) for name in ("backend", "execution", "device", "policy")),
        ("model_count", c_int32),
        ("queue_size", c_int32),
    ]


class _Model(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("alone_ns", c_int64),
        ("input_count", c_int32),
        ("output_count", c_int32),
        ("input_bytes", POINTER(c_size_t)),
        ("output_bytes", POINTER(c_size_t)),
        ("term_count", c_int32),
        ("term_names", POINTER(c_char_p)),
        ("inputs", POINTER(Tensor)),
        ("outputs", POINTER(Tensor)),
    ]


class _Job(ctypes.Structure):
    _fields_ = [
        ("user", c_void_p),
        ("model", c_int32),
        ("inputs", POINTER(c_void_p)),
        ("outputs", POINTER(c_void_p)),
        ("outcome", c_int),
        ("number", c_int64),
        ("latency_ns", c_int64),
        ("first_step_ns", c_int64),
    ]


_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "sf_client_open": (c_void_p, c_char_p, c_int32, POINTER(Failure)),
    "sf_client_server": (POINTER(_Server), c_void_p),
    "sf_client_model": (POINTER(_Model), c_void_p, c_int32),
    "sf_client_acquire": (c_int, c_void_p, c_int32, POINTER(c_void_p)),
    "sf_client_choose": (c_int, c_void_p, c_void_p, c_int32, c_int32, c_int32),
    "sf_client_submit": (c_int, c_void_p, c_void_p),
    "sf_client_cancel": (c_int, c_void_p, c_void_p),
    "sf_client_wait": (c_int, c_void_p, c_void_p, c_int64),
    "sf_client_wait_any": (c_int, c_void_p, POINTER(c_void_p), c_int64),
    "sf_client_release": (c_int, c_void_p, c_void_p),
    "sf_client_failure": (c_char_p, c_void_p),
    "sf_client_disconnect": (None, c_void_p),
    "sf_client_close": (None, c_void_p),
}


@functools.cache
def _library() -> ctypes.CDLL:
    return load("libsofrito-client.so", _SIGNATURES)


@dataclass(frozen=True)
class ServedTensor:
    name: str
    dtype: str  # PyTorch's name for it, such as float16
    shape: tuple[int, ...]


def _tensors(given: Any, count: int) -> tuple[ServedTensor, ...]:
    return tuple(
        ServedTensor(os.fsdecode(x.name), x.type.decode(), tuple(x.shape[: x.rank]))
        for x in (given[:count] if given else ())
    )


@dataclass(frozen=True)
class ServedModel:
    name: str
    index: int
    alone_ns: int
    input_bytes: tuple[int, ...]
    output_bytes: tuple[int, ...]
    terms: tuple[str, ...]  # of its `steps`
    # A server of the first release describes none.
    inputs: tuple[ServedTensor, ...] = ()
    outputs: tuple[ServedTensor, ...] = ()


class _Connection:
    """Owns the C client. Its memory stays mapped for as long as any view of a buffer lives."""

    def __init__(self, server: str, queue_size: int) -> None:
        self.handle: int | None = None
        self.jobs: dict[int, Job] = {}
        self.ended = c_void_p()  # what the C wait_any gave, until the caller has it
        self._lock = threading.RLock()
        # A server answers once its models are ready, and Ctrl-C must work meanwhile.
        failure = Failure()
        arguments = (os.fsencode(server), queue_size, failure)
        opener = threading.Thread(target=self._open, args=(_library(), *arguments), daemon=True)
        opener.start()
        opener.join()
        if not self.handle:
            raise ServerGone(str(failure.exception()))

    def _open(self, library: ctypes.CDLL, *arguments: Any) -> None:
        self.handle = library.sf_client_open(*arguments)
        finalizer: Any = weakref.finalize(self, library.sf_client_close, self.handle)
        finalizer.atexit = False  # another thread may still be waiting

    def call(self, function: str, *arguments: Any) -> int:
        if not self._lock.acquire(blocking=False):
            raise Error("another thread is using the client; give each thread a client of its own")
        try:
            return int(getattr(_library(), function)(self.handle, *arguments))
        finally:
            self._lock.release()

    def wait(self, function: str, job: Any, timeout: float | None) -> int:
        end = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            left = end - time.monotonic()
            status = self.call(function, job, int(max(0.0, min(left, _LONGEST_CALL_S)) * 1e9))
            if status != _PENDING or left <= _LONGEST_CALL_S:
                return status

    def _view(self, address: int, size: int) -> memoryview:
        buffer: Any = (ctypes.c_ubyte * size).from_address(address)
        buffer.owner = self
        return memoryview(buffer).cast("B") if size else memoryview(bytearray())

    def views(self, addresses: Any, sizes: tuple[int, ...]) -> tuple[memoryview, ...]:
        return tuple(self._view(addresses[i], size) for i, size in enumerate(sizes))

    def check(self, status: int) -> None:
        if status == _GONE:
            raise ServerGone(_library().sf_client_failure(self.handle).decode(errors="replace"))
        if status == _FULL:
            raise QueueFull("the client's queue is full; release a job, or raise queue_size")
        if status == _REJECTED:
            raise JobRejected("the server's queue is full; submit the job again later")
        if status == _DROPPED:
            raise JobDropped("the policy dropped the job")
        if status == _CANCELLED:
            raise JobCancelled("the job was cancelled")
        if status == _TOO_LARGE:
            raise JobTooLarge(
                "the job is larger than every profile of its model; record a larger one"
            )
        if status == _MISUSE:
            raise Error(
                "the job has no steps, or its calls are not in order: submit, wait, release"
            )


class Job:
    """A place in a client's queue. `inputs` and `outputs` are its buffers, in shared memory."""

    def __init__(self, connection: _Connection, address: int, model: ServedModel) -> None:
        self._connection = connection
        self._address: int | None = address
        # Its state is read from C, since Ctrl-C can come between a call and the use of its result.
        job = self._job = _Job.from_address(address)
        self.model = model
        self._inputs = connection.views(job.inputs, model.input_bytes)
        self._outputs = connection.views(job.outputs, model.output_bytes)

    @property
    def inputs(self) -> tuple[memoryview, ...]:
        """Write them in place: `job.inputs[0][:] = data`."""
        return self._inputs

    @property
    def outputs(self) -> tuple[memoryview, ...]:
        return self._outputs

    @property
    def number(self) -> int:
        """In the server's run; -1 until it has an outcome."""
        return int(self._job.number)

    @property
    def latency_ns(self) -> int:
        """From when the server saw it until the server saw it end."""
        return int(self._job.latency_ns)

    @property
    def first_step_ns(self) -> int:
        """Likewise, until its first step ended; or -1."""
        return int(self._job.first_step_ns)

    def _claim(self) -> _Connection:
        """The caller has the job, so `wait_any` owes it no longer."""
        if self._connection.ended.value == self._address:
            self._connection.ended.value = None
        return self._connection

    def choose(self, term: str, *, size: int = -1, count: int = -1) -> None:
        """Sets the size and the count for a term of the model's `steps`; -1 is the typical one."""
        if term not in self.model.terms:
            terms = ", ".join(self.model.terms) or "no `steps`"
            raise ValueError(f'model "{self.model.name}" has no term "{term}"; it has {terms}')
        if not (-1 <= size < 2**31 and -1 <= count <= _MOST_STEPS):
            raise ValueError(f"a size is from -1 to 2**31 - 1, and a count up to {_MOST_STEPS}")
        connection = self._connection
        for index, name in enumerate(self.model.terms):
            if name == term:
                choice = (index, size, count)
                connection.check(connection.call("sf_client_choose", self._address, *choice))

    def submit(self) -> None:
        """Never waits. Once a wait has given its outcome, it may be submitted again."""
        connection = self._claim()
        connection.check(connection.call("sf_client_submit", self._address))

    def cancel(self) -> None:
        """Never waits. `wait` then raises JobCancelled, unless the job had started."""
        status = self._connection.call("sf_client_cancel", self._address)
        if status == _MISUSE:
            raise Error("the job is not submitted, or the server is too old to cancel jobs")
        self._connection.check(status)

    def wait(self, timeout: float | None = None) -> bool:
        """Gives whether the job is done within `timeout` seconds; 0 polls.

        Raises the error that says how it ended, if it did not end well.
        """
        status = self._claim().wait("sf_client_wait", self._address, timeout)
        if status == _MISUSE:  # C gives an outcome only once
            status = self._job.outcome
        self._connection.check(status)
        return status == _OK

    def release(self) -> None:
        """Frees its place, and its buffers pass to a later job. Safe to repeat."""
        if self._address is None:
            return
        connection, last = self._claim(), _Job.from_buffer_copy(self._job)
        connection.check(connection.call("sf_client_release", self._address))
        connection.jobs.pop(self._address, None)
        self._address, self._job = None, last
        for buffer in self.inputs + self.outputs:
            with contextlib.suppress(BufferError):  # an array still uses it
                buffer.release()


class Client:
    """A connection to a server, for one thread at a time.

    `server` is NAME, or USER/NAME for a server that neither this user nor root runs. The client
    holds at most `queue_size` jobs, and the server may grant fewer.
    """

    def __init__(self, server: str, queue_size: int = 16) -> None:
        if queue_size < 1:
            raise ValueError("queue_size must be at least 1")
        self._open: _Connection | None = _Connection(server, min(queue_size, 2**31 - 1))
        info = _library().sf_client_server(self._open.handle).contents
        self.execution = os.fsdecode(info.execution)
        self.queue_size: int = info.queue_size
        self.models: dict[str, ServedModel] = {}
        for index in range(info.model_count):
            model = _library().sf_client_model(self._open.handle, index).contents
            name = os.fsdecode(model.name)
            inputs = tuple(model.input_bytes[: model.input_count])
            outputs = tuple(model.output_bytes[: model.output_count])
            terms = tuple(map(os.fsdecode, model.term_names[: model.term_count]))
            tensors = _tensors(model.inputs, len(inputs)), _tensors(model.outputs, len(outputs))
            self.models[name] = ServedModel(
                name, index, model.alone_ns, inputs, outputs, terms, *tensors
            )

    @property
    def _connection(self) -> _Connection:
        if not self._open:
            raise Error("the client is closed")
        return self._open

    def acquire(self, model: str) -> Job:
        """Takes a free place for a job of the model, or raises QueueFull."""
        if model not in self.models:
            raise Error(f'the server has no model "{model}"; it has {", ".join(self.models)}')
        connection, served, address = self._connection, self.models[model], c_void_p()
        connection.check(connection.call("sf_client_acquire", served.index, address))
        assert address.value
        job = connection.jobs[address.value] = Job(connection, address.value, served)
        return job

    def wait_any(self, timeout: float | None = None) -> Job | None:
        """The first submitted job to end, whose `wait` then tells how; None after `timeout`."""
        connection = self._connection
        ended = connection.ended
        if not ended.value and connection.wait("sf_client_wait_any", ended, timeout) == _MISUSE:
            raise Error("no job is submitted, so there is none to wait for")
        if not ended.value:
            return None
        job = connection.jobs.get(ended.value)
        ended.value = None
        if not job:  # another thread has closed the client
            connection.check(_GONE)
        return job

    def close(self) -> None:
        """The server drops what is left of the client's jobs. Safe to repeat, on any thread."""
        connection, self._open = self._open, None
        if connection:
            _library().sf_client_disconnect(connection.handle)
            connection.jobs.clear()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
