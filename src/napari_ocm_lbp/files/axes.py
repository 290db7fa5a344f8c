"""Put an array's axes in our order: leading axes, then Y and X, then color.

Axes are named by letters: T time, Z depth, C channels, S the samples of a color, Q unknown.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from napari_ocm_lbp.arrays import Array, Sliceable
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.array_cache import ArrayCache
from napari_ocm_lbp.files.lazy import Box, LazyArray, PlanewiseArray, Subarray, as_lazy, slices

NARROWEST = 16
"""A last axis shorter than this, after two longer ones, holds channels and not columns."""

SLAB_BYTES = 128_000_000


def guess_axes(shape: Sequence[int], is_color: bool | None = None) -> str:
    """Name the axes of an array that does not name its own."""
    if len(shape) < 2:
        raise InputError(f"an array of shape {tuple(shape)} is not an image")
    last = "YX"
    if len(shape) > 2:
        smaller_side = min(shape[-3:-1])
        if is_color is None:
            is_color = shape[-1] in (3, 4) and smaller_side > 4
        if is_color:
            last = "YXS"
        elif shape[-1] == 1 or shape[-1] < NARROWEST <= smaller_side:
            last = "YXC"
    if is_color and (last != "YXS" or shape[-1] not in (3, 4)):
        raise InputError(f"a color image needs a last axis of 3 or 4, not shape {tuple(shape)}")
    leading = len(shape) - len(last)
    return "Q" * (leading - 2) + "TZ"[max(0, 2 - leading) :] + last


def arrange(array: Sliceable, axes: str, squeeze: bool = True) -> tuple[LazyArray, str]:
    """Reorder ``array``, less its alpha and singleton axes. Returns it with its new axes."""
    if array.dtype.kind not in "buif":
        raise InputError(f"pixels must be real numbers, not {array.dtype}")
    if 0 in array.shape or len(axes) != len(array.shape) or not {"Y", "X"} <= set(axes):
        raise InputError(f"an array of shape {tuple(array.shape)} is not an image")
    picks: dict[int, int | slice] = {}
    for axis, (letter, size) in enumerate(zip(axes, array.shape, strict=True)):
        if letter == "S" and size != 3:
            picks[axis] = slice(3) if size > 3 else 0
        elif size == 1 and squeeze and letter not in "YX":
            picks[axis] = 0
    kept = [axis for axis in range(len(axes)) if picks.get(axis) != 0]
    order = sorted(kept, key=lambda axis: "YXS".find(axes[axis]))
    unchanged = not picks and order == kept
    arranged = as_lazy(array) if unchanged else Subarray(array, picks, order)
    return arranged, "".join(axes[axis] for axis in order)


def turn_upright(array: Sliceable, axes: str, orientation: int) -> LazyArray:
    """Apply a TIFF or EXIF orientation, 1 to 8."""
    y, x = axes.index("Y"), axes.index("X")
    flipped = {2: [x], 3: [y, x], 4: [y], 6: [y], 7: [y, x], 8: [x]}.get(orientation, [])
    order = list(range(len(axes)))
    if swaps_sides(orientation):
        order[y], order[x] = x, y
    elif not flipped:
        return as_lazy(array)
    return Subarray(array, dict.fromkeys(flipped, slice(None, None, -1)), order)


def swaps_sides(orientation: int) -> bool:
    """Whether the stored rows are shown as columns."""
    return orientation in (5, 6, 7, 8)


class Resliced(PlanewiseArray):
    """A stack whose ``depth_axis`` has changed places with its rows or columns, ``inner_axis``.

    Each new plane crosses all the stored ones, so neighboring planes are read together, as a slab.
    """

    def __init__(self, source: Sliceable, depth_axis: int, inner_axis: int, leading: int) -> None:
        order = list(range(len(source.shape)))
        order[depth_axis], order[inner_axis] = inner_axis, depth_axis
        self._swapped, self._depth_axis = Subarray(source, {}, order), depth_axis
        super().__init__(self._swapped.shape, source.dtype, leading)
        plane_bytes = math.prod(self.shape[leading:]) * self.dtype.itemsize
        self._thickness = max(1, SLAB_BYTES // plane_bytes)
        self._slabs = ArrayCache(at_least=2)

    def read_plane(self, plane: int, box: Box) -> Array:
        position = [int(at) for at in np.unravel_index(plane, self.shape[: self.leading])]
        within = position[self._depth_axis] % self._thickness
        position[self._depth_axis] -= within
        slab = self._slabs.get(tuple(position), partial(self._read_slab, position))
        return np.asarray(slab.reshape(-1, *self.shape[self.leading :])[within][slices(box)])

    def _read_slab(self, position: list[int]) -> Array:
        outer = [range(at, at + 1) for at in position]
        planes = range(position[self._depth_axis], self.shape[self._depth_axis])
        outer[self._depth_axis] = planes[: self._thickness]
        return self._swapped.read((*outer, *map(range, self.shape[self.leading :])))
