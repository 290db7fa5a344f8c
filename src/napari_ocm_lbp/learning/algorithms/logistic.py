"""Multinomial logistic regression, fitted by scikit-learn."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from napari_ocm_lbp.learning.algorithms.linear import Linear
from napari_ocm_lbp.learning.pool import Pool, WeightedSamples

MOST_SAMPLES = 10_000

load = Linear.load


def train(pool: Pool, options: Mapping[str, float], seed: int) -> Linear:
    return export(estimator(pool.standardized(MOST_SAMPLES, seed), options, seed))


def estimator(samples: WeightedSamples, options: Mapping[str, float], seed: int) -> Any:
    from sklearn.linear_model import LogisticRegression

    regression = LogisticRegression(tol=1e-3, max_iter=2000)
    # The cost multiplies the weights, as scikit-learn's own name for it changes between releases.
    weights = samples.weights * options["c"]
    return regression.fit(samples.points.astype(np.float64), samples.labels, weights)


def export(regression: Any) -> Linear:
    return Linear.of_logits(regression.coef_.T, regression.intercept_)
