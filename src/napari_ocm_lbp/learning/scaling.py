"""What every classifier sees: standardized columns, with square roots of the histograms."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp import workers
from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.learning.blas import one_thread

_CHUNK_VALUES = 400_000


def square_roots(features: Array, rooted: Array | None = None) -> Array:
    """In float32, with square roots in the ``rooted`` columns, or all. A sign is kept."""
    features = np.asarray(features, np.float32)
    if features.min(initial=0) >= 0:
        roots = np.sqrt(features)
    else:
        roots = np.copysign(np.sqrt(np.abs(features)), features)
    return roots if rooted is None or rooted.all() else np.where(rooted, roots, features)


def squared_distances(points: Array, others: Array) -> Array:
    """(points, others) Euclidean distances, squared, by one matrix product."""
    squares: Array = (-2 * points) @ others.T
    squares += np.einsum("ij,ij->i", points, points)[:, None]
    squares += np.einsum("ij,ij->i", others, others)
    return np.maximum(squares, 0, out=squares)


@dataclass(frozen=True, eq=False)
class Scaling:
    """Standardizes transformed features. A column that was constant in training has gain 0."""

    center: Array
    gain: Array
    rooted: Array
    """Which columns are square roots."""

    @classmethod
    def of(cls, center: Array, variance: Array, rooted: Array) -> "Scaling":
        """The scaling for columns of this mean and variance."""
        spread = np.sqrt(variance)
        varies = spread > 1e-6 * np.abs(center)  # beyond the rounding of float32
        return cls(center, np.divide(1, spread, out=np.zeros_like(spread), where=varies), rooted)

    def __call__(self, transformed: Array) -> Array:
        points: Array = transformed - self.center.astype(np.float32)
        points *= self.gain.astype(np.float32)
        return points

    def to_arrays(self) -> dict[str, Array]:
        return {"center": self.center, "gain": self.gain, "rooted": self.rooted.astype(np.int8)}

    def map_rows(
        self,
        function: Callable[[Array], Array],
        features: Array,
        columns: Array,
        out: Array,
        width: int = 1,
    ) -> Array:
        """Fill ``out`` with ``function`` of the standardized ``columns``, a chunk at a time.

        ``width`` is how many numbers ``function`` holds for each row.
        """
        if features.ndim != 2 or features.shape[1] <= columns.max():
            raise InputError(
                f"The model needs rows of at least {columns.max() + 1} features, "
                f"but was given an array of shape {features.shape}."
            )
        step = max(64, _CHUNK_VALUES // max(width, len(columns)))
        whole = np.array_equal(columns, np.arange(features.shape[1]))

        def fill(start: int) -> None:
            chunk = features[start : start + step]
            chunk = chunk if whole else chunk.take(columns, axis=1)
            out[start : start + step] = function(self(square_roots(chunk, self.rooted)))

        with one_thread():
            list(workers.map_on_threads(fill, range(0, len(features), step)))
        return out


def moved_columns(old: Array, new: Array) -> Array:
    """Check that ``new`` gives one position for each of the ``old`` columns."""
    new = np.array(new, np.intp)
    if new.shape != old.shape or new.min() < 0:
        raise ValueError(f"Expected the new positions of {len(old)} columns, not {new}.")
    return new
