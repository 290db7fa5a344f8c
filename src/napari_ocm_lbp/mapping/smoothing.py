"""Smooth a map along its image's edges, and let strokes correct it.

Arrays here are (classes, rows, cols), so that sums over the classes run along whole rows.
"""

from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.jit import kernel

_REACH = 16.0
"""In cells, across flat tissue."""
_EDGE_LENGTH = 8.0
"""An edge of the image's usual strength counts as so many cells of distance."""
_COUPLING = 3.0
"""The log-odds that a class gains in a cell whose neighbors all have it."""
_ROUNDS = 3

_CORRECTION_REACH = 24.0
_CORRECTION_EDGE_LENGTH = 2.0
_CORRECTION_LEAD = 2.0
"""A correction raises its class until that leads by so much under the stroke."""
_STRAY_CELLS = 4.0
"""A correction of so few cells has half its effect, so that a slip of the brush stays local."""
_PAINTED_LEAD = 12.0


@dataclass(frozen=True, eq=False)
class Neighborhood:
    """Weights that fall exponentially with distance, in which an edge is a detour.

    This is the recursive domain transform of Gastal and Oliveira (2011). Its cost does not depend
    on its reach.
    """

    down: Array
    """(rows - 1, cols): the share that passes between a cell and the one below it."""
    across: Array
    """(cols - 1, rows): the same to the right, transposed."""

    @classmethod
    def of(cls, edges: tuple[Array, Array], reach: float, edge_length: float) -> "Neighborhood":
        down, across = (np.exp(-(1 + edge_length * each) / np.float32(reach)) for each in edges)
        return cls(down, np.ascontiguousarray(across.T))

    def sums(self, values: Array) -> Array:
        """Each cell's weighted sum, over the paths that turn once."""
        sums = np.empty(values.shape, np.float32)
        for plane, total in zip(values.astype(np.float32, copy=False), sums, strict=True):
            total[:] = self._across(_sum_along(plane, self.down))
            total += _sum_along(self._across(plane), self.down)
        return sums / 2

    def _across(self, plane: Array) -> Array:
        return np.ascontiguousarray(_sum_along(plane.T, self.across).T)


def smooth(
    scores: Array,
    edges: tuple[Array, Array],
    smoothing: float,
    zoom: float = 1.0,
    painted: Array | None = None,
) -> Array:
    """Scores in which neighbors agree: mean-field inference in a Potts model.

    ``smoothing`` runs from 0, for none. Up to 1, it couples neighbors ever more strongly; beyond,
    a cell's own evidence gives way to its neighborhood's. ``zoom`` is the size of these cells over
    those of training. ``painted`` has each cell's class, or -1; such cells keep it.
    """
    near = Neighborhood.of(edges, _REACH * max(1, smoothing - 2) / zoom, _EDGE_LENGTH)
    total = near.sums(np.ones((1, *scores.shape[1:])))
    if (share := min(1.0, (smoothing - 1) / 2)) > 0:
        scores = (1 - share) * scores + share * near.sums(scores) / total
    if painted is not None:
        scores = _pinned(scores, painted)
    smoothed, coupling = scores, _COUPLING * min(1.0, smoothing) / total
    for _ in range(_ROUNDS if smoothing else 0):
        smoothed = scores + coupling * near.sums(softmax(smoothed))
    return smoothed


def spread_corrections(
    scores: Array, labels: Array, painted: Array, edges: tuple[Array, Array], zoom: float = 1.0
) -> Array:
    """Raise a painted class around the strokes that contradict the map's ``labels``.

    It is raised by what the stroked cells lack, so tissue that speaks more clearly against it keeps
    its class. The rise stays in the area that was mapped wrongly, and fades with distance, across
    edges, and toward strokes that confirm the map.
    """
    borders = labels[1:] != labels[:-1], labels[:, 1:] != labels[:, :-1]
    down, across = (np.where(*pair) for pair in zip(borders, (np.inf,) * 2, edges, strict=True))
    near = Neighborhood.of((down, across), _CORRECTION_REACH / zoom, _CORRECTION_EDGE_LENGTH)
    is_wrong, best = (painted >= 0) & (painted != labels), scores.max(axis=0)
    strokes = near.sums((painted >= 0)[None])[0] + _STRAY_CELLS / zoom**2
    raised = scores.copy()
    for label in np.unique(painted[is_wrong]):
        lacking = (best - scores[label] + _CORRECTION_LEAD) * (is_wrong & (painted == label))
        raised[label] += near.sums(lacking[None])[0] / strokes
    return raised


def softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=0))
    odds /= odds.sum(axis=0)
    return np.asarray(odds)


def _pinned(scores: Array, painted: Array) -> Array:
    rows, columns = np.nonzero(painted >= 0)
    pinned = scores.copy()
    pinned[painted[rows, columns], rows, columns] = scores[:, rows, columns].max(0) + _PAINTED_LEAD
    return pinned


def _sum_along(values: Array, passes: Array) -> Array:
    """Down and up the columns: each value, times all the shares on its way."""
    values = np.ascontiguousarray(values)
    sums = values.copy()
    _add_along(values, passes, np.zeros(values.shape[1], np.float32), sums)
    return sums


@kernel
def _add_along(values: Array, passes: Array, below: Array, sums: Array) -> None:
    for y in range(1, len(values)):
        for x in range(values.shape[1]):
            sums[y, x] += passes[y - 1, x] * sums[y - 1, x]
    for y in range(len(values) - 2, -1, -1):
        for x in range(values.shape[1]):
            below[x] = passes[y, x] * (below[x] + values[y + 1, x])
            sums[y, x] += below[x]
