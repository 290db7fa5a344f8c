"""A synthetic H&E section of a synthetic specimen."""

import math
from dataclasses import dataclass

import numpy as np
import PIL.Image

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.synthetic.ocm import Specimen

_GLASS = (244, 242, 245)
_EOSIN = (222, 110, 165)
_HEMATOXYLIN = (78, 40, 135)
# The colors of what reflects little, moderately and much in each class.
_STAINS = {
    "background": (_GLASS, _GLASS, _GLASS),
    "carcinoma": (_HEMATOXYLIN, (170, 105, 180), (235, 155, 195)),
    "lobule": (_HEMATOXYLIN, (180, 125, 195), (240, 170, 205)),
    "stroma": ((248, 225, 236), (236, 165, 200), _EOSIN),
    "adipose": (_GLASS, _GLASS, _EOSIN),
}


@dataclass(frozen=True, eq=False)
class Histology:
    """An RGB picture, with matching points as (y, x) indices into it and into the OCM image."""

    pixels: Array
    points: Array
    image_points: Array


def make_histology(specimen: Specimen, seed: int = 0) -> Histology:
    """Stain ``specimen`` and lay it on a slide, turned and at another magnification."""
    rng = np.random.default_rng(seed)
    shape = np.array(specimen.pixels.shape)
    reduction = max(2, int(shape.max()) // 1500)
    angle = rng.choice([-1, 1]) * rng.uniform(0.2, 0.6)
    cos, sin = np.cos(angle), np.sin(angle)
    to_slide = np.array([[cos, -sin], [sin, cos]]) * rng.uniform(0.85, 1.15) / reduction
    slide_shape = np.ceil(abs(to_slide) @ shape)
    shift = slide_shape / 2 - to_slide @ shape / 2

    # Pillow wants the way back, in (x, y), with pixel centers at one half.
    back = np.linalg.inv(to_slide) / reduction
    matrix = np.column_stack([back[::-1, ::-1], -(back @ shift)[::-1]])
    slide = PIL.Image.fromarray(_stain(specimen, reduction)).transform(
        (int(slide_shape[1]), int(slide_shape[0])),
        PIL.Image.Transform.AFFINE,
        tuple(matrix.ravel()),
        PIL.Image.Resampling.BILINEAR,
        fillcolor=_GLASS,
    )
    corners = np.array([[0.25, 0.25], [0.25, 0.75], [0.75, 0.75], [0.75, 0.25]])
    image_points = np.rint((corners + rng.uniform(-0.06, 0.06, corners.shape)) * shape)
    points = (image_points + 0.5) @ to_slide.T + shift - 0.5
    return Histology(np.array(slide), points, image_points)


def _stain(specimen: Specimen, reduction: int) -> Array:
    from scipy.ndimage import gaussian_filter

    gray = np.asarray(PIL.Image.fromarray(specimen.pixels).reduce(reduction))
    reflected = gaussian_filter(255 - gray, 1.6 / reduction)
    rows, cols = (np.arange(n) * reduction // specimen.label_scale for n in gray.shape)
    labels = specimen.labels[rows][:, cols]
    # Each pixel's place in a table that has a color for each class and level.
    places = (labels.astype(np.uint16) - 1) * 256 + reflected
    shape = len(specimen.classes), 256
    counts = np.bincount(places.ravel(), minlength=math.prod(shape)).reshape(shape).cumsum(axis=1)
    colors = np.empty((*shape, 3), np.uint8)
    for name, below, ramp in zip(specimen.classes, counts, colors, strict=True):
        levels = np.searchsorted(below, below[-1] * np.array([0.05, 0.55, 0.97]))
        for channel, stain in enumerate(np.transpose(_STAINS[name])):
            ramp[:, channel] = np.interp(np.arange(256), levels, stain)
    return np.asarray(colors.reshape(-1, 3).take(places, axis=0))
