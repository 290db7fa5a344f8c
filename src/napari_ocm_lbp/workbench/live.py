"""One turn of the live loop: sample what changed, fit, and map the image on show."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.modality import MODALITIES
from napari_ocm_lbp.features.prepared import Cells
from napari_ocm_lbp.features.profile import Header
from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.learning.table import classifier_named
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.mapping.tissue_map import TissueMap
from napari_ocm_lbp.progress import tell
from napari_ocm_lbp.samples.described import PreparedPlane, prepare_plane
from napari_ocm_lbp.samples.image_samples import ImageSamples
from napari_ocm_lbp.samples.markup import Markup
from napari_ocm_lbp.samples.planes import file_of
from napari_ocm_lbp.samples.store import SampleStore, StudySamples
from napari_ocm_lbp.samples.study_extraction import with_detail
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.training.fine_maps import with_fine_maps
from napari_ocm_lbp.training.groups import by_specimen, specimen_batch, window_batch
from napari_ocm_lbp.training.methods import methods_within, recipe_of
from napari_ocm_lbp.training.tuning import fit_model
from napari_ocm_lbp.training.unaided import with_windows
from napari_ocm_lbp.workbench.provisional import first_planes
from napari_ocm_lbp.workbench.view import View

_WHOLE_SPECIMEN = (2500, 2500)
"""The size that suggests a block while there is no image."""


@dataclass(frozen=True, eq=False)
class Mapped:
    """A model's map of a view, or why the model refuses the image."""

    view: View
    model: Model
    tissue: TissueMap | None = None
    cells: Cells | None = None
    refusal: str | None = None


@dataclass(frozen=True, eq=False)
class Turn:
    """``model`` is None if there is too little to fit one; ``is_fitted`` if it is new."""

    samples: StudySamples | None
    batches: tuple[Batch, ...]
    model: Model | None
    is_fitted: bool
    mapped: Mapped | None


class LiveLoop:
    """Lets a stroke redo only one plane and one specimen. It is for one thread at a time."""

    def __init__(self) -> None:
        self._store = SampleStore(keep=_thinned)
        self._batches: dict[tuple[ImageSamples, ...], Batch] = {}
        self._shown: PreparedPlane | None = None
        self._told: set[str] = set()

    def take_turn(
        self,
        study: Study,
        view: View | None,
        model: Model | None,
        *,
        sample: bool,
        refit: bool,
        resample: bool,
        hurry: bool = False,
    ) -> Turn:
        """A slow classifier is left to ``fit``, on another thread.

        In a ``hurry``, a large study is read only in part, and its samples have some ``pending``.
        """
        samples, batches, is_fitted = None, tuple[Batch, ...](), False
        previous = self._shown
        if sample:
            samples = self._collect(study, view, hurry)
            batches = self._batches_of(samples)
        if samples and refit:
            is_quick = classifier_named(recipe_of(study.settings).classifier).live
            if is_fitted := is_quick or samples.pending > 0 or not _can_fit(samples):
                model = fit(samples, batches)
        # If the store has just read the plane on show, its annotations need no second reading.
        markup = self._shown.markup if self._shown and self._shown is not previous else None
        if view and model:
            mapped = self._map(study, view, markup, model, resample)
            return Turn(samples, batches, model, is_fitted, mapped)
        if view and samples and not view.takes_regions:
            # Counted now, so that the first strokes need not wait for it.
            modality = MODALITIES[study.settings.kind]
            _ = self._show(prepare_plane(view.image, markup, samples.extraction, modality)).cells
        return Turn(samples, batches, model, is_fitted, None)

    def forget_shown(self) -> None:
        """Free the plane on show, which is most of a loop's memory."""
        self._shown = None

    def _collect(self, study: Study, view: View | None, hurry: bool) -> StudySamples:
        def reuse(plane: PreparedPlane) -> PreparedPlane:
            return self._show(plane) if view and plane.image.origin == view.image.origin else plane

        survey = self._store.survey(study)
        if survey.files:
            extraction = survey.map_extraction()
        elif view:
            extraction = study.settings.extraction([view.image.shape])
            extraction = with_detail(extraction, study, [Header.of(view.image)])
        else:
            extraction = study.settings.extraction([_WHOLE_SPECIMEN])
        if hurry and view:
            choose = partial(first_planes, survey, view)
            samples = self._store.collect(survey, extraction, reuse, choose)
        else:
            samples = self._store.collect(survey, extraction, reuse)
        # The frame on show says so on the region itself.
        shown = view.row if view and view.takes_regions else None
        small = {name for row, names in samples.too_small.items() if row != shown for name in names}
        if new := sorted(small - self._told):
            tell(f"Too small to describe, and so left out: {'; '.join(new)}.")
        self._told = {name for names in samples.too_small.values() for name in names}
        return samples

    def _batches_of(self, samples: StudySamples) -> tuple[Batch, ...]:
        seed, known = samples.study.settings.seed, self._batches
        groups = map(tuple, by_specimen(samples.images).values())
        self._batches = {each: known.get(each) or specimen_batch(each, seed) for each in groups}
        return tuple(batch for batch in self._batches.values() if len(batch.labels))

    def _show(self, plane: PreparedPlane) -> PreparedPlane:
        self._shown = plane.reusing(self._shown)
        return self._shown

    def _map(
        self, study: Study, view: View, markup: Markup | None, model: Model, resample: bool
    ) -> Mapped:
        try:
            plane = file_of(study, view.row).plane(view.row.plane)
            markup = markup or plane.read_markup(view.image.shape)
            prepared = self._show(model.prepare(view.image, markup, resample=resample))
        except InputError as error:
            return Mapped(view, model, refusal=str(error))
        if view.is_video and not plane.is_marked and (problem := prepared.frame_problem):
            return Mapped(view, model, refusal=f"This frame is {problem}, and so is not graded.")
        return Mapped(view, model, judged(model.judge(prepared.describe())), prepared.cells)


def fit(samples: StudySamples, batches: tuple[Batch, ...]) -> Model | None:
    """None while fewer than two classes have samples."""
    if not _can_fit(samples):
        return None
    recipe = methods_within(samples)[0].recipe_for(samples.extraction.features)
    model = with_fine_maps(fit_model(samples, batches, recipe), samples, samples.images)
    specimens = by_specimen(samples.images).values() if model.grades_frames else ()
    return with_windows(model, samples, [window_batch(each, recipe.seed) for each in specimens])


def judged(tissue: TissueMap) -> TissueMap:
    """The map with all that the dock shows worked out, so that the window need not wait."""
    _ = tissue.focus_table, tissue.evidence, tissue.corrections_note
    _ = tissue.tumor_probability, tissue.areas
    return tissue


def _can_fit(samples: StudySamples) -> bool:
    return int(np.count_nonzero(samples.class_counts)) >= 2


def _thinned(samples: ImageSamples, seed: int) -> ImageSamples:
    """Only the cells that training draws from a dense mask. All of them would fill the memory."""
    if not samples.is_dense:
        return samples
    drawn = specimen_batch([replace(samples, specimen=samples.row.image, copies=())], seed)
    count = len(drawn.labels)
    return replace(
        samples,
        vectors=drawn.features,
        index=np.arange(count),
        labels=drawn.labels,
        weights=drawn.sample_weights(),
        trainable=np.ones(count, bool),
        boxes=samples.boxes[:0].copy(),
    )
