"""One turn of the live loop: sample what changed, fit, and map the image on show."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from napari_ocm_lbp.endoscopy.quality import frame_problem
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.prepared import Cells, PreparedImage
from napari_ocm_lbp.learning.table import classifier_named
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.mapping.tissue_map import TissueMap
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.training.methods import recipe_of
from napari_ocm_lbp.training.tuning import fit_model
from napari_ocm_lbp.workbench.sampling import Gathered, Sampler
from napari_ocm_lbp.workbench.view import View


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

    gathered: Gathered | None
    model: Model | None
    is_fitted: bool
    mapped: Mapped | None


def take_turn(
    sampler: Sampler,
    study: Study | None,
    edits: Mapping[str | None, int],
    view: View | None,
    model: Model | None,
    refit: bool,
    resample: bool,
) -> Turn:
    """Without a ``study``, only map. A slow classifier is left to ``fit``, on another thread."""
    gathered = sampler.gather(study, edits, view) if study else None
    is_fitted = False
    if study and gathered and refit:
        is_fitted = (
            not can_fit(gathered) or classifier_named(recipe_of(study.settings).classifier).live
        )
        model = fit(gathered) if is_fitted else model
    if view and model:
        return Turn(gathered, model, is_fitted, map_view(sampler, view, model, resample))
    if view and gathered and not view.takes_regions:
        # Now, so that the first strokes need not wait for it.
        sampler.count_view(view, gathered.extraction)
    return Turn(gathered, model, is_fitted, None)


def can_fit(gathered: Gathered) -> bool:
    return int(np.count_nonzero(gathered.class_counts)) >= 2


def fit(gathered: Gathered) -> Model | None:
    if gathered.samples is None or not can_fit(gathered):
        return None
    recipe = recipe_of(gathered.samples.study.settings)
    return fit_model(gathered.samples, gathered.batches, recipe)


def map_view(sampler: Sampler, view: View, model: Model, resample: bool) -> Mapped:
    try:
        admitted = model.admit(view.image, view.annotation, resample=resample)
    except InputError as error:
        return Mapped(view, model, refusal=str(error))
    if view.is_video and model.kind == "nbi" and (problem := problem_of(admitted.prepared)):
        return Mapped(view, model, refusal=f"This frame is {problem}, and so is not graded.")
    prepared, cells = sampler.count(admitted.prepared)
    tissue = model.map_admitted(replace(admitted, prepared=prepared), cells)
    return Mapped(view, model, judged(tissue), cells)


def problem_of(frame: PreparedImage) -> str | None:
    """``dark`` or ``blurred``, for an endoscopy frame that is."""
    return frame_problem(
        frame.image.pixels[:, :], frame.artifacts.valid if frame.artifacts else None
    )


def judged(tissue: TissueMap) -> TissueMap:
    """The map with its foci and verdict worked out, which may first have to be compiled."""
    _ = tissue.foci, tissue.evidence
    return tissue
