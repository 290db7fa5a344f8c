"""The probability curve of the video on show."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.writing import replacing
from napari_ocm_lbp.workbench.jobs import command
from napari_ocm_lbp.workbench.view import View
from napari_ocm_lbp.workbench.viewing import Viewing

if TYPE_CHECKING:
    from napari_ocm_lbp.mapping.model import Model
    from napari_ocm_lbp.mapping.video import FrameResult

STATUSES = ("not mapped", "graded", "dark", "blurred", "unfamiliar", "too small")
_KEPT_CURVES = 20


class Curve:
    """A few numbers for each frame. They fill in while the video is mapped, and no map is kept."""

    def __init__(self, model: Model, frames: int, frame_rate: float | None) -> None:
        self.model, self.frame_rate = model, frame_rate
        self.statuses = np.zeros(frames, np.uint8)
        """Indices into ``STATUSES``."""
        self.labels = np.full(frames, -1, np.int16)
        """Indices into the model's classes; -1 where a frame has none."""
        self.scores = np.full(frames, np.nan)
        """The tumor probability; if the model knows no tumor, that of the frame's class."""
        self.is_complete = False
        folder = tempfile.mkdtemp(prefix="ocm-lbp-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.table = Path(folder, "frames.csv")

    def count(self, status: str) -> int:
        return int(np.count_nonzero(self.statuses == STATUSES.index(status)))

    def watch(self, results: Iterable[FrameResult]) -> Iterator[FrameResult]:
        from napari_ocm_lbp.batch.records import main_class

        for result in results:
            status: str = result.problem or "too small"
            if (tissue := result.tissue) and (label := main_class(tissue)):
                grade = tissue.grades[0] if tissue.grades else None
                status = "unfamiliar" if grade and grade.unfamiliar else "graded"
                score = (
                    grade.probabilities[label] if grade and not tissue.has_verdict else tissue.score
                )
                self.labels[result.frame] = tissue.classes.index(label)
                self.scores[result.frame] = np.nan if score is None else score
            self.statuses[result.frame] = STATUSES.index(status)
            yield result


class VideoMapper:
    """Maps with the model in use. A video keeps its curve while other images are on show."""

    def __init__(self, session: Viewing) -> None:
        self._session, self.jobs = session, session.jobs
        self._curves: dict[object, Curve] = {}
        self._is_awaited = False
        session.changed.connect(self._map_if_awaited)

    def forget(self) -> None:
        self._curves, self._is_awaited = {}, False

    @property
    def curve(self) -> Curve | None:
        view = self._session.view
        return self._curves.get(_key(view)) if view and view.is_video else None

    @property
    def is_stale(self) -> bool:
        """Whether the curve is of another model than the one in use."""
        curve, model = self.curve, self._session.learner.model
        return bool(
            curve and not (model and (curve.model is model or curve.model.hash == model.hash))
        )

    def map(self) -> None:
        """Grade every frame as a whole, as ``ocm-lbp predict`` does."""
        session, view, model = self._session, self._session.view, self._session.learner.model
        if view is None or not view.is_video:
            raise InputError("Show a video first.")
        if model is None:
            raise InputError("There is no model yet. Grade frames of two classes, or load one.")
        study, stack, resample = session.study, view.picture.stack, session.learner.resample
        curve = Curve(model, stack.plane_count, stack.frame_rate)
        self._curves = dict([*self._curves.items()][1 - _KEPT_CURVES :]) | {_key(view): curve}

        def work() -> None:
            from napari_ocm_lbp.batch.video_exports import write_frames_table
            from napari_ocm_lbp.mapping.video import map_video

            # A decoder of its own, or the slider and this work would make each other seek.
            video = study.image(replace(view.row, plane=None)) if view.row.image else stack
            results = map_video(model, video, resample=resample)
            write_frames_table(curve.table, curve.watch(results), model)

        def done(_: None) -> None:
            curve.is_complete = True

        session.jobs.submit("video", "Mapping the video", work, done)

    def map_when_ready(self) -> None:
        """``map``, as soon as the video on show has a model."""
        self._is_awaited = True

    @command("table", after=("video",))
    def save_table(self, path: str | os.PathLike[str]) -> None:
        """Write the curve as a CSV with a row for each frame."""
        if (curve := self.curve) is None or not curve.is_complete:
            raise InputError("Map the whole video first.")

        def work() -> None:
            with curve.table.open("rb") as source, replacing(Path(path)) as target:
                shutil.copyfileobj(source, target)

        told = f"Wrote {path}, from an earlier model." if self.is_stale else f"Wrote {path}."
        jobs = self.jobs
        jobs.submit(
            "table", "Writing the table", work, lambda _: jobs.told.emit(told), cancellable=False
        )

    def _map_if_awaited(self) -> None:
        view = self._session.view
        if self._is_awaited and view and self._session.learner.mapped:
            self._is_awaited = False
            if view.is_video:
                self.map()


def _key(view: View) -> object:
    stack = view.picture.stack
    return (stack.path, view.row.dataset, view.row.channel) if stack.path else stack
