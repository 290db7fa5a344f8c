"""OME-Zarr, and plain Zarr arrays and groups."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.formats.stored import (
    StoredImage,
    check_decoded_size,
    could_be_image,
    with_guessed_axes,
)
from napari_ocm_lbp.files.formats.units import Spacing, spacing_per_axis

_LETTERS = {"time": "T", "channel": "C"}


def datasets(path: Path) -> list[str] | None:
    root = zarr.open(path, mode="r")
    return None if _is_image(root) else sorted(_images_under(root))


def read(path: Path, dataset: str | None) -> StoredImage:
    node = zarr.open(path, mode="r", path=dataset)
    stored = (
        with_guessed_axes(_checked(node)) if isinstance(node, zarr.Array) else _multiscale(node)
    )
    files = sorted(file for file in (path / node.path).rglob("*") if file.is_file())
    return replace(stored, files=tuple(files))


def _ome(group: Any) -> Any:
    return group.attrs.get("ome", group.attrs)


def _is_image(node: Any) -> bool:
    return isinstance(node, zarr.Array) or "multiscales" in _ome(node)


def _images_under(group: Any) -> list[str]:
    names = [array.path for _, array in group.arrays() if could_be_image(array.shape)]
    for _, child in group.groups():
        names += [child.path] if _is_image(child) else _images_under(child)
    return names


def _checked(array: Any) -> Any:
    described = array.metadata.to_dict()
    codecs = [described.get(key) for key in ("filters", "compressor", "codecs")]
    if re.search("pickle", repr(codecs), re.IGNORECASE):
        raise InputError("its chunks are pickles, which could run code")
    check_decoded_size(array.chunks, array.dtype)
    return array


def _multiscale(group: Any) -> StoredImage:
    scales = _ome(group)["multiscales"][0]
    full, *levels = (_checked(group[level["path"]]) for level in scales["datasets"])
    # Before version 0.4, axes were bare names or implied.
    listed = scales.get("axes", "tczyx"[-full.ndim :])
    axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in listed]
    letters = "".join(_LETTERS.get(axis.get("type", ""), axis["name"][0].upper()) for axis in axes)
    channels = _ome(group).get("omero", {}).get("channels", [])
    return StoredImage(
        full,
        letters[:-2].replace("S", "Q") + "YX",
        _spacing(scales, axes),
        channel_names=tuple(channel.get("label", "") for channel in channels),
        levels=tuple(levels),
    )


def _spacing(scales: Any, axes: list[dict[str, str]]) -> Spacing:
    sides = np.ones(2)
    for holder in (scales["datasets"][0], scales):
        for transform in holder.get("coordinateTransformations", []):
            sides *= transform.get("scale", [1, 1])[-2:]
    return spacing_per_axis(*zip(sides, (axis.get("unit", "") for axis in axes[-2:]), strict=True))
