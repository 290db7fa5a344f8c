"""The compiled pass over a patch: compare, classify and count, ``WIDTH`` pixels at a time.

The patch is cut into narrow strips that stay in the CPU's cache. This pass is the same for all
operators and pixel types: what differs is in the `Comparator` that it calls. Its kernels are in
one file, because Numba looks for changes only in the file of the kernel that Python calls.
"""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.jit import kernel, subroutine
from napari_ocm_lbp.texture.lanes import (
    PIECE,
    WIDTH,
    add_piece,
    as_bits,
    count_ones,
    highest,
    lanes_of,
    load,
    store,
    where,
)
from napari_ocm_lbp.texture.patterns import Coding
from napari_ocm_lbp.texture.tracing import call_traced

ENGINE_DIGEST = hashlib.sha256(
    b"".join(
        Path(__file__).with_name(f"{module}.py").read_bytes()
        for module in ("kernels", "lanes", "tracing", "comparing", "sampling", "patterns")
    )
).hexdigest()[:12]
"""Of the files that end up in machine code. It is part of the code's name on disk.

Numba notices a change in this file too, but only after it has unpickled the old argument types.
"""

ROWS = 255
"""The center rows of a strip: as many as a one-byte counter can take."""

BAND = 32
"""The rows whose bins are tallied together."""

VALID = 1
UNCHOSEN = 2
"""A pixel's flags. An unchosen pixel can be a neighbor, but not a center."""

_FEW_BINS = 64
"""Up to here, comparing all lanes with each bin is quicker than visiting each lane."""

_FLOAT32_RANGE = 1e-20, 1e30
"""While the largest pixel is within this, no sum overflows and underflow is within its error."""

_INFINITY_BITS = 0x7F800000

_EXACT_ROWS = 16
"""After a row that is mostly near ties, the approximate comparison rests for so many."""

PATTERN = np.dtype(
    [(name, "i4") for name in ("points", "coding", "is_weighted", "margin", "counter", "bins")]
)


class Tables(NamedTuple):
    """How codes become counts."""

    margin: int
    patterns: Array
    """Of type ``PATTERN``. A pattern has ``bins`` counters, from number ``counter`` on."""
    columns: Array
    """The column of the counts that each counter adds to."""


class Comparator(NamedTuple):
    """A compiled ``comparing.trace_codes``, which takes ``lanes`` centers at a call."""

    address: int
    lanes: int


class Inputs(NamedTuple):
    """A patch as the pass takes it, in the same types for every image."""

    pixels: Array
    """(rows, bytes)."""
    pixel_bytes: int
    flags: Array
    top: int
    left: int
    row_cells: Array
    column_cells: Array
    """Padded with -1 to whole strips."""
    exact: Comparator
    approximate: Comparator
    """For float32 pixels, to be tried first; or one with no lanes."""
    thresholds: int
    """Their address."""


class Outputs(NamedTuple):
    """What the pass fills. It skips the arrays that are empty."""

    narrow_counts: Array
    wide_counts: Array
    """(cell rows, cell columns, columns), as uint16 or else as uint32."""
    weighted: Array
    """Two arrays of that shape: the sums of the weights' sizes, and of their squares."""
    numbers: Array
    """(patterns, rows, columns) of ``_classify``, or -1 where a center does not count."""
    sums: Array
    """(2, columns): both parts of the first pattern's weight, added down the columns."""


class Scratch(NamedTuple):
    """Working memory for one strip."""

    strip: Array
    """(rows, bytes) of pixels, with their margin."""
    strip_bits: Array
    """The same memory as uint32."""
    flags: Array
    gaps: Array
    clearance: Array
    codes: Array
    """(patterns, WIDTH) for one row, like the next two."""
    weights: Array
    numbers: Array
    band: Array
    """(patterns, BAND, WIDTH): numbers as bytes."""
    counters: Array
    """(counters, WIDTH) bytes, and a spare row that ``add_piece`` may read."""


