"""From a recipe and batches of samples to a classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.learning.blas import one_thread
from napari_ocm_lbp.learning.classifier import Classifier
from napari_ocm_lbp.learning.pool import Pool, WeightedSamples
from napari_ocm_lbp.learning.selection import best_columns
from napari_ocm_lbp.learning.table import Scorer, classifier_named
from napari_ocm_lbp.learning.temperature import (
    held_out_temperature,
    inner_folds,
    margin_temperature,
)

_PROBE_SAMPLES = 1000
"""How many samples are scored for a temperature, in each fold."""


@dataclass(frozen=True)
class Recipe:
    """How to fit. A mistake in it raises ``InputError`` at once."""

    classifier: str = "lda"
    options: Mapping[str, float] = field(default_factory=dict, hash=False)
    select: int | None = None
    """Keep only so many columns, by information gain."""
    seed: int = 0
    columns: tuple[int, ...] | None = None
    """Use only these columns, so that one batch's summary serves many feature sets."""
    equal_specimens: bool = False
    """Give each specimen the same weight within a class."""
    most_samples: int | None = None
    """For a rough, quick fit of a classifier that draws its samples."""

    def __post_init__(self) -> None:
        self.settings()
        if self.select is not None and self.select < 1:
            raise InputError(f"Select 1 or more columns, not {self.select}.")
        if self.seed < 0:
            raise InputError(f"The seed must be 0 or more, not {self.seed}.")

    def settings(self) -> dict[str, float]:
        """All of the classifier's options, defaults included."""
        return classifier_named(self.classifier).settings(self.options)


def fit(
    recipe: Recipe, batches: Sequence[Batch], class_count: int, *, calibrate: bool = True
) -> Classifier:
    """Fit a classifier that takes all classes as equally likely.

    ``calibrate`` sets the temperature on held-out specimens, at the cost of three smaller fits.
    It changes probabilities, never the most probable class.
    """
    spec = classifier_named(recipe.classifier)
    with one_thread():
        pool = Pool.of(batches, class_count, recipe.columns, recipe.equal_specimens)
        pool = replace(pool, most_samples=recipe.most_samples)
        if len(pool.classes) < 2:
            raise InputError("Only one class has samples: annotate at least two classes.")
        if recipe.select is not None and recipe.select < len(pool.columns):
            pool = pool.with_columns(best_columns(pool, recipe.select, recipe.seed))
        scorer = spec.algorithm.train(pool, recipe.settings(), recipe.seed)
        temperature = _margin_temperature(recipe, pool, scorer) if spec.has_temperature else 1.0
        if spec.has_temperature and calibrate and (held_out := _held_out_scores(recipe, pool)):
            temperature = held_out_temperature(held_out, temperature)
        return Classifier(
            spec.name, pool.columns, class_count, pool.classes, pool.scaling, scorer, temperature
        )


def _margin_temperature(recipe: Recipe, pool: Pool, scorer: Scorer) -> float:
    if classifier_named(recipe.classifier).margin_at_means:
        count = len(pool.classes)
        probe = WeightedSamples(pool.scaling(pool.means), np.arange(count), np.ones(count))
    else:
        probe = pool.standardized(_PROBE_SAMPLES, recipe.seed)
    return margin_temperature(scorer.scores(probe.points), probe.labels, probe.weights)


def _held_out_scores(recipe: Recipe, pool: Pool) -> WeightedSamples | None:
    """Score each specimen with a fit that has not seen it."""
    algorithm = classifier_named(recipe.classifier).algorithm
    scores, labels, weights = [], [], []
    for training, held_out in inner_folds(pool, recipe.seed):
        scorer = algorithm.train(training, recipe.settings(), recipe.seed)
        probe = held_out.draw(_PROBE_SAMPLES, recipe.seed)
        scores.append(np.full((len(probe.labels), pool.classes[-1] + 1), -np.inf))
        scores[-1][:, training.classes] = scorer.scores(training.scaling(probe.points))
        labels.append(held_out.classes[probe.labels])
        class_weights = np.bincount(held_out.ranks, held_out.weights)
        weights.append(probe.weights / probe.weights.sum() * len(class_weights))
        weights[-1] *= class_weights[probe.labels]
    if not scores:
        return None
    return WeightedSamples(np.concatenate(scores), np.concatenate(labels), np.concatenate(weights))
