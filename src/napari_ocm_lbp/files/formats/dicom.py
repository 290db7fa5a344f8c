"""DICOM images and multi-frame clips, as stored values: no rescale and no window."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import iter_pixels, pixel_dtype
from pydicom.uid import DeflatedExplicitVRLittleEndian

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.formats.frames import SequentialFrames
from napari_ocm_lbp.files.formats.raw import open_unheld
from napari_ocm_lbp.files.formats.stored import StoredImage, apply_palette, invert
from napari_ocm_lbp.files.formats.units import Spacing, spacing_in
from napari_ocm_lbp.files.lazy import LazyArray, Pointwise

NEAR_FRAMES = 4
"""Decoding so many frames on the way is cheaper than finding one in the file again."""


def read(path: Path, dataset: str | None) -> StoredImage:
    header = pydicom.dcmread(path, stop_before_pixels=True)
    if "Rows" not in header:
        raise InputError("it is cut off, or holds no image")
    pixels: LazyArray = _Clip(path, header)
    is_cine = _frame_rate(header) or header.get("Modality") in ("ES", "US", "XA", "RF")
    axes = ("TYXS" if is_cine else "ZYXS")[: pixels.ndim]
    if header.PhotometricInterpretation == "MONOCHROME1":
        pixels = Pointwise(pixels, partial(invert, bits=header.BitsStored))
    elif header.PhotometricInterpretation == "PALETTE COLOR":
        indices = np.arange(2**header.BitsStored).astype(pixels.dtype)
        pixels, color_axis = apply_palette(pixels, apply_color_lut(indices, header)[:, :3])
        axes += color_axis
    return StoredImage(pixels, axes, _spacing(header), frame_rate=_frame_rate(header))


def _spacing(header: Any) -> Spacing:
    shared = header.get("SharedFunctionalGroupsSequence") or [{}]
    measures = shared[0].get("PixelMeasuresSequence") or [{}]
    sides = (
        header.get("PixelSpacing")
        or measures[0].get("PixelSpacing")
        or header.get("ImagerPixelSpacing")
    )
    # Programs that know no size write 1 mm.
    return spacing_in("mm", *map(float, sides)) if sides and list(sides) != [1, 1] else None


def _frame_rate(header: Any) -> float | None:
    intervals = np.ravel(header.get("FrameTimeVector") or [])[1:]
    if milliseconds := float(
        header.get("FrameTime") or (intervals.mean() if intervals.size else 0)
    ):
        return 1000 / milliseconds
    return float(header.get("CineRate") or header.get("RecommendedDisplayFrameRate") or 0) or None


class _Clip(SequentialFrames):
    def __init__(self, path: Path, header: Any) -> None:
        shape = (int(header.get("NumberOfFrames") or 1), header.Rows, header.Columns)
        samples = header.SamplesPerPixel
        super().__init__((*shape, samples) if samples > 1 else shape, pixel_dtype(header))
        syntax = header.file_meta.TransferSyntaxUID
        self._path, self._is_deflated = path, syntax == DeflatedExplicitVRLittleEndian

    def start_for(self, index: int) -> int:
        return max(0, index - NEAR_FRAMES)

    def decode_towards(self, index: int) -> Iterator[tuple[int, Any]]:
        source = pydicom.dcmread(self._path) if self._is_deflated else open_unheld(self._path)
        start = index if self.start_for(index) else 0
        # Given indices, pydicom searches a compressed file anew for each frame.
        indices = range(start, self.shape[0]) if start else None
        return enumerate(iter_pixels(source, indices=indices), start)

    def to_array(self, frame: Any) -> Array:
        return np.asarray(frame)
