"""HDF5, which MATLAB 7.3 files are too. Nothing that points to another file is followed."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.formats.raw import RawArray
from napari_ocm_lbp.files.formats.stored import (
    COMPLEX,
    StoredImage,
    check_decoded_size,
    could_be_image,
    with_guessed_axes,
    with_named_axes,
)
from napari_ocm_lbp.files.lazy import Box, LazyArray, Subarray, slices
from napari_ocm_lbp.files.pixel_size import known_spacing, micrometers


def datasets(path: Path) -> list[str]:
    """Arrays that we refuse are listed too, so that a lesser one does not open in their place."""
    names = []
    with _open(path) as file:

        def note(name: str, link: Any) -> None:
            if isinstance(link, h5py.ExternalLink) or (
                isinstance(link, h5py.HardLink) and _is_image(file[name])
            ):
                names.append(name)

        file.visititems_links(note)
    return [name for name in names if not name.startswith("#subsystem#")]


def read(path: Path, dataset: str) -> StoredImage:
    with _open(path) as file:
        is_link = isinstance(file.get(dataset, getlink=True), h5py.ExternalLink)
        if is_link or (node := file[dataset]).is_virtual or node.external:
            raise InputError(f"{dataset} points to another file. Open that file itself")
        if node.dtype.names:
            raise InputError(f"{dataset} {COMPLEX}")
        pixels: LazyArray
        if (offset := node.id.get_offset()) is not None and node.id.get_storage_size():
            pixels = RawArray(path, offset, node.shape, node.dtype)
        else:
            check_decoded_size(node.chunks or (), node.dtype)
            pixels = _Chunked(path, node)
        if "MATLAB_class" in node.attrs:
            return with_guessed_axes(Subarray(pixels, {}, range(node.ndim)[::-1]), is_matlab=True)
        names = [axis.label for axis in node.dims]
        if "axistags" in node.attrs:  # From ilastik.
            names = [axis["key"] for axis in json.loads(node.attrs["axistags"])["axes"]]
        stored = with_named_axes(pixels, names)
        # Fiji's HDF5 plugin writes the sides of a voxel as (z, y, x).
        sides = [
            micrometers(side, "um")
            for side in np.ravel(node.attrs.get("element_size_um", ())).tolist()
        ]
        depth, height, width = [None, None, None, *sides][-3:]
        return replace(stored, spacing_um=known_spacing(height, width), z_step_um=depth)


def _open(path: Path) -> Any:
    return h5py.File(path, "r")


def _is_image(node: Any) -> bool:
    return (
        isinstance(node, h5py.Dataset)
        and could_be_image(node.shape or ())
        and (node.dtype.kind in "buifc" or node.dtype.names == ("real", "imag"))
        and node.attrs.get("MATLAB_class") != b"char"
        and "MATLAB_empty" not in node.attrs
    )


class _Chunked(LazyArray):
    def __init__(self, path: Path, node: Any) -> None:
        super().__init__(node.shape, node.dtype)
        self._path, self._name = path, node.name

    def read(self, box: Box) -> Array:
        with _open(self._path) as file:
            return np.asarray(file[self._name][slices(box)])
