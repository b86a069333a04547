"""Captures a token model: a CUDA graph for each size of step, all on one KV cache."""

import ctypes
from typing import Any

import torch
import transformers

from . import _token_engine
from ._capture import Captured, Graph, Tree, capturing, new_stream
from ._errors import CaptureError
from ._library import Capture, Engine, EngineRequest

# Of the memory that is free once all the models are loaded. The rest is for graphs and slices.
CACHE_PART_OF_FREE = 0.75
# The cache has one place more than the pool for this many, so that jobs are seldom moved.
TOKENS_PER_EXTRA_PLACE = 8
MOST_PLACES = 2**30


class CapturedTokens(Captured):
    """`earlier` is the same model under other limits. The two never run at once."""

    def __init__(
        self, name: str, model: Any, request: EngineRequest, earlier: "CapturedTokens | None"
    ) -> None:
        self.request = request
        self.sizes = request.sizes[: request.size_count]
        self.cache: Any = earlier.cache if earlier else None
        super().__init__(name, model, (), {})

    def size_pool(self, longest: int, place_bytes: int) -> tuple[int, int]:
        """The tokens in the pool, and the places that the cache needs for them."""
        block, largest = self.request.kv_block, self.sizes[-1]
        torch.cuda.empty_cache()
        free_bytes = torch.cuda.mem_get_info()[0]
        had = 0 if self.cache is None else len(self.cache[0])
        room = min(had or int(CACHE_PART_OF_FREE * free_bytes) // place_bytes, MOST_PLACES)
        fit = (room - largest.tokens) * TOKENS_PER_EXTRA_PLACE // (TOKENS_PER_EXTRA_PLACE + 1)
        most_held = largest.jobs * -(-(longest or MOST_PLACES) // block) * block
        pool = self.request.kv_tokens or max(min(fit, most_held), block)
        places = min(pool + pool // TOKENS_PER_EXTRA_PLACE, max(pool, most_held))
        if places + largest.tokens > max(had, min(free_bytes // place_bytes, MOST_PLACES)):
            raise CaptureError(
                f"a KV pool of {pool} tokens needs {places * place_bytes / 1e9:.3g} GB, and "
                f"{free_bytes / 1e9:.3g} GB are free; lower kv_tokens to about {max(fit, 0)}"
            )
        return pool, places

    def warm_up(self) -> None:
        model = self.module
        _token_engine.check_architecture(model)
        attention = _token_engine.probe(model)
        longest = _token_engine.longest_context(model, attention, self.request.max_context)
        planes = 2 * attention.layers
        pool, places = self.size_pool(longest, planes * attention.token_bytes)
        longest, length = min(longest or pool, pool), places + self.sizes[-1].tokens
        if self.cache is None or len(self.cache[0]) < length:
            shape = (planes, length, *attention.heads)
            self.cache = torch.empty(shape, dtype=attention.dtype, device=model.device)
            # `record` reads places that no job wrote, and a GPU computes faster on zeros.
            for plane in self.cache:
                plane.normal_()
        self.steps = [_token_engine.Step(model, self.cache, longest, size) for size in self.sizes]
        for step in self.steps:
            versions, random_state = self.versions(), torch.cuda.get_rng_state()
            self.outputs = Tree(step())
        self.check(versions, random_state)
        # The last size is the largest in every way.
        self.pinned = [x.cpu().pin_memory() for x in (self.steps[-1].buffer, *self.outputs.tensors)]
        self.engine = Engine(
            description=f"Transformers {transformers.__version__} in CUDA graphs, with the flash "
            f"attention of PyTorch {torch.__version__}, in {attention.dtype}".encode(),
            kv_tokens=pool,
            max_context=longest,
            vocabulary=model.get_input_embeddings().num_embeddings,
            cache=self.cache.data_ptr(),
            planes=planes,
            plane_bytes=self.cache[0].nbytes,
            token_bytes=attention.token_bytes,
            places=places,
            inputs=self.pinned[0].data_ptr(),
            outputs=self.pinned[1].data_ptr(),
        )

    def capture(self) -> list[Graph]:
        """Steps never overlap, so they share one pool, which the largest sizes first."""
        stream, pool, graphs = new_stream(), torch.cuda.graph_pool_handle(), []
        for step in self.steps[::-1]:
            graph = torch.cuda.CUDAGraph(keep_graph=True)
            with capturing(graph, stream, pool):
                graphs.append(Graph(graph, [step.buffer], [step()]))
        return graphs[::-1]

    def replicas(self, count: int, profile: int = 0) -> Capture:
        capture = super().replicas(count, profile)
        capture.engine = ctypes.pointer(self.engine)
        # The cache's places beyond the pool take memory too.
        pool_bytes = self.engine.kv_tokens * self.engine.planes * self.engine.token_bytes
        capture.replica_bytes += self.cache.nbytes - pool_bytes
        return capture
