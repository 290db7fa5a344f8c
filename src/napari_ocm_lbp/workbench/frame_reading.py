"""What is quick to know about the NBI frame on show, and so need not wait for its map."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.modality import MODALITIES
from napari_ocm_lbp.files.annotation import Area
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.samples.described import PreparedPlane, prepare_plane
from napari_ocm_lbp.samples.markup import Markup
from napari_ocm_lbp.samples.planes import file_of
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.workbench.view import View
from napari_ocm_lbp.workbench.viewing import Viewing

if TYPE_CHECKING:
    from napari_ocm_lbp.mapping.grades import Grade
    from napari_ocm_lbp.mapping.model import Model
SURROUND, GLARE = 1, 2
_PATIENCE_SECONDS = 0.06


@dataclass(frozen=True, eq=False)
class FrameReading:
    image: Image
    plane: PreparedPlane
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
        study = session.study
        if (wanted := (view.image, view.annotation, model, study.settings, learner.resample)) != (
            self._asked
        ):
            self._asked = wanted
            work = partial(read_frame, view, study, model, learner.resample, self.reading)
            keep = partial(setattr, self, "_last")
            session.jobs.submit("frame", "Reading the frame", work, keep, interrupt=False)


def read_frame(
    view: View, study: Study, model: Model | None, resample: bool, last: FrameReading | None
) -> FrameReading:
    """Regions are graded by ``model``, unless it refuses the frame."""
    markup, plane = _markup_of(view, study), None
    with suppress(InputError):  # The map gives the reason.
        plane = model.prepare(view.image, markup, resample=resample) if model else None
    if plane is None:
        extraction, model = study.settings.extraction([view.image.shape]), None
        plane = prepare_plane(view.image, markup, extraction, MODALITIES[study.settings.kind])
    plane = plane.reusing(last.plane if last else None)
    left_out = last.left_out if last and plane.prepared is last.plane.prepared else None
    if left_out is None and (found := plane.prepared.artifacts):
        left_out = found.surround * np.uint8(SURROUND) + found.glare * np.uint8(GLARE)
    drawn = (region for region in view.regions if not region.is_excluded)
    features = {region.geometry: plane.features_of(region) for region in drawn}
    found_grades = zip(features, model.grade([*features.values()]), strict=True) if model else ()
    grades = {area: grade for area, grade in found_grades if grade}
    return FrameReading(view.image, plane, left_out, plane.frame_problem, features, grades)


def _markup_of(view: View, study: Study) -> Markup:
    """The view's own annotation, which may not be saved yet, and those of other rows."""
    shape, others = view.image.shape, Markup(view.image.shape)
    with suppress(InputError):  # The map gives the reason.
        plane = file_of(study, view.row).plane(view.row.plane)
        rows = tuple(row for row in plane.rows if row.annotation != view.row.annotation)
        others = replace(plane, rows=rows).read_markup(shape)
    return Markup(shape, ((view.row, view.annotation), *others.annotations))
