"""Each method against scikit-learn."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.learning.algorithms import bayes, forest, knn, lda, logistic, mlp, svm
from napari_ocm_lbp.learning.algorithms.trees import Trees
from napari_ocm_lbp.learning.checked_arrays import CheckedArrays
from napari_ocm_lbp.learning.pool import Pool
from napari_ocm_lbp.learning.table import CLASSIFIERS
from napari_ocm_lbp.learning.temperature import log_softmax

from .clouds import clouds

POINTS = np.random.default_rng(1).normal(size=(1500, 6)).astype(np.float32)


@pytest.fixture(params=[2, 5])
def pool(request):
    return Pool.of(clouds((12,) * request.param, apart=1.5), request.param)


@pytest.fixture
def samples(pool):
    return pool.standardized(10_000, 0)


def probabilities(scorer):
    return np.exp(log_softmax(scorer.scores(POINTS)))


@pytest.mark.parametrize(
    ("name", "method", "options", "tolerance"),
    [
        ("mlp", mlp, {"epochs": 10}, 1e-5),
        ("logistic", logistic, {}, 1e-6),
    ],
)
def test_export_predicts_like_the_estimator(samples, name, method, options, tolerance):
    estimator = method.estimator(samples, CLASSIFIERS[name].settings(options), 0)
    expected = estimator.predict_proba(POINTS)
    np.testing.assert_allclose(probabilities(method.export(estimator)), expected, atol=tolerance)


def test_forest_votes_like_its_trees(samples):
    trees = forest.estimators(samples, 15, 0)
    expected = np.mean([tree.predict_proba(POINTS) for tree in trees], axis=0)
    np.testing.assert_allclose(probabilities(forest.export(trees)), expected, atol=0.01)


def test_svm_keeps_its_margins_and_its_vote(pool, samples):
    estimator = svm.estimator(samples, CLASSIFIERS["svm"].settings({}), 0)
    machine = svm.export(estimator)
    assert (machine.scores(POINTS).argmax(axis=1) == estimator.predict(POINTS)).all()
    expected = estimator.set_params(decision_function_shape="ovo").decision_function(POINTS)
    first, second = np.triu_indices(len(pool.classes), 1)
    expected = -expected[:, None] if expected.ndim == 1 else expected
    np.testing.assert_allclose(machine.margins(POINTS)[:, first, second], expected, atol=1e-3)


def test_lda_from_sums_is_lda_from_samples(pool, samples):
    reference = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.2)
    expected = reference.fit(samples.points, samples.labels).predict_proba(POINTS)
    np.testing.assert_allclose(
        probabilities(lda.train(pool, {"shrinkage": 0.2}, 0)), expected, atol=1e-4
    )


def test_bayes_is_gaussian_naive_bayes(pool, samples):
    expected = GaussianNB().fit(samples.points, samples.labels).predict_proba(POINTS)
    np.testing.assert_allclose(probabilities(bayes.train(pool, {}, 0)), expected, atol=0.04)


@pytest.mark.parametrize(("classes", "neighbors"), [(5, 1), (2, 1), (2, 7)])
def test_knn_is_the_usual_vote_on_equal_classes(classes, neighbors):
    pool = Pool.of(clouds((12,) * classes, apart=1.5), classes)
    samples = pool.standardized(10_000, 0)
    expected = KNeighborsClassifier(neighbors).fit(samples.points, samples.labels).predict(POINTS)
    scores = knn.train(pool, {"neighbors": neighbors}, 0).scores(POINTS)
    assert (scores.argmax(axis=1) == expected).all()


@pytest.mark.parametrize(("children", "message"), [((0, 2), "loop"), ((1, 1), "form trees")])
def test_a_tangled_tree_is_refused(children, message):
    tree = Trees.single(
        np.array([0, -1, -1]), np.zeros(3), np.array([children, (0, 0), (0, 0)]), np.ones((3, 2)), 1
    )
    with pytest.raises(InputError, match=message):
        Trees.load(CheckedArrays(vars(tree)), 1, 2)
