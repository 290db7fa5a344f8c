"""The cells of a map: their classes and probabilities, and the foci and areas that they form."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from scipy import ndimage

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.extraction import Detail
from napari_ocm_lbp.features.grid import Windows
from napari_ocm_lbp.files.annotation import Area, Mask, Region
from napari_ocm_lbp.mapping import verdict as verdicts
from napari_ocm_lbp.mapping.foci import find_foci
from napari_ocm_lbp.mapping.grades import Grade
from napari_ocm_lbp.mapping.smooth_labels import SmoothLabels
from napari_ocm_lbp.properties import Deferred, cached_property
from napari_ocm_lbp.study.classes import TissueClass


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


@dataclass(frozen=True, eq=False, kw_only=True)
class CellMap:
    """An image's classified cells. Cell (i, j) starts at pixel (i, j) times ``cell_size``."""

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
    """Both are as in ``ModelData``. The offset is None where regions are outlined."""
    doubt: str | None = None
    """Why the image can get no verdict, whatever it shows."""
    may_be_air: bool = False
    """As in ``Depth``."""
    masks_artifacts: bool = False
    """Cells may be unmapped for glare, and not for lack of data."""
    has_learned_windows: bool = False
    """Its cells are classed by a classifier of the windows inside outlined regions."""

    @property
    def classes(self) -> list[str]:
        return [tissue.name for tissue in self.tissue_classes]

    @property
    def colors(self) -> dict[str, str]:
        """The color of each class, by name."""
        return {tissue.name: tissue.color for tissue in self.tissue_classes}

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

    @cached_property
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

    @property
    def trusted_log_odds(self) -> Array:
        """``tumor_log_odds``, with NaN where the classifier only guesses or knows no tumor."""
        if self.tumor_log_odds is None:
            return np.full(self.windows.shape, np.nan)
        return np.where(self.is_guessed, np.nan, self.tumor_log_odds)

    @cached_property
    def foci(self) -> Array:
        """(rows, cols): the foci at the threshold, numbered from 1, largest first."""
        is_likely = self.trusted_log_odds >= self.threshold_log_odds
        return find_foci(is_likely, self.valid_pixels, self.min_focus)

    @cached_property
    def is_guessed(self) -> Array:
        """The cells whose windows reach into an unfamiliar patch that could be most of a focus."""
        patches = find_foci(self.unfamiliar, self.valid_pixels, self.min_focus / 2) > 0
        span = self.blocks.block // self.windows.stride
        return np.asarray(ndimage.maximum_filter(patches, span))

    @property
    def unfamiliar_share(self) -> float:
        return verdicts.share_of_tissue(self.unfamiliar, self.is_tissue, self.valid_pixels)

    @property
    def threshold(self) -> float:
        return verdicts.to_probability(self.threshold_log_odds)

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
