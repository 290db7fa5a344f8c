"""NIfTI-1 and NIfTI-2 in one file, as stored: not turned to anatomical axes, and not rescaled."""

import gzip
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header

from napari_ocm_lbp.arrays import Array, Sliceable
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.formats.raw import CUT_OFF, RawArray
from napari_ocm_lbp.files.formats.stored import DecodedWhole, StoredImage
from napari_ocm_lbp.files.pixel_size import known_spacing, micrometers


def read(path: Path, dataset: str | None) -> StoredImage:
    with path.open("rb") as file:
        is_gzipped = file.read(2) == b"\x1f\x8b"
    with gzip.open(path) if is_gzipped else path.open("rb") as file:
        start = file.read(Nifti2Header.sizeof_hdr)
    kind: Any = Nifti2Header if start[4:7] == b"n+2" else Nifti1Header
    header = kind(start[: kind.sizeof_hdr], check=False)
    # The first axis runs fastest: columns, rows, slices, times, and the parts of a vector.
    shape, dtype = header.get_data_shape()[::-1], header.get_data_dtype()
    axes = "XYZTCQQ"[: len(shape)][::-1]
    if dtype.names:
        shape, axes, dtype = (*shape, len(dtype.names)), axes + "S", np.dtype(np.uint8)
    # Some programs write an offset of 0. The pixels then follow the header and its 4 flag bytes.
    offset = max(header.get_data_offset(), kind.sizeof_hdr + 4)
    pixels: Sliceable
    if is_gzipped:
        pixels = DecodedWhole(partial(_decompress, path, offset, shape, dtype), shape, dtype)
    else:
        pixels = RawArray(path, offset, shape, dtype)
    width, height, depth = _voxel_size(header)
    return StoredImage(pixels, axes, known_spacing(height, width), z_step_um=depth)


def _voxel_size(header: Any) -> list[float | None]:
    # Through text, so that a 32-bit 0.0039 is 0.0039.
    sides = [abs(float(str(side))) for side in header["pixdim"][1:4]]
    unit = header.get_xyzt_units()[0]
    # Programs that know no size write 1 mm.
    return [None if (side, unit) == (1, "mm") else micrometers(side, unit) for side in sides]


def _decompress(path: Path, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    values = np.empty(shape, dtype)
    with gzip.open(path) as file:
        file.seek(offset)
        for part in values:
            if file.readinto(part.view(np.uint8).data) < part.nbytes:
                raise InputError(CUT_OFF)
    return values
