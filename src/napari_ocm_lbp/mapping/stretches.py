"""Stretches: the spans of a video that look like tumor for too long to be noise.

They are to time what foci are to space. A stretch is a run of frames of which more than half
reach the threshold, so a lesion may flicker, and a single odd frame decides nothing. Frames that
show nothing or are in doubt are passed over: they neither end a stretch nor add to it. But a
stretch of frames in doubt could hide a lesion, and so rules out ``benign``.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from napari_ocm_lbp.mapping.verdict import Evidence, to_probability
from napari_ocm_lbp.properties import cached_property
from napari_ocm_lbp.wording import clock_text, counted

MIN_STRETCH_SECONDS = 0.5
"""An endoscopist holds a lesion in view for longer; a bubble or a flash passes sooner."""
_SHORT_CLIP_PARTS = 8
"""In a short clip, an eighth of the frames is enough. So a few frames are judged as stills are."""
_ASSUMED_FRAME_RATE = 25.0


@dataclass(frozen=True)
class Stretch:
    """From the first to the last frame, both included."""

    verdict: Literal["malignant", "inconclusive"]
    first_frame: int
    last_frame: int
    frame_rate: float | None
    score: float | None = None
    """If malignant: the highest threshold at which it would still be a stretch."""
    reason: str | None = None
    """If inconclusive: that of its first frame."""

    @property
    def start_s(self) -> float | None:
        return self.first_frame / self.frame_rate if self.frame_rate else None

    @property
    def end_s(self) -> float | None:
        return (self.last_frame + 1) / self.frame_rate if self.frame_rate else None

    def __str__(self) -> str:
        if self.start_s is None or self.end_s is None:
            return f"frame {self.first_frame} to {self.last_frame}"
        return f"{clock_text(self.start_s)} to {clock_text(self.end_s)}"


class Timeline:
    """The evidence of a video's frames by their numbers, in order. None is dark or blurred."""

    def __init__(
        self,
        frames: Mapping[int, Evidence | None],
        frame_rate: float | None,
        is_endoscopy: bool = True,
    ) -> None:
        self._frame_count, self._frame_rate = len(frames), frame_rate
        self._seen = {
            n: frame for n, frame in frames.items() if frame and not frame.shows_no_tissue
        }
        # Where only some frames are judged, each stands for the time until the next.
        step = float(np.median(np.diff(list(frames)))) if len(frames) > 1 else 1
        by_time = math.ceil(MIN_STRETCH_SECONDS * (frame_rate or _ASSUMED_FRAME_RATE) / step)
        needed = max(1, min(by_time, math.ceil(len(self._seen) / _SHORT_CLIP_PARTS)))
        if not is_endoscopy:
            # A microscope's frames may be the slices of a stack that was saved as a film.
            needed = 1
        scores = {
            number: frame.log_odds
            for number, frame in self._seen.items()
            if frame.log_odds is not None and (frame.doubt is None or frame.doubt_is_partial)
        }
        self._scores, self._needed = _Series(scores, needed), needed

    @cached_property
    def evidence(self) -> Evidence:
        """The score is the highest threshold at which there is a malignant stretch."""
        log_odds = float(self._scores.levels.max()) if len(self._scores.levels) else None
        graded, doubt = len(self._scores.numbers), None
        if doubtful := self._inconclusive(math.inf):
            others = len(doubtful) - 1
            more = f", and in {counted(others, 'other place')}" if others else ""
            doubt = f"From {doubtful[0]}{more}: {doubtful[0].reason}"
        elif log_odds is None or 2 * graded < self._frame_count:
            doubt = f"Only {graded:,} of its {self._frame_count:,} frames could be graded."
        return Evidence(log_odds, doubt, doubt_is_partial=bool(doubt) and log_odds is not None)

    def stretches(self, threshold_log_odds: float) -> list[Stretch]:
        """The malignant and the inconclusive ones, in the order of time."""
        malignant = [
            Stretch("malignant", first, last, self._frame_rate, to_probability(peak))
            for first, last, peak in self._scores.runs(threshold_log_odds)
        ]
        inconclusive = self._inconclusive(threshold_log_odds)
        return sorted([*malignant, *inconclusive], key=lambda each: each.first_frame)

    def _inconclusive(self, threshold_log_odds: float) -> list[Stretch]:
        verdicts = {n: frame.verdict(threshold_log_odds) for n, frame in self._seen.items()}
        doubts = _Series({n: each == "inconclusive" for n, each in verdicts.items()}, self._needed)
        return [
            Stretch("inconclusive", first, last, self._frame_rate, reason=self._seen[first].doubt)
            for first, last, _ in doubts.runs(True)
        ]


class _Series:
    """A value for some of the frames, and its running median."""

    def __init__(self, by_frame: Mapping[int, float], needed: int) -> None:
        self.numbers = list(by_frame)
        self._values = np.array(list(by_frame.values()), float)
        self._width = min(2 * needed - 1, len(by_frame))
        self.levels = np.zeros(0)
        """For each window of frames, the value that ``needed`` of them reach."""
        if len(by_frame) >= needed:
            windows = sliding_window_view(self._values, self._width)
            self.levels = np.sort(windows, axis=1)[:, -needed].copy()

    def runs(self, threshold: float) -> Iterator[tuple[int, int, float]]:
        """Each stretch's first and last frame that reach the threshold, and its highest level."""
        starts = np.flatnonzero(self.levels >= threshold)
        for touching in np.split(starts, np.flatnonzero(np.diff(starts) > self._width) + 1):
            if len(touching):
                covered = np.arange(touching[0], touching[-1] + self._width)
                first, last = covered[self._values[covered] >= threshold][[0, -1]]
                yield self.numbers[first], self.numbers[last], float(self.levels[touching].max())
