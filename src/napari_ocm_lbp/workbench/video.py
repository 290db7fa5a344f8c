"""The curve and the verdict of the video on show."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.writing import copy_file
from napari_ocm_lbp.mapping.verdict import to_log_odds
from napari_ocm_lbp.mapping.video_map import VideoMap
from napari_ocm_lbp.workbench.jobs import command
from napari_ocm_lbp.workbench.results import Results
from napari_ocm_lbp.workbench.view import View
from napari_ocm_lbp.workbench.viewing import Viewing

if TYPE_CHECKING:
    from napari_ocm_lbp.mapping.model import Model

_KEPT_CURVES = 20


class Curve(VideoMap):
    """The map of all a video's frames, with their table in a temporary file."""

    def __init__(self, model: Model, frames: int, frame_rate: float | None) -> None:
        super().__init__(model, range(frames), frame_rate)
        folder = tempfile.mkdtemp(prefix="ocm-lbp-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.table = Path(folder, "frames.csv")


class VideoMapper:
    """Maps with the model in use. A video keeps its curve while other images are on show."""

    def __init__(self, session: Viewing, results: Results) -> None:
        self._session, self._results, self.jobs = session, results, session.jobs
        self._curves: dict[object, Curve] = {}
        self._is_awaited = False
        session.changed.connect(self._map_if_awaited)
        session.changed.connect(self._follow_threshold)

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
        """Grade every frame, as ``ocm-lbp predict`` does."""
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

        session.jobs.submit("video", "Mapping the video", work, lambda _: None)

    def map_when_ready(self) -> None:
        """``map``, as soon as the video on show has a model."""
        self._is_awaited = True

    @command("table", after=("video",))
    def save_table(self, path: str | os.PathLike[str]) -> None:
        """Write the curve as a CSV with a row for each frame."""
        if (curve := self.curve) is None or not curve.is_complete:
            raise InputError("Map the whole video first.")

        def work() -> None:
            copy_file(curve.table, Path(path))

        told = f"Wrote {path}, from an earlier model." if self.is_stale else f"Wrote {path}."
        jobs = self.jobs
        jobs.submit(
            "table", "Writing the table", work, lambda _: jobs.told.emit(told), cancellable=False
        )

    def _follow_threshold(self) -> None:
        """The verdict and the stretches move with it. The table stays at the model's own."""
        if curve := self.curve:
            moved = self._results.threshold
            own = curve.model.threshold_log_odds
            curve.threshold_log_odds = own if moved is None else to_log_odds(moved)

    def _map_if_awaited(self) -> None:
        view = self._session.view
        if self._is_awaited and view and self._session.learner.mapped:
            self._is_awaited = False
            if view.is_video:
                self.map()


def _key(view: View) -> object:
    stack = view.picture.stack
    return (stack.path, view.row.dataset, view.row.channel) if stack.path else stack
