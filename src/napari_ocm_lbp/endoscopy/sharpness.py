"""Measures the light and the detail in a frame, on a thumbnail so that size matters little."""

from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.jit import kernel

_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
_COARSE = 4
_MOST_NOISE = 5  # gray levels of curvature; more than that is fine texture
_NOISE_KEPT = 0.153  # the share of white noise's curvature that outlasts the smoothing


@dataclass(frozen=True)
class Detail:
    """Of a thumbnail, in the direction that has least."""

    sharpness: float
    """Fine detail over coarse detail: 1/16 for a perfectly smooth image, at any contrast."""
    evenness: float
    """Sharpness over that at a right angle. Motion blurs one direction only."""
    amount: float
    """Fine detail over the mean brightness."""
    balance: float
    """The amount over that at a right angle."""


@kernel
def make_thumbnail(pixels: Array, valid: Array, side: int) -> tuple[Array, Array]:
    """Shrink uint8 (rows, cols, 1 or 3) to ``side`` pixels on its shorter side, or leave it.

    Returns the mean of green, where vessels show best, and a sample of the brightest channel.
    Both are NaN where they touch invalid pixels.
    """
    height, width, channels = pixels.shape
    factor = max(1.0, min(height, width) / side)
    shape = (int(height / factor), int(width / factor))
    green, light = np.empty(shape, np.float32), np.empty(shape, np.float32)
    rows = pixels.reshape(height, width * channels)
    sums, counts = np.empty(width * channels, np.float32), np.empty(width, np.uint8)
    for i in range(shape[0]):
        top, bottom = i * factor, min((i + 1) * factor, height)
        sums[:], counts[:] = 0, 1
        for y in range(int(top), int(np.ceil(bottom))):
            weight = np.float32(min(y + 1, bottom) - max(y, top))
            row, usable = rows[y], valid[y]
            for x in range(len(sums)):
                sums[x] += weight * np.float32(row[x])
            for x in range(width):
                counts[x] &= usable[x]
        for j in range(shape[1]):
            left, right = j * factor, min((j + 1) * factor, width)
            total, is_valid = 0.0, 1
            for x in range(int(left), int(np.ceil(right))):
                total += (min(x + 1, right) - max(x, left)) * sums[x * channels + channels // 2]
                is_valid &= counts[x]
            at = int(left) * channels
            brightest = max(sums[at], sums[at + channels // 2], sums[at + channels - 1])
            green[i, j] = total / factor**2 if is_valid else np.nan
            light[i, j] = brightest / factor if is_valid else np.nan
    return green, light


def measure_detail(thumbnail: Array) -> Detail | None:
    """Compare fine with coarse detail in four directions; None if too few pixels are valid."""
    smooth = (thumbnail[:-2] + 2 * thumbnail[1:-1] + thumbnail[2:]) / 4
    smooth = (smooth[:, :-2] + 2 * smooth[:, 1:-1] + smooth[:, 2:]) / 4
    fine, coarse = _curvatures(smooth).T
    if np.isnan(fine).any():
        return None
    # Sensor noise is as sharp in a blurred frame as in any other.
    noise = _NOISE_KEPT * min(_curvatures(thumbnail)[:, 0].min(), _MOST_NOISE)
    fine = np.sqrt(np.maximum(fine**2 - noise**2, 0))
    ratios = fine / np.maximum(coarse, 1e-3)
    amount = float(fine.min()) / max(float(np.nanmean(smooth)), 1)
    return Detail(float(ratios.min()), _evenness(ratios), amount, _evenness(fine))


def _evenness(by_direction: Array) -> float:
    crossed = by_direction.reshape(2, 2)
    return float((crossed.min(axis=1) / np.maximum(crossed.max(axis=1), 1e-3)).min())


@kernel
def _curvatures(thumbnail: Array) -> Array:
    """The root mean square second difference, (direction, fine or coarse); NaN without pixels."""
    height, width = thumbnail.shape
    found = np.full((len(_DIRECTIONS), 2), np.nan)
    for direction, (dy, dx) in enumerate(_DIRECTIONS):
        fine = coarse = 0.0
        count = 0
        far_y, far_x = _COARSE * dy, _COARSE * dx
        for y in range(_COARSE, height - _COARSE):
            for x in range(_COARSE, width - _COARSE):
                twice = 2 * thumbnail[y, x]
                near = thumbnail[y - dy, x - dx] + thumbnail[y + dy, x + dx] - twice
                far = thumbnail[y - far_y, x - far_x] + thumbnail[y + far_y, x + far_x] - twice
                if not np.isnan(near + far):
                    fine += near * near
                    coarse += far * far
                    count += 1
        if count:
            found[direction, 0] = np.sqrt(fine / count)
            found[direction, 1] = np.sqrt(coarse / count)
    return found
