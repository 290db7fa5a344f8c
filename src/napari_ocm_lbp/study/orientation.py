"""Annotations on images that are not shown as they are stored.

We turn a picture upright by its EXIF or TIFF tag, and stretch a video's oblong pixels. Some
programs do the same, and others draw on the stored pixels.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.errors import InputError, reading_from
from napari_ocm_lbp.files.annotation import Annotation, Mask
from napari_ocm_lbp.files.annotation_reading import is_mask, own_version
from napari_ocm_lbp.files.axes import swaps_sides, turn_upright
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.mask_pixels import open_mask_file, signature
from napari_ocm_lbp.files.masks import read_mask_header
from napari_ocm_lbp.files.opening import is_image_file
from napari_ocm_lbp.study.rows import Row

_MIRRORS_X, _MIRRORS_Y = (2, 3, 6, 7), (3, 4, 7, 8)
"""The orientations that mirror each axis, after those that swap the axes have done so."""
_MIRRORED = (2, 4, 5, 7)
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


def read_on_frame(
    row: Row, path: Path, video: Image, read: Callable[[Shape], Annotation]
) -> Annotation:
    """The annotation at ``path`` as it lies on a frame of ``video``.

    In format 1, our own were drawn on frames that were neither stretched nor mirrored.
    """
    is_mirrored = video.orientation in _MIRRORED
    if not (video.unstretched_shape or is_mirrored):
        return read(video.shape)
    version, shape = own_version(path), video.shape
    if video.unstretched_shape and version in (1, None):
        is_unstretched = version == 1 or _is_on_unstretched(row, path, video)
        shape = video.unstretched_shape if is_unstretched else shape
    drawn, stretch = read(shape), np.divide(video.shape, shape)
    # A mirrored frame was shown with its stored rows in reverse.
    flipped = [int(swaps_sides(video.orientation))] if is_mirrored and version == 1 else []
    if isinstance(drawn, Mask):
        y, x = (stretch * drawn.scale).tolist()
        return replace(drawn, labels=np.flip(drawn.labels, tuple(flipped)).copy(), scale=(y, x))

    def as_shown(points: Array) -> Array:
        yx = points[:, ::-1] * stretch
        yx[:, flipped] = np.array(video.shape)[flipped] - yx[:, flipped]
        return np.asarray(yx[:, ::-1])

    return tuple(replace(r, geometry=shapely.transform(r.geometry, as_shown)) for r in drawn)


def _is_on_unstretched(row: Row, path: Path, video: Image) -> bool:
    """A mask's proportions tell. Of outlines, the user has to say it."""
    if is_mask(path) and is_image_file(path):
        shapes = open_mask_file(path).shape, video.unstretched_shape or video.shape, video.shape
        own, unstretched, shown = (width / height for height, width in shapes)
        return abs(own - unstretched) < abs(own - shown)
    if row.drawn_on is None:
        raise InputError(
            f"{row.image} has oblong pixels, which players stretch, so {row.annotation} could lie "
            f"either way. In the column drawn_on, write 'shown' if it was drawn on a frame "
            f"{video.shape[1]} px wide and {video.shape[0]} high, or else 'stored'."
        )
    return row.drawn_on == "stored"


def _evident_pixels(path: Path, image: Image) -> str | None:
    """Which pixels a mask belongs to, where its own header, tag or proportions tell."""
    if not is_mask(path) or not is_image_file(path):
        return None
    if read_mask_header(path):
        return "shown"
    mask = open_mask_file(path)
    if mask.orientation != 1:
        # A JPEG mask is read upright by its own tag, and a PNG as it is stored.
        by_format = {"jpeg": "shown", "png": "stored"}.get(signature(path) or "")
        return by_format if mask.orientation == image.orientation else None
    height, width = image.shape
    if swaps_sides(image.orientation) and max(height, width) > _CLEARLY_OBLONG * min(height, width):
        return "shown" if (mask.shape[0] > mask.shape[1]) == (height > width) else "stored"
    return None
