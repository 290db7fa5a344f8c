"""Novelty thresholds: how far from the training features may lie before they are unfamiliar."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.learning.novelty import NoveltyDetector
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.mapping.non_tissue import ReferenceDistances, reference_distances
from napari_ocm_lbp.mapping.verdict import MUCH_UNFAMILIAR
from napari_ocm_lbp.samples.image_samples import ImageSamples
from napari_ocm_lbp.training.groups import Fold, Group, batches_of, trained_classes

FEWEST_SPECIMENS = 3
"""With fewer held out, the thresholds stay at their widest."""
_SHARE_OF_THE_WAY = 0.75
"""The widest threshold lies this far from the nearest class toward noise or a blank image."""
_OWN_SAMPLES = 500
"""About so many training samples show how far ordinary tissue lies."""
_IMAGES_ADMITTED = 0.95
_SPECIMENS_ADMITTED = 0.97
"""A threshold admits this share of the held-out specimens, each with that share of its images."""
_ALLOWANCE = 3.0
"""A threshold is widened by this over the effective number of specimens.

That leaves room for a specimen stranger than all that were seen. These values were chosen with
``benchmarks/unfamiliar.py``, to keep new specimens conclusive while noise is still refused.
"""
_MOST_PATCH_FACTOR = 3.0
"""However odd the patches of held-out specimens are, a blurred tile lies farther than this."""
_LEAST_THRESHOLD = 1.0
"""One standard deviation within a class."""


def with_widest_thresholds(model: Model, batches: Sequence[Batch]) -> Model:
    """Novelty thresholds that stop short of noise and blank images, with nothing held out.

    Few strokes understate how much tissue varies, so distances within the training say little
    about new cells. They do so for noise alike, which makes it a reference at any study size.
    """
    step = math.ceil(sum(len(batch.labels) for batch in batches) / _OWN_SAMPLES)
    own = np.concatenate([batch.features[::step] for batch in batches])
    usual = float(np.quantile(model.novelty.distance(own), 0.9))
    cells, regions = reference_distances(model.novelty, model.extraction, model.profile)
    region_bound = _widest(regions, usual) if model.modality.grades_regions else None
    return replace(model, cell_bound=_widest(cells, usual), region_bound=region_bound)


def with_held_out_thresholds(model: Model, folds: Sequence[Fold], maps: bool = True) -> Model:
    """Tighten the novelty thresholds to what held-out specimens need for a verdict.

    Where no verdict rests on cells, their threshold is only set for ``maps``.
    """
    if len({name for f in folds for g in f.held_out for name in g.specimens}) < FEWEST_SPECIMENS:
        return model
    cells, patches, regions = [], [], []
    for fold in folds:
        known = trained_classes(fold.training)
        batches, columns = batches_of(fold.training), model.novelty.columns
        novelty = NoveltyDetector.fit(batches, len(model.classes), columns)
        for group in fold.held_out:
            ordinary = np.array([_is_mostly_known(image, known) for image in group.images])
            if maps or not model.grades_frames or model.window_classifier:
                needs = _least_cell_thresholds(model, novelty, group)[ordinary]
                cells.append(needs[:, 0])
                patches.append(needs[:, 1])
            if model.modality.grades_regions:
                regions.append(_least_region_thresholds(novelty, group)[ordinary])
    cell_bound, patch_factor = _tightened(model.cell_bound, cells), 1.0
    if cell_bound and (patch_bound := _tightened(_MOST_PATCH_FACTOR * cell_bound, patches)):
        patch_factor = max(1.0, patch_bound / cell_bound)
    return replace(
        model,
        cell_bound=cell_bound,
        patch_factor=patch_factor,
        region_bound=_tightened(model.region_bound, regions),
    )


def _widest(references: ReferenceDistances, usual: float) -> float:
    # A study may have a class that is noise, or blank. That class then decides, not the threshold.
    least = max(usual, 1.5 * references.jitter, _LEAST_THRESHOLD)
    reaches = [_SHARE_OF_THE_WAY * each for each in (references.noise, references.blank)]
    return min((reach for reach in reaches if reach > least), default=10 * least)


def _is_mostly_known(image: ImageSamples, known: Array) -> bool:
    """Whether at least half of the image's samples belong to classes in the training fold."""
    return bool(2 * np.isin(image.labels, known).sum() >= len(image.labels))


def _least_cell_thresholds(model: Model, novelty: NoveltyDetector, group: Group) -> Array:
    """(images, 2): the least thresholds that leave a verdict standing; NaN if there is none.

    Under the first, too much of the tissue is unfamiliar. Under the second, enough for a focus.
    """
    needs = np.full((len(group.images), 2), np.nan)
    places, probe = group.cell_probe
    if not len(places):
        return needs
    features = probe.reshape(-1, probe.shape[-1])
    distances = novelty.distance(features).reshape(probe.shape[:2])
    roles = np.array([tissue.role != "background" for tissue in model.tissue_classes])
    is_tissue = np.ones(distances.shape, bool)
    if not roles.all():
        labels = model.classifier.log_probabilities(features).argmax(axis=1)
        is_tissue = roles[labels].reshape(distances.shape)
    # A threshold at the k-th distance flags those beyond it, and each of them counts as tissue.
    order = np.argsort(distances, axis=1)
    flagged = np.arange(probe.shape[1])[::-1]
    familiar = np.take_along_axis(is_tissue, order, axis=1).cumsum(axis=1)
    first = (flagged <= MUCH_UNFAMILIAR * (flagged + familiar)).argmax(axis=1)
    least = np.take_along_axis(distances, order, axis=1)[np.arange(len(first)), first]
    planes = (group.images[place].plane for place in places)
    areas = [plane.cells.valid_pixels.sum() for plane in planes if plane]
    in_focus = np.clip(model.min_focus / np.maximum(areas, 1), 0, MUCH_UNFAMILIAR)
    patch = [np.quantile(each, 1 - share) for each, share in zip(distances, in_focus, strict=True)]
    needs[places] = np.where(is_tissue.any(axis=1), [least, patch], np.nan).T
    return needs


def _least_region_thresholds(novelty: NoveltyDetector, group: Group) -> Array:
    """For each frame, its farthest region, or the whole frame if that lies farther."""
    needs = np.full(len(group.images), np.nan)
    parts = [
        (place, vector)
        for place, image in enumerate(group.images)
        if image.plane
        for vector in (*image.plane.region_features, image.plane.frame_features)
        if vector is not None
    ]
    if parts:
        distances = novelty.distance(np.array([vector for _, vector in parts]))
        np.fmax.at(needs, [place for place, _ in parts], distances)
    return needs


def _tightened(widest: float | None, needs: Sequence[Array]) -> float | None:
    """``needs`` holds, for each specimen, the least threshold that each of its images needs."""
    specimens = [found for each in needs if len(found := each[~np.isnan(each)])]
    if widest is None or len(specimens) < FEWEST_SPECIMENS:
        return widest
    # One image in doubt rules out a benign verdict, so a specimen needs what its worst does.
    worst = [np.quantile(each, _IMAGES_ADMITTED, method="higher") for each in specimens]
    # A specimen's images are much alike, so 16 of them count as only 2 specimens.
    effective_count = sum(len(each) ** 0.25 for each in specimens)
    threshold = np.quantile(worst, _SPECIMENS_ADMITTED) * (1 + _ALLOWANCE / effective_count)
    return float(np.clip(threshold, _LEAST_THRESHOLD, widest))
