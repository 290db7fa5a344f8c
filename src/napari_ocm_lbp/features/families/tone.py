"""Brightness, contrast and color, from sums that add up over the grid like counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.features.family import TileCounter, TileFamily
from napari_ocm_lbp.features.patches import Centers, TilePixels
from napari_ocm_lbp.features.tiles import Source
from napari_ocm_lbp.jit import kernel
from napari_ocm_lbp.texture.shrinking import halve

SCALES = (1, 2, 4, 8)
PLANES = ("gray", "red-green", "blue-yellow")
COLUMNS = (
    "brightness",
    "red share",
    "blue share",
    *(
        f"{plane} {statistic}@{scale}"
        for plane in PLANES
        for scale in SCALES
        for statistic in ("spread", "contrast", "contrast spread")
    ),
)

MOMENTS = 5
"""Pixels; the sums of the level and of its square; the same of the log contrast."""

_FLOAT_LEVELS = 256
"""Floats are taken to run from 0 to 1, in judging what contrast is too faint to matter."""


@dataclass(frozen=True)
class Tone(TileFamily):
    """What the patterns ignore: the columns named in ``COLUMNS``."""

    key = "tone"
    coarsest = SCALES[-1]
    margin = coarsest + coarsest // 2
    depends_on_scale = True
    uses_color = True

    def column_names(self) -> list[str]:
        return [f"{self}[{name}]" for name in COLUMNS]

    @classmethod
    def counter(cls, families: Sequence[Self], source: Source) -> TileCounter:
        return _count_tile

    def columns(self, sums: Array) -> Array:
        shape = sums.shape[:-1]
        # With the cells along the last axis, each step is one long loop.
        by_cell = sums.reshape(-1, sums.shape[-1]).T.copy()
        pixels, *totals = by_cell.reshape(-1, len(SCALES), MOMENTS, by_cell.shape[1]).transpose(
            2, 0, 1, 3
        )
        divisor = np.where(pixels > 0, pixels, np.nan)
        level, square, contrast, contrast_square = (total / divisor for total in totals)
        spread = np.log2(1 + 2 * np.sqrt(np.maximum(square - level**2, 0)))
        contrast_spread = np.sqrt(np.maximum(contrast_square - contrast**2, 0))
        # A gray image has sums for one plane. Its others are 0 wherever that has pixels.
        by_scale = np.empty((len(PLANES), len(SCALES), 3, by_cell.shape[1]))
        by_scale[:] = 0 * divisor[0, :, None]
        by_scale[: len(level)] = np.stack([spread, np.maximum(contrast, 0), contrast_spread], 2)
        gray, red, blue = (*level[:, 0], *by_scale[len(level) :, 0, 0])
        whole = np.abs(gray) + np.abs(red) + np.abs(blue) + 1
        color = gray, (1 + red / whole) / 2, (1 + blue / whole) / 2
        columns = np.concatenate([color, by_scale.reshape(-1, by_cell.shape[1])])
        return columns.T.reshape(*shape, len(COLUMNS))


def _count_tile(pixels: TilePixels) -> list[Array]:
    """(rows, columns, sums) for a tile's grid entries. A gray image has no color."""
    is_color = pixels.raw.ndim == 3
    raw = pixels.raw.astype(np.float32, "C")
    if pixels.raw.dtype.kind == "f":
        raw *= _FLOAT_LEVELS
    planes = np.empty((len(PLANES), *raw.shape[:2]), np.float32) if is_color else raw[None]
    if is_color:
        _opponents(raw.reshape(-1), planes.reshape(len(PLANES), -1))
    if pixels.valid is not None:
        planes[:, ~pixels.valid] = np.nan
    sums = np.zeros((*pixels.cell_shape, len(planes), len(SCALES), MOMENTS))
    for index, plane in enumerate(planes):
        for level, scale in enumerate(SCALES):
            plane = halve(plane, None, np.float32) if scale > 1 else plane
            _add_plane(plane, pixels.centers(scale), sums, index, level)
    return [sums.reshape(*pixels.cell_shape, -1)]


def _add_plane(plane: Array, centers: Centers, sums: Array, index: int, level: int) -> None:
    chosen = np.empty((0, 0), bool) if centers.chosen is None else centers.chosen
    running = np.zeros((MOMENTS, centers.column_cells.size))
    contrast = np.empty(centers.column_cells.size, np.float32)
    # A float's bits are its base-2 logarithm, linear between powers of two, on every CPU.
    scratch = running, contrast, contrast.view(np.int32)
    _add_moments(plane, (*centers[:4], chosen), scratch, sums, index, level)


@kernel
def _opponents(rgb: Array, planes: Array) -> None:
    gray, red_green, blue_yellow = planes[0], planes[1], planes[2]
    for at in range(gray.size):
        red, green, blue = rgb[3 * at], rgb[3 * at + 1], rgb[3 * at + 2]
        gray[at] = (77 * red + 150 * green + 29 * blue) / 256
        red_green[at] = red - green
        blue_yellow[at] = blue - (red + green) / 2


@kernel
def _add_moments(
    plane: Array,
    centers: tuple[int, int, Array, Array, Array],
    scratch: tuple[Array, Array, Array],
    sums: Array,
    index: int,
    level: int,
) -> None:
    """Sums run down the columns, which vectorizes without changing their order."""
    top, left, row_cells, column_cells, chosen = centers
    running, contrast, bits = scratch
    # The plane's edge lacks neighbors. Unsigned indices spare a test for negative ones.
    first, stop = max(0, 1 - left), max(0, min(column_cells.size, plane.shape[1] - 1 - left))
    columns = range(np.uintp(first), np.uintp(stop))
    for row in range(row_cells.size):
        y = top + row
        if 0 < y < plane.shape[0] - 1:
            for x in columns:
                at = np.uintp(left) + x
                here, west, east = plane[y, at], at - np.uintp(1), at + np.uintp(1)
                vertical = abs(plane[y - 1, at] - here) + abs(plane[y + 1, at] - here)
                horizontal = abs(plane[y, west] - here) + abs(plane[y, east] - here)
                contrast[x] = np.float32(1) + (vertical + horizontal) * np.float32(0.5)
            if chosen.size:
                for x in columns:
                    contrast[x] = contrast[x] if chosen[row, x] else np.nan
            for x in columns:
                counts = contrast[x] < np.inf
                value = np.float64(plane[y, np.uintp(left) + x]) if counts else 0.0
                log = (bits[x] >> 15) / 256 - 127 if counts else 0.0
                running[0, x] += 1.0 if counts else 0.0
                running[1, x] += value
                running[2, x] += value * value
                running[3, x] += log
                running[4, x] += log * log
        if row + 1 == row_cells.size or row_cells[row + 1] != row_cells[row]:
            cell_row = np.uintp(row_cells[row])
            for x in columns:
                for moment in range(MOMENTS):
                    sums[cell_row, np.uintp(column_cells[x]), index, level, moment] += running[
                        moment, x
                    ]
                    running[moment, x] = 0
