"""One row of a strip: sum the taps, compare, and count, ``WIDTH`` pixels at a time."""

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.jit import kernel
from napari_ocm_lbp.texture.lanes import WIDTH, add_up, count_ones, lanes_of, load, store, where
from napari_ocm_lbp.texture.patterns import Coding
from napari_ocm_lbp.texture.program import Tables

_FEW_BINS = 64
"""Up to here, comparing all lanes with each bin is quicker than visiting each lane."""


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
