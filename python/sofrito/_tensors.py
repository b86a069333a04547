"""A job's tensors, checked against its model's examples and made ready for the backend.

Every microsecond here adds to a job's latency, so what can be worked out once is in Signature.
"""

from collections.abc import Mapping, Sequence
from ctypes import c_void_p
from typing import Any

import torch

from ._capture import Captured, call_tree
from ._library import Submission, array


def describe(shape: Sequence[int], dtype: Any) -> str:
    return f"{tuple(shape)} {dtype}"


def addresses(tensors: list[Any]) -> Any:
    return array(c_void_p, [tensor.data_ptr() if tensor.numel() else None for tensor in tensors])


class Signature:
    """What one job of a model takes and gives."""

    def __init__(self, model: Captured) -> None:
        self.model = model
        self.layouts = [(x.shape, x.dtype, x.device, x.stride()) for x in model.examples]
        self.outputs = [tensor.contiguous() for tensor in model.outputs.tensors]
        # Taking a tree apart costs more than all the rest, and most calls have none.
        self.takes_only_tensors = call_tree(tuple(model.examples), {}).shape == model.inputs.shape
        self.gives_one_tensor = isinstance(model.outputs.holding(self.outputs), torch.Tensor)

    def tensors_of(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Sequence[Any]:
        if (
            self.takes_only_tensors
            and not kwargs
            and len(args) == len(self.layouts)
            and all(isinstance(argument, torch.Tensor) for argument in args)
        ):
            return args
        given, captured = call_tree(args, kwargs), self.model.inputs
        if given.shape != captured.shape or given.constants != captured.constants:
            raise TypeError(
                f'model "{self.model.name}" takes its arguments as its examples were given, and '
                "only the tensors' values may differ"
            )
        return given.tensors

    def conform(self, index: int, tensor: Any) -> Any:
        """The backend copies bytes, so they must be on the GPU and laid out like the example's."""
        shape, dtype, device, stride = self.layouts[index]
        if tensor.shape != shape or tensor.dtype != dtype:
            raise ValueError(
                f'model "{self.model.name}": input {index} is '
                f"{describe(tensor.shape, tensor.dtype)}, but it was captured with "
                f"{describe(shape, dtype)}; add a model for each shape"
            )
        tensor = tensor.detach()
        if tensor.device == device and tensor.stride() == stride:
            return tensor
        return torch.empty_like(self.model.examples[index]).copy_(tensor)


class Tensors:
    """Holds a job's memory until it has its outcome."""

    def __init__(
        self, signature: Signature, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> None:
        self.signature = signature
        given = signature.tensors_of(args, kwargs)
        self.inputs = [signature.conform(index, tensor) for index, tensor in enumerate(given)]
        self.outputs = [torch.empty_like(tensor) for tensor in signature.outputs]
        # The caller's stream may still be writing the inputs, or using the outputs' memory.
        stream = torch.cuda.current_stream(0)
        self.ready = None if stream.query() else stream.record_event()

    def attach(self, submission: Submission) -> None:
        submission.inputs = addresses(self.inputs)
        submission.outputs = addresses(self.outputs)
        if self.ready is not None:
            submission.ready = self.ready.cuda_event

    def result(self) -> Any:
        if self.signature.gives_one_tensor:
            return self.outputs[0]
        return self.signature.model.outputs.holding(self.outputs)
