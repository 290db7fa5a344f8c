from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from napari_ocm_lbp.mapping.verdict import Evidence
from napari_ocm_lbp.study.classes import NBI_CLASSES
from napari_ocm_lbp.training.groups import specimen_groups
from napari_ocm_lbp.training.thresholds import best_threshold
from napari_ocm_lbp.validation.estimates import Resampling, auc, share
from napari_ocm_lbp.validation.metrics import SpecimenMetrics, class_metrics, merged_metrics
from napari_ocm_lbp.validation.trials import Judgment
from tests.validation.studies import made_up

RNG = np.random.default_rng(0)
LABELS, OWNERS = RNG.integers(0, 4, 600), RNG.integers(0, 12, 600)
LOGS = (RNG.normal(size=(2, 600, 4)) + np.eye(4)[LABELS]).round(1) - 9
FIXED = Resampling()
WEIGHTS = FIXED.weights(OWNERS)


@pytest.mark.parametrize("draw", [0, 7])
def test_figures_and_their_resamples_match_scikit_learn(draw):
    found = class_metrics("abcd", LABELS, LOGS, OWNERS, FIXED)
    weighted = {"sample_weight": np.tile(WEIGHTS[draw, OWNERS], 2)}
    pair, third = (np.tile(LABELS, 2), LOGS.argmax(axis=2).ravel()), found.per_class[2]
    areas = [
        metrics.roc_auc_score(LABELS == 2, logs[:, 2], sample_weight=WEIGHTS[draw, OWNERS])
        for logs in LOGS
    ]
    for estimate, expected in (
        (found.accuracy, metrics.accuracy_score(*pair, **weighted)),
        (found.balanced_accuracy, metrics.balanced_accuracy_score(*pair, **weighted)),
        (third.sensitivity, metrics.recall_score(*pair, average=None, **weighted)[2]),
        (third.specificity, metrics.recall_score(pair[0] != 2, pair[1] != 2, **weighted)),
        (third.precision, metrics.precision_score(*pair, average=None, **weighted)[2]),
        (third.auc, np.mean(areas)),
    ):
        assert [estimate.value, *estimate.draws][draw] == pytest.approx(expected, abs=5e-4)
    np.testing.assert_array_equal(2 * found.confusion, metrics.confusion_matrix(*pair))


def test_more_samples_of_the_same_specimens_do_not_narrow_an_interval():
    scores, positive = LOGS[:1, :, 0], LABELS == 0
    once = auc(scores, positive, OWNERS, WEIGHTS)
    often = auc(np.tile(scores, 9), np.tile(positive, 9), np.tile(OWNERS, 9), WEIGHTS)
    assert often.interval == pytest.approx(once.interval, abs=2e-3)
    assert len(FIXED.weights(np.arange(9))) == 1


def test_a_perfect_share_of_specimens_has_jeffreys_interval():
    found = share(np.ones(19), np.ones(19), FIXED.weights(np.arange(19)))
    assert found.interval == pytest.approx((stats.beta.ppf(0.025, 19.5, 0.5), 1), abs=0.01)


def test_a_class_of_one_specimen_has_a_wide_interval():
    whole = 800.0 * (np.arange(20) == 0)
    low, high = share(0.875 * whole, whole, FIXED.weights(np.arange(20))).interval
    assert (low < 0.25, high > 0.95) == (True, True)


def test_only_a_cross_validated_interval_reaches_up_to_chance():
    ones = np.ones(40)
    weights = FIXED.weights(np.arange(40))
    poor, good = share(0.1 * ones, ones, weights), share(0.9 * ones, ones, weights)
    assert (poor - good).interval == pytest.approx((-0.8, -0.8))
    assert FIXED.reaching(0.5, poor).interval[1] < 0.2
    assert Resampling(is_cross_validated=True).reaching(0.5, poor).interval[1] == 0.5


def test_merged_classes_add_up_the_confusion():
    own = class_metrics("abcd", LABELS, LOGS, OWNERS, FIXED).confusion
    merged = merged_metrics(NBI_CLASSES, LABELS, LOGS, OWNERS, FIXED)
    assert [each.name for each in merged.per_class] == ["normal", "pre-cancer", "cancer"]
    assert merged.confusion[1, 1] == own[1:3, 1:3].sum()
    plain = [replace(tissue, merge_into=None) for tissue in NBI_CLASSES]
    assert merged_metrics(plain, LABELS, LOGS, OWNERS, FIXED) is None


def test_an_inconclusive_specimen_is_never_right():
    evidence = [Evidence(-2), Evidence(-1, "odd"), Evidence(3), Evidence(None, "no tissue")]
    judgments = {f"s{number:02}": Judgment(each) for number, each in enumerate(evidence)}
    found = SpecimenMetrics.of(specimen_groups(made_up([0, 0, 1, 1])), [judgments], FIXED)
    figures = found.point.sensitivity, found.point.specificity, found.point.inconclusive, found.auc
    assert [each.value for each in figures] == [0.5] * 4
    assert found.point.counts.tolist() == [[1, 0, 1], [0, 1, 1]]
    assert found.point.ppv.value == found.point.npv.value == 1


def test_the_point_read_off_the_curve_counts_inconclusive_specimens_as_wrong():
    evidence = [Evidence(-2), Evidence(-1, "odd"), Evidence(3), Evidence(2, "odd")]
    judgments = {f"s{number:02}": Judgment(each) for number, each in enumerate(evidence)}
    found = SpecimenMetrics.of(specimen_groups(made_up([0, 0, 1, 1])), [judgments], FIXED)
    assert found.curve_point.sensitivity.value == found.curve_point.specificity.value == 0.5


@pytest.mark.parametrize("seed", range(10))
def test_thresholds_are_the_best_of_all_and_lie_midway(seed):
    rng, malignant = np.random.default_rng(seed), np.arange(20) < 8
    scores = (rng.normal(size=20) + 1.5 * malignant).round(1)

    def total(cut):
        return (scores[malignant] >= cut).mean() + (scores[~malignant] < cut).mean()

    cut = best_threshold(scores, malignant)
    assert total(cut) == pytest.approx(max(map(total, scores)))
    assert cut == pytest.approx((scores[scores < cut].max() + scores[scores > cut].min()) / 2)
    assert scores[scores >= best_threshold(scores, malignant, 1)].min() == scores[malignant].min()


def test_a_perfect_auc_of_a_few_specimens_keeps_its_doubt():
    judgments = {f"s{number:02}": Judgment(Evidence(number % 2)) for number in range(12)}
    area = SpecimenMetrics.of(specimen_groups(made_up([0, 1] * 6)), [judgments], FIXED).auc
    assert (area.value, area.interval) == (1, (pytest.approx(0.67, abs=0.03), 1))
