"""Any annotation as a mask that is quick to paint on."""

import math
from collections.abc import Sequence

import numpy as np

from napari_ocm_lbp.arrays import Shape
from napari_ocm_lbp.files.annotation import EXCLUDED, Annotation, Mask, regions_to_mask

PAINTED_SIDE = 2000
_COARSEST_SIDE = 900
"""A mask is enlarged toward this side, where it is too coarse for a brush."""
_LARGEST_KEPT = 16_000_000
"""A mask of more pixels is thinned for painting."""


def paintable(annotation: Annotation | None, shape: Shape, classes: Sequence[str]) -> Mask:
    """A copy in which k means ``classes[k - 1]``, and which is sampled as the original is."""
    step = math.ceil(max(shape) / PAINTED_SIDE)
    if not annotation:
        size = math.ceil(shape[0] / step), math.ceil(shape[1] / step)
        return Mask(np.zeros(size, np.uint8), tuple(classes), (step, step), strokes=True)
    mask = annotation if isinstance(annotation, Mask) else regions_to_mask(annotation, shape)
    labels, scale = mask.labels, np.array(mask.scale)
    if (thinning := math.ceil(math.sqrt(labels.size / _LARGEST_KEPT))) > 1:
        labels, scale = labels[::thinning, ::thinning], scale * thinning
    elif (parts := int(scale.min() // max(step, max(shape) / _COARSEST_SIDE))) > 1:
        scale = scale / parts
        rows, columns = np.ceil(shape / scale - 1e-6).astype(int)
        labels = labels.repeat(parts, 0).repeat(parts, 1)[:rows, :columns]
    names = tuple(dict.fromkeys([*classes, *mask.classes]))
    table = np.zeros(256, np.uint8)
    table[1 : len(mask.classes) + 1] = [names.index(name) + 1 for name in mask.classes]
    table[EXCLUDED] = EXCLUDED
    return Mask(table[labels], names, (float(scale[0]), float(scale[1])), mask.strokes)
