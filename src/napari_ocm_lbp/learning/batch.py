"""Training samples, and the statistics that stand in for them in linear fits."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.learning.blas import one_thread
from napari_ocm_lbp.learning.scaling import square_roots
from napari_ocm_lbp.properties import cached_property


@dataclass(frozen=True, eq=False)
class ClassStatistics:
    """The samples of one class in one batch, where they outnumber the columns."""

    rows: Array
    covariance: Array
    """float32, like the product that ``Pool.within`` adds it to."""


@dataclass(frozen=True, eq=False)
class BatchSummary:
    """A batch as weighted points: one at the mean of each large class, and one per other sample.

    A covariance is kept only where it is smaller than the samples that it replaces.
    """

    points: Array
    labels: Array
    weights: Array
    statistics: Mapping[int, ClassStatistics]
    """By the index of their point."""


@dataclass(frozen=True, eq=False)
class Batch:
    """One image's, or one specimen's, training samples. Its arrays must not change."""

    features: Array
    """(samples, columns) raw features."""
    labels: Array
    """Class indices from 0."""
    specimen: str
    weights: Array | None = None
    """A sample of weight 0 is left out."""
    rooted: Array | None = None
    """Which columns are histograms, whose square roots are taken; by default all."""

    @cached_property
    def summary(self) -> BatchSummary:
        """What linear fits need of the transformed features, computed once."""
        labels, weights = np.asarray(self.labels, np.intp), self.sample_weights()
        self._check(labels, weights)
        single = weights > 0
        summarized = np.flatnonzero(np.bincount(labels[single]) > max(self.features.shape[1], 1))
        means, totals, statistics = [], [], {}
        for index, label in enumerate(summarized):
            rows = np.flatnonzero(single & (labels == label))
            single[rows] = False
            totals.append(weights[rows].sum())
            mean, covariance = _moments(self.transformed(rows), weights[rows] / totals[-1])
            means.append(mean)
            statistics[index] = ClassStatistics(rows.astype(np.int32), covariance)
        return BatchSummary(
            np.vstack([*means, self.transformed(single)], dtype=np.float32),
            np.concatenate([summarized, labels[single]]),
            np.concatenate([totals, weights[single]]),
            statistics,
        )

    def transformed(self, rows: Array) -> Array:
        """Some samples' features, as classifiers see them before standardizing."""
        return square_roots(self.features[rows], self.rooted)

    def sample_weights(self) -> Array:
        """The weights, which are 1 where none were given."""
        if self.weights is None:
            return np.broadcast_to(1.0, len(self.labels))
        return np.asarray(self.weights, np.float64)

    def _check(self, labels: Array, weights: Array) -> None:
        if self.features.ndim != 2 or not labels.shape == weights.shape == self.features.shape[:1]:
            problem = "each sample needs one row of features, one class and one weight"
        elif not np.isfinite(self.features).all():
            problem = "some features are not finite"
        elif (labels < 0).any():
            problem = "a class index is negative"
        elif not (np.isfinite(weights) & (weights >= 0)).all():
            problem = "weights must be finite, and 0 or more"
        else:
            return
        raise InputError(f"Specimen {self.specimen}: {problem}.")


@one_thread()
def _moments(points: Array, shares: Array) -> tuple[Array, Array]:
    """The weighted mean and covariance."""
    points = points.astype(np.float64)
    mean = shares @ points
    points -= mean
    points *= np.sqrt(shares)[:, None]
    return mean, (points.T @ points).astype(np.float32)
