"""Captures a PyTorch callable as CUDA graphs: one for each replica, all on the same weights."""

import contextlib
import ctypes
import gc
import os
import traceback
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree

from . import _batching, _descriptions
from ._errors import CaptureError, Error
from ._library import Buffer, Capture, Question, Replica, array, library

WARM_UP_CALLS = 3
GPU = "cuda:0"


def torch_profiler_is_idle() -> bool:
    """It stays subscribed to CUPTI after its first trace. NVIDIA's tools set this variable."""
    tracing = torch.autograd.profiler._is_profiler_enabled
    return not tracing and "CUDA_INJECTION64_PATH" not in os.environ


_IS_IDLE = Question(torch_profiler_is_idle)  # C keeps a pointer to it


def as_arguments(inputs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A tuple is a call's positional arguments, a mapping its keywords, and anything else one."""
    if isinstance(inputs, Mapping):
        return (), dict(inputs)
    return (inputs if isinstance(inputs, tuple) else (inputs,)), {}


@contextlib.contextmanager
def naming_failures(name: str, action: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        if not isinstance(error, Error):
            reason = f"{type(error).__name__}: {reason}"
        raise CaptureError(f'model "{name}" cannot be {action}: {reason}') from error


class Tree:
    """Tensors nested in tuples, lists and dicts, apart from the constants among them."""

    def __init__(self, value: Any) -> None:
        self.leaves, self.shape = pytree.tree_flatten(value)
        self.tensors = [leaf for leaf in self.leaves if isinstance(leaf, torch.Tensor)]
        self.constants = [leaf for leaf in self.leaves if not isinstance(leaf, torch.Tensor)]

    def holding(self, tensors: list[Any]) -> Any:
        """The same value with other tensors in it."""
        rest = iter(tensors)
        leaves = [next(rest) if isinstance(leaf, torch.Tensor) else leaf for leaf in self.leaves]
        return pytree.tree_unflatten(leaves, self.shape)

    def describe(self, as_stored: list[Any] | None = None) -> Any:
        """Its tensors, for a server's clients. They are row-major, unless `as_stored` is given."""
        # They are told apart by identity, and a model may give one tensor under two names.
        tensors = [tensor.detach() for tensor in as_stored or self.tensors]
        return _descriptions.describe(tensors, self.holding(tensors), row_major=not as_stored)


def call_tree(args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Tree:
    return Tree((args, dict(sorted(kwargs.items()))))


@dataclass
class Graph:
    graph: Any
    inputs: list[Any]
    outputs: list[Any]
    jobs: int = 1

    def replica(self) -> Replica:
        inputs, outputs = (
            array(Buffer, [Buffer(x.data_ptr(), x.nbytes // self.jobs) for x in tensors])
            for tensors in (self.inputs, self.outputs)
        )
        return Replica(self.graph.raw_cuda_graph(), inputs, outputs, len(inputs), len(outputs))


def new_stream() -> Any:
    """A stream that nothing has used or will use.

    PyTorch keeps one cuBLAS workspace for each stream, and hands out only 32 streams in turn.
    Replicas captured on the same one would write over each other's workspace.
    """
    torch.cuda.synchronize()  # also makes the context current
    handle, non_blocking = ctypes.c_void_p(), 1
    status = ctypes.CDLL("libcuda.so.1").cuStreamCreate(ctypes.byref(handle), non_blocking)
    if status != 0:
        raise CaptureError(f"cuStreamCreate failed with error {status}")
    return torch.cuda.ExternalStream(handle.value)


@contextlib.contextmanager
def garbage_kept() -> Iterator[None]:
    """Collecting an old graph in the middle of a capture would spoil it."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextlib.contextmanager
def capturing(graph: Any, stream: Any, pool: Any) -> Iterator[None]:
    with torch.cuda.stream(stream), garbage_kept(), explaining_failures():
        graph.capture_begin(pool=pool, capture_error_mode="thread_local")
        try:
            yield
        except BaseException:
            abandon_capture(graph, pool)
            raise
        graph.capture_end()


def replays(frame: traceback.FrameSummary) -> bool:
    return frame.name == "replay" or frame.filename.endswith("cudagraph_trees.py")


@contextlib.contextmanager
def explaining_failures() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "captur" not in str(error):
            raise
        if any(replays(frame) for frame in traceback.extract_tb(error.__traceback__)):
            raise CaptureError(
                "it replays a CUDA graph of its own, as torch.compile does in the modes "
                '"reduce-overhead" and "max-autotune"; Sofrito captures the graph itself, so use '
                'the default mode or "max-autotune-no-cudagraphs"'
            ) from error
        raise CaptureError(
            "it does what a CUDA graph cannot hold, such as reading a tensor on the host "
            f"(.item(), .cpu(), `if tensor:`) or making one from host data: {error}"
        ) from error


def abandon_capture(graph: Any, pool: Any) -> None:
    """After a failed capture, PyTorch's allocator and random generator think that it goes on."""
    with warnings.catch_warnings(), contextlib.suppress(RuntimeError):
        warnings.simplefilter("ignore")
        with contextlib.suppress(RuntimeError):
            graph.capture_end()
            return
        with contextlib.suppress(RuntimeError):
            torch._C._cuda_endAllocateToPool(0, pool)
        empty = torch.cuda.CUDAGraph(keep_graph=True)
        empty.capture_begin(capture_error_mode="thread_local")
        empty.capture_end()


@contextlib.contextmanager
def inference() -> Iterator[None]:
    # Autocast's cached weights would be freed while the graphs still read them.
    cached = torch.is_autocast_cache_enabled()
    torch.set_autocast_cache_enabled(False)
    try:
        with torch.cuda.device(GPU), torch.no_grad():
            yield
    finally:
        torch.set_autocast_cache_enabled(cached)


class Captured:
    """A callable's graphs. It holds all the memory that they use.

    `examples` and `outputs` are one job's, at any batch size.
    """

    profiles: Sequence[str] = ("",)  # their names

    def __init__(
        self, name: str, module: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> None:
        self.name = name
        self.module = module
        self.graphs: list[list[Graph]] = []  # by replica, then by profile
        self.batch_sizes = [1]  # by profile, rising
        self.replica_bytes = 0
        self.state: dict[str, Any] = {}
        self.arrays: list[Any] = []
        with naming_failures(name, "captured"):
            if not torch.cuda.is_available():
                raise CaptureError(f"PyTorch {torch.__version__} finds no CUDA GPU")
            if isinstance(module, torch.nn.Module):
                module.eval().to(GPU)
                self.state = dict([*module.named_parameters(), *module.named_buffers()])
            self.weights = [tensor.detach() for tensor in self.state.values()]
            storages = {x.untyped_storage().data_ptr(): x.untyped_storage() for x in self.weights}
            self.weights_bytes = sum(storage.nbytes() for storage in storages.values())
            self.inputs = call_tree(args, kwargs)
            with inference():
                self.examples = [x.detach().to(GPU, copy=True) for x in self.inputs.tensors]
                self.warm_up()
            self.described = (self.inputs.describe(self.examples), self.outputs.describe())
        library().sf_python_share_cupti(_IS_IDLE)

    def call(self, tensors: list[Any]) -> Tree:
        args, kwargs = self.inputs.holding(tensors)
        return Tree(self.module(*args, **kwargs))

    def versions(self) -> dict[str, int]:
        return {name: x._version for name, x in self.state.items() if not x.is_inference()}

    def warm_up(self) -> None:
        """Lets libraries choose their kernels, and finds what would make the graphs wrong."""
        for _ in range(WARM_UP_CALLS):
            versions, random_state = self.versions(), torch.cuda.get_rng_state()
            self.outputs = self.call([example.clone() for example in self.examples])
        self.check(versions, random_state)

    def check(self, versions: dict[str, int], random_state: Any) -> None:
        """Is given the state from before the last call."""
        self.written = [name for name, now in self.versions().items() if now != versions[name]]
        if not torch.equal(random_state, torch.cuda.get_rng_state()):
            raise CaptureError("it draws random numbers, which would be the same in every job")
        if not all(tensor.is_cuda for tensor in self.outputs.tensors):
            raise CaptureError("it returns a tensor that is not on the GPU")
        for value in self.outputs.constants:
            if not isinstance(value, bool | int | float | str | None):
                raise CaptureError(
                    f"it returns a value of type {type(value).__name__}; return only tensors, in "
                    "tuples, lists or dicts (for a Hugging Face model, set use_cache=False)"
                )

    def rebatch(self, batch_sizes: Sequence[int]) -> None:
        """Drops the graphs, unless they are of these sizes. No sizes mean one job at a time."""
        sizes = list(batch_sizes) or [1]
        if sizes == self.batch_sizes:
            return
        self.graphs, self.batch_sizes = [], [1]
        if sizes[-1] > 1:
            with naming_failures(self.name, "captured"), inference():
                self.warm_up_batches([size for size in sizes if size > 1])
        self.batch_sizes = sizes

    def batch_inputs(self, sizes: list[int]) -> list[list[Any]]:
        """By size. Each has the first rows of the same tensors."""
        whole = [_batching.join([example] * sizes[-1]) for example in self.examples]
        return [[_batching.first_jobs(x, size, sizes[-1]) for x in whole] for size in sizes]

    def warm_up_batches(self, sizes: list[int]) -> None:
        _batching.check_inputs(self.examples)
        for size in sizes:
            try:
                for _ in range(WARM_UP_CALLS):
                    outputs = self.call(self.batch_inputs([size])[0]).tensors
            except torch.OutOfMemoryError as error:
                raise CaptureError(
                    f"out of GPU memory with a batch of {size}; lower `max_batch`"
                ) from error
            except Exception as error:
                raise _batching.refusal(
                    f"{size} jobs give {type(error).__name__}: {error}"
                ) from error
            _batching.check_shapes(self.outputs.tensors, outputs, size)
        _batching.check_independence(
            lambda inputs: self.call(inputs).tensors, self.examples, self.outputs.tensors, sizes[0]
        )

    def capture(self) -> list[Graph]:
        """One more replica. The largest size is first, so the others fit in the pool it leaves."""
        stream, pool = new_stream(), torch.cuda.graph_pool_handle()
        sizes, graphs = self.batch_sizes, []
        for size, inputs in zip(sizes[::-1], self.batch_inputs(sizes)[::-1], strict=True):
            graph = torch.cuda.CUDAGraph(keep_graph=True)
            with capturing(graph, stream, pool):
                outputs = [tensor.contiguous() for tensor in self.call(inputs).tensors]
            graphs.append(Graph(graph, inputs, outputs, size))
        return graphs[::-1]

    def add_replicas(self, count: int) -> None:
        """Until there are `count`."""
        if count > 1 and self.written:
            raise CaptureError(
                f"it writes to {self.written[0]}, which replicas would share; set replicas to 1"
            )
        torch.cuda.empty_cache()  # a capture cannot use cached memory, or free it
        had, reserved = len(self.graphs), torch.cuda.memory_reserved()
        try:
            while len(self.graphs) < count:
                self.graphs.append(self.capture())
        except torch.OutOfMemoryError as error:
            fit = len(self.graphs)
            del self.graphs[had:]
            keys = "`replicas` or `max_batch`" if self.batch_sizes[-1] > 1 else "`replicas`"
            raise CaptureError(
                f"out of GPU memory: {fit} of its {count} replicas fit; lower {keys}, for it or "
                "for the other models"
            ) from error
        torch.cuda.synchronize()
        if had == 0:
            self.replica_bytes = max(torch.cuda.memory_reserved() - reserved, 0) // count

    def replicas(self, count: int, profile: int = 0) -> Capture:
        """`count` replicas of one profile, valid while this object keeps its batch sizes."""
        if len(self.graphs) < count:
            with naming_failures(self.name, "captured"), inference():
                self.add_replicas(count)
        self.arrays.append(array(Replica, [own[profile].replica() for own in self.graphs[:count]]))
        memory = (self.weights_bytes, self.replica_bytes)
        return Capture(None, profile, self.arrays[-1], count, *memory, *self.described)
