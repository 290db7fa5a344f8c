"""Gaussian naive Bayes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.learning.checked_arrays import CheckedArrays, require
from napari_ocm_lbp.learning.pool import Pool

MOST_SAMPLES = 20_000
_LEAST_VARIANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Gaussians:
    """A mean and a variance for each class and column."""

    means: Array
    variances: Array

    @property
    def width(self) -> int:
        return len(self.means)

    def scores(self, points: Array) -> Array:
        points = points.astype(np.float64)
        constant = (self.means**2 / self.variances + np.log(self.variances)).sum(axis=1)
        linear = points @ (self.means / self.variances).T
        return np.asarray(linear - 0.5 * (points**2 @ (1 / self.variances).T + constant))


def train(pool: Pool, options: Mapping[str, float], seed: int) -> Gaussians:
    samples = pool.standardized(MOST_SAMPLES, seed)
    means, variances = [], []
    for label in range(len(pool.classes)):
        own = samples.labels == label
        points, weights = samples.points[own], samples.weights[own]
        means.append(np.average(points, axis=0, weights=weights))
        variances.append(np.average((points - means[-1]) ** 2, axis=0, weights=weights))
    # One sample's worth of the mean variance gives a width to a class with a single sample.
    counts = np.bincount(samples.labels)[:, None]
    blended = (counts * np.array(variances) + np.mean(variances, axis=0)) / (counts + 1)
    return Gaussians(np.array(means), np.maximum(blended, _LEAST_VARIANCE))


def load(arrays: CheckedArrays, columns: int, classes: int) -> Gaussians:
    variances = arrays.numbers("variances", classes, columns)
    require((variances > 1e-30).all(), "'variances' is not positive")
    return Gaussians(arrays.numbers("means", classes, columns), variances)
