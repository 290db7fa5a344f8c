"""Files with a mask for each plane of a stack, as napari, Fiji and Labkit save them."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from napari_ocm_lbp import progress
from napari_ocm_lbp.errors import InputError, reading_from
from napari_ocm_lbp.files import labkit
from napari_ocm_lbp.files.fingerprint import Origin
from napari_ocm_lbp.files.formats.stored import check_decoded_size, invert
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.imported_masks import count_codes
from napari_ocm_lbp.files.lazy import Pointwise
from napari_ocm_lbp.files.mask_pixels import (
    MaskPixels,
    is_only_shown_inverted,
    open_mask_file,
    signature,
)
from napari_ocm_lbp.files.masks import MaskHeader
from napari_ocm_lbp.files.opening import read_head
from napari_ocm_lbp.properties import cached_property


@dataclass(frozen=True, eq=False)
class LabelStack:
    """The stored numbers of each plane. A Labkit labeling is one even if it has a single plane."""

    path: Path
    image: Image
    header: MaskHeader | None = None
    """The names of the values, if they came with the pixels."""

    def plane(self, number: int) -> MaskPixels:
        return MaskPixels(np.asarray(self.image.narrow(plane=number).pixels[...]))

    def plane_for(self, number: int | None, stack: Image | None) -> MaskPixels:
        """The plane that belongs to a plane of ``stack``."""
        count = self.image.plane_count
        if stack is not None and stack.plane_count != count:
            raise InputError(
                f"{self.path}: the mask has {count} planes and its image {stack.plane_count}. "
                "They must have as many."
            )
        if number is None and count > 1:
            raise InputError(f"{self.path}: the mask has {count} planes, where one is needed.")
        return self.plane(number or 0)

    @cached_property
    def marked_planes(self) -> tuple[int, ...]:
        """Those that are not blank."""
        numbers = progress.track(range(self.image.plane_count), "Reading the label stack")
        return tuple(number for number in numbers if self.plane(number).values.any())

    @cached_property
    def counts(self) -> Counter[int]:
        """Of each value in the marked planes, and of 0, which fills the others."""
        counts = count_codes(self.path, map(self.plane, self.marked_planes))
        counts.setdefault(0, 0)
        return counts


def open_label_stack(path: Path, stack: Image | None = None) -> LabelStack | None:
    """None for a mask of one plane. It is resliced as ``stack`` is, the image that it annotates."""
    with reading_from(path):
        if signature(path) in ("png", "jpeg", "bmp"):
            return None
        content = Origin.of([path]).fingerprint()
    return _open(path.absolute(), stack.resliced if stack else None, content)


@lru_cache(maxsize=4)
def _open(path: Path, side: str | None, _content: str | None) -> LabelStack | None:
    """Remembered, as a stack is asked for plane by plane."""
    with reading_from(path):
        if labkit.is_labeling(read_head(path)):
            image, header = labkit.read_labeling(path)
            return LabelStack(path, image.reslice(side), header)
    image = open_mask_file(path)
    with reading_from(path):
        if signature(path) == "tiff":
            image = _as_stored(path, image)
        if not image.axes:
            return None
        check_decoded_size(image.pixels.shape[len(image.axes) :], image.pixels.dtype)
    # Programs call the planes of a label stack slices, frames or channels.
    image = replace(image, axes="Z" * len(image.axes), levels=())
    return LabelStack(path, image.reslice(side))


def _as_stored(path: Path, image: Image) -> Image:
    """Undo what makes a picture of a TIFF's numbers."""
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        if is_only_shown_inverted(page):
            stored = Pointwise(image.pixels, partial(invert, bits=page.bitspersample))
            return replace(image, pixels=stored)
    return image
