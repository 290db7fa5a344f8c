"""The result of a whole video in a batch: its table of frames, its curve and its verdict."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_ocm_lbp.batch.exports import PICTURE
from napari_ocm_lbp.batch.records import Findings, main_class
from napari_ocm_lbp.batch.video import FrameResult, write_frames_table
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.mapping.tissue_map import TissueMap
from napari_ocm_lbp.mapping.verdict import Evidence, specimen_evidence
from napari_ocm_lbp.reports.video_picture import write_curve


class _Tally:
    """What is kept of the frames as they pass: a few numbers each, and one map."""

    def __init__(self) -> None:
        self.statuses = Counter(graded=0, dark=0, blurred=0)
        self.labels: Counter[str] = Counter()
        self.times, self.scores = array("d"), array("d")
        self.problems: list[str | None] = []
        self.evidence: Evidence | None = None
        self.unfamiliar = 0
        self.last: TissueMap | None = None

    def watch(self, results: Iterable[FrameResult]) -> Iterator[FrameResult]:
        for result in results:
            tissue, problem = result.tissue, result.problem
            is_unfamiliar = bool(tissue and any(g and g.unfamiliar for g in tissue.grades or ()))
            self.statuses[problem or "graded"] += 1
            self.unfamiliar += is_unfamiliar
            self.times.append(result.time_s or 0)
            self.scores.append(tissue.score if tissue and tissue.score is not None else math.nan)
            self.problems.append("unfamiliar" if is_unfamiliar else problem)
            if tissue:
                self._add(tissue)
            yield result

    def _add(self, tissue: TissueMap) -> None:
        self.last = tissue
        self.labels.update(filter(None, [main_class(tissue)]))
        if tissue.evidence:
            self.evidence = specimen_evidence(filter(None, (self.evidence, tissue.evidence)))


def write_video_exports(
    folder: Path, title: str, results: Iterable[FrameResult], model: Model
) -> tuple[Findings, TissueMap | None]:
    """Write ``frames.csv`` and the curve. Returns the findings, and one of the maps."""
    tally = _Tally()
    write_frames_table(folder / "frames.csv", tally.watch(results), model)
    evidence, graded = tally.evidence, tally.statuses["graded"]
    if model.has_verdict and evidence is None:
        evidence = Evidence(None, "Every frame is dark or blurred.")
    elif evidence and tally.unfamiliar:
        doubt = f"{tally.unfamiliar} of {graded} graded frames are unlike anything in training."
        evidence = replace(evidence, doubt=doubt)
    verdict = evidence.verdict(model.threshold_log_odds) if evidence else None
    notes = [f"Frames: {', '.join(f'{n} {status}' for status, n in tally.statuses.items())}."]
    if model.has_verdict:
        notes.append("A video scores as its highest frame, so look at the whole curve.")
    times, scores = np.array(tally.times), np.array(tally.scores)
    threshold = model.threshold if model.has_verdict else None
    write_curve(folder / PICTURE, title, times, scores, tally.problems, threshold)
    findings = Findings(
        verdict,
        evidence.score if evidence else None,
        evidence.doubt if evidence and verdict == "inconclusive" else None,
        evidence,
        max(tally.labels, key=tally.labels.__getitem__, default=None),
        (*notes, *(tally.last.notes if tally.last else ())),
        tally.unfamiliar / max(1, graded),
        frames=dict(tally.statuses),
    )
    return findings, tally.last
