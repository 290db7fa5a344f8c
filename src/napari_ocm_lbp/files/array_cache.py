"""Keep what was decoded lately, within a bound."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any
from weakref import WeakValueDictionary

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.files.lazy import read_only


class ArrayCache:
    """The arrays last used: ``budget`` bytes of them, but ``at_least`` so many. Pickles empty.

    Unlike with ``functools.lru_cache``, threads that want the same array decode it once.
    """

    def __init__(self, budget: int = 0, at_least: int = 1) -> None:
        self._budget, self._at_least = budget, at_least
        self.clear()

    def __reduce__(self) -> tuple[Any, ...]:
        return ArrayCache, (self._budget, self._at_least)

    def clear(self) -> None:
        self._arrays: OrderedDict[Hashable, Array] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()
        self._making: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()

    def get(self, key: Hashable, make: Callable[[], Array]) -> Array:
        """The read-only array for ``key``, made now if it is not kept."""
        with self._lock:
            making = self._making.setdefault(key, threading.Lock())
        with making:
            with self._lock:
                if key in self._arrays:
                    self._arrays.move_to_end(key)
                    return self._arrays[key]
            array = read_only(make())
            with self._lock:
                self._arrays[key] = array
                self._bytes += array.nbytes
                while self._bytes > self._budget and len(self._arrays) > self._at_least:
                    self._bytes -= self._arrays.popitem(last=False)[1].nbytes
            return array


LARGE_TILE_BYTES = 16_000_000
"""A larger piece would crowd the others out of ``TILE_CACHE``."""

TILE_CACHE = ArrayCache(budget=128_000_000)
"""Strips and tiles of all images together, so that many open images cost no more than one."""

if hasattr(os, "register_at_fork"):
    # A lock that another thread held at the fork would never be released.
    os.register_at_fork(after_in_child=TILE_CACHE.clear)
