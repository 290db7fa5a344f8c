"""Euclidean distances between two sets of points, by one matrix product."""

import numpy as np

from napari_ocm_lbp.arrays import Array


def squared_distances(points: Array, others: Array) -> Array:
    """(points, others), never negative."""
    squares: Array = (-2 * points) @ others.T
    squares += np.einsum("ij,ij->i", points, points)[:, None]
    squares += np.einsum("ij,ij->i", others, others)
    return np.maximum(squares, 0, out=squares)
