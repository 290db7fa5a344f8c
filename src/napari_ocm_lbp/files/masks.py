"""Our own masks: a PNG or OME-TIFF of class numbers that says what they mean."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageColor, PngImagePlugin

from napari_ocm_lbp import limits
from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.errors import InputError, check_version, reading_from
from napari_ocm_lbp.files.annotation import EXCLUDED, Mask, values_in
from napari_ocm_lbp.files.mask_pixels import signature
from napari_ocm_lbp.files.writing import replacing

FORMAT_VERSION = 2

_PNG_KEY = "ocm-lbp"
MASK_TIFF_TAG = 65117


@dataclass(frozen=True)
class MaskHeader:
    """What a mask of ours says of itself. ``used`` are the classes that have pixels."""

    classes: tuple[str, ...]
    used: tuple[str, ...]
    scale: tuple[float, float]
    strokes: bool
    version: int = FORMAT_VERSION


def write_mask(path: Path, mask: Mask, colors: Mapping[str, str] | None = None) -> None:
    """Write a palette PNG that carries its class names and scale. ``colors`` is by class name."""
    text = PngImagePlugin.PngInfo()
    text.add_text(_PNG_KEY, header_text(mask))
    picture = Image.fromarray(np.asarray(mask.labels, np.uint8))
    picture.putpalette(class_palette(mask, colors or {}))
    with replacing(path) as file:
        picture.save(file, "PNG", pnginfo=text, compress_level=1)


def header_text(mask: Mask) -> str:
    """What ``read_mask_header`` reads, as JSON."""
    limits.check(len(mask.classes), limits.CLASSES, "Classes in a mask")
    scale = (float(mask.scale[0]), float(mask.scale[1]))
    header = MaskHeader(tuple(mask.classes), mask.used_classes(), scale, bool(mask.strokes))
    return json.dumps(asdict(header))


def class_palette(mask: Mask, colors: Mapping[str, str]) -> bytes:
    """The red, green and blue of 256 values. Hues 137 degrees apart stay distinct longest."""
    palette = np.zeros((256, 3), np.uint8)
    for value, name in enumerate(mask.classes, 1):
        color = colors.get(name, f"hsv({value * 137 % 360},70%,95%)")
        palette[value] = ImageColor.getrgb(color)[:3]
    palette[EXCLUDED] = 64
    return palette.tobytes()


def read_mask_header(path: Path) -> MaskHeader | None:
    """What the mask says of itself, or None if it is not ours. No pixel is decoded."""
    with reading_from(path):
        text = _stored_header(path)
        if text is None:
            return None
        data = json.loads(text)
        check_version(data["version"], FORMAT_VERSION)
        y, x = map(float, data["scale"])
        classes, used = (tuple(map(str, data[key])) for key in ("classes", "used"))
        if not (0 < y < math.inf and 0 < x < math.inf):
            raise ValueError("its scale is not above 0")
        limits.check(len(classes), limits.CLASSES, "classes")
        return MaskHeader(classes, used, (y, x), bool(data["strokes"]), data["version"])


def _stored_header(path: Path) -> Any:
    match signature(path):
        case "png":
            with PngImagePlugin.PngImageFile(path) as picture:
                return picture.info.get(_PNG_KEY)
        case "tiff":
            import tifffile

            with tifffile.TiffFile(path) as tiff:
                return tiff.pages.first.tags.valueof(MASK_TIFF_TAG)
    return None


def named_mask(path: Path, labels: Array, header: MaskHeader, shape: Shape | None) -> Mask:
    """The mask of a file that names its classes, if it was made for an image of ``shape``."""
    if labels.ndim != 2:
        raise InputError(f"{path}: another program has changed its class numbers into colors.")
    known = {*range(len(header.classes) + 1), EXCLUDED}
    if stray := [value for value in values_in(labels) if value not in known]:
        raise InputError(f"{path}: no class has the value {stray[0]}.")
    covered = np.multiply(labels.shape, header.scale)
    if shape and (np.abs(covered - shape) >= np.maximum(header.scale, 1)).any():
        raise InputError(
            f"{path}: the mask was made for an image of about {covered[0]:.0f} x {covered[1]:.0f} "
            f"px, but the image is {shape[0]} x {shape[1]}."
        )
    mask = Mask(labels.astype(np.uint8, copy=False), header.classes, header.scale, header.strokes)
    return mask.renamed(name or None for name in header.classes)
