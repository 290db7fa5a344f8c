"""Foci: the connected areas of likely tumor that are too large to be noise."""

import numpy as np
from scipy import ndimage, sparse

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.jit import kernel, subroutine
from napari_ocm_lbp.properties import cached_property

EIGHT_NEIGHBORS = np.ones((3, 3), bool)


def find_foci(chosen: Array, areas: Array, min_focus: float) -> Array:
    """Number the large groups of ``chosen`` cells from 1, largest first; 0 elsewhere."""
    groups, _ = ndimage.label(chosen, EIGHT_NEIGHBORS)
    sizes = np.bincount(groups[chosen], areas[chosen], minlength=1)
    large = np.flatnonzero(sizes > min_focus)
    numbers = np.zeros(sizes.size, np.int32)
    numbers[large[np.argsort(-sizes[large], kind="stable")]] = np.arange(1, large.size + 1)
    return np.asarray(numbers[groups])


def focus_score(log_odds: Array, areas: Array, min_focus: float) -> float | None:
    """The highest threshold at which a focus exists; None if the image cannot hold one."""
    values = log_odds.ravel()
    known = np.flatnonzero(~np.isnan(values))
    order = known[np.argsort(-values[known])]
    parents, sizes = np.full(values.size, -1), areas.astype(np.float64).ravel()
    height, width = log_odds.shape
    last = _flood(order, height, width, parents, sizes, float(min_focus))
    return None if last < 0 else float(values[order[last]])


@kernel
def _flood(
    order: Array, height: int, width: int, parents: Array, sizes: Array, min_focus: float
) -> int:
    """Add cells in ``order``, and return the place of the first that completes a focus, or -1.

    ``parents`` is a union-find forest, with -1 for a cell that has not been added.
    """
    for at in range(order.size):
        cell = order[at]
        parents[cell] = cell
        y, x = cell // width, cell % width
        for row in range(max(0, y - 1), min(height, y + 2)):
            for column in range(max(0, x - 1), min(width, x + 2)):
                near = row * width + column
                root = cell if parents[near] < 0 else _root(parents, near)
                if root != cell:
                    parents[root] = cell
                    sizes[cell] += sizes[root]
        if sizes[cell] > min_focus:
            return at
    return -1


@subroutine
def _root(parents: Array, cell: int) -> int:
    while parents[cell] != cell:
        parents[cell] = parents[parents[cell]]
        cell = parents[cell]
    return cell


class Components:
    """The connected parts of a mask that comes slice by slice, and that hold a seed."""

    def __init__(self, structure: Array) -> None:
        self._structure = structure
        self._firsts = [0]
        self._sizes: list[Array] = []
        self._seeded: list[Array] = []
        self._links = [np.zeros((2, 0), np.intp)]
        self._previous: Array | None = None

    def add(self, mask: Array, seeds: Array, sizes: Array) -> None:
        local, count = ndimage.label(mask, self._structure)
        parts = local.astype(np.intp) - 1 + self._firsts[-1]
        self._sizes.append(np.bincount(local[mask] - 1, sizes[mask], count))
        self._seeded.append(np.unique(parts[mask & seeds]))
        if self._previous is not None:
            both = mask & (self._previous >= 0)
            pairs = np.unique(self._previous[both] << 32 | parts[both])
            self._links.append(np.stack(np.divmod(pairs, 1 << 32)))
        self._firsts.append(self._firsts[-1] + count)
        self._previous = np.where(mask, parts, -1)

    @property
    def count(self) -> int:
        return int(self._numbers.max(initial=0))

    def numbers(self, index: int, mask: Array) -> Array:
        """For the mask that was added at ``index``: each cell's component, largest first."""
        own = self._numbers[self._firsts[index] : self._firsts[index + 1]]
        return np.asarray(np.append(0, own)[ndimage.label(mask, self._structure)[0]], np.int32)

    def indices_of_larger(self, size: float) -> set[int]:
        """Of the masks that hold a part of a component above this size."""
        joined, sizes = self._joined
        indices = np.repeat(np.arange(len(self._sizes)), np.diff(self._firsts))
        return set(indices[(sizes[joined] > size) & (self._numbers > 0)].tolist())

    @cached_property
    def _joined(self) -> tuple[Array, Array]:
        """Each part's component, and each component's size."""
        links, parts = np.concatenate(self._links, axis=1), self._firsts[-1]
        graph = sparse.coo_array((np.ones(links.shape[1]), tuple(links)), shape=(parts, parts))
        count, joined = sparse.csgraph.connected_components(graph, directed=False)
        return joined, np.bincount(joined, np.concatenate(self._sizes), count)

    @cached_property
    def _numbers(self) -> Array:
        joined, sizes = self._joined
        kept = np.unique(joined[np.concatenate(self._seeded)])
        numbers = np.zeros(len(sizes), np.int32)
        numbers[kept[np.argsort(-sizes[kept], kind="stable")]] = np.arange(1, len(kept) + 1)
        return np.asarray(numbers[joined])
