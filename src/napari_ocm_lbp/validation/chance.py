"""Permutation tests: could a figure have come from labels that have nothing to do with the images?

The truth is permuted over specimens, against the held-out predictions. Models are not refitted,
so in a cross-validation the spread of the permuted figures is widened to what refitting gives.
"""

from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.validation.estimates import Resampling

PERMUTATIONS = 1999
LEVEL = 0.05
_ROUNDING = 1e-9


@dataclass(frozen=True)
class ChanceTest:
    """A one-sided test of a figure against chance."""

    p: float
    least_p: float
    """What a flawless model would get, with these specimens."""

    @property
    def is_passed(self) -> bool:
        return self.p <= LEVEL

    @property
    def can_be_passed(self) -> bool:
        return self.least_p <= LEVEL


def permutations(strata: Array, seed: int) -> Array:
    """(1 + permutations, units) indices that stay within each stratum. The first row moves none."""
    order = np.argsort(strata, kind="stable")
    shuffled = np.tile(order.astype(np.int32), (1 + PERMUTATIONS, 1))
    rng = np.random.default_rng(seed)
    for block in np.split(shuffled[1:], np.flatnonzero(np.diff(strata[order])) + 1, axis=1):
        rng.permuted(block, axis=1, out=block)
    return np.asarray(shuffled[:, np.argsort(order)])


def auc_against_chance(
    scores: Array, malignant: Array, strata: Array, resampling: Resampling
) -> ChanceTest:
    """For (rounds, specimens) scores, with the diagnoses permuted within ``strata``."""
    from scipy.stats import rankdata  # slow to import

    permuted = malignant[permutations(strata, resampling.seed)]
    # The AUC rises with the sum of the malignant specimens' ranks.
    ranks = rankdata(scores, axis=1).mean(axis=0)
    flawless = np.lexsort((ranks, malignant)).argsort()
    return ChanceTest(_p(permuted @ ranks, resampling), _p(permuted @ flawless, resampling))


def accuracy_against_chance(
    called: Array, labels: Array, owners: Array, strata: Array, resampling: Resampling
) -> ChanceTest:
    """For the balanced accuracy of the (rounds, samples) classes that were ``called``.

    All of a specimen's samples of one class get their new class together. Specimens of one class
    trade it among them; a specimen with several has those shuffled. Nothing leaves its stratum.
    """
    count = 1 + max(labels.max(), called.max())
    keys = (strata * (owners.max() + 1) + owners) * count + labels
    parts, part_of = np.unique(keys, return_inverse=True)
    holders, truth = np.divmod(parts, count)
    _, holder_of, classes_held = np.unique(holders, return_inverse=True, return_counts=True)
    stratum_of = holders // (owners.max() + 1)
    traded_within = np.where(classes_held[holder_of] > 1, -1 - holder_of, stratum_of)
    permuted = truth[permutations(traded_within, resampling.seed)]
    table = np.bincount((part_of * count + called).ravel(), minlength=len(parts) * count)
    table = table.reshape(-1, count)
    sizes = table.sum(axis=1)
    found, flawless = np.zeros((2, len(permuted)))
    for label in np.unique(truth):
        members = permuted == label
        size = members @ sizes
        found += members @ table[:, label] / size
        flawless += members @ (sizes * (truth == label)) / size
    return ChanceTest(_p(found, resampling), _p(flawless, resampling))


def _p(figures: Array, resampling: Resampling) -> float:
    """The first of ``figures`` is the observed one."""
    center = figures.mean()
    widened = center + np.sqrt(resampling.variance) * (figures[1:] - center)
    return float(1 + (widened >= figures[0] - _ROUNDING).sum()) / len(figures)
