"""The names, types and shapes that a server gives its clients for a model's tensors."""

import math
import os
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from ._library import MOST_DIMENSIONS, Tensor, array


def keyed(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[int, str]]:
    """Each tensor's id and name: its key or field, and the path from there on, if it has one."""
    if isinstance(value, torch.Tensor):
        yield id(value), ".".join(path)
    elif isinstance(value, Mapping) or hasattr(value, "_asdict"):
        for key, item in (value if isinstance(value, Mapping) else value._asdict()).items():
            yield from keyed(item, (*path, str(key)))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from keyed(item, (*path, str(index)) if path else ())


def shape_in_memory(tensor: Any, row_major: bool) -> list[int]:
    """The backend copies bytes, so an image that is stored channels last has that shape."""
    as_it_is = row_major or tensor.is_contiguous()
    shape = list(tensor.shape if as_it_is else tensor.permute(tensor.dim_order()).shape)
    last = MOST_DIMENSIONS - 1
    return [*shape[:last], math.prod(shape[last:])] if len(shape) > last else shape


def describe(tensors: list[Any], holder: Any, row_major: bool = False) -> Any:
    """A C array, for `tensors` as `holder` nests them. `row_major` ignores their strides."""
    by_id = dict(keyed(holder))
    names, described = [by_id.get(id(tensor)) for tensor in tensors], []
    for name, tensor in zip(names, tensors, strict=True):
        own_name = os.fsencode(name) if name and names.count(name) == 1 else None
        shape, kind = shape_in_memory(tensor, row_major), str(tensor.dtype).removeprefix("torch.")
        described.append(Tensor(own_name, kind.encode(), len(shape), tuple(shape), tensor.nbytes))
    return array(Tensor, described)
