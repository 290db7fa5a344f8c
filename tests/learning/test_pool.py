from dataclasses import replace

import numpy as np
import pytest

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.learning.fitting import Recipe, fit
from napari_ocm_lbp.learning.pool import Pool

from .clouds import clouds, stacked


def ragged(seed):
    """Batches both smaller and larger than the columns, some empty, with some weights 0."""
    random = np.random.default_rng(seed)
    return [
        Batch(
            random.random((size, 5), np.float32),
            random.choice([0, 1, 3], size),
            f"S{random.integers(4)}",
            random.choice([0, 0.3, 1, 2], size),
        )
        for size in random.permutation([0, 1, 1, 4, 20, 60, 90])
    ]


@pytest.mark.parametrize("equal_specimens", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_sums_and_draws_match_the_plain_samples(seed, equal_specimens):
    batches, columns = ragged(seed), [4, 0, 2]
    features, labels = stacked(batches)
    roots = np.sqrt(features[:, columns])
    weights = np.concatenate([batch.weights for batch in batches])
    names = np.concatenate([[batch.specimen] * len(batch.labels) for batch in batches])
    if equal_specimens:
        totals = [
            weights[(names == n) & (labels == k)].sum() for n, k in zip(names, labels, strict=True)
        ]
        weights = weights / np.maximum(totals, 1e-9)
    members = [labels == label for label in (0, 1, 3)]
    means = [np.average(roots[own], axis=0, weights=weights[own]) for own in members]
    within = np.mean([np.cov(roots[own].T, aweights=weights[own], ddof=0) for own in members], 0)
    pool = Pool.of(batches, 4, columns, equal_specimens)
    np.testing.assert_allclose(pool.means, means, atol=1e-6)
    np.testing.assert_allclose(pool.within, within, atol=1e-6)
    drawn = pool.draw(1000, 0)
    assert len(drawn.labels) == np.count_nonzero(weights)
    for rank, mean in enumerate(means):
        own = drawn.labels == rank
        np.testing.assert_allclose(np.average(drawn.points[own], 0, drawn.weights[own]), mean, 1e-5)


def test_a_capped_draw_spreads_over_classes_and_specimens():
    sizes = {("A", 0): 1000, ("B", 0): 50, ("C", 0): 4, ("A", 1): 10}
    batches = [
        Batch(np.column_stack([np.full(n, i), np.arange(n)]) ** 2, np.full(n, label), specimen)
        for i, ((specimen, label), n) in enumerate(sizes.items())
    ]
    pool = Pool.of(batches, 2)
    drawn = pool.draw(60, 0)
    assert np.bincount(drawn.points[:, 0].astype(int)).tolist() == [23, 23, 4, 10]
    assert len(np.unique(drawn.points, axis=0)) == 60
    np.testing.assert_allclose(np.bincount(drawn.labels, drawn.weights), 30)
    assert (drawn.points == pool.draw(60, 0).points).all()
    assert (drawn.points != pool.draw(60, 1).points).any()


def test_small_batches_keep_no_covariance():
    assert not clouds((4, 4), columns=500)[0].summary.statistics
    assert len(clouds((600, 600), columns=20)[0].summary.points) == 2


def test_chosen_columns_fit_like_narrower_features():
    batches, columns = clouds(), [5, 1, 0]
    narrow = [replace(batch, features=batch.features[:, columns]) for batch in batches]
    np.testing.assert_allclose(
        fit(Recipe(columns=tuple(columns)), batches, 3).log_probabilities(batches[0].features),
        fit(Recipe(), narrow, 3).log_probabilities(narrow[0].features),
        atol=1e-6,
    )


TWO = Batch(np.eye(2), np.arange(2), "S7")


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        ([], "no samples"),
        ([replace(TWO, labels=np.zeros(2, int))], "one class"),
        ([replace(TWO, weights=np.array([1, 0]))], "one class"),
        ([replace(TWO, features=np.full((2, 2), np.nan))], "S7.*not finite"),
        ([replace(TWO, labels=np.arange(3))], "S7.*one row"),
        ([replace(TWO, labels=np.array([0, -1]))], "S7.*negative"),
        ([replace(TWO, labels=np.array([0, 2]))], "class index 2"),
        ([replace(TWO, weights=np.array([1, -1]))], "S7.*weights"),
        ([TWO, replace(TWO, features=np.ones((2, 3)))], "same number of features"),
    ],
)
def test_unusable_samples_are_refused(batches, message):
    with pytest.raises(InputError, match=message):
        fit(Recipe(), batches, 2)


@pytest.mark.parametrize("classifier", ["lda", "knn"])
def test_only_histograms_get_square_roots(classifier):
    rooted = np.arange(clouds()[0].features.shape[1]) % 2 == 0
    mixed = [
        replace(
            batch, features=np.where(rooted, batch.features, batch.features**0.5), rooted=rooted
        )
        for batch in clouds()
    ]
    found = fit(Recipe(classifier), mixed, 3).log_probabilities(mixed[0].features)
    expected = fit(Recipe(classifier), clouds(), 3).log_probabilities(clouds()[0].features)
    np.testing.assert_allclose(np.exp(found), np.exp(expected), atol=0.01)
