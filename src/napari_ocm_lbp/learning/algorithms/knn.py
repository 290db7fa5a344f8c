"""Nearest neighbors, graded by the distance to each class."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.learning.checked_arrays import CheckedArrays, require
from napari_ocm_lbp.learning.pool import Pool
from napari_ocm_lbp.learning.scaling import squared_distances

MOST_SAMPLES = 5000
_LEAST_VOTES = 10
"""A class's votes do not shrink below this, or one stray sample would blur all the others."""


@dataclass(frozen=True, eq=False)
class Neighbors:
    """A class scores by how far one must go from a point to collect one whole vote for it.

    With equal classes and one neighbor, every sample is a whole vote. With k neighbors it takes
    (k + 1) / 2 samples, which for two classes is the majority of the nearest k. The samples of
    a larger class have smaller votes, so that its density gives it no edge.
    """

    samples: Array
    """Class by class."""
    counts: Array
    votes: Array

    @property
    def width(self) -> int:
        return len(self.samples) // 4

    def scores(self, points: Array) -> Array:
        stops = np.cumsum(self.counts)
        reaches = [
            _reach(squared_distances(points, self.samples[own]), self.votes[own])
            for own in map(slice, stops - self.counts, stops)
        ]
        return -np.column_stack(reaches).astype(np.float64)


def _reach(squares: Array, votes: Array) -> Array:
    """The distance at which the votes add up to 1, interpolated between two samples."""
    enough = min(len(votes), int(np.searchsorted(np.cumsum(np.sort(votes)), 1 - 1e-9)) + 1)
    if enough == 1:
        return np.asarray(np.sqrt(squares.min(axis=1)))
    rows = np.arange(len(squares))
    nearest = np.argpartition(squares, enough - 1, axis=1)[:, :enough]
    nearest = nearest[rows[:, None], squares[rows[:, None], nearest].argsort(axis=1)]
    collected = np.cumsum(votes[nearest], axis=1)
    last = np.minimum((collected < 1).sum(axis=1), enough - 1)
    near, far = np.sqrt(squares[rows, nearest[rows, [np.maximum(last - 1, 0), last]]])
    surplus = np.maximum(collected[rows, last] - 1, 0) / votes[nearest[rows, last]]
    return np.asarray(far - surplus * (far - near))


def train(pool: Pool, options: Mapping[str, float], seed: int) -> Neighbors:
    samples = pool.standardized(MOST_SAMPLES, seed)
    order = np.argsort(samples.labels, kind="stable")
    counts = np.bincount(samples.labels)
    class_votes = np.minimum(counts, max(counts.min(), _LEAST_VOTES))
    per_weight = class_votes / np.bincount(samples.labels, samples.weights)
    votes = samples.weights * per_weight[samples.labels] * 2 / (options["neighbors"] + 1)
    return Neighbors(samples.points[order], counts, votes[order])


def load(arrays: CheckedArrays, columns: int, classes: int) -> Neighbors:
    samples, counts = arrays.points_by_class("samples", columns, classes)
    votes = arrays.numbers("votes", len(samples))
    require((votes > 0).all(), "'votes' is not positive")
    return Neighbors(samples, counts, votes)
