"""A trained model, and its predictions."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.features.extraction import Extraction, block_and_stride
from napari_ocm_lbp.features.family import keep_used
from napari_ocm_lbp.features.feature_text import features_text
from napari_ocm_lbp.features.prepared import Cells
from napari_ocm_lbp.features.profile import Profile
from napari_ocm_lbp.files.annotation import Annotation, Mask, Region
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.learning.classifier import Classifier
from napari_ocm_lbp.learning.novelty import NoveltyDetector
from napari_ocm_lbp.mapping.admission import Admitted, admit
from napari_ocm_lbp.mapping.grades import Grade
from napari_ocm_lbp.mapping.non_tissue import yardsticks
from napari_ocm_lbp.mapping.tissue_map import TissueMap
from napari_ocm_lbp.mapping.verdict import threshold_to_log_odds, to_probability
from napari_ocm_lbp.properties import cached_property
from napari_ocm_lbp.study.classes import TissueClass
from napari_ocm_lbp.workers import Client, computing_on

_NEAREST_TO_NOISE = 0.9
_DILUTED = (
    "The frame was graded as a whole, which can hide a small lesion. Its heat map has a likely "
    "spot: outline that to grade it."
)


@dataclass(frozen=True, eq=False)
class Model:
    """All that is needed to map an image. It holds no paths or specimen names."""

    kind: Literal["ocm", "nbi"]
    extraction: Extraction
    profile: Profile
    tissue_classes: tuple[TissueClass, ...]
    classifier: Classifier
    familiarity: NoveltyDetector
    min_focus: float
    """In pixels. A focus no larger is noise."""
    threshold_log_odds: float = 0.0
    cell_bound: float | None = None
    region_bound: float | None = None
    """A cell or a region is unfamiliar beyond its bound. Without one, none is."""
    training: Mapping[str, Any] = field(default_factory=dict)
    """How it was trained and how it did, as JSON data. No prediction depends on it."""
    grades_frames: bool = False
    """It learned NBI regions or frames, and grades a frame whole. Otherwise foci decide."""
    fitted_windows: tuple[int, int] | None = None
    """The block and stride of its training, if ``at`` has changed them."""

    def __repr__(self) -> str:
        method = f"{self.features} with {self.classifier.name}"
        return f"<Model of {self.classes}: {method}, block {self.block}, stride {self.stride}>"

    @property
    def classes(self) -> list[str]:
        return [tissue.name for tissue in self.tissue_classes]

    @property
    def features(self) -> str:
        return features_text(self.extraction.features)

    @property
    def block(self) -> int:
        return self.extraction.block

    @property
    def stride(self) -> int:
        return self.extraction.stride

    @property
    def threshold(self) -> float:
        """The tumor probability from which a score is malignant."""
        return to_probability(self.threshold_log_odds)

    @property
    def has_verdict(self) -> bool:
        """Whether it has learned both a tumor class and another."""
        return len({self.tissue_classes[k].role == "tumor" for k in self.classifier.classes}) == 2

    @cached_property
    def hash(self) -> str:
        """The SHA-256 of its content, which saving and loading do not change."""
        from napari_ocm_lbp.mapping.model_file import content_hash

        return content_hash(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an ``.ocmlbp`` file, atomically."""
        from napari_ocm_lbp.mapping.model_file import write_model

        write_model(Path(path).expanduser(), self)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        """Read an ``.ocmlbp`` file. That never runs code."""
        from napari_ocm_lbp.mapping.model_file import read_model

        return read_model(Path(path).expanduser())

    def predict(
        self,
        image: Image | Any,
        block: int | None = None,
        stride: int | None = None,
        *,
        annotation: Annotation | None = None,
        resample: bool = False,
        threads: int | None = None,
        client: Client | None = None,
    ) -> TissueMap:
        """Map one plane, and judge it.

        Parameters
        ----------
        image : Image, array or path
            From `read_image` or `from_layer`; (Y, X) or (Y, X, 3) pixels; or a file to read.
        block, stride : int, optional
            By default the model's own, which its threshold and bounds were fitted for.
        annotation : optional
            What it excludes is left out. For NBI, its regions are graded, not the whole frame.
        resample : bool
            Bring an image of another pixel size to the model's, instead of refusing it.
        threads, client : optional
            Where to count: on so many threads, or on a ``dask.distributed`` cluster.
        """
        with computing_on(threads, client):
            model = self.at(block, stride)
            return model.map_admitted(model.admit(image, annotation, resample=resample))

    def at(self, block: int | None = None, stride: int | None = None) -> "Model":
        """The model for other windows. Its maps say that they were not fitted for."""
        if block in (None, self.block) and stride in (None, self.stride):
            return self
        block, stride = block_and_stride(block, stride, self.block)
        extraction, bound = replace(self.extraction, block=block, stride=stride), self.cell_bound
        if bound and block < self.block:
            # A smaller window has noisier features, which lie farther from every class. The bound
            # follows them, but not as far as noise if it used to refuse that.
            cells, _ = yardsticks(self.familiarity, extraction, self.profile)
            reach = _NEAREST_TO_NOISE * cells.noise
            bound = min(bound * self.block / block, reach if reach > bound else math.inf)
        return replace(
            self,
            extraction=extraction,
            cell_bound=bound,
            fitted_windows=self.fitted_windows or (self.block, self.stride),
        )

    def with_threshold(self, threshold: float | None) -> "Model":
        """The model that judges at another tumor probability. None keeps its own."""
        if threshold is None:
            return self
        return replace(self, threshold_log_odds=threshold_to_log_odds(threshold))

    def admit(
        self,
        image: Image | Any,
        annotation: Annotation | None = None,
        *,
        resample: bool = False,
        cache: bool = True,
    ) -> Admitted:
        """Check that an image suits the model, and prepare it as the training images were."""
        return admit(image, annotation, self.profile, self.extraction, resample, cache)

    def map_admitted(self, admitted: Admitted, cells: Cells | None = None) -> TissueMap:
        """Count, map and judge. Pass ``cells`` if they are at hand."""
        tissue = self.map_cells(cells or admitted.prepared.cells())
        grades = None
        if self.grades_frames or (self.kind == "nbi" and admitted.regions):
            areas: Sequence[Region | Mask | None] = admitted.regions or [None]
            grades = tuple(self.grade(admitted.prepared.describe(area)) for area in areas)
        tissue = replace(
            tissue,
            image_shape=admitted.original.shape,
            spacing_um=admitted.original.spacing_um,
            zoom=admitted.zoom,
            grades=grades,
            notes=(*admitted.notes, *tissue.notes),
        )
        if grades and not admitted.regions and tissue.verdict == "benign" and tissue.foci.any():
            tissue = replace(tissue, notes=(*tissue.notes, _DILUTED))
        return tissue

    def map_cells(self, cells: Cells) -> TissueMap:
        """The map from features alone, judged by its foci."""
        shape, described = cells.windows.shape, cells.described
        features = cells.features
        if described.size < len(features):
            features = features[described]
        logs = np.full((len(cells.features), len(self.tissue_classes)), np.nan)
        logs[described] = self.classifier.log_probabilities(features)
        unfamiliar = np.zeros(len(logs), bool)
        if self.cell_bound is not None:
            unfamiliar[described] = self.familiarity.distance(features) > self.cell_bound
        return TissueMap(
            self.tissue_classes,
            logs.reshape(*shape, -1),
            unfamiliar.reshape(shape),
            cells.valid_pixels,
            cells.windows,
            cells.windows.image_shape,
            self.has_verdict,
            self.threshold_log_odds,
            self.min_focus,
            notes=self._notes(),
        )

    def grade(self, features: Array | None) -> Grade | None:
        """The class of one region's features; None for a region too small to have any."""
        return None if features is None else self.grade_all(features[None])[0]

    def grade_all(self, features: Array) -> list[Grade]:
        """A grade for each row of ``features``."""
        logs = self.classifier.log_probabilities(features)
        unfamiliar = np.zeros(len(features), bool)
        if self.region_bound is not None:
            unfamiliar = self.familiarity.distance(features) > self.region_bound
        pairs = zip(logs, unfamiliar.tolist(), strict=True)
        return [Grade(self.tissue_classes, *pair) for pair in pairs]

    def pruned(self) -> "Model":
        """The same model without the operators that it reads no column of."""
        read = np.concatenate([self.classifier.columns, self.familiarity.columns])
        features, places = keep_used(self.extraction.features, read)
        own, familiar = np.split(places, [len(self.classifier.columns)])
        extraction = replace(self.extraction, features=features)
        return replace(
            self,
            extraction=extraction,
            profile=self.profile.for_fewer(extraction),
            classifier=self.classifier.reading(own),
            familiarity=self.familiarity.reading(familiar),
        )

    def _notes(self) -> tuple[str, ...]:
        if self.fitted_windows is None or self.fitted_windows == (self.block, self.stride):
            return ()
        block, stride = self.fitted_windows
        return (
            f"Mapped with block {self.block} and stride {self.stride}. The threshold and the "
            f"bound on unfamiliar cells hold only for block {block} and stride {stride}.",
        )
