"""Parts of one image that share no pixel."""

from collections.abc import Sequence

import numpy as np

from napari_ocm_lbp.arrays import Array

_FAR = 2**40


def cut_areas(boxes: Array, margin: int, most: int) -> list[Array]:
    """Up to ``most`` rectangles (top, left, bottom, right) that share out the samples' boxes.

    A box across a cut is lost, so the cutting stops before half of them are.
    """
    areas = [np.array([-_FAR, -_FAR, _FAR, _FAR])]
    while len(areas) < most:
        held = [inside(boxes, area, margin) for area in areas]
        fullest = int(np.argmax([each.sum() for each in held]))
        halves = _halves(areas[fullest], boxes[held[fullest]], margin)
        finer = [*areas[:fullest], *halves, *areas[fullest + 1 :]]
        kept = sum(inside(boxes, area, margin).sum() for area in finer)
        if not halves or (len(areas) > 1 and 2 * kept < len(boxes)):
            break
        areas = finer
    return areas


def inside(boxes: Array, area: Array, margin: int) -> Array:
    """Which boxes lie in ``area``, with the ``margin`` that operators read around them."""
    fits = (boxes[:, :2] - margin >= area[:2]) & (boxes[:, 2:] + margin <= area[2:])
    return np.asarray(fits.all(axis=1))


def apart(boxes: Sequence[Array]) -> Array:
    """A mask of boxes that do not overlap, taken first come, first served."""
    corners = np.concatenate(boxes)
    rows, columns = (
        np.unique(corners[:, axis::2], return_inverse=True)[1].reshape(-1, 2) for axis in (0, 1)
    )
    taken, kept = np.zeros((rows.max(), columns.max()), bool), np.zeros(len(corners), bool)
    for index, (top, bottom, left, right) in enumerate(np.hstack([rows, columns]).tolist()):
        if not (taken[top, left] or taken[top:bottom, left:right].any()):
            kept[index] = taken[top:bottom, left:right] = True
    return kept


def _halves(area: Array, boxes: Array, margin: int) -> list[Array]:
    """The cut that leaves the most boxes on its poorer side; none if that is no box."""
    best, halves = 0, []
    for axis in (0, 1):
        starts, ends = np.sort(boxes[:, axis]) - margin, np.sort(boxes[:, axis + 2]) + margin
        before = np.searchsorted(ends, ends, side="right")
        poorer = np.minimum(before, len(starts) - np.searchsorted(starts, ends))
        if poorer.max() > best:
            best, halves = poorer.max(), [area.copy(), area.copy()]
            halves[0][axis + 2] = halves[1][axis] = ends[poorer.argmax()]
    return halves
