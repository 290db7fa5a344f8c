"""Foci: the connected areas of likely tumor that are too large to be noise."""

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.endoscopy.union_find import root_of
from napari_ocm_lbp.jit import kernel


def find_foci(log_odds: Array, areas: Array, threshold: float, min_focus: float) -> Array:
    """Number the foci from 1, largest first; 0 elsewhere. Cells are 8-connected."""
    groups, _ = _join(log_odds, areas, threshold, np.inf)
    sizes = np.bincount(groups.ravel() + 1, areas.ravel())
    sizes[0] = 0
    large = np.flatnonzero(sizes > min_focus)
    numbers = np.zeros(sizes.size, np.int32)
    numbers[large[np.argsort(-sizes[large], kind="stable")]] = np.arange(1, large.size + 1)
    return np.asarray(numbers[groups + 1])


def focus_score(log_odds: Array, areas: Array, min_focus: float) -> float | None:
    """The highest threshold at which a focus exists; None if the image cannot hold one."""
    _, score = _join(log_odds, areas, -np.inf, min_focus)
    return None if np.isnan(score) else score


def _join(log_odds: Array, areas: Array, lowest: float, enough: float) -> tuple[Array, float]:
    values = log_odds.astype(np.float64).ravel()
    cells = np.flatnonzero(values >= lowest)
    cells = cells[np.argsort(-values[cells])]
    roots = np.full(log_odds.shape, -1, np.int64)
    last = _join_in_order(cells, areas.astype(np.float64).ravel(), float(enough), roots)
    return roots, float(values[last]) if last >= 0 else np.nan


@kernel
def _join_in_order(cells: Array, sizes: Array, enough: float, groups: Array) -> int:
    """Union-find. Returns the cell that makes a group larger than ``enough``, or -1."""
    height, width = groups.shape
    parents = groups.reshape(-1)
    for cell in cells:
        parents[cell] = cell
        row, column = cell // width, cell % width
        for y in range(max(0, row - 1), min(height, row + 2)):
            for x in range(max(0, column - 1), min(width, column + 2)):
                other = root_of(parents, y * width + x) if groups[y, x] >= 0 else cell
                if other != cell:
                    parents[other] = cell
                    sizes[cell] += sizes[other]
        if sizes[cell] > enough:
            return int(cell)
    for cell in cells:
        parents[cell] = root_of(parents, cell)
    return -1
