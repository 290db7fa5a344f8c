"""One pass over an image describes its small cells, and also leaves the counts of its blocks.

A tile's counts become features at once. All the counts of small cells would fill the memory.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.features.counting import Counts, tile_counter
from napari_ocm_lbp.features.family import FeatureFamily, Features, column_count, reach_of
from napari_ocm_lbp.features.grid import Grid
from napari_ocm_lbp.features.tiles import Source, Tile, cut_into_tiles, map_tiles
from napari_ocm_lbp.jit import kernel
from napari_ocm_lbp.progress import track, track_stream

_ROOT_STEPS = 255
"""The root of a share is kept in a byte, whose rounding is far below a small cell's noise."""


@dataclass(frozen=True, eq=False)
class CellValues:
    """Each array starts with the (rows, cols) of a map."""

    valid: Array
    """The valid pixels."""
    patterns: Array
    """uint8: the square roots of the histograms."""
    measures: Array
    """float32: the signed square roots of all other columns."""
    counted: Array
    """For each family, whether it had enough pixels. If not, its columns are 0."""

    def arrays(self) -> list[Array]:
        return [self.valid, self.patterns, self.measures, self.counted]

    def columns_by_family(self, features: Features) -> Iterator[tuple[FeatureFamily, Array]]:
        """Each family, and a view of its columns."""
        firsts = {True: 0, False: 0}
        for family in features:
            first = firsts[family.is_histogram]
            firsts[family.is_histogram] += family.column_count
            values = self.patterns if family.is_histogram else self.measures
            yield family, values[..., first : first + family.column_count]

    @classmethod
    def zeros(cls, shape: Shape, features: Features) -> "CellValues":
        patterns = column_count(family for family in features if family.is_histogram)
        return cls(
            np.zeros(shape, np.int32),
            np.zeros((*shape, patterns), np.uint8),
            np.zeros((*shape, column_count(features) - patterns), np.float32),
            np.zeros((*shape, len(features)), bool),
        )


@dataclass(frozen=True)
class _Layout:
    features: Features
    cell: int
    step: int
    """The side of the map's cells. Each is the mean of a whole number of counted cells."""
    blocks: Grid


def count_fine(
    source: Source, features: Features, cell: int, step: int, blocks: Grid
) -> tuple[CellValues, Counts]:
    """The values of cells of ``step`` px, counted in cells of ``cell`` px; and ``blocks``' counts.

    ``blocks`` may span a part of the image that starts and ends with a cell.
    """
    layout, cells = _Layout(features, cell, step, blocks), blocks.in_cells(step)
    both = blocks.in_cells(cell).joined(blocks)
    tiles = [tile for each in cut_into_tiles(source, both) if (tile := _whole_cells(each, step))]
    work = partial(_describe_tile, layout, tile_counter(source, features))
    results = map_tiles(work, tiles, reach_of(features).pixels)
    values, totals = CellValues.zeros(cells.shape, features), list[Array]()
    for (part, (row, column), sums), tile in zip(
        track_stream(results, "Counting patterns", len(tiles)), tiles, strict=True
    ):
        top = (tile.rows.start - blocks.rows[0]) // step
        left = (tile.columns.start - blocks.columns[0]) // step
        for whole, array in zip(values.arrays(), part.arrays(), strict=True):
            whole[top : top + array.shape[0], left : left + array.shape[1]] = array
        totals = totals or [np.zeros(blocks.shape + a.shape[2:], a.dtype) for a in sums]
        for whole, array in zip(totals, sums, strict=True):
            whole[row : row + array.shape[0], column : column + array.shape[1]] += array
    return values, Counts(totals[0], dict(zip(features, totals[1:], strict=True)))


def recount_fine(
    values: CellValues, source: Source, features: Features, cell: int, step: int, changed: Array
) -> None:
    """Bring values up to date, in place, after pixels changed in the cells where ``changed``."""
    cells = Grid.whole(source.shape).in_cells(step)
    for box in track(cells.boxes_around(changed, reach_of(features).margin), "Counting patterns"):
        part, _ = count_fine(source, features, cell, step, cells.part(*box))
        for whole, array in zip(values.arrays(), part.arrays(), strict=True):
            whole[box] = array


