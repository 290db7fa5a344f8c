import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier

from napari_ocm_lbp.learning.algorithms.trees import Trees
from napari_ocm_lbp.learning.checked_arrays import CheckedArrays
from napari_ocm_lbp.learning.extra_trees import grow_trees


@pytest.mark.parametrize("seed", range(3))
def test_the_trees_class_rings_as_those_of_scikit_learn_do(seed):
    points = np.random.default_rng(seed).normal(size=(1600, 4)).astype(np.float32)
    points[:, 3] = 1
    labels = np.digitize(np.hypot(points[:, 0], points[:, 1]), [0.9, 1.5])
    trees = grow_trees(points[:800], labels[:800], np.ones(800), 24, seed)
    theirs = ExtraTreesClassifier(24, min_samples_split=5, random_state=seed)
    expected = theirs.fit(points[:800], labels[:800]).score(points[800:], labels[800:])
    loaded = Trees.load(CheckedArrays(vars(trees)), 4, 3)
    assert np.mean(loaded.scores(points[800:]).argmax(axis=1) == labels[800:]) > expected - 0.03


def test_samples_that_cannot_be_split_share_a_leaf_by_weight():
    trees = grow_trees(np.zeros((8, 2)), np.arange(8) % 2, np.tile([1.0, 3.0], 4), 1, 0)
    np.testing.assert_allclose(np.exp(trees.scores(np.zeros((1, 2)))), [[0.25, 0.75]], atol=1e-3)
