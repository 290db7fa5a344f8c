"""Where work runs: on this machine's threads, or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, Protocol, TypeVar

from napari_ocm_lbp.errors import InputError

T = TypeVar("T")
R = TypeVar("R")


class Client(Protocol):
    """The part of ``dask.distributed.Client`` that we use."""

    def submit(self, function: Any, /, *args: Any, **options: Any) -> Any: ...

    def nthreads(self) -> Any: ...


_threads: ContextVar[int] = ContextVar("threads", default=os.cpu_count() or 1)
_client: ContextVar[Client | None] = ContextVar("client", default=None)


@contextmanager
def computing_on(threads: int | None = None, client: Client | None = None) -> Iterator[None]:
    """Run the enclosed work on so many threads, and count its tiles on a cluster.

    ``None`` keeps the present choice, which at first is every core and no cluster.
    """
    if threads is not None and threads < 1:
        raise InputError(f"The number of threads must be 1 or more, not {threads}.")
    threads_token = _threads.set(threads or _threads.get())
    client_token = _client.set(client or _client.get())
    try:
        yield
    finally:
        _threads.reset(threads_token)
        _client.reset(client_token)


def thread_count() -> int:
    """How many threads the present work may use."""
    return _threads.get()


def map_on_threads(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Yield the results in order. Work that ``function`` maps in turn stays on its thread."""
    threads = min(thread_count(), len(items))
    if threads <= 1:
        yield from map(function, items)
        return

    def run_alone(item: T) -> R:
        with computing_on(threads=1):
            return function(item)

    # A pool per call, because a forked process inherits no threads.
    with ThreadPoolExecutor(threads) as pool:
        futures = (pool.submit(copy_context().run, run_alone, item) for item in items)
        yield from _results(futures, ahead=2 * threads)


def map_anywhere(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Like ``map_on_threads``, but on the cluster if there is one. ``function`` must be pure."""
    client = _client.get()
    if client is None:
        return map_on_threads(function, items)
    futures = (client.submit(function, item, pure=False) for item in items)
    return _results(futures, ahead=4 * max(1, sum(client.nthreads().values())))


def _results(futures: Iterable[Any], ahead: int) -> Iterator[Any]:
    """Keep only a few jobs in flight, so that memory stays flat and a stop is prompt."""
    pending: deque[Any] = deque()
    try:
        for future in futures:
            pending.append(future)
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
