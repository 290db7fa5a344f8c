"""The stored numbers of a mask image. Unlike a picture, a palette mask keeps its indices."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import BmpImagePlugin, ImageFile, PngImagePlugin

from napari_ocm_lbp import limits
from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError, reading_from
from napari_ocm_lbp.files.annotation import STRIP_PIXELS
from napari_ocm_lbp.files.formats.stored import SLICES_OR_COLOR
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.reading import list_datasets, read_image

_SIGNATURES = {b"\x89P": "png", b"\xff\xd8": "jpeg", b"II": "tiff", b"MM": "tiff", b"BM": "bmp"}
_MIN_IS_WHITE = 0


@dataclass(frozen=True, eq=False)
class MaskPixels:
    """``values`` is (Y, X), or (Y, X, channels) with any alpha last; ``palette`` is (n, 3)."""

    values: Array
    palette: Array | None = None
    lossy: bool = False


def signature(path: Path) -> str | None:
    """The format that a file's first bytes announce, whatever its name says."""
    with path.open("rb") as file:
        return _SIGNATURES.get(file.read(2))


def open_mask_file(path: Path) -> Image:
    """A mask as a lazy image. Where it could hold slices or colors, it holds slices."""
    is_ambiguous = signature(path) == "tiff" and list_datasets(path) == SLICES_OR_COLOR
    return read_image(path, dataset="slices" if is_ambiguous else None)


def read_mask_pixels(path: Path) -> MaskPixels:
    """Decode a mask in any format that an image may have."""
    with reading_from(path):
        kind = signature(path)
        lossy = kind == "jpeg"
        if kind in ("png", "bmp"):
            # Not Image.open, whose limit on pixels lies below the size of a specimen.
            reader = PngImagePlugin.PngImageFile if kind == "png" else BmpImagePlugin.BmpImageFile
            with reader(path) as picture:
                _check_size(picture.width * picture.height * len(picture.getbands()))
                if picture.mode in ("P", "1"):
                    return _indices(picture)
            if kind == "png":
                import imagecodecs

                return MaskPixels(imagecodecs.png_decode(path.read_bytes()))
        elif kind == "tiff":
            import tifffile

            with tifffile.TiffFile(path) as tiff:
                page = tiff.pages.first
                lossy = page.compression == tifffile.COMPRESSION.JPEG
                if page.colormap is not None and tiff.series[0].ndim == 2:
                    _check_size(page.nbytes)
                    return MaskPixels(page.asarray(), page.colormap.T >> 8)
                if is_only_shown_inverted(page) and tiff.series[0].ndim == 2:
                    _check_size(page.nbytes)
                    return MaskPixels(page.asarray(), lossy=lossy)
    image = open_mask_file(path)
    with reading_from(path):
        if len(image.pixels.shape) > 2 + image.is_color:
            raise InputError(f"a mask must be one plane, but this is {image.pixels.shape}")
        _check_size(int(np.prod(image.pixels.shape)) * image.pixels.dtype.itemsize)
    return MaskPixels(np.asarray(image.pixels[:, :]), lossy=lossy)


def is_only_shown_inverted(page: Any) -> bool:
    """ImageJ's masks and tifffile's bool arrays are min-is-white, but mean their stored values.

    Other programs that write one bit a pixel store what they show as white as 0.
    """
    is_inverted = page.photometric == _MIN_IS_WHITE
    return bool(is_inverted and (page.bitspersample > 1 or page.software.startswith("tifffile")))


def _check_size(size: int) -> None:
    advice = "Save the mask at a lower resolution."
    limits.check(size, limits.DECODED_BYTES, "bytes when decoded", advice)


def _indices(picture: ImageFile.ImageFile) -> MaskPixels:
    values = np.empty((picture.height, picture.width), np.uint8)
    # Strip by strip, because Pillow holds two more copies of whatever it converts.
    step = max(1, STRIP_PIXELS // picture.width)
    for row in range(0, picture.height, step):
        box = (0, row, picture.width, min(row + step, picture.height))
        values[row : row + step] = np.asarray(picture.crop(box))
    if picture.mode == "1":
        return MaskPixels(values.view(bool))
    return MaskPixels(values, np.reshape(picture.getpalette() or [], (-1, 3)))
