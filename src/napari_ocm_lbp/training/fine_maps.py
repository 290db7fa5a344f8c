"""Give a model fine maps, from the samples of a study's images."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.samples.image_samples import ImageSamples
from napari_ocm_lbp.samples.store import StudySamples
from napari_ocm_lbp.samples.study_extraction import are_tiles
from napari_ocm_lbp.training.fine_fitting import SampledMask, fit_fine
from napari_ocm_lbp.training.groups import Group
from napari_ocm_lbp.training.methods import names_classifier

_SAY_OF_BLOCKS = 0.5
"""Of a classifier that the user names, over that of all the experts."""
_TILES_PER_CLASS = 40


def with_fine_maps(model: Model, samples: StudySamples, images: Sequence[ImageSamples]) -> Model:
    """The model with experts that are fitted on ``images``, if those have small cells."""
    settings = samples.study.settings
    fine = fit_fine(fine_masks(images, settings.seed), settings.seed, settings.smoothing)
    if fine is None or not np.isin(model.classifier.classes, fine.classes).all():
        return model
    if names_classifier(settings) and model.classifier.name != "lda":
        # Other classifiers are too slow for small cells, so one that is asked for reads the blocks.
        total = sum(expert.weight for expert in fine.experts)
        fine = replace(fine, block_weight=round(_SAY_OF_BLOCKS * total, 2))
    return model.with_fine(replace(fine, learned_tiles=are_tiles(samples.study)))


def images_of(groups: Sequence[Group]) -> list[ImageSamples]:
    return [image for group in groups for image in group.images]


def fine_masks(images: Sequence[ImageSamples], seed: int) -> list[SampledMask]:
    """In an order that the rows' does not change. Of images with one label, only some."""
    ordered = sorted(images, key=lambda each: (each.specimen, each.row.image, each.row.plane or 0))
    tiles: dict[str, list[int]] = {}
    for place, image in enumerate(ordered):
        if image.row.label and image.fine:
            tiles.setdefault(image.row.label, []).append(place)
    random = np.random.default_rng(seed)
    dropped = {k for each in tiles.values() for k in random.permutation(each)[_TILES_PER_CLASS:]}
    masks = []
    for place, image in enumerate(ordered):
        if image.fine and place not in dropped:
            # A tile has no borders, so any smoothing is right for it.
            cells = image.plane.fine if image.plane and not image.row.label else None
            masks.append(SampledMask(image.specimen, image.fine(), cells))
    return masks
