"""A fitted classifier: plain arrays that predict without the library that fitted them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.learning.checked_arrays import CheckedArrays, require
from napari_ocm_lbp.learning.scaling import Scaling, moved_columns
from napari_ocm_lbp.learning.table import Scorer, classifier_named
from napari_ocm_lbp.learning.temperature import log_softmax


@dataclass(frozen=True, eq=False)
class Classifier:
    """Turns features into the probabilities of classes."""

    name: str
    columns: Array
    """The input columns that it reads."""
    class_count: int
    classes: Array
    """The classes that had samples, ascending."""
    scaling: Scaling
    scorer: Scorer
    temperature: float = 1.0

    def log_probabilities(self, features: Array) -> Array:
        """(rows, class_count) from raw features; -inf for a class that had no samples."""

        def of_points(points: Array) -> Array:
            result = np.full((len(points), self.class_count), -np.inf)
            scores = np.asarray(self.scorer.scores(points), np.float64)
            result[:, self.classes] = log_softmax(scores / self.temperature)
            return result

        out = np.empty((len(features), self.class_count))
        return self.scaling.map_rows(of_points, features, self.columns, out, self.scorer.width)

    def reading(self, columns: Array) -> "Classifier":
        """The same classifier for inputs that hold ``self.columns[i]`` at ``columns[i]``."""
        return replace(self, columns=moved_columns(self.columns, columns))

    def to_arrays(self) -> dict[str, Array]:
        """Everything but the name, as numeric arrays."""
        return {
            "columns": self.columns,
            "classes": self.classes,
            "temperature": np.array([self.temperature]),
            **self.scaling.to_arrays(),
            **vars(self.scorer),
        }

    @classmethod
    def from_arrays(
        cls, name: str, stored: Mapping[str, Array], column_count: int, class_count: int
    ) -> "Classifier":
        """Undo ``to_arrays``. Damaged arrays raise ``InputError``."""
        algorithm, arrays = classifier_named(name).algorithm, CheckedArrays(stored)
        columns = arrays.indices("columns", None, below=column_count)
        classes = arrays.indices("classes", None, below=class_count)
        require(len(classes) > 1 and (np.diff(classes) > 0).all(), "'classes' is not a rising list")
        temperature = float(arrays.numbers("temperature", 1)[0])
        require(temperature > 1e-30, "'temperature' is not positive")
        scaling = arrays.scaling(len(columns))
        scorer = algorithm.load(arrays, len(columns), len(classes))
        return cls(name, columns, class_count, classes, scaling, scorer, temperature)
