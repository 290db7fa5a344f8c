from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.covariance import shrunk_covariance

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.learning.novelty import NoveltyDetector

from .clouds import clouds, stacked


def test_is_the_shrunk_mahalanobis_distance_to_a_blend_of_the_nearest_class_and_another():
    features, labels = stacked(clouds(look=1))
    roots = np.sqrt(features, dtype=float)
    points = roots / roots.std(axis=0)
    means = np.array([points[labels == label].mean(axis=0) for label in range(3)])
    inverse = np.linalg.inv(shrunk_covariance(np.cov((points - means[labels]).T, ddof=0), 0.2))
    new = stacked(clouds((9000,), look=5, seed=1, specimens=8))[0]  # more than one chunk
    scaled, expected = np.sqrt(new) / roots.std(axis=0), np.empty(len(new))
    nearest = cdist(scaled, means, "mahalanobis", VI=inverse).argmin(axis=1)
    for label, mean in enumerate(means):
        blends, own = np.linspace(mean, means, 300).reshape(-1, 6), nearest == label
        expected[own] = cdist(scaled[own], blends, "mahalanobis", VI=inverse).min(axis=1)
    np.testing.assert_allclose(NoveltyDetector.fit(clouds(look=1), 3).distance(new), expected, 1e-3)


def test_a_pattern_absent_from_training_is_unfamiliar():
    batches = [replace(b, features=b.features * [1, 1, 1, 1, 1, 0]) for b in clouds()]
    familiarity, known = NoveltyDetector.fit(batches, 3), batches[0].features
    assert familiarity.distance(known + np.eye(6)[5] / 10).min() > familiarity.distance(known).max()


def test_survives_saving_and_moved_columns():
    familiarity, features = NoveltyDetector.fit(clouds(), 3, [4, 1]), clouds(seed=1)[0].features
    arrays = familiarity.to_arrays()
    loaded = NoveltyDetector.from_arrays(arrays, 6).reading(np.arange(2))
    assert (loaded.distance(features[:, [4, 1]]) == familiarity.distance(features)).all()
    for name, array in arrays.items():
        with pytest.raises(InputError, match="damaged"):
            NoveltyDetector.from_arrays(arrays | {name: array[..., :1]}, 6)
    with pytest.raises(InputError, match="at least 5 features"):
        familiarity.distance(features[:, :3])
