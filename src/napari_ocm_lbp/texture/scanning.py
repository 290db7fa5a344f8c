"""The pass over one tile's pixels: choose its arithmetic, and give it memory."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numba import types

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.texture.comparing import Arithmetic
from napari_ocm_lbp.texture.kernels import (
    BAND,
    ROWS,
    Comparator,
    Inputs,
    Outputs,
    Scratch,
    row_bytes,
    scan_strips,
)
from napari_ocm_lbp.texture.lanes import WIDTH
from napari_ocm_lbp.texture.patterns import Coding, Histogram, Mean, Pattern
from napari_ocm_lbp.texture.program import Program, compile_program
from napari_ocm_lbp.texture.sampling import UNIT

_BYTES = Arithmetic(types.uint8, types.int32)
_ROUGH_WHOLE = Arithmetic(types.float32, types.float32, is_whole=True)
_ROUGH = Arithmetic(types.float32, types.float32)
_SINGLES = Arithmetic(types.float32, types.float64)
_DOUBLES = Arithmetic(types.float64, types.float64)
_LONGS = Arithmetic(types.int64, types.int64)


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
    """(cell rows, cell columns, bins of all histograms): uint16 where that holds any count."""
    weighted: Array
    """If a pattern has weights: two such arrays, with their sums and the sums of their squares."""
    numbers: Array
    """If asked for: (patterns, rows, columns padded to whole lanes), for ``Pattern.bins``."""


def scan(
    patch: Patch, program: Program, means: Mapping[Mean, Fraction], *, numbers: bool = False
) -> Scan:
    """Run a program over a patch. ``means`` holds those that the patterns ask for."""
    out = _run(patch, program, means, numbers=numbers)
    counts = out.narrow_counts if out.narrow_counts.size else out.wide_counts
    return Scan(counts, out.weighted, out.numbers)


def add_up(patch: Patch, mean: Mean) -> tuple[Fraction, int]:
    """The sum of a mean's value over a patch, exact on integers, and the centers that count."""
    histogram = Histogram((Pattern((), Coding.CODE, weight=mean.value),), mean.margin)
    out = _run(patch, compile_program((histogram,)), {}, sums=True)
    parts = out.sums.ravel().tolist()
    total = math.fsum(parts) if patch.pixels.dtype.kind == "f" else sum(map(int, parts))
    return Fraction(total), int(out.narrow_counts.sum() + out.wide_counts.sum())


