"""Cut the work on an image into tiles, each of which reads its own pixels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import Any, TypeVar

import numpy as np

from napari_ocm_lbp.arrays import Array, Shape, Sliceable
from napari_ocm_lbp.features.grid import Grid
from napari_ocm_lbp.workers import map_anywhere

R = TypeVar("R")

TILE_ROWS = 1020
TILE_BYTES = 1 << 24
_SHARES = 16
_SMALLEST_SHARE = 1 << 18
"""Fewer pixels are not worth a thread of their own."""


@dataclass(frozen=True, eq=False)
class Source:
    """An image to count in."""

    pixels: Sliceable
    """(Y, X) or (Y, X, 3); may be lazy."""
    valid: tuple[Sliceable, ...] = ()
    """(Y, X) masks; a pixel is valid where all are true."""
    in_files: bool = False
    """The pixels pickle as paths, so a worker can read them itself."""
    key: object = None
    """Names the pixels and their validity in the cache, if they are worth caching."""

    @property
    def shape(self) -> Shape:
        return self.pixels.shape[0], self.pixels.shape[1]


@dataclass(frozen=True, eq=False)
class Tile:
    """A rectangle of center pixels on a grid."""

    source: Source
    grid: Grid
    rows: range
    columns: range
    chosen: Array | None = None
    """Which of these centers count, if not all."""

    def cells(self, axis: int) -> Array:
        """The grid's row or column of each center along an axis."""
        centers = (self.rows, self.columns)[axis]
        pixels = np.arange(centers.start, centers.stop)
        return np.searchsorted((self.grid.rows, self.grid.columns)[axis], pixels, "right") - 1

    def read(self, margin: int) -> tuple[Array, Array | None, Shape]:
        """The pixels with their margin, their validity (None for all), and their first place."""
        box = self._box(margin)
        return np.asarray(self.source.pixels[box]), self._valid(box), (box[0].start, box[1].start)

    def packed(self, margin: int) -> "Tile":
        """The tile for a worker: with only its own share of what no file holds."""
        source, box = self.source, self._box(margin)
        valid = self._valid(box)
        masks = () if valid is None else (_Share(source.shape, valid, box),)
        if source.in_files:
            return replace(self, source=replace(source, valid=masks))
        pixels = _Share(source.pixels.shape, np.asarray(source.pixels[box]), box)
        return replace(self, source=replace(source, pixels=pixels, valid=masks))

    def _box(self, margin: int) -> tuple[slice, slice]:
        height, width = self.source.shape
        return (
            slice(max(0, self.rows.start - margin), min(height, self.rows.stop + margin)),
            slice(max(0, self.columns.start - margin), min(width, self.columns.stop + margin)),
        )

    def _valid(self, box: tuple[slice, slice]) -> Array | None:
        valid = None
        for mask in self.source.valid:
            part = np.asarray(mask[box], bool)
            valid = part if valid is None else valid & part
        return valid


class _Share:
    """Stands for a whole array, of which it holds only ``box``."""

    def __init__(self, shape: tuple[int, ...], values: Array, box: tuple[slice, slice]) -> None:
        self.shape, self.dtype, self._box = shape, values.dtype, box
        self._size = values.shape[1]
        self._values = np.packbits(values, axis=1) if values.dtype == bool else values

    def __getitem__(self, key: Any, /) -> Array:
        if key != self._box:
            raise IndexError(f"A tile was packed for {self._box}, and is read at {key}.")
        if self.dtype == np.dtype(bool):
            return np.unpackbits(self._values, axis=1, count=self._size).view(bool)
        return self._values


def map_tiles(function: Callable[[Tile], R], tiles: Sequence[Tile], margin: int) -> Iterator[R]:
    """Map on threads or on the cluster. ``function`` reads each tile with this ``margin``."""
    return map_anywhere(function, tiles, pack=lambda tile: tile.packed(margin))


def cut_into_tiles(source: Source, grid: Grid, region: Array | None = None) -> list[Tile]:
    """Tiles that cover the grid. ``region`` chooses centers among the pixels that it spans.

    Tiles are wide, because most files store whole rows together. They do not depend on the
    threads or the cluster, so that even sums of floats agree to the bit on every route.
    """
    (top, *_, bottom), (left, *_, right) = grid.rows, grid.columns
    pixel_bytes = source.pixels.dtype.itemsize * (3 if len(source.pixels.shape) == 3 else 1)
    across = -(-(right - left) * TILE_ROWS * pixel_bytes // TILE_BYTES)
    down = -(-(bottom - top) // TILE_ROWS)
    shares = min(_SHARES, (bottom - top) * (right - left) // _SMALLEST_SHARE)
    down = max(down, 2 ** max(0, shares.bit_length() - 1) // across)
    return [
        Tile(
            source,
            grid,
            range(y0, y1),
            range(x0, x1),
            None if region is None else region[y0 - top : y1 - top, x0 - left : x1 - left],
        )
        for (y0, y1), (x0, x1) in product(_split(top, bottom, down), _split(left, right, across))
    ]


def _split(start: int, stop: int, parts: int) -> list[tuple[int, int]]:
    return list(pairwise(sorted({start + (stop - start) * i // parts for i in range(parts + 1)})))
