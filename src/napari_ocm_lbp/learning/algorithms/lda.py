"""Linear discriminant analysis, shrunk toward the identity and fitted from summaries."""

from collections.abc import Mapping

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.learning.algorithms.linear import Linear
from napari_ocm_lbp.learning.pool import Pool

_LEAST_VARIANCE = 1e-4

load = Linear.load


def shrunk_covariance(pool: Pool, shrinkage: float) -> Array:
    """The standardized covariance within classes, mixed with a sphere of the same size."""
    covariance = pool.within * np.outer(pool.scaling.gain, pool.scaling.gain)
    varying = max(1, int(np.count_nonzero(pool.scaling.gain)))
    sphere = max(covariance.trace() / varying, _LEAST_VARIANCE)
    return np.asarray((1 - shrinkage) * covariance + shrinkage * sphere * np.eye(len(covariance)))


def train(pool: Pool, options: Mapping[str, float], seed: int) -> Linear:
    means = pool.scaling(pool.means).T
    weights = np.linalg.solve(shrunk_covariance(pool, options["shrinkage"]), means)
    return Linear(weights, -0.5 * (means * weights).sum(axis=0))
