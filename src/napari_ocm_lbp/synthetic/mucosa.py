"""Singh's four pit and vessel patterns, in the colors of narrow-band imaging."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.synthetic.patterns import blur, bump, grain, mosaic, step

GROUPS = ("Group I", "Group II", "Group III", "Group IV")

_CAPILLARY = np.array([0.55, 0.85, 0.85], np.float32)  # absorption: shallow vessels look brown
_VEIN = np.array([0.32, 0.12, 0.11], np.float32)  # and deep ones cyan


@dataclass(frozen=True)
class Patient:
    """What a patient's frames have in common."""

    color: tuple[float, float, float]
    pits_across: float
    contrast: float
    disorder: float

    @classmethod
    def from_seed(cls, seed: int) -> "Patient":
        rng = np.random.default_rng(seed)
        red, green, blue = rng.uniform(0.9, 1.08) * rng.normal((186, 166, 146), 6)
        return cls(
            (red, green, blue), rng.uniform(24, 32), rng.uniform(0.75, 1.15), rng.uniform(0.4, 0.7)
        )


def make_mucosa(rng: Generator, side: int, group: str, patient: Patient) -> Array:
    """A repeating square of float RGB mucosa, as high as the field of view."""
    pit = side / patient.pits_across * rng.uniform(0.93, 1.07)
    pattern = (_round_pits, _ridges, _absent_pits, _distorted)[GROUPS.index(group)]
    vessels = blur(pattern(rng, side, pit, patient.disorder), 0.03 * pit)
    vessels += 0.035 * grain(rng, side, 0.06 * pit) + 0.06 * grain(rng, side, 1.5 * pit)
    veins = bump(grain(rng, side, 2.2 * pit), 0.13) * step(grain(rng, side, 3 * pit), 0.7)
    absorbed = vessels[..., None] * _CAPILLARY + veins[..., None] * _VEIN
    return np.asarray(np.exp(-patient.contrast * absorbed) * patient.color, np.float32)


def _round_pits(rng: Generator, side: int, pit: float, disorder: float) -> Array:
    """Round openings with pale rims, in a honeycomb of capillaries."""
    to_center, to_wall, size = mosaic(rng, side, pit, disorder, 0.04 * grain(rng, side, pit / 2))
    radius = to_center / (0.8 + 0.4 * size)
    openings = 0.6 * bump(radius, 0.15) - 0.2 * bump(radius - 0.27, 0.09)
    return np.asarray(openings + 0.5 * bump(to_wall, 0.1))


def _ridges(rng: Generator, side: int, pit: float, disorder: float) -> Array:
    """Winding ridges of even width, each with a vessel along it."""
    noise = grain(rng, side, 0.2 * pit, (0.45 - 0.3 * disorder) * pit)
    ridges = noise
    # Sharpening one wavelength over and over grows a labyrinth.
    for _ in range(4):
        band = blur(ridges, 0.2 * pit) - blur(ridges, 0.3 * pit)
        ridges = np.tanh(1.5 * band / band.std())
    return np.asarray(0.6 * step(ridges - 0.3, 0.45) - 0.14 * bump(ridges + 0.6, 0.4))


def _absent_pits(rng: Generator, side: int, pit: float, disorder: float) -> Array:
    """A flat surface with a fine, even net of vessels."""
    bend = 0.1 * grain(rng, side, 0.5 * pit)
    _, to_branch, _ = mosaic(rng, side, 3.6 * pit, disorder + 0.2, 0.6 * bend)
    _, to_twig, _ = mosaic(rng, side, 1.5 * pit, disorder + 0.2, bend.T)
    shown = step(grain(rng, side, 0.6 * pit), 0.6)
    return np.asarray(
        0.1 + np.maximum(0.5 * bump(to_branch, 0.018), 0.35 * bump(to_twig, 0.03) * shown)
    )


def _distorted(rng: Generator, side: int, pit: float, disorder: float) -> Array:
    """Remnants of pits among broken, twisted vessels of changing width."""
    twist = grain(rng, side, 0.2 * pit)
    to_center, _, size = mosaic(rng, side, 1.2 * pit, 1, 0.13 * twist)
    remnants = bump(to_center / (0.3 + size), 0.3) * step(grain(rng, side, pit) + 0.6, 0.5)
    width = np.exp(0.5 * grain(rng, side, 0.5 * pit))
    course = grain(rng, side, 0.45 * pit) + (0.2 + 0.3 * disorder) * twist
    vessels = bump(course / width, 0.25) * step(grain(rng, side, 0.4 * pit) + 0.5, 0.35)
    return np.asarray(0.05 + 0.45 * remnants + 0.95 * vessels)
