"""Progress, notices and cancellation, without passing callbacks through every function."""

import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import ParamSpec, Protocol, TypeVar

from napari_ocm_lbp.errors import Notice

P = ParamSpec("P")
T = TypeVar("T")


class Listener(Protocol):
    """Shows what long work reports. Any thread may call it."""

    def advance(self, label: str, done: int, total: int) -> None:
        """Show a loop's progress; loops nest. Raise ``Cancelled`` to stop the work."""

    def tell(self, message: str) -> None:
        """Show a notice."""


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    """Send the progress and notices of the enclosed work to ``listener``."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def advance(label: str, done: int, total: int) -> None:
    """Report progress. The work can be cancelled here."""
    if listener := _listener.get():
        listener.advance(label, done, total)


def in_this_context(report: Callable[P, None]) -> Callable[P, None]:
    """``report`` for a library to call, which reaches the present listener from any thread."""
    context = copy_context()
    return lambda *arguments, **options: context.copy().run(report, *arguments, **options)


def track(items: Collection[T], label: str) -> Iterator[T]:
    """Loop over ``items`` and report each step."""
    return track_stream(items, label, len(items))


def track_stream(items: Iterable[T], label: str, total: int) -> Iterator[T]:
    """Loop over ``total`` items that are made on the way, and report each step."""
    advance(label, 0, total)
    for done, item in enumerate(items, start=1):
        yield item
        advance(label, done, total)


def tell(message: str) -> None:
    """Give the user a notice; in a script it is a ``Notice`` warning."""
    if listener := _listener.get():
        listener.tell(message)
    else:
        warnings.warn(message, Notice, stacklevel=3)
