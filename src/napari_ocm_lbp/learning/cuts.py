"""Kernels that cut a sorted column where the entropy of the classes falls most."""

import math

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.jit import kernel

TIE = 1e-6
"""Gains and weights this close are equal, as in Weka."""


@kernel
def _x_log_x(x: float) -> float:
    return x * math.log2(x) if x > 1e-9 else 0.0


@kernel
def _class_weights(order: Array, labels: Array, weights: Array, classes: int) -> Array:
    totals = np.zeros(classes)
    for sample in order:
        totals[labels[sample]] += weights[sample]
    return totals


@kernel
def _entropy(totals: Array) -> float:
    """In bits per unit of weight."""
    total = totals.sum()
    bits = _x_log_x(total)
    for weight in totals:
        bits -= _x_log_x(weight)
    return float(bits / total)


@kernel
def _best_cut(
    values: Array,
    order: Array,
    labels: Array,
    weights: Array,
    totals: Array,
    least_side: float,
    least_gap: float,
) -> tuple[float, int, float, int]:
    """The gain in bits, the samples and weight below the cut, and the number of possible cuts."""
    total, before = totals.sum(), _entropy(totals)
    below = np.zeros_like(totals)
    terms = np.array([_x_log_x(weight) for weight in totals])
    term_sum, weight_below = terms.sum(), 0.0
    best_gain, best_count, best_weight, possible = 0.0, 0, 0.0, 0
    for count in range(1, len(order)):
        sample = order[count - 1]
        label = labels[sample]
        below[label] += weights[sample]
        weight_below += weights[sample]
        # Only the moved sample's class changes, so a step costs the same for any class count.
        term = _x_log_x(below[label]) + _x_log_x(totals[label] - below[label])
        term_sum += term - terms[label]
        terms[label] = term
        weight_above = total - weight_below
        apart = values[sample] + least_gap < values[order[count]]
        if apart and min(weight_below, weight_above) > least_side - TIE:
            possible += 1
            gain = before - (_x_log_x(weight_below) + _x_log_x(weight_above) - term_sum) / total
            if gain > best_gain + TIE:
                best_gain, best_count, best_weight = gain, count, weight_below
    return best_gain, best_count, best_weight, possible


@kernel
def best_splits(
    values: Array, orders: Array, labels: Array, weights: Array, totals: Array, least_side: float
) -> tuple[Array, Array, Array]:
    """For each column: the gain, the gain ratio and the number of samples below the best cut.

    ``values`` is (columns, all samples); ``orders`` sorts one node's samples by each column.
    The gain pays for the choice among cuts (Quinlan, 1996), and is 0 where it cannot.
    """
    gains, ratios = np.zeros(len(orders)), np.zeros(len(orders))
    counts = np.zeros(len(orders), np.int64)
    total = totals.sum()
    for column in range(len(orders)):
        gain, count, weight, possible = _best_cut(
            values[column], orders[column], labels, weights, totals, least_side, 1e-5
        )
        gain -= math.log2(max(possible, 1)) / total
        if gain > TIE:
            gains[column], counts[column] = gain, count
            ratios[column] = gain / _entropy(np.array([weight, total - weight]))
    return gains, ratios, counts


@kernel
def discretized_gain(
    values: Array, order: Array, labels: Array, weights: Array, classes: int
) -> float:
    """A column's information gain in bits, cut into intervals by Fayyad and Irani's MDL rule."""
    bits = 0.0
    pending = [(0, len(order))]
    while pending:
        start, stop = pending.pop()
        part = order[start:stop]
        totals = _class_weights(part, labels, weights, classes)
        gain, count, _, _ = _best_cut(values, part, labels, weights, totals, 1e-5, 0.0)
        if count == 0:
            continue
        present = np.count_nonzero(totals)
        cost = math.log2(3.0**present - 2) - present * _entropy(totals)
        for side in (part[:count], part[count:]):
            side_totals = _class_weights(side, labels, weights, classes)
            cost += np.count_nonzero(side_totals) * _entropy(side_totals)
        if gain * totals.sum() > math.log2(len(part) - 1) + cost:
            bits += gain * totals.sum()
            pending.append((start, start + count))
            pending.append((start + count, stop))
    return float(bits / weights.sum())
