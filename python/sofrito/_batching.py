"""Joins jobs along the first dimension, and finds the models that would then be wrong."""

from collections.abc import Callable
from typing import Any

import torch

from ._errors import CaptureError

Call = Callable[[list[Any]], list[Any]]

# Kernels for different sizes round differently, and a deep model can amplify that.
MOST_CHANGE_WITH_SIZE = 0.25


def refusal(reason: str) -> CaptureError:
    return CaptureError(f"its jobs cannot be batched along the first dimension: {reason}")


def join(jobs: list[Any]) -> Any:
    """A new tensor in which each job's bytes follow the last one's, laid out as the first's are."""
    first = jobs[0]
    if len(jobs) == 1:
        return first.clone()
    shape = (len(jobs) * len(first), *first.shape[1:])
    strides = (first.shape[1:].numel(), *first.stride()[1:])
    return first.new_empty_strided(shape, strides).copy_(torch.cat(jobs))


def first_jobs(batch: Any, jobs: int, of: int) -> Any:
    return batch if jobs == of else batch[: len(batch) // of * jobs].detach()


def check_inputs(examples: list[Any]) -> None:
    for index, example in enumerate(examples):
        if example.dim() == 0:
            raise refusal(f"input {index} is a scalar; give it the shape (1,)")
        if len(example) > 1 and example.stride(0) != example.shape[1:].numel():
            raise refusal(f"input {index} is not stored row by row; pass it .contiguous()")


def check_shapes(alone: list[Any], batched: list[Any], jobs: int) -> None:
    if len(batched) != len(alone):
        raise refusal(f"it returns {len(alone)} tensors for one job, but {len(batched)} for {jobs}")
    for index, (one, all_) in enumerate(zip(alone, batched, strict=True)):
        if one.dim() == 0 or all_.shape != (jobs * len(one), *one.shape[1:]):
            raise refusal(
                f"output {index} has the shape {tuple(one.shape)} for one job, and "
                f"{tuple(all_.shape)} for {jobs}; each output needs rows for each job"
            )


def another_job(example: Any) -> Any:
    """Other values, which are as likely to be valid: halved integers are still indices."""
    if example.is_floating_point() or example.is_complex():
        wide = example.to(torch.complex128 if example.is_complex() else torch.float64)
        return (wide.roll(1) * 0.5 + wide.abs().mean() * 0.25 + 0.125).to(example.dtype)
    return example.roll(1) if example.dtype == torch.bool else example // 2


def as_numbers(tensor: Any) -> Any:
    return (torch.view_as_real(tensor) if tensor.is_complex() else tensor).double().nan_to_num()


def largest(numbers: Any) -> float:
    return float(numbers.abs().max()) if numbers.numel() else 0.0


def check_independence(call: Call, examples: list[Any], alone: list[Any], jobs: int) -> None:
    """Runs the example as the first job and as the last, among copies and among other jobs."""

    def rows(among: list[Any], place: int) -> list[Any]:
        inputs = [
            join([example if row == place else other for row in range(jobs)])
            for example, other in zip(examples, among, strict=True)
        ]
        return [as_numbers(output).tensor_split(jobs)[place].clone() for output in call(inputs)]

    others = [torch.empty_like(x).copy_(another_job(x)) for x in examples]
    for place in (0, jobs - 1):
        results = zip(
            alone, rows(examples, place), rows(examples, place), rows(others, place), strict=True
        )
        for index, (lone, once, again, mixed) in enumerate(results):
            scale, noise = largest(once), 4 * largest(once - again)
            if lone.is_floating_point():
                precision = torch.finfo(lone.dtype)
                noise = max(noise, 2 * precision.eps * scale)
                allowed = noise + MOST_CHANGE_WITH_SIZE * scale + precision.tiny
                if largest(once - as_numbers(lone)) > allowed:
                    raise refusal(f"a job's output {index} is not the same in a batch as alone")
            if largest(once - mixed) > noise:
                raise refusal(f"a job's output {index} depends on the other jobs' inputs")
