"""Quinlan's C4.5 for continuous columns, with the constants of Weka's J48."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from napari_ocm_lbp import progress
from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.learning.algorithms.trees import LEAF, Trees
from napari_ocm_lbp.learning.cuts import TIE, best_splits
from napari_ocm_lbp.learning.pool import Pool, WeightedSamples

MOST_SAMPLES = 10_000
_DEEPEST = 200
_PRUNING_SLACK = 0.1 + TIE
"""Estimated errors that a simpler tree may add."""

load = Trees.load


def train(pool: Pool, options: Mapping[str, float], seed: int) -> Trees:
    samples = pool.standardized(MOST_SAMPLES, seed)
    builder = _Builder(samples, len(pool.classes), options["leaf"], options["confidence"])
    return builder.build()


@dataclass
class _Node:
    column: int = LEAF
    threshold: float = 0.0
    children: tuple["_Node", ...] = ()


class _Builder:
    """Grows and prunes one tree. ``rows`` are always the samples that reach a node."""

    def __init__(
        self, samples: WeightedSamples, classes: int, leaf: float, confidence: float
    ) -> None:
        self.values = np.ascontiguousarray(samples.points.T, np.float64)
        self.labels, self.weights = samples.labels, samples.weights
        self.classes, self.leaf, self.confidence = classes, leaf, confidence
        self.z = NormalDist().inv_cdf(1 - confidence)
        self.placed = 0

    def build(self) -> Trees:
        rows = np.arange(len(self.labels))
        root, _ = self._grow([self.values.argsort(axis=1).astype(np.int32)], depth=0)
        root, _ = self._prune(root, rows)
        self.placed += 1
        self._report()
        return self._flatten(root, rows)

    def _report(self) -> None:
        """A step for each sample that has reached its leaf, and a last one for pruning."""
        progress.advance("Growing the tree", self.placed, len(self.labels) + 1)

    def _grow(self, pending: list[Array], depth: int) -> tuple[_Node, float]:
        """A subtree and its training errors, for the last of the ``pending`` sort orders.

        Taking the orders off a stack frees each as soon as it is divided.
        """
        self._report()
        orders = pending.pop()
        totals = self._totals(orders[0])
        errors = float(totals.sum() - totals.max())
        split = self._choose_split(orders, totals) if errors > TIE and depth < _DEEPEST else None
        if split is None:
            self.placed += orders.shape[1]
            return _Node(), errors
        column, threshold = split
        low = (self.values[column] <= threshold)[orders]
        pending += [orders[side].reshape(len(orders), -1) for side in (~low, low)]
        del orders, low
        below, errors_below = self._grow(pending, depth + 1)
        above, errors_above = self._grow(pending, depth + 1)
        if errors_below + errors_above >= errors - 1e-3:
            return _Node(), errors
        return _Node(column, threshold, (below, above)), errors_below + errors_above

    def _choose_split(self, orders: Array, totals: Array) -> tuple[int, float] | None:
        """The highest gain ratio among the columns of at least average gain."""
        least_side = float(max(self.leaf, min(0.1 * totals.sum() / self.classes, 25)))
        gains, ratios, counts = best_splits(
            self.values, orders, self.labels, self.weights, totals, least_side
        )
        if not gains.any():
            return None
        ratios[gains < gains[gains > 0].mean() - 1e-3] = 0
        column = int(np.argmax(ratios > ratios.max() - TIE))
        values, count = self.values[column], counts[column]
        middle = values[orders[column, count - 1 : count + 1]].mean()
        # C4.5's thresholds are values that occur in the training set.
        return column, float(values[values < middle + TIE].max())

    def _prune(self, node: _Node, rows: Array) -> tuple[_Node, float]:
        """The pruned subtree and its estimated errors."""
        as_leaf = self._estimated_errors(_Node(), rows)
        while node.children:
            self._report()
            low, high = self._divide(node, rows)
            below, errors_below = self._prune(node.children[0], low)
            above, errors_above = self._prune(node.children[1], high)
            as_tree = errors_below + errors_above
            larger = below if self.weights[low].sum() > self.weights[high].sum() + TIE else above
            as_raised = self._estimated_errors(larger, rows)
            if as_leaf < min(as_tree, as_raised) + _PRUNING_SLACK:
                break
            if as_raised >= as_tree + _PRUNING_SLACK:
                return _Node(node.column, node.threshold, (below, above)), as_tree
            node = larger  # raised into its parent's place, and pruned again on all the rows
        return _Node(), as_leaf

    def _estimated_errors(self, node: _Node, rows: Array) -> float:
        if node.children:
            low, high = self._divide(node, rows)
            below, above = node.children
            return self._estimated_errors(below, low) + self._estimated_errors(above, high)
        totals = self._totals(rows)
        total = float(totals.sum())
        return self._upper_errors(total, total - float(totals.max())) if total > TIE else 0.0

    def _upper_errors(self, total: float, errors: float) -> float:
        """The upper confidence limit on the errors of a leaf."""
        if errors < 1:
            if_none = total * (1 - math.pow(self.confidence, 1 / total))
            return if_none + errors * (self._upper_errors(total, 1) - if_none)
        if errors + 0.5 >= total:
            return max(total, errors)
        rate, z = (errors + 0.5) / total, self.z
        spread = math.sqrt(rate * (1 - rate) / total + (z / total) ** 2 / 4)
        return total * (rate + z**2 / (2 * total) + z * spread) / (1 + z**2 / total)

    def _flatten(self, root: _Node, rows: Array) -> Trees:
        queue, totals, children = [(root, rows)], [], []
        for node, reached in queue:
            totals.append(self._totals(reached))
            children.append((len(queue), len(queue) + 1))
            if node.children:
                queue.extend(zip(node.children, self._divide(node, reached), strict=True))
        return Trees.single(
            np.array([node.column for node, _ in queue]),
            np.array([node.threshold for node, _ in queue]),
            np.array(children),
            np.array(totals),
            prior=1 / self.classes,  # so that a large pure leaf is surer than a small one
        )

    def _divide(self, node: _Node, rows: Array) -> tuple[Array, Array]:
        low = self.values[node.column, rows] <= node.threshold
        return rows[low], rows[~low]

    def _totals(self, rows: Array) -> Array:
        return np.bincount(self.labels[rows], self.weights[rows], self.classes)
