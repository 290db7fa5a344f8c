"""The few rules in which OCM and NBI differ."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

StudyKind: TypeAlias = Literal["ocm", "nbi"]


@dataclass(frozen=True)
class Modality:
    """How the images of one kind of study are sampled and judged."""

    grades_regions: bool
    """An outline is one sample and gets one grade. Otherwise it labels the cells inside it."""
    is_endoscopy: bool
    """Frames have a surround and glare, and those of a video may be dark or blurred."""
    largest_tile: int
    """A larger image with one label is a whole specimen or frame, not a cut-out tile."""


MODALITIES: dict[StudyKind, Modality] = {
    "ocm": Modality(grades_regions=False, is_endoscopy=False, largest_tile=1000),
    "nbi": Modality(grades_regions=True, is_endoscopy=True, largest_tile=256),
}
