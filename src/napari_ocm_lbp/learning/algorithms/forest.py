"""A balanced random forest: each of scikit-learn's trees sees as many samples of every class.

Class weights would not do, because a fully grown tree ends in pure leaves whatever the weights.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from napari_ocm_lbp import progress
from napari_ocm_lbp.learning.algorithms.trees import Trees
from napari_ocm_lbp.learning.pool import Pool, WeightedSamples

MOST_SAMPLES = 20_000
_MOST_PER_TREE = 2500
_LEAST_PER_CLASS = 50
"""So that one stray sample does not starve the trees of the other classes."""
_PRIOR = 0.01
"""Too small to outweigh a vote, but it ranks the cells on which all trees agree."""

load = Trees.load


def train(pool: Pool, options: Mapping[str, float], seed: int) -> Trees:
    return export(estimators(pool.standardized(MOST_SAMPLES, seed), int(options["trees"]), seed))


def estimators(samples: WeightedSamples, count: int, seed: int) -> list[Any]:
    from sklearn.tree import DecisionTreeClassifier

    random, sizes = np.random.default_rng(seed), np.bincount(samples.labels)
    drawn = min(max(int(sizes.min()), _LEAST_PER_CLASS), _MOST_PER_TREE // len(sizes))
    members = [np.flatnonzero(samples.labels == label) for label in range(len(sizes))]
    chances = [samples.weights[own] / samples.weights[own].sum() for own in members]
    trees = []
    for _ in progress.track(range(count), "Growing the forest"):
        draws = [random.choice(own, drawn, p=p) for own, p in zip(members, chances, strict=True)]
        rows, repeats = np.unique(draws, return_counts=True)
        tree = DecisionTreeClassifier(max_features="sqrt", random_state=random.integers(2**31))
        trees.append(tree.fit(samples.points[rows], samples.labels[rows], repeats))
    return trees


def export(trees: list[Any]) -> Trees:
    return Trees.joined(
        [
            Trees.single(
                tree.feature,
                tree.threshold,
                np.column_stack([tree.children_left, tree.children_right]),
                tree.value[:, 0] * tree.weighted_n_node_samples[:, None],
                _PRIOR / tree.max_n_classes,
            )
            for tree in (estimator.tree_ for estimator in trees)
        ]
    )
