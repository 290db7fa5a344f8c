"""NumPy's .npy, and .npz, which is a zip of them. Nothing is ever unpickled."""

from functools import partial
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.files.formats.raw import RawArray
from napari_ocm_lbp.files.formats.stored import (
    DecodedWhole,
    StoredImage,
    could_be_image,
    with_guessed_axes,
)
from napari_ocm_lbp.files.lazy import Subarray


def datasets(path: Path) -> list[str] | None:
    with path.open("rb") as file:
        is_archive = file.read(2) == b"PK"
    return list(_members(path)) if is_archive else None


def read(path: Path, dataset: str | None) -> StoredImage:
    if dataset is not None:
        return with_guessed_axes(
            DecodedWhole(partial(_decode, path, dataset), *_members(path)[dataset])
        )
    with path.open("rb") as file:
        shape, is_fortran, dtype = _header(file)
        offset = file.tell()
    if is_fortran:
        transposed = RawArray(path, offset, shape[::-1], dtype)
        return with_guessed_axes(Subarray(transposed, {}, range(len(shape))[::-1]))
    return with_guessed_axes(RawArray(path, offset, shape, dtype))


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether it is in Fortran order, and the type."""
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


def _members(path: Path) -> dict[str, tuple[tuple[int, ...], np.dtype[Any]]]:
    """The shape and type of each array in an archive that could be an image."""
    members = {}
    with ZipFile(path) as archive:
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as file:
                    shape, _, dtype = _header(file)
                if could_be_image(shape) and dtype.kind in "buifc":
                    members[member.removesuffix(".npy")] = shape, dtype
    return members


def _decode(path: Path, dataset: str) -> Array:
    with np.load(path, allow_pickle=False) as archive:
        return np.asarray(archive[dataset])
