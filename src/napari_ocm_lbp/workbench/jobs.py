"""Background work: its order, progress, cancelling and errors, in one place.

Work runs in named lanes, one job at a time in each. There are three kinds of call:

- A *preview* (``Jobs.submit``) brings something on screen up to date. A newer one replaces it.
- A *command* (``@command``) is what the user asked for. Commands run one by one, in order.
- An *edit* (``@in_order``) needs no thread. It is made at once, unless that would overtake a
  command.
"""

import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial, wraps
from queue import Empty, SimpleQueue
from typing import Any, TypeVar, cast

from psygnal import Signal

from napari_ocm_lbp.errors import Cancelled
from napari_ocm_lbp.progress import reporting_to

T = TypeVar("T")
Action = TypeVar("Action", bound=Callable[..., None])
"""A method of an object that has ``jobs``."""

STUDY_LANES = ("open", "rewrite", "add")
"""The lanes of the commands that change the study."""


@dataclass(frozen=True)
class Progress:
    """What to show of running work. ``total`` is 0 where it is unknown."""

    label: str
    done: int
    total: int
    seconds: float
    waiting: int
    """How many commands and edits wait for their turn."""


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
        if total > 1 and done < total:  # A single step shows no progress.
            self.loops[label] = done, total
        else:
            self.loops.pop(label, None)


@dataclass(frozen=True)
class _Command:
    start: Callable[[], object]
    lane: str | None
    """Where ``start`` submits its work; None for an edit."""
    after: tuple[str, ...]
    """The lanes of the previews that it needs."""


class Jobs:
    """Runs previews and commands on threads.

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
        self._queue: deque[_Command] = deque()
        self._command_lane: str | None = None
        self._is_inside_command = False

    def enqueue(
        self, start: Callable[[], object], lane: str | None = None, after: tuple[str, ...] = ()
    ) -> None:
        """Call ``start`` in its turn. If that is now, its errors are raised here."""
        call = _Command(start, lane, after)
        if lane is None and self._is_inside_command:
            start()
        elif self._queue or self._is_inside_command or not self._may_start(call):
            self._queue.append(call)
            self._post(self._advance)
            self.changed.emit()
        else:
            self._begin(call)

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """The enclosed edits are parts of one action, and do not wait for their turn."""
        before, self._is_inside_command = self._is_inside_command, True
        try:
            yield
        finally:
            self._is_inside_command = before

    @property
    def defers_edits(self) -> bool:
        """Whether an edit would have to wait."""
        return bool(self._queue) or self.is_running(*STUDY_LANES)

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
        """Run ``work`` on a thread, then ``done``.

        It replaces the job that waits in the lane and, with ``interrupt``, the one that runs.
        """
        if interrupt:
            self._drop(lane)
        self._waiting[lane] = _Job(label, work, done, self._tell, cancellable)
        self._start(lane)
        self.changed.emit()

    def cancel(self, *lanes: str) -> None:
        """Stop these lanes, or all. Work that cannot stop at once runs out unheard."""
        self._queue = deque(each for each in self._queue if lanes and each.lane not in lanes)
        for lane in lanes or list(self._running):
            self._drop(lane)
        if self._queue:
            self._post(self._advance)
        self.changed.emit()

    def cancel_previews(self) -> None:
        for lane in set(self._running) - {self._command_lane}:
            self._drop(lane)

    def is_busy(self, *lanes: str) -> bool:
        """Whether an answer is still to come from these lanes, or from any."""
        is_queued = any(each.lane in lanes or not lanes for each in self._queue)
        return is_queued or self.is_running(*lanes)

    def is_running(self, *lanes: str) -> bool:
        """Like ``is_busy``, but without the commands whose turn has not come."""
        return bool(self._wanted(lanes))

    @property
    def progress(self) -> Progress | None:
        """The outermost loop of the oldest job."""
        job = min(self._wanted(()), key=lambda job: job.started, default=None)
        if job is None:
            return None
        label, (done, total) = next(iter(job.loops.copy().items()), (job.label, (0, 0)))
        return Progress(label, done, total, time.monotonic() - job.started, len(self._queue))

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

    def _may_start(self, call: _Command) -> bool:
        if call.lane is None:
            return not self.is_running(*STUDY_LANES, *call.after)
        return not self.is_running(self._command_lane or call.lane, *STUDY_LANES, *call.after)

    def _begin(self, call: _Command) -> None:
        self._command_lane = call.lane or self._command_lane
        with self.at_once():
            call.start()

    def _advance(self) -> None:
        """Start the commands whose turn has come."""
        while self._queue and not self._is_inside_command and self._may_start(self._queue[0]):
            self._report_errors(partial(self._begin, self._queue.popleft()))
            self.changed.emit()

    def _report_errors(self, action: Callable[[], object]) -> None:
        try:
            action()
        except Exception as error:  # noqa: BLE001 (nobody is there to catch it)
            self.fail(error)

    def _job_failed(self, lane: str, error: Exception) -> None:
        # What was meant for a study that does not open must not be done to the one that is open.
        while lane == "open" and self._queue and self._queue[0].lane != "open":
            self._queue.popleft()
        self.fail(error)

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
            outcome = partial(self._job_failed, lane, error)
        job.outcome.set_result(outcome)
        self._post(partial(self._finish, lane, job))

    def _finish(self, lane: str, job: _Job) -> None:
        if self._running.get(lane) is not job:  # It was hurried.
            return
        # Taken from the job, as an answer may refer back to it and hold whole images.
        outcome, job.outcome = job.outcome.result(), Future()
        del self._running[lane]
        self._start(lane)
        if not job.cancelled:
            with self.at_once() if lane == self._command_lane else nullcontext():
                self._report_errors(outcome)
        if self._queue:
            self._post(self._advance)
        self.changed.emit()

    def _tell(self, message: str) -> None:
        self._post(partial(self.told.emit, message))

    def _post(self, call: Callable[[], object]) -> None:
        self._inbox.put(call)
        self.wake()


def command(lane: str | None, after: tuple[str, ...] = ()) -> Callable[[Action], Action]:
    """Make a method wait until earlier commands have ended, and the previews ``after`` too.

    The method submits its work to ``lane``, and the next command waits for that work.
    """

    def decorate(method: Action) -> Action:
        @wraps(method)
        def queued(self: Any, /, *arguments: Any, **options: Any) -> None:
            self.jobs.enqueue(partial(method, self, *arguments, **options), lane, after)

        return cast(Action, queued)

    return decorate


def in_order(method: Action) -> Action:
    """Make an edit wait for the commands that change the study, and for any that wait."""
    return command(None)(method)
