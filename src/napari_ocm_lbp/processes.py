"""Share work among processes, where it is mostly Python's own and threads only get in its way."""

import pickle
import signal
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, Future, wait
from dataclasses import dataclass, field
from typing import Any, TypeVar

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.progress import reporting_to, tell
from napari_ocm_lbp.workers import computing_on, thread_count

T = TypeVar("T")
R = TypeVar("R")

_MOST_PROCESSES = 8
"""Each takes about 200 MB."""
_CHUNK = 8
_IDLE_SECONDS = 20
"""Then a worker ends, so that none is left behind by a program that was killed."""

_task: tuple[Callable[[Any], Any], Sequence[Any]]
"""In a worker: the function and all the items."""


@dataclass
class _Chunk:
    """The results of some items, and the notices that came with them."""

    results: list[Any] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def advance(self, label: str, done: int, total: int) -> None:
        """An item is too quick to show its progress."""

    def tell(self, message: str) -> None:
        self.notices.append(message)


def map_on_processes(function: Callable[[T], R], items: Sequence[T]) -> Generator[R]:
    """Yield the results in order, from as many processes as the work may use threads.

    This process is one of them, and works alone until the others have started.
    """
    from loky import ProcessPoolExecutor

    workers = min(thread_count(), _MOST_PROCESSES) - 1
    pool = ProcessPoolExecutor(
        workers,
        timeout=_IDLE_SECONDS,
        initializer=_start_worker,
        initargs=(pickle.dumps((function, items)),),
    )
    starts = deque(range(0, len(items), _CHUNK))
    chunks: deque[Future[_Chunk]] = deque()
    try:
        started = pool.submit(bool)
        while starts or chunks:
            if started.done() and not started.exception():
                # Each worker has one chunk in hand and one waiting.
                while starts and sum(not chunk.done() for chunk in chunks) < 2 * workers:
                    chunks.append(pool.submit(_work_in_worker, starts.popleft()))
            if starts and not (chunks and chunks[0].done()):
                own = Future[_Chunk]()
                own.set_result(_work(function, items, starts.popleft()))
                chunks.append(own)
            else:
                chunk = chunks.popleft().result()
                for notice in chunk.notices:
                    tell(notice)
                yield from chunk.results
    except BrokenExecutor as error:
        raise InputError("A worker process has died. Try again with one thread.") from error
    finally:
        wait(chunks)
        pool.shutdown(kill_workers=True)


def _start_worker(task: bytes) -> None:
    """Ctrl+C is for the main process. ``task`` comes as bytes, as its imports take a while."""
    global _task
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _task = pickle.loads(task)


def _work_in_worker(start: int) -> _Chunk:
    return _work(*_task, start)


def _work(function: Callable[[T], R], items: Sequence[T], start: int) -> _Chunk:
    chunk = _Chunk()
    with reporting_to(chunk), computing_on(threads=1):
        chunk.results = [function(item) for item in items[start : start + _CHUNK]]
    return chunk
