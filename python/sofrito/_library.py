"""libsofrito through ctypes, which lets go of the GIL for each call.

It mirrors <sofrito/scheduler.h>, gpu_backend/captured.h, workloads/token_engine.h and binding.c.
"""

import ctypes
import functools
import os
from collections.abc import Callable
from ctypes import (
    POINTER,
    c_bool,
    c_char_p,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._errors import Error

INPUT_ERROR = 1
ADMITTED, BAD_SUBMISSION = 0, 3
JOB_DONE, JOB_DROPPED, JOB_CANCELLED = 0, 1, 3
MOST_DIMENSIONS = 8
PIECE_TOKENS, MOST_STEP_SIZES = 128, 80

WarningCallback = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)
Question = ctypes.CFUNCTYPE(c_bool)


class Failure(ctypes.Structure):
    _fields_ = [("kind", c_int), ("message", ctypes.c_char * 4096)]

    def exception(self) -> Error:
        return Error(self.message.decode(errors="replace"))


class Warnings(ctypes.Structure):
    _fields_ = [("emit", WarningCallback), ("context", c_void_p)]


class Config(ctypes.Structure):
    _fields_ = [
        ("size", c_uint32),
        ("queue_size", c_int32),
        ("workload", c_char_p),
        ("policy", c_char_p),
        ("backend", c_char_p),
        ("keys", POINTER(c_char_p)),
        ("database", c_char_p),
        ("experiment", c_char_p),
        ("log", c_char_p),
        ("warnings", Warnings),
    ]


class StepChoice(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("size", c_int64), ("count", c_int64)]


class Submission(ctypes.Structure):
    _fields_ = [
        ("size", c_uint32),
        ("model", c_int32),
        ("inputs", POINTER(c_void_p)),
        ("outputs", POINTER(c_void_p)),
        ("ready", c_void_p),
        ("tag", c_uint64),
        ("choices", POINTER(StepChoice)),
        ("choice_count", c_int32),
    ]


class Completion(ctypes.Structure):
    _fields_ = [("tag", c_uint64), ("ending", c_int), ("job", c_int64), ("latency_ns", c_int64)]


class Tensor(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("type", c_char_p),
        ("rank", c_int32),
        ("shape", c_int64 * MOST_DIMENSIONS),
        ("bytes", c_size_t),
    ]


class Buffer(ctypes.Structure):
    _fields_ = [("address", c_void_p), ("bytes", c_int64)]


class Replica(ctypes.Structure):
    _fields_ = [
        ("graph", c_void_p),
        ("inputs", POINTER(Buffer)),
        ("outputs", POINTER(Buffer)),
        ("input_count", c_int32),
        ("output_count", c_int32),
    ]


class StepSize(ctypes.Structure):
    _fields_ = [
        ("tokens", c_int32),
        ("jobs", c_int32),
        ("pieces", c_int32),
        ("name", ctypes.c_char * 20),
    ]


class EngineRequest(ctypes.Structure):
    _fields_ = [
        ("kv_tokens", c_int64),
        ("max_context", c_int64),
        ("kv_block", c_int64),
        ("size_count", c_int32),
        ("sizes", StepSize * MOST_STEP_SIZES),
    ]


FinishCallback = ctypes.CFUNCTYPE(None, c_int64, POINTER(c_int32), c_int64, c_int64)


class Engine(ctypes.Structure):
    _fields_ = [
        ("description", c_char_p),
        ("kv_tokens", c_int64),
        ("max_context", c_int64),
        ("vocabulary", c_int64),
        ("cache", c_void_p),
        ("planes", c_int64),
        ("plane_bytes", c_int64),
        ("token_bytes", c_int64),
        ("places", c_int64),
        ("inputs", c_void_p),
        ("outputs", c_void_p),
        ("finished", FinishCallback),
    ]


class Capture(ctypes.Structure):
    _fields_ = [
        ("model", c_char_p),
        ("profile_index", c_int32),
        ("replicas", POINTER(Replica)),
        ("replica_count", c_int32),
        ("weights_bytes", c_int64),
        ("replica_bytes", c_int64),
        ("inputs", POINTER(Tensor)),
        ("outputs", POINTER(Tensor)),
        ("engine", POINTER(Engine)),
    ]


CaptureCallback = ctypes.CFUNCTYPE(
    None,
    c_char_p,
    c_char_p,
    c_char_p,
    POINTER(c_char_p),
    POINTER(c_int32),
    c_int32,
    c_int32,
    c_int64,
    POINTER(EngineRequest),
    POINTER(Capture),
    POINTER(Failure),
)

_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "sf_python_main": (c_int, c_int, POINTER(c_char_p), CaptureCallback),
    "sf_python_open_scheduler": (c_void_p, POINTER(Config), CaptureCallback, POINTER(Failure)),
    "sf_python_save_profile": (c_bool, c_void_p, c_int64, c_int64, c_char_p, POINTER(Failure)),
    "sf_python_submit": (c_int, c_void_p, POINTER(Submission), POINTER(c_void_p)),
    "sf_python_await": (c_bool, c_void_p, c_void_p, c_uint64, c_int64, POINTER(Completion)),
    "sf_python_share_cupti": (None, Question),
    "sf_python_keep_graph": (None, c_void_p),
    "sf_scheduler_model": (c_int32, c_void_p, c_char_p),
    "sf_scheduler_cancel": (c_bool, c_void_p, c_uint64),
    "sf_scheduler_collect": (c_bool, c_void_p, POINTER(Completion)),
    "sf_scheduler_failure": (POINTER(Failure), c_void_p),
    "sf_scheduler_stop": (None, c_void_p, c_bool),
    "sf_scheduler_close": (c_bool, c_void_p, POINTER(Failure)),
}


def load(file: str, signatures: dict[str, tuple[Any, ...]]) -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(str(Path(__file__).with_name(file)))
    except OSError as error:
        raise Error(f"{error}; Sofrito's scripts/install-deps installs the libraries") from error
    for name, (result, *arguments) in signatures.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded


@functools.cache
def library() -> ctypes.CDLL:
    return load("libsofrito.so", _SIGNATURES)


def array(kind: Any, items: list[Any]) -> Any:
    return (kind * len(items))(*items)


def strings(texts: list[str]) -> Any:
    """A C array that ends with NULL."""
    return array(c_char_p, [*map(os.fsencode, texts), None])


@dataclass
class Wanted:
    """What C asks to have captured: one profile of a workload's model."""

    name: str
    source: str
    shapes: str
    profiles: list[str]
    batch_sizes: list[int]  # by profile, rising; empty if its jobs run one at a time
    profile: int
    replicas: int
    tokens: EngineRequest | None  # of a token model


def capture_callback(capture: Callable[[Wanted], Capture]) -> Any:
    def call(*arguments: Any) -> None:
        name, source, shapes, names, sizes, count, profile, replicas, asked, out, failure = (
            arguments
        )
        name, source, shapes = (os.fsdecode(text or b"") for text in (name, source, shapes))
        profiles = [os.fsdecode(text) for text in names[:count]]
        sizes = sizes[:count] if sizes else []
        tokens = EngineRequest.from_buffer_copy(asked.contents) if asked else None
        wanted = Wanted(name, source, shapes, profiles, sizes, profile, replicas, tokens)
        try:
            out[0] = capture(wanted)
        except Error as error:
            failure.contents.kind = INPUT_ERROR
            failure.contents.message = str(error).encode(errors="replace")[:4000]

    return CaptureCallback(call)
