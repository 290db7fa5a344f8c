"""The result of a whole video in a batch: its table of frames, its curve and its verdict."""

import math
import os
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from napari_ocm_lbp.batch.exports import PICTURE, grade_cells, grade_headings
from napari_ocm_lbp.batch.records import Findings, main_class
from napari_ocm_lbp.files.tables import write_table
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.mapping.stretches import Timeline
from napari_ocm_lbp.mapping.tissue_map import TissueMap
from napari_ocm_lbp.mapping.verdict import Evidence
from napari_ocm_lbp.mapping.video import FrameResult
from napari_ocm_lbp.reports.video_picture import write_curve


class _Tally:
    """What is kept of the frames as they pass: a few numbers each, and one map."""

    def __init__(self) -> None:
        self.statuses = Counter(graded=0, dark=0, blurred=0)
        self.labels: Counter[str] = Counter()
        self.times, self.scores = array("d"), array("d")
        self.problems: list[str | None] = []
        self.evidence: list[Evidence | None] = []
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
            self.evidence.append(result.evidence)
            if tissue:
                self.last = tissue
                self.labels.update(filter(None, [main_class(tissue)]))
            yield result


def write_video_exports(
    folder: Path, title: str, results: Iterable[FrameResult], model: Model, frame_rate: float | None
) -> tuple[Findings, TissueMap | None]:
    """Write ``frames.csv`` and the curve. Returns the findings, and one of the maps."""
    tally = _Tally()
    write_frames_table(folder / "frames.csv", tally.watch(results), model)
    evidence = Timeline(tally.evidence, frame_rate).evidence if model.has_verdict else None
    graded = tally.statuses["graded"]
    verdict = evidence.verdict(model.threshold_log_odds) if evidence else None
    notes = [f"Frames: {', '.join(f'{n} {status}' for status, n in tally.statuses.items())}."]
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


def write_frames_table(
    path: str | os.PathLike[str], results: Iterable[FrameResult], model: Model
) -> None:
    """Write a CSV row for each frame, as the results come."""
    header = ["frame", "time_s", "status", "verdict", *grade_headings(model.classes)]
    rows = (_cells(result) for result in results)
    write_table(Path(path), header, ([*row, *[None] * (len(header) - len(row))] for row in rows))


def _cells(result: FrameResult) -> list[object]:
    place, tissue = [result.frame, result.time_s and round(result.time_s, 4)], result.tissue
    if tissue is None:
        return [*place, result.problem]
    if tissue.grades is None:
        return [*place, "graded", tissue.verdict, main_class(tissue), None, tissue.score]
    if (grade := tissue.grades[0]) is None:
        return [*place, "too small", tissue.verdict]
    return [*place, "graded", tissue.verdict, *grade_cells(grade, tissue.has_verdict)]
