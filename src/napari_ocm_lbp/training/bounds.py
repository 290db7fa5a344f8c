"""How far from its training a model lets features lie before they are unfamiliar."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.learning.familiarity import Familiarity
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.mapping.non_tissue import Yardsticks, yardsticks
from napari_ocm_lbp.mapping.verdict import MUCH_UNFAMILIAR
from napari_ocm_lbp.samples.image_samples import ImageSamples
from napari_ocm_lbp.training.folds import Fold
from napari_ocm_lbp.training.groups import Group, batches_of, trained_classes

FEWEST_SPECIMENS = 3
_SHARE_OF_THE_WAY = 0.75
"""From the nearest class to noise or a blank image."""
_OWN_SAMPLES = 500
_IMAGES_ADMITTED = 0.95
_SPECIMENS_ADMITTED = 0.97
_ALLOWANCE = 3.0
"""Over the number of specimens: the room for one that is stranger than all that were seen."""
_LEAST_BOUND = 1.0


def with_widest_bounds(model: Model, batches: Sequence[Batch]) -> Model:
    """Bounds that stop short of noise and blank images, with nothing held out.

    Few strokes understate how much tissue varies, so distances within the training say little
    about new cells. They do so for noise alike, which makes it a yardstick at any study size.
    """
    step = -(-sum(len(batch.labels) for batch in batches) // _OWN_SAMPLES)
    own = np.concatenate([batch.features[::step] for batch in batches])
    usual = float(np.quantile(model.familiarity.distance(own), 0.9))
    cells, regions = yardsticks(model.familiarity, model.extraction, model.profile)
    region_bound = _widest(regions, usual) if model.kind == "nbi" else None
    return replace(model, cell_bound=_widest(cells, usual), region_bound=region_bound)


def with_held_out_bounds(model: Model, folds: Sequence[Fold], maps: bool = True) -> Model:
    """Draw the bounds in to what held-out specimens need for a verdict.

    The grade of a frame does not rest on cells, so their bound is only set for ``maps``.
    """
    if len({name for f in folds for g in f.held_out for name in g.specimens}) < FEWEST_SPECIMENS:
        return model
    cells, regions = [], []
    for fold in folds:
        known = trained_classes(fold.training)
        batches, columns = batches_of(fold.training), model.familiarity.columns
        familiarity = Familiarity.fit(batches, len(model.classes), columns)
        for group in fold.held_out:
            ordinary = np.array([_is_ordinary(image, known) for image in group.images])
            if maps or not model.grades_frames:
                cells.append(_cell_needs(model, familiarity, group)[ordinary])
            if model.kind == "nbi":
                regions.append(_region_needs(familiarity, group)[ordinary])
    return replace(
        model,
        cell_bound=_drawn_in(model.cell_bound, cells),
        region_bound=_drawn_in(model.region_bound, regions),
    )


def _widest(yardsticks: Yardsticks, usual: float) -> float:
    # A study may have a class that is noise, or blank. That class then decides, not the bound.
    least = max(usual, 1.5 * yardsticks.jitter, _LEAST_BOUND)
    reaches = [_SHARE_OF_THE_WAY * each for each in (yardsticks.noise, yardsticks.blank)]
    return min((reach for reach in reaches if reach > least), default=10 * least)


def _is_ordinary(image: ImageSamples, known: Array) -> bool:
    """Not so an image that is mostly of a class that its fold has never seen."""
    return bool(2 * np.isin(image.labels, known).sum() >= len(image.labels))


def _cell_needs(model: Model, familiarity: Familiarity, group: Group) -> Array:
    """For each image, the least bound that leaves its verdict standing; NaN if it has none."""
    needs = np.full(len(group.images), np.nan)
    places, probe = group.cell_probe
    if not len(places):
        return needs
    features = probe.reshape(-1, probe.shape[-1])
    distances = familiarity.distance(features).reshape(probe.shape[:2])
    roles = np.array([tissue.role != "background" for tissue in model.tissue_classes])
    is_tissue = np.ones(distances.shape, bool)
    if not roles.all():
        labels = model.classifier.log_probabilities(features).argmax(axis=1)
        is_tissue = roles[labels].reshape(distances.shape)
    # A bound at the k-th distance flags those beyond it, and each of them counts as tissue.
    order = np.argsort(distances, axis=1)
    flagged = np.arange(probe.shape[1])[::-1]
    familiar = np.take_along_axis(is_tissue, order, axis=1).cumsum(axis=1)
    first = (flagged <= MUCH_UNFAMILIAR * (flagged + familiar)).argmax(axis=1)
    least = np.take_along_axis(distances, order, axis=1)[np.arange(len(first)), first]
    needs[places] = np.where(is_tissue.any(axis=1), least, np.nan)
    return needs


def _region_needs(familiarity: Familiarity, group: Group) -> Array:
    """For each frame, its farthest region, or the whole frame if that lies farther."""
    needs = np.full(len(group.images), np.nan)
    parts = [
        (place, vectors)
        for place, image in enumerate(group.images)
        for vectors in (image.regions, image.frame)
        if vectors is not None
    ]
    if parts:
        distances = familiarity.distance(np.concatenate([vectors for _, vectors in parts]))
        np.fmax.at(needs, [place for place, vectors in parts for _ in vectors], distances)
    return needs


def _drawn_in(widest: float | None, needs: Sequence[Array]) -> float | None:
    """``needs`` holds those of each specimen's images."""
    specimens = [found for each in needs if len(found := each[~np.isnan(each)])]
    if widest is None or len(specimens) < FEWEST_SPECIMENS:
        return widest
    # One image in doubt rules out a benign verdict, so a specimen needs what its worst does.
    worst = [np.quantile(each, _IMAGES_ADMITTED, method="higher") for each in specimens]
    seen = sum(len(each) ** 0.25 for each in specimens)
    bound = np.quantile(worst, _SPECIMENS_ADMITTED) * (1 + _ALLOWANCE / seen)
    return float(np.clip(bound, _LEAST_BOUND, widest))
