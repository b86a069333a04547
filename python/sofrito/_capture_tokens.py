"""Captures a token model: a CUDA graph for each size of step, all on one KV cache."""

import ctypes
from typing import Any

import torch

from ._capture import Captured, Graph, Tree, capturing, new_stream
from ._library import Capture, EngineRequest
from ._token_engine import TokenEngine


class CapturedTokens(Captured):
    """`earlier` is the same model under other limits. The two never run at once."""

    def __init__(
        self, name: str, model: Any, request: EngineRequest, earlier: "CapturedTokens | None"
    ) -> None:
        self.request = request
        self.earlier_cache: Any = earlier.engine.cache if earlier else None
        super().__init__(name, model, (), {})

    def warm_up(self) -> None:
        torch.cuda.empty_cache()
        free_bytes = torch.cuda.mem_get_info()[0]
        self.engine: TokenEngine = TokenEngine(
            self.module, self.request, free_bytes, self.earlier_cache
        )
        for step in self.engine.steps:
            versions, random_state = self.versions(), torch.cuda.get_rng_state()
            self.outputs = Tree(step())
        self.check(versions, random_state)

    def capture(self) -> list[Graph]:
        """Steps never overlap, so they share one pool, which the largest sizes first."""
        stream, pool, graphs = new_stream(), torch.cuda.graph_pool_handle(), []
        for step in self.engine.steps[::-1]:
            graph = torch.cuda.CUDAGraph(keep_graph=True)
            with capturing(graph, stream, pool):
                graphs.append(Graph(graph, [step.buffer], [step()]))
        return graphs[::-1]

    def replicas(self, count: int, profile: int = 0) -> Capture:
        capture, view = super().replicas(count, profile), self.engine.view
        capture.engine = ctypes.pointer(view)
        # The cache's places beyond the pool take memory too.
        pool_bytes = view.kv_tokens * view.planes * view.token_bytes
        capture.replica_bytes += self.engine.cache.nbytes - pool_bytes
        return capture
