"""NRRD, as stored: not turned to anatomical axes."""

import io
import math
from collections import OrderedDict
from functools import partial
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from napari_ocm_lbp.arrays import Array, Sliceable
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.formats.raw import RawArray
from napari_ocm_lbp.files.formats.stored import DecodedWhole, StoredImage
from napari_ocm_lbp.files.pixel_size import known_spacing, micrometers

_COLOR_KINDS = ("rgb-color", "rgba-color", "3-color", "4-color")
_SPATIAL_KINDS = ("domain", "space", "???", "none")
_SKIPS = {"line skip", "lineskip", "byte skip", "byteskip"}


def read(path: Path, dataset: str | None) -> StoredImage:
    with path.open("rb") as file:
        header = nrrd.read_header(iter(file.readline, b""))
        offset = file.tell()
    data_path = path
    if name := header.get("data file", header.get("datafile")):
        data_path, offset = path.parent / name, 0
        if data_path.parent != path.parent or not data_path.is_file():
            raise InputError(f"its pixels must be in one file beside it, but it names {name!r}")
    # The header lists the fastest axis first.
    shape, dtype, axes = tuple(header["sizes"][::-1]), _dtype(header), _axes(header)
    pixels: Sliceable
    if header["encoding"] == "raw" and not _SKIPS & header.keys():
        pixels = RawArray(data_path, offset, shape, dtype)
    else:
        pixels = DecodedWhole(partial(_decode, path), shape, dtype)
    sizes = {letter: _step(header, axis) for axis, letter in enumerate(axes)}
    return StoredImage(
        pixels,
        axes[::-1],
        known_spacing(sizes.get("Y"), sizes.get("X")),
        z_step_um=sizes.get("Z"),
        files=tuple(dict.fromkeys((path, data_path))),
    )


def _dtype(header: Any) -> np.dtype[Any]:
    """pynrrd tells the type only with data, so it is given one made-up value."""
    one_value = OrderedDict(dimension=1, sizes=np.array([1]), encoding="raw", type=header["type"])
    one_value["endian"] = header.get("endian", "little")
    return np.asarray(nrrd.read_data(one_value, io.BytesIO(bytes(8)))).dtype


def _axes(header: Any) -> str:
    """A letter for each axis. The spatial ones are X, Y and Z in turn."""
    sizes = header["sizes"]
    kinds = [kind.lower() for kind in header.get("kinds", ["domain"] * len(sizes))]
    labels = header.get("labels", kinds)
    spatial, axes = iter("XYZT"), ""
    for axis, (kind, size) in enumerate(zip(kinds, sizes, strict=True)):
        # ITK writes the colors of a picture as a vector.
        if kind in _COLOR_KINDS or (kind, size, axis) == ("vector", 3, 0):
            axes += "S"
        elif "time" in (kind, labels[axis]):  # 3D Slicer only labels its time axis.
            axes += "T"
        elif kind in _SPATIAL_KINDS and not np.isnan(_direction(header, axis)).any():
            axes += next(spatial, "Q")
        else:
            axes += "Q" if "C" in axes else "C"
    return axes


def _direction(header: Any, axis: int) -> Array:
    """The step in space along an axis: empty if none is given, and NaN if it is not spatial."""
    if "space directions" not in header:
        return np.empty(0)
    return np.asarray(header["space directions"][axis], float)


def _step(header: Any, axis: int) -> float | None:
    """A size without a unit is unknown, as the specification has no default."""
    if "space directions" in header:
        pairs = zip(_direction(header, axis).ravel(), header.get("space units", ()), strict=False)
        parts = [micrometers(abs(part), unit) for part, unit in pairs if part]
        return math.hypot(*filter(None, parts)) if parts and all(parts) else None
    if "spacings" in header and "units" in header:
        return micrometers(abs(header["spacings"][axis]), header["units"][axis])
    return None


def _decode(path: Path) -> Array:
    return np.asarray(nrrd.read(str(path), index_order="C")[0])
