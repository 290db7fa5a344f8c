"""Validate a saved model on another study. Nothing is fitted."""

from dataclasses import replace

import numpy as np

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.samples.image_samples import ImageSamples
from napari_ocm_lbp.samples.store import SampleStore
from napari_ocm_lbp.study.classes import TissueClass, find_class
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.training.groups import Fold, whole_specimens
from napari_ocm_lbp.training.judging import classify
from napari_ocm_lbp.training.training import MARK_DIGITS
from napari_ocm_lbp.validation.caveats import caveats
from napari_ocm_lbp.validation.results import Evaluation
from napari_ocm_lbp.validation.splits import Split
from napari_ocm_lbp.validation.trials import Trial, judge_groups
from napari_ocm_lbp.wording import counted, listing


def evaluate_model(study: Study, model: Model) -> Evaluation:
    """Score every labelled sample and diagnosed specimen as ``model.predict`` would."""
    study = replace(study, settings=replace(study.settings, kind=model.kind))
    store = SampleStore(strict=True, model_profile=model.profile)
    samples = store.collect(store.survey(study), model.extraction)
    notes = list(dict.fromkeys(note for e in samples.images if e.plane for note in e.plane.notes))
    classes, images = _in_model_terms(study, model, samples.images)
    groups, _ = whole_specimens(replace(samples, images=images))
    judgments = judge_groups(model, groups) if model.has_verdict else {}
    logs = np.concatenate([classify(model, group.images) for group in groups])
    if not len(logs) and not judgments:
        raise InputError(f"{study.folder}: has no labels or diagnoses to test this model on.")
    unknown = len(classes) - len(model.classes)
    logs = np.pad(logs.astype(np.float32), [(0, 0), (0, unknown)], constant_values=-np.inf)
    folds = ((Fold((), tuple(groups)),),)
    split = Split("external", tuple(groups), folds, np.zeros((1, len(logs)), np.int16))
    trial = Trial(split, logs[None], [judgments])
    if unknown:
        names = listing(tissue.name for tissue in classes[-unknown:])
        notes.append(f"The model has no class {names}, so those samples count as mistakes.")
    notes = [*_on_seen_images(model, images), *caveats(study, classes, trial), *notes]
    windows = model.block, model.stride
    return Evaluation(study, classes, trial, windows, tuple(notes), model=model)


def _in_model_terms(
    study: Study, model: Model, images: tuple[ImageSamples, ...]
) -> tuple[tuple[TissueClass, ...], tuple[ImageSamples, ...]]:
    """The model's classes and then the study's others, and labels that index those."""
    classes, places = list(model.tissue_classes), np.zeros(len(study.classes), np.intp)
    used = np.unique(np.concatenate([image.labels for image in images]))
    for label in used:
        own = study.classes[label]
        if (known := find_class(classes, own.name)) is None:
            classes.append(known := own)
        places[label] = classes.index(known)
    if len(used) and places[used].min() >= len(model.classes):
        raise InputError(
            f"{study.folder}: none of its classes is one of the model's, which are "
            f"{listing(model.classes)}. Classes are matched by name."
        )
    return tuple(classes), tuple(replace(image, labels=places[image.labels]) for image in images)


def _on_seen_images(model: Model, images: tuple[ImageSamples, ...]) -> list[str]:
    marks = set(str(model.training.get("image_hashes", "")).split())
    seen = {e.row.image for e in images if (e.fingerprint or "")[:MARK_DIGITS] in marks}
    if not seen:
        return []
    return [
        f"Optimistic, and no external validation: the model was trained on "
        f"{counted(len(seen), 'image')} of this study ({listing(sorted(seen))})."
    ]
