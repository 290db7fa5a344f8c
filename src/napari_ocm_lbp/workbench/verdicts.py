"""Each row's verdict by the model in use, worked out only for the rows that are asked about."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import Annotation, Mask
from napari_ocm_lbp.reports.measurement_text import score_sentence
from napari_ocm_lbp.samples.planes import file_of
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.workbench.blinding import Blinding
from napari_ocm_lbp.workbench.viewing import Viewing

if TYPE_CHECKING:
    from napari_ocm_lbp.mapping.model import Model
    from napari_ocm_lbp.mapping.tissue_map import TissueMap


@dataclass(frozen=True)
class RowVerdict:
    verdict: str | None
    basis: str
    """The score and the threshold, or why there is no verdict."""


class RowVerdicts:
    """Judges one row at a time, and only while nothing else runs."""

    def __init__(self, session: Viewing, blinding: Blinding) -> None:
        self._session, self._blinding = session, blinding
        self.known: dict[Row, RowVerdict] = {}
        """It is replaced, and never changed, when there is news."""
        self._wanted: list[Row] = []
        self._state: object = None
        self._is_paused = False
        session.changed.connect(self._go_on)

    def want(self, rows: list[Row]) -> None:
        """Judge these rows, in the place of those that were wanted before."""
        if rows != self._wanted:
            self._wanted, self._is_paused = rows, False
            self._go_on()

    def _go_on(self) -> None:
        session, learner = self._session, self._session.learner
        is_blind, study = self._blinding.covers_study, session.study
        state = learner.model, learner.resample, session.document.digest, study.folder, is_blind
        if state != self._state:
            self._state, self.known, self._is_paused = state, {}, False
        model = learner.model
        if not (model and model.has_verdict) or self._is_paused or session.jobs.is_busy():
            return
        if row := next((row for row in self._wanted if row not in self.known), None):
            # Until the answer comes, so that a cancelled or failed job does not start again.
            self._is_paused = True
            mapped = None if learner.is_stale else learner.mapped
            shown = (
                mapped.tissue
                if mapped and (mapped.view.row, mapped.model) == (row, model)
                else None
            )
            work = partial(_judge, model, study, row, learner.resample, is_blind, shown)
            label = f"Judging {Path(row.image).name}"
            session.jobs.submit("verdicts", label, work, partial(self._judged, state, row))

    def _judged(self, state: object, row: Row, verdict: RowVerdict) -> None:
        self._is_paused = False
        if state == self._state:
            self.known = {**self.known, row: verdict}


def _judge(
    model: Model, study: Study, row: Row, resample: bool, is_blind: bool, shown: TissueMap | None
) -> RowVerdict:
    """``shown`` is the row's map, if that is on show."""
    try:
        plane = file_of(study, row).plane(row.plane)
        image = plane.read_image()
        if image.plane_count > 1 or (image.slice_of and not model.modality.is_endoscopy):
            return RowVerdict(None, "For all its slices or frames, show it and map them.")
        markup = plane.read_markup(image.shape)
        if (
            is_blind
            and model.modality.grades_regions
            and not all(map(_is_graded, markup.annotations))
        ):
            return RowVerdict(None, "The model answers once you have graded this frame.")
        tissue = shown or model.judge(model.prepare(image, markup, resample=resample).describe())
    except InputError as error:
        return RowVerdict(None, str(error))
    if tissue.verdict == "inconclusive" or tissue.score is None:
        return RowVerdict(tissue.verdict, tissue.reason or "")
    return RowVerdict(tissue.verdict, score_sentence(tissue.score, tissue.threshold))


def _is_graded(marked: tuple[Row, Annotation | None]) -> bool:
    row, drawn = marked
    if row.label or isinstance(drawn, Mask):
        return True
    labels = [region.label for region in drawn or () if not region.is_excluded]
    return bool(labels) and all(labels)
