"""MATLAB files up to version 7. Version 7.3 is HDF5."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy.io import loadmat, whosmat

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.formats.stored import (
    DecodedWhole,
    StoredImage,
    could_be_image,
    with_guessed_axes,
)

_TYPES = {"double": "float64", "single": "float32", "logical": "bool"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def datasets(path: Path) -> list[str]:
    return list(_variables(path))


def read(path: Path, dataset: str) -> StoredImage:
    shape, dtype = _variables(path)[dataset]
    pixels = DecodedWhole(partial(_decode, path, dataset, dtype), shape, dtype)
    return with_guessed_axes(pixels, is_matlab=True)


def _variables(path: Path) -> dict[str, tuple[tuple[int, ...], str]]:
    with path.open("rb") as file:
        listed = whosmat(file)
    return {
        name: (shape, _TYPES[kind])
        for name, shape, kind in listed
        if kind in _TYPES and could_be_image(shape)
    }


def _decode(path: Path, dataset: str, dtype: str) -> Array:
    with path.open("rb") as file:
        # With mat_dtype=True, an imaginary part would be dropped.
        values = loadmat(file, variable_names=[dataset])[dataset]
    if np.iscomplexobj(values):
        raise InputError(f"{dataset} holds complex numbers; save their magnitude")
    return np.asarray(values, dtype)
