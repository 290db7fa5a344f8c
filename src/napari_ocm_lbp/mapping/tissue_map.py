"""A map of one image, with its verdict and its measured foci."""

import math
from dataclasses import dataclass, replace

import numpy as np

from napari_ocm_lbp.mapping import verdict as verdicts
from napari_ocm_lbp.mapping.cell_map import CellMap
from napari_ocm_lbp.mapping.focus_evidence import focus_evidence
from napari_ocm_lbp.mapping.grades import Grade, frame_evidence
from napari_ocm_lbp.mapping.measurements import (
    Geometry,
    Measured,
    Measurements,
    Section,
)
from napari_ocm_lbp.mapping.verdict import Evidence, Judged
from napari_ocm_lbp.properties import Deferred, cached_property

_UNRESOLVED_CELLS = 4
"""On synthetic specimens, a fine map takes glass up to so wide at the border for fat or stroma."""


@dataclass(frozen=True, eq=False, repr=False)
class TissueMap(CellMap, Judged, Measured):
    """What a model makes of an image: its cells, its verdict, and the size of each focus."""

    def __repr__(self) -> str:
        rows, columns = self.windows.shape
        return f"<TissueMap of {rows} x {columns} cells: {self.verdict}, score {self.score}>"

    @cached_property
    def evidence(self) -> Evidence | None:
        if not self.has_verdict:
            return None
        found = self._focus_evidence if self.grades is None else frame_evidence(self.grades)
        if beside := self._evidence_beside_grade:
            found = verdicts.specimen_evidence([found, beside])
        if self.doubt and not found.shows_no_tissue:
            return Evidence(found.log_odds, self.doubt)
        return found

    @property
    def _evidence_beside_grade(self) -> Evidence | None:
        """That of the map, for a frame that is graded whole and judged by its foci too."""
        if not self.has_verdict or self.grades is None or self.focus_offset is None:
            return None
        found = self._focus_evidence
        if self.has_learned_windows or found.doubt is None:
            return None if found.shows_no_tissue else found
        # A model of whole frames finds many ordinary windows odd, so only the frame casts doubt.
        return Evidence(found.log_odds) if found.doubt_is_partial else None

    def graded_by_its_focus(self) -> "TissueMap":
        """The map with its largest focus as the frame's grade, if the whole frame hides that."""
        if not (self.grades and self._evidence_beside_grade and self.verdict == "malignant"):
            return self
        whole, log_odds = self.grades[0], self._focus_evidence.log_odds
        if whole and whole.evidence.verdict(self.threshold_log_odds) == "malignant":
            return self
        assert log_odds is not None
        logs = np.log(self.probabilities[self.foci == 1].mean(axis=0).clip(1e-300))
        grade = Grade(self.tissue_classes, logs, False, log_odds, is_focus=True)
        return replace(self, grades=(grade,))

    @cached_property
    def _focus_evidence(self) -> Evidence:
        return focus_evidence(self)

    @cached_property
    def uncorrected_evidence(self) -> Evidence | None:
        """What the image would show without its own strokes."""
        if self.grades is not None or (scores := self.cell_scores().uncorrected) is None:
            return self.evidence
        return replace(self, cell_scores=Deferred(lambda: scores)).evidence

    @property
    def corrections_note(self) -> str | None:
        """Says so, if the verdict rests on the image's own strokes."""
        if (plain := self.uncorrected_evidence) is None:
            return None
        return verdicts.corrections_note(self.verdict, plain.verdict(self.threshold_log_odds))

    def with_threshold(self, threshold: float) -> "TissueMap":
        """The same map, with the foci and the verdict at another tumor probability."""
        return replace(self, threshold_log_odds=verdicts.threshold_to_log_odds(threshold))

    @cached_property
    def measurements(self) -> Measurements | None:
        if not self.foci.any():
            return None
        section = self.section
        return Measurements(lambda _: section, self.geometry, self.knows_background)

    @property
    def knows_background(self) -> bool:
        roles = [tissue.role == "background" for tissue in self.tissue_classes]
        return bool(np.isfinite(self.log_probabilities[..., roles]).any())

    @property
    def geometry(self) -> Geometry:
        # At the border a window slides inward, so its cell takes after the tissue further in.
        rim = (self.windows.block - self.windows.stride) / 2
        if self.detail == "fine":
            rim = _UNRESOLVED_CELLS * self.windows.stride
        rims = rim * self.zoom[0], rim * self.zoom[1]
        return Geometry(self.image_shape, self.cell_size, self.spacing_um, unresolved_rim=rims)

    @cached_property
    def section(self) -> Section:
        """The cells as they are measured."""
        log_odds = self.tumor_log_odds
        log_odds = np.full(self.labels.shape, np.nan) if log_odds is None else log_odds
        return Section(
            self.trusted_log_odds >= self.threshold_log_odds,
            self.foci > 0,
            self.is_tissue,
            self.labels == 0,
            verdicts.to_probabilities(log_odds).astype(np.float32),
            (self.valid_pixels * math.prod(self.zoom)).astype(np.float32),
        )
