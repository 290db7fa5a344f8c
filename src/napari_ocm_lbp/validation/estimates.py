"""Figures with confidence intervals, from a Bayesian bootstrap over whole specimens."""

from dataclasses import dataclass, field, replace

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.properties import cached_property

FEWEST_SPECIMENS = 10
DRAWS = 2000
CROSS_VALIDATION_VARIANCE = 2.0
"""A cross-validated figure varies up to this many times as much as that of a fixed model.

Each specimen is scored by a model that the others trained, and helps to train theirs, so the luck
of every pair counts twice. The factor is reached where there is nothing to learn;
``benchmarks/false_alarms.py`` checks it.
"""
_AUC_BINS = 128


@dataclass(frozen=True, eq=False)
class Estimate:
    """A figure, and its value under each reweighting of the specimens."""

    value: float
    """NaN where it is not defined."""
    draws: Array = field(default_factory=lambda: np.zeros(0), repr=False)
    specimens: float | None = None
    """For a figure from 0 to 1, the effective number of specimens that it rests on."""
    chance: float = -np.inf
    """The interval reaches up to this at least.

    A specimen that is held out tilts the training against its own class. With nothing to learn,
    that can put a figure far below chance, where the model on new specimens would not be.
    """

    @classmethod
    def of(cls, values: Array, specimens: float | None = None) -> "Estimate":
        """From a value for each row of ``Resampling.weights``."""
        return cls(float(values[0]), values[1:], specimens)

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        """The central 95% of the draws; None without any."""
        if not self.draws.size or np.isnan(self.value):
            return None
        lower = upper = self.draws
        if self.specimens:
            # Reweighting finds no doubt in one specimen, or in 19 right of 19. So, as in Jeffreys'
            # interval, half a specimen is added: wrong for the lower end, and right for the upper.
            unseen = np.random.default_rng(0).beta(0.5, self.specimens, len(self.draws))
            lower = (1 - unseen) * self.draws
            upper = lower + unseen
        low, high = float(np.quantile(lower, 0.025)), float(np.quantile(upper, 0.975))
        return min(low, self.value), max(high, self.value, self.chance)

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference of two figures under the same weights."""
        return Estimate(self.value - other.value, self.draws - other.draws)

    def text(self, form: str = ".1%") -> str:
        """Such as "91.3% (88.0% to 94.1%)"."""
        if np.isnan(self.value):
            return "not defined"
        if self.interval is None:
            return format(self.value, form)
        return f"{self.value:{form}} ({self.interval[0]:{form}} to {self.interval[1]:{form}})"


@dataclass(frozen=True)
class Resampling:
    """How a validation's specimens are reweighted and permuted."""

    seed: int = 0
    is_cross_validated: bool = False

    @property
    def variance(self) -> float:
        """Of its figures, over that of a fixed model's."""
        return CROSS_VALIDATION_VARIANCE if self.is_cross_validated else 1.0

    def weights(self, owners: Array) -> Array:
        """(1 + draws, units): how much each of ``owners`` counts; in the first row, once.

        There are no draws if the owners are too few.
        """
        units = 1 + owners.max(initial=0)
        draws = DRAWS if np.count_nonzero(np.bincount(owners)) >= FEWEST_SPECIMENS else 0
        rng = np.random.default_rng(self.seed)
        drawn = rng.gamma(1 / self.variance, self.variance, (draws, units))
        return np.vstack([np.ones(units), drawn])

    def reaching(self, chance: float, figure: Estimate) -> Estimate:
        """See ``Estimate.chance``."""
        return replace(figure, chance=chance) if self.is_cross_validated else figure


def effective_count(sizes: Array) -> float:
    """Kish's effective number of units: fewer than there are, where their sizes are uneven."""
    return float(sizes.sum() ** 2 / (sizes @ sizes)) if sizes.any() else 0.0


def ratio(part: Array, whole: Array) -> Array:
    """NaN where ``whole`` is 0."""
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


def share(part: Array, whole: Array, weights: Array) -> Estimate:
    """The pooled share, from each unit's ``part`` and ``whole``."""
    return Estimate.of(ratio(weights @ part, weights @ whole), effective_count(whole))


def mean_of(estimates: list[Estimate]) -> Estimate:
    """The mean of those that are defined."""
    if not (known := [each for each in estimates if not np.isnan(each.value)]):
        return estimates[0]
    # The variance of a mean of k shares is the sum of theirs over k squared.
    specimens = len(known) ** 2 / sum(1 / (each.specimens or np.inf) for each in known)
    return Estimate.of(np.mean([[each.value, *each.draws] for each in known], axis=0), specimens)


def auc(scores: Array, positive: Array, owners: Array, weights: Array) -> Estimate:
    """The area under the ROC curve of (rounds, samples) scores, averaged over the rounds."""
    if positive.all() or not positive.any():
        return Estimate(np.nan, np.full(len(weights) - 1, np.nan))
    from sklearn.metrics import roc_auc_score  # slow to import

    value = float(np.mean([roc_auc_score(positive, _finite(row)) for row in scores]))
    if len(weights) == 1:
        return Estimate(value)
    binned = np.mean([_binned_auc(row, positive, owners, weights) for row in scores], axis=0)
    # An AUC varies no more than a share of the specimens on its rarer side.
    rarer = min(effective_count(np.bincount(owners[side])) for side in (positive, ~positive))
    return Estimate(value, np.clip(binned[1:] + value - binned[0], 0, 1), rarer)


def roc_curve(scores: Array, positive: Array) -> tuple[Array, Array]:
    """The false and the true positive rates, from (0, 0) to (1, 1)."""
    from sklearn import metrics  # slow to import

    false, true, _ = metrics.roc_curve(positive, _finite(scores))
    return false, true


def _finite(scores: Array) -> Array:
    """scikit-learn refuses infinite scores."""
    return np.asarray(np.clip(scores, -1e30, 1e30))


def _binned_auc(scores: Array, positive: Array, owners: Array, weights: Array) -> Array:
    """Each specimen's histogram of scores stands in for its samples, however many they are."""
    edges = np.unique(
        [
            np.sort(side)[np.linspace(0, len(side) - 1, _AUC_BINS // 2).astype(np.intp)]
            for side in (scores[positive], scores[~positive])
        ]
    )
    units, bins = weights.shape[1], len(edges) + 1
    places = (owners * 2 + positive) * bins + np.searchsorted(edges, scores)
    counts = weights @ np.bincount(places, minlength=units * 2 * bins).reshape(units, -1)
    negatives, positives = counts[:, :bins], counts[:, bins:]
    wins = (positives * (negatives.cumsum(axis=1) - negatives / 2)).sum(axis=1)
    return ratio(wins, positives.sum(axis=1) * negatives.sum(axis=1))
