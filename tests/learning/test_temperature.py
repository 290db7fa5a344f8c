from dataclasses import replace

import numpy as np
import pytest

from napari_ocm_lbp.learning import temperature
from napari_ocm_lbp.learning.fitting import Recipe, fit
from napari_ocm_lbp.learning.pool import Pool, WeightedSamples

from .clouds import clouds, stacked


def leads(classifier, features):
    ranked = np.sort(classifier.log_probabilities(features), axis=1)
    return ranked[:, -1] - ranked[:, -2]


def test_with_few_specimens_the_median_class_mean_leads_by_four():
    batches = clouds(specimens=2, apart=20)
    lead = np.median(leads(fit(Recipe(), batches, 3), Pool.of(batches, 3).means ** 2))
    assert lead == pytest.approx(4, abs=1e-3)


@pytest.mark.parametrize("name", ["lda", "svm", "bayes"])
def test_confidence_matches_accuracy_on_new_specimens(name):
    classifier = fit(Recipe(name), clouds(specimens=18, apart=1.5, look=0.7), 3)
    features, labels = stacked(clouds(specimens=60, apart=1.5, look=0.7, seed=1))
    logs = classifier.log_probabilities(features)
    accuracy = (logs.argmax(axis=1) == labels).mean()
    assert np.exp(logs.max(axis=1)).mean() == pytest.approx(accuracy, abs=0.07)


def test_separable_specimens_do_not_saturate():
    batches = clouds(apart=40)
    assert 4 < np.median(leads(fit(Recipe(), batches, 3), batches[0].features)) < 8


def test_specimens_at_chance_give_doubt_but_keep_the_ranking():
    batches = [
        replace(batch, labels=batch.labels + index % 2)
        for index, batch in enumerate(clouds((30,), specimens=24, columns=30, look=3))
    ]
    features = stacked(clouds((30,), columns=30, look=3, seed=1))[0]
    tempered, plain = (
        fit(Recipe(), batches, 2, calibrate=calibrate).log_probabilities(features)
        for calibrate in (True, False)
    )
    assert np.exp(tempered.max(axis=1)).mean() < 0.7 < np.exp(plain.max(axis=1)).mean()
    assert (tempered[:, 0].argsort() == plain[:, 0].argsort()).all()


def test_finds_a_known_temperature():
    random = np.random.default_rng(0)
    logits = random.normal(size=(4000, 3)) * 2
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    found = temperature.held_out_temperature(
        WeightedSamples(logits * 5, labels, np.ones(4000)), start=2
    )
    assert found == pytest.approx(5, rel=0.15)


def test_inner_folds_keep_each_specimen_on_one_side():
    folds = list(temperature.inner_folds(Pool.of(clouds(specimens=7) * 2, 3), 0))
    assert sorted(s for _, held_out in folds for s in set(held_out.specimens)) == list(range(7))
    for training, held_out in folds:
        assert not set(training.specimens) & set(held_out.specimens)


def test_a_far_winner_still_ranks():
    assert (
        np.diff(temperature.log_softmax(np.array([[50.0, 0], [60, 0], [600, 0]]))[:, 0]) > 0
    ).all()
