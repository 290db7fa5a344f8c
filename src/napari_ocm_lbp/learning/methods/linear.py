"""The scorer of the linear classifiers."""

from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.learning.stored import Stored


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
    def load(cls, stored: Stored, columns: int, classes: int) -> "Linear":
        return cls(stored.numbers("weights", columns, classes), stored.numbers("biases", classes))
