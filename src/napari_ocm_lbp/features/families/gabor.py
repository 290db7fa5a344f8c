"""Gabor filters: the bank of Manjunath and Ma (1996), and a rotation-invariant form of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import product
from typing import Self

import numpy as np

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.features.family import TileCounter, TileFamily
from napari_ocm_lbp.features.patches import TilePixels
from napari_ocm_lbp.features.tiles import Source

FREQUENCIES = (0.4, 0.2, 0.1, 0.05)
"""In cycles per pixel."""
ORIENTATIONS = 6
_CUTOFF = 2.5
"""Where a filter ends, in standard deviations."""
_CHUNK = 400
"""Centers are filtered in squares of this side, whose spectra fit the processor's cache."""


@dataclass(frozen=True)
class Gabor(TileFamily):
    """The mean and the standard deviation of the magnitude of each filter's response."""

    rotation_invariant: bool = False

    depends_on_scale = True

    @property
    def key(self) -> str:
        return "rigabor" if self.rotation_invariant else "gabor"

    @property
    def margin(self) -> int:
        return _radius(FREQUENCIES[-1])

    def column_names(self) -> list[str]:
        directions = [f"{180 * k // ORIENTATIONS} degrees" for k in range(ORIENTATIONS)]
        if self.rotation_invariant:
            directions = [f"harmonic {k}" for k in range(ORIENTATIONS // 2 + 1)]
        names = product(FREQUENCIES, ("mean", "spread"), directions)
        return [f"{self}[{statistic} {frequency:g} {at}]" for frequency, statistic, at in names]

    @classmethod
    def counter(cls, families: Sequence[Self], source: Source) -> TileCounter:
        return partial(_count_tile, len(families))

    def columns(self, sums: Array) -> Array:
        cells = sums.shape[:-1]
        sums = sums.reshape(*cells, len(FREQUENCIES), -1)
        means = sums[..., 1:] / np.where(sums[..., :1] > 0, sums[..., :1], np.nan)
        mean, square = np.split(means, 2, axis=-1)
        columns = np.stack([mean, np.sqrt(np.maximum(square - mean**2, 0))], axis=-2)
        if self.rotation_invariant:
            # A turn of the image shifts the orientations in a circle, which changes only phases.
            columns = np.abs(np.fft.rfft(columns, norm="forward"))
        return columns.reshape(*cells, -1)


def _widths(frequency: float) -> tuple[float, float]:
    """A filter's standard deviations in pixels, along its wave and across it.

    The paper's equation 4, for scales an octave apart: neighbors touch at half their peak.
    """
    twice_log = 2 * math.log(2)
    along = frequency / (3 * math.sqrt(twice_log))
    across = math.tan(math.pi / (2 * ORIENTATIONS)) * (frequency - twice_log * along**2 / frequency)
    across /= math.sqrt(twice_log - (twice_log * along / frequency) ** 2)
    return 1 / (2 * math.pi * along), 1 / (2 * math.pi * across)


def _radius(frequency: float) -> int:
    return math.ceil(_CUTOFF * max(_widths(frequency)))


@cache
def filters(frequency: float) -> Array:
    """(orientations, side, side), complex. Each has a mean of 0, so that brightness is ignored."""
    radius, (along, across) = _radius(frequency), _widths(frequency)
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    angles = np.arange(ORIENTATIONS)[:, None, None] * np.pi / ORIENTATIONS
    u, v = x * np.cos(angles) + y * np.sin(angles), y * np.cos(angles) - x * np.sin(angles)
    envelope = np.exp(-((u / along) ** 2 + (v / across) ** 2) / 2) / (2 * np.pi * along * across)
    bank = envelope * np.exp(2j * np.pi * frequency * u)
    return np.asarray(bank - bank.mean(axis=(1, 2), keepdims=True))


@lru_cache(maxsize=4 * len(FREQUENCIES))
def _spectra(frequency: float, shape: Shape) -> Array:
    from scipy import fft

    return np.asarray(fft.fft2(filters(frequency).astype(np.complex64), shape))


def _count_tile(copies: int, pixels: TilePixels) -> list[Array]:
    """By frequency: the pixels, then each orientation's magnitudes, then their squares."""
    from scipy import fft, ndimage

    top, left, rows, columns, chosen = pixels.centers(1)
    gray, margin = pixels.patch(1).pixels, _radius(FREQUENCIES[-1])
    valid = np.ones(gray.shape, bool) if pixels.valid is None else pixels.valid
    gray, valid = np.pad(np.where(valid, gray, 0), margin), np.pad(valid, margin)
    sums = np.zeros((*pixels.cell_shape, len(FREQUENCIES), 1 + 2 * ORIENTATIONS))
    for y, x in product(range(0, rows.size, _CHUNK), range(0, columns.size, _CHUNK)):
        centers = np.s_[y : y + _CHUNK, x : x + _CHUNK]
        cells = rows[centers[0]], columns[centers[1]]
        height, width = cells[0].size, cells[1].size
        box = np.s_[top + y :, left + x :], np.s_[: height + 2 * margin, : width + 2 * margin]
        known, levels = valid[box[0]][box[1]], gray[box[0]][box[1]]
        if not known.any():
            continue
        # Without their mean, bright images keep their faint detail in single precision.
        levels = np.where(known, levels - levels[known].mean(dtype=np.float64), 0)
        shape = fft.next_fast_len(known.shape[0]), fft.next_fast_len(known.shape[1])
        spectrum = fft.fft2(levels.astype(np.float32), shape)
        for scale, frequency in enumerate(FREQUENCIES):
            radius = _radius(frequency)
            counted = ndimage.minimum_filter(known, 2 * radius + 1)[margin:-margin, margin:-margin]
            counted = counted if chosen is None else counted & chosen[centers]
            responses = fft.ifft2(spectrum * _spectra(frequency, shape), overwrite_x=True)
            first = margin + radius
            sizes = np.abs(responses[:, first : first + height, first : first + width]) * counted
            _add_by_cell(np.concatenate([counted[None], sizes, sizes**2]), cells, sums[:, :, scale])
    return [sums.reshape(*pixels.cell_shape, -1)] * copies


def _add_by_cell(planes: Array, cells: tuple[Array, Array], sums: Array) -> None:
    """Add (planes, y, x) values to (rows, columns, planes) sums, given each y's and x's cell."""
    rows, columns = (np.unique(each, return_index=True) for each in cells)
    by_column = np.add.reduceat(planes, columns[1], axis=2).astype(np.float64)
    sums[np.ix_(rows[0], columns[0])] += np.moveaxis(np.add.reduceat(by_column, rows[1], 1), 0, -1)
