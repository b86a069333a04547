"""Schedules unmodified PyTorch models on one GPU, under a policy of your choice."""

from ._errors import CaptureError, Error, JobDropped
from ._runs import report, run, sweep
from ._scheduler import Model, Scheduler
from ._steps import Steps

__all__ = [
    "CaptureError",
    "Error",
    "JobDropped",
    "Model",
    "Scheduler",
    "Steps",
    "report",
    "run",
    "sweep",
]
