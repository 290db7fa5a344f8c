"""Multinomial logistic regression, fitted by scikit-learn."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from napari_ocm_lbp.learning.methods.linear import Linear
from napari_ocm_lbp.learning.pool import Pool, Samples

CAP = 10_000

load = Linear.load


def train(pool: Pool, options: Mapping[str, float], seed: int) -> Linear:
    return export(estimator(pool.standardized(CAP, seed), options, seed))


def estimator(samples: Samples, options: Mapping[str, float], seed: int) -> Any:
    from sklearn.linear_model import LogisticRegression

    regression = LogisticRegression(tol=1e-3, max_iter=2000)
    # The cost multiplies the weights, as scikit-learn's own name for it changes between releases.
    weights = samples.weights * options["c"]
    return regression.fit(samples.points.astype(np.float64), samples.labels, weights)


def export(regression: Any) -> Linear:
    return Linear.of_logits(regression.coef_.T, regression.intercept_)


def seconds(samples: int, columns: int, classes: int, options: Mapping[str, float]) -> float:
    return 0.01 + 8e-9 * min(samples, CAP) * columns * (classes + 4)
