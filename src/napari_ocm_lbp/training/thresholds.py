"""The threshold on specimens' scores."""

import numpy as np

from napari_ocm_lbp.arrays import Array

FEWEST_OF_EACH = 5


def can_set_threshold(malignant: Array) -> bool:
    """Whether there are enough specimens of each diagnosis to move the threshold."""
    return bool(min(malignant.sum(), (~malignant).sum()) >= FEWEST_OF_EACH)


def best_threshold(log_odds: Array, malignant: Array, sensitivity: float | None = None) -> float:
    """In log-odds, midway between neighboring scores.

    It maximizes sensitivity plus specificity, or is the highest that reaches ``sensitivity``.
    """
    scores = np.unique(log_odds)
    cuts = np.concatenate([scores[:1] - 1, (scores[:-1] + scores[1:]) / 2])
    found = 1 - np.searchsorted(np.sort(log_odds[malignant]), cuts) / malignant.sum()
    if sensitivity is not None:
        return float(cuts[found >= sensitivity - 1e-9][-1])
    cleared = np.searchsorted(np.sort(log_odds[~malignant]), cuts) / (~malignant).sum()
    sums = (found + cleared).round(9)
    if sums.max() <= 1:
        return 0.0  # the scores tell nothing, so no cut is better than the neutral one
    # Among equals the lowest, as a missed tumor costs more than a false alarm.
    return float(cuts[sums.argmax()])


def left_out_rates(
    log_odds: Array, malignant: Array, sensitivity: float | None
) -> tuple[float, float]:
    """Sensitivity and specificity when each specimen meets a threshold set on the others."""
    called = np.array(
        [
            score >= best_threshold(np.delete(log_odds, i), np.delete(malignant, i), sensitivity)
            for i, score in enumerate(log_odds)
        ]
    )
    return float(called[malignant].mean()), float(1 - called[~malignant].mean())
