"""The pass over one tile's pixels."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.jit import kernel
from napari_ocm_lbp.texture.kernels import encode, evaluate, flush, tally, weigh
from napari_ocm_lbp.texture.lanes import WIDTH, load, store, where
from napari_ocm_lbp.texture.patterns import Mean
from napari_ocm_lbp.texture.program import Program, Tables
from napari_ocm_lbp.texture.strips import ROWS, cut, cut_flags, measure_clearance


class Patch(NamedTuple):
    """Gray pixels with their flags, and the centers among them."""

    pixels: Array
    flags: Array
    """Of the same shape, or empty where every pixel is valid and chosen."""
    top: int
    left: int
    row_cells: Array
    """The cell of each center row, from ``top`` on; cells count from 0."""
    column_cells: Array
    cell_shape: Shape


class Scan(NamedTuple):
    """What a pass leaves."""

    counts: Array
    """(cell rows, cell columns, bins of all histograms)."""
    weighted: Array
    """If a pattern has weights: two such arrays, with their sums and the sums of their squares."""
    numbers: Array
    """If asked for: (patterns, rows, columns) of ``kernels.encode``, padded to whole lanes."""
    sums: Array
    """If asked for: by column, the sum of the value that the first pattern compares against."""


def scan(
    patch: Patch,
    program: Program,
    means: Mapping[Mean, Fraction],
    *,
    numbers: bool = False,
    sums: bool = False,
) -> Scan:
    """Run a program over a patch. ``means`` holds those that the patterns ask for."""
    is_float = patch.pixels.dtype.kind == "f"
    accumulator, largest = _accumulator(patch.pixels, program)
    bars = [means[each] if isinstance(each, Mean) else each for each in program.thresholds]
    if not is_float:
        bars = [min(math.ceil(bar), largest) for bar in bars]
    rows, width = patch.row_cells.size, -(-patch.column_cells.size // WIDTH) * WIDTH
    cell_of_lane = np.full(width, -1, np.int32)
    cell_of_lane[: patch.column_cells.size] = patch.column_cells
    shape = *patch.cell_shape, program.column_count
    tables = program.tables
    result = Scan(
        np.zeros(shape, np.int64),
        np.zeros((2 if program.is_weighted else 0, *shape)),
        np.empty((tables.patterns.size if numbers else 0, rows, width), np.int16),
        np.zeros(width if sums else 0, np.int64 if accumulator is np.int32 else accumulator),
    )
    strip = ROWS + 2 * tables.margin, tables.pitch
    scratch = _Scratch(
        _aligned(strip, patch.pixels.dtype),
        _aligned(strip, np.uint8),
        _aligned(strip, np.int16),
        _aligned((ROWS, WIDTH), np.int16),
        _aligned((tables.steps.size + 1, WIDTH), accumulator),
        _aligned((tables.patterns.size, WIDTH), np.int16),
        _aligned((tables.columns.size, WIDTH), np.uint8),
    )
    weights, thresholds = program.tap_weights.astype(accumulator), np.array(bars, accumulator)
    patch = patch._replace(column_cells=cell_of_lane)
    _scan(patch, tables, weights, thresholds, scratch, result)
    return result


def _accumulator(pixels: Array, program: Program) -> tuple[Any, int]:
    """The quickest type in which every sum is exact, and the largest threshold it can take."""
    if pixels.dtype.kind == "f":
        return np.float64, 0
    if pixels.dtype.itemsize > 2:
        if (int(pixels.max()) - int(pixels.min())) * program.gain >= 2**63 - 1:
            raise InputError("The pixel values span too many bits; convert the image to float.")
        return np.int64, 2**63 - 1
    if pixels.dtype.itemsize == 1 and 255 * program.gain < 2**31 - 1:
        return np.int32, 2**31 - 1
    return np.float64, 2**53


class _Scratch(NamedTuple):
    strip: Array
    flags: Array
    gaps: Array
    clearance: Array
    values: Array
    bins: Array
    counters: Array


def _aligned(shape: tuple[int, int], dtype: Any) -> Array:
    """Zeros that start on a cache line, so that a load of lanes touches as few as it can."""
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start: int = -memory.__array_interface__["data"][0] % 64
    return np.ndarray(shape, dtype, memory, start)


@kernel
def _scan(
    patch: Patch, tables: Tables, weights: Array, thresholds: Array, scratch: _Scratch, out: Scan
) -> None:
    strip, flags, gaps, clearance, values, bins, counters = scratch
    margin, row_cells, width = tables.margin, patch.row_cells, patch.column_cells.size
    for first in range(0, row_cells.size, ROWS):
        rows = min(ROWS, row_cells.size - first)
        for x in range(0, width, WIDTH):
            top, left = patch.top + first - margin, patch.left + x - margin
            cut(patch.pixels, top, left, rows + 2 * margin, strip)
            cut_flags(patch.flags, patch.pixels.shape, top, left, rows + 2 * margin, flags)
            own = load(patch.column_cells, x) >= 0
            measure_clearance(flags, margin, rows, own, gaps, clearance)
            for y in range(rows):
                evaluate(strip, (y + margin) * tables.pitch + margin, tables, weights, values)
                encode(values, tables, thresholds, clearance, y, bins)
                tally(bins, tables.patterns, counters)
                cell = row_cells[first + y]
                if out.weighted.size:
                    weigh(bins, values, tables, patch.column_cells, x, out.weighted, cell)
                if y + 1 == rows or row_cells[first + y + 1] != cell:
                    flush(counters, tables.columns, patch.column_cells, x, out.counts, cell)
                for index in range(out.numbers.shape[0]):
                    at = (index * row_cells.size + first + y) * width + x
                    store(out.numbers, at, load(bins, index * WIDTH))
                if out.sums.size:
                    value = load(values, tables.patterns[0].against)
                    store(out.sums, x, load(out.sums, x) + where(load(bins, 0) >= 0, value, 0))
