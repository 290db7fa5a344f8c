"""Find a lesion in a frame that nobody has outlined.

The features of a whole frame are mostly those of its normal mucosa, so the foci of its map count
beside its grade. Where regions were outlined, a second classifier learns the windows inside them
and makes that map. The map has a threshold of its own, which is set on held-out frames.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import shapely

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.learning.classifier import Classifier
from napari_ocm_lbp.learning.fitting import fit
from napari_ocm_lbp.mapping.foci import focus_score
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.samples.image_samples import ImageSamples
from napari_ocm_lbp.samples.labelled_cells import cells_in
from napari_ocm_lbp.samples.store import StudySamples
from napari_ocm_lbp.training.groups import Fold
from napari_ocm_lbp.training.methods import CANDIDATES, recipe_from
from napari_ocm_lbp.training.thresholds import FEWEST_OF_EACH

_LESIONS_FOUND = 0.9
"""The least share of held-out lesions that the threshold of the map must find."""
_TAIL_ALLOWANCE = 0.5
"""New frames score above the highest that was seen. This much of its lead over the median."""
_FRAMES_PER_FOLD = 12
"""Of each kind, with tumor and without. Validation maps them anew in each of its folds."""


def with_windows(model: Model, samples: StudySamples, batches: Sequence[Batch]) -> Model:
    """The model with a classifier of windows, whose foci count from a probability of 0.5."""
    if not (model.grades_frames and samples.extraction.learns_windows):
        return model
    classifier = _fit_windows(model, samples, batches, calibrate=True)
    if classifier is None:
        return model
    return replace(model, window_classifier=classifier, focus_offset=0.0)


def with_focus_threshold(
    model: Model,
    samples: StudySamples,
    folds: Sequence[Fold],
    fitted: Callable[[Fold], Classifier],
) -> Model:
    """Set the threshold of the map, and shift it onto the model's own.

    ``fitted`` gives the classifier of regions that has not seen a fold's held-out specimens.
    """
    if not (model.has_verdict and model.grades_frames and model.extraction.adapts_frames):
        return model
    threshold: float | None
    if model.fine:
        threshold = 0.0  # Its experts were weighed on held-out specimens already.
    elif model.window_classifier:
        threshold = _threshold_of_windows(model, samples, folds)
    else:
        threshold = _threshold_of_frames(model, folds, fitted)
    if threshold is None:
        return model
    return replace(model, focus_offset=model.threshold_log_odds - threshold)


def _threshold_of_windows(model: Model, samples: StudySamples, folds: Sequence[Fold]) -> float:
    """In log-odds, from 0 up: above the lesion-free tissue, as far as the lesions allow."""
    assert model.window_classifier is not None
    lesions, lesion_free = [], []
    for fold in folds:
        batches = [group.window_batch for group in fold.training]
        if classifier := _fit_windows(model, samples, batches, calibrate=False):
            classifier = replace(classifier, temperature=model.window_classifier.temperature)
            blind = replace(model, window_classifier=classifier, cell_bound=None)
            for frame in _frames(blind, fold, with_lesion=True):
                lesions += _focus_scores(blind, frame)
                lesion_free += _focus_scores(blind, frame, around_lesion=True)
            for frame in _frames(blind, fold, with_lesion=False):
                lesion_free += _focus_scores(blind, frame)
    if min(len(lesions), len(lesion_free)) < FEWEST_OF_EACH:
        return 0.0
    highest = np.quantile(lesions, 1 - _LESIONS_FOUND, method="lower")
    return float(max(0, min(highest, (highest + max(lesion_free)) / 2)))


def _threshold_of_frames(
    model: Model, folds: Sequence[Fold], fitted: Callable[[Fold], Classifier]
) -> float | None:
    """A classifier of whole frames errs on windows, so its foci must beat all lesion-free ones.

    None if too few of those can be held out, or if the images are patches that hold no map.
    """
    lesion_free = []
    for fold in folds if model.extraction.field_width else ():
        classifier = replace(fitted(fold), temperature=model.classifier.temperature)
        blind = replace(model, classifier=classifier, cell_bound=None)
        for frame in _frames(blind, fold, with_lesion=False) if blind.has_verdict else ():
            lesion_free += _focus_scores(blind, frame)
    if len(lesion_free) < FEWEST_OF_EACH:
        return None
    highest = max(lesion_free)
    return float(max(0, highest + _TAIL_ALLOWANCE * (highest - np.median(lesion_free))))


def _fit_windows(
    model: Model, samples: StudySamples, batches: Sequence[Batch], *, calibrate: bool
) -> Classifier | None:
    """None unless there are windows of every class that the model knows."""
    batches = [batch for batch in batches if len(batch.labels)]
    labels = [label for batch in batches for label in np.unique(batch.labels)]
    if not np.isin(model.classifier.classes, labels).all():
        return None
    recipe = recipe_from(CANDIDATES[0], None, samples.study.settings.seed)
    recipe = replace(recipe, columns=tuple(model.classifier.columns.tolist()))
    return fit(recipe, batches, len(model.classes), calibrate=calibrate)


def _frames(model: Model, fold: Fold, *, with_lesion: bool) -> list[ImageSamples]:
    """Evenly spaced held-out frames that have samples of tumor, or only of other classes."""
    labelled = (e for group in fold.held_out for e in group.images if e.plane and len(e.labels))
    alike = [frame for frame in labelled if _is_tumor(model, frame).any() == with_lesion]
    return alike[:: 1 + len(alike) // _FRAMES_PER_FOLD]


def _is_tumor(model: Model, frame: ImageSamples) -> Array:
    return np.array([model.tissue_classes[label].role == "tumor" for label in frame.labels])


def _focus_scores(model: Model, frame: ImageSamples, around_lesion: bool = False) -> list[float]:
    """The score of a frame's map, or of the windows clear of its lesions; none without room."""
    assert frame.plane is not None
    (tissue,) = model.judge_lazily([frame.plane])
    log_odds = tissue.tumor_log_odds
    assert log_odds is not None
    if around_lesion:
        top, left, bottom, right = frame.boxes[_is_tumor(model, frame)].T
        reach = model.block * max(tissue.zoom) / 2
        near = shapely.box(left - reach, top - reach, right + reach, bottom + reach)
        is_near = cells_in(shapely.union_all(near), tissue.windows, tissue.zoom)
        log_odds = np.where(is_near, np.nan, log_odds)
    score = focus_score(log_odds, tissue.valid_pixels, model.min_focus)
    return [] if score is None or not np.isfinite(score) else [score]
