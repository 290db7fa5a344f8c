"""A neural network with one hidden layer, fitted by scikit-learn."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_ocm_lbp import progress
from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.learning.algorithms.linear import Linear
from napari_ocm_lbp.learning.checked_arrays import CheckedArrays
from napari_ocm_lbp.learning.pool import Pool, WeightedSamples

MOST_SAMPLES = 10_000
_BATCH = 128
_RATE = 0.003


@dataclass(frozen=True, eq=False)
class Perceptron:
    """Rectified hidden units, then one logit per class."""

    hidden_weights: Array
    hidden_biases: Array
    weights: Array
    biases: Array

    @property
    def width(self) -> int:
        return int(max(self.weights.shape))

    def scores(self, points: Array) -> Array:
        hidden = np.maximum(points @ self.hidden_weights + self.hidden_biases, 0)
        return np.asarray(hidden @ self.weights + self.biases)


def train(pool: Pool, options: Mapping[str, float], seed: int) -> Perceptron:
    return export(estimator(pool.standardized(MOST_SAMPLES, seed), options, seed))


def estimator(samples: WeightedSamples, options: Mapping[str, float], seed: int) -> Any:
    from sklearn.neural_network import MLPClassifier

    batch = min(_BATCH, len(samples.labels))
    network = MLPClassifier(
        (int(options["hidden"]),),
        alpha=options["penalty"],
        batch_size=batch,
        learning_rate_init=_RATE,
        # A generator, because a plain seed would repeat one shuffle in every epoch.
        random_state=np.random.RandomState(seed),
    )
    classes = np.unique(samples.labels)
    for epoch in progress.track(range(int(options["epochs"])), "Training the network"):
        network.partial_fit(samples.points, samples.labels, samples.weights, classes=classes)
        if len(network.loss_curve_) <= epoch:
            raise KeyboardInterrupt  # scikit-learn swallows Ctrl-C, and skips the epoch
    return network


def export(network: Any) -> Perceptron:
    first, second = network.coefs_
    output = Linear.of_logits(second, network.intercepts_[1])
    return Perceptron(first, network.intercepts_[0], output.weights, output.biases)


def load(arrays: CheckedArrays, columns: int, classes: int) -> Perceptron:
    first = arrays.numbers("hidden_weights", columns, None, dtype=np.float32)
    hidden = first.shape[1]
    output = Linear.load(arrays, hidden, classes)
    biases = arrays.numbers("hidden_biases", hidden, dtype=np.float32)
    return Perceptron(first, biases, output.weights, output.biases)
