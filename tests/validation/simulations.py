"""Many small studies of made-up features, to count how often a validation misleads."""

import numpy as np

from napari_ocm_lbp.learning.fitting import Recipe
from napari_ocm_lbp.training.groups import specimen_groups
from napari_ocm_lbp.training.methods import Method
from napari_ocm_lbp.training.training import train_on_samples
from napari_ocm_lbp.validation.cohort import Factor
from napari_ocm_lbp.validation.confounders import find_associations
from napari_ocm_lbp.validation.estimates import Resampling
from napari_ocm_lbp.validation.metrics import SpecimenMetrics
from napari_ocm_lbp.validation.splits import honest_split
from napari_ocm_lbp.validation.trials import score_groups
from tests.validation.studies import SETTINGS, made_up, validated

METHOD = Method(SETTINGS.features, Recipe(options={"shrinkage": 0.3}, equal_specimens=True))


def simulate(specimens, malignant, signal, seed, folds=10, rounds=2):
    """Which intervals leave out the truth, and whether the model is called better than chance.

    The truth is how the model of the whole study does on new specimens.
    """
    labels = np.random.default_rng(seed).permutation(specimens) < malignant
    samples = made_up(labels.astype(int), signal, each=4, seed=seed, outlined=False)
    found = validated(samples, honest_split(samples, samples, folds, rounds), METHOD)
    truths = _on_new_specimens(samples, signal) if signal else (0.5, 0.5)
    figures = found.specimens.auc, found.metrics.balanced_accuracy
    misses = [
        not figure.interval[0] <= truth <= figure.interval[1]
        for figure, truth in zip(figures, truths, strict=True)
    ]
    return *misses, found.conclusion.outcome == "better than chance"


def _on_new_specimens(samples, signal):
    groups = specimen_groups(made_up([0, 1] * 150, signal, each=4, seed=10**6, outlined=False))
    scores = score_groups(train_on_samples(samples, [METHOD]), groups, True, False, False)
    labels = np.concatenate([group.labels for group in groups])
    auc = SpecimenMetrics.of(groups, [scores.judgments], Resampling()).auc.value
    return auc, np.mean(scores.log_probabilities.argmax(axis=1) == labels)


def confounders_found(specimens, seed, agreement=None):
    """In a study with five factors. With an ``agreement``, so many sites match the diagnosis."""
    rng = np.random.default_rng(seed)
    owners = np.repeat(np.arange(specimens), rng.integers(1, 7, specimens))
    malignant = rng.permutation(specimens) < specimens / 2
    sites = rng.random(specimens) < 0.5
    if agreement:
        sites = malignant ^ (rng.permutation(specimens) >= agreement * specimens)
    # A malignant specimen has some frames without tumor.
    labels = malignant[owners] & (rng.random(len(owners)) < 0.7)
    ages, sizes = rng.integers(30, 90, specimens)[owners], rng.integers(300, 900, len(owners))
    factors = [
        Factor.of("site", sites[owners].astype(str), owners),
        Factor.of("scope", rng.integers(0, 5, specimens)[owners].astype(str), owners),
        Factor.of("format", (rng.random(len(owners)) < 0.2).astype(str), owners),
        Factor.of("age", ages.astype(str), owners, ages.tolist()),
        Factor.of("size", sizes.astype(str), owners, sizes.tolist()),
    ]
    classes, diagnoses = np.eye(2, dtype=bool)[labels.astype(int)], malignant[owners].astype(float)
    return [each.factor.name for each in find_associations(factors, owners, classes, diagnoses, 0)]
