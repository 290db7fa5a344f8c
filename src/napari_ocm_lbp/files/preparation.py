"""Prepare an image as the paper does: log scale, contrast, inverted gray."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_ocm_lbp.arrays import Array, Sliceable
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.depth import compensate
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.lazy import Pointwise


@dataclass(frozen=True)
class Preparation:
    """Steps that treat each pixel of a plane alone, so that tiles agree with the whole.

    Attenuation is compensated first; then come the logarithm, the contrast and the inversion.
    """

    log: bool = False
    """Take the logarithm to base 10."""
    contrast: tuple[float, float] | None = None
    """The values that become black and white; logarithms, if ``log`` is on."""
    invert: bool = False
    attenuation: bool = False
    """Give the deeper slices of a stack the range of gray that its strongest slice has."""

    def __post_init__(self) -> None:
        if self.contrast is not None:
            low, high = map(float, self.contrast)
            if not -math.inf < low < high < math.inf:
                raise InputError(f"Contrast needs a low and a higher limit, not {low} and {high}.")
            object.__setattr__(self, "contrast", (low, high))

    def apply(self, image: Image) -> Image:
        """The prepared image, which is as lazy as ``image``."""
        image = compensate(image) if self.attenuation else image
        is_plain = not (self.log or self.contrast or self.invert)
        return image if is_plain else image.derive(repr(self), self._lazily)

    def apply_to_array(self, values: Array) -> Array:
        """The same for pixels at hand, such as a thumbnail."""
        if self.log:
            values = _logarithm(values)
        if self.contrast:
            values = _stretch(values, *self.contrast)
        if self.invert and values.dtype.kind == "f":
            return 1 - values if self.contrast else -values
        return ~values if self.invert else values

    def _lazily(self, pixels: Sliceable) -> Sliceable:
        dtype = pixels.dtype
        if dtype.kind == "u" and dtype.itemsize <= 2 and (self.log or self.contrast):
            table = self.apply_to_array(np.arange(256**dtype.itemsize, dtype=dtype))
            return Pointwise(pixels, partial(_look_up, table))
        return Pointwise(pixels, self.apply_to_array)


def suggest_contrast(image: Image, log: bool = False) -> tuple[float, float]:
    """Limits that clip the darkest and brightest 0.5% of the first plane and channel."""
    values = image.sample()
    if image.valid is not None:
        valid = Image(image.valid).sample()
        values = values[valid]
    if log:
        values = _logarithm(values[values > 0])
    values = values[np.isfinite(values)].astype(float)
    if not values.size:
        return 0.0, 1.0
    low, high = np.percentile(values, [0.5, 99.5])
    if low == high:
        low, high = values.min(), values.max()
    return float(low), float(high if high > low else low + max(1, abs(low)))


def _look_up(table: Array, values: Array) -> Array:
    return np.asarray(table[values])


def _logarithm(values: Array) -> Array:
    """Values of zero and below become one that is darker than any other."""
    floor = 1e-20 if values.dtype.kind == "f" else 0.5
    floats = values.astype(np.result_type(values.dtype, np.float32))
    return np.asarray(np.log10(np.maximum(floats, floor)))


def _stretch(values: Array, low: float, high: float) -> Array:
    """Integers of up to 16 bits fill their unsigned range; all else runs from 0 to 1."""
    fraction = np.clip((values.astype(float) - low) / (high - low), 0, 1)
    if values.dtype.kind != "f" and values.dtype.itemsize <= 2:
        dtype = np.dtype(f"u{values.dtype.itemsize}")
        return np.asarray(np.rint(fraction * np.iinfo(dtype).max), dtype)
    return np.asarray(fraction, np.result_type(values.dtype, np.float32))
