"""The class means and information gain of every column, for Wan's Fig. 13."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.texture.operators import Features, columns_of


@dataclass(frozen=True, eq=False)
class Selection:
    """Over the whole study. It describes the final model: each fold selects for itself."""

    features: Features
    means: Array
    """(classes, columns); NaN for a class without samples."""
    gains: Array
    """In bits."""
    selected: Array
    """Whether the model reads each column."""

    @classmethod
    def of(
        cls, model: Model, features: Features, batches: Sequence[Batch], seed: int
    ) -> "Selection":
        """For a model that still reads the columns of ``batches``, among which are ``features``."""
        from napari_ocm_lbp.learning.selection import information_gain  # loads Numba

        columns, count = columns_of(features, model.extraction.features), len(model.classes)
        members = [batch.labels == np.arange(count)[:, None] for batch in batches]
        sums = np.sum([m @ b.features for m, b in zip(members, batches, strict=True)], axis=0)
        sizes = np.sum([m.sum(axis=1) for m in members], axis=0)
        means = sums[:, columns] / np.where(sizes > 0, sizes, np.nan)[:, None]
        gains = information_gain(batches, count, seed)[columns]
        return cls(features, means, gains, np.isin(columns, model.classifier.columns))
