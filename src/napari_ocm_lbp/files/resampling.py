"""Bring an image to another pixel size."""

import itertools
import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_ocm_lbp.arrays import Array, Sliceable
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.lazy import Box, LazyArray, Pointwise, as_lazy, extent
from napari_ocm_lbp.files.pixel_size import PixelSize, spacing_of

BLOCK_SIDE = 512
"""Of the source pixels that are worked on at once, so that memory stays small."""


def resample(image: Image, pixel_size_um: PixelSize) -> Image:
    """The image with pixels of this size, from the same top-left corner. Lazy.

    Enlarging is bilinear; shrinking widens that filter, against aliasing. A pixel is valid only
    if all that went into it is.
    """
    if image.spacing_um is None:
        raise InputError(f"{image.name}: its pixel size is unknown, so it cannot be resampled.")
    spacing = spacing_of(pixel_size_um)
    if spacing == image.spacing_um:
        return image
    factors = (spacing[0] / image.spacing_um[0], spacing[1] / image.spacing_um[1])
    valid = image.valid
    if valid is not None:
        gaps = _Resampled(Pointwise(valid, np.logical_not), 0, factors)
        valid = Pointwise(gaps, np.logical_not)
    return image.derive(
        f"resample {factors}",
        partial(_Resampled, leading=len(image.axes), factors=factors),
        valid=valid,
        spacing_um=spacing,
        levels=(),
    )


@dataclass(frozen=True)
class _Taps:
    """For some new pixels along one axis, the old ones that make them."""

    span: range
    nearest: Array
    indices: Array
    weights: Array

    @classmethod
    def of(cls, wanted: range, factor: float, size: int) -> "_Taps":
        centers = np.minimum((np.array(wanted) + 0.5) * factor - 0.5, size - 1)
        reach = min(max(1.0, factor), size)
        nearest = np.rint(centers).astype(int).clip(0)
        indices = (
            np.floor(centers - reach).astype(int) + 1 + np.arange(math.ceil(2 * reach))[:, None]
        )
        weights = np.maximum(0, 1 - np.abs(indices - centers) / reach)
        weights[(indices < 0) | (indices >= size)] = 0
        # A tap without weight must not bring in a NaN.
        indices = np.where(weights > 0, indices, nearest)
        span = range(indices.min(), indices.max() + 1)
        return cls(span, nearest - span.start, indices - span.start, weights / sum(weights))

    def apply(self, values: Array, axis: int) -> Array:
        """Add up differences, tap by tap: flat areas stay flat, and slicing changes no bit."""
        base = values.take(self.nearest, axis)
        total = np.zeros_like(base)
        along = (-1, *[1] * (values.ndim - axis - 1))
        for indices, weights in zip(self.indices, self.weights, strict=True):
            tap = values.take(indices, axis)
            tap -= base
            tap *= weights.astype(values.dtype).reshape(along)
            total += tap
        return np.asarray(base + total)


class _Resampled(LazyArray):
    """Integers keep their type, and so their scale; bool becomes a float from 0 to 1."""

    def __init__(self, source: Sliceable, leading: int, factors: tuple[float, float]) -> None:
        self._source, self._leading, self._factors = as_lazy(source), leading, factors
        shape = source.shape
        plane = [max(1, round(shape[leading + at] / factor)) for at, factor in enumerate(factors)]
        dtype = np.float32 if source.dtype == bool else source.dtype
        super().__init__((*shape[:leading], *plane, *shape[leading + 2 :]), dtype)

    def read(self, box: Box) -> Array:
        y, x = self._leading, self._leading + 1
        result = np.empty(extent(box), self.dtype)
        blocks = itertools.product(self._blocks(box[y], y), self._blocks(box[x], x))
        for (rows, down), (columns, across) in blocks:
            values = self._source.read((*box[:y], down.span, across.span, *box[x + 1 :]))
            with np.errstate(invalid="ignore"):  # Infinities become NaN, which is no data.
                values = values.astype(np.result_type(self.dtype, np.float32))
                values = across.apply(down.apply(values, y), x)
            target = (*[slice(None)] * y, rows, columns)
            result[target] = values if self.dtype.kind == "f" else np.rint(values)
        return result

    def _blocks(self, wanted: range, axis: int) -> list[tuple[slice, _Taps]]:
        factor, size = self._factors[axis - self._leading], self._source.shape[axis]
        count = max(1, int(BLOCK_SIDE / max(1, factor * wanted.step)))
        parts = [slice(first, first + count) for first in range(0, len(wanted), count)]
        return [(part, _Taps.of(wanted[part], factor, size)) for part in parts]
