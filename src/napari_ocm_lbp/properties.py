"""Values that are computed once, on first use."""

import sys
from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property
else:
    # That of Python 3.11 has one lock for all instances.
    from boltons.cacheutils import cachedproperty as cached_property

__all__ = ["Deferred", "cached_property"]

T = TypeVar("T")


class Deferred(Generic[T]):
    """Call it for its value. From then on it no longer holds what the value was computed from."""

    def __init__(self, compute: Callable[[], T]) -> None:
        self._compute = compute

    def __call__(self) -> T:
        value = self._compute()
        self._compute = lambda: value
        return value

    def __reduce__(self) -> tuple[object, ...]:
        # It travels as its value, in a callable that pickles, as a lambda does not.
        return Deferred, (partial(itemgetter(0), [self()]),)
