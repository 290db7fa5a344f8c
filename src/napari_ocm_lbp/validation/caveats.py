"""What a reader must know before trusting a validation's figures."""

from collections.abc import Iterator, Sequence

import numpy as np

from napari_ocm_lbp.study.classes import TissueClass
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.training.thresholds import FEWEST_OF_EACH
from napari_ocm_lbp.validation.estimates import FEWEST_SPECIMENS
from napari_ocm_lbp.validation.trials import Trial
from napari_ocm_lbp.wording import counted, listing


def caveats(study: Study, classes: Sequence[TissueClass], trial: Trial) -> list[str]:
    """Sentences for the top of a report."""
    notes = [*trial.split.notes]
    images = [image for group in trial.split.groups for image in group.images]
    if not study.has_specimen_names:
        notes.append(
            "The study names no specimens, so each image counts as its own. If several images "
            "come from one patient, these figures are optimistic: fill in the specimen column."
        )
    if too_small := list(dict.fromkeys(name for image in images for name in image.too_small)):
        notes.append(f"Too few valid pixels to describe, and so left out: {listing(too_small)}.")
    return [
        *notes,
        *_on_classes(classes, trial),
        *_on_intervals(trial),
        *_on_verdicts(study, trial),
    ]


def _on_classes(classes: Sequence[TissueClass], trial: Trial) -> Iterator[str]:
    unit = trial.split.unit
    if unit in ("random", "external"):
        return
    holders: dict[int, list[str]] = {}
    for group in trial.split.groups:
        for label in np.unique(group.batch.labels).tolist():
            holders.setdefault(label, []).append(group.name)
    lone = [
        classes[k].name + (f" ({names[0]})" if unit == "specimen" else "")
        for k, names in sorted(holders.items())
        if len(names) == 1
    ]
    if lone:
        yield (
            f"In one {unit} only: {listing(lone)}. Such a class cannot be learned while that "
            f"{unit} is held out, so its samples there count as mistakes. Annotate more of it."
        )
    if untrained := sum(method is None for method in trial.chosen):
        yield (
            f"In {counted(untrained, 'fold')}, only one class was left to train on. It is the "
            "prediction for all that was held out."
        )


def _on_intervals(trial: Trial) -> Iterator[str]:
    groups = trial.split.groups
    labelled = sum(len(group.labels) > 0 for group in groups)
    counts = {
        "classes": 1 if trial.split.unit in ("image", "area") else labelled,
        "verdicts": sum(bool(group.diagnoses) for group in groups) if trial.judgments[0] else 0,
    }
    if few := {what: count for what, count in counts.items() if 0 < count < FEWEST_SPECIMENS}:
        yield (
            f"No confidence intervals are given for {' or '.join(few)}: they resample specimens, "
            f"which takes {FEWEST_SPECIMENS} or more, and there {_are(max(few.values()))}."
        )


def _on_verdicts(study: Study, trial: Trial) -> Iterator[str]:
    if trial.split.unit == "random" or not study.diagnoses:
        return
    judged = [judgment for found in trial.judgments for judgment in found.values()]
    if not judged:
        yield (
            "The diagnoses are not used: verdicts need a tumor class, another class, and "
            "specimens that can be held out whole."
        )
        return
    specimens = {name for group in trial.split.groups for name in group.specimens}
    if unjudged := sorted(specimens - set(trial.judgments[0])):
        yield (
            "Not in the figures for verdicts, for lack of a diagnosis or of other labelled "
            f"specimens: {listing(unjudged)}."
        )
    if len({study.diagnoses[name] for name in trial.judgments[0]}) == 1:
        yield "All the specimens have the same diagnosis, so there is no ROC curve."
    if trial.split.unit != "external" and any(each.wan_threshold is None for each in judged):
        yield (
            f"The threshold stayed at 0.5 in folds that trained on fewer than {FEWEST_OF_EACH} "
            "specimens of either diagnosis."
        )
    if any(each.evidence.verdict(each.threshold) == "inconclusive" for each in judged):
        yield (
            "Inconclusive verdicts count against sensitivity and specificity. The ROC curve ranks "
            "such specimens by their scores, and at the wrong end where they have none."
        )


def _are(count: int) -> str:
    return "is 1" if count == 1 else f"are {count}"