def _whole_cells(tile: Tile, step: int) -> Tile | None:
    """The tile with its edges moved on to those of the cells; None if nothing is left."""
    rows, columns = (
        range(*(min(-(-edge // step) * step, last) for edge in (pixels.start, pixels.stop)))
        for pixels, last in ((tile.rows, tile.grid.rows[-1]), (tile.columns, tile.grid.columns[-1]))
    )
    return replace(tile, rows=rows, columns=columns) if rows and columns else None


def _describe_tile(
    layout: _Layout, count_tile: Callable[[Tile], tuple[Shape, Counts]], tile: Tile
) -> tuple[CellValues, Shape, list[Array]]:
    """The tile's cells; its first entry on the grid of the blocks, and its counts from there on."""
    (row, column), counts = count_tile(tile)
    height, width = counts.valid.shape
    ys = np.array(tile.grid.rows[row : row + height])
    xs = np.array(tile.grid.columns[column : column + width])
    in_cells, in_blocks = (ys // layout.cell, xs // layout.cell), layout.blocks.entries_at(ys, xs)
    valid = _added(counts.valid, *in_cells)
    pooling = layout.step // layout.cell
    pools = np.arange(valid.shape[0]) // pooling, np.arange(valid.shape[1]) // pooling
    values = CellValues.zeros((pools[0][-1] + 1, pools[1][-1] + 1), layout.features)
    values.valid[:] = _added(valid, *pools)
    for number, (family, place) in enumerate(values.columns_by_family(layout.features)):
        sums = _added(counts.of[family], *in_cells)
        columns = np.ascontiguousarray(family.columns(sums), np.float32)
        # A histogram of a few pixels has too many empty bins to be compared with others.
        pixels = valid if sums.dtype.kind == "f" else sums @ np.ones(sums.shape[-1], np.float32)
        roots, counted = _mean_roots(columns, 4 * pixels >= layout.cell**2, pooling)
        place[:] = roots * _ROOT_STEPS + 0.5 if family.is_histogram else roots
        values.counted[..., number] = counted
    arrays = [counts.valid, *(counts.of[family] for family in layout.features)]
    first_block = int(in_blocks[0][0]), int(in_blocks[1][0])
    return values, first_block, [_added(each, *in_blocks, always=True) for each in arrays]


def _added(counts: Array, rows: Array, columns: Array, always: bool = False) -> Array:
    """Add up the entries that have the same numbers. Unless ``always``, alone they stay narrow."""
    rows, columns = rows - rows[0], columns - columns[0]
    shape = rows[-1] + 1, columns[-1] + 1
    if shape == counts.shape[:2] and not always:
        return counts
    sums = np.zeros(shape + counts.shape[2:], np.float64 if counts.dtype.kind == "f" else np.uint32)
    _add_into(np.ascontiguousarray(np.atleast_3d(counts)), rows, columns, np.atleast_3d(sums))
    return sums


@kernel
def _add_into(counts: Array, rows: Array, columns: Array, sums: Array) -> None:
    for y in range(rows.size):
        for x in range(columns.size):
            for at in range(counts.shape[2]):
                sums[rows[y], columns[x], at] += counts[y, x, at]


def _mean_roots(columns: Array, is_enough: Array, pooling: int) -> tuple[Array, Array]:
    """The mean signed square roots in squares of ``pooling`` cells, and which squares have any."""
    height, width, depth = columns.shape
    shape = -(-height // pooling), -(-width // pooling)
    roots, found = np.zeros((*shape, depth), np.float32), np.zeros(shape, np.float32)
    _add_roots(columns, is_enough, pooling, roots, found)
    if pooling > 1:
        roots /= np.maximum(found, 1)[..., None]
    return roots, found > 0


@kernel
def _add_roots(columns: Array, is_enough: Array, pooling: int, roots: Array, found: Array) -> None:
    height, width, depth = columns.shape
    for y in range(height):
        for x in range(width):
            is_counted = is_enough[y, x]
            for at in range(depth):
                is_counted &= not np.isnan(columns[y, x, at])
            if is_counted:
                row, column = y // pooling, x // pooling
                found[row, column] += 1
                for at in range(depth):
                    value = columns[y, x, at]
                    roots[row, column, at] += np.copysign(np.sqrt(abs(value)), value)
