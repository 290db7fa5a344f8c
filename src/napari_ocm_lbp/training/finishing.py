"""All that is fitted by holding out specimens: the method, the threshold and the bounds.

Training runs this on a whole study, and validation on the training side of every fold.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.learning.classifier import Classifier
from napari_ocm_lbp.learning.fitting import estimate_seconds, fit
from napari_ocm_lbp.learning.table import kind_named
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.progress import track
from napari_ocm_lbp.samples.samples import StudySamples
from napari_ocm_lbp.training import candidates
from napari_ocm_lbp.training.bounds import with_held_out_bounds
from napari_ocm_lbp.training.choosing import Choice, can_choose, choose
from napari_ocm_lbp.training.fitting import fit_model, recipe_from
from napari_ocm_lbp.training.folds import INNER_FOLDS, Fold, inner_folds
from napari_ocm_lbp.training.groups import Group, batches_of
from napari_ocm_lbp.training.judging import judge
from napari_ocm_lbp.training.methods import Method
from napari_ocm_lbp.training.thresholds import best_threshold, has_enough

_QUICK_SAMPLES = 1200


@dataclass(frozen=True, eq=False)
class Finished:
    """A model that reads the columns of its samples, and what it was tuned on."""

    model: Model
    choice: Choice
    log_odds: Array = field(default_factory=lambda: np.zeros(0))
    malignant: Array = field(default_factory=lambda: np.zeros(0, bool))
    """The held-out scores and the diagnoses of the training specimens."""

    @property
    def is_tuned(self) -> bool:
        """Whether enough specimens of each diagnosis were held out to set a threshold."""
        return has_enough(self.malignant)

    def threshold(self, sensitivity: float | None) -> float:
        """In log-odds."""
        return best_threshold(self.log_odds, self.malignant, sensitivity) if self.is_tuned else 0.0


def finish(
    samples: StudySamples,
    groups: Sequence[Group],
    methods: Sequence[Method],
    *,
    verdicts: bool = True,
    maps: bool = True,
) -> Finished:
    """Choose, fit and tune on ``groups`` alone.

    What a caller does not need is left out: ``verdicts`` need the threshold and the bound that
    they are judged by, and ``maps`` the bound on cells.
    """
    settings, counted = samples.study.settings, samples.extraction.features
    folds = inner_folds(groups, settings.seed)

    @cache
    def fitted(method: Method, fold: Fold) -> Classifier:
        batches = batches_of(fold.training)
        return fit(method.recipe_for(counted), batches, len(samples.study.classes), calibrate=False)

    choice = Choice(methods[0])
    if len(methods) > 1 and can_choose(groups):
        choice = choose(methods, folds, lambda method, fold: fitted(_stand_in(method), fold))
    model = fit_model(samples, batches_of(groups), choice.method.recipe_for(counted))
    if verdicts or maps:
        model = with_held_out_bounds(model, folds, maps)
    finished = Finished(model, choice)
    if verdicts and model.has_verdict and has_enough(_diagnoses(groups)):
        scores = _held_out_scores(model, folds, lambda fold: fitted(choice.method, fold))
        finished = Finished(model, choice, *scores)
        model = replace(model, threshold_log_odds=finished.threshold(settings.sensitivity))
    return replace(finished, model=model)


def finishing_seconds(
    samples: StudySamples, groups: Sequence[Group], methods: Sequence[Method]
) -> float:
    """Roughly how long the fits of one ``finish`` take on one core."""
    batches, counted = batches_of(groups), samples.extraction.features

    def seconds(method: Method, calibrate: bool = False) -> float:
        recipe = method.recipe_for(counted)
        return estimate_seconds(recipe, batches, len(samples.study.classes), calibrate=calibrate)

    inner = set(map(_stand_in, methods)) if len(methods) > 1 and can_choose(groups) else set()
    inner |= {methods[0]} if has_enough(_diagnoses(groups)) else set()
    return seconds(methods[0], calibrate=True) + (INNER_FOLDS - 1) * sum(map(seconds, inner))


def _stand_in(method: Method) -> Method:
    """What is fitted in the inner folds to judge a method by, which has to be quick."""
    recipe = method.recipe
    if kind_named(recipe.classifier).live:
        return method
    if any(candidate.classifier == recipe.classifier for candidate in candidates.CANDIDATES):
        return replace(method, recipe=replace(recipe, most_samples=_QUICK_SAMPLES))
    return replace(method, recipe=recipe_from(candidates.CANDIDATES[0], recipe.select, recipe.seed))


def _diagnoses(groups: Sequence[Group]) -> Array:
    return np.array([d == "malignant" for g in groups for d in g.diagnoses.values()], bool)


def _held_out_scores(
    model: Model, folds: Sequence[Fold], fitted: Callable[[Fold], Classifier]
) -> tuple[Array, Array]:
    log_odds, malignant = [], []
    for fold in track(folds, "Setting the threshold"):
        # With the model's own temperature, the scores are on the scale that it will predict on.
        classifier = replace(fitted(fold), temperature=model.classifier.temperature)
        blind = replace(model, classifier=classifier, cell_bound=None, region_bound=None)
        for group in fold.held_out:
            for specimen, diagnosis in group.diagnoses.items():
                score = judge(blind, group.specimens[specimen]).log_odds
                if score is not None and np.isfinite(score):
                    log_odds.append(score)
                    malignant.append(diagnosis == "malignant")
    return np.array(log_odds), np.array(malignant, bool)
