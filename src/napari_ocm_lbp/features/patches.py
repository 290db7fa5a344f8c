"""A tile's pixels, read once and made ready for a scan at any scale."""

from typing import NamedTuple

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.features.tiles import Tile
from napari_ocm_lbp.texture.gray import to_gray
from napari_ocm_lbp.texture.kernels import UNCHOSEN
from napari_ocm_lbp.texture.scanning import Patch
from napari_ocm_lbp.texture.shrinking import halve


class Centers(NamedTuple):
    """Where a tile's centers lie in its pixels at one scale, and their cells within the tile."""

    top: int
    left: int
    row_cells: Array
    column_cells: Array
    chosen: Array | None


class Reach(NamedTuple):
    """The widest margin of some families, and the side of their coarsest pixels."""

    margin: int
    coarsest: int

    @property
    def pixels(self) -> int:
        """How far around a tile is read: enough to start on a whole coarse pixel."""
        return self.margin + self.coarsest - 1


class TilePixels:
    """What families see of a tile.

    A coarse pixel is a square counted from the image's corner. It belongs to the tile, the cell
    and the region that hold the pixel at its middle.
    """

    def __init__(self, tile: Tile, reach: Reach) -> None:
        raw, valid, (top, left) = tile.read(reach.pixels)
        down, right = -top % reach.coarsest, -left % reach.coarsest
        self.raw, self._origin = raw[down:, right:], (top + down, left + right)
        self._planes = {1: to_gray(self.raw)}
        self.valid = _finite(self._planes[1], None if valid is None else valid[down:, right:])
        rows, columns = tile.cells(0), tile.cells(1)
        self._tile, self._cells = tile, (rows, columns)
        self.first_cell = int(rows[0]), int(columns[0])
        self.cell_shape = rows[-1] - rows[0] + 1, columns[-1] - columns[0] + 1

    def centers(self, shrink: int) -> Centers:
        picks, starts, cells = [], [], []
        for axis, pixels in enumerate((self._tile.rows, self._tile.columns)):
            whole = self._tile.source.shape[axis] // shrink * shrink
            first = (shrink // 2 - pixels.start) % shrink
            picks.append(slice(first, max(0, whole - pixels.start), shrink))
            starts.append((pixels.start + first - self._origin[axis]) // shrink)
            cells.append(self._cells[axis][picks[-1]] - self.first_cell[axis])
        chosen = self._tile.chosen
        chosen = None if chosen is None else np.array(chosen[tuple(picks)], order="C")
        return Centers(starts[0], starts[1], cells[0], cells[1], chosen)

    def valid_counts(self) -> Array:
        """(rows, columns): the valid and chosen centers in each of the tile's grid entries."""
        top, left, rows, columns, counted = self.centers(1)
        if self.valid is not None:
            valid = self.valid[top : top + rows.size, left : left + columns.size]
            counted = valid if counted is None else valid & counted
        heights, widths = np.bincount(rows), np.bincount(columns)
        if counted is None:
            return np.outer(heights, widths)
        by_row = np.add.reduceat(counted, np.cumsum(widths) - widths, 1, np.int64)
        return np.add.reduceat(by_row, np.cumsum(heights) - heights, 0)

    def patch(self, shrink: int) -> Patch:
        """Gray pixels at one scale."""
        top, left, rows, columns, chosen = self.centers(shrink)
        plane = self._plane(shrink)
        valid = self.valid if shrink == 1 else _finite(plane, None)
        flags: Array = np.empty((0, 0), np.uint8)
        if valid is not None:
            flags = valid.astype(np.uint8)
        elif chosen is not None:
            flags = np.ones(plane.shape, np.uint8)
        if chosen is not None:
            flags[top : top + rows.size, left : left + columns.size] |= ~chosen * np.uint8(UNCHOSEN)
        return Patch(plane, flags, top, left, rows, columns, self.cell_shape)

    def _plane(self, shrink: int) -> Array:
        if shrink not in self._planes:
            valid = self.valid if shrink == 2 else None
            self._planes[shrink] = halve(self._plane(shrink // 2), valid, np.float64)
        return self._planes[shrink]


def _finite(plane: Array, valid: Array | None) -> Array | None:
    """``valid``, less NaN and infinity; None for all."""
    if plane.dtype.kind == "f" and not (finite := np.isfinite(plane)).all():
        valid = finite if valid is None else valid & finite
    return None if valid is None else np.require(valid, bool, ["C", "W"])
