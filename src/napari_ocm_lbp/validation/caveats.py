"""What else a reader must know before trusting a validation's figures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.study.classes import TissueClass
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.training.groups import Group, duplicates_text
from napari_ocm_lbp.training.thresholds import FEWEST_OF_EACH
from napari_ocm_lbp.validation.estimates import FEWEST_SPECIMENS
from napari_ocm_lbp.validation.trials import Trial
from napari_ocm_lbp.wording import counted, listing


@dataclass(frozen=True)
class Caveat:
    """A note whose names are kept apart from its text, so that a report can leave them out."""

    text: str
    """It names no specimen or file."""
    specimens: tuple[str, ...] = ()
    detail: str = ""
    """For the user alone, in the place of the specimens. It may name files."""

    def __str__(self) -> str:
        return self._with(self.detail or listing(self.specimens))

    def numbered(self, numbers: Mapping[str, int]) -> str:
        """With the specimens by number."""
        found = sorted({numbers[name] for name in self.specimens})
        noun = "specimen" if len(found) == 1 else "specimens"
        return self._with(f"{noun} {listing(map(str, found))}" if found else "")

    def _with(self, names: str) -> str:
        return f"{self.text.rstrip('.')}: {names.rstrip('.')}." if names else self.text


def caveats(study: Study, classes: Sequence[TissueClass], trial: Trial) -> list[Caveat]:
    """Those that follow from the folds and their results."""
    return [
        *map(Caveat, trial.split.notes),
        *_on_images(study, trial),
        *_on_classes(classes, trial),
        *_on_intervals(trial),
        *_on_verdicts(study, trial),
    ]


def _on_images(study: Study, trial: Trial) -> Iterator[Caveat]:
    if copies := trial.split.duplicates:
        yield Caveat(
            "Identical images lie under different specimens, which are held out together.",
            tuple(image.specimen for same in copies for image in same),
            duplicates_text(copies),
        )
    if not study.has_specimen_names:
        yield Caveat(
            "The study names no specimens, so each image counts as its own. If several images "
            "come from one patient, these figures are optimistic: fill in the specimen column."
        )
    if small := [e for group in trial.split.groups for e in group.images if e.too_small]:
        yield Caveat(
            "Some regions have too few valid pixels to describe, and so are left out.",
            tuple(image.specimen for image in small),
            listing(dict.fromkeys(name for image in small for name in image.too_small)),
        )


def _on_classes(classes: Sequence[TissueClass], trial: Trial) -> Iterator[Caveat]:
    split = trial.split
    if split.unit in ("random", "external"):
        return
    holders: dict[int, list[Group]] = {}
    for group in split.groups:
        for label in np.unique(group.batch.labels).tolist():
            holders.setdefault(label, []).append(group)
    for label, groups in sorted(holders.items()):
        if len(groups) == 1:
            yield Caveat(
                f"The class {classes[label].name} cannot be learned while it is held out, and "
                f"counts as mistakes, because it is in one {split.unit} only.",
                tuple(groups[0].specimens) if split.unit == "specimen" else (),
            )
    if untrained := sum(method is None for method in trial.chosen):
        yield Caveat(
            f"In {counted(untrained, 'fold')}, only one class was left to train on. It is the "
            "prediction for all that was held out."
        )


def _on_intervals(trial: Trial) -> Iterator[Caveat]:
    groups = trial.split.groups
    labelled = sum(len(group.labels) > 0 for group in groups)
    counts = {
        "samples": 1 if trial.split.unit in ("image", "area") else labelled,
        "verdicts": sum(bool(group.diagnoses) for group in groups) if trial.judgments[0] else 0,
    }
    if few := {what: count for what, count in counts.items() if 0 < count < FEWEST_SPECIMENS}:
        yield Caveat(
            f"No confidence intervals are given for {' or '.join(few)}: they take "
            f"{FEWEST_SPECIMENS} specimens, and the study has {max(few.values())}."
        )


def _on_verdicts(study: Study, trial: Trial) -> Iterator[Caveat]:
    if trial.split.unit == "random" or not study.diagnoses:
        return
    judged = [judgment for found in trial.judgments for judgment in found.values()]
    if not judged:
        yield Caveat(
            "The diagnoses are not used: verdicts need a tumor class, another class, and "
            "specimens that can be held out whole."
        )
        return
    specimens = {name for group in trial.split.groups for name in group.specimens}
    if unjudged := sorted(specimens - set(trial.judgments[0])):
        yield Caveat(
            "Some specimens are not in the figures for verdicts, for lack of a diagnosis or of "
            "other labelled specimens.",
            tuple(unjudged),
        )
    if len({study.diagnoses[name] for name in trial.judgments[0]}) == 1:
        yield Caveat("All the specimens have the same diagnosis, so there is no ROC curve.")
    if trial.split.unit != "external" and any(each.wan_threshold is None for each in judged):
        yield Caveat(
            f"No threshold was fitted in folds that trained on fewer than {FEWEST_OF_EACH} "
            "specimens of either diagnosis."
        )
