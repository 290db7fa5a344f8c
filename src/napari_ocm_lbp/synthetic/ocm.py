"""Synthetic OCM specimens of breast tissue, with their true labels."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator

from napari_ocm_lbp import limits, progress
from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.jit import kernel, subroutine
from napari_ocm_lbp.synthetic.breast import CLASSES, STROMA, TILE, lay_out, make_tissues
from napari_ocm_lbp.synthetic.patterns import drift, grain

FIELD = 400
"""The side of the microscope's field, in pixels. A specimen is a mosaic of fields."""

SMALLEST = 64
_WRAP = TILE - 1


@dataclass(frozen=True, eq=False)
class Specimen:
    """A synthetic specimen. Label (i, j) covers the pixels from (i, j) * ``label_scale``."""

    pixels: Array
    """uint8 in inverted gray: what reflects more is darker."""
    labels: Array
    """uint8; k means ``classes[k - 1]``."""
    label_scale: int
    diagnosis: Literal["benign", "malignant"]
    classes: tuple[str, ...] = CLASSES
    pixel_size_um: float = 1.0


def make_specimen(shape: Shape = (2000, 2000), seed: int = 0, malignant: bool = True) -> Specimen:
    """Make a specimen. The layout grows with ``shape``; cells and fibers keep their size."""
    if min(shape) < SMALLEST:
        raise InputError(f"A synthetic specimen needs {SMALLEST} px a side, not {min(shape)}.")
    limits.check(shape[0] * shape[1], limits.DECODED_BYTES, "Synthetic specimen: pixels")
    rng = np.random.default_rng([seed, malignant])
    scale = label_scale(shape)
    labels = lay_out(rng, (-(-shape[0] // scale), -(-shape[1] // scale)), malignant)
    pixels = scan(rng, shape, labels, scale, make_tissues(rng))
    return Specimen(pixels, labels, scale, "malignant" if malignant else "benign")


def label_scale(shape: Shape) -> int:
    """The pixels that one label spans."""
    side = min(shape)
    return 2 if side < 800 else 4 if side < 2000 else 10 if side < 6000 else 20


def scan(
    rng: Generator, shape: Shape, labels: Array, scale: int, tissues: Array, shot: int = 0
) -> Array:
    """Image the specimen field by field, each with its own gain, speckle and stage error.

    Another ``shot`` with the same ``rng`` has other speckle and noise.
    """
    slow = _slow_changes(rng, (labels.shape[0] + 1, labels.shape[1] + 1), scale)
    fray = (0.7 * scale * grain(rng, TILE, 0.9 * scale)).astype(np.float32)
    speckle = _speckle(rng)
    noise = rng.uniform(4, 6) * rng.standard_normal((TILE, TILE), dtype=np.float32)
    across = np.linspace(-1, 1, FIELD)
    falloff = 1 - rng.uniform(0.07, 0.12) * across**4 + rng.uniform(0.02, 0.05) * across

    pixels = np.empty(shape, np.uint8)
    for top in progress.track(range(0, shape[0], FIELD), "Making a synthetic specimen"):
        for left in range(0, shape[1], FIELD):
            field = pixels[top : top + FIELD, left : left + FIELD]
            light = falloff * rng.normal(1, 0.018)
            chance = rng.integers(TILE, size=4) + 97 * shot
            slip = rng.normal(0, 1)
            reflected = np.empty(field.shape, np.float32)
            line = np.empty((len(slow), (field.shape[1] - 1) // scale + 2), np.float32)
            _reflect(top, left, labels, scale, fray, slow, slip, tissues, line, reflected)
            _detect(reflected, light, speckle, noise, chance)
            field[:] = reflected
    return pixels


def _slow_changes(rng: Generator, shape: Shape, scale: int) -> Array:
    """At each label's corner: its place in the tissue tiles, the fibers' sweep and the gain."""
    y, x = np.indices(shape) * scale / rng.uniform(1.8, 2.2)
    angle = rng.uniform(0, np.pi)

    def waves(*sizes_and_heights: tuple[float, float]) -> Array:
        return np.asarray(sum(h * drift(rng, shape, um / scale) for um, h in sizes_and_heights))

    across = y * np.cos(angle) - x * np.sin(angle) + waves((350, 12), (1500, 50))
    along = y * np.sin(angle) + x * np.cos(angle) + waves((350, 12), (1500, 50))
    sweep = waves((110, 5), (600, 48))
    gain = rng.uniform(90, 130) * np.exp(waves((110, 0.05), (420, 0.07), (1700, 0.07)))
    return np.asarray([across, along, sweep, gain], dtype=np.float32)


def _speckle(rng: Generator) -> Array:
    """The amplitude of a random wave field, with a mean of 1."""
    size = rng.uniform(0.75, 1.05)
    amplitude = np.hypot(grain(rng, TILE, size), grain(rng, TILE, size))
    return np.asarray(1 + rng.uniform(0.42, 0.55) * (amplitude / amplitude.mean() - 1))


@kernel
def _reflect(
    top: int,
    left: int,
    labels: Array,
    scale: int,
    fray: Array,
    slow: Array,
    slip: float,
    tissues: Array,
    line: Array,
    reflected: Array,
) -> None:
    """Find the light that each pixel of one field sends back. ``line`` is for a row of ``slow``."""
    shape, first, count = reflected.shape, left // scale, line.shape[1]
    per_pixel = 1 / scale
    for i in range(shape[0]):
        y = top + i
        row, down = y // scale, y % scale * per_pixel
        for k in range(4):
            for j in range(count):
                above = slow[k, row, first + j]
                line[k, j] = above + down * (slow[k, row + 1, first + j] - above)
        for j in range(shape[1]):
            x = left + j
            label_row = int((y + 0.5 + fray[y & _WRAP, x & _WRAP]) * per_pixel)
            label_col = int((x + 0.5 + fray[(y + 200) & _WRAP, x & _WRAP]) * per_pixel)
            label = labels[
                min(max(label_row, 0), labels.shape[0] - 1),
                min(max(label_col, 0), labels.shape[1] - 1),
            ]
            col = min(int(j * per_pixel), count - 2)
            right = j * per_pixel - col
            v = _between(line[0, col], line[0, col + 1], right) + slip
            u = _between(line[1, col], line[1, col + 1], right) + slip
            if label == STROMA:
                v += _between(line[2, col], line[2, col + 1], right)
            v0, u0 = int(np.floor(v)), int(np.floor(u))
            k, v1, u1 = label - 1, (v0 + 1) & _WRAP, (u0 + 1) & _WRAP
            v, u, v0, u0 = v - v0, u - u0, v0 & _WRAP, u0 & _WRAP
            upper = _between(tissues[k, v0, u0], tissues[k, v0, u1], u)
            lower = _between(tissues[k, v1, u0], tissues[k, v1, u1], u)
            gain = _between(line[3, col], line[3, col + 1], right)
            reflected[i, j] = gain * _between(upper, lower, v)


@subroutine
def _between(start: float, end: float, share: float) -> float:
    return start + share * (end - start)


@kernel
def _detect(reflected: Array, light: Array, speckle: Array, noise: Array, chance: Array) -> None:
    """Add uneven light, speckle and the detector's noise to a field, and invert it."""
    for i in range(reflected.shape[0]):
        speckle_row, noise_row = speckle[(i + chance[0]) & _WRAP], noise[(i + chance[1]) & _WRAP]
        for j in range(reflected.shape[1]):
            signal = reflected[i, j] * light[i] * light[j] * speckle_row[(j + chance[2]) & _WRAP]
            level = 255 - signal + noise_row[(j + chance[3]) & _WRAP]
            reflected[i, j] = int(min(max(level, 0.0), 255.0))
