"""Arrays that read only the part that is asked for."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from napari_ocm_lbp.arrays import Array, Sliceable

Box: TypeAlias = tuple[range, ...]
"""The indices wanted along each axis: ascending, in bounds and not empty."""


class LazyArray(ABC):
    """Indexed by integers and slices, like a NumPy array, from any thread."""

    def __init__(self, shape: Sequence[int], dtype: DTypeLike) -> None:
        self.shape = tuple(int(size) for size in shape)
        self.dtype: np.dtype[Any] = np.dtype(dtype).newbyteorder("=")

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @abstractmethod
    def read(self, box: Box) -> Array:
        """The values in ``box``, with every axis kept. Shared memory comes back read-only."""

    def __getitem__(self, key: Any, /) -> Any:
        box, finish = [], []
        for index, size in zip(self._per_axis(key), self.shape, strict=True):
            if isinstance(index, slice):
                wanted = range(size)[index]
                direction = slice(None, None, 1 if wanted.step > 0 else -1)
                box.append(wanted[direction])
                finish.append(direction)
            else:
                start = range(size)[operator.index(index)]
                box.append(range(start, start + 1))
                finish.append(0)  # type: ignore[arg-type]
        values = self.read(tuple(box)) if all(box) else np.empty(extent(box), self.dtype)
        return np.require(values, self.dtype, ["C", "W", "A"])[tuple(finish)]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self[...], dtype)

    def _per_axis(self, key: Any) -> tuple[Any, ...]:
        key = key if isinstance(key, tuple) else (key,)
        at = next((at for at, index in enumerate(key) if index is Ellipsis), len(key))
        before, after = key[:at], key[at + 1 :]
        missing = self.ndim - len(before) - len(after)
        if missing < 0:
            raise IndexError(f"Too many indices for an array of shape {self.shape}.")
        return (*before, *[slice(None)] * missing, *after)


def extent(box: Sequence[range]) -> tuple[int, ...]:
    """The shape of the values in ``box``."""
    return tuple(map(len, box))


def slices(box: Sequence[range]) -> tuple[slice, ...]:
    """``box`` as an index for an ordinary array."""
    return tuple(slice(part[0], part[-1] + 1, part.step) for part in box)


def overlap(wanted: range, start: int, size: int) -> tuple[slice, slice] | None:
    """Where a piece at ``start`` meets ``wanted``: its place in the result, and in the piece."""
    first = max(0, -((wanted.start - start) // wanted.step))
    stop = min(len(wanted), -((wanted.start - start - size) // wanted.step))
    if first >= stop:
        return None
    inside = slice(wanted[first] - start, wanted[stop - 1] - start + 1, wanted.step)
    return slice(first, stop), inside


def touched_pieces(wanted: range, size: int) -> list[tuple[int, slice, slice]]:
    """Of pieces of ``size`` in a row, those that meet ``wanted``: their number and ``overlap``."""
    numbers = range(wanted[0] // size, wanted[-1] // size + 1)
    return [(at, *parts) for at in numbers if (parts := overlap(wanted, at * size, size))]


def read_only(values: Array) -> Array:
    """A view that callers have to copy before they write."""
    view = values.view()
    view.flags.writeable = False
    return view


class Wrapped(LazyArray):
    """A NumPy, Dask or Zarr array."""

    def __init__(self, array: Sliceable) -> None:
        super().__init__(array.shape, array.dtype)
        self.array = array

    def read(self, box: Box) -> Array:
        return read_only(np.asarray(self.array[slices(box)]))


def as_lazy(array: Sliceable) -> LazyArray:
    """``array`` itself if it is one of ours."""
    return array if isinstance(array, LazyArray) else Wrapped(array)


class Subarray(LazyArray):
    """Part of another array, with its axes in any order.

    ``picks`` maps an axis of the source to the slice of it that is kept, or to the one index at
    which it is dropped. ``order`` lists the kept axes of the source.
    """

    def __init__(
        self,
        source: Sliceable,
        picks: Mapping[int, int | slice],
        order: Sequence[int] | None = None,
    ) -> None:
        self._source = as_lazy(source)
        self._ranges = [range(size) for size in source.shape]
        dropped = [axis for axis, pick in picks.items() if not isinstance(pick, slice)]
        for axis, pick in picks.items():
            part = pick if isinstance(pick, slice) else slice(pick, pick + 1)
            self._ranges[axis] = self._ranges[axis][part]
        if order is None:
            order = [axis for axis in range(len(source.shape)) if axis not in dropped]
        self._order, self._dropped = tuple(order), tuple(dropped)
        super().__init__([len(self._ranges[axis]) for axis in order], source.dtype)

    def read(self, box: Box) -> Array:
        wanted = list(self._ranges)
        for axis, part in zip(self._order, slices(box), strict=True):
            wanted[axis] = wanted[axis][part]
        turns = tuple(slice(None, None, 1 if part.step > 0 else -1) for part in wanted)
        ascending = tuple(part[turn] for part, turn in zip(wanted, turns, strict=True))
        values = self._source.read(ascending)[turns]
        return values.transpose(self._dropped + self._order).reshape(extent(box))


class Pointwise(LazyArray):
    """Another array with ``function`` applied to each value. ``function`` must pickle."""

    def __init__(self, source: Sliceable, function: Callable[[Array], Array]) -> None:
        self._source, self._function = as_lazy(source), function
        probe = function(np.zeros(1, self._source.dtype))
        # A palette gives each value a last axis of colors.
        super().__init__(source.shape + probe.shape[1:], probe.dtype)

    def read(self, box: Box) -> Array:
        ndim = self._source.ndim
        values = self._source.read(box[:ndim]).astype(self._source.dtype, copy=False)
        return self._function(values)[(slice(None),) * ndim + slices(box[ndim:])]


class PlanewiseArray(LazyArray):
    """An array that is read one plane at a time; its first ``leading`` axes count the planes."""

    def __init__(self, shape: Sequence[int], dtype: DTypeLike, leading: int) -> None:
        super().__init__(shape, dtype)
        self.leading = leading

    @abstractmethod
    def read_plane(self, plane: int, box: Box) -> Array:
        """Part of one plane, counted in C order over the leading axes."""

    def read(self, box: Box) -> Array:
        outer, inner = box[: self.leading], box[self.leading :]
        planes = [0]
        for part, size in zip(outer, self.shape, strict=False):
            planes = [plane * size + index for plane in planes for index in part]
        if len(planes) == 1:
            return self.read_plane(planes[0], inner)[(None,) * self.leading]
        values = np.empty((len(planes), *extent(inner)), self.dtype)
        for at, plane in enumerate(planes):
            values[at] = self.read_plane(plane, inner)
        return values.reshape(extent(box))
