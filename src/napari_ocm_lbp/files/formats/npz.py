"""NumPy's .npz, a zip of named arrays."""

from functools import partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.files.formats.npy import read_header
from napari_ocm_lbp.files.formats.stored import DecodedWhole, Stored, could_be_image, unlabelled


def datasets(path: Path) -> list[str]:
    return list(_headers(path))


def read(path: Path, dataset: str) -> Stored:
    return unlabelled(DecodedWhole(partial(_decode, path, dataset), *_headers(path)[dataset]))


def _headers(path: Path) -> dict[str, tuple[tuple[int, ...], np.dtype[Any]]]:
    headers = {}
    with ZipFile(path) as archive:
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as file:
                    shape, _, dtype = read_header(file)
                if could_be_image(shape) and dtype.kind in "buifc":
                    headers[member.removesuffix(".npy")] = shape, dtype
    return headers


def _decode(path: Path, dataset: str) -> Array:
    with np.load(path, allow_pickle=False) as archive:
        return np.asarray(archive[dataset])
