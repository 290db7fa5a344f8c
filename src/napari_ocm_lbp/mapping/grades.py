"""The class of a whole region or frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.mapping.verdict import (
    Evidence,
    may_be_tumor,
    role_doubt,
    specimen_evidence,
    to_probability,
    tumor_log_odds,
)
from napari_ocm_lbp.study.classes import TissueClass


@dataclass(frozen=True, eq=False)
class Grade:
    """What a model makes of one region."""

    tissue_classes: tuple[TissueClass, ...]
    log_probabilities: Array
    unfamiliar: bool
    log_odds: float
    """Its score."""
    is_focus: bool = False
    """It is that of a focus in the map, which stands for a frame that has no outline."""

    @property
    def label(self) -> str:
        """The most probable class."""
        return self.tissue_classes[self.log_probabilities.argmax()].name

    @property
    def probabilities(self) -> dict[str, float]:
        """By class name."""
        names = [tissue.name for tissue in self.tissue_classes]
        return dict(zip(names, np.exp(self.log_probabilities).tolist(), strict=True))

    @property
    def tumor_probability(self) -> float:
        return to_probability(float(tumor_log_odds(self.log_probabilities, self.tissue_classes)))

    @property
    def evidence(self) -> Evidence:
        log_odds = self.log_odds
        if self.unfamiliar:
            return Evidence(log_odds, "It looks unlike anything that the model was trained on.")
        if self.tissue_classes[self.log_probabilities.argmax()].role == "background":
            return Evidence(log_odds, "It shows no tissue.", shows_no_tissue=True)
        lacks_roles = any(tissue.role is None for tissue in self.tissue_classes)
        if lacks_roles and may_be_tumor(self.log_probabilities, self.tissue_classes):
            return role_doubt(log_odds, self.log_probabilities[None], self.tissue_classes)
        return Evidence(log_odds)


def frame_evidence(grades: Sequence[Grade | None]) -> Evidence:
    """The highest score among a frame's regions. None is a region too small to describe."""
    too_small = Evidence(None, "Too few of its pixels are valid.", shows_no_tissue=True)
    return specimen_evidence([grade.evidence if grade else too_small for grade in grades or [None]])
