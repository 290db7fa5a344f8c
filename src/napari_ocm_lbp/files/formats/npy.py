"""NumPy's .npy. Its bytes are only ever read as numbers, never unpickled."""

from pathlib import Path
from typing import IO, Any

import numpy as np

from napari_ocm_lbp.files.formats.raw import RawArray
from napari_ocm_lbp.files.formats.stored import Stored, unlabelled
from napari_ocm_lbp.files.lazy import View


def read(path: Path, dataset: str | None) -> Stored:
    with path.open("rb") as file:
        shape, is_fortran, dtype = read_header(file)
        offset = file.tell()
    if is_fortran:
        transposed = RawArray(path, offset, shape[::-1], dtype)
        return unlabelled(View(transposed, {}, range(len(shape))[::-1]))
    return unlabelled(RawArray(path, offset, shape, dtype))


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether it is in Fortran order, and the type."""
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)
