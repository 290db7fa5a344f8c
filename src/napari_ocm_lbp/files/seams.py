"""Tell from their pixels whether images are neighboring tiles of one picture."""

import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.opening import open_file

_SEAMS_TRIED = 12
"""In each direction, spread evenly, so that a mosaic of any size is judged quickly."""
_STEP = 2
"""Pixels over which a change along an edge is taken."""

# Correlations are scaled by the root of the edge's length, so that those of white noise are about
# 1. The bounds were chosen on the public sets, cut into tiles or laid side by side at random.
_CLEAR_SEAM = 3.0
"""What a seam must be able to show for it to count."""
_CLEAR_MOSAIC = 6.0
"""What all the seams of one direction must show together."""
_MATCH = 0.35
"""A seam matches from this share of the correlation within its tiles. JPEG blocks lower it."""


def do_seams_match(places: Mapping[Path, tuple[float, float]]) -> bool | None:
    """Whether the picture goes on from tile to tile, given each file's row and column.

    None if the pixels cannot tell, as where the edges are blank or pure noise.
    """
    files, edges = {place: file for file, place in places.items()}, cache(_edges)
    answers: list[bool | None] = []
    for axis, (down, across) in enumerate([(1, 0), (0, 1)]):
        beside = (
            (file, files.get((y + down, x + across))) for (y, x), file in sorted(files.items())
        )
        pairs = [(file, neighbor) for file, neighbor in beside if neighbor]
        if not pairs:
            continue
        try:
            tried = pairs[:: math.ceil(len(pairs) / _SEAMS_TRIED)]
            seams = [_likeness(edges(first)[axis], edges(second)[axis]) for first, second in tried]
        except InputError:
            return None
        answers.append(_answer(seams))
    if False in answers:
        return False
    return True if answers and all(answers) else None


def _answer(seams: list[tuple[float, float]]) -> bool | None:
    clear = [(across, within) for across, within in seams if within >= _CLEAR_SEAM]
    if not clear:
        return None
    matching = np.mean([across > _MATCH * within for across, within in clear])
    if matching <= 0.5:
        return False
    together = sum(across for across, _ in clear) / math.sqrt(len(clear))
    return True if matching >= 0.75 and together >= _CLEAR_MOSAIC else None


def _edges(file: Path) -> tuple[Array, Array]:
    """The first two and the last two rows of the first plane, and the same of its columns."""
    image = open_file(file)
    plane, ends = (0,) * len(image.axes), (slice(None, 2), slice(-2, None))
    rows = np.concatenate([image.pixels[*plane, end, :] for end in ends])
    columns = np.concatenate([image.pixels[*plane, :, end] for end in ends], axis=1).swapaxes(0, 1)
    return _steps(rows), _steps(columns)


def _steps(lines: Array) -> Array:
    """Changes along each line, since shading is alike in all the images of one instrument."""
    gray = np.nan_to_num(np.atleast_3d(lines).astype(float), posinf=0, neginf=0).mean(axis=2)
    return np.asarray(gray[:, _STEP:] - gray[:, :-_STEP])


def _likeness(first: Array, second: Array) -> tuple[float, float]:
    """How much neighboring lines correlate: across the seam, and within the tiles."""
    if first.shape != second.shape or len(first) < 4:
        return 0.0, math.inf
    within = min(_correlation(first[-2], first[-1]), _correlation(second[0], second[1]))
    # A frame or a stripe that every image has also makes a tile's own opposite edges alike.
    unrelated = max(0, min(_correlation(first[0], first[-1]), _correlation(second[0], second[-1])))
    across, scale = _correlation(first[-1], second[0]), math.sqrt(first.shape[1])
    return (across - unrelated) * scale, (within - unrelated) * scale


def _correlation(first: Array, second: Array) -> float:
    scale = np.linalg.norm(first) * np.linalg.norm(second)
    return float(first @ second / scale) if scale else 0.0
