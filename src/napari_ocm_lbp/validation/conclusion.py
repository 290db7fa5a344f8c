"""A validation in plain words: whether to believe it, its main figures, and what to do next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from napari_ocm_lbp.features.feature_text import names_network
from napari_ocm_lbp.validation.estimates import FEWEST_SPECIMENS, Estimate
from napari_ocm_lbp.validation.figures import Confounder, Figures
from napari_ocm_lbp.validation.metrics import OperatingPoint, SpecimenMetrics
from napari_ocm_lbp.wording import listing

Outcome: TypeAlias = Literal["better than chance", "no better than chance", "unproven"]

_WORTH_MORE_SPECIMENS = 0.02
"""The gain in balanced accuracy, from half of the specimens to all, that counts as rising."""
_MISSED = 0.15
"""The loss of sensitivity, without the outlines, that is worth advice."""
_FEW_OF_A_KIND = 5
_POOR_ACCURACY = 0.85
_GROUPS_QUOTED = 2


@dataclass(frozen=True)
class Conclusion:
    """The dock, the terminal and the report all begin with this. It names no specimen or file."""

    outcome: Outcome
    headline: str
    gist: str
    """How well it does, without statistics; empty where the figures cannot be believed."""
    warnings: tuple[str, ...]
    """One for each confounder, or for several that part the images alike."""
    figures: tuple[str, ...]
    """Each says what it counts: specimens, frames, samples or pixels."""
    advice: str

    @property
    def lines(self) -> list[str]:
        return [f"{self.headline} {self.gist}".strip(), *self.warnings, *self.figures, self.advice]


def conclude(found: Figures) -> Conclusion:
    """``found`` is with specimens held out wherever the study allows that."""
    outcome, headline = _headline(found)
    alike: dict[tuple[int, ...], list[Confounder]] = {}
    for confounder in found.confounders:
        # Each image is known by the first of its group, whatever the groups are called.
        _, firsts, groups = np.unique(
            confounder.association.factor.groups, return_index=True, return_inverse=True
        )
        alike.setdefault(tuple(firsts[groups]), []).append(confounder)
    warnings = tuple(map(_warning, alike.values()))
    advice = f"What would help most: {_advice(found, outcome)}"
    if _network_may_help(found, outcome):
        advice += (
            " Also try the pretrained network, which sees shape and context (the features deep)."
        )
    gist = _gist(found) if outcome == "better than chance" else ""
    return Conclusion(outcome, headline, gist, warnings, tuple(_figures(found)), advice)


def sample_kind(found: Figures) -> str:
    """What the samples are, as a heading."""
    return "Samples under strokes" if found.has_strokes else "Samples"


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def learning_text(found: Figures) -> str:
    """What the learning curve says, if there is one."""
    if (gain := _gain(found)) is None:
        return ""
    *_, half, whole = found.learning_curve
    change = (
        f"From {half.specimens:.0f} to {whole.specimens:.0f} training specimens, the samples' "
        f"balanced accuracy went from {half.balanced_accuracy.value:.1%} to "
        f"{whole.balanced_accuracy.value:.1%}"
    )
    if gain.value >= _WORTH_MORE_SPECIMENS:
        return f"{change}, so more specimens are likely to help."
    return f"{change}, so more of the same kind are unlikely to help much."


def _headline(found: Figures) -> tuple[Outcome, str]:
    chance = found.chance
    if found.trial.split.is_seen_before:
        return "unproven", (
            "This is no external validation: the model was trained on specimens of this study, "
            "so the figures say little about new patients."
        )
    if found.is_of_one_specimen or found.split == "random":
        return "unproven", "No specimen could be held out, so this says nothing about new patients."
    if chance is None:
        return "unproven", "With one class or diagnosis only, it cannot be compared with chance."
    does = (
        "judges new specimens" if found.is_tested_by_auc else "classes the tissue of new specimens"
    )
    if not chance.can_be_passed and not _is_poor(found):
        return "unproven", "There are too few specimens to tell whether it is better than chance."
    if not chance.is_passed:
        return "no better than chance", (
            f"The model {does} no better than chance ({p_text(chance.p)}). Do not rely on it."
        )
    if suspects := [each.name for each in found.confounders if each.could_explain_all]:
        return "unproven", (
            f"Do not trust these figures: they could come from {listing(suspects, ' or ')} alone, "
            "and not from the tissue."
        )
    if _fails_unaided(found):
        return "unproven", (
            "The model grades outlined regions better than chance, but does not find them by "
            f"itself. {_gist(found)}"
        )
    headline = f"The model {does} better than chance ({p_text(chance.p)})."
    if found.leading and not found.is_tested_by_auc:
        headline += " Too few specimens have each diagnosis to say that of its verdicts."
    return "better than chance", headline


def _gist(found: Figures) -> str:
    point = found.leading.point if found.leading else found.frames[0] if found.frames else None
    if point is None:
        if not found.has_strokes:
            return ""
        return "That is judged on the strokes alone: look at the maps too."
    # A mean over rounds is rounded down, so that 5.6 of 6 does not read as flawless.
    (hits, _, _), (_, cleared, _) = np.floor(point.counts.round(6))
    positives, negatives = point.counts.sum(axis=1)
    subject = "Unaided, it" if found.frames else "It"
    cases = "malignant specimens" if found.leading else "frames with tumor"
    return (
        f"{subject} finds {hits:.0f} of the {positives:.0f} {cases}, "
        f"and clears {cleared:.0f} of the {negatives:.0f} others."
    )


def _fails_unaided(found: Figures) -> bool:
    """Without diagnoses, only the outlined samples were tested against chance."""
    if found.is_tested_by_auc or not found.frames:
        return False
    sensitivity, specificity = found.frames[0].sensitivity.value, found.frames[0].specificity.value
    return sensitivity < 0.5 or sensitivity + specificity <= 1


def _is_poor(found: Figures) -> bool:
    if found.is_tested_by_auc and found.leading:
        return found.leading.auc.value <= 0.5
    return found.metrics.balanced_accuracy.value <= 1 / len(np.unique(found.labels))


def _warning(alike: Sequence[Confounder]) -> str:
    confounder = alike[0]
    association = confounder.association
    truth = "diagnoses" if association.follows_diagnosis else "labels"
    what = " and ".join(
        f"the column {each.name}" if each.association.factor.is_column else f"the {each.name}"
        for each in alike
    )
    start = f"The {truth} follow {what} ({p_text(association.p)})"
    if not (confounder.is_separable and confounder.within):
        return f"{start}, and this study cannot tell the two apart."
    by_auc = confounder.is_tested_by_auc
    figures = [
        f"{figure.value:{'.3f' if by_auc else '.1%'}} ({group.name})"
        for group in confounder.subgroups
        if (figure := group.auc if by_auc else group.balanced_accuracy)
    ]
    measure = "specimen AUC" if by_auc else "samples' balanced accuracy"
    quoted = " and ".join(figures[:_GROUPS_QUOTED])
    better = "still better" if confounder.within.is_passed else "no better"
    return (
        f"{start}. Within its groups the model is {better} than chance "
        f"({p_text(confounder.within.p)}): the {measure} is {quoted}."
    )


def _figures(found: Figures) -> Iterator[str]:
    if found.unaided and found.specimens:
        yield f"Specimens, unaided: {_specimen_text(found.unaided)}."
        yield f"Specimens, with the outlines given: {_specimen_text(found.specimens)}."
    elif found.specimens:
        yield f"Specimens: {_specimen_text(found.specimens)}."
    if found.frames:
        unaided, outlined = map(_rates_text, found.frames)
        yield f"Frames, unaided: {unaided}. With the outlines given: {outlined}."
    if found.pixels:
        each = listing(f"{c.name} {c.iou.value:.1%}" for c in found.pixels.per_class)
        yield f"Maps, by pixel: mean IoU {found.pixels.mean_iou.text()}; {each}."
    if len(found.labels):
        metrics = found.metrics
        text = (
            f"{sample_kind(found)}: balanced accuracy {metrics.balanced_accuracy.text()}, where "
            f"chance is {1 / len(np.unique(found.labels)):.0%}; accuracy {metrics.accuracy.text()}."
        )
        if found.has_strokes:
            text += " Strokes lie well inside each tissue, so the map as a whole is less accurate."
        yield text


def _specimen_text(specimens: SpecimenMetrics) -> str:
    area = f"AUC {specimens.auc.text('.3f')}, " if specimens.has_both_diagnoses else ""
    return area + _rates_text(specimens.point)


def _rates_text(point: OperatingPoint) -> str:
    rates = {"sensitivity": point.sensitivity, "specificity": point.specificity}
    parts = [f"{name} {rate.text()}" for name, rate in rates.items() if not np.isnan(rate.value)]
    return ", ".join([*parts, f"inconclusive {point.inconclusive.value:.1%}"])


def _advice(found: Figures, outcome: Outcome) -> str:
    """The first that applies, from the most basic flaw to the finest."""
    if found.trial.split.is_seen_before:
        return "test the model on patients that it has never seen."
    if found.is_of_one_specimen or found.split == "random":
        return "annotate more specimens, and name each in the specimen column."
    if suspect := next((each for each in found.confounders if each.could_explain_all), None):
        truth = "diagnosis" if suspect.association.follows_diagnosis else "class"
        advice = f"add specimens so that each {truth} occurs with each {suspect.name}"
        if suspect.association.factor.is_column:
            return f"{advice}. If that column only restates the truth, remove it."
        return f"{advice}, or export all images alike from their originals."
    if not found.study.has_specimen_names:
        return "name each image's specimen, so that no patient is on both sides of a fold."
    if scarce := _scarce(found):
        return f"more specimens, above all {scarce}."
    if outcome == "no better than chance":
        return (
            "check the labels and diagnoses, starting with the worst mistakes. If they are right, "
            "these features do not show the difference, or it takes many more specimens."
        )
    if found.frames and (found.frames[1].sensitivity - found.frames[0].sensitivity).value > _MISSED:
        return (
            "outline more lesions, and the normal tissue around them. The model misses frames that "
            "it gets right with their outlines."
        )
    if len(found.trial.split.groups) < FEWEST_SPECIMENS:
        return "more specimens. With so few, every figure is uncertain."
    if (gain := _gain(found)) and gain.value >= _WORTH_MORE_SPECIMENS:
        return "more specimens, as the learning curve still rises."
    if confusion := _worst_confusion(found):
        flat = " More specimens of the same kind are unlikely to help much." if gain else ""
        return f"look at the worst mistakes, where {confusion}.{flat}"
    return "test the saved model on specimens from another site or day."


def _network_may_help(found: Figures, outcome: Outcome) -> bool:
    if found.split == "external" or names_network(found.study.settings.features):
        return False
    if outcome == "no better than chance":
        return True
    return bool(len(found.labels) and found.metrics.balanced_accuracy.value < _POOR_ACCURACY)


def _scarce(found: Figures) -> str:
    """The diagnosis or class with the fewest specimens, if those are few."""
    counts = {f"with {c.name}": c.specimens for c in found.metrics.per_class if c.specimens}
    if found.leading:
        malignant = found.leading.malignant
        counts = {"malignant ones": malignant.sum(), "benign ones": (~malignant).sum(), **counts}
    kind = min(counts, key=counts.__getitem__)
    return (
        f"{kind}, of which there {_are(counts[kind])}"
        if counts[kind] < min(_FEW_OF_A_KIND, len(found.trial.split.groups))
        else ""
    )


def _are(count: int) -> str:
    return "is 1" if count == 1 else f"are {count or 'none'}"


def _gain(found: Figures) -> Estimate | None:
    if not found.learning_curve:
        return None
    *_, half, whole = found.learning_curve
    return whole.balanced_accuracy - half.balanced_accuracy


def _worst_confusion(found: Figures) -> str:
    counts = found.metrics.confusion
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    np.fill_diagonal(shares, 0)
    true, called = np.unravel_index(shares.argmax(), shares.shape)
    if shares[true, called] < 0.01:
        return ""
    names = found.classes
    return f"{shares[true, called]:.0%} of {names[true]} is taken for {names[called]}"
