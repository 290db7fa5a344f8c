"""Random patterns from which synthetic tissues are put together."""

import numpy as np
import PIL.Image
from numpy.random import Generator

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.jit import kernel


def drift(rng: Generator, shape: Shape, spacing: float) -> Array:
    """Smooth noise with a spread of about 1 and hills about ``spacing`` pixels across."""
    rows, cols = shape[0] / spacing, shape[1] / spacing
    knots = rng.standard_normal((int(rows) + 5, int(cols) + 5), dtype=np.float32)
    top, left = 1 + rng.random(2)
    smooth = PIL.Image.fromarray(knots).resize(
        shape[::-1], PIL.Image.Resampling.BICUBIC, box=(left, top, left + cols, top + rows)
    )
    return np.array(smooth)


def grain(rng: Generator, side: int, sigma: float, sigma_x: float | None = None) -> Array:
    """A square of blurred noise with mean 0 and spread 1, which repeats without a seam."""
    noise = blur(rng.standard_normal((side, side), dtype=np.float32), sigma, sigma_x)
    noise -= noise.mean()
    return np.asarray(noise / noise.std())


def blur(tile: Array, sigma: float, sigma_x: float | None = None) -> Array:
    """Blur a repeating tile with a Gaussian, which may have another width along x."""
    from scipy import fft

    along_y = np.exp(-2 * (np.pi * sigma * fft.fftfreq(tile.shape[0])) ** 2)
    along_x = np.exp(-2 * (np.pi * (sigma_x or sigma) * fft.rfftfreq(tile.shape[1])) ** 2)
    # Weights that are all but zero would be slow subnormal numbers.
    weights = np.maximum(np.outer(along_y, along_x), 1e-12).astype(np.float32)
    return np.asarray(fft.irfft2(fft.rfft2(tile.astype(np.float32)) * weights, tile.shape))


def bump(distance: Array, width: float) -> Array:
    """1 where ``distance`` is 0, falling off over ``width``: a spot, a wall or a line."""
    return np.asarray(np.exp(-np.minimum(np.square(distance / width), 30)))


def step(values: Array, width: float) -> Array:
    """0 below zero and 1 above, rising over ``width``."""
    return np.asarray(0.5 + 0.5 * np.tanh(values / width))


def mosaic(
    rng: Generator, side: int, spacing: float, disorder: float, bend: Array | None = None
) -> tuple[Array, Array, Array]:
    """Fill a repeating square with compartments about ``spacing`` pixels across.

    ``disorder`` runs from 0, a honeycomb, to 1. ``bend`` displaces each pixel, in spacings.
    Returns each pixel's distance to the center and to the wall of its compartment, in
    spacings, and a random number from 0 to 1 that the compartment shares.
    """
    count = 2 * max(1, round(side / spacing / 2))
    seeds = rng.random((count, count, 3), dtype=np.float32)
    seeds[..., :2] = 0.5 + disorder * (seeds[..., :2] - 0.5)
    seeds[..., 1] += np.where(np.arange(count) % 2, 0.25, -0.25)[:, None]
    if bend is None:
        bend = np.zeros((side, side), np.float32)
    padded = np.pad(seeds, ((1, 1), (1, 1), (0, 0)), mode="wrap")
    found = np.empty((3, side, side), np.float32)
    _find_nearest_seeds(padded, bend.astype(np.float32, "C"), found)
    return found[0], found[1], found[2]


@kernel
def _find_nearest_seeds(seeds: Array, bend: Array, found: Array) -> None:
    side, count = len(bend), len(seeds) - 2
    for y in range(side):
        for x in range(side):
            v = y * count / side + bend[y, x] + 4 * count
            u = x * count / side + bend[(y + side // 2) % side, x] + 4 * count
            row, col = int(v) % count, int(u) % count
            v, u = v - int(v), u - int(u)
            first, second, shade = 9.0, 9.0, 0.0
            for i in range(3):
                for j in range(3):
                    dy = seeds[row + i, col + j, 0] + i - 1 - v
                    dx = seeds[row + i, col + j, 1] + j - 1 - u
                    squared = dy * dy + dx * dx
                    shade = seeds[row + i, col + j, 2] if squared < first else shade
                    second = min(second, max(first, squared))
                    first = min(first, squared)
            found[0, y, x] = np.sqrt(first)
            found[1, y, x] = (np.sqrt(second) - np.sqrt(first)) / 2
            found[2, y, x] = shade
