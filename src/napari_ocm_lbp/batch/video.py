"""Map a video frame by frame."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from napari_ocm_lbp.batch.exports import grade_cells, grade_headings
from napari_ocm_lbp.batch.records import main_class
from napari_ocm_lbp.endoscopy.quality import frame_problem
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.tables import write_table
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.mapping.tissue_map import TissueMap
from napari_ocm_lbp.progress import track_stream
from napari_ocm_lbp.workers import computing_here, computing_on, map_on_threads


@dataclass(frozen=True, eq=False)
class FrameResult:
    """One frame: its map, or the problem for which it has none."""

    frame: int
    time_s: float | None
    """By the mean frame rate; None for a stack that has none."""
    problem: Literal["dark", "blurred"] | None
    tissue: TissueMap | None


def map_video(
    model: Model,
    image: Image,
    *,
    frames: Sequence[int] | None = None,
    block: int | None = None,
    stride: int | None = None,
    resample: bool = False,
    threads: int | None = None,
) -> Iterator[FrameResult]:
    """Yield a result for each frame, or for the chosen ``frames``, in order.

    Only a few frames are in memory at once. With an NBI model, dark and blurred frames are
    marked and not graded.
    """
    numbers = range(image.plane_count) if frames is None else frames
    # Decoded here and in order, because a step back in a video costs a seek.
    decoded = ((number, _in_memory(image.narrow(plane=number))) for number in numbers)
    with computing_on(threads), computing_here():
        results = map_on_threads(partial(_map_frame, model.at(block, stride), resample), decoded)
    return track_stream(results, "Mapping frames", len(numbers))


def _in_memory(frame: Image) -> Image:
    return replace(frame, pixels=np.asarray(frame.pixels[...]), levels=(), origin=None)


def _map_frame(model: Model, resample: bool, numbered: tuple[int, Image]) -> FrameResult:
    number, frame = numbered
    admitted = model.admit(frame, resample=resample, cache=False)
    problem = None
    if model.kind == "nbi":
        valid = artifacts.valid if (artifacts := admitted.prepared.artifacts) else None
        problem = frame_problem(admitted.prepared.image.pixels[:, :], valid)
    time_s = number / frame.frame_rate if frame.frame_rate else None
    return FrameResult(number, time_s, problem, None if problem else model.map_admitted(admitted))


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
