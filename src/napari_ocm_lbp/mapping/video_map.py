"""What a model makes of a whole video: a few numbers for each frame, and their verdict."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from napari_ocm_lbp.endoscopy.quality import FrameProblem
from napari_ocm_lbp.mapping.stretches import Stretch, Timeline
from napari_ocm_lbp.mapping.verdict import Evidence, Judged, to_probability
from napari_ocm_lbp.properties import cached_property

if TYPE_CHECKING:  # These load SciPy, which the dock does not wait for.
    from napari_ocm_lbp.mapping.model import Model
    from napari_ocm_lbp.mapping.tissue_map import TissueMap

STATUSES = ("not mapped", "graded", "dark", "blurred", "unfamiliar", "too small")


@dataclass(frozen=True, eq=False)
class FrameResult:
    """One frame: its map, or the problem for which it has none."""

    frame: int
    time_s: float | None
    """By the mean frame rate; None for a series that states none."""
    problem: FrameProblem | None
    tissue: TissueMap | None

    @property
    def evidence(self) -> Evidence | None:
        return self.tissue.evidence if self.tissue else None


class VideoMap(Judged):
    """The arrays have an entry for each of ``frames``, and fill in while the video is mapped."""

    def __init__(self, model: Model, frames: Sequence[int], frame_rate: float | None) -> None:
        self.model, self.frames, self.frame_rate = model, frames, frame_rate
        self.threshold_log_odds = model.threshold_log_odds
        self.statuses = np.zeros(len(frames), np.uint8)
        """Indices into ``STATUSES``."""
        self.labels = np.full(len(frames), -1, np.int16)
        """Indices into the model's classes; -1 where a frame has none."""
        self.scores = np.full(len(frames), np.nan)
        """If the model knows no tumor, the probability of the frame's class."""
        self.last_map: TissueMap | None = None
        self.is_complete = False
        self._evidence: dict[int, Evidence | None] = {}
        self._stretches: dict[float, list[Stretch]] = {}

    def __repr__(self) -> str:
        return f"<VideoMap of {len(self.frames)} frames: {self.verdict}, score {self.score}>"

    def watch(self, results: Iterable[FrameResult]) -> Iterator[FrameResult]:
        """Take down the result of each of ``frames`` as it passes."""
        for place, result in enumerate(results):
            status: str = result.problem or "too small"
            self._evidence[result.frame] = result.evidence
            self.last_map = result.tissue or self.last_map
            if (tissue := result.tissue) and (label := main_class(tissue)):
                grade, score = tissue.grades[0] if tissue.grades else None, tissue.score
                if grade and not tissue.has_verdict:
                    score = grade.probabilities[label]
                status = "unfamiliar" if grade and grade.unfamiliar else "graded"
                self.labels[place] = tissue.classes.index(label)
                self.scores[place] = np.nan if score is None else score
            self.statuses[place] = STATUSES.index(status)
            yield result
        self.is_complete = True

    def count(self, status: str) -> int:
        return int(np.count_nonzero(self.statuses == STATUSES.index(status)))

    @property
    def threshold(self) -> float:
        return to_probability(self.threshold_log_odds)

    @property
    def evidence(self) -> Evidence | None:
        """None for a model that knows no tumor class, and until every frame is mapped."""
        return self._timeline.evidence if self.is_complete and self.model.has_verdict else None

    @property
    def stretches(self) -> list[Stretch]:
        """Those that are malignant or inconclusive, in the order of time."""
        if self.evidence and self.threshold_log_odds not in self._stretches:
            found = self._timeline.stretches(self.threshold_log_odds)
            self._stretches[self.threshold_log_odds] = found
        return self._stretches.get(self.threshold_log_odds, [])

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(self._evidence, self.frame_rate, self.model.modality.is_endoscopy)


def main_class(tissue: TissueMap) -> str | None:
    """The commonest grade among a frame's regions; else the class with the most tissue."""
    if tissue.grades is not None:
        labels = [grade.label for grade in tissue.grades if grade]
        return max(labels, key=labels.count, default=None)
    areas = tissue.areas
    found = [each for each in tissue.tissue_classes if areas[each.name]]
    ranked = sorted(found, key=lambda each: (each.role == "background", -areas[each.name]))
    return ranked[0].name if ranked else None
