"""Brightness, contrast and color, from sums that add up over the grid like counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.features.family import FeatureFamily, TileCounter
from napari_ocm_lbp.features.patches import TilePixels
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
class Tone(FeatureFamily):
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
        sums = sums.reshape(*sums.shape[:-1], len(PLANES), len(SCALES), MOMENTS)
        with np.errstate(invalid="ignore", divide="ignore"):
            means = sums[..., 1:] / np.where(sums[..., :1] > 0, sums[..., :1], np.nan)
        level, square, contrast, contrast_square = np.moveaxis(means, -1, 0)
        spread = np.log2(1 + 2 * np.sqrt(np.maximum(square - level**2, 0)))
        contrast_spread = np.sqrt(np.maximum(contrast_square - contrast**2, 0))
        gray, red, blue = np.moveaxis(level[..., 0], -1, 0)
        whole = np.abs(gray) + np.abs(red) + np.abs(blue) + 1
        color = np.stack([gray, (1 + red / whole) / 2, (1 + blue / whole) / 2], -1)
        by_scale = np.stack([spread, np.maximum(contrast, 0), contrast_spread], -1)
        return np.concatenate([color, by_scale.reshape(*color.shape[:-1], -1)], -1)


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
    sums = np.zeros((*pixels.cell_shape, len(PLANES), len(SCALES), MOMENTS))
    for index, plane in enumerate(planes):
        for level, scale in enumerate(SCALES):
            plane = halve(plane, None, np.float32) if scale > 1 else plane
            top, left, rows, columns, chosen = pixels.centers(scale)
            chosen = np.empty((0, 0), bool) if chosen is None else chosen
            _add_moments(plane, top, left, rows, columns, chosen, sums, index, level)
    sums[:, :, len(planes) :, :, 0] = sums[:, :, :1, :, 0]
    return [sums.reshape(*pixels.cell_shape, -1)]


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
    top: int,
    left: int,
    row_cells: Array,
    column_cells: Array,
    chosen: Array,
    sums: Array,
    index: int,
    level: int,
) -> None:
    """Sums run down the columns, which vectorizes without changing their order."""
    first, stop = max(left, 1), min(left + column_cells.size, plane.shape[1] - 1)
    width = max(0, stop - first)
    running = np.zeros((MOMENTS, width))
    pixels, levels, squares, logs, log_squares = (
        running[0], running[1], running[2], running[3], running[4]
    )  # fmt: skip
    contrast = np.empty(width, np.float32)
    # A float's bits are its base-2 logarithm, linear between powers of two, on every CPU.
    bits = contrast.view(np.int32)
    for row in range(row_cells.size):
        y = top + row
        if 0 < y < plane.shape[0] - 1:
            up, here, down = plane[y - 1, first:], plane[y, first:], plane[y + 1, first:]
            west, east = plane[y, first - 1 :], plane[y, first + 1 :]
            for x in range(width):
                vertical = abs(up[x] - here[x]) + abs(down[x] - here[x])
                horizontal = abs(west[x] - here[x]) + abs(east[x] - here[x])
                contrast[x] = np.float32(1) + (vertical + horizontal) * np.float32(0.5)
            if chosen.size:
                for x in range(width):
                    contrast[x] = contrast[x] if chosen[row, first - left + x] else np.nan
            for x in range(width):
                counts = contrast[x] < np.inf
                value = np.float64(here[x]) if counts else 0.0
                log = (bits[x] >> 15) / 256 - 127 if counts else 0.0
                pixels[x] += 1.0 if counts else 0.0
                levels[x] += value
                squares[x] += value * value
                logs[x] += log
                log_squares[x] += log * log
        if row + 1 == row_cells.size or row_cells[row + 1] != row_cells[row]:
            for x in range(width):
                cell = column_cells[first - left + x]
                for moment in range(MOMENTS):
                    sums[row_cells[row], cell, index, level, moment] += running[moment, x]
                    running[moment, x] = 0
