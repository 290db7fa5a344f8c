"""A map of a volume: its slices mapped one by one, with their foci joined."""

import math
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import Mask
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.writing import writing_to
from napari_ocm_lbp.mapping.cell_map import CellScores
from napari_ocm_lbp.mapping.measurements import Measured, Measurements, Section
from napari_ocm_lbp.mapping.strands import doubted_for_a_strand, find_strands
from napari_ocm_lbp.mapping.tissue_map import TissueMap
from napari_ocm_lbp.mapping.verdict import (
    Evidence,
    Judged,
    Verdict,
    corrections_note,
    shares_of_tissue,
    specimen_evidence,
)
from napari_ocm_lbp.progress import track_stream
from napari_ocm_lbp.properties import Deferred, cached_property
from napari_ocm_lbp.study.rows import plane_runs, planes_text
from napari_ocm_lbp.workers import map_images

_SCORES = ("log_probabilities", "unfamiliar", "valid_pixels")


@dataclass(frozen=True, eq=False)
class SliceResult:
    """What is kept in memory of one slice."""

    number: int
    evidence: Evidence | None
    areas: dict[str, float]
    unfamiliar_share: float
    uncertainty: float
    """The share of its tissue in which the two likeliest classes are close."""
    strokes: tuple[Mask, ...]
    excluded: Mask | None
    doubt: str | None
    may_be_air: bool
    uncorrected_evidence: Evidence | None


