"""Cut the work on an image into tiles, each of which reads its own pixels."""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from napari_ocm_lbp.arrays import Array, Shape, Sliceable
from napari_ocm_lbp.texture.grid import Grid
from napari_ocm_lbp.workers import thread_count

TILE_ROWS = 1020
TILE_BYTES = 1 << 24
_SMALLEST_SHARE = 1 << 17
"""Fewer pixels are not worth a thread of their own."""


@dataclass(frozen=True, eq=False)
class Source:
    """An image to count in."""

    pixels: Sliceable
    """(Y, X) or (Y, X, 3); may be lazy."""
    valid: tuple[Sliceable, ...] = ()
    """(Y, X) masks; a pixel is valid where all are true."""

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

    def cells(self, axis: int, pixels: Array | None = None) -> Array:
        """The grid's row or column of each center, or of other ``pixels`` along that axis."""
        centers = (self.rows, self.columns)[axis]
        pixels = np.arange(centers.start, centers.stop) if pixels is None else pixels
        return np.searchsorted((self.grid.rows, self.grid.columns)[axis], pixels, "right") - 1

    def read(self, margin: int) -> tuple[Array, Array | None, Shape]:
        """The pixels with their margin, their validity (None for all), and their first place."""
        top, left = max(0, self.rows.start - margin), max(0, self.columns.start - margin)
        height, width = self.source.shape
        box = (
            slice(top, min(height, self.rows.stop + margin)),
            slice(left, min(width, self.columns.stop + margin)),
        )
        valid = None
        for mask in self.source.valid:
            part = np.asarray(mask[box], bool)
            valid = part if valid is None else valid & part
        return np.asarray(self.source.pixels[box]), valid, (top, left)


def cut_into_tiles(source: Source, grid: Grid, region: Array | None = None) -> list[Tile]:
    """Tiles that cover the grid. ``region`` chooses centers among the pixels that it spans.

    Tiles are wide, because most files store whole rows together.
    """
    (top, *_, bottom), (left, *_, right) = grid.rows, grid.columns
    pixel_bytes = source.pixels.dtype.itemsize * (3 if len(source.pixels.shape) == 3 else 1)
    across = -(-(right - left) * TILE_ROWS * pixel_bytes // TILE_BYTES)
    down = -(-(bottom - top) // TILE_ROWS)
    threads = max(1, min(thread_count(), (bottom - top) * (right - left) // _SMALLEST_SHARE))
    down = -(-down // threads) * threads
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
