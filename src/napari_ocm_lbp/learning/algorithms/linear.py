"""The scorer of the linear classifiers."""

from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.learning.checked_arrays import CheckedArrays


@dataclass(frozen=True, eq=False)
class Linear:
    """One weighted sum of the columns per class."""

    weights: Array
    biases: Array

    @property
    def width(self) -> int:
        return len(self.biases)

    def scores(self, points: Array) -> Array:
        return np.asarray(points @ self.weights + self.biases)

    @classmethod
    def load(cls, arrays: CheckedArrays, columns: int, classes: int) -> "Linear":
        return cls(arrays.numbers("weights", columns, classes), arrays.numbers("biases", classes))

    @classmethod
    def of_logits(cls, weights: Array, biases: Array) -> "Linear":
        """From scikit-learn's last layer, where two classes share one logit."""
        if len(biases) == 1:
            halves = np.array([-0.5, 0.5])
            weights, biases = weights * halves, biases * halves
        return cls(np.ascontiguousarray(weights, np.float64), biases.astype(np.float64))
