"""Noise and a blank image, as references: a bound must never reach them."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.features.extraction import Extraction
from napari_ocm_lbp.features.family import reach_of
from napari_ocm_lbp.features.prepared import PreparedImage
from napari_ocm_lbp.features.profile import Profile
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.learning.novelty import NoveltyDetector

_LARGEST_BLOCK = 500
_SMALLEST_SIDE = 300


@dataclass(frozen=True)
class ReferenceDistances:
    """Distances from the nearest class, for windows or for whole images."""

    noise: float
    blank: float
    jitter: float
    """How far chance alone moves the features of noise."""


def reference_distances(
    novelty: NoveltyDetector, extraction: Extraction, profile: Profile
) -> tuple[ReferenceDistances, ReferenceDistances]:
    """For cells, and for regions."""
    plain = replace(extraction, mask_artifacts=False)
    windows, wholes = _features(plain, profile.needs_color, profile.pixel_type)
    points = novelty.whitened(windows[0])
    jitter = float(np.sqrt(points.var(axis=0, ddof=1).sum()))
    *noise, blank = (float(novelty.distance(each).min()) for each in windows)
    whole_noise = float(novelty.distance(wholes[:-1]).min())
    return (
        ReferenceDistances(min(noise), blank, jitter),
        ReferenceDistances(whole_noise, blank, jitter / len(points) ** 0.5),
    )


@lru_cache(maxsize=8)
def _features(
    extraction: Extraction, is_color: bool, pixel_type: str | None
) -> tuple[list[Array], Array]:
    """Of Gaussian noise, uniform noise and a blank: each one's windows, and its whole."""
    margin = reach_of(extraction.features).margin
    block = max(min(extraction.block, _LARGEST_BLOCK), margin + 8)
    side = block * max(2, -(-_SMALLEST_SIDE // block))
    shape, rng = (side, side, 3)[: 2 + is_color], np.random.default_rng(0)
    pictures = rng.normal(0.5, 0.1, shape).clip(0, 1), rng.random(shape), np.full(shape, 0.5)
    windows, wholes = [], []
    for picture in pictures:
        image = Image.from_array(_as_type(picture, pixel_type))
        prepared = PreparedImage(image, replace(extraction, block=block, stride=block))
        windows.append(prepared.cells().features)
        wholes.append(prepared.counts.region_features(extraction.features))
    return windows, np.array(wholes)


def _as_type(shares: Array, pixel_type: str | None) -> Array:
    if pixel_type == "floating-point":
        return shares.astype(np.float32)
    dtype = np.uint8 if pixel_type in (None, "8-bit") else np.uint16
    return (shares * np.iinfo(dtype).max).astype(dtype)
