"""What is quick to know about the NBI frame on show, and so need not wait for its map."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import Area
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.study.settings import Settings
from napari_ocm_lbp.workbench.view import View
from napari_ocm_lbp.workbench.viewing import Viewing

if TYPE_CHECKING:
    from napari_ocm_lbp.features.prepared import PreparedImage
    from napari_ocm_lbp.mapping.grades import Grade
    from napari_ocm_lbp.mapping.model import Model

SURROUND, GLARE = 1, 2
_PATIENCE_SECONDS = 0.06


@dataclass(frozen=True, eq=False)
class FrameReading:
    image: Image
    prepared: PreparedImage
    left_out: Array | None
    """``SURROUND``, ``GLARE`` or 0 for each counted pixel; None if nothing is looked for."""
    problem: str | None
    """``dark`` or ``blurred``."""
    features: Mapping[Area, Array | None]
    """By a region's geometry; None where it is too small to describe."""
    grades: Mapping[Area, Grade]


class FrameReader:
    """Keeps ``reading`` up to date. Only a new or changed region is counted."""

    def __init__(self, session: Viewing) -> None:
        self._session = session
        self._last: FrameReading | None = None
        self._asked: object = None
        session.changed.connect(self._follow)
        session.annotating.connect(self._grade_at_once)

    @property
    def reading(self) -> FrameReading | None:
        view, last = self._session.view, self._last
        return last if view and last and view.kind == "nbi" and last.image is view.image else None

    def _grade_at_once(self) -> None:
        """Before saving and retraining, so that a region is drawn once, and with its grade."""
        self._follow()
        self._session.jobs.hurry("frame", _PATIENCE_SECONDS)

    def _follow(self) -> None:
        session, view, learner = self._session, self._session.view, self._session.learner
        if view is None or view.kind != "nbi":
            self._last = self._asked = None
            return
        model = learner.model if learner.model and learner.model.kind == "nbi" else None
        settings = session.study.settings
        if (wanted := (view.image, view.annotation, model, settings, learner.resample)) != (
            self._asked
        ):
            self._asked = wanted
            work = partial(read_frame, view, settings, model, learner.resample, self.reading)
            keep = partial(setattr, self, "_last")
            session.jobs.submit("frame", "Reading the frame", work, keep, interrupt=False)


def read_frame(
    view: View, settings: Settings, model: Model | None, resample: bool, last: FrameReading | None
) -> FrameReading:
    """Regions are graded by ``model``, unless it refuses the frame or a video's is spoiled."""
    from napari_ocm_lbp.features.prepared import PreparedImage, exclusion_of
    from napari_ocm_lbp.workbench.live import problem_of
    from napari_ocm_lbp.workbench.sampling import are_alike

    drawn = tuple(region for region in view.regions if not region.is_excluded)
    admitted = None
    with suppress(InputError):  # The map gives the reason.
        admitted = model and model.admit(view.image, view.annotation, resample=resample)
    if admitted:
        prepared, regions = admitted.prepared, admitted.regions
    else:
        extraction = settings.extraction([view.image.shape])
        excluded = exclusion_of(view.annotation, view.image.shape)
        prepared, regions = PreparedImage(view.image, extraction, excluded), drawn
    known: Mapping[Area, Array | None] = {}
    if last and are_alike(last.prepared, prepared):
        prepared, left_out, problem = last.prepared, last.left_out, last.problem
        known = last.features
    else:
        found, problem = prepared.artifacts, problem_of(prepared)
        left_out = (
            found.surround * np.uint8(SURROUND) + found.glare * np.uint8(GLARE) if found else None
        )
    features = {
        own.geometry: known[own.geometry] if own.geometry in known else prepared.describe(region)
        for own, region in zip(drawn, regions, strict=True)
    }
    grades = {}
    if model and admitted and not (problem and view.is_video):
        grades = {area: grade for area, each in features.items() if (grade := model.grade(each))}
    return FrameReading(view.image, prepared, left_out, problem, features, grades)
