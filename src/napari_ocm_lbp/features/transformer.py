"""Texture features as a step of a scikit-learn pipeline."""

from collections.abc import Iterable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.features.describing import describe
from napari_ocm_lbp.features.family import column_count, column_names
from napari_ocm_lbp.features.feature_text import parse_features
from napari_ocm_lbp.workers import computing_on, map_on_threads


class TextureFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turn images into feature vectors, one row each. It learns nothing from the data.

    Parameters
    ----------
    features : str
        Presets and operators joined with ``+``.
    threads : int, optional
        By default, one for each core.

    Examples
    --------
    >>> TextureFeatures("mlbp").fit_transform([np.zeros((40, 40)), np.zeros((50, 60, 3))]).shape
    (2, 40)
    """

    def __init__(self, features: str = "integrated", threads: int | None = None) -> None:
        self.features = features
        self.threads = threads

    def fit(self, X: Iterable[Any], y: Any = None) -> Self:  # noqa: N803
        """Check the feature text."""
        parse_features(self.features)
        return self

    def transform(self, X: Iterable[Any]) -> Array:  # noqa: N803
        """Describe a list of images of any sizes, or an array with an image in each row."""
        with computing_on(self.threads):
            vectors = list(map_on_threads(partial(describe, features=self.features), list(X)))
        return np.reshape(vectors, (len(vectors), column_count(parse_features(self.features))))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The columns' names, such as ``lbp(8,2)[0]``."""
        return np.array(column_names(parse_features(self.features)), object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        return tags
