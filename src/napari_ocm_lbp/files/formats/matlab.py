"""MATLAB files up to version 7. Version 7.3 is HDF5."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat, whosmat

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.formats.stored import (
    COMPLEX,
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
    """The shape and type of each array that could be an image, also within structs and cells."""
    with path.open("rb") as file:
        listed = whosmat(file)
    found = {}
    for name, shape, kind in listed:
        if kind in _TYPES:
            found[name] = shape, _TYPES[kind]
        elif kind in ("struct", "cell"):
            for inner, array in _arrays(name, _load(path, name)):
                found[inner] = array.shape, array.real.dtype.name
    return {name: found[name] for name in found if could_be_image(found[name][0])}


def _load(path: Path, variable: str) -> Any:
    with path.open("rb") as file:
        # With mat_dtype=True, an imaginary part would be dropped.
        return loadmat(file, variable_names=[variable])[variable]


def _arrays(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    """The arrays of numbers in a value, named as ``scan/field`` or, from 1, as ``scan/2``."""
    if not isinstance(value, np.ndarray):
        return
    if value.dtype.kind in "buifc":
        yield name, value
    elif value.dtype.kind in "OV":
        for number, item in enumerate(value.ravel(order="F"), 1):
            inner = f"{name}/{number}" if value.size > 1 else name
            if value.dtype.names is None:
                yield from _arrays(inner, item)
            for field in value.dtype.names or ():
                yield from _arrays(f"{inner}/{field}", item[field])


def _decode(path: Path, dataset: str, dtype: str) -> Array:
    variable = dataset.partition("/")[0]
    values = dict(_arrays(variable, _load(path, variable)))[dataset]
    if np.iscomplexobj(values):
        raise InputError(f"{dataset} {COMPLEX}")
    return np.asarray(values, dtype)
