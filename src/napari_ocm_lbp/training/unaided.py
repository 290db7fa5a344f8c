"""Find a lesion in a frame that nobody has outlined.

The features of a whole frame are mostly those of its normal mucosa, so the foci of its map count
beside its grade. Where regions were outlined, a second classifier learns the windows inside them
and makes that map. The map has a threshold of its own, which is set on held-out frames.
"""

import math
import statistics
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

_LESIONS_FOUND = 0.95
"""The least share of held-out lesions that must be found, by the map or as a whole frame."""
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
    lesions, lesion_free = [], []
    # The experts of a fine map were weighed on held-out specimens already, and patches hold no map.
    can_fit = model.fine is None and (model.window_classifier or model.extraction.field_width)
    for fold in folds if can_fit else ():
        if blind := _without_fold(model, samples, fold, fitted(fold)):
            for frame in _frames(blind, fold, with_lesion=False):
                lesion_free += _focus_scores(blind, frame)
            for frame in _frames(blind, fold, with_lesion=True) if blind.window_classifier else ():
                lesion_free += _focus_scores(blind, frame, around_lesion=True)
                lesions += (
                    [math.inf] if _is_found_whole(blind, frame) else _focus_scores(blind, frame)
                )
    if not (model.fine or model.window_classifier) and len(lesion_free) < FEWEST_OF_EACH:
        return model  # A classifier of whole frames errs too much on windows to count untested.
    offset = model.threshold_log_odds - focus_threshold(lesions, lesion_free)
    return replace(model, focus_offset=offset)


def focus_threshold(lesions: Sequence[float], lesion_free: Sequence[float]) -> float:
    """In log-odds, from 0 up: well above the lesion-free tissue, as far as the lesions allow."""
    if not lesion_free:
        return 0.0
    highest = max(lesion_free)
    threshold = highest + _TAIL_ALLOWANCE * (highest - statistics.median(lesion_free))
    if lesions:
        threshold = min(threshold, sorted(lesions)[int((1 - _LESIONS_FOUND) * len(lesions))])
    return max(0.0, threshold)


def _without_fold(
    model: Model, samples: StudySamples, fold: Fold, classifier: Classifier
) -> Model | None:
    """The model as the fold's training side teaches it, with scores on the model's own scale."""
    classifier = replace(classifier, temperature=model.classifier.temperature)
    blind = replace(model, classifier=classifier, cell_bound=None, region_bound=None)
    if model.window_classifier:
        batches = [group.window_batch for group in fold.training]
        if (windows := _fit_windows(model, samples, batches, calibrate=False)) is None:
            return None
        windows = replace(windows, temperature=model.window_classifier.temperature)
        blind = replace(blind, window_classifier=windows)
    return blind if blind.has_verdict else None


def _is_found_whole(model: Model, frame: ImageSamples) -> bool:
    """Such a lesion needs no map, and so does not hold its threshold down."""
    assert frame.plane is not None
    (grade,) = model.grade([frame.plane.frame_features])
    return grade is not None and grade.log_odds >= model.threshold_log_odds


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
