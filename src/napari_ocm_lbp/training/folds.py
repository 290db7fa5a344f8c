"""Deal groups into folds that are as alike as the groups allow."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.study.rows import DIAGNOSES
from napari_ocm_lbp.training.groups import Group, trained_classes

INNER_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Fold:
    """Groups to fit on, and the others to score."""

    training: tuple[Group, ...]
    held_out: tuple[Group, ...]


def folds_of(groups: Sequence[Group], numbers: Array) -> list[Fold]:
    """The folds, given each group's fold number."""
    return [
        Fold(
            tuple(compress(groups, numbers != number)),
            tuple(compress(groups, numbers == number)),
        )
        for number in np.unique(numbers)
    ]


def deal(groups: Sequence[Group], count: int, rng: np.random.Generator) -> Array:
    """A fold number for each group, stratified by class and diagnosis."""
    if len(groups) <= count:
        return np.arange(len(groups))
    traits = _traits(groups)
    # Groups with a rare trait go first, while there is still a fold without it.
    rarity = np.where(traits > 0, np.count_nonzero(traits, axis=0), np.inf).min(axis=1)
    loads, numbers = np.zeros((count, traits.shape[1])), np.zeros(len(groups), np.intp)
    for index in np.lexsort((rng.random(len(groups)), rarity)):
        crowding = np.where(loads[:, -1] > 0, loads @ traits[index], -1)
        numbers[index] = (crowding + 1e-12 * rng.random(count)).argmin()
        loads[numbers[index]] += traits[index]
    return numbers


def inner_folds(groups: Sequence[Group], seed: int) -> list[Fold]:
    """Folds inside the training data, less those that leave fewer than two classes to learn."""
    folds = folds_of(groups, deal(groups, INNER_FOLDS, np.random.default_rng(seed)))
    return [fold for fold in folds if len(trained_classes(fold.training)) > 1]


def _traits(groups: Sequence[Group]) -> Array:
    """Each group's share of each class's samples, of its holders, of each diagnosis, and of all."""
    classes = 1 + max(group.labels.max(initial=0) for group in groups)
    samples = np.array([np.bincount(group.labels, minlength=classes) for group in groups])
    diagnoses = [[[*group.diagnoses.values()].count(d) for d in DIAGNOSES] for group in groups]
    traits = np.column_stack([samples, samples > 0, diagnoses, np.ones(len(groups))])
    return np.asarray(traits / np.maximum(traits.sum(axis=0), 1))
