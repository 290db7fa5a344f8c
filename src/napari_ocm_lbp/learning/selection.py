"""Ranks columns by what they tell about the class."""

from collections.abc import Sequence

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.learning.cuts import discretized_gain
from napari_ocm_lbp.learning.pool import Pool

MOST_SAMPLES = 5000


def information_gain(batches: Sequence[Batch], class_count: int, seed: int = 0) -> Array:
    """Each column's gain in bits, with all classes equally likely."""
    return _gains(Pool.of(batches, class_count), seed)


def best_columns(pool: Pool, count: int, seed: int) -> Array:
    """The positions in the pool, ascending, of the ``count`` columns with the highest gain.

    Few samples leave many gains at 0; the spread of the class means decides among equals.
    """
    spread = pool.scaling(pool.means).var(axis=0)
    return np.sort(np.lexsort((-spread, -_gains(pool, seed).round(9)))[:count])


def _gains(pool: Pool, seed: int) -> Array:
    samples = pool.draw(MOST_SAMPLES, seed)
    labels, weights, classes = samples.labels, samples.weights, len(pool.classes)
    return np.array(
        [
            discretized_gain(values, values.argsort(), labels, weights, classes)
            for values in np.ascontiguousarray(samples.points.T)
        ]
    )
