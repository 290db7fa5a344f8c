"""A random forest, fitted by scikit-learn."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from napari_ocm_lbp import progress
from napari_ocm_lbp.learning.methods.trees import Trees
from napari_ocm_lbp.learning.pool import Pool, Samples

CAP = 10_000
_TREES_PER_STEP = 5
_MOST_SHARES = 20_000_000
"""Trees x leaves x classes, which keeps the model file well within its limit."""
_PRIOR = 0.01
"""Too small to outweigh a vote, but it ranks the cells on which all trees agree."""

load = Trees.load


def train(pool: Pool, options: Mapping[str, float], seed: int) -> Trees:
    return export(estimator(pool.standardized(CAP, seed), options, seed))


def estimator(samples: Samples, options: Mapping[str, float], seed: int) -> Any:
    from sklearn.ensemble import RandomForestClassifier

    count, classes = int(options["trees"]), int(samples.labels.max()) + 1
    leaves = _MOST_SHARES // (count * (classes + 8))
    forest = RandomForestClassifier(
        max_leaf_nodes=leaves if leaves < len(samples.labels) else None,
        warm_start=True,
        random_state=seed,
    )
    for done in progress.track(range(0, count, _TREES_PER_STEP), "Growing the forest"):
        forest.set_params(n_estimators=min(done + _TREES_PER_STEP, count))
        forest.fit(samples.points, samples.labels, samples.weights)
    return forest


def export(forest: Any) -> Trees:
    return Trees.joined(
        [
            Trees.single(
                tree.feature,
                tree.threshold,
                np.column_stack([tree.children_left, tree.children_right]),
                tree.value[:, 0] * tree.n_node_samples[:, None],
                _PRIOR / forest.n_classes_,
            )
            for tree in (member.tree_ for member in forest.estimators_)
        ]
    )


def seconds(samples: int, columns: int, classes: int, options: Mapping[str, float]) -> float:
    return float(options["trees"] * (1e-3 + 7e-7 * min(samples, CAP) * columns**0.5))
