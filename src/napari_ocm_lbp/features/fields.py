"""Values on a grid over an image, and their means in Gaussian windows."""

import math
from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.jit import kernel, subroutine

_REACH = 3.0
"""Where a Gaussian is cut off, in standard deviations."""


@dataclass(frozen=True, eq=False)
class Field:
    """Entry (i, j) describes the image around pixel (i + 0.5, j + 0.5) times ``step``."""

    values: Array
    """(rows, cols, columns), all finite."""
    step: tuple[float, float]
    known: Array
    """(rows, cols): the entries that count in a window. The others have no effect."""

    def blurred(self, sigma: float) -> "Field":
        """Each entry's mean in a window of ``sigma`` pixels; 0 where that holds nothing known."""
        down, across = (_gaussian(sigma / step) for step in self.step)
        weights = self.known[..., None].astype(np.float32)
        sums = _convolve(np.multiply(self.values, weights, dtype=np.float32), down, across)
        sums /= np.maximum(_convolve(weights, down, across), np.finfo(np.float32).tiny)
        return Field(sums, self.step, self.known)

    def sample(self, points: Array, sigma: float) -> Array:
        """(points, columns): ``blurred`` at (y, x) pixels, without blurring everything."""
        down, across = (_gaussian(sigma / step) for step in self.step)
        means = np.zeros((len(points), self.values.shape[2]), np.float32)
        sums = np.empty(self.values.shape[2], np.float32)
        rows, columns = (self._between(points[:, axis], axis) for axis in (0, 1))
        for row, row_share in rows:
            for column, column_share in columns:
                shares = (row_share * column_share).astype(np.float32)
                _add_means(self.values, self.known, row, column, shares, down, across, sums, means)
        return means

    def on_grid(self, shape: Shape, step: tuple[float, float]) -> Array:
        """The values at the centers of another grid, by bilinear interpolation."""
        if (shape, step) == (self.known.shape, self.step):
            return self.values
        return self.at(*((np.arange(n) + 0.5) * size for n, size in zip(shape, step, strict=True)))

    def at(self, ys: Array, xs: Array) -> Array:
        """(ys, xs, columns) by bilinear interpolation, whether the entries are known or not."""
        (top, upper), (bottom, lower) = self._between(ys, 0)
        lines = self.values[top] * upper[:, None, None] + self.values[bottom] * lower[:, None, None]
        (left, near), (right, far) = self._between(xs, 1)
        return np.asarray(lines[:, left] * near[:, None] + lines[:, right] * far[:, None])

    def _between(self, pixels: Array, axis: int) -> list[tuple[Array, Array]]:
        before, after, share = neighbors(pixels, self.step[axis], self.known.shape[axis])
        return [(before, 1 - share), (after, share)]


def neighbors(pixels: Array, step: float, count: int) -> tuple[Array, Array, Array]:
    """Along one axis: the entries before and after each position, and the share of the latter."""
    places = np.clip(pixels / step - 0.5, 0, count - 1)
    before = places.astype(np.intp)
    return before, np.minimum(before + 1, count - 1), (places - before).astype(np.float32)


def _gaussian(sigma: float) -> Array:
    """Not normalized, because a window is divided by the weight of what it knows."""
    radius = math.floor(_REACH * sigma + 0.5)
    if radius == 0:
        return np.ones(1, np.float32)
    return np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2).astype(np.float32)


def _convolve(values: Array, down: Array, across: Array) -> Array:
    """Separably, with zeros beyond the edges."""
    height, width, depth = values.shape
    result = np.zeros((height, width * depth), np.float32)
    padded = np.zeros((width + across.size - 1) * depth, np.float32)
    _convolve_rows(values.reshape(result.shape), depth, down, across, padded, result)
    return result.reshape(values.shape)


@kernel
def _convolve_rows(
    rows: Array, depth: int, down: Array, across: Array, padded: Array, result: Array
) -> None:
    """Whole rows are added, which vectorizes. ``padded`` is scratch space for one."""
    height, length = rows.shape
    up, start = down.size // 2, across.size // 2 * depth
    line = padded[start : start + length]
    for y in range(height):
        for at in range(length):
            line[at] = 0
        for source in range(max(0, y - up), min(height, y + up + 1)):
            _add_scaled(line, rows[source], down[source - y + up])
        for tap in range(across.size):
            _add_scaled(result[y], padded[tap * depth :], across[tap])


@kernel
def _add_means(
    values: Array,
    known: Array,
    rows: Array,
    columns: Array,
    shares: Array,
    down: Array,
    across: Array,
    sums: Array,
    means: Array,
) -> None:
    height, width, depth = values.shape
    up, left = down.size // 2, across.size // 2
    for point in range(rows.size):
        if shares[point] == 0:
            continue
        row, column, total = rows[point], columns[point], np.float32(0)
        for at in range(depth):
            sums[at] = 0
        for y in range(max(0, row - up), min(height, row + up + 1)):
            for x in range(max(0, column - left), min(width, column + left + 1)):
                if known[y, x]:
                    weight = down[y - row + up] * across[x - column + left]
                    _add_scaled(sums, values[y, x], weight)
                    total += weight
        if total > 0:
            _add_scaled(means[point], sums, shares[point] / total)


@subroutine
def _add_scaled(total: Array, values: Array, weight: np.float32) -> None:
    for at in range(total.size):
        total[at] += weight * np.float32(values[at])
