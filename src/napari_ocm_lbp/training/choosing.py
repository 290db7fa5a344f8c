"""``auto``: choose among methods by holding out specimens inside the training data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.learning.classifier import Classifier
from napari_ocm_lbp.progress import track
from napari_ocm_lbp.training import candidates
from napari_ocm_lbp.training.folds import Fold
from napari_ocm_lbp.training.groups import Group
from napari_ocm_lbp.training.methods import Method

_ENOUGH_GROUPS = 5
_LARGE_GROUP = 100
"""Two specimens are enough to choose by if each has so many separate regions."""


@dataclass(frozen=True)
class Choice:
    """A method, and the inner balanced accuracy of each one that was tried."""

    method: Method
    tried: tuple[tuple[Method, float], ...] = ()


def can_choose(groups: Sequence[Group]) -> bool:
    """Whether there are enough specimens for a choice to be more than noise."""
    labelled = [group for group in groups if len(group.labels)]
    if len({name for group in labelled for name in group.specimens}) < 2:
        return False
    regions = [sum(len(e.labels) for e in group.images if not e.are_cells) for group in labelled]
    return len(labelled) >= _ENOUGH_GROUPS or sum(n >= _LARGE_GROUP for n in regions) > 1


def choose(
    methods: Sequence[Method], folds: Sequence[Fold], fitted: Callable[[Method, Fold], Classifier]
) -> Choice:
    """The first method, unless another is clearly better on the held-out groups."""
    probes = {fold: [g.probe for g in fold.held_out if len(g.labels)] for fold in folds}
    every = [probe for held_out in probes.values() for probe in held_out]
    if not every:
        return Choice(methods[0])
    labels = np.concatenate([probe.labels for probe in every])
    owners = np.repeat(np.arange(len(every)), [len(probe.labels) for probe in every])
    weights = np.concatenate([probe.sample_weights() for probe in every])
    weights = weights / np.bincount(labels, weights)[labels] / len(np.unique(labels))
    features = {
        fold: np.concatenate([probe.features for probe in held_out])
        for fold, held_out in probes.items()
        if held_out
    }
    hits = []
    for method in track(methods, "Choosing a method"):
        logs = [fitted(method, fold).log_probabilities(part) for fold, part in features.items()]
        hits.append((np.concatenate(logs).argmax(axis=1) == labels).astype(float))
    scores = [float(weights @ each) for each in hits]

    def is_clearly_better(index: int) -> bool:
        error = _standard_error(hits[index] - hits[0], labels, weights, owners)
        needed = max(candidates.LEAST_GAIN, candidates.STANDARD_ERRORS * error)
        return scores[index] - scores[0] > needed

    best = max(filter(is_clearly_better, range(len(methods))), key=scores.__getitem__, default=0)
    return Choice(methods[best], tuple(zip(methods, scores, strict=True)))


def _standard_error(gains: Array, labels: Array, weights: Array, owners: Array) -> float:
    """Of a gain in balanced accuracy: over groups, and never less than over samples."""
    means = np.bincount(labels, weights * gains)[labels] / np.bincount(labels, weights)[labels]
    terms = weights * (gains - means)
    by_group = np.bincount(owners, terms)
    few = len(by_group) / max(1, len(by_group) - 1)
    return float(np.sqrt(max(terms @ terms, few * by_group @ by_group)))
