"""The result of a whole video in a batch: its frames, its stretches, its curve and its verdict."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from napari_ocm_lbp.batch.exports import PICTURE, grade_cells, grade_headings
from napari_ocm_lbp.batch.records import Findings
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.tables import write_table
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.mapping.stretches import Stretch
from napari_ocm_lbp.mapping.tissue_map import TissueMap
from napari_ocm_lbp.mapping.video import map_video
from napari_ocm_lbp.mapping.video_map import FrameResult, VideoMap, main_class
from napari_ocm_lbp.reports.batch_plots import write_curve
from napari_ocm_lbp.wording import listing

_STRETCH_COLUMNS = ("verdict", "start_s", "end_s", "first_frame", "last_frame", "score", "reason")
_DECIMALS = 6


def write_video_exports(
    folder: Path, title: str, model: Model, video: Image, frames: Sequence[int], resample: bool
) -> tuple[Findings, TissueMap | None]:
    """Map ``frames``, and write the tables and the curve. Returns the findings, and one map."""
    mapped = VideoMap(model, frames, video.frame_rate)
    results = map_video(model, video, frames=frames, resample=resample)
    write_frames_table(folder / "frames.csv", mapped.watch(results), model)
    if model.has_verdict:
        write_table(folder / "stretches.csv", _STRETCH_COLUMNS, map(_row_of, mapped.stretches))
    write_curve(folder / PICTURE, title, mapped)
    return _findings(mapped), mapped.last_map


def _findings(video: VideoMap) -> Findings:
    spoiled = {status: video.count(status) for status in ("dark", "blurred")}
    counts = {"graded": len(video.frames) - sum(spoiled.values()), **spoiled}
    notes = [f"Frames: {', '.join(f'{n} {status}' for status, n in counts.items())}."]
    if times := [str(each) for each in video.stretches if each.verdict == "malignant"]:
        notes.insert(0, f"Malignant from {listing(times)}.")
    labels = video.labels[video.labels >= 0]
    return Findings(
        video.verdict,
        video.score,
        video.reason,
        video.evidence,
        video.model.classes[np.bincount(labels).argmax()] if len(labels) else None,
        (*notes, *(video.last_map.notes if video.last_map else ())),
        video.count("unfamiliar") / max(1, counts["graded"]),
        frames=counts,
        stretches=tuple(video.stretches),
    )


def _row_of(stretch: Stretch) -> list[object]:
    values = (getattr(stretch, column) for column in _STRETCH_COLUMNS)
    return [round(value, _DECIMALS) if isinstance(value, float) else value for value in values]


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
        blanks, score = [None] * len(tissue.classes), tissue.score
        return [*place, "graded", tissue.verdict, main_class(tissue), None, score, *blanks, score]
    if (grade := tissue.grades[0]) is None:
        return [*place, "too small", tissue.verdict]
    # The frame's score is higher than its grade's where the map comes nearer to a focus.
    *cells, _ = grade_cells(grade, tissue.has_verdict)
    score = tissue.score and round(tissue.score, _DECIMALS)
    return [*place, "graded", tissue.verdict, *cells, score]
