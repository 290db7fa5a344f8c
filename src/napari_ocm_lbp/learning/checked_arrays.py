"""Checks on arrays that come from a model file."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.learning.scaling import Scaling

_LARGEST = 1e30


def require(condition: object, problem: str) -> None:
    """Refuse the model unless ``condition`` holds."""
    if not condition:
        raise InputError(f"The model is damaged: {problem}.")


@dataclass(frozen=True)
class CheckedArrays:
    """Hands out arrays once they are checked. ``None`` in a shape is any length from 1."""

    arrays: Mapping[str, Array]

    def numbers(self, name: str, *shape: int | None, dtype: type = np.float64) -> Array:
        """Finite floats."""
        array = self._get(name, shape, "f")
        largest = float(np.abs(array).max(initial=0))
        require(largest < _LARGEST, f"'{name}' holds numbers that are not finite, or too large")
        return np.array(array, dtype, order="C")

    def indices(self, name: str, *shape: int | None, below: int, least: int = 0) -> Array:
        """Integers from ``least`` up to, but not including, ``below``."""
        array = self._get(name, shape, "iu")
        require(((array >= least) & (array < below)).all(), f"'{name}' is out of range")
        return np.array(array, np.int64, order="C")

    def scaling(self, width: int) -> Scaling:
        """The scaling of ``width`` columns."""
        rooted = self.indices("rooted", width, below=2).astype(bool)
        return Scaling(self.numbers("center", width), self.numbers("gain", width), rooted)

    def points_by_class(self, name: str, columns: int, classes: int) -> tuple[Array, Array]:
        """Points that are sorted by class, and how many each class has."""
        points = self.numbers(name, None, columns, dtype=np.float32)
        counts = self.indices("counts", classes, least=1, below=len(points))
        require(counts.sum() == len(points), f"'counts' does not match '{name}'")
        return points, counts

    def _get(self, name: str, shape: tuple[int | None, ...], kinds: str) -> Array:
        require(name in self.arrays, f"'{name}' is missing")
        array = np.asarray(self.arrays[name])
        require(array.dtype.kind in kinds, f"'{name}' has the type {array.dtype}")
        fits = array.ndim == len(shape) and all(
            length > 0 if wanted is None else length == wanted
            for length, wanted in zip(array.shape, shape, strict=True)
        )
        require(fits, f"'{name}' has the shape {array.shape}")
        return array
