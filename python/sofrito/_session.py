"""One open C scheduler, and the thread that turns its completions into futures' results."""

import ctypes
import itertools
import os
import queue
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from . import _library
from ._errors import Error, JobDropped
from ._library import Completion, Config, Failure, StepChoice, Submission, array, library

if TYPE_CHECKING:
    from ._tensors import Tensors


# Waking the collecting thread, and then the caller's, takes 100 µs or more. That matters only to a
# short job, so a caller spins until its job is this old, and then sleeps.
SPIN_NS = 2_000_000


class Job(Future[Any]):
    """The future of one job."""

    latency_ns: int | None = None  # from its submission until the dispatcher saw its outcome

    def __init__(self, session: "Session", tag: int) -> None:
        super().__init__()
        self._owner: Session | None = session  # until it ends, since that holds every model
        self._session: Session | None = session  # while a caller may take the outcome itself
        self._tag = tag
        self._slot = ctypes.c_void_p()

    def running(self) -> bool:
        return not self.done()

    def cancel(self) -> bool:
        """Fails once the job has started."""
        owner = self._owner
        return super().cancel() if owner and owner.cancel(self._tag) else self.cancelled()

    def add_done_callback(self, fn: Callable[[Future[Any]], object]) -> None:
        self._session = None  # callbacks belong on the collecting thread
        super().add_done_callback(fn)

    def result(self, timeout: float | None = None) -> Any:
        self._spin(timeout)
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._spin(timeout)
        return super().exception(timeout)

    def _spin(self, timeout: float | None) -> None:
        if session := self._session:
            session.spin_for(
                self, SPIN_NS if timeout is None else int(min(SPIN_NS, max(timeout, 0) * 1e9))
            )


class Session:
    def __init__(self, config: Config, capture: Any) -> None:
        self._warnings: list[str] = []
        self._config = config  # C borrows its strings
        self._capture = capture
        config.warnings.emit = _library.WarningCallback(
            lambda _, text: self._warnings.append(text.decode(errors="replace"))
        )
        failure = Failure()
        self._handle = library().sf_python_open_scheduler(config, capture, failure)
        if not self._handle:
            raise failure.exception()
        self._lock = threading.Lock()  # keeps the handle open during a call
        self._spinner = threading.RLock()  # likewise, for the one thread that may spin at a time
        self._room = threading.Semaphore(config.queue_size)
        self._process = os.getpid()
        self._tags = itertools.count(1)
        self._jobs: dict[int, tuple[Job, Tensors | None, Submission]] = {}
        self._collected = threading.Event()
        self._collector = threading.Thread(target=self._collect, name="sofrito", daemon=True)
        self._collector.start()

    @property
    def is_closed(self) -> bool:
        return not self._handle

    def pass_on_warnings(self) -> None:
        while self._warnings:
            warnings.warn(self._warnings.pop(0), RuntimeWarning, stacklevel=3)

    def model_index(self, name: str) -> int:
        return int(library().sf_scheduler_model(self._handle, os.fsencode(name)))

    def submit(
        self, model: int, tensors: "Tensors | None", choices: list[StepChoice]
    ) -> Future[Any]:
        if os.getpid() != self._process:
            raise Error("a forked process cannot use its parent's scheduler")
        if model < 0:
            raise ValueError("the model was left out: it is a token model, or its share is 0")
        future = Job(self, next(self._tags))
        submission = Submission(ctypes.sizeof(Submission), model, tag=future._tag)
        if choices:
            submission.choices, submission.choice_count = array(StepChoice, choices), len(choices)
        if tensors:
            tensors.attach(submission)
        # Only the collector makes room, so a future's callback must not wait for it.
        if not self._room.acquire(blocking=threading.current_thread() is not self._collector):
            raise queue.Full("the scheduler's queue is full; raise queue_size")
        with self._lock:
            self._jobs[submission.tag] = (future, tensors, submission)
            answer = self._handle and library().sf_python_submit(
                self._handle, submission, future._slot
            )
            if self._handle and answer == _library.ADMITTED:
                return future
            del self._jobs[submission.tag]
            self._room.release()
            if answer == _library.BAD_SUBMISSION:
                raise ValueError(
                    "name only steps that the model has, none larger than its largest profile, "
                    "with 1 to 10^9 steps in all that take less than decades"
                )
            raise self._why_stopped()

    def cancel(self, tag: int) -> bool:
        if os.getpid() != self._process:
            return False
        with self._lock:
            return bool(self._handle and library().sf_scheduler_cancel(self._handle, tag))

    def spin_for(self, job: Job, patience_ns: int) -> None:
        """Resolves the job on this thread if it ends soon. Otherwise the collecting thread will."""
        if not self._spinner.acquire(blocking=False):
            return
        completion = Completion()
        try:
            if self._handle:
                library().sf_python_await(
                    self._handle, job._slot, job._tag, patience_ns, completion
                )
        finally:  # a Ctrl-C during the spin is raised here, and must not lose the outcome
            try:
                if completion.tag:
                    self._resolve(completion)
            finally:
                self._spinner.release()

    def _why_stopped(self) -> Error:
        failure = self._handle and library().sf_scheduler_failure(self._handle)
        if not failure:
            return Error("the scheduler is closed")
        error: Error = failure.contents.exception()
        return error

    def _collect(self) -> None:
        completion = Completion()
        while library().sf_scheduler_collect(self._handle, completion):
            self._resolve(completion)
        self._collected.set()

    def _resolve(self, completion: Completion) -> None:
        future, tensors, _ = self._jobs.pop(completion.tag)
        future._owner = future._session = None
        future.latency_ns = completion.latency_ns
        self._room.release()
        if completion.ending == _library.JOB_CANCELLED:
            Future.cancel(future)  # the thread that cancelled it may not have got that far
            future.set_running_or_notify_cancel()
            return
        try:
            if completion.ending == _library.JOB_DROPPED:
                raise JobDropped(f"the policy dropped job {completion.job}")
            if completion.ending != _library.JOB_DONE:
                raise self._why_stopped()
            result = tensors.result() if tensors else None
        except Exception as error:
            future.set_exception(error)
        else:
            future.set_result(result)

    def _stop(self, abandon: bool) -> None:
        with self._lock:
            if self._handle:
                library().sf_scheduler_stop(self._handle, abandon)

    def close(self, abandon: bool) -> None:
        if os.getpid() != self._process:
            return  # the threads and the run are the parent's
        if threading.current_thread() is self._collector:
            raise Error("a future's callback cannot close the scheduler")
        self._stop(abandon)
        try:
            self._collected.wait()
        except KeyboardInterrupt:
            self.close(abandon=True)
            raise
        failure = Failure()
        with self._spinner, self._lock:
            handle, self._handle = self._handle, None
            ok = not handle or library().sf_scheduler_close(handle, failure)
        if not ok and not abandon:
            raise failure.exception()
