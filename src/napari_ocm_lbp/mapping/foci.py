"""Foci: the connected areas of likely tumor that are too large to be noise."""

from bisect import bisect_left

import numpy as np
from scipy import ndimage

from napari_ocm_lbp.arrays import Array

EIGHT_NEIGHBORS = np.ones((3, 3), bool)


def find_foci(chosen: Array, areas: Array, min_focus: float) -> Array:
    """Number the large groups of ``chosen`` cells from 1, largest first; 0 elsewhere."""
    groups, sizes = _groups(chosen, areas)
    large = np.flatnonzero(sizes > min_focus)
    numbers = np.zeros(sizes.size, np.int32)
    numbers[large[np.argsort(-sizes[large], kind="stable")]] = np.arange(1, large.size + 1)
    return np.asarray(numbers[groups])


def focus_score(log_odds: Array, areas: Array, min_focus: float) -> float | None:
    """The highest threshold at which a focus exists; None if the image cannot hold one."""
    thresholds = np.unique(log_odds[~np.isnan(log_odds)])

    def has_no_focus(threshold: float) -> bool:
        return bool(_groups(log_odds >= threshold, areas)[1].max() <= min_focus)

    too_high = bisect_left(thresholds, True, key=has_no_focus)
    return float(thresholds[too_high - 1]) if too_high else None


def _groups(chosen: Array, areas: Array) -> tuple[Array, Array]:
    """Each cell's group, and each group's area. Group 0 is the cells that are not chosen."""
    groups, _ = ndimage.label(chosen, EIGHT_NEIGHBORS)
    return groups, np.bincount(groups[chosen], areas[chosen], minlength=1)
