"""Where work runs: on this machine's threads, or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from itertools import groupby
from threading import get_ident
from typing import Any, Protocol, TypeVar

from napari_ocm_lbp.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

SMALL_IMAGE = 4_000_000
"""In pixels."""
_LARGEST_PAIRED = 150_000_000
"""In pixels. Two such images take about a gigabyte while they are described."""
_MOST_FEEDERS = 32
"""Each holds a small image, and all share one interpreter."""


class Client(Protocol):
    """The part of ``dask.distributed.Client`` that we use."""

    def submit(self, function: Any, /, *args: Any, **options: Any) -> Any: ...

    def nthreads(self) -> Any: ...


class ClusterError(InputError):
    """The cluster has failed, which is the fault of no image."""


def _cores() -> int:
    """Those that this process may use, which on a shared node are not all."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


_CORES = _cores()
_threads: ContextVar[int] = ContextVar("threads", default=_CORES)
_client: ContextVar[Client | None] = ContextVar("client", default=None)


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def computing_on(threads: int | None = None, client: Client | None = None) -> Iterator[None]:
    """Run the enclosed work on so many threads, and count its tiles on a cluster.

    ``None`` keeps the present choice, which at first is every core and no cluster.
    """
    if threads is not None and threads < 1:
        raise InputError(f"The number of threads must be 1 or more, not {threads}.")
    with _setting(_threads, threads or _threads.get()), _setting(_client, client or _client.get()):
        yield


@contextmanager
def computing_here() -> Iterator[None]:
    """Keep the enclosed work off the cluster."""
    with _setting(_client, None):
        yield


def thread_count() -> int:
    """How many threads the present work may use."""
    return _threads.get()


def cluster_threads() -> int:
    """The threads of the cluster in use, at least 1 even while it has no worker; else 0."""
    client = _client.get()
    if client is None:
        return 0
    with _blaming_cluster():
        return max(1, sum(client.nthreads().values()))


def map_on_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield the results in order. Work that ``function`` maps in turn stays on its thread.

    The threads, cluster and listener are those at the call, whenever the results are taken.
    """
    return _map_on(thread_count(), function, items)


def map_images(
    function: Callable[[Any], R],
    items: Iterable[T],
    pixels_of: Callable[[T], int],
    read: Callable[[T], Any] = lambda item: item,
    *,
    in_pairs: bool = False,
) -> Generator[R]:
    """Yield ``function(read(item))`` in order, by the one rule for what runs in parallel.

    Small images get a thread each, with enough under way to keep a cluster busy. Large ones take
    turns and share out their tiles, so that memory holds one at a time while the next is read.
    ``in_pairs`` lets two of a specimen's size overlap, for work with long steps on one thread.
    """

    def whole(item: T) -> R:
        return function(read(item))

    def size_of(item: T) -> str:
        if (pixels := pixels_of(item)) <= SMALL_IMAGE:
            return "small"
        is_paired = in_pairs and pixels <= _LARGEST_PAIRED and thread_count() > 1
        return "paired" if is_paired else "large"

    for size, same in groupby(items, size_of):
        if size == "small":
            threads = max(thread_count(), min(2 * cluster_threads(), _MOST_FEEDERS))
            yield from _map_on(threads, whole, list(same))
        elif size == "paired":
            yield from _map_ahead(whole, list(same), at_once=2)
        else:
            yield from map(function, _map_ahead(read, list(same), at_once=1))


def _map_ahead(function: Callable[[T], R], items: Iterable[T], at_once: int) -> Iterator[R]:
    """Yield the results in order, and work on the next items while the caller uses this one.

    Each may share out its own work among all the threads.
    """
    context = copy_context()
    return _pooled(at_once, lambda item: context.copy().run(function, item), items, at_once)


def map_anywhere(
    function: Callable[[T], R], items: Iterable[T], pack: Callable[[T], T] = lambda item: item
) -> Iterator[R]:
    """Like ``map_on_threads``, but on the cluster if there is one. ``function`` must be pure.

    ``pack`` readies an item for the journey.
    """
    client = _client.get()
    if client is None:
        return map_on_threads(function, items)
    futures = (client.submit(function, pack(item), pure=False) for item in items)
    return _from_cluster(futures, ahead=4 * cluster_threads())


def _map_on(threads: int, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    threads = min(threads, len(items)) if isinstance(items, Sized) else threads
    context = copy_context()
    if threads <= 1:
        return (context.run(function, item) for item in items)
    context.run(_threads.set, 1)
    return _pooled(threads, lambda item: context.copy().run(function, item), items, 2 * threads)


def _pooled(
    threads: int, function: Callable[[T], R], items: Iterable[T], ahead: int
) -> Iterator[R]:
    # A pool per call, because a forked process inherits no threads.
    members: set[int] = set()
    pool = ThreadPoolExecutor(threads, initializer=lambda: members.add(get_ident()))
    try:
        yield from _results((pool.submit(function, item) for item in items), ahead)
    finally:
        # The garbage collector may close an abandoned generator on one of these very threads.
        pool.shutdown(wait=get_ident() not in members)


def _from_cluster(futures: Iterable[Any], ahead: int) -> Iterator[Any]:
    with _blaming_cluster():
        yield from _results(futures, ahead)


@contextmanager
def _blaming_cluster() -> Iterator[None]:
    from concurrent.futures import CancelledError

    from distributed import KilledWorker
    from distributed.client import ClosedClientError

    try:
        yield
    except KilledWorker as error:
        raise ClusterError("Workers keep dying on one tile. Give them more memory.") from error
    except (OSError, CancelledError, ClosedClientError) as error:
        raise ClusterError("The connection to the Dask scheduler was lost.") from error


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