class VolumeMap(Judged, Measured):
    """What a model makes of a stack. The slices' maps wait in a temporary folder."""

    def __init__(
        self, map_slice: Callable[[int], TissueMap], stack: Image, numbers: Sequence[int]
    ) -> None:
        if not stack.is_volume:
            kind = "a time series" if stack.is_video else "not a stack along one axis"
            raise InputError(f"{stack.name}: is {kind}, and so is no volume.")
        planes = range(min(numbers, default=0), max(numbers, default=0) + 1)
        if set(numbers) != set(planes):
            raise InputError(
                f"{stack.name}: a volume is one or more slices that follow each other."
            )
        self.planes, self.z_step_um = planes, stack.z_step_um
        self._folder = Path(tempfile.mkdtemp(prefix="ocm-lbp-"))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        self._first: TissueMap

        def map_and_store(number: int) -> SliceResult:
            tissue = map_slice(number)
            if number == planes[0]:
                self._first = tissue
            return self._store(number, tissue)

        results = map_images(map_and_store, planes, lambda _: math.prod(stack.shape))
        self.slices = tuple(track_stream(results, "Mapping slices", len(planes)))
        first = self._first
        self.tissue_classes, self.classes = first.tissue_classes, first.classes
        self.colors = first.colors
        self.cell_size, self.image_shape = first.cell_size, first.image_shape
        self.has_verdict, self.threshold = first.has_verdict, first.threshold
        self.threshold_log_odds = first.threshold_log_odds
        self.length_unit, self.area_unit = first.length_unit, first.area_unit
        self.geometry = replace(first.geometry, slices=planes, z_step_um=stack.z_step_um)
        self.knows_background = first.knows_background
        self.corrections_note = self._note_on_corrections()
        self._doubt_strands()

    def __repr__(self) -> str:
        return f"<VolumeMap of {len(self.planes)} slices: {self.verdict}, score {self.score}>"

    def slice(self, number: int) -> TissueMap:
        """The map of one slice, by its number in the stack."""
        result = self.slices[self.planes.index(number)]
        logs, unfamiliar, valid_pixels = self._load(number, *_SCORES)
        scores = CellScores(logs, unfamiliar, valid_pixels, result.strokes)
        tissue = replace(
            self._first,
            cell_scores=Deferred(lambda: scores),
            excluded=result.excluded,
            doubt=result.doubt,
            may_be_air=result.may_be_air,
        )
        vars(tissue)["evidence"] = result.evidence
        return tissue

    def each_slice(self, name: str) -> Iterator[Array]:
        """The ``labels``, or the tumor ``probability``, of one slice after another."""
        return (self._load(number, name)[0] for number in self.planes)

    @cached_property
    def labels(self) -> Array:
        """(planes, rows, cols): k means ``classes[k - 1]``, and 0 too little to go on."""
        return np.stack(list(self.each_slice("labels")))

    @cached_property
    def foci(self) -> Array:
        """(planes, rows, cols): the foci, numbered as in ``focus_table``."""
        dtype = np.min_scalar_type(len(self.focus_table))
        found = (self.measurements.numbers(k, self._section(k)) for k in self.planes)
        return np.stack([numbers.astype(dtype) for numbers in found])

    @property
    def volume_unit(self) -> str:
        return "mm3" if self.geometry.z_step else "voxels"

    @cached_property
    def volumes(self) -> dict[str, float]:
        """Each class's volume, in ``volume_unit``."""
        per_area = self.geometry.voxel_volume / self.geometry.pixel_sides.prod()
        areas = {name: sum(each.areas[name] for each in self.slices) for name in self.classes}
        return {name: float(area * per_area) for name, area in areas.items()}

    @property
    def shares(self) -> dict[str, float]:
        """Each class's share of the tissue, which leaves out the background."""
        return shares_of_tissue(self.volumes, self.tissue_classes)

    @cached_property
    def evidence(self) -> Evidence | None:
        """That of a specimen whose images are the slices."""
        if not self.has_verdict:
            return None
        found = specimen_evidence(each.evidence for each in self.slices if each.evidence)
        if found.doubt is None:
            return found
        doubted = {each.number for each in self.slices if _is_in_doubt(each.evidence)}
        if len(doubted) < 2:
            return replace(found, doubt=f"Slice {min(doubted, default=0)}: {found.doubt}")
        doubt = f"Slices {planes_text(doubted)} are in doubt. Slice {min(doubted)}: {found.doubt}"
        return replace(found, doubt=doubt)

    @property
    def scores(self) -> Array:
        """Of each slice; NaN where it has none."""
        return np.array([each.evidence and each.evidence.score for each in self.slices], float)

    @cached_property
    def slice_verdicts(self) -> dict[int, tuple[Verdict, str | None]]:
        """Each slice's verdict and the reason for it, in the light of the slices around it."""
        spans = [focus.slices for focus in self.focus_table]
        verdicts: dict[int, tuple[Verdict, str | None]] = {}
        for each in self.slices if self.has_verdict else ():
            evidence, number = each.evidence or Evidence(None), each.number
            own = evidence.verdict(self.threshold_log_odds)
            if own == "inconclusive":
                verdicts[number] = own, evidence.doubt
            elif own == "malignant" or any(first <= number <= last for first, last in spans):
                verdicts[number] = "malignant", None
            elif any(number in (first - 1, last + 1) for first, last in spans):
                verdicts[number] = "inconclusive", "It lies next to a focus, and may hold its end."
            else:
                verdicts[number] = "benign", None
        return verdicts

    @property
    def notes(self) -> tuple[str, ...]:
        if self.geometry.z_step:
            return self._first.notes
        unknown = "a Z step" if self._first.spacing_um else "a pixel size"
        note = f"Without {unknown}, volumes are in voxels, and margins lie within slices."
        return (*self._first.notes, note)

    @property
    def most_telling_slice(self) -> int:
        """Where the largest focus is widest; without one, the slice of the highest score."""
        if self.focus_table:
            return self.focus_table[0].widest_slice
        return self.planes[np.nan_to_num(self.scores).argmax()]

    def slice_to_paint(self, painted: set[int]) -> int | None:
        """The slice whose strokes would help most; None if all are painted.

        That is the middle of the longest run in doubt, or else the least certain slice.
        """
        free = [each for each in self.slices if each.number not in painted]
        doubted = [each.number for each in free if _is_in_doubt(each.evidence)]
        if longest := max(plane_runs(doubted), key=len, default=None):
            return longest[len(longest) // 2]
        return max(free, key=lambda each: each.uncertainty).number if free else None

    @cached_property
    def measurements(self) -> Measurements:
        return Measurements(self._section, self.geometry, self.knows_background)

    def _note_on_corrections(self) -> str | None:
        """Strands are left out on both sides, as the uncorrected maps are not kept."""
        if not self.has_verdict:
            return None
        own, plain = (
            specimen_evidence(filter(None, found)).verdict(self.threshold_log_odds)
            for found in (
                [each.evidence for each in self.slices],
                [each.uncorrected_evidence for each in self.slices],
            )
        )
        return corrections_note(own, plain)

    def _doubt_strands(self) -> None:
        """Only where no slice has a focus, for a strand may be the cap of one."""
        found = specimen_evidence(each.evidence for each in self.slices if each.evidence)
        if self.has_verdict and found.verdict(self.threshold_log_odds) != "malignant":
            strands = find_strands(map(self._section, self.planes), self._first, self.z_step_um)
            self.slices = tuple(
                replace(each, evidence=doubted_for_a_strand(each.evidence))
                if each.evidence and index in strands
                else each
                for index, each in enumerate(self.slices)
            )

    def _store(self, number: int, tissue: TissueMap) -> SliceResult:
        scores, evidence = tissue.cell_scores(), tissue.evidence
        arrays = {name: getattr(scores, name) for name in _SCORES} | vars(tissue.section)
        # A slice without a verdict holds no focus. Nor is its faded tissue the specimen's edge.
        if evidence and _is_in_doubt(evidence) and not evidence.doubt_is_partial:
            nowhere = np.zeros_like(tissue.is_tissue)
            arrays |= {"is_seen": False, "is_likely": nowhere, "is_focus": nowhere}
        with writing_to(self._folder):
            np.savez(self._folder / str(number), allow_pickle=False, labels=tissue.labels, **arrays)
        leads = tissue.leads[tissue.is_tissue]
        uncertainty = float(np.mean(leads < 1)) if leads.size else 0.0
        kept = tissue.areas, tissue.unfamiliar_share, uncertainty, scores.strokes, tissue.excluded
        return SliceResult(
            number, evidence, *kept, tissue.doubt, tissue.may_be_air, tissue.uncorrected_evidence
        )

    def _load(self, number: int, *names: str) -> list[Array]:
        with np.load(self._folder / f"{number}.npz") as arrays:
            return [arrays[name] for name in names]

    def _section(self, number: int) -> Section:
        names = [field.name for field in fields(Section)]
        arrays: dict[str, Any] = dict(zip(names, self._load(number, *names), strict=True))
        return Section(**arrays)


def _is_in_doubt(evidence: Evidence | None) -> bool:
    return bool(evidence and evidence.doubt and not evidence.is_air)