def _run(
    patch: Patch,
    program: Program,
    means: Mapping[Mean, Fraction],
    *,
    numbers: bool = False,
    sums: bool = False,
) -> Outputs:
    pixels, exact, rough = _choose_arithmetic(patch.pixels, program)
    is_whole = pixels.dtype.kind != "f" or rough is _ROUGH_WHOLE
    thresholds = _thresholds(program, means, exact, is_whole=is_whole)
    rows, width = patch.row_cells.size, -(-patch.column_cells.size // WIDTH) * WIDTH
    cell_of_lane = np.full(width, -1, np.int32)
    cell_of_lane[: patch.column_cells.size] = patch.column_cells
    inputs = Inputs(
        pixels.view(np.uint8),
        pixels.itemsize,
        patch.flags,
        patch.top,
        patch.left,
        patch.row_cells,
        cell_of_lane,
        program.comparator(exact),
        # Weights have no ties to be near to: they would just be rounded.
        Comparator(0, 0) if rough is None or program.is_weighted else program.comparator(rough),
        thresholds.ctypes.data,
    )
    shape, nothing = (*patch.cell_shape, program.column_count), (0, 0, 0)
    is_narrow = _most_centers(patch) * program.most_added < 2**16
    out = Outputs(
        np.zeros(shape if is_narrow else nothing, np.uint16),
        np.zeros(nothing if is_narrow else shape, np.uint32),
        np.zeros((2 if program.is_weighted and not sums else 0, *shape)),
        np.empty((len(program.patterns) if numbers else 0, rows, width), np.int16),
        np.zeros((2 if sums else 0, width)),
    )
    scan_strips(inputs, program.tables, _scratch(program, min(rows, ROWS), pixels.itemsize), out)
    return out


def _choose_arithmetic(
    pixels: Array, program: Program
) -> tuple[Array, Arithmetic, Arithmetic | None]:
    """The pixels as they are compared, the quickest exact arithmetic, and one to try first."""
    if pixels.dtype.kind == "f":
        pixels = _as_whole_numbers(pixels)
    if pixels.dtype == np.float32:
        return pixels, _SINGLES, _ROUGH
    if pixels.dtype == np.float64:
        return pixels, _DOUBLES, None
    low, high = int(pixels.min()), int(pixels.max())
    if low >= 0 and high <= 255 and 255 * program.gain < 2**31 - 1:
        return pixels.astype(np.uint8, copy=False), _BYTES, None
    if low >= 0 and high < 2**16:
        return pixels.astype(np.float32), _SINGLES, _ROUGH_WHOLE
    if (high - low) * program.gain >= 2**63 - 1:
        raise InputError("The pixel values span too many bits; convert the image to float.")
    return pixels, _LONGS, None


def _as_whole_numbers(floats: Array) -> Array:
    """As uint16, if that changes none. Such pixels often tie, and integers settle ties sooner."""
    with np.errstate(invalid="ignore"):
        # One row rules most images out.
        for part in (floats[len(floats) // 2 :][:1], floats):
            whole = part.astype(np.uint16)
            if not (whole.size and np.array_equal(whole, part)):
                return floats
    return whole


def _thresholds(
    program: Program, means: Mapping[Mean, Fraction], arithmetic: Arithmetic, *, is_whole: bool
) -> Array:
    """Each pattern's threshold, in the units of the sums."""
    bars = [each.threshold for each in program.patterns]
    numbers = [means[bar] if isinstance(bar, Mean) else bar for bar in bars]
    if is_whole:
        numbers = [math.ceil(number) for number in numbers]
    if arithmetic.gray_level == 1:
        return np.array(numbers, np.float64) / UNIT
    # No sum reaches the limit, so a threshold beyond it acts the same.
    limit = 2**30 if arithmetic is _BYTES else 2**63 - 1
    return np.array([min(number, limit) for number in numbers], np.int64)


def _most_centers(patch: Patch) -> int:
    """In any one cell."""
    if patch.cell_shape == (1, 1):
        return patch.row_cells.size * patch.column_cells.size
    sides = (
        np.bincount(cells, minlength=1).max() for cells in (patch.row_cells, patch.column_cells)
    )
    return int(math.prod(sides))


def _scratch(program: Program, rows: int, pixel_bytes: int) -> Scratch:
    margin, patterns = program.tables.margin, len(program.patterns)
    # Lanes that are loaded from a strip's last row may run on past it.
    height = rows + 2 * margin + 4
    strip = _aligned((height, row_bytes(margin, pixel_bytes)), np.uint8)
    flags = height, -(-(WIDTH + 2 * margin) // WIDTH) * WIDTH
    return Scratch(
        strip,
        strip.view(np.uint32),
        _aligned(flags, np.uint8),
        _aligned(flags, np.int16),
        _aligned((rows, WIDTH), np.int16),
        _aligned((patterns, WIDTH), np.uint32),
        _aligned((2 * patterns, WIDTH), np.float64),
        _aligned((patterns, WIDTH), np.int16),
        _aligned((patterns * BAND, WIDTH), np.uint8),
        _aligned((program.tables.columns.size + 1, WIDTH), np.uint8),
    )


def _aligned(shape: tuple[int, int], dtype: Any) -> Array:
    """Zeros that start on a cache line, so that a load of lanes touches as few as it can."""
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start: int = -memory.__array_interface__["data"][0] % 64
    return np.ndarray(shape, dtype, memory, start)
