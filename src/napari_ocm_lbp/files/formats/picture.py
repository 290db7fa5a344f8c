"""PNG, JPEG, BMP, WebP and GIF."""

from functools import partial
from pathlib import Path

import numpy as np
from PIL import (
    BmpImagePlugin,
    ExifTags,
    GifImagePlugin,
    Image,
    ImageFile,
    JpegImagePlugin,
    PngImagePlugin,
    WebPImagePlugin,
)

from napari_ocm_lbp.arrays import Array, Sliceable
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.formats.stored import DecodedWhole, StoredImage, apply_palette
from napari_ocm_lbp.files.pixel_size import spacing_from_density

# Image.open would refuse large pictures by a limit that is global; we have our own.
_OPENERS: dict[bytes, type[ImageFile.ImageFile]] = {
    b"\x89P": PngImagePlugin.PngImageFile,
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
    b"RI": WebPImagePlugin.WebPImageFile,
    b"GI": GifImagePlugin.GifImageFile,
}
_DEEP_SAMPLES = {"LA;16B": 2, "RGB;16B": 3, "RGBA;16B": 4}


def read(path: Path, dataset: str | None) -> StoredImage:
    with _open(path) as picture:
        if getattr(picture, "is_animated", False):
            raise InputError("it is an animation. Save it as a TIFF stack or as a video")
        shape: tuple[int, ...] = (picture.height, picture.width)
        mode, palette = picture.mode, picture.palette
        samples = 3 if mode == "CMYK" else len(picture.getbands())
        deep_samples = _DEEP_SAMPLES.get(str(picture.tile[0].args)) if picture.tile else None
        across, down = map(float, picture.info.get("dpi", (0, 0)))
        # PNG's own getexif decodes the pixels.
        orientation = Image.Image.getexif(picture).get(ExifTags.Base.Orientation, 1)
    pixels: Sliceable
    if deep_samples:
        pixels = DecodedWhole(partial(_decode_deep_png, path), (*shape, deep_samples), np.uint16)
    else:
        dtype = {"1": "bool", "I;16": "uint16"}.get(mode, "uint8")
        shape += (samples,) if samples > 1 else ()
        pixels = DecodedWhole(partial(_decode, path), shape, dtype)
    if mode == "P" and palette is not None:
        swatch = Image.new("P", (1, 1))
        swatch.putpalette(palette.palette, palette.rawmode or palette.mode)
        pixels, _ = apply_palette(pixels, np.array(swatch.getpalette(), np.uint8).reshape(-1, 3))
    spacing = spacing_from_density("inch", down, across)
    return StoredImage(pixels, "YXS"[: len(pixels.shape)], spacing, orientation)


def _open(path: Path) -> ImageFile.ImageFile:
    with path.open("rb") as file:
        return _OPENERS[file.read(2)](path)


def _decode(path: Path) -> Array:
    with _open(path) as picture:
        return np.asarray(picture.convert("RGB") if picture.mode == "CMYK" else picture)


def _decode_deep_png(path: Path) -> Array:
    """Pillow would cut these to 8 bits."""
    import imagecodecs

    with _open(path) as picture:
        samples = _DEEP_SAMPLES[str(picture.tile[0].args)]
    # A transparent color comes back as one more sample.
    return np.asarray(imagecodecs.png_decode(path.read_bytes()))[..., :samples]
