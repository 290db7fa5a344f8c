"""Annotations from other programs, on images that an EXIF or TIFF tag turns or mirrors.

We show such an image upright. Some programs do the same, and others draw on the stored pixels.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.errors import InputError, reading_from
from napari_ocm_lbp.files.annotation import Annotation, Mask
from napari_ocm_lbp.files.annotation_reading import is_mask
from napari_ocm_lbp.files.axes import swaps_sides, turn_upright
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.mask_pixels import signature
from napari_ocm_lbp.files.masks import read_mask_header
from napari_ocm_lbp.files.reading import is_image_file, read_image
from napari_ocm_lbp.study.rows import Row

_MIRRORS_X, _MIRRORS_Y = (2, 3, 6, 7), (3, 4, 7, 8)
"""The orientations that mirror each axis, after those that swap the axes have done so."""
_CLEARLY_OBLONG = 1.02


def may_be_turned(image: Path) -> bool:
    """Whether a file is a picture. Every program shows a video upright."""
    with reading_from(image):
        return image.is_file() and signature(image) is not None


def read_upright(
    row: Row, path: Path, image: Image, read: Callable[[Shape], Annotation]
) -> Annotation:
    """The annotation at ``path`` as it lies on a turned ``image``.

    ``read`` gives it for pixels of a shape.
    """
    drawn_on = _evident_pixels(path, image) or row.drawn_on
    if drawn_on is None:
        raise InputError(
            f"{row.image} has an EXIF orientation ({image.orientation}) that turns or "
            f"mirrors it, so {row.annotation} could lie either way. In the column drawn_on, write "
            "'shown' if it was drawn on the picture as a photo viewer shows it, or 'stored' if on "
            "the pixels as they are stored, as ImageJ shows them."
        )
    if drawn_on == "shown":
        return read(image.shape)
    is_swapped = swaps_sides(image.orientation)
    height, width = image.shape
    stored = read((width, height) if is_swapped else image.shape)
    if isinstance(stored, Mask):
        labels = np.ascontiguousarray(turn_upright(stored.labels, "YX", image.orientation)[:, :])
        scale = stored.scale[::-1] if is_swapped else stored.scale
        return replace(stored, labels=labels, scale=scale)

    def upright(points: Array) -> Array:
        x, y = points.T[::-1] if is_swapped else points.T
        x = width - x if image.orientation in _MIRRORS_X else x
        y = height - y if image.orientation in _MIRRORS_Y else y
        return np.column_stack([x, y])

    return tuple(replace(r, geometry=shapely.transform(r.geometry, upright)) for r in stored)


def _evident_pixels(path: Path, image: Image) -> str | None:
    """Which pixels a mask belongs to, where its own header, tag or proportions tell."""
    if not is_mask(path) or not is_image_file(path):
        return None
    if read_mask_header(path):
        return "shown"
    mask = read_image(path)
    if mask.orientation != 1:
        # A JPEG mask is read upright by its own tag, and a PNG as it is stored.
        by_format = {"jpeg": "shown", "png": "stored"}.get(signature(path) or "")
        return by_format if mask.orientation == image.orientation else None
    height, width = image.shape
    if swaps_sides(image.orientation) and max(height, width) > _CLEARLY_OBLONG * min(height, width):
        return "shown" if (mask.shape[0] > mask.shape[1]) == (height > width) else "stored"
    return None
