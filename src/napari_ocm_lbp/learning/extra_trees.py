"""Extremely randomized trees (Geurts et al. 2006), grown fast enough to follow a brush."""

import math
from typing import NamedTuple

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.jit import kernel, subroutine
from napari_ocm_lbp.learning.algorithms.trees import LEAF, Trees

_FEWEST_TO_SPLIT = 5
_DEEPEST = 16
_PRIOR = 1e-4
"""A leaf's share of a class that it lacks, which keeps the logarithm finite."""


def grow_trees(points: Array, labels: Array, weights: Array, count: int, seed: int) -> Trees:
    """``count`` trees on all the points. ``labels`` run from 0 without a gap.

    Each split is the best, by Gini impurity, of a random cut in each of a few random columns.
    """
    by_column = np.ascontiguousarray(points.T, np.float32)
    labels, weights = labels.astype(np.int64), (weights / weights.mean()).astype(np.float64)
    tries, random = math.ceil(math.sqrt(points.shape[1])), np.random.default_rng(seed)
    grown = (_grow(by_column, labels, weights, tries, random) for _ in range(count))
    return Trees.joined([Trees.single(*tree, _PRIOR) for tree in grown])


class _Nodes(NamedTuple):
    """Room for the largest tree. A node owns the run of ``order`` from its start to its stop."""

    tested: Array
    thresholds: Array
    children: Array
    totals: Array
    starts: Array
    stops: Array
    depths: Array


def _grow(
    by_column: Array, labels: Array, weights: Array, tries: int, random: np.random.Generator
) -> tuple[Array, Array, Array, Array]:
    most, classes = 2 * labels.size, labels.max() + 1
    nodes = _Nodes(
        np.full(most, LEAF),
        np.zeros(most),
        np.zeros((most, 2), np.int64),
        np.zeros((most, classes)),
        *np.zeros((3, most), np.int64),
    )
    order, below = np.arange(labels.size), np.zeros(classes)
    count = _split_nodes(by_column, labels, weights, tries, random, nodes, order, below)
    return (
        nodes.tested[:count],
        nodes.thresholds[:count],
        nodes.children[:count],
        nodes.totals[:count],
    )


@kernel
def _split_nodes(
    by_column: Array,
    labels: Array,
    weights: Array,
    tries: int,
    random: np.random.Generator,
    nodes: _Nodes,
    order: Array,
    below: Array,
) -> int:
    """Breadth first, so that a child follows its parent. Return the number of nodes."""
    tested, thresholds, children, totals, starts, stops, depths = nodes
    stops[0], node, count = labels.size, 0, 1
    while node < count:
        members, total = order[starts[node] : stops[node]], totals[node]
        for member in members:
            total[labels[member]] += weights[member]
        best, classes = 0.0, 0
        for weight in total:
            classes += weight != 0
        if classes > 1 and members.size >= _FEWEST_TO_SPLIT and depths[node] < _DEEPEST:
            for _ in range(tries):
                column = int(random.random() * len(by_column))
                cut = _random_cut(by_column[column], members, random.random())
                purity = _purity(by_column[column], cut, members, labels, weights, total, below)
                if purity > best:
                    best, tested[node], thresholds[node] = purity, column, cut
        if best > 0:
            middle = starts[node] + _partition(by_column[tested[node]], thresholds[node], members)
            children[node, 0], children[node, 1] = count, count + 1
            starts[count], stops[count] = starts[node], middle
            starts[count + 1], stops[count + 1] = middle, stops[node]
            depths[count] = depths[count + 1] = depths[node] + 1
            count += 2
        node += 1
    return count


@subroutine
def _random_cut(values: Array, members: Array, share: float) -> float:
    lowest = highest = values[members[0]]
    for member in members:
        lowest, highest = min(lowest, values[member]), max(highest, values[member])
    return float(np.float32(lowest + share * (highest - lowest)))


@subroutine
def _purity(
    values: Array,
    cut: float,
    members: Array,
    labels: Array,
    weights: Array,
    total: Array,
    below: Array,
) -> float:
    """Higher where the Gini impurity after a cut is lower; 0 if one side is empty."""
    for label in range(below.size):
        below[label] = 0
    lower = 0
    for member in members:
        is_lower = values[member] <= cut
        below[labels[member]] += weights[member] * is_lower
        lower += is_lower
    if lower == 0 or lower == members.size:
        return 0.0
    left = right = left_squares = right_squares = 0.0
    for label in range(total.size):
        above = total[label] - below[label]
        left, left_squares = left + below[label], left_squares + below[label] * below[label]
        right, right_squares = right + above, right_squares + above * above
    return left_squares / left + right_squares / right


@subroutine
def _partition(values: Array, cut: float, members: Array) -> int:
    """Move the members up to the cut to the front, and count them."""
    front = 0
    for at in range(members.size):
        is_lower = values[members[at]] <= cut
        members[at], members[front] = members[front], members[at]
        front += is_lower
    return front
