"""Train a finished model."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.extraction import Detail
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.progress import tell
from napari_ocm_lbp.samples.shortfall import shortfall_advice
from napari_ocm_lbp.samples.store import StudySamples, with_settings
from napari_ocm_lbp.study.classes import roles_text
from napari_ocm_lbp.study.study import Study, as_study
from napari_ocm_lbp.training.groups import (
    Group,
    duplicates_text,
    trained_classes,
    whole_specimens,
)
from napari_ocm_lbp.training.marks import training_marks
from napari_ocm_lbp.training.methods import Method, collect_for, methods_within, open_methods
from napari_ocm_lbp.training.thresholds import FEWEST_OF_EACH, left_out_rates
from napari_ocm_lbp.training.tuning import TunedModel, fit_and_tune
from napari_ocm_lbp.wording import counted, listing
from napari_ocm_lbp.workers import Client, computing_on


def train(
    study: Study | str | os.PathLike[str],
    features: str | None = None,
    classifier: str | None = None,
    block: int | None = None,
    stride: int | None = None,
    *,
    detail: Detail | None = None,
    smoothing: float | None = None,
    network: str | None = None,
    select: int | None = None,
    sensitivity: float | None = None,
    seed: int | None = None,
    threads: int | None = None,
    client: Client | None = None,
) -> Model:
    """Train on all of a study's samples. An argument left out takes the study's setting.

    Parameters
    ----------
    study : Study or path
    features, classifier : str, optional
        With ``"auto"``, or where the study names none, they are chosen by holding out specimens.
    block, stride : int, optional
        The size of a window, and the step between windows, in pixels.
    detail : "fine" or "blocks", optional
        Small cells with smooth borders, or the papers' map with one window for each cell. It is
        ``"fine"`` unless the features are a paper's preset or the stride equals the block.
    smoothing : float, optional
        Of a fine map, from 0 to 4. By default it is chosen on held-out samples.
    network : str, optional
        For the features ``"deep"``: a name on the Hugging Face hub or a folder, not DINOv2-small.
    select : int, optional
        Keep only so many columns, by information gain.
    sensitivity : float, optional
        Set the threshold for this sensitivity, not for the best sum with specificity.
    seed : int, optional
    threads, client : optional
        Where to count: on so many threads, or on a ``dask.distributed`` cluster.

    Returns
    -------
    Model
        ``model.training["summary"]`` says what was chosen, and how the threshold was set.
    """
    study = with_settings(
        as_study(study),
        features=features,
        classifier=classifier,
        block=block,
        stride=stride,
        detail=detail,
        smoothing=smoothing,
        network=network,
        select=select,
        sensitivity=sensitivity,
        seed=seed,
    )
    with computing_on(threads, client):
        samples, (methods,) = collect_for(study, [open_methods(study.settings)])
        return train_on_samples(samples, methods)


def train_on_samples(samples: StudySamples, methods: Sequence[Method] | None = None) -> Model:
    """``train`` on samples from a strict store.

    ``auto`` chooses among the candidates whose operators the samples hold.
    """
    methods = methods or methods_within(samples)
    groups, duplicates = whole_specimens(samples)
    if duplicates:
        tell(
            f"Identical images lie under different specimens: {duplicates_text(duplicates)}. "
            "Those specimens are held out together."
        )
    for note in check_classes(samples, groups):
        tell(note)
    return with_record(samples, groups, methods, fit_and_tune(samples, groups, methods))


def check_classes(samples: StudySamples, groups: Sequence[Group]) -> list[str]:
    """Refuse fewer than two trainable classes; a note names those that have no samples."""
    study, trained = samples.study, trained_classes(groups).tolist()
    if len(trained) < 2:
        found = f"only {study.classes[trained[0]].name} has" if trained else "no class has"
        raise InputError(
            f"{study.folder}: {found} samples to train on. {shortfall_advice(samples)}"
        )
    notes = []
    if empty := [tissue.name for k, tissue in enumerate(study.classes) if k not in trained]:
        notes.append(f"No samples to train on, and so never predicted: {listing(empty)}.")
    learned = [study.classes[k] for k in trained]
    unknown = [tissue.name for tissue in learned if tissue.role is None]
    if unknown and any(tissue.role == "tumor" for tissue in learned):
        notes.append(
            f"These classes have no role, so what shows them is never called benign: "
            f"{listing(unknown)}. Give each the role tumor or benign, in classes.csv or the dock."
        )
    return notes


def _threshold_line(tuned: TunedModel, sensitivity: float | None) -> str:
    """How the threshold was set."""
    malignant = tuned.malignant
    if not tuned.is_tuned:
        wish = "" if sensitivity is None else f", and not set for {sensitivity:.0%} sensitivity,"
        return (
            f"The threshold is 0.5{wish} until {FEWEST_OF_EACH} benign and {FEWEST_OF_EACH} "
            "malignant specimens can be held out. Till then a verdict follows the likeliest class."
        )
    aim = "the best sum of sensitivity and specificity"
    aim = aim if sensitivity is None else f"{sensitivity:.0%} sensitivity"
    return (
        f"The threshold is {tuned.model.threshold:.4g}, for {aim} over the held-out scores of "
        f"{malignant.sum()} malignant and {(~malignant).sum()} benign specimens."
    )


def _frame_lines(model: Model) -> list[str]:
    """How the model deals with frames that are recorded otherwise, or have no outline."""
    extraction, lines = model.extraction, []
    if width := extraction.field_width:
        rule = "are resized to" if extraction.adapts_frames else "get a verdict only with about"
        lines.append(f"Frames {rule} a field of view of {width} px.")
    if extraction.adapts_frames:
        lines.append("It also learned from copies of each sample that went through H.264.")
    if model.focus_offset is not None:
        lines.append("A frame without an outline is judged by the foci of its map as well.")
    return lines


def with_record(
    samples: StudySamples, groups: Sequence[Group], methods: Sequence[Method], tuned: TunedModel
) -> Model:
    """The pruned model, with how it was trained as plain data: no path or specimen name."""
    settings, choice = samples.study.settings, tuned.choice
    sample_count = sum(int(group.sample_counts.sum()) for group in groups)
    specimens = sum(len(group.specimens) for group in groups if len(group.batch.labels))
    lines = [
        f"Trained {choice.method} on {counted(sample_count, 'sample')} of "
        f"{counted(specimens, 'specimen')}."
    ]
    if choice.tried:
        lines.append(f"auto chose this among {len(methods)} methods, by holding out specimens.")
    elif len(methods) > 1:
        lines.append("That is the fixed default: there are too few specimens for auto to choose.")
    if fine := tuned.model.fine:
        say = listing(f"{expert.name} {expert.weight:.2g}" for expert in fine.experts)
        lines.append(
            f"Maps are fine, on cells of {samples.extraction.cell} px with smoothing "
            f"{fine.smoothing:g}. The experts' weights are: {say}."
        )
    lines += _frame_lines(tuned.model)
    if not samples.study.has_specimen_names:
        lines.append("The study names no specimens, so each image counts as its own.")
    lines.append(f"Roles: {roles_text(tuned.model.tissue_classes)}.")
    record: dict[str, Any] = {
        "features": choice.method.features,
        "classifier": choice.method.recipe.classifier,
        "options": choice.method.recipe.settings(),
        "equal_specimens": choice.method.recipe.equal_specimens,
        "select": settings.select,
        "seed": settings.seed,
        "samples": sample_count,
        "specimens": specimens,
        "auto": {str(method): round(score, 4) for method, score in choice.tried},
        **training_marks(tuned.model, samples.images),
    }
    if tuned.model.has_verdict:
        lines.append(_threshold_line(tuned, settings.sensitivity))
    if tuned.is_tuned:
        rates = left_out_rates(tuned.log_odds, tuned.malignant, settings.sensitivity)
        record["sensitivity"], record["specificity"] = rates
        lines.append(
            f"With each specimen left out of its threshold, sensitivity is {rates[0]:.0%} and "
            f"specificity {rates[1]:.0%}. For figures to publish, validate the study."
        )
    return replace(tuned.model.pruned(), training=record | {"summary": "\n".join(lines)})
