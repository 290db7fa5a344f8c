"""Brightness, contrast and color, from sums that add up over the grid like counts."""

import numpy as np

from napari_ocm_lbp.arrays import Array

SCALES = (1, 2, 4, 8)
PLANES = ("gray", "red-green", "blue-yellow")
COLUMNS = (
    "brightness",
    "red share",
    "blue share",
    *(
        f"{plane} {statistic}@{scale}"
        for plane in PLANES
        for scale in SCALES
        for statistic in ("spread", "contrast", "contrast spread")
    ),
)

MOMENTS = 5
"""Pixels; the sums of the level and of its square; the same of the log contrast."""


def tone_columns(sums: Array) -> Array:
    """The columns named in ``COLUMNS``; NaN where no pixel counted."""
    sums = sums.reshape(*sums.shape[:-1], len(PLANES), len(SCALES), MOMENTS)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = sums[..., 1:] / np.where(sums[..., :1] > 0, sums[..., :1], np.nan)
    level, square, contrast, contrast_square = np.moveaxis(means, -1, 0)
    spread = np.log2(1 + 2 * np.sqrt(np.maximum(square - level**2, 0)))
    contrast_spread = np.sqrt(np.maximum(contrast_square - contrast**2, 0))
    gray, red, blue = np.moveaxis(level[..., 0], -1, 0)
    whole = np.abs(gray) + np.abs(red) + np.abs(blue) + 1
    color = np.stack([gray, (1 + red / whole) / 2, (1 + blue / whole) / 2], -1)
    by_scale = np.stack([spread, np.maximum(contrast, 0), contrast_spread], -1)
    return np.concatenate([color, by_scale.reshape(*color.shape[:-1], -1)], -1)
