"""A trained model, and its predictions."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.extraction import Detail, block_and_stride
from napari_ocm_lbp.features.families.network import network_in
from napari_ocm_lbp.features.family import keep_used
from napari_ocm_lbp.features.feature_text import features_text
from napari_ocm_lbp.features.modality import MODALITIES, Modality
from napari_ocm_lbp.features.prepared import Cells
from napari_ocm_lbp.files.annotation import Annotation
from napari_ocm_lbp.files.depth import Depth
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.reading import as_image
from napari_ocm_lbp.mapping.cell_map import CellScores
from napari_ocm_lbp.mapping.fine_map import score_fine_cells
from napari_ocm_lbp.mapping.fine_model import FineModel
from napari_ocm_lbp.mapping.grades import Grade
from napari_ocm_lbp.mapping.model_file import ModelData, content_hash, read_model, write_model
from napari_ocm_lbp.mapping.non_tissue import reference_distances
from napari_ocm_lbp.mapping.tissue_map import TissueMap
from napari_ocm_lbp.mapping.verdict import (
    MUCH_UNFAMILIAR,
    share_of_tissue,
    threshold_to_log_odds,
    tissue_cells,
    to_probability,
    tumor_lead,
    tumor_log_odds,
)
from napari_ocm_lbp.mapping.volume_map import VolumeMap
from napari_ocm_lbp.properties import Deferred, cached_property
from napari_ocm_lbp.samples.described import DescribedPlane, PreparedPlane, prepare_plane
from napari_ocm_lbp.samples.markup import Markup
from napari_ocm_lbp.workers import Client, computing_on

_NEAREST_TO_NOISE = 0.9
"""A bound that is widened for smaller windows stops at this share of the distance to noise."""
_FAINTEST_SHARE = 0.7
"""Of the faintest slice in training. With less signal, noise has drowned what was learned."""
_DILUTED = (
    "The frame was graded as a whole, which can hide a small lesion. Its heat map has a likely "
    "spot: outline that to grade it."
)


@dataclass(frozen=True, eq=False, repr=False)
class Model(ModelData):
    """All that is needed to map an image. It holds no paths or specimen names."""

    def __repr__(self) -> str:
        method = f"{self.features} with {self.classifier.name}"
        return f"<Model of {self.classes}: {method}, block {self.block}, stride {self.stride}>"

    @property
    def classes(self) -> list[str]:
        return [tissue.name for tissue in self.tissue_classes]

    @property
    def features(self) -> str:
        """What the classifier of the blocks was given. A fine map may read more."""
        if self.fine is None:
            return features_text(self.extraction.features)
        return features_text(self._without_unused_features().extraction.features)

    @property
    def detail(self) -> Detail:
        return "blocks" if self.fine is None else "fine"

    @property
    def block(self) -> int:
        return self.extraction.block

    @property
    def stride(self) -> int:
        return self.extraction.stride

    @property
    def threshold(self) -> float:
        """The score from which a verdict is malignant."""
        return to_probability(self.threshold_log_odds)

    @property
    def modality(self) -> Modality:
        return MODALITIES[self.kind]

    @cached_property
    def has_verdict(self) -> bool:
        """Whether it has learned both a tumor class and another."""
        learned = (self.classifier if self.grades_frames else self.fine or self.classifier).classes
        return len({self.tissue_classes[k].role == "tumor" for k in learned}) == 2

    @cached_property
    def hash(self) -> str:
        """The SHA-256 of its content, which saving and loading do not change."""
        return content_hash(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an ``.ocmlbp`` file, atomically."""
        write_model(Path(path).expanduser(), self)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        """Read an ``.ocmlbp`` file. That never runs code."""
        return cls(**vars(read_model(Path(path).expanduser())))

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
            By default the model's own, which its threshold and bounds were fitted for. Others give
            a map of blocks.
        annotation : optional
            What it excludes is left out, and a fine map agrees with its strokes. For NBI, its
            regions are graded, not the whole frame.
        resample : bool
            Bring an image of another pixel size to the model's, instead of refusing it.
        threads, client : optional
            Where to count: on so many threads, or on a ``dask.distributed`` cluster.
        """
        with computing_on(threads, client):
            model, image = self.at(block, stride), as_image(image)
            markup = Markup.of(annotation, image.shape)
            return model.judge(model.prepare(image, markup, resample=resample).describe())

    def predict_volume(
        self,
        image: Image | Any,
        *,
        planes: Sequence[int] | None = None,
        markup_of: Callable[[int], Markup | None] = lambda _: None,
        resample: bool = False,
        threads: int | None = None,
        client: Client | None = None,
    ) -> VolumeMap:
        """Map a stack slice by slice, join the foci across the slices, and judge it as a whole.

        Parameters
        ----------
        image : Image, array or path
            A depth stack, (Z, Y, X) or (Z, Y, X, 3). `read_image` takes its Z step.
        planes : sequence of int, optional
            Only these slices, which must follow each other.
        markup_of : optional
            What is drawn on each slice, by its number.
        resample, threads, client
            As for `predict`.
        """
        stack = as_image(image)

        def map_slice(number: int) -> TissueMap:
            plane = self.prepare(stack.narrow(plane=number), markup_of(number), resample=resample)
            return self.judge(plane.describe())

        with computing_on(threads, client):
            return VolumeMap(
                map_slice, stack, range(stack.plane_count) if planes is None else planes
            )

    def at(self, block: int | None = None, stride: int | None = None) -> "Model":
        """The model for other windows. Its maps are of blocks, and say they were not fitted for."""
        if block in (None, self.block) and stride in (None, self.stride):
            return self
        block, stride = block_and_stride(block, stride, self.block)
        extraction = replace(self.extraction, block=block, stride=stride, cell=None)
        bound = self.cell_bound
        if bound and block < self.block:
            # A smaller window has noisier features, which lie farther from every class. The bound
            # follows them, but not as far as noise if it used to refuse that.
            cells, _ = reference_distances(self.novelty, extraction, self.profile)
            reach = _NEAREST_TO_NOISE * cells.noise
            bound = min(bound * self.block / block, reach if reach > bound else math.inf)
        return replace(
            self,
            extraction=extraction,
            fine=None,
            cell_bound=bound,
            fitted_windows=self.fitted_windows or (self.block, self.stride),
        )

    def with_threshold(self, threshold: float | None) -> "Model":
        """The model that judges at another tumor probability. None keeps its own."""
        if threshold is None:
            return self
        return replace(self, threshold_log_odds=threshold_to_log_odds(threshold))

    def prepare(
        self,
        image: Image,
        markup: Markup | None = None,
        *,
        resample: bool = False,
    ) -> PreparedPlane:
        """Check that a plane suits the model, and prepare it as the training images were."""
        return prepare_plane(
            image,
            markup,
            self.extraction,
            self.modality,
            self.profile,
            resample=resample,
        )

    def judge(self, plane: DescribedPlane) -> TissueMap:
        """A plane's map and verdict. Prediction, validation, video and the dock all come here."""
        (tissue,) = self.judge_lazily([plane])
        tissue.cell_scores()  # Now, on the caller's threads, and so that the features can go.
        tissue = tissue.graded_by_its_focus()
        is_whole = tissue.grades and not plane.regions
        if is_whole and tissue.verdict == "benign" and tissue.foci.any():
            tissue = replace(tissue, notes=(*tissue.notes, _DILUTED))
        return tissue

    def judge_lazily(self, planes: Sequence[DescribedPlane]) -> list[TissueMap]:
        """``judge`` for many planes. Their cells are classified only if something rests on them."""
        graded = [self._features_to_grade(plane) for plane in planes]
        grades = iter(self.grade([vector for vectors in graded for vector in vectors]))
        return [
            TissueMap(
                tissue_classes=self.tissue_classes,
                cell_scores=Deferred(partial(self._score_plane, plane)),
                windows=(self._fine_for(plane) and plane.fine_windows) or plane.cells.windows,
                blocks=plane.cells.windows,
                image_shape=plane.image_shape,
                has_verdict=self.has_verdict,
                threshold_log_odds=self.threshold_log_odds,
                min_focus=self.min_focus,
                spacing_um=plane.spacing_um,
                zoom=plane.zoom,
                regions=plane.regions,
                grades=tuple(next(grades) for _ in vectors) or None,
                notes=(*plane.notes, *self._notes()),
                detail="fine" if self._fine_for(plane) else "blocks",
                excluded=plane.excluded,
                scores_by_lead=self.scores_by_lead,
                focus_offset=None if plane.regions else self.focus_offset,
                doubt=plane.doubt or self._faintness(plane.depth),
                may_be_air=plane.depth.may_be_air,
                has_learned_windows=self.window_classifier is not None,
                masks_artifacts=self.extraction.mask_artifacts,
            )
            for plane, vectors in zip(planes, graded, strict=True)
        ]

    def _faintness(self, depth: Depth) -> str | None:
        if depth.signal >= _FAINTEST_SHARE * self.faintest_signal:
            return None
        return (
            f"It has {depth.signal:.0%} of the signal of its stack's strongest slice, which is "
            "less than any in training. Paint on a slice as deep, or leave it out."
        )

    def _features_to_grade(self, plane: DescribedPlane) -> Sequence[Array | None]:
        """Outlined regions are graded, or else the frame if frames were learned."""
        if plane.region_features:
            return plane.region_features
        return [plane.frame_features] if self.grades_frames else []

    def with_fine(self, fine: FineModel | None) -> "Model":
        """The model with these experts. They cope with any tone, unless they read a network."""
        if fine is None or network_in(self.extraction.features):
            return replace(self, fine=fine)
        return replace(self, fine=fine, profile=self._without_unused_features().profile)

    def _fine_for(self, plane: DescribedPlane) -> FineModel | None:
        is_tile = min(plane.cells.windows.image_shape) < 2 * self.block
        return None if self.fine and self.fine.learned_tiles and is_tile else self.fine

    def _score_plane(self, plane: DescribedPlane) -> CellScores:
        blocks = self._score_cells(plane.cells)
        if (fine := self._fine_for(plane)) is None:
            return blocks
        return score_fine_cells(fine, self.tissue_classes, plane, blocks)

    def _score_cells(self, cells: Cells) -> CellScores:
        shape, described = cells.windows.shape, cells.described
        features = cells.features
        if described.size < len(features):
            features = features[described]
        logs = np.full((len(cells.features), len(self.tissue_classes)), np.nan)
        logs[described] = (self.window_classifier or self.classifier).log_probabilities(features)
        distances = np.zeros(len(logs))
        if self.cell_bound is not None:
            distances[described] = self.novelty.distance(features)
        by_cell = logs.reshape(*shape, -1)
        unfamiliar = self._unfamiliar(distances.reshape(shape), by_cell, cells)
        return CellScores(by_cell, unfamiliar, cells.valid_pixels)

    def _unfamiliar(self, distances: Array, logs: Array, cells: Cells) -> Array:
        """The cells beyond the bound if they are many; else only those far beyond it."""
        bound = math.inf if self.cell_bound is None else self.cell_bound
        is_tissue = tissue_cells(logs, self.tissue_classes)
        if share_of_tissue(distances > bound, is_tissue, cells.valid_pixels) > MUCH_UNFAMILIAR:
            return distances > bound
        return distances > bound * self.patch_factor

    def grade(self, regions: Sequence[Array | None]) -> list[Grade | None]:
        """The class of each region's features; None for a region too small to have any."""
        grades: list[Grade | None] = [None] * len(regions)
        if places := [place for place, features in enumerate(regions) if features is not None]:
            features = np.array([regions[place] for place in places])
            unfamiliar: Array = np.zeros(len(places), bool)
            if self.region_bound is not None:
                unfamiliar = self.novelty.distance(features) > self.region_bound
            logs = self.classifier.log_probabilities(features)
            score = tumor_lead if self.scores_by_lead else tumor_log_odds
            found = zip(
                logs, unfamiliar.tolist(), score(logs, self.tissue_classes).tolist(), strict=True
            )
            for place, parts in zip(places, found, strict=True):
                grades[place] = Grade(self.tissue_classes, *parts)
        return grades

    def pruned(self) -> "Model":
        """The same model without the features that it reads no column of."""
        # A fine map reads them all.
        return self if self.fine else self._without_unused_features()

    def _without_unused_features(self) -> "Model":
        windows = self.window_classifier
        read = [self.classifier.columns, self.novelty.columns]
        read += [windows.columns] if windows else []
        features, places = keep_used(self.extraction.features, np.concatenate(read))
        own, of_novelty, *others = np.split(places, np.cumsum([len(each) for each in read[:-1]]))
        extraction = replace(self.extraction, features=features, cell=None)
        return replace(
            self,
            extraction=extraction,
            profile=self.profile.for_fewer(extraction),
            classifier=self.classifier.reading(own),
            novelty=self.novelty.reading(of_novelty),
            window_classifier=windows and windows.reading(others[0]),
        )

    def _notes(self) -> tuple[str, ...]:
        if self.fitted_windows is None or self.fitted_windows == (self.block, self.stride):
            return ()
        block, stride = self.fitted_windows
        return (
            f"Mapped with block {self.block} and stride {self.stride}. The threshold and the "
            f"bound on unfamiliar cells hold only for block {block} and stride {stride}.",
        )


def as_model(given: Model | str | os.PathLike[str]) -> Model:
    """A model from itself, or from the path of its file."""
    if isinstance(given, str | os.PathLike):
        return Model.load(given)
    if not isinstance(given, Model):
        raise InputError(f"Expected a model or its path, but got {type(given).__name__}.")
    return given
