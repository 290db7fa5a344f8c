"""Figures with confidence intervals, from resampling whole specimens."""

from dataclasses import dataclass, field

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.properties import cached_property

FEWEST_SPECIMENS = 10
DRAWS = 2000
_Z = 1.96
_AUC_BINS = 128


@dataclass(frozen=True, eq=False)
class Estimate:
    """A figure, and its value in each resample of the specimens."""

    value: float
    """NaN where it is not defined."""
    draws: Array = field(default_factory=lambda: np.zeros(0), repr=False)
    trials: int | None = None
    """For a share of specimens, how many there were."""

    @classmethod
    def of(cls, values: Array) -> "Estimate":
        """From a value for each row of ``resampling_weights``."""
        return cls(float(values[0]), values[1:])

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        """The 95% percentile interval; None without resamples."""
        draws = self.draws[~np.isnan(self.draws)]
        if not draws.size or np.isnan(self.value):
            return None
        low, high = np.quantile(draws, [0.025, 0.975]).tolist()
        if self.trials:
            # Resampling finds no doubt in 19 of 19, so Wilson's interval is the least that holds.
            pull = _Z**2 / self.trials
            spread = np.sqrt(pull * self.value * (1 - self.value) + pull**2 / 4)
            low = min(low, float(self.value + pull / 2 - spread) / (1 + pull))
            high = max(high, float(self.value + pull / 2 + spread) / (1 + pull))
            low, high = max(0.0, low), min(1.0, high)
        return min(low, self.value), max(high, self.value)

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference of two figures over the same resamples."""
        return Estimate(self.value - other.value, self.draws - other.draws)

    def text(self, form: str = ".1%") -> str:
        """Such as "91.3% (88.0% to 94.1%)"."""
        if np.isnan(self.value):
            return "not defined"
        if self.interval is None:
            return format(self.value, form)
        return f"{self.value:{form}} ({self.interval[0]:{form}} to {self.interval[1]:{form}})"


def resampling_weights(units: Array, seed: int) -> Array:
    """(1 + draws, units): how often each unit counts; in the first row, once.

    Only the units where ``units`` is true are drawn, and only if there are enough of them.
    """
    count = int(units.sum())
    weights = np.zeros((1 + DRAWS * (count >= FEWEST_SPECIMENS), len(units)))
    weights[0] = units
    if len(weights) > 1:
        rng = np.random.default_rng(seed)
        weights[1:, units] = rng.multinomial(count, np.full(count, 1 / count), DRAWS)
    return weights


def ratio(part: Array, whole: Array) -> Array:
    """NaN where ``whole`` is 0."""
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


def auc(scores: Array, positive: Array, owners: Array, weights: Array) -> Estimate:
    """The area under the ROC curve of (rounds, samples) scores, averaged over the rounds."""
    if positive.all() or not positive.any():
        return Estimate(np.nan, np.full(len(weights) - 1, np.nan))
    from sklearn.metrics import roc_auc_score  # slow to import

    value = float(np.mean([roc_auc_score(positive, _finite(row)) for row in scores]))
    if len(weights) == 1:
        return Estimate(value)
    binned = np.mean([_binned_auc(row, positive, owners, weights) for row in scores], axis=0)
    return Estimate(value, np.clip(binned[1:] + value - binned[0], 0, 1))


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
