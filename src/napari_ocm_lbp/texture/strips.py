"""Narrow strips of a tile, small enough to stay in the CPU's cache, and who counts in them."""

from typing import Any

import numpy as np

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.jit import kernel
from napari_ocm_lbp.texture.lanes import WIDTH, add_up, lanes_of, load, store, where

ROWS = 255
"""The center rows of a strip: as many as a one-byte counter can take."""

VALID = 1
UNCHOSEN = 2
"""A pixel's flags. An unchosen pixel can be a neighbor, but not a center."""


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
