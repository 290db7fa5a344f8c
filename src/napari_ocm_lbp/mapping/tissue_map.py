"""A map of one image: a class and probabilities for each cell, and what follows from them."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
import shapely
from scipy import ndimage

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.coverage import Enlarged
from napari_ocm_lbp.features.extraction import Detail
from napari_ocm_lbp.features.grid import Windows
from napari_ocm_lbp.files.annotation import Area, Mask, Region
from napari_ocm_lbp.mapping import verdict as verdicts
from napari_ocm_lbp.mapping.foci import find_foci, focus_score
from napari_ocm_lbp.mapping.grades import Grade, frame_evidence
from napari_ocm_lbp.mapping.measurements import (
    Focus,
    Geometry,
    Measurements,
    Section,
    closest_focus,
)
from napari_ocm_lbp.mapping.smooth_labels import SmoothLabels
from napari_ocm_lbp.mapping.verdict import Evidence, Judged
from napari_ocm_lbp.properties import Deferred, cached_property
from napari_ocm_lbp.study.classes import TissueClass

_TOO_LITTLE = "There is too little tissue to hold a focus."
_MUCH_SCATTERED = 0.05
"""Of the tissue. The specks in a map of benign tissue seldom add up to so much."""


@dataclass(frozen=True, eq=False)
class CellScores:
    """What the classifier makes of each cell."""

    log_probabilities: Array
    """(rows, cols, classes); NaN where a cell has no label."""
    unfamiliar: Array
    """(rows, cols): the cells that are unlike anything in training."""
    valid_pixels: Array
    strokes: tuple[Mask, ...] = ()
    """Those that a fine map agrees with, numbered like its labels."""
    uncorrected: "CellScores | None" = None
    """The scores without the strokes."""


@dataclass(frozen=True, eq=False)
class TissueMap(Judged):
    """What a model makes of an image. Cell (i, j) starts at pixel (i, j) times ``cell_size``."""

    tissue_classes: tuple[TissueClass, ...]
    cell_scores: Deferred[CellScores]
    windows: Windows
    """On the pixels that were counted, which are not the image's own if it was resampled."""
    blocks: Windows
    """Those that the classifier read. In a map of blocks, they are ``windows``."""
    image_shape: Shape
    has_verdict: bool
    threshold_log_odds: float
    min_focus: float
    """In counted pixels."""
    spacing_um: tuple[float, float] | None = None
    """The height and width of the image's own pixels."""
    zoom: tuple[float, float] = (1.0, 1.0)
    """The image's pixels per counted pixel."""
    regions: tuple[Region, ...] = ()
    grades: tuple[Grade | None, ...] | None = None
    """For NBI: of each region, or of the whole frame. None for one too small to describe."""
    notes: tuple[str, ...] = ()
    detail: Detail = "blocks"
    excluded: Mask | None = None
    scores_by_lead: bool = False
    focus_offset: float | None = None
    """See ``ModelData``. The offset is None where regions are outlined."""
    doubt: str | None = None
    """Why the image can get no verdict, whatever it shows."""
    _: KW_ONLY
    is_above_strongest: bool = False
    """It is a slice that lies above the one with the most signal."""
    masks_artifacts: bool = False
    """Cells may be unmapped for glare, and not for lack of data."""
    has_learned_windows: bool = False
    """Its cells are classed by a classifier of the windows inside outlined regions."""

    def __repr__(self) -> str:
        rows, columns = self.windows.shape
        return f"<TissueMap of {rows} x {columns} cells: {self.verdict}, score {self.score}>"

    @property
    def classes(self) -> list[str]:
        return [tissue.name for tissue in self.tissue_classes]

    @property
    def log_probabilities(self) -> Array:
        return self.cell_scores().log_probabilities

    @property
    def unfamiliar(self) -> Array:
        return self.cell_scores().unfamiliar

    @property
    def valid_pixels(self) -> Array:
        return self.cell_scores().valid_pixels

    @property
    def is_smooth(self) -> bool:
        """Whether borders run between the cells' centers, and not along their edges."""
        return self.detail == "fine" or self.has_learned_windows

    @property
    def cell_size(self) -> tuple[float, float]:
        """A cell's height and width, in the image's pixels."""
        return self.windows.stride * self.zoom[0], self.windows.stride * self.zoom[1]

    @property
    def labels(self) -> Array:
        """(rows, cols): k means ``classes[k - 1]``, and 0 that there was too little to go on."""
        return self._ranking[0]

    @property
    def leads(self) -> Array:
        """(rows, cols): the log-odds of each cell's label over the next likeliest class."""
        return self._ranking[1]

    @cached_property
    def _ranking(self) -> tuple[Array, Array]:
        best, second = np.full((2, *self.windows.shape), -np.inf)
        labels = np.zeros(self.windows.shape, np.uint8)
        for label, logs in enumerate(np.moveaxis(self.log_probabilities, -1, 0), 1):
            labels[logs > best] = label
            second, best = np.fmax(second, np.minimum(logs, best)), np.fmax(logs, best)
        return labels, np.subtract(best, second, out=np.full(best.shape, np.inf), where=labels > 0)

    @cached_property
    def pixel_labels(self) -> SmoothLabels:
        """(Y, X) uint8 over the image's own pixels, numbered like ``labels``.

        It is lazy: index it with slices, or pass it to ``numpy.asarray``.
        """
        return self._on_pixels(self.labels, self.leads, self.cell_scores().strokes)

    @cached_property
    def pixel_foci(self) -> SmoothLabels:
        """``foci`` over the image's own pixels."""
        log_odds = self.tumor_log_odds
        leads = self.leads if log_odds is None else np.abs(log_odds - self.threshold_log_odds)
        return self._on_pixels(self.foci, np.nan_to_num(leads, nan=np.inf))

    @cached_property
    def pixel_unfamiliar(self) -> SmoothLabels:
        """``unfamiliar`` over the image's own pixels, as 0 and 1."""
        return self._on_pixels(self.unfamiliar.astype(np.uint8), np.ones(self.windows.shape))

    def _on_pixels(self, values: Array, leads: Array, strokes: Sequence[Mask] = ()) -> SmoothLabels:
        if not self.is_smooth:
            return SmoothLabels(values, None, self.cell_size, self.image_shape)
        overlays = [*strokes, self.excluded] if self.excluded else strokes
        return SmoothLabels(values, leads, self.cell_size, self.image_shape, overlays)

    @cached_property
    def probabilities(self) -> Array:
        """(rows, cols, classes); NaN where the label is 0."""
        return np.asarray(np.exp(self.log_probabilities))

    @cached_property
    def tumor_log_odds(self) -> Array | None:
        """(rows, cols): each cell's score, which is compared with the threshold."""
        if not self.has_verdict:
            return None
        score = verdicts.tumor_lead if self.scores_by_lead else verdicts.tumor_log_odds
        return score(self.log_probabilities, self.tissue_classes) + (self.focus_offset or 0)

    @property
    def tumor_probability(self) -> Array | None:
        """(rows, cols); None for a model that knows no tumor class."""
        if not self.has_verdict:
            return None
        log_odds = verdicts.tumor_log_odds(self.log_probabilities, self.tissue_classes)
        return verdicts.to_probabilities(log_odds)

    @cached_property
    def is_tissue(self) -> Array:
        """(rows, cols): labelled, and not as background."""
        return verdicts.tissue_cells(self.log_probabilities, self.tissue_classes)

    @cached_property
    def foci(self) -> Array:
        """(rows, cols): the foci at the threshold, numbered from 1, largest first."""
        if self.tumor_log_odds is None:
            return np.zeros(self.labels.shape, np.int32)
        is_likely = self._trusted(self.tumor_log_odds) >= self.threshold_log_odds
        return find_foci(is_likely, self.valid_pixels, self.min_focus)

    def _trusted(self, log_odds: Array) -> Array:
        """NaN where the classifier only guesses, so that those cells are no evidence."""
        return np.where(self._is_guessed, np.nan, log_odds)

    @cached_property
    def _is_guessed(self) -> Array:
        """The cells whose windows reach into an unfamiliar patch that could be most of a focus."""
        patches = find_foci(self.unfamiliar, self.valid_pixels, self.min_focus / 2) > 0
        span = self.blocks.block // self.windows.stride
        return np.asarray(ndimage.maximum_filter(patches, span))

    @property
    def unfamiliar_share(self) -> float:
        return verdicts.share_of_tissue(self.unfamiliar, self.is_tissue, self.valid_pixels)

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
        assert self.tumor_log_odds is not None
        trusted = self._trusted(self.tumor_log_odds)
        log_odds = focus_score(trusted, self.valid_pixels, self.min_focus)
        share = self.unfamiliar_share
        is_empty = self.valid_pixels[self.is_tissue].sum() <= self.min_focus
        # Air far from any tissue was never painted. Being faint and on top tells it well enough.
        if is_empty and self.is_above_strongest and (self.doubt or not share):
            return Evidence(log_odds, _TOO_LITTLE, shows_no_tissue=True, is_air=True)
        if share > verdicts.MUCH_UNFAMILIAR or (share and log_odds is None):
            # The guess still ranks the image, though it gives no verdict.
            guess = focus_score(self.tumor_log_odds, self.valid_pixels, self.min_focus)
            return Evidence(guess, f"{share:.0%} of the tissue is unlike anything in training.")
        if log_odds is None or is_empty:
            return Evidence(log_odds, _TOO_LITTLE, shows_no_tissue=True)
        if (patch := self._patch_that_could_hide_a_focus(self.tumor_log_odds)).any():
            y, x = np.multiply(np.add(ndimage.center_of_mass(patch), 0.5), self.cell_size)
            doubt = (
                f"A patch around x = {x:.0f}, y = {y:.0f} px is unlike anything in training, and "
                "could hide a focus. Image it again, paint on it, or exclude it."
            )
            return Evidence(log_odds, doubt, doubt_is_partial=True)
        if self._has_gap_that_could_hide_a_focus:
            doubt = "Part of the tissue has no data, as of a missing tile. Add it, or exclude it."
            return Evidence(log_odds, doubt, doubt_is_partial=True)
        if (cells := self._cells_without_role(self.tumor_log_odds)).any():
            return verdicts.role_doubt(log_odds, self.log_probabilities[cells], self.tissue_classes)
        if log_odds < self.threshold_log_odds and (why := self._tumor_without_a_focus(trusted)):
            return Evidence(log_odds, why, doubt_is_partial=True)
        return Evidence(log_odds)

    def _tumor_without_a_focus(self, tumor_log_odds: Array) -> str | None:
        """Why the tumor on a fine map is no noise, though none of its patches is a focus."""
        if self.detail != "fine" or self.grades is not None:
            return None
        advice = (
            "in patches that are too small for a focus. Correct the map, or use a smaller block."
        )
        tumors = [k for k, each in enumerate(self.tissue_classes, 1) if each.role == "tumor"]
        if any(np.isin(mask.labels, tumors).any() for mask in self.cell_scores().strokes):
            return f"Tumor is painted here, {advice}"
        is_tumor = tumor_log_odds >= max(0, self.threshold_log_odds)
        share = verdicts.share_of_tissue(is_tumor, self.is_tissue, self.valid_pixels)
        return f"{share:.0%} of the tissue is tumor, {advice}" if share > _MUCH_SCATTERED else None

    def _patch_that_could_hide_a_focus(self, tumor_log_odds: Array) -> Array:
        """The unfamiliar cells of the largest focus that there would be if they were tumor."""
        is_possible = self.unfamiliar | (tumor_log_odds >= self.threshold_log_odds)
        foci = find_foci(is_possible, self.valid_pixels, self.min_focus)
        doubted = (self.unfamiliar | self._is_guessed) & (foci > 0)
        return np.asarray(doubted & (foci == foci.min(initial=foci.max(), where=doubted)))

    @property
    def _has_gap_that_could_hide_a_focus(self) -> bool:
        """Whether an area without data cuts into the tissue, and the user has not excluded it."""
        gaps = self.valid_pixels == 0
        if self.masks_artifacts or not gaps.any():
            return False
        if self.excluded:
            scale = np.divide(self.excluded.scale, self.cell_size)
            gaps &= Enlarged(self.excluded.labels, (scale[0], scale[1]), gaps.shape)[:, :] == 0
        if not find_foci(gaps, self.windows.cell_areas(), self.min_focus).any():
            return False
        # Tiles that a scanner skipped as empty border on background alone.
        gaps &= ndimage.binary_propagation(self.is_tissue, mask=self.labels == 0)
        rim = self.is_tissue & ~ndimage.binary_erosion(self.is_tissue)
        hull = shapely.multipoints(np.argwhere(rim)).convex_hull
        gaps[gaps] = shapely.intersects_xy(hull, *np.nonzero(gaps))
        return bool(find_foci(gaps, self.windows.cell_areas(), self.min_focus).any())

    def _cells_without_role(self, tumor_log_odds: Array) -> Array:
        """The cells of classes without a role that would be part of a focus if they were tumor."""
        if all(tissue.role for tissue in self.tissue_classes):
            return np.zeros(self.windows.shape, bool)
        cells = verdicts.may_be_tumor(self.log_probabilities, self.tissue_classes)
        foci = find_foci(cells | (tumor_log_odds >= 0), self.valid_pixels, self.min_focus)
        return np.asarray(cells & (foci > 0))

    @property
    def threshold(self) -> float:
        return verdicts.to_probability(self.threshold_log_odds)

    @cached_property
    def corrections_note(self) -> str | None:
        """Says so, if the verdict rests on the image's own strokes."""
        if self.grades is not None or (scores := self.cell_scores().uncorrected) is None:
            return None
        verdict = replace(self, cell_scores=Deferred(lambda: scores)).verdict
        if verdict == self.verdict:
            return None
        return f"This verdict rests on your corrections. Without the strokes, it is {verdict}."

    def with_threshold(self, threshold: float) -> "TissueMap":
        """The same map, with the foci and the verdict at another tumor probability."""
        return replace(self, threshold_log_odds=verdicts.threshold_to_log_odds(threshold))

    @property
    def area_unit(self) -> str:
        return "px" if self.spacing_um is None else "mm2"

    def area_of(self, cells: Array) -> float:
        """The valid area of the cells where ``cells`` is true, in ``area_unit``."""
        counted = self.valid_pixels[cells].sum()
        return float(counted * self.zoom[0] * self.zoom[1] * self._pixel_area)

    @cached_property
    def areas(self) -> dict[str, float]:
        """Each class's area, in ``area_unit``."""
        if not self.is_smooth:
            return {name: self.area_of(self.labels == k) for k, name in enumerate(self.classes, 1)}
        labels, _ = self.pixel_labels.raster
        each = math.prod(self.image_shape) / labels.size * self._pixel_area
        numbered = enumerate(self.classes, 1)
        return {name: float(np.count_nonzero(labels == k) * each) for k, name in numbered}

    @property
    def _pixel_area(self) -> float:
        return 1 if self.spacing_um is None else self.spacing_um[0] * self.spacing_um[1] / 1e6

    @property
    def shares(self) -> dict[str, float]:
        """Each class's share of the tissue, which leaves out the background."""
        return verdicts.shares_of_tissue(self.areas, self.tissue_classes)

    def areas_in(self, outline: Area | Any) -> dict[str, float]:
        """Each class's area inside a Shapely polygon, or inside (y, x) corners in pixels."""
        if not isinstance(outline, Area) and (np.shape(outline)[1:] != (2,) or len(outline) < 3):
            raise InputError("An outline is a polygon, or three or more corners as (y, x).")
        area = outline if isinstance(outline, Area) else shapely.Polygon(np.flip(outline, 1))
        labels, (height, width) = self.pixel_labels.raster
        shrunk = Region(shapely.transform(area, lambda xy: xy / (width, height)))
        box, inside = shrunk.rasterize(labels.shape)
        counts = np.bincount(labels[box][inside], minlength=len(self.classes) + 1)[1:]
        areas = counts * height * width * self._pixel_area
        return dict(zip(self.classes, areas.tolist(), strict=True))

    @property
    def length_unit(self) -> str:
        return "px" if self.spacing_um is None else "mm"

    @cached_property
    def focus_table(self) -> tuple[Focus, ...]:
        """Each focus's size, peak probability and margin, largest first."""
        if not self.foci.any():
            return ()
        section = replace(self.section, is_likely=self.section.is_focus)
        return Measurements(lambda _: section, self.geometry, self.knows_background).table

    @property
    def closest_focus(self) -> Focus | None:
        return closest_focus(self.focus_table)

    @property
    def closest_margin(self) -> float | None:
        """From tumor to the specimen's edge; None without a focus or a background class."""
        return self.closest_focus.margin if self.closest_focus else None

    @property
    def knows_background(self) -> bool:
        roles = [tissue.role == "background" for tissue in self.tissue_classes]
        return bool(np.isfinite(self.log_probabilities[..., roles]).any())

    @property
    def geometry(self) -> Geometry:
        return Geometry(self.image_shape, self.cell_size, self.spacing_um)

    @cached_property
    def section(self) -> Section:
        """The cells as they are measured."""
        log_odds = self.tumor_log_odds
        log_odds = np.full(self.labels.shape, np.nan) if log_odds is None else log_odds
        return Section(
            self._trusted(log_odds) >= self.threshold_log_odds,
            self.foci > 0,
            self.is_tissue,
            self.labels == 0,
            verdicts.to_probabilities(log_odds).astype(np.float32),
            (self.valid_pixels * math.prod(self.zoom)).astype(np.float32),
        )
