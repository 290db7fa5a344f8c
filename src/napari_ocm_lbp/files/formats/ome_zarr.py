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
    with_named_axes,
)
from napari_ocm_lbp.files.pixel_size import known_spacing, micrometers

_LETTERS = {"time": "T", "channel": "C", "space": "Z"}


def datasets(path: Path) -> list[str] | None:
    root = zarr.open(path, mode="r")
    return None if _is_image(root) else sorted(_images_under(root))


def read(path: Path, dataset: str | None) -> StoredImage:
    node = zarr.open(path, mode="r", path=dataset)
    stored = _plain(node) if isinstance(node, zarr.Array) else _multiscale(node)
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


def _plain(array: Any) -> StoredImage:
    # Zarr 3 can name its axes, and xarray does so in Zarr 2.
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    return with_named_axes(_checked(array), [str(name) for name in names or ()])


def _multiscale(group: Any) -> StoredImage:
    scales = _ome(group)["multiscales"][0]
    full, *levels = (_checked(group[level["path"]]) for level in scales["datasets"])
    transforms = scales["datasets"][0].get("coordinateTransformations", [])
    if systems := scales.get("coordinateSystems"):
        # From version 0.6, the axes are those of the system that the arrays are mapped to.
        output = transforms[0]["output"]
        name = output["name"] if isinstance(output, dict) else output
        listed = next(system["axes"] for system in systems if system["name"] == name)
        transforms = transforms[0].get("transformations", transforms)
    else:
        # Before version 0.4, axes were bare names or implied.
        listed = scales.get("axes", "tczyx"[-full.ndim :])
        transforms = [*transforms, *scales.get("coordinateTransformations", [])]
    axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in listed]
    letters, steps = _letters(axes), np.ones(len(axes))
    for transform in transforms:
        steps *= transform.get("scale", 1)
    sizes = {
        letter: micrometers(step, axis.get("unit") or "")
        for letter, step, axis in zip(letters, steps, axes, strict=True)
    }
    channels = _ome(group).get("omero", {}).get("channels", [])
    return StoredImage(
        full,
        letters,
        known_spacing(sizes["Y"], sizes["X"]),
        z_step_um=sizes.get("Z"),
        channel_names=tuple(channel.get("label", "") for channel in channels),
        levels=tuple(levels),
    )


def _letters(axes: list[dict[str, str]]) -> str:
    """Spatial axes may have any names and order. If not x and y, they are z, y and x in turn."""
    names = [axis["name"].upper() for axis in axes]
    if not {"X", "Y"} <= set(names):
        names[-2:] = "Y", "X"
    letters = ""
    for name, axis in zip(names, axes, strict=True):
        by_type = _LETTERS.get(axis.get("type", ""), "Q")
        letters += name if name in ("T", "C", "Z", "Y", "X") else by_type
    return letters
