"""Fit a model, and tune its method and thresholds by holding out specimens.

Training does this on a whole study, and validation on the training side of every fold.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.learning.classifier import Classifier
from napari_ocm_lbp.learning.fitting import Recipe, fit
from napari_ocm_lbp.learning.novelty import NoveltyDetector
from napari_ocm_lbp.learning.table import classifier_named
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.progress import track
from napari_ocm_lbp.samples.image_samples import ImageSamples
from napari_ocm_lbp.samples.store import StudySamples
from napari_ocm_lbp.training.fine_fitting import refit_fine
from napari_ocm_lbp.training.fine_maps import fine_masks, images_of, with_fine_maps
from napari_ocm_lbp.training.groups import Fold, Group, batches_of, inner_folds
from napari_ocm_lbp.training.judging import scores_with_copies
from napari_ocm_lbp.training.methods import CANDIDATES, Method, recipe_from
from napari_ocm_lbp.training.novelty import with_held_out_thresholds, with_widest_thresholds
from napari_ocm_lbp.training.thresholds import best_threshold, can_set_threshold
from napari_ocm_lbp.training.unaided import with_focus_threshold, with_windows

_QUICK_SAMPLES = 1200
"""A slow classifier is judged in the inner folds by a fit to so many samples."""
_LEAST_GAIN = 0.005
"""A challenger must beat the default's balanced accuracy by this, and by a standard error."""
_ENOUGH_GROUPS = 5
_LARGE_GROUP = 100
"""Two specimens are enough to choose by if each has so many separate regions."""


@dataclass(frozen=True)
class Choice:
    """A method, and the inner balanced accuracy of each one that was tried."""

    method: Method
    tried: tuple[tuple[Method, float], ...] = ()


@dataclass(frozen=True, eq=False)
class TunedModel:
    """A model that reads the columns of its samples, and what it was tuned on."""

    model: Model
    choice: Choice
    log_odds: Array = field(default_factory=lambda: np.zeros(0))
    malignant: Array = field(default_factory=lambda: np.zeros(0, bool))
    """The held-out scores and the diagnoses of the training specimens."""

    @property
    def is_tuned(self) -> bool:
        """Whether enough specimens of each diagnosis were held out to set a threshold."""
        return can_set_threshold(self.malignant)

    def threshold(self, sensitivity: float | None) -> float:
        """In log-odds."""
        return best_threshold(self.log_odds, self.malignant, sensitivity) if self.is_tuned else 0.0


def fit_and_tune(
    samples: StudySamples,
    groups: Sequence[Group],
    methods: Sequence[Method],
    *,
    verdicts: bool = True,
    maps: bool = True,
) -> TunedModel:
    """Choose, fit and tune on ``groups`` alone.

    What a caller does not need is left out: ``verdicts`` need the threshold on scores and the
    novelty threshold that they are judged by, and ``maps`` the novelty threshold of cells.
    """
    settings, counted = samples.study.settings, samples.extraction.features
    folds = inner_folds(groups, settings.seed)

    @cache
    def fitted(method: Method, fold: Fold) -> Classifier:
        batches = batches_of(fold.training)
        return fit(method.recipe_for(counted), batches, len(samples.study.classes), calibrate=False)

    choice = Choice(methods[0])
    if len(methods) > 1 and can_choose(groups):
        # Compressed copies would triple the samples of a quick fit, and tell it little more.
        most = min(_QUICK_SAMPLES, sum(len(group.labels) for group in groups))
        choice = choose(methods, folds, lambda method, fold: fitted(_stand_in(method, most), fold))
    model = fit_model(samples, batches_of(groups), choice.method.recipe_for(counted))
    if verdicts or maps:
        model = with_fine_maps(model, samples, images_of(groups))
        model = with_windows(model, samples, [group.window_batch for group in groups])
        model = with_held_out_thresholds(model, folds, maps)
    tuned = TunedModel(model, choice)
    if verdicts and model.has_verdict and can_set_threshold(_diagnoses(groups)):
        scores = _held_out_scores(model, samples, folds, partial(fitted, choice.method))
        tuned = TunedModel(model, choice, *scores)
        if threshold := tuned.threshold(settings.sensitivity):
            model = replace(model, threshold_log_odds=threshold, scores_by_lead=False)
    if verdicts:
        model = with_focus_threshold(model, samples, folds, partial(fitted, choice.method))
    return replace(tuned, model=model)


def _stand_in(method: Method, most_samples: int) -> Method:
    """What is fitted in the inner folds to judge a method by, which has to be quick."""
    recipe = method.recipe
    if classifier_named(recipe.classifier).live:
        return method
    if any(candidate.classifier == recipe.classifier for candidate in CANDIDATES):
        return replace(method, recipe=replace(recipe, most_samples=most_samples))
    return replace(method, recipe=recipe_from(CANDIDATES[0], recipe.select, recipe.seed))


def _diagnoses(groups: Sequence[Group]) -> Array:
    return np.array([d == "malignant" for g in groups for d in g.diagnoses.values()], bool)


