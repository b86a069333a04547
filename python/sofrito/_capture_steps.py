"""Captures a model of several steps: a CUDA graph for each of its profiles, on each replica."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ._capture import (
    WARM_UP_CALLS,
    Captured,
    Graph,
    Tree,
    call_tree,
    capturing,
    new_stream,
)
from ._errors import CaptureError
from ._steps import Steps


def profile_names(steps: str, sizes: Mapping[str, Sequence[int]]) -> list[str]:
    """Of the profiles that the text of `steps` needs. The workload's loader checks the text."""
    while (shorter := re.sub(r"\([^()]*\)", "", steps)) != steps:
        steps = shorter
    names = dict.fromkeys(term.partition("*")[0].strip() for term in steps.split(","))
    return [f"{name}.{size}" if size else name for name in names for size in sizes.get(name, [0])]


def find_step(replica: Any, profile: str) -> Callable[[], object]:
    """The call for a profile's name, such as "decode" or "prefill.128"."""
    name, _, size = profile.partition(".")
    if not name:
        raise CaptureError("it has several steps; name them, as in `steps = prefill, decode*100`")
    method = getattr(replica, name, None)
    if not callable(method):
        raise CaptureError(f'its replicas have no method "{name}", which `steps` names')
    return functools.partial(method, int(size)) if size else method


class CapturedSteps(Captured):
    def __init__(self, name: str, steps: Steps, profiles: list[str]) -> None:
        self.new_replica = steps.replica
        self.profiles = profiles
        self.states: list[Any] = []  # the replicas' objects, which hold what the graphs use
        super().__init__(name, steps.module, (), {})

    def warm_up(self) -> None:
        replica = self.new_replica(self.module)
        for _ in range(WARM_UP_CALLS):
            versions, random_state = self.versions(), torch.cuda.get_rng_state()
            for profile in self.profiles:
                find_step(replica, profile)()
        self.inputs, self.outputs = call_tree(tuple(replica.inputs), {}), Tree(replica.outputs)
        self.examples = self.inputs.tensors
        self.check(versions, random_state)
        tensors = [*self.examples, *self.outputs.tensors]
        if not all(tensor.is_cuda and tensor.is_contiguous() for tensor in tensors):
            raise CaptureError("a replica's inputs and outputs must be contiguous, and on the GPU")

    def warm_up_batches(self, sizes: list[int]) -> None:
        raise CaptureError("a sofrito.Steps runs one job on each replica; remove `max_batch`")

    def capture(self) -> list[Graph]:
        """A replica's steps never overlap, so they share one pool and one cuBLAS workspace."""
        replica = self.new_replica(self.module)
        stream, pool = new_stream(), torch.cuda.graph_pool_handle()
        steps = [find_step(replica, profile) for profile in self.profiles]
        # A cache may allocate itself on first use. That is not on the capture's stream, whose
        # workspace must come from the pool: PyTorch may free one that lies outside it.
        for step in steps:
            step()
        torch.cuda.synchronize()
        graphs = [torch.cuda.CUDAGraph(keep_graph=True) for _ in steps]
        for graph, step in zip(graphs, steps, strict=True):
            with capturing(graph, stream, pool):
                step()
        self.states.append(replica)
        inputs, outputs = Tree(tuple(replica.inputs)).tensors, Tree(replica.outputs).tensors
        return [Graph(graph, inputs, outputs) for graph in graphs]
