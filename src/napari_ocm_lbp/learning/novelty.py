"""Novelty detection: how far features lie from everything seen in training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.learning.algorithms.lda import shrunk_covariance
from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.learning.blas import one_thread
from napari_ocm_lbp.learning.checked_arrays import CheckedArrays
from napari_ocm_lbp.learning.pool import Pool
from napari_ocm_lbp.learning.scaling import Scaling, moved_columns, squared_distances
from napari_ocm_lbp.properties import cached_property

_SHRINKAGE = 0.2


@dataclass(frozen=True, eq=False)
class NoveltyDetector:
    """The shrunk Mahalanobis distance to the nearest class, or to a blend of it with another.

    A window across the border of two known tissues is such a blend, and is not unfamiliar.
    """

    columns: Array
    scaling: Scaling
    whitening: Array
    means: Array
    """Of the classes, whitened."""

    @classmethod
    def fit(
        cls,
        batches: Sequence[Batch],
        class_count: int,
        columns: Sequence[int] | Array | None = None,
    ) -> "NoveltyDetector":
        """Fit from the batches' summaries. One class is enough."""
        with one_thread():
            pool = Pool.of(batches, class_count, columns)
            whitening = np.linalg.inv(np.linalg.cholesky(shrunk_covariance(pool, _SHRINKAGE))).T
            # A pattern that training never showed is a sign of the unfamiliar, so it must count.
            gain = pool.scaling.gain
            usual = np.median(gain[gain > 0]) if gain.any() else 1.0
            scaling = replace(pool.scaling, gain=np.where(gain > 0, gain, usual))
            means = scaling(pool.means) @ whitening
        whitening = np.ascontiguousarray(whitening, np.float32)
        return cls(pool.columns, scaling, whitening, means.astype(np.float32))

    def distance(self, features: Array) -> Array:
        """One distance for each row of raw features."""

        def of_points(points: Array) -> Array:
            squares = squared_distances(points @ self.whitening, self.means)
            nearest, spans = (
                squares.min(axis=1, keepdims=True),
                self._between[squares.argmin(axis=1)],
            )
            # By the law of cosines: how far along each line from the nearest class a point lies.
            along = np.maximum(nearest - squares + spans, 0) / (2 * np.sqrt(spans) + 1e-6)
            return np.asarray(np.sqrt(np.maximum(nearest[:, 0] - along.max(axis=1) ** 2, 0)))

        out = np.empty(len(features))
        return self.scaling.map_rows(of_points, features, self.columns, out, len(self.means))

    @cached_property
    def _between(self) -> Array:
        """The squared distances between the classes."""
        return np.array([((self.means - mean) ** 2).sum(axis=1) for mean in self.means])

    def whitened(self, features: Array) -> Array:
        """Rows of raw features, in the space where ``distance`` is measured."""
        out = np.empty((len(features), len(self.columns)))
        return self.scaling.map_rows(lambda p: p @ self.whitening, features, self.columns, out)

    def reading(self, columns: Array) -> "NoveltyDetector":
        """The same distance for inputs that hold ``self.columns[i]`` at ``columns[i]``."""
        return replace(self, columns=moved_columns(self.columns, columns))

    def to_arrays(self) -> dict[str, Array]:
        """Everything, as numeric arrays."""
        arrays = {"columns": self.columns, "whitening": self.whitening, "means": self.means}
        return arrays | self.scaling.to_arrays()

    @classmethod
    def from_arrays(cls, stored: Mapping[str, Array], column_count: int) -> "NoveltyDetector":
        """Undo ``to_arrays``. Damaged arrays raise ``InputError``."""
        arrays = CheckedArrays(stored)
        columns = arrays.indices("columns", None, below=column_count)
        width = len(columns)
        return cls(
            columns,
            arrays.scaling(width),
            arrays.numbers("whitening", width, width, dtype=np.float32),
            arrays.numbers("means", None, width, dtype=np.float32),
        )
