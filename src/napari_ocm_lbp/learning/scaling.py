"""What every classifier sees: the square roots of the histograms, standardized."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp import workers
from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.learning.blas import one_thread

_CHUNK_VALUES = 400_000


def square_roots(features: Array) -> Array:
    """Square roots in float32. A negative feature keeps its sign."""
    features = np.asarray(features, np.float32)
    if features.min(initial=0) >= 0:
        return np.sqrt(features)
    return np.asarray(np.copysign(np.sqrt(np.abs(features)), features))


@dataclass(frozen=True, eq=False)
class Scaling:
    """Standardizes square roots. A column that was constant in training has gain 0."""

    center: Array
    gain: Array

    @classmethod
    def of(cls, center: Array, variance: Array) -> "Scaling":
        """The scaling for columns of this mean and variance."""
        spread = np.sqrt(variance)
        varies = spread > 1e-6 * np.abs(center)  # beyond the rounding of float32
        return cls(center, np.divide(1, spread, out=np.zeros_like(spread), where=varies))

    def __call__(self, roots: Array) -> Array:
        points: Array = roots - self.center.astype(np.float32)
        points *= self.gain.astype(np.float32)
        return points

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
            out[start : start + step] = function(self(square_roots(chunk)))

        with one_thread():
            list(workers.map_on_threads(fill, range(0, len(features), step)))
        return out


def moved_columns(old: Array, new: Array) -> Array:
    """Check that ``new`` gives one position for each of the ``old`` columns."""
    new = np.array(new, np.intp)
    if new.shape != old.shape or new.min() < 0:
        raise ValueError(f"Expected the new positions of {len(old)} columns, not {new}.")
    return new
