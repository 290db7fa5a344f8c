"""Coarser scales: each halving averages squares of four pixels."""

from typing import Any

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.jit import kernel


def halve(plane: Array, valid: Array | None, dtype: Any) -> Array:
    """NaN where any of the four is NaN or not ``valid``. An odd last row or column is dropped."""
    half = np.empty((plane.shape[0] // 2, plane.shape[1] // 2), dtype)
    _average(plane, half)
    if valid is not None:
        _blank(valid, half)
    return half


@kernel
def _average(plane: Array, half: Array) -> None:
    for y in range(half.shape[0]):
        for x in range(half.shape[1]):
            upper = 0.0 + plane[2 * y, 2 * x] + plane[2 * y, 2 * x + 1]
            half[y, x] = (upper + plane[2 * y + 1, 2 * x] + plane[2 * y + 1, 2 * x + 1]) / 4


@kernel
def _blank(valid: Array, half: Array) -> None:
    for y in range(half.shape[0]):
        upper, lower, out = valid[2 * y], valid[2 * y + 1], half[y]
        for x in range(out.size):
            whole = upper[2 * x] & upper[2 * x + 1] & lower[2 * x] & lower[2 * x + 1]
            out[x] = out[x] if whole else np.nan
