"""HDF5, which MATLAB 7.3 files are too. Nothing that points to another file is followed."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.files.formats.raw import RawArray
from napari_ocm_lbp.files.formats.stored import (
    StoredImage,
    check_decoded_size,
    could_be_image,
    with_guessed_axes,
)
from napari_ocm_lbp.files.formats.units import spacing_in
from napari_ocm_lbp.files.lazy import Box, LazyArray, Subarray, slices


def datasets(path: Path) -> list[str]:
    names = []

    def note(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and _is_image(node) and not name.startswith("#"):
            names.append(name)

    with _open(path) as file:
        file.visititems(note)  # Follows hard links only.
    return names


def read(path: Path, dataset: str) -> StoredImage:
    with _open(path) as file:
        node = file[dataset]
        pixels: LazyArray
        if (offset := node.id.get_offset()) is not None and node.id.get_storage_size():
            pixels = RawArray(path, offset, node.shape, node.dtype)
        else:
            check_decoded_size(node.chunks or (), node.dtype)
            pixels = _Chunked(path, node)
        if "MATLAB_class" in node.attrs:
            return with_guessed_axes(Subarray(pixels, {}, range(node.ndim)[::-1]), is_matlab=True)
        stored = with_guessed_axes(pixels)
        if "axistags" in node.attrs:  # From ilastik.
            axes = "".join(axis["key"] for axis in json.loads(node.attrs["axistags"])["axes"])
            is_color = axes.endswith("c") and pixels.shape[-1] == 3 and pixels.dtype == np.uint8
            stored = replace(stored, axes=axes.upper().replace("C", "S" if is_color else "C"))
        if len(sides := np.ravel(node.attrs.get("element_size_um", ()))) >= 2:  # From Fiji.
            stored = replace(stored, spacing_um=spacing_in("um", *map(float, sides[-2:])))
        return stored


def _open(path: Path) -> Any:
    return h5py.File(path, "r")


def _is_image(node: Any) -> bool:
    return (
        could_be_image(node.shape or ())
        and node.dtype.kind in "buifc"
        and node.attrs.get("MATLAB_class") != b"char"
        and "MATLAB_empty" not in node.attrs
        and not node.is_virtual
        and not node.external
    )


class _Chunked(LazyArray):
    def __init__(self, path: Path, node: Any) -> None:
        super().__init__(node.shape, node.dtype)
        self._path, self._name = path, node.name

    def read(self, box: Box) -> Array:
        with _open(self._path) as file:
            return np.asarray(file[self._name][slices(box)])
