"""The compiled pass over a patch: sum the taps, compare and count, ``WIDTH`` pixels at a time.

The patch is cut into narrow strips that stay in the CPU's cache. All kernels of the pass are in
this file, because Numba recompiles a kernel only when its own file changes.
"""

from typing import Any, NamedTuple

import numpy as np

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.jit import kernel
from napari_ocm_lbp.texture.lanes import WIDTH, add_up, count_ones, lanes_of, load, store, where
from napari_ocm_lbp.texture.patterns import Coding
from napari_ocm_lbp.texture.program import Tables

ROWS = 255
"""The center rows of a strip: as many as a one-byte counter can take."""

VALID = 1
UNCHOSEN = 2
"""A pixel's flags. An unchosen pixel can be a neighbor, but not a center."""

_FEW_BINS = 64
"""Up to here, comparing all lanes with each bin is quicker than visiting each lane."""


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
    """If asked for: (patterns, rows, columns) of ``encode``, padded to whole lanes."""
    sums: Array
    """If asked for: by column, the sum of the value that the first pattern compares against."""


class Scratch(NamedTuple):
    """Working memory for one strip."""

    strip: Array
    flags: Array
    gaps: Array
    clearance: Array
    values: Array
    bins: Array
    counters: Array


@kernel
def scan_strips(
    patch: Patch, tables: Tables, weights: Array, thresholds: Array, scratch: Scratch, out: Scan
) -> None:
    """Run the tables over a patch, strip by strip, and fill ``out``."""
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


@kernel
def cut(tile: Array, top: int, left: int, rows: int, strip: Array) -> None:
    """Copy ``rows`` rows from (top, left) into ``strip``, with zeros outside the tile."""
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
                    strip[y, near] = tile[top + y, left + near]


@kernel
def cut_flags(flags: Array, shape: Shape, top: int, left: int, rows: int, strip: Array) -> None:
    """Like ``cut``; empty ``flags`` stand for a tile of this shape that is all valid."""
    if flags.size:
        cut(flags, top, left, rows, strip)
        return
    pitch = strip.shape[1]
    for x in range(pitch):
        strip[rows - 1, x] = VALID if 0 <= left + x < shape[1] else 0
    for y in range(rows):
        for x in range(0, pitch, WIDTH):
            row = load(strip, (rows - 1) * pitch + x)
            store(strip, y * pitch + x, row & (VALID if 0 <= top + y < shape[0] else 0))


@kernel
def measure_clearance(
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
    reach = -1 if add_up(all_valid) == WIDTH else margin
    for y in range(rows):
        at, nearest = (y + margin) * pitch + margin, far
        for dx in range(-reach, reach + 1):
            gap = load(gaps, at + dx)
            distance = where(gap > abs(dx), gap, abs(dx))
            nearest = where(distance > nearest, nearest, distance)
        store(clearance, y * WIDTH, where(own & (load(flags, at) == VALID), nearest, 0))


@kernel
def evaluate(strip: Array, at: int, tables: Tables, weights: Array, values: Array) -> None:
    """Fill the slots of ``values`` for the centers that start at flat index ``at``."""
    steps, offsets, parts = tables.steps, tables.tap_offsets, tables.parts
    zero = lanes_of(0, values.dtype)
    center = zero + load(strip, at)
    store(values, 0, center)
    tap = part = 0
    for index in range(steps.size):
        step, total = steps[index], zero
        while tap < step.taps_end:
            sample = lanes_of(load(strip, at + offsets[np.uintp(tap)]), values.dtype)
            total = total + (sample - center) * weights[np.uintp(tap)]
            tap += 1
        while part < step.parts_end:
            total = total + load(values, parts[np.uintp(part)])
            part += 1
        if step.absolute:
            total = where(total >= 0, total, zero - total)
        store(values, (index + 1) * WIDTH, total)


@kernel
def encode(
    values: Array, tables: Tables, thresholds: Array, clearance: Array, y: int, bins: Array
) -> None:
    """Give each pattern's number for the centers of row ``y``, or -1 where one does not count.

    For u2 the numbers are: no ones; runs of ones, by length and then by start; all ones; others.
    """
    clear, bits = load(clearance, y * WIDTH), tables.bits
    for index in range(tables.patterns.size):
        pattern = tables.patterns[index]
        points = pattern.points
        bar = load(values, pattern.against) + thresholds[index]
        code = lanes_of(0, np.uint32)
        for bit in range(points):
            value = load(values, bits[np.uintp(pattern.first_bit + bit)]) * pattern.scale
            code = where(value >= bar, code | (1 << bit), code)
        if pattern.coding != Coding.CODE:
            previous = (code << 1) | (code >> (points - 1))
            run_starts = code & (previous ^ code)
            ones = count_ones(code)
            if pattern.coding == Coding.U2:
                start = where(run_starts == 0, 0, count_ones(run_starts - 1))
                ones = where(ones == 0, 0, (ones - 1) * points + start + 1)
            code = where(count_ones(run_starts) > 1, pattern.bins - 1, ones)
        store(bins, index * WIDTH, where(clear > pattern.margin, lanes_of(code, np.int16), -1))


@kernel
def tally(bins: Array, patterns: Array, counters: Array) -> None:
    """Add one row's patterns to ``counters``, which has a byte for each bin and lane."""
    for index in range(patterns.size):
        first, count = patterns[index].counter, patterns[index].bins
        if count <= _FEW_BINS:
            found = lanes_of(load(bins, index * WIDTH), np.uint8)
            for number in range(count):
                seen = load(counters, (first + number) * WIDTH)
                store(counters, (first + number) * WIDTH, where(found == number, seen + 1, seen))
        else:
            for lane in range(WIDTH):
                if bins[index, lane] >= 0:
                    counters[np.uintp(first + bins[index, lane]), lane] += 1


@kernel
def flush(
    counters: Array, columns: Array, cell_of_lane: Array, x: int, counts: Array, cell_row: int
) -> None:
    """Move ``counters``, whose lanes start at ``x``, into cells. Spare lanes have cell -1."""
    cells, previous = load(cell_of_lane, x), -1
    for lane in range(x, x + WIDTH):
        cell = cell_of_lane[lane]
        if cell > previous:
            inside, previous = cells == cell, cell
            for counter in range(columns.size):
                seen = where(inside, load(counters, counter * WIDTH), 0)
                counts[cell_row, cell, columns[counter]] += add_up(lanes_of(seen, np.uint16))
    for counter in range(columns.size):
        store(counters, counter * WIDTH, 0)


@kernel
def weigh(
    bins: Array, values: Array, tables: Tables, cell_of_lane: Array, x: int, sums: Array, row: int
) -> None:
    """Add the weights of one row's patterns, and their squares, to their cells and bins."""
    for index in range(tables.patterns.size):
        pattern = tables.patterns[index]
        if pattern.weight >= 0:
            for lane in range(WIDTH):
                number = bins[index, lane]
                if number >= 0:
                    weight = abs(np.float64(values[np.uintp(pattern.weight // WIDTH), lane]))
                    cell = np.uintp(cell_of_lane[np.uintp(x + lane)])
                    column = np.uintp(tables.columns[np.uintp(pattern.counter + number)])
                    sums[0, np.uintp(row), cell, column] += weight
                    sums[1, np.uintp(row), cell, column] += weight * weight
