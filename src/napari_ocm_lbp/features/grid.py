"""Cells and their windows, and the grid of counts that windows are summed from."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp import limits
from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.progress import tell
from napari_ocm_lbp.properties import cached_property


@dataclass(frozen=True)
class Grid:
    """The edges, in pixels, between which counts are kept."""

    rows: tuple[int, ...]
    columns: tuple[int, ...]

    @classmethod
    def whole(cls, shape: Shape) -> "Grid":
        """One entry that spans an image."""
        return cls((0, shape[0]), (0, shape[1]))

    @classmethod
    def of_box(cls, rows: slice, columns: slice) -> "Grid":
        return cls((int(rows.start), int(rows.stop)), (int(columns.start), int(columns.stop)))

    @property
    def shape(self) -> Shape:
        return len(self.rows) - 1, len(self.columns) - 1

    def part(self, rows: slice, columns: slice) -> "Grid":
        """The grid of some of the entries."""
        return Grid(
            self.rows[rows.start : rows.stop + 1], self.columns[columns.start : columns.stop + 1]
        )

    def in_cells(self, side: int) -> "Grid":
        """The same span in square cells, of which the last may be cut short."""
        rows, columns = ((*range(e[0], e[-1], side), e[-1]) for e in (self.rows, self.columns))
        return Grid(rows, columns)

    def joined(self, other: "Grid") -> "Grid":
        """The grid with the edges of both."""
        rows, columns = {*self.rows, *other.rows}, {*self.columns, *other.columns}
        return Grid(tuple(sorted(rows)), tuple(sorted(columns)))

    def entries_at(self, ys: Array, xs: Array) -> tuple[Array, Array]:
        """The rows that hold the pixels ``ys``, and the columns that hold ``xs``."""
        return (
            np.searchsorted(self.rows, ys, "right") - 1,
            np.searchsorted(self.columns, xs, "right") - 1,
        )

    def boxes_around(self, marked: Array, margin: int) -> list[tuple[slice, slice]]:
        """A few boxes of entries that hold every pixel within ``margin`` of the marked ones."""
        return [
            (_widened(self.rows, rows, margin), _widened(self.columns, columns, margin))
            for rows in _runs(marked.max(axis=1))
            for columns in _runs(marked[rows].max(axis=0))
        ]


def _runs(marked: Array) -> list[slice]:
    changes = np.flatnonzero(np.diff(marked, prepend=False, append=False))
    return [slice(start, stop) for start, stop in changes.reshape(-1, 2).tolist()]


def _widened(edges: tuple[int, ...], entries: slice, margin: int) -> slice:
    start = bisect_right(edges, edges[entries.start] - margin) - 1
    stop = bisect_left(edges, edges[entries.stop] + margin)
    return slice(max(0, start), min(len(edges) - 1, stop))


def odd_multiple(block: int, stride: int) -> int:
    """The odd multiple of ``stride`` nearest to ``block``."""
    return (block // stride // 2 * 2 + 1) * stride


def nearest_block(block: int, stride: int) -> int:
    """``odd_multiple`` for a block that a user asked for, who is told if it differs."""
    if block < 1 or stride < 1:
        raise InputError(f"Block and stride must be 1 px or more, not {block} and {stride}.")
    nearest = odd_multiple(block, stride)
    if nearest != block:
        tell(f"A block is an odd multiple of the stride ({stride}): using {nearest}, not {block}.")
    return nearest


@dataclass(frozen=True)
class Windows:
    """The cells of an image's map, each described by the ``block`` px window around it."""

    image_shape: Shape
    block: int
    stride: int

    def __post_init__(self) -> None:
        rows, columns = self.shape
        limits.check(rows * columns, limits.CELLS, "Cells in the map", "Use a larger stride.")

    @property
    def shape(self) -> Shape:
        return -(-self.image_shape[0] // self.stride), -(-self.image_shape[1] // self.stride)

    @property
    def size(self) -> Shape:
        """A window's height and width: the block, unless the image is smaller."""
        return min(self.block, self.image_shape[0]), min(self.block, self.image_shape[1])

    def starts(self, axis: int) -> Array:
        """Each window's first pixel along an axis. At the edges, windows slide inward."""
        centered = np.arange(self.shape[axis]) * self.stride - (self.block - self.stride) // 2
        return np.clip(centered, 0, self.image_shape[axis] - self.size[axis])

    def boxes(self, cells: Array) -> Array:
        """(top, left, bottom, right) of the windows of cells, given by their flat indices."""
        rows, columns = np.unravel_index(cells, self.shape)
        corners = np.stack([self.starts(0)[rows], self.starts(1)[columns]], axis=-1)
        return np.concatenate([corners, corners + self.size], axis=-1)

    def holding(self, other: "Windows") -> tuple[Array, ...]:
        """An index into these cells, of the one that holds the center of each of ``other``'s."""
        rows, columns = (
            np.minimum(
                (np.arange(count) * other.stride + other.stride // 2) // self.stride, last - 1
            )
            for count, last in zip(other.shape, self.shape, strict=True)
        )
        return np.ix_(rows, columns)

    def cell_areas(self) -> Array:
        """Each cell's pixels; the last row and column may be cut short."""
        heights, widths = (
            np.diff([*range(0, length, self.stride), length]) for length in self.image_shape
        )
        return np.outer(heights, widths)

    @cached_property
    def grid(self) -> Grid:
        """The cells' edges, and one more on each axis where the last window starts."""
        rows, columns = (
            tuple(sorted({*range(0, length, self.stride), length - size, length}))
            for length, size in zip(self.image_shape, self.size, strict=True)
        )
        return Grid(rows, columns)

    def window_sums(self, counts: Array) -> Array:
        """Add counts on the grid up over each window."""
        for starts, stops in self._entries:
            running: Array = np.zeros((len(counts) + 1, *counts.shape[1:]), wide_type(counts))
            counts.cumsum(0, running.dtype, out=running[1:])
            counts = (running[stops] - running[starts]).swapaxes(0, 1)
        return counts

    @cached_property
    def _entries(self) -> list[tuple[Array, ...]]:
        """Along each axis, where on the grid each window starts and stops."""
        return [
            tuple(np.searchsorted(edges, [self.starts(axis), self.starts(axis) + self.size[axis]]))
            for axis, edges in enumerate((self.grid.rows, self.grid.columns))
        ]

    def cell_sums(self, counts: Array) -> Array:
        """Add counts on the grid up over each cell."""
        for axis, edges in enumerate((self.grid.rows, self.grid.columns)):
            starts = np.arange(self.shape[axis]) * self.stride
            counts = np.add.reduceat(
                counts, np.searchsorted(edges, starts), axis, wide_type(counts)
            )
        return counts


def wide_type(counts: Array) -> type:
    """The type in which counts, which may be stored narrow, are added up."""
    return np.float64 if counts.dtype.kind == "f" else np.int64