def row_bytes(margin: int, pixel_bytes: int) -> int:
    """The length of a strip's row. An odd number of cache lines spreads rows over the cache."""
    lines = -(-(WIDTH + 2 * margin) * pixel_bytes // 64)
    return (lines | 1) * 64


def _scan_strips(inputs: Inputs, tables: Tables, scratch: Scratch, out: Outputs) -> None:
    """Count a patch strip by strip, and fill ``out``."""
    margin, row_cells = tables.margin, inputs.row_cells
    shape = inputs.pixels.shape[0], inputs.pixels.shape[1] // inputs.pixel_bytes
    for first in range(0, row_cells.size, ROWS):
        rows = min(ROWS, row_cells.size - first)
        height = rows + 2 * margin
        for x in range(0, inputs.column_cells.size, WIDTH):
            top, left = inputs.top + first - margin, inputs.left + x - margin
            _cut(inputs.pixels, top, left * inputs.pixel_bytes, height, scratch.strip)
            if inputs.flags.size:
                _cut(inputs.flags, top, left, height, scratch.flags)
            else:
                _flag_inside(shape, top, left, height, scratch.flags)
            own = load(inputs.column_cells, x) >= 0
            _measure_clearance(scratch.flags, margin, rows, own, scratch.gaps, scratch.clearance)
            largest = _largest(scratch.strip_bits, height) if inputs.approximate.lanes else np.inf
            exact_until = 0 if largest < _FLOAT32_RANGE[1] else rows
            in_band = 0
            for y in range(rows):
                at = (y + margin) * scratch.strip.shape[1] + margin * inputs.pixel_bytes
                left_to_do = as_bits(load(scratch.clearance, y * WIDTH) > 0)
                if y >= exact_until:
                    left_to_do = _compare(
                        inputs.approximate, inputs, scratch, at, left_to_do, largest
                    )
                    if count_ones(left_to_do) > WIDTH // 2:
                        exact_until = y + _EXACT_ROWS
                _compare(inputs.exact, inputs, scratch, at, left_to_do, largest)
                cell = row_cells[first + y]
                _classify_row(tables, scratch, y, in_band, out.numbers.size + out.sums.size > 0)
                if out.weighted.size:
                    _weigh(tables, scratch, inputs.column_cells, x, out.weighted, cell)
                for index in range(out.numbers.shape[0]):
                    at = (index * row_cells.size + first + y) * inputs.column_cells.size + x
                    store(out.numbers, at, load(scratch.numbers, index * WIDTH))
                for part in range(out.sums.shape[0]):
                    at = part * inputs.column_cells.size + x
                    counts = load(scratch.numbers, 0) >= 0
                    weight = where(counts, load(scratch.weights, part * WIDTH), 0)
                    store(out.sums, at, load(out.sums, at) + weight)
                in_band += 1
                ends_cell = y + 1 == rows or row_cells[first + y + 1] != cell
                if ends_cell or in_band == BAND:
                    _tally(scratch.band, in_band, tables.patterns, scratch.counters)
                    in_band = 0
                if ends_cell:
                    _flush(scratch.counters, tables.columns, inputs.column_cells, x, out, cell)


_scan_strips.__qualname__ = f"scan_strips_{ENGINE_DIGEST}"
scan_strips = kernel(_scan_strips)


@subroutine
def _cut(tile: Array, top: int, left: int, rows: int, strip: Array) -> None:
    """Copy ``rows`` rows of bytes from (top, left) into ``strip``, with zeros outside the tile."""
    pitch = strip.shape[1]
    for y in range(rows):
        inside = 0 <= top + y < tile.shape[0]
        for x in range(0, pitch, WIDTH):
            if inside and 0 <= left + x <= tile.shape[1] - WIDTH:
                store(strip, y * pitch + x, load(tile, (top + y) * tile.shape[1] + left + x))
                continue
            store(strip, y * pitch + x, 0)
            if inside:
                for near in range(max(x, -left), min(x + WIDTH, tile.shape[1] - left)):
                    strip[y, np.uintp(near)] = tile[np.uintp(top + y), np.uintp(left + near)]


@subroutine
def _flag_inside(shape: Shape, top: int, left: int, rows: int, flags: Array) -> None:
    """What ``_cut`` would give for the flags of a tile that is all valid."""
    pitch = flags.shape[1]
    for x in range(pitch):
        flags[rows - 1, x] = VALID if 0 <= left + x < shape[1] else 0
    for y in range(rows):
        for x in range(0, pitch, WIDTH):
            row = load(flags, (rows - 1) * pitch + x)
            store(flags, y * pitch + x, row & (VALID if 0 <= top + y < shape[0] else 0))


@subroutine
def _measure_clearance(
    flags: Array, margin: int, rows: int, own: Any, gaps: Array, clearance: Array
) -> None:
    """Find each center's chessboard distance to an invalid pixel, as far as ``margin + 1``.

    A pixel counts for an operator where this passes the operator's margin. ``flags`` is a strip;
    ``gaps`` is scratch space of its shape. ``own`` tells the lanes that lie within the tile.
    """
    pitch, far = flags.shape[1], lanes_of(margin + 1, np.int16)
    all_valid = lanes_of(VALID, np.uint8)
    for x in range(0, pitch, WIDTH):
        gap = far
        for y in range(rows + 2 * margin):
            here = load(flags, y * pitch + x)
            all_valid = all_valid & here
            gap = where((here & VALID) == 0, 0, gap + 1)
            store(gaps, y * pitch + x, gap)
        for y in range(rows + 2 * margin - 1, -1, -1):
            above = load(gaps, y * pitch + x)
            gap = where(above > gap, gap + 1, above)
            store(gaps, y * pitch + x, gap)
    reach = margin if highest(all_valid ^ VALID) else -1
    for y in range(rows):
        at, nearest = (y + margin) * pitch + margin, far
        for dx in range(-reach, reach + 1):
            gap = load(gaps, at + dx)
            distance = where(gap > abs(dx), gap, abs(dx))
            nearest = where(distance > nearest, nearest, distance)
        store(clearance, y * WIDTH, where(own & (load(flags, at) == VALID), nearest, 0))


@subroutine
def _largest(bits: Array, rows: int) -> float:
    """A bound of the finite absolute values in a strip of float32, given as their bits."""
    top = lanes_of(0, np.uint32)
    for at in range(0, rows * bits.shape[1], WIDTH):
        size = load(bits, at) & 0x7FFFFFFF
        top = where((size > top) & ((size - _INFINITY_BITS) >= 0x80000000), size, top)
    return max(float(np.uint32(highest(top)).view(np.float32)), _FLOAT32_RANGE[0])


@subroutine
def _compare(
    comparator: Comparator, inputs: Inputs, scratch: Scratch, at: int, wanted: Any, largest: float
) -> Any:
    """Fill the codes and weights of a row whose first center is byte ``at`` of the strip.

    ``wanted`` has a bit for each lane that needs them. Return those of them near a tie.
    """
    near_ties, vector = np.uint64(0), np.uint64((1 << comparator.lanes) - 1)
    for lane in range(0, WIDTH, comparator.lanes):
        own = wanted & (vector << np.uint64(lane))
        if own:
            pixels = np.intp(scratch.strip.ctypes.data) + at + lane * inputs.pixel_bytes
            codes = np.intp(scratch.codes.ctypes.data) + lane * scratch.codes.itemsize
            weights = np.intp(scratch.weights.ctypes.data) + lane * scratch.weights.itemsize
            if call_traced(comparator.address, pixels, inputs.thresholds, codes, weights, largest):
                near_ties |= own
    return near_ties


@subroutine
def _classify_row(tables: Tables, scratch: Scratch, y: int, in_band: int, keep: bool) -> None:
    """Put the numbers of row ``y`` in the band, and with ``keep`` in ``scratch.numbers`` too.

    A center that does not count gets -1. Patterns with many bins are counted at once.
    """
    clear = load(scratch.clearance, y * WIDTH)
    for index in range(tables.patterns.size):
        pattern = tables.patterns[index]
        code, counts = load(scratch.codes, index * WIDTH), clear > pattern.margin
        at = (index * BAND + in_band) * WIDTH
        if pattern.points <= 8 and pattern.bins <= _FEW_BINS and not (keep | pattern.is_weighted):
            store(scratch.band, at, where(counts, _classify(lanes_of(code, np.uint8), pattern), -1))
            continue
        number = where(counts, lanes_of(_classify(code, pattern), np.int16), -1)
        store(scratch.numbers, index * WIDTH, number)
        store(scratch.band, at, number)
        if pattern.bins > _FEW_BINS:
            for lane in range(WIDTH):
                if scratch.numbers[index, lane] >= 0:
                    counter = np.uintp(pattern.counter + scratch.numbers[index, lane])
                    scratch.counters[counter, lane] += 1


@subroutine
def _classify(code: Any, pattern: Any) -> Any:
    """A code's number, from which ``Pattern.bins`` gives its bin.

    For u2 the numbers are: no ones; runs of ones, by length and then by start; all ones; others.
    """
    if pattern.coding == Coding.CODE:
        return code
    previous = (code + code) | (code >> (pattern.points - 1))
    run_starts = code & (previous ^ code)
    number = count_ones(code)
    if pattern.coding == Coding.U2:
        start = where(run_starts == 0, 0, count_ones(run_starts - 1))
        number = where(number == 0, 0, (number - 1) * pattern.points + start + 1)
    return where((run_starts & (run_starts - 1)) == 0, number, pattern.bins - 1)


@subroutine
def _tally(band: Array, rows: int, patterns: Array, counters: Array) -> None:
    """Add a band's numbers to ``counters``, which has a byte for each bin and lane."""
    for index in range(patterns.size):
        pattern = patterns[index]
        first = index * BAND * WIDTH
        # Two bins at a time share each load. A last, odd bin's partner finds nothing.
        for number in range(0, pattern.bins if pattern.bins <= _FEW_BINS else 0, 2):
            counter = (pattern.counter + number) * WIDTH
            even, odd = load(counters, counter), load(counters, counter + WIDTH)
            for at in range(first, first + rows * WIDTH, WIDTH):
                found = load(band, at)
                even = where(found == number, even + 1, even)
                odd = where(found == number + 1, odd + 1, odd)
            store(counters, counter, even)
            store(counters, counter + WIDTH, odd)


@subroutine
def _flush(
    counters: Array, columns: Array, cell_of_lane: Array, x: int, out: Outputs, row: int
) -> None:
    """Move ``counters``, whose lanes start at ``x``, into cells. Spare lanes have cell -1."""
    start = 0
    while start < WIDTH and cell_of_lane[x + start] >= 0:
        cell, stop = cell_of_lane[x + start], start + 1
        while stop < min(WIDTH, start + PIECE) and cell_of_lane[x + stop] == cell:
            stop += 1
        if out.narrow_counts.size:
            _add_lanes(counters, start, stop, columns, out.narrow_counts[row, cell])
        else:
            _add_lanes(counters, start, stop, columns, out.wide_counts[row, cell])
        start = stop
    for counter in range(columns.size):
        store(counters, counter * WIDTH, 0)


@subroutine
def _add_lanes(counters: Array, start: int, stop: int, columns: Array, counts: Array) -> None:
    for counter in range(columns.size):
        counts[columns[counter]] += add_piece(counters, counter * WIDTH + start, stop - start)


@subroutine
def _weigh(
    tables: Tables, scratch: Scratch, cell_of_lane: Array, x: int, sums: Array, row: int
) -> None:
    """Add the weights of one row's patterns, and their squares, to their cells and bins."""
    for index in range(tables.patterns.size):
        pattern = tables.patterns[index]
        if pattern.is_weighted:
            for lane in range(WIDTH):
                number = scratch.numbers[index, lane]
                if number >= 0:
                    parts = scratch.weights[2 * index, lane], scratch.weights[2 * index + 1, lane]
                    weight = abs(parts[0] + parts[1])
                    cell = np.uintp(cell_of_lane[np.uintp(x + lane)])
                    column = tables.columns[np.uintp(pattern.counter + number)]
                    sums[0, np.uintp(row), cell, column] += weight
                    sums[1, np.uintp(row), cell, column] += weight * weight
