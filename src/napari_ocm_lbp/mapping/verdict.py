"""From probabilities to a score and a verdict, for an image or a specimen."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.study.classes import TissueClass

Verdict: TypeAlias = Literal["malignant", "benign", "inconclusive"]

MUCH_UNFAMILIAR = 0.25
"""Past this share of unfamiliar tissue, there is no verdict to give."""


@dataclass(frozen=True)
class Evidence:
    """What an image or a specimen shows, before a threshold is applied."""

    log_odds: float | None
    """The score as log-odds, which keep their order where probabilities round to 1."""
    doubt: str | None = None
    """Why no verdict can be given."""
    doubt_is_partial: bool = False
    """The doubt rules out ``benign``, but does not concern what gave the score."""
    shows_no_tissue: bool = False
    """That is the doubt. In a video, such a frame is passed over as a dark one is."""
    is_air: bool = False
    """It is an empty slice above the specimen, which hides nothing."""

    @property
    def score(self) -> float | None:
        return None if self.log_odds is None else to_probability(self.log_odds)

    def verdict(self, threshold_log_odds: float) -> Verdict:
        is_high = self.log_odds is not None and self.log_odds >= threshold_log_odds
        if is_high and (self.doubt is None or self.doubt_is_partial):
            return "malignant"
        return "benign" if self.doubt is None else "inconclusive"


class _HasEvidence(Protocol):
    @property
    def evidence(self) -> Evidence | None: ...

    @property
    def threshold_log_odds(self) -> float: ...


class Judged:
    """What an image, a volume or a video says by its ``evidence`` and its threshold."""

    @property
    def score(self: _HasEvidence) -> float | None:
        """The highest threshold at which it would be called malignant."""
        return self.evidence.score if self.evidence else None

    @property
    def verdict(self: _HasEvidence) -> Verdict | None:
        """None for a model that knows no tumor class."""
        return self.evidence.verdict(self.threshold_log_odds) if self.evidence else None

    @property
    def reason(self: _HasEvidence) -> str | None:
        """Why the verdict is ``inconclusive``."""
        if self.evidence and self.evidence.verdict(self.threshold_log_odds) == "inconclusive":
            return self.evidence.doubt
        return None


def corrections_note(verdict: Verdict | None, uncorrected: Verdict | None) -> str | None:
    """Says so, if a verdict would be another without the image's own strokes."""
    if uncorrected == verdict:
        return None
    return f"This verdict rests on your corrections. Without the strokes, it is {uncorrected}."


def specimen_evidence(images: Iterable[Evidence]) -> Evidence:
    """The highest score of a specimen's images. One image in doubt rules out ``benign``."""
    images = list(images) or [Evidence(None, "It has no image to judge.")]
    images = [image for image in images if not image.is_air] or images
    sound = [image for image in images if image.doubt is None or image.doubt_is_partial]
    scores = [image.log_odds for image in sound or images if image.log_odds is not None]
    doubt = next((image.doubt for image in images if image.doubt), None)
    no_tissue = all(image.shows_no_tissue for image in images)
    return Evidence(max(scores, default=None), doubt, bool(sound and doubt), no_tissue)


def tumor_log_odds(log_probabilities: Array, classes: Sequence[TissueClass]) -> Array:
    """The log-odds of all the tumor classes together, along the last axis."""
    is_tumor = np.array([tissue.role == "tumor" for tissue in classes])
    return np.asarray(
        _log_sum(log_probabilities[..., is_tumor]) - _log_sum(log_probabilities[..., ~is_tumor])
    )


def tissue_cells(log_probabilities: Array, classes: Sequence[TissueClass]) -> Array:
    """Where there is a likeliest class along the last axis, and it is not background."""
    is_tissue = np.array([tissue.role != "background" for tissue in classes])
    return np.asarray(
        is_tissue[log_probabilities.argmax(-1)] & ~np.isnan(log_probabilities[..., 0])
    )


def share_of_tissue(unfamiliar: Array, is_tissue: Array, areas: Array) -> float:
    """The share of the unfamiliar cells. They may be tissue, whatever their label."""
    return float(areas[unfamiliar].sum() / max(1, areas[is_tissue | unfamiliar].sum()))


def tumor_lead(log_probabilities: Array, classes: Sequence[TissueClass]) -> Array:
    """The log-odds of the likeliest tumor class against the likeliest other, along the last axis.

    It is above 0 just where the class is a tumor, however many classes share the probability.
    """
    is_tumor = np.array([tissue.role == "tumor" for tissue in classes])
    tumor, other = (log_probabilities[..., side] for side in (is_tumor, ~is_tumor))
    return np.asarray(tumor.max(axis=-1, initial=-np.inf) - other.max(axis=-1, initial=-np.inf))


def shares_of_tissue(
    amounts: Mapping[str, float], classes: Sequence[TissueClass]
) -> dict[str, float]:
    """From areas or volumes by class. Background has no share."""
    tissue = {each.name: amounts[each.name] for each in classes if each.role != "background"}
    return {name: amount / (sum(tissue.values()) or 1) for name, amount in tissue.items()}


def may_be_tumor(log_probabilities: Array, classes: Sequence[TissueClass]) -> Array:
    """Where the classes without a role are likelier than the harmless ones, along the last axis."""
    no_role = np.array([tissue.role is None for tissue in classes])
    harmless = np.array([tissue.role in ("benign", "background") for tissue in classes])
    logs = _log_sum(log_probabilities[..., no_role]), _log_sum(log_probabilities[..., harmless])
    return np.asarray(logs[0] > logs[1])


def role_doubt(
    log_odds: float, log_probabilities: Array, classes: Sequence[TissueClass]
) -> Evidence:
    """The evidence of tissue that ``may_be_tumor``, given the (cells, classes) that show it."""
    shares = np.exp(log_probabilities).sum(axis=0)
    likeliest = max((k for k, c in enumerate(classes) if c.role is None), key=shares.__getitem__)
    return Evidence(
        log_odds,
        f"It shows '{classes[likeliest].name}', which is not known to be harmless. Give that class "
        "the role tumor or benign, and train again.",
        doubt_is_partial=True,
    )


def _log_sum(logs: Array) -> Array:
    top = logs.max(axis=-1, initial=-1e300)
    with np.errstate(divide="ignore"):
        return np.asarray(top + np.log(np.exp(logs - top[..., None]).sum(axis=-1)))


def to_probabilities(log_odds: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-log_odds)))


def to_probability(log_odds: float) -> float:
    return float(to_probabilities(np.array(log_odds)))


def threshold_to_log_odds(threshold: float) -> float:
    """``to_log_odds`` for a number that a user gave."""
    if not 0 <= threshold <= 1:
        raise InputError(f"The threshold must be from 0 to 1, not {threshold}.")
    return to_log_odds(threshold)


def to_log_odds(probability: float) -> float:
    if probability in (0, 1):
        return math.inf if probability else -math.inf
    return math.log(probability / (1 - probability))
