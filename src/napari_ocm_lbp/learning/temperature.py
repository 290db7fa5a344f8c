"""Temperature scaling: one divisor that turns scores into usable probabilities."""

from collections.abc import Iterator

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.learning.pool import Pool, WeightedSamples

MARGIN = 4.0
"""Logits by which the median class leads its runner-up, where no specimens are held out."""

FOLDS = 3

# As factors on the temperature that gives MARGIN. Held-out specimens without a mistake would
# drive it to zero, and ones at chance to infinity.
_FACTORS = np.geomspace(1 / 8, 16, 29)
_LEAST_SMOOTHING = 0.002


def log_softmax(scores: Array) -> Array:
    """Row by row. The winner's value stays below 0 however far it leads, so it still ranks."""
    rows, winners = np.arange(len(scores)), scores.argmax(axis=1)
    shifted = scores - scores[rows, winners][:, None]
    others = np.exp(shifted)
    others[rows, winners] = 0
    return np.asarray(shifted - np.log1p(others.sum(axis=1, keepdims=True)))


def margin_temperature(scores: Array, labels: Array, weights: Array) -> float:
    """The temperature at which the median class's mean score leads its runner-up by ``MARGIN``."""
    members = (labels == np.arange(scores.shape[1])[:, None]) * weights
    means = members @ scores / members.sum(axis=1, keepdims=True)
    ranked = np.sort(means, axis=1)
    margins = ranked[:, -1] - ranked[:, -2]
    margins = margins[margins > 1e-6]  # classes with the same samples have no margin to scale
    return float(np.median(margins)) / MARGIN if len(margins) else 1.0


def inner_folds(pool: Pool, seed: int) -> Iterator[tuple[Pool, Pool]]:
    """Pairs of training and held-out specimens; none if there are fewer than ``FOLDS``.

    A class is held out only where the training side has it too.
    """
    count = pool.specimens.max() + 1
    if count < FOLDS:
        return
    table = np.zeros((count, len(pool.classes)))
    np.add.at(table, (pool.specimens, pool.ranks), pool.weights)
    # Assigning specimens in the order of their rarest class spreads each class over the folds.
    spread = np.count_nonzero(table, axis=0)
    rarest = np.where(table > 0, spread, count + 1).argmin(axis=1)
    order = np.lexsort((np.random.default_rng(seed).random(count), rarest))
    folds = (np.argsort(order) % FOLDS)[pool.specimens]
    for fold in range(FOLDS):
        training = pool.where(folds != fold)
        held_out = (folds == fold) & np.isin(pool.labels, training.classes)
        if len(training.classes) > 1 and held_out.any():
            yield training, pool.where(held_out)


def held_out_temperature(held_out: WeightedSamples, start: float) -> float:
    """The temperature near ``start`` with the best Brier score, all classes counting the same.

    Log loss would let a few far outliers flatten every probability.
    ``held_out.points`` are scores, with -inf for a class that a fold could not learn.
    """
    scores, labels = held_out.points, held_out.labels
    if len(np.unique(labels)) < 2:
        return start
    weights = held_out.weights / np.bincount(labels, held_out.weights)[labels]
    scores = scores - scores.max(axis=1, keepdims=True)
    rows = np.arange(len(labels))
    rivals = scores.copy()
    rivals[rows, labels] = -np.inf
    # Platt's soft targets: a run without mistakes is no proof that none will come.
    smoothing = max(1 / (len(labels) + 2), _LEAST_SMOOTHING)
    targets = np.zeros_like(scores)
    targets[rows, labels], targets[rows, rivals.argmax(axis=1)] = 1 - smoothing, smoothing

    def brier(temperature: float) -> float:
        odds = np.exp(scores / temperature)
        errors = odds / odds.sum(axis=1, keepdims=True) - targets
        return float(weights @ (errors**2).sum(axis=1))

    return float(min(start * _FACTORS, key=brier))
