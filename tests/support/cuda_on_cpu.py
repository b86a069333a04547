"""Lets the live path of token models run on the CPU, over the fake driver.

Two things are replaced: a CUDA graph by a list of PyTorch's operations, and flash attention by a
reference that holds its callers to the kernel's rules.
Import it before PyTorch, and in a process of its own.
"""

import contextlib
import ctypes
import os
import sys

from conftest import FAKES

driver = ctypes.CDLL(FAKES / "libcuda.so.1")
ctypes.CDLL(FAKES / "libcupti.so")


# PyTorch links to more of CUPTI than the fake has, and calls none of it.
flags = sys.getdlopenflags()
sys.setdlopenflags(os.RTLD_LAZY)
import torch  # noqa: E402

sys.setdlopenflags(flags)

from torch.utils import _pytree as pytree  # noqa: E402
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

from sofrito import _capture, _capture_tokens, _token_engine  # noqa: E402

aten = torch.ops.aten
FREE_BYTES = 200 << 20
graphs = {}  # by the address of their result
failures = []  # raised where the driver was calling


def flash_attention(q, k, v, q_bounds, k_starts, max_q, max_k, dropout, causal, debug, **keywords):
    """As mha_varlen_fwd. Rows that no sequence covers are left as garbage there, and NaN here."""
    lengths, sequences = keywords["seqused_k"], len(q_bounds) - 1
    assert {*keywords} <= {"scale", "seqused_k"} and dropout == 0 and not debug
    assert q.dtype == k.dtype == v.dtype and k.shape == v.shape and q.dim() == k.dim() == 3
    assert q.stride(2) == k.stride(2) == v.stride(2) == 1 and q.shape[1] % k.shape[1] == 0
    assert q.shape[2] == k.shape[2] <= 256 and q.shape[2] % 8 == 0
    assert all(x.dtype == torch.int32 and x.is_contiguous() for x in (q_bounds, k_starts, lengths))
    assert sequences > 0 and k_starts.shape == (sequences + 1,) and lengths.shape == (sequences,)
    assert max_q > 1 or len(q) == sequences
    out, bounds = torch.full_like(q, torch.nan), q_bounds.tolist()
    for first, end, start, length in zip(
        bounds, bounds[1:], k_starts.tolist(), lengths.tolist(), strict=False
    ):
        assert 0 <= first <= end <= min(first + max_q, len(q))
        assert 0 <= length <= max_k and 0 <= start <= len(k) - length
        if first == end or length == 0:
            out[first:end] = 0
            continue
        seen = torch.ones(end - first, length, dtype=torch.bool)
        out[first:end] = torch.nn.functional.scaled_dot_product_attention(
            *(x.transpose(0, 1) for x in (q[first:end], k[start:][:length], v[start:][:length])),
            attn_mask=seen.tril(length - (end - first)) if causal else seen,
            scale=keywords.get("scale"),
            enable_gqa=True,
        ).transpose(0, 1)
    assert q[bounds[0] : bounds[-1]].isfinite().all()
    return out, *[torch.empty(0)] * 4


class Graph(TorchDispatchMode):
    """Replays its operations on the same memory, without the Python that chose them."""

    def __init__(self, keep_graph):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        reads = torch.Tag.data_dependent_output in operation.tags
        masks = any(x.dtype == torch.bool for x in tensors_in(args[1:]))
        shapes = torch.Tag.dynamic_output_shape in operation.tags
        shapes &= operation != aten.index.Tensor or masks
        if reads or shapes or operation == aten.lift_fresh.default:
            raise RuntimeError(f"{operation} is not permitted when stream is capturing")
        result = operation(*args, **kwargs or {})
        if not operation.is_view:
            self.operations.append((operation, args, kwargs or {}, tensors_in(result)))
        return result

    def capture_begin(self, **_):
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)
        graphs[self.operations[-1][3][0].data_ptr()] = self

    def raw_cuda_graph(self):
        return id(self)

    def replay(self):
        with torch.no_grad():
            for operation, args, kwargs, results in self.operations:
                for old, new in zip(results, tensors_in(operation(*args, **kwargs)), strict=True):
                    if old.data_ptr() != new.data_ptr():
                        old.copy_(new)


def tensors_in(value):
    return [x for x in pytree.tree_leaves(value) if isinstance(x, torch.Tensor)]


@ctypes.CFUNCTYPE(None, ctypes.c_uint64, ctypes.c_uint64, ctypes.c_uint64)
def before_copy(to, source, size):
    """The fake's kernels do nothing, so a graph runs when its result is asked for."""
    try:
        assert abs(to - source) >= size
        if source in graphs:
            graphs[source].replay()
    except Exception as failure:
        failures.append(failure)


ctypes.c_void_p.in_dll(driver, "fake_cuda_before_copy").value = ctypes.cast(
    before_copy, ctypes.c_void_p
).value
kernels = torch.library.Library("aten", "IMPL")
kernels.impl("_flash_attention_forward", flash_attention, "CPU")


def pretend(monkeypatch):
    """Has PyTorch take the CPU for a GPU."""
    replacements = {
        "is_available": lambda: True,
        "device": contextlib.nullcontext,
        "stream": contextlib.nullcontext,
        "synchronize": lambda: None,
        "empty_cache": lambda: None,
        "graph_pool_handle": lambda: None,
        "memory_reserved": lambda: 0,
        "mem_get_info": lambda: (FREE_BYTES, FREE_BYTES),
        "get_rng_state": torch.get_rng_state,
        "CUDAGraph": Graph,
    }
    view = type(torch)("cuda")
    view.__dict__.update(replacements)

    class Torch:
        cuda = view

        def __getattr__(self, name):
            return getattr(torch, name)

    for module in (_capture, _capture_tokens):
        monkeypatch.setattr(module, "torch", Torch())
    monkeypatch.setattr(torch.Tensor, "is_cuda", property(lambda _: True), raising=False)
    monkeypatch.setattr(torch.Tensor, "pin_memory", torch.Tensor.clone, raising=False)
    monkeypatch.setattr(_capture, "GPU", "cpu")
    monkeypatch.setattr(_capture_tokens, "new_stream", lambda: None)
    monkeypatch.setattr(_token_engine, "TYPES", (*_token_engine.TYPES, torch.float32))
