"""A token model's KV cache, and its steps of each size on that cache.

policies/core/step_inputs.h describes a step's inputs.
"""

from typing import Any, NamedTuple

import torch
import transformers

from ._causal_model import check_architecture, forward, longest_context, probe
from ._errors import CaptureError
from ._library import PIECE_TOKENS, Engine, EngineRequest, StepSize

# Of the memory that is free once all the models are loaded. The rest is for graphs and slices.
CACHE_PART_OF_FREE = 0.75
# The cache has one place more than the pool for this many, so that jobs are seldom moved.
TOKENS_PER_EXTRA_PLACE = 8
MOST_PLACES = 2**30

EXAMPLE_CONTEXT = 1024


class Inputs(NamedTuple):
    ids: Any
    positions: Any
    places: Any
    last_tokens: Any
    decode_starts: Any
    decode_lengths: Any
    piece_tokens: Any
    piece_starts: Any
    piece_lengths: Any


class Step:
    """A step of one size. `cache` is planes × places × heads × head size."""

    def __init__(self, model: Any, cache: Any, longest: int, size: StepSize) -> None:
        self.model, self.cache, self.longest = model, cache, longest
        self.tokens, self.jobs, self.pieces = size.tokens, size.jobs, size.pieces
        tokens, jobs, pieces = self.tokens, self.jobs, self.pieces
        lengths = [tokens, tokens, tokens, jobs, jobs + 1, jobs, pieces + 1, pieces + 1, pieces]
        self.buffer = torch.zeros(sum(lengths), dtype=torch.int32, device=cache.device)
        self.inputs = Inputs(*self.buffer.split(lengths))
        self.one_token_each = torch.arange(jobs + 1, dtype=torch.int32, device=cache.device)
        self.write_example()

    def write_example(self) -> None:
        """A full step, by which its kernels are timed: one prompt, or decodes of one length."""
        inputs, count = self.inputs, torch.arange(max(self.tokens, self.pieces) + 1)
        inputs.ids.copy_(count[: self.tokens] % self.model.get_input_embeddings().num_embeddings)
        inputs.places.copy_(count[: self.tokens])
        if self.pieces:
            bounds = (count[: self.pieces + 1] * PIECE_TOKENS).clamp(max=self.tokens)
            inputs.piece_tokens.copy_(bounds)
            inputs.piece_lengths.copy_(bounds[1:].clamp(max=self.longest))
        else:
            context = min(EXAMPLE_CONTEXT, self.longest, self.cache.shape[1] // self.jobs)
            inputs.decode_starts.copy_(count * context)
            inputs.decode_lengths.fill_(context)

    def flash(self, q: Any, keys: Any, values: Any, scale: float | None, pieces: bool) -> Any:
        """Given each sequence's length, the kernel reads the keys' bounds only as starts.

        Its causal mask ends at a sequence's last key. It drops the keys past `longest`.
        """
        inputs = self.inputs
        bounds, starts, lengths = (
            (inputs.piece_tokens, inputs.piece_starts, inputs.piece_lengths)
            if pieces
            else (self.one_token_each, inputs.decode_starts, inputs.decode_lengths)
        )
        most_queries = PIECE_TOKENS if pieces else 1
        return torch.ops.aten._flash_attention_forward(
            *(q, keys, values, bounds, starts, most_queries, self.longest),
            dropout_p=0.0,
            is_causal=pieces,
            return_debug_mask=False,
            scale=scale,
            seqused_k=lengths,
        )[0]

    def logits(self) -> Any:
        """For each job, of the token that follows its last."""
        inputs, planes = self.inputs, iter(self.cache)
        ids, positions, places, last_tokens = (tensor.long() for tensor in inputs[:4])
        decoding = inputs.decode_lengths[:, None, None] > 0

        def attend(q: Any, k: Any, v: Any, scaling: float | None = None, **_: Any) -> Any:
            keys = next(planes).index_copy_(0, places, k.to(v.dtype))
            values = next(planes).index_copy_(0, places, v)
            q = q.to(v.dtype).contiguous()
            # Apart from prompts, decodes read a group's keys once, and not once for each head.
            decoded = self.flash(q[: self.jobs], keys, values, scaling, pieces=False)
            if not self.pieces:
                return decoded
            out = self.flash(q, keys, values, scaling, pieces=True)
            torch.where(decoding, decoded, out[: self.jobs], out=out[: self.jobs])
            return out

        return forward(self.model, attend, ids, positions, last_tokens)

    def __call__(self) -> Any:
        return self.logits().argmax(-1)


def size_pool(
    request: EngineRequest, longest: int, place_bytes: int, free_bytes: int, had: int
) -> tuple[int, int]:
    """The tokens in the pool, and the places for them. `had` are those of an earlier cache."""
    block, largest = request.kv_block, request.sizes[request.size_count - 1]
    room = min(had or int(CACHE_PART_OF_FREE * free_bytes) // place_bytes, MOST_PLACES)
    fit = (room - largest.tokens) * TOKENS_PER_EXTRA_PLACE // (TOKENS_PER_EXTRA_PLACE + 1)
    most_held = largest.jobs * -(-(longest or MOST_PLACES) // block) * block
    pool = request.kv_tokens or max(min(fit, most_held), block)
    places = min(pool + pool // TOKENS_PER_EXTRA_PLACE, max(pool, most_held))
    if places + largest.tokens > max(had, min(free_bytes // place_bytes, MOST_PLACES)):
        raise CaptureError(
            f"a KV pool of {pool} tokens needs {places * place_bytes / 1e9:.3g} GB, and "
            f"{free_bytes / 1e9:.3g} GB are free; lower kv_tokens to about {max(fit, 0)}"
        )
    return pool, places


class TokenEngine:
    """`view` is what the dispatcher feeds it by. It takes over `cache` if that is large enough."""

    def __init__(
        self, model: Any, request: EngineRequest, free_bytes: int, cache: Any = None
    ) -> None:
        check_architecture(model)
        attention, sizes = probe(model), request.sizes[: request.size_count]
        longest = longest_context(model, attention, request.max_context)
        planes, had = 2 * attention.layers, 0 if cache is None else cache.shape[1]
        pool, places = size_pool(request, longest, planes * attention.token_bytes, free_bytes, had)
        longest, length = min(longest or pool, pool), places + sizes[-1].tokens
        if had < length:
            shape = (planes, length, *attention.heads)
            cache = torch.empty(shape, dtype=attention.dtype, device=model.device)
            # `record` reads places that no job wrote, and a GPU computes faster on zeros.
            for plane in cache:
                plane.normal_()
        self.cache = cache
        self.steps = [Step(model, cache, longest, size) for size in sizes]
        largest, host = self.steps[-1], {"device": "cpu", "pin_memory": cache.is_cuda}
        self.inputs = torch.zeros(len(largest.buffer), dtype=torch.int32, **host)
        self.outputs = torch.zeros(largest.jobs, dtype=torch.int64, **host)
        self.view = Engine(
            description=f"Transformers {transformers.__version__} in CUDA graphs, with the flash "
            f"attention of PyTorch {torch.__version__}, in {attention.dtype}".encode(),
            kv_tokens=pool,
            max_context=longest,
            vocabulary=model.get_input_embeddings().num_embeddings,
            cache=cache.data_ptr(),
            planes=planes,
            plane_bytes=cache[0].nbytes,
            token_bytes=attention.token_bytes,
            places=places,
            inputs=self.inputs.data_ptr(),
            outputs=self.outputs.data_ptr(),
        )