def _held_out_scores(
    model: Model,
    samples: StudySamples,
    folds: Sequence[Fold],
    fitted: Callable[[Fold], Classifier],
) -> tuple[Array, Array]:
    log_odds, malignant = [], []
    for fold in track(folds, "Setting the threshold"):
        # With the model's own temperature, the scores are on the scale that it will predict on.
        classifier = replace(fitted(fold), temperature=model.classifier.temperature)
        blind = replace(model, classifier=classifier, cell_bound=None, region_bound=None)
        blind = replace(blind, scores_by_lead=False, focus_offset=None)
        if model.fine and not model.grades_frames:
            # With the model's own weights, for the same reason.
            seed = samples.study.settings.seed
            masks = fine_masks(images_of(fold.training), seed)
            blind = replace(blind, fine=refit_fine(model.fine, masks, seed))
        specimens = [
            [*map(_sketched, group.specimens[name])]
            for group in fold.held_out
            for name in group.diagnoses
        ]
        found = scores_with_copies(blind, specimens)
        for own, is_malignant in zip(found, _diagnoses(fold.held_out), strict=True):
            if scores := [each for each in own if each is not None and np.isfinite(each)]:
                # The threshold has to hold for the recording in which a specimen is hardest.
                malignant.append(is_malignant)
                log_odds.append(min(scores) if is_malignant else max(scores))
    return np.array(log_odds), np.array(malignant, bool)


def _sketched(image: ImageSamples) -> ImageSamples:
    return replace(image, plane=image.plane.sketch) if image.plane else image


def fit_model(samples: StudySamples, batches: Sequence[Batch], recipe: Recipe) -> Model:
    """A model of ``batches`` that reads the columns of ``samples``.

    Its threshold is 0.5, and its novelty thresholds are the widest that still refuse noise.
    """
    study, extraction = samples.study, samples.extraction
    classifier = fit(recipe, batches, len(study.classes))
    trained = {batch.specimen for batch in batches}
    signals = (e.signal for e in samples.images if e.specimen in trained and e.trainable.any())
    model = Model(
        study.settings.kind,
        extraction,
        samples.profile,
        study.classes,
        classifier,
        NoveltyDetector.fit(batches, len(study.classes), classifier.columns),
        study.settings.min_focus * extraction.block**2,
        grades_frames=samples.grades_frames,
        faintest_signal=min(signals, default=1.0),
        scores_by_lead=True,
    )
    return with_widest_thresholds(model, batches)


def can_choose(groups: Sequence[Group]) -> bool:
    """Whether there are enough specimens for a choice to be more than noise."""
    labelled = [group for group in groups if len(group.labels)]
    if len({name for group in labelled for name in group.specimens}) < 2:
        return False
    regions = [sum(len(e.labels) for e in group.images if not e.are_cells) for group in labelled]
    return len(labelled) >= _ENOUGH_GROUPS or sum(n >= _LARGE_GROUP for n in regions) > 1


def choose(
    methods: Sequence[Method], folds: Sequence[Fold], fitted: Callable[[Method, Fold], Classifier]
) -> Choice:
    """The first method, unless another is clearly better on the held-out groups."""
    probes = {fold: [g.probe for g in fold.held_out if len(g.labels)] for fold in folds}
    every = [probe for held_out in probes.values() for probe in held_out]
    if not every:
        return Choice(methods[0])
    labels = np.concatenate([probe.labels for probe in every])
    owners = np.repeat(np.arange(len(every)), [len(probe.labels) for probe in every])
    weights = np.concatenate([probe.sample_weights() for probe in every])
    weights = weights / np.bincount(labels, weights)[labels] / len(np.unique(labels))
    features = {
        fold: np.concatenate([probe.features for probe in held_out])
        for fold, held_out in probes.items()
        if held_out
    }
    hits = []
    for method in track(methods, "Choosing a method"):
        logs = [fitted(method, fold).log_probabilities(part) for fold, part in features.items()]
        hits.append((np.concatenate(logs).argmax(axis=1) == labels).astype(float))
    scores = [float(weights @ each) for each in hits]

    def is_clearly_better(index: int) -> bool:
        error = _standard_error(hits[index] - hits[0], labels, weights, owners)
        needed = max(_LEAST_GAIN, error)
        return scores[index] - scores[0] > needed

    best = max(filter(is_clearly_better, range(len(methods))), key=scores.__getitem__, default=0)
    return Choice(methods[best], tuple(zip(methods, scores, strict=True)))


def _standard_error(gains: Array, labels: Array, weights: Array, owners: Array) -> float:
    """Of a gain in balanced accuracy: over groups, and never less than over samples."""
    means = np.bincount(labels, weights * gains)[labels] / np.bincount(labels, weights)[labels]
    terms = weights * (gains - means)
    by_group = np.bincount(owners, terms)
    bessel = len(by_group) / max(1, len(by_group) - 1)
    return float(np.sqrt(max(terms @ terms, bessel * by_group @ by_group)))
