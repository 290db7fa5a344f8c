"""Validate a saved model on another study. Nothing is fitted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.families.network import network_spec_in
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.samples.image_samples import ImageSamples
from napari_ocm_lbp.samples.store import SampleStore
from napari_ocm_lbp.study.classes import TissueClass, find_class
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.training.groups import Fold, whole_specimens
from napari_ocm_lbp.training.marks import seen_images, seen_specimens
from napari_ocm_lbp.validation.caveats import Caveat, caveats
from napari_ocm_lbp.validation.results import Evaluation
from napari_ocm_lbp.validation.splits import Split
from napari_ocm_lbp.validation.trials import Trial, has_outlines, score_groups
from napari_ocm_lbp.wording import counted, listing


def evaluate_model(study: Study, model: Model) -> Evaluation:
    """Score every labelled sample and diagnosed specimen as ``model.predict`` would."""
    study = replace(study, settings=replace(study.settings, kind=model.kind))
    store = SampleStore(strict=True, model_profile=model.profile)
    samples = store.collect(store.survey(study), model.extraction)
    classes, images = _in_model_terms(study, model, samples.images)
    groups, duplicates = whole_specimens(replace(samples, images=images))
    scores = score_groups(
        model, groups, model.has_verdict, model.has_verdict and has_outlines(groups), maps=True
    )
    logs = scores.log_probabilities
    if not len(logs) and not scores.judgments:
        raise InputError(f"{study.folder}: has no labels or diagnoses to test this model on.")
    unknown = len(classes) - len(model.classes)
    logs = np.pad(logs, [(0, 0), (0, unknown)], constant_values=-np.inf)
    seen, is_seen = _on_seen(model, images)
    folds, numbers = ((Fold((), tuple(groups)),),), np.zeros((1, len(logs)), np.int16)
    split = Split("external", tuple(groups), folds, numbers, (), duplicates, None, is_seen)
    trial = Trial.of(split, len(classes), [replace(scores, log_probabilities=logs)])
    notes = list(dict.fromkeys(note for e in images if e.plane for note in e.plane.notes))
    if unknown:
        names = listing(tissue.name for tissue in classes[-unknown:])
        notes.append(f"The model has no class {names}, so those samples count as mistakes.")
    found = *seen, *caveats(study, classes, trial), *map(Caveat, notes)
    return Evaluation(
        study,
        classes,
        trial,
        (model.block, model.stride),
        found,
        model=model,
        network=network_spec_in(model.extraction.features),
    )


def _in_model_terms(
    study: Study, model: Model, images: tuple[ImageSamples, ...]
) -> tuple[tuple[TissueClass, ...], tuple[ImageSamples, ...]]:
    """The model's classes and then the study's others, and labels that index those."""
    classes, places = list(model.tissue_classes), np.zeros(len(study.classes), np.intp)
    true = [np.unique(e.truth[e.truth > 0]) - 1 for e in images if e.truth is not None]
    used = np.unique(np.concatenate([*(image.labels for image in images), *true]))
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
    from_1 = np.append(0, places + 1).astype(np.uint8)
    return tuple(classes), tuple(
        replace(e, labels=places[e.labels], truth=None if e.truth is None else from_1[e.truth])
        for e in images
    )


def _on_seen(model: Model, images: Sequence[ImageSamples]) -> tuple[list[Caveat], bool]:
    """What the study shares with the model's training, and whether that is beyond doubt."""
    notes = []
    if same := seen_images(model, images):
        files = sorted({image.row.image for image in same})
        text = f"Optimistic: the model was trained on {counted(len(files), 'image')} of this study."
        notes.append(Caveat(text, tuple(image.specimen for image in same), listing(files)))
    if found := seen_specimens(model, images):
        some = f"About {counted(len(found.names), 'specimen')}"
        text = (
            f"{some} match the model's training specimens in name, though not in looks. If they "
            "are the same patients, this is no external validation."
        )
        if found.look_alike:
            text = f"{some} match the model's training specimens in both name and looks."
        notes.append(Caveat(text, found.names))
    return notes, bool(same or (found and found.look_alike))
