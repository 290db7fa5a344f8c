"""A fine map as a layer's data: over the image's own pixels, and computed only where it is seen."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.files.lazy import Box, PlanewiseArray, extent
from napari_ocm_lbp.plugin.placement import Placement

Sampler = Callable[[Array, Array], Array]
"""A plane's (ys, xs) values, at positions in pixels from the image's corner."""

_LARGEST_WHOLE = 2048
"""The side up to which a layer has one level."""
_SMALLEST_LEVEL = 512


def layer_data(planes: Sequence[Sampler], dtype: type, place: Placement) -> Any:
    """Of one slice, or of all. A list is the levels of a multiscale layer."""
    side = max(place.shape[axis] for axis in place.yx)
    if side <= _LARGEST_WHOLE:
        whole = _Level(planes, dtype, place, 1)
        return whole if len(planes) > 1 else np.asarray(whole)
    count = math.ceil(math.log2(side / _SMALLEST_LEVEL)) + 1
    return [_Level(planes, dtype, place, 2**level) for level in range(count)]


class _Level(PlanewiseArray):
    def __init__(self, planes: Sequence[Sampler], dtype: type, place: Placement, step: int) -> None:
        y, x = place.yx
        image: Shape = place.shape[y], place.shape[x]
        size = [math.ceil(side / step) for side in image]
        leading = place.plane_shape if len(planes) > 1 else (1,) * y
        super().__init__((*leading, *size, *place.shape[x + 1 :]), dtype, y)
        self._planes, self._steps = planes, np.divide(image, size)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def read_plane(self, plane: int, box: Box) -> Array:
        ys, xs = (
            (np.arange(axis.start, axis.stop, axis.step) + 0.5) * step
            for axis, step in zip(box, self._steps, strict=False)
        )
        return self._planes[plane](ys, xs).reshape(extent(box))
