"""Coarse views of an image, for display. Nothing is counted from them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_ocm_lbp import progress
from napari_ocm_lbp.arrays import Array, Sliceable
from napari_ocm_lbp.files.array_cache import ArrayCache
from napari_ocm_lbp.files.lazy import Box, LazyArray, PlanewiseArray, Subarray, slices
from napari_ocm_lbp.workers import map_on_threads

OVERVIEW_SIDE = 2560
"""A larger image is shown as a pyramid."""
COARSEST_SIDE = 1024
CHUNK_SIDE = 2048
BAND_ROWS = 1024


def thin(array: Sliceable, leading: int, step: int) -> LazyArray:
    """Every ``step``-th row and column."""
    return Subarray(array, dict.fromkeys((leading, leading + 1), slice(None, None, step)))


def longest(array: Sliceable, leading: int) -> int:
    """The longer side of a plane."""
    return max(array.shape[leading : leading + 2])


class Overview(PlanewiseArray):
    """A thinned copy that fits a screen. A plane is read once, on all threads, and then kept."""

    def __init__(self, levels: Sequence[Sliceable], leading: int) -> None:
        large = [level for level in levels if longest(level, leading) > COARSEST_SIDE]
        self.finer = list(large or levels[:1])
        source, step = self.finer[-1], 1
        while longest(self.finer[-1], leading) > OVERVIEW_SIDE:
            step *= 2
            self.finer.append(thin(source, leading, step))
        self._source = self.finer.pop()
        self._band = max(1, BAND_ROWS // step)
        self._kept = ArrayCache(budget=32_000_000)
        super().__init__(self._source.shape, source.dtype, leading)

    def read_plane(self, plane: int, box: Box) -> Array:
        return self._kept.get(plane, lambda: self._read_whole(plane))[slices(box)]

    def _read_whole(self, plane: int) -> Array:
        at = np.unravel_index(plane, self.shape[: self.leading])
        tops = range(0, self.shape[self.leading], self._band)
        bands = map_on_threads(lambda top: self._source[(*at, slice(top, top + self._band))], tops)
        return np.concatenate(list(progress.track_stream(bands, "Reading the image", len(tops))))

    def levels(self) -> list[Sliceable]:
        """Full resolution first. All the coarse levels together cost one pass over the file."""
        levels, step = [*self.finer, self], 1
        while longest(levels[-1], self.leading) > COARSEST_SIDE:
            step *= 2
            levels.append(thin(self, self.leading, step))
        return levels


def shrink(plane: Array, longest_side: int) -> Array:
    """Average a (Y, X) or (Y, X, 3) array down to ``longest_side``, keeping its type."""
    factor = max(plane.shape[:2]) / longest_side
    if factor <= 1:
        return plane
    means = plane
    for axis, size in enumerate(plane.shape[:2]):
        count = max(1, round(size / factor))
        edges = np.arange(count + 1) * size // count
        widths = np.diff(edges).reshape(-1, *[1] * (plane.ndim - axis - 1))
        means = np.add.reduceat(means, edges[:-1], axis, dtype=float) / widths
    return (means if plane.dtype.kind == "f" else np.rint(means)).astype(plane.dtype)


def to_dask(array: Sliceable, leading: int) -> Any:
    """A Dask array that reads a plane in a few large chunks."""
    import dask.array

    side = max(CHUNK_SIDE, math.ceil(longest(array, leading) / 64))
    chunks = (*[1] * leading, side, side, -1)[: len(array.shape)]
    meta = np.empty((0,) * len(array.shape), array.dtype)
    return dask.array.from_array(array, chunks, name=False, fancy=False, meta=meta)
