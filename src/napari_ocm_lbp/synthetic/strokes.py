"""Brush strokes on a synthetic specimen, such as a user would paint."""

import numpy as np
from numpy.random import Generator

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.synthetic.ocm import Specimen

_BRUSH = 0.012  # radius, as a share of the shorter side
_STROKES_PER_CLASS = 3
_STEPS = 36
_TURNS = np.array([0, 0.4, -0.4, 0.8, -0.8, 1.3, -1.3, 2, -2, np.pi])


def make_strokes(specimen: Specimen, seed: int = 0) -> Array:
    """Labels like ``specimen.labels``, but 0 except for a few strokes deep inside each class."""
    from scipy.ndimage import distance_transform_edt

    rng = np.random.default_rng(seed)
    brush = max(1.0, _BRUSH * min(specimen.labels.shape))
    strokes = np.zeros_like(specimen.labels)
    for label in np.unique(specimen.labels):
        depth = distance_transform_edt(np.pad(specimen.labels == label, 1))[1:-1, 1:-1]
        margin = min(4.5 * brush, 0.7 * depth.max())
        room = depth >= margin
        paths = np.zeros_like(room)
        for _ in range(_STROKES_PER_CLASS):
            # Each stroke starts as far from the others as it can.
            gaps = distance_transform_edt(~paths) if paths.any() else rng.random(room.shape)
            start = np.unravel_index(np.argmax(gaps * room), room.shape)
            _wander(rng, np.array(start, float), room, brush / 2, paths)
        strokes[distance_transform_edt(~paths) <= min(brush, margin / 2)] = label
    return strokes


def _wander(rng: Generator, place: Array, room: Array, pace: float, paths: Array) -> None:
    """Mark a gently curved path that turns away from the edge of ``room``."""
    heading, curve = rng.uniform(0, 2 * np.pi), rng.normal(0, 0.04)
    for _ in range(_STEPS):
        paths[tuple(np.rint(place).astype(int))] = True
        for angle in heading + curve + _TURNS:
            ahead = place + pace * np.array([np.sin(angle), np.cos(angle)])
            index = np.rint(ahead).astype(int)
            if (index >= 0).all() and (index < room.shape).all() and room[tuple(index)]:
                place, heading = ahead, angle
                break
