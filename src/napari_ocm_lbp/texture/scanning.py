"""The pass over one tile's pixels."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.texture.kernels import ROWS, Patch, Scan, Scratch, scan_strips
from napari_ocm_lbp.texture.lanes import WIDTH
from napari_ocm_lbp.texture.patterns import Mean
from napari_ocm_lbp.texture.program import Program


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
    scratch = Scratch(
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
    scan_strips(patch, tables, weights, thresholds, scratch, result)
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


def _aligned(shape: tuple[int, int], dtype: Any) -> Array:
    """Zeros that start on a cache line, so that a load of lanes touches as few as it can."""
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start: int = -memory.__array_interface__["data"][0] % 64
    return np.ndarray(shape, dtype, memory, start)
