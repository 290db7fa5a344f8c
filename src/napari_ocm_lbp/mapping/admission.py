"""A classifier answers whatever it is shown, so an image is checked first."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.extraction import Extraction
from napari_ocm_lbp.features.prepared import PreparedImage, exclusion_of
from napari_ocm_lbp.features.profile import Header, Profile, size_text
from napari_ocm_lbp.files import resampling
from napari_ocm_lbp.files.annotation import Annotation, Mask, Region
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.reading import as_image


@dataclass(frozen=True, eq=False)
class Admitted:
    """An image that suits a model."""

    original: Image
    prepared: PreparedImage
    regions: tuple[Region, ...]
    """On the prepared image."""
    zoom: tuple[float, float]
    """The original's pixels per prepared pixel."""
    notes: tuple[str, ...]


def admit(
    given: Image | Any,
    annotation: Annotation | None,
    profile: Profile,
    extraction: Extraction,
    resample: bool,
    cache: bool,
) -> Admitted:
    """Choose the model's channel, and refuse an image whose features it would misread."""
    original = with_channel(as_image(given), profile)
    image, zoom, notes = original, (1.0, 1.0), []
    ours, theirs = profile.spacing_um, original.spacing_um
    if not theirs or not ours:
        notes.append(_unknown_size(profile, original))
    elif resample and not profile.has_size(theirs):
        size = math.sqrt(ours[0] * ours[1])
        image, zoom = resampling.resample(original, size), (size / theirs[0], size / theirs[1])
        notes.append(f"Resampled from {size_text(theirs)} to the model's {size_text(ours)}.")
    advice = "" if resample else "Ask for resampling, or correct the pixel size."
    profile.check(Header.of(image), "the model's images", advice)
    if excluded := exclusion_of(annotation, original.shape):
        scale = excluded.scale[0] / zoom[0], excluded.scale[1] / zoom[1]
        excluded = replace(excluded, scale=scale)
    regions = tuple(
        replace(region, geometry=shapely.transform(region.geometry, lambda xy: xy / np.flip(zoom)))
        for region in (() if isinstance(annotation, Mask) else annotation or ())
        if not region.is_excluded
    )
    prepared = PreparedImage(image, extraction, excluded, cache)
    return Admitted(original, prepared, regions, zoom, tuple(notes))


def with_channel(image: Image, profile: Profile) -> Image:
    """The one plane and channel that a model looks at."""
    if profile.channel is None or image.channel is not None:
        return image.select()
    if not image.channels:
        raise InputError(
            f"{image.name}: it is gray, but the model was trained on channel {profile.channel}."
        )
    return image.select(profile.channel)


def _unknown_size(profile: Profile, image: Image) -> str:
    if profile.spacing_um:
        size = size_text(profile.spacing_um)
        return f"The image's pixel size is unknown. The map holds only if it is the model's {size}."
    whose = "The training images' pixel size is" if image.spacing_um else "The pixel size is"
    return f"{whose} unknown, so it was not checked that image and model are at one scale."
