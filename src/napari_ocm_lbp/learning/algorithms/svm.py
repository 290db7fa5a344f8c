"""A support vector machine with a Gaussian kernel, fitted by scikit-learn."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_ocm_lbp import progress
from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.learning.checked_arrays import CheckedArrays, require
from napari_ocm_lbp.learning.pool import Pool, WeightedSamples
from napari_ocm_lbp.learning.scaling import squared_distances

MOST_SAMPLES = 4000


@dataclass(frozen=True, eq=False)
class _Gaussian:
    """The kernel as one matrix product, which is several times quicker than LIBSVM's own."""

    gamma: float
    points: Array | None = None
    """Those of the training, which scikit-learn does not keep for a kernel of ours."""

    def __call__(self, first: Array, second: Array) -> Array:
        kernel = squared_distances(first, second)
        kernel *= -self.gamma
        np.exp(np.maximum(kernel, -60, out=kernel), out=kernel)  # denormal numbers are slow
        return kernel


@dataclass(frozen=True, eq=False)
class Machine:
    """One duel for each pair of classes, in LIBSVM's layout."""

    vectors: Array
    """The support vectors, class by class."""
    counts: Array
    coefficients: Array
    """(classes - 1, vectors): a vector's weight in its duel with each other class."""
    biases: Array
    """For each pair i < j; a positive margin is a win for i."""
    gamma: Array

    @property
    def width(self) -> int:
        return max(len(self.vectors) // 4, len(self.counts) ** 2)

    def scores(self, points: Array) -> Array:
        """Each class's margin in its worst duel; the class with the most wins comes first."""
        margins = self.margins(points)
        winners = (margins > 0).sum(axis=2).argmax(axis=1)
        classes = np.arange(len(self.counts))
        margins[:, classes, classes] = np.inf
        scores: Array = margins.min(axis=2)
        # Where the wins go in a circle, the vote may pick a class whose worst duel is not the best.
        circular = np.flatnonzero(scores.argmax(axis=1) != winners)
        scores[circular, winners[circular]] = scores[circular].max(axis=1) + 1e-3
        return scores

    def margins(self, points: Array) -> Array:
        """(points, classes, classes): by how much the first class beats the second."""
        kernel = _Gaussian(float(self.gamma[0]))(points, self.vectors)
        classes, stops = len(self.counts), np.cumsum(self.counts)
        parts = np.empty((len(points), classes, classes - 1))
        for label, own in enumerate(map(slice, stops - self.counts, stops)):
            parts[:, label] = kernel[:, own] @ self.coefficients[:, own].T
        first, second = np.triu_indices(classes, 1)
        duels = parts[:, first, second - 1] + parts[:, second, first] + self.biases
        margins = np.zeros((len(points), classes, classes))
        margins[:, first, second], margins[:, second, first] = duels, -duels
        return margins


def train(pool: Pool, options: Mapping[str, float], seed: int) -> Machine:
    return export(estimator(pool.standardized(MOST_SAMPLES, seed), options, seed))


def estimator(samples: WeightedSamples, options: Mapping[str, float], seed: int) -> Any:
    from sklearn.svm import SVC

    kernel = _Gaussian(options["gamma"] / samples.points.shape[1], samples.points)
    machine = SVC(C=options["c"], kernel=kernel)
    progress.advance("Fitting the support vectors", 0, 1)
    machine.fit(samples.points, samples.labels, samples.weights)
    progress.advance("Fitting the support vectors", 1, 1)
    return machine


def export(machine: Any) -> Machine:
    sign = -1 if len(machine.classes_) == 2 else 1  # scikit-learn flips LIBSVM's sign for two
    return Machine(
        machine.kernel.points[machine.support_].astype(np.float32),
        machine.n_support_.astype(np.int64),
        np.ascontiguousarray(sign * machine.dual_coef_, np.float32),
        sign * machine.intercept_,
        np.array([machine.kernel.gamma]),
    )


def load(arrays: CheckedArrays, columns: int, classes: int) -> Machine:
    vectors, counts = arrays.points_by_class("vectors", columns, classes)
    gamma = arrays.numbers("gamma", 1)
    require(gamma[0] > 0, "'gamma' is not positive")
    return Machine(
        vectors,
        counts,
        arrays.numbers("coefficients", classes - 1, len(vectors), dtype=np.float32),
        arrays.numbers("biases", classes * (classes - 1) // 2),
        gamma,
    )
