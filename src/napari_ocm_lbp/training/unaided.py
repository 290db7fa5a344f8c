"""Let a model of outlined regions find a lesion in a frame that nobody has outlined.

The features of a whole frame are mostly those of its normal mucosa. So a second classifier learns
the windows inside the regions, and the foci of its map count beside the grade of the frame.
"""

from collections.abc import Iterator, Sequence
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
_FRAMES_PER_FOLD = 24
"""Of each kind, with tumor and without. Validation maps them anew in each of its folds."""


def with_windows(model: Model, samples: StudySamples, batches: Sequence[Batch]) -> Model:
    """The model with a classifier of windows, whose foci count from a probability of 0.5."""
    if not (model.grades_frames and samples.extraction.learns_windows):
        return model
    classifier = _fit_windows(model, samples, batches, calibrate=True)
    if classifier is None:
        return model
    return replace(model, window_classifier=classifier, focus_offset=0.0)


def with_focus_threshold(model: Model, samples: StudySamples, folds: Sequence[Fold]) -> Model:
    """Set the threshold of the map on held-out frames, and shift it onto the model's own."""
    if model.window_classifier is None or not model.has_verdict:
        return model
    lesions, lesion_free = [], []
    # The experts of a fine map are too slow to fit again, and are calibrated as they are.
    for fold in () if model.fine else folds:
        batches = [group.window_batch for group in fold.training]
        if classifier := _fit_windows(model, samples, batches, calibrate=False):
            classifier = replace(classifier, temperature=model.window_classifier.temperature)
            blind = replace(model, window_classifier=classifier, cell_bound=None)
            for with_lesion, without in _focus_scores(blind, fold):
                lesions += [] if with_lesion is None else [with_lesion]
                lesion_free += [] if without is None else [without]
    threshold = focus_threshold(np.array(lesions), np.array(lesion_free))
    return replace(model, focus_offset=model.threshold_log_odds - threshold)


def focus_threshold(lesions: Array, lesion_free: Array) -> float:
    """In log-odds, from 0 up: above the lesion-free tissue, as far as the lesions allow."""
    if min(len(lesions), len(lesion_free)) < FEWEST_OF_EACH:
        return 0.0
    highest = np.quantile(lesions, 1 - _LESIONS_FOUND, method="lower")
    return float(max(0, min(highest, (highest + lesion_free.max()) / 2)))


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


def _focus_scores(model: Model, fold: Fold) -> Iterator[tuple[float | None, float | None]]:
    """For some held-out frames: the score of the lesion, if there is one, and that of the rest."""
    is_tumor = np.array([tissue.role == "tumor" for tissue in model.tissue_classes])
    frames = [e for group in fold.held_out for e in group.images if e.plane and len(e.labels)]
    for has_lesion in (True, False):
        alike = [e for e in frames if is_tumor[e.labels].any() == has_lesion]
        for frame in alike[:: 1 + len(alike) // _FRAMES_PER_FOLD]:
            yield _frame_scores(model, frame, is_tumor[frame.labels])


def _frame_scores(
    model: Model, frame: ImageSamples, is_tumor: Array
) -> tuple[float | None, float | None]:
    assert frame.plane is not None
    (tissue,) = model.judge_lazily([frame.plane])
    assert tissue.tumor_log_odds is not None
    log_odds, areas = tissue.tumor_log_odds, tissue.valid_pixels
    if not is_tumor.any():
        return None, focus_score(log_odds, areas, model.min_focus)
    top, left, bottom, right = frame.boxes[is_tumor].T
    reach = model.block * max(tissue.zoom) / 2
    lesion = shapely.box(left - reach, top - reach, right + reach, bottom + reach)
    is_near = cells_in(shapely.union_all(lesion), tissue.windows, tissue.zoom)
    rest = focus_score(np.where(is_near, np.nan, log_odds), areas, model.min_focus)
    return focus_score(log_odds, areas, model.min_focus), rest
