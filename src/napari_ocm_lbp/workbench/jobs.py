"""Background work: progress, cancelling, errors and stale answers, in one place."""

import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from psygnal import Signal

from napari_ocm_lbp.errors import Cancelled
from napari_ocm_lbp.progress import reporting_to

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    """What to show of running work. ``total`` is 0 where it is unknown."""

    label: str
    done: int
    total: int
    seconds: float


@dataclass(eq=False)
class _Job:
    label: str
    work: Callable[[], Any]
    done: Callable[[Any], object]
    tell: Callable[[str], None]
    cancellable: bool
    cancelled: bool = False
    started: float = field(default_factory=time.monotonic)
    loops: dict[str, tuple[int, int]] = field(default_factory=dict)
    outcome: Future[Callable[[], object]] = field(default_factory=Future)

    def advance(self, label: str, done: int, total: int) -> None:
        if self.cancelled:
            raise Cancelled
        if done < total > 1:
            self.loops[label] = done, total
        else:
            self.loops.pop(label, None)


class Jobs:
    """Runs one job at a time in each named lane, and keeps only the newest one waiting.

    Answers, notices and errors reach the thread that calls ``deliver`` or ``wait``, so nothing
    else needs a lock. ``wake`` is called from any thread when there is something to deliver.
    """

    changed = Signal()
    told = Signal(str)
    failed = Signal(Exception)

    def __init__(self) -> None:
        self.wake: Callable[[], None] = lambda: None
        self._inbox: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._running: dict[str, _Job] = {}
        self._waiting: dict[str, _Job] = {}
        self._errors: list[Exception] | None = None

    def submit(
        self,
        lane: str,
        label: str,
        work: Callable[[], T],
        done: Callable[[T], object],
        *,
        interrupt: bool = True,
        cancellable: bool = True,
    ) -> None:
        """Run ``work`` on a thread, then ``done``. ``interrupt`` drops the lane's running job."""
        if interrupt:
            self._drop(lane)
        self._waiting[lane] = _Job(label, work, done, self._tell, cancellable)
        self._start(lane)
        self.changed.emit()

    def cancel(self, *lanes: str) -> None:
        """Stop these lanes, or all. Work that cannot stop at once runs out unheard."""
        for lane in lanes or list(self._running):
            self._drop(lane)
        self.changed.emit()

    def is_busy(self, *lanes: str) -> bool:
        """Whether an answer is still to come from these lanes, or from any."""
        return bool(self._wanted(lanes))

    @property
    def progress(self) -> Progress | None:
        """The outermost loop of the oldest job."""
        job = min(self._wanted(()), key=lambda job: job.started, default=None)
        if job is None:
            return None
        label, (done, total) = next(iter(job.loops.copy().items()), (job.label, (0, 0)))
        return Progress(label, done, total, time.monotonic() - job.started)

    def deliver(self) -> None:
        """Hand over one arrival, so that a window is drawn between two. Each wakes once."""
        if not self._inbox.empty():
            self._inbox.get()()

    def hurry(self, lane: str, seconds: float) -> None:
        """Take a lane's answer now, ahead of all others, if it comes within this time."""
        end = time.monotonic() + seconds
        with suppress(TimeoutError):
            while job := self._running.get(lane):
                job.outcome.result(max(0, end - time.monotonic()))
                self._finish(lane, job)

    def wait(self, timeout: float | None = None) -> None:
        """Deliver until all work is done, and raise the first error that it met."""
        end = None if timeout is None else time.monotonic() + timeout
        errors = self._errors = []
        try:
            while self.is_busy():
                self._inbox.get(timeout=end and max(0, end - time.monotonic()))()
        except Empty:
            raise TimeoutError(f"Still at work after {timeout} s: {self.progress}") from None
        finally:
            self._errors = None
        if errors:
            raise errors[0]

    def fail(self, error: Exception) -> None:
        """Report an error, as a job's own are."""
        if self._errors is not None:
            self._errors.append(error)
        self.failed.emit(error)

    def _wanted(self, lanes: tuple[str, ...]) -> list[_Job]:
        jobs = (*self._running.items(), *self._waiting.items())
        return [job for lane, job in jobs if not job.cancelled and (lane in lanes or not lanes)]

    def _drop(self, lane: str) -> None:
        self._waiting.pop(lane, None)
        if job := self._running.get(lane):
            job.cancelled = job.cancellable

    def _start(self, lane: str) -> None:
        if lane not in self._running and (job := self._waiting.pop(lane, None)):
            self._running[lane] = job
            # Python waits at its exit for work that must not be cut short.
            threading.Thread(target=self._run, args=(lane, job), daemon=job.cancellable).start()

    def _run(self, lane: str, job: _Job) -> None:
        outcome: Callable[[], object]
        try:
            with reporting_to(job):
                outcome = partial(job.done, job.work())
        except Exception as error:  # noqa: BLE001 (handed to the owner's thread)
            # Free its images, and close its thread pools, here and not in the garbage collector.
            traceback.clear_frames(error.__traceback__)
            outcome = partial(self.fail, error)
        job.outcome.set_result(outcome)
        self._post(partial(self._finish, lane, job))

    def _finish(self, lane: str, job: _Job) -> None:
        if self._running.get(lane) is not job:  # It was hurried.
            return
        # Taken from the job, as an answer may refer back to it and hold whole images.
        outcome, job.outcome = job.outcome.result(), Future()
        del self._running[lane]
        self._start(lane)
        try:
            if not job.cancelled:
                outcome()
        except Exception as error:  # noqa: BLE001 (reported like the work's own)
            self.fail(error)
        self.changed.emit()

    def _tell(self, message: str) -> None:
        self._post(partial(self.told.emit, message))

    def _post(self, call: Callable[[], object]) -> None:
        self._inbox.put(call)
        self.wake()
