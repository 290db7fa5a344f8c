"""Where the tissues of a synthetic breast specimen lie, and how each reflects light."""

import numpy as np
from numpy.random import Generator

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.synthetic.patterns import blur, bump, drift, grain, mosaic, step

CLASSES = ("background", "carcinoma", "lobule", "stroma", "adipose")
BACKGROUND, CARCINOMA, LOBULE, STROMA, ADIPOSE = range(1, 6)

TILE = 512
"""The side of a tissue's repeating tile, in texels of about 2 um."""


def lay_out(rng: Generator, shape: Shape, malignant: bool) -> Array:
    """Label a piece of stroma with fat along one side, three lobules and perhaps a tumor."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, n, dtype=np.float32) for n in shape), indexing="ij")
    side = np.sqrt(shape[0] * shape[1])
    labels = np.full(shape, BACKGROUND, np.uint8)

    def grow(label: int, within: int, distance: Array, share: float, ragged: float) -> None:
        # Taking the nearest pixels by rank gives every class its area, whatever the noise does.
        for parts, weight in ((4, 1.0), (11, 0.6), (28, 0.25), (70, 0.07)):
            distance = distance + ragged * weight * drift(rng, shape, side / parts)
        free = labels == within
        rank = int(share * labels.size)
        labels[free & (distance <= np.partition(distance[free], rank)[rank])] = label

    facing = rng.uniform(0, 2 * np.pi)

    def distance_from(turn: float, radius: float) -> Array:
        angle = facing + 2 * np.pi * (turn + rng.uniform(-0.02, 0.02))
        return np.asarray(np.hypot(y - radius * np.sin(angle), x - radius * np.cos(angle)))

    grow(STROMA, BACKGROUND, (abs(y) ** 2.4 + abs(x) ** 2.4) ** (1 / 2.4), 0.72, 0.03)
    grow(ADIPOSE, STROMA, distance_from(0, 0.95), rng.uniform(0.11, 0.16), 0.09)
    for turn, radius in ((0.23, 0.6), (0.77, 0.6), (0.0, 0.12)):
        grow(LOBULE, STROMA, distance_from(turn, radius), rng.uniform(0.033, 0.042), 0.04)
    if malignant:
        grow(CARCINOMA, STROMA, distance_from(0.5, 0.5), rng.uniform(0.06, 0.2), 0.085)
    return labels


def make_tissues(rng: Generator) -> Array:
    """One specimen's tile of reflectivity for each class, as (class, TILE, TILE)."""
    bend, clumps, wisps = grain(rng, TILE, 7), grain(rng, TILE, 4.5), grain(rng, TILE, 2.2)

    # Nuclei scatter little, so cells show as holes in the cytoplasm.
    to_nucleus, _, size = mosaic(rng, TILE, rng.uniform(5.2, 6.8), 0.9)
    cells = 1 - 0.8 * bump(to_nucleus / (0.6 + 0.7 * size), 0.42)

    strands = bump(clumps + 0.45 * wisps, rng.uniform(0.3, 0.5)) * step(bend + 0.6, 0.8)
    carcinoma = cells * (1 + 0.2 * bend.T) * (1 - strands) + 1.55 * strands

    to_lumen, to_wall, size = mosaic(rng, TILE, rng.uniform(22, 30), 0.65, 0.06 * bend)
    between = np.maximum(bump(to_wall, 0.045), step(to_lumen - 0.42 - 0.2 * size, 0.05))
    acini = cells.T * (1 - 0.85 * bump(to_lumen, 0.15)) * (1 - between) + 1.35 * between
    # Inflamed or crowded lobules lose their rings and look like carcinoma.
    crowded = step(grain(rng, TILE, 30) - rng.uniform(-0.3, 1.3), 0.6)
    lobule = acini * (1 - crowded) + carcinoma.T * crowded
    # And a well differentiated carcinoma still forms some glands.
    glands = step(grain(rng, TILE, 25) - rng.uniform(0.9, 2), 0.6)
    carcinoma = carcinoma * (1 - glands) + acini.T * glands

    fibers = 0.3 * grain(rng, TILE, rng.uniform(0.7, 1.1), 11) + 0.25 * grain(rng, TILE, 3, 30)
    rows = (np.arange(TILE)[:, None] + np.rint(2 * bend).astype(int)) % TILE
    stroma = np.maximum(1 + np.take_along_axis(fibers, rows, axis=0), 0.1)

    to_center, to_wall, _ = mosaic(rng, TILE, rng.uniform(32, 42), 0.75, 0.025 * bend)
    walls = np.maximum(bump(to_wall, 0.04), step(to_center - 3 * to_wall - 0.46, 0.09))
    adipose = 0.42 + walls * (1 + 0.15 * clumps)

    background = 1 + 0.02 * bend
    focus = rng.uniform(0.3, 0.7)
    tiles = np.stack([blur(t, focus) for t in (background, carcinoma, lobule, stroma, adipose)])
    # The tissues get much the same mean, so that only texture tells them apart.
    means = np.array([0.25, 1, 1, 1, 0.85]) * rng.uniform(0.88, 1.12, len(CLASSES))
    tiles *= (means / tiles.mean(axis=(1, 2)))[:, None, None]
    return tiles
