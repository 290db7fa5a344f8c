"""TIFF: plain, BigTIFF, OME, ImageJ and slides; striped or tiled; stacks and pyramids."""

import logging
import math
import re
import struct
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from napari_ocm_lbp import limits
from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.formats.raw import CUT_OFF, RawArray
from napari_ocm_lbp.files.formats.stored import (
    SLICES_OR_COLOR,
    StoredImage,
    apply_palette,
    invert,
)
from napari_ocm_lbp.files.formats.tiff_pages import TiffPages, open_tiff
from napari_ocm_lbp.files.lazy import (
    Box,
    LazyArray,
    Pointwise,
    Subarray,
    slices,
)
from napari_ocm_lbp.files.pixel_size import (
    Spacing,
    known_spacing,
    micrometers,
    spacing_from_density,
)

# Without a handler, tifffile prints its own lines before our one.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.JPEG2000, COMPRESSION.APERIO_JP2000_YCBC)
_PREVIEW = re.compile(r"(thumbnail|label|macro|overview|map)( image)?", re.IGNORECASE)
"""The names of what slide scanners save beside the slide."""
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)


def datasets(path: Path) -> list[str]:
    with open_tiff(path) as tiff:
        return list(_choices(tiff))


def read(path: Path, dataset: str | None) -> StoredImage:
    with open_tiff(path) as tiff:
        choices = _choices(tiff)
        number, samples = choices[dataset] if dataset else next(iter(choices.values()))
        series = tiff.series[number]
        key = series.keyframe
        limits.check(key.imagelength * key.imagewidth, limits.PIXELS, "pixels")
        stored = [_stored(path, (number, at), level) for at, level in enumerate(series.levels)]
        # In these files a palette is only the color in which a channel is displayed.
        is_measured = tiff.is_ome or tiff.is_imagej
        shown = [_as_shown(pixels, axes, key, is_measured) for pixels, axes in stored]
        shown = [(pixels, axes.replace("S", samples)) for pixels, axes in shown]
        ome = _ome_pixels(tiff, number)
        channels = [] if ome is None else ome.findall("{*}Channel")
        spacing, z_step = _voxel_size(tiff, key, ome)
        return StoredImage(
            *shown[0],
            spacing_um=spacing,
            z_step_um=z_step,
            orientation=int(key.tags.valueof("Orientation", 1)),
            channel_names=tuple(channel.get("Name", "") for channel in channels),
            levels=tuple(pixels for pixels, axes in shown[1:] if axes == shown[0][1]),
            files=tuple(dict.fromkeys((path, *getattr(stored[0][0], "files", ())))),
        )


def _choices(tiff: Any) -> dict[str, tuple[int, str]]:
    """For each dataset, the number of its series, and the axis that its samples stand for."""
    named, choices = _series(tiff), {}
    for name, number in named.items():
        if samples := _sample_axis(tiff.series[number]):
            choices[name] = number, samples
        else:
            for reading, letter in zip(SLICES_OR_COLOR, "ZS", strict=True):
                choices[f"{name} as {reading}" if len(named) > 1 else reading] = number, letter
    return choices


def _sample_axis(series: Any) -> str | None:
    """S if the samples of a page are colors, Z or T if they are planes, and None if it is open.

    tifffile, through which napari saves, stores an array of three or four slices as RGB, even if
    it is told their axis.
    """
    key = series.keyframe
    if key.photometric != PHOTOMETRIC.RGB or series.kind in ("ome", "imagej"):
        return "S"
    is_planar = key.shaped[0] > 1
    if series.kind == "shaped" and '"axes"' in key.shaped_description:
        letter = series.axes[-3 if is_planar else -1].upper()
        return {"T": "T", "Z": "Z", "I": "Z", "Q": "Z"}.get(letter, "S")
    return None if is_planar and key.software.startswith("tifffile") else "S"


def _series(tiff: Any) -> dict[str, int]:
    """The number of each image in the file by its name, previews left out."""
    if not tiff.series or _lacks_pages(tiff):
        raise InputError(CUT_OFF)
    numbers = [at for at, series in enumerate(tiff.series) if not _is_preview(series)] or [0]
    names = [tiff.series[at].name or str(at) for at in numbers]
    if len(set(names)) < len(names):
        names = list(map(str, numbers))
    return dict(zip(names, numbers, strict=True))


def _is_preview(series: Any) -> bool:
    # In tifffile's own files, the names are the user's, and "label" may well be a mask.
    is_named_so = series.kind != "shaped" and _PREVIEW.fullmatch(series.name or "")
    return bool(series.keyframe.is_reduced or is_named_so)


def _lacks_pages(tiff: Any) -> bool:
    """Whether the list of pages breaks off, which tifffile takes for a shorter stack."""
    if tiff.series[0].dataoffset is not None and tiff.series[0].kind not in ("generic", "uniform"):
        return False
    if (tiff.imagej_metadata or {}).get("images", 1) > len(tiff.pages):
        return True
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    (following,) = struct.unpack(tiff.tiff.offsetformat, tiff.filehandle.read(tiff.tiff.offsetsize))
    return bool(following >= tiff.filehandle.size)


def _stored(path: Path, address: tuple[int, int], level: Any) -> tuple[LazyArray, str]:
    """The values as stored, with a letter for each axis."""
    key = level.keyframe
    outer, letters = _page_axes(level)
    axes = letters + ("SZYX-" if key.shaped[0] > 1 else "-ZYXS")
    if level.dataoffset is not None and not level.is_multifile:
        dtype = key.dtype.newbyteorder(level.parent.byteorder)
        return RawArray(
            Path(key.parent.filehandle.path), level.dataoffset, outer + key.shaped, dtype
        ), axes
    return TiffPages(path, address, level, outer), axes


def _page_axes(level: Any) -> tuple[tuple[int, ...], str]:
    """The sizes and letters of the axes that run over pages."""
    count = level.size // level.keyframe.size
    for ndim in range(len(level.shape) + 1):
        if math.prod(level.shape[:ndim]) == count:
            letters = level.axes[:ndim].upper()
            if not set(letters) & set("YXS"):
                return tuple(level.shape[:ndim]), letters
    return (count,), "Q"


def _as_shown(pixels: LazyArray, axes: str, key: Any, is_measured: bool) -> tuple[LazyArray, str]:
    """Apply the photometric interpretation."""
    kind, sample_axis = key.photometric, axes.index("S")
    if kind == PHOTOMETRIC.RGB or (kind == PHOTOMETRIC.YCBCR and key.compression in _JPEG):
        return pixels, axes
    if kind == PHOTOMETRIC.SEPARATED and key.samplesperpixel >= 4:
        return _FromCmyk(pixels, sample_axis), axes
    if kind == PHOTOMETRIC.MINISWHITE:
        pixels = Pointwise(pixels, partial(invert, bits=key.bitspersample))
    elif kind not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.PALETTE):
        raise InputError(f"colors stored as {PHOTOMETRIC(kind).name} are not supported")
    if key.extrasamples and key.extrasamples[-1] in _ALPHA:
        pixels = Subarray(pixels, {sample_axis: slice(-1)})
    axes = axes.replace("S", "Q" if "C" in axes else "C")
    if kind == PHOTOMETRIC.PALETTE and not is_measured:
        palette = key.colormap.T
        # Some programs write 8-bit colors where the standard asks for 16.
        palette = palette >> 8 if palette.max() > 255 else palette
        pixels, color_axis = apply_palette(pixels, palette.astype(np.uint8))
        axes += color_axis
    return pixels, axes


class _FromCmyk(LazyArray):
    """Inks as red, green and blue, without a color profile."""

    def __init__(self, inks: LazyArray, axis: int) -> None:
        super().__init__((*inks.shape[:axis], 3, *inks.shape[axis + 1 :]), inks.dtype)
        self._inks, self._axis = inks, axis

    def read(self, box: Box) -> Array:
        axis, full = self._axis, np.iinfo(self.dtype).max
        left = full - self._inks.read((*box[:axis], range(4), *box[axis + 1 :])).astype(float)
        colors, black = np.split(left, [3], axis)
        wanted = (*[slice(None)] * axis, *slices([box[axis]]))
        return np.asarray(np.rint(colors[wanted] * black / full), self.dtype)


def _ome_pixels(tiff: Any, number: int) -> ElementTree.Element | None:
    if tiff.series[number].kind != "ome":
        return None
    return ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image/{*}Pixels")[number]


def _voxel_size(
    tiff: Any, key: Any, ome: ElementTree.Element | None
) -> tuple[Spacing | None, float | None]:
    """The pixel size and the Z step, from the metadata of whichever program wrote the file."""
    depth = height = width = None
    if ome is not None:
        depth, height, width = (
            micrometers(float(ome.get(name, 0)), ome.get(f"{name}Unit", "um"))
            for name in ("PhysicalSizeZ", "PhysicalSizeY", "PhysicalSizeX")
        )
        height = height or width
    elif imagej := tiff.imagej_metadata:
        return _imagej_voxel_size(key, imagej)
    elif lsm := tiff.lsm_metadata:
        depth, height, width = (micrometers(lsm[f"VoxelSize{axis}"], "m") for axis in "ZYX")
    elif (stk := tiff.stk_metadata) and stk.get("SpatialCalibration"):
        unit = stk.get("CalibrationUnits", "")
        height, width = (micrometers(stk.get(f"{axis}Calibration"), unit) for axis in "YX")
        depth = micrometers(abs(stk["ZDistance"][0]), unit)
    elif tiff.is_svs and (size := re.search(r"\|\s*MPP\s*=\s*(\d*[.,]?\d+)", key.description)):
        height = width = micrometers(float(size[1].replace(",", ".")), "um")
    spacing = known_spacing(height, width)
    return spacing or spacing_from_density(_resolution_unit(key), *_resolution(key)), depth


def _imagej_voxel_size(key: Any, imagej: dict[str, Any]) -> tuple[Spacing | None, float | None]:
    """ImageJ has a unit for X, and one for Y or Z only where that differs."""
    unit = str(imagej.get("unit", ""))
    y_unit, z_unit = (str(imagej.get(name, unit)) for name in ("yunit", "zunit"))
    # It leaves out a step of 1, which is also its default. A unit for Z shows that 1 is meant.
    step = imagej.get("spacing", 1 if "zunit" in imagej else 0)
    z_step = micrometers(abs(float(step)), z_unit)
    down, across = _resolution(key)
    if y_unit != unit and down and across:
        return known_spacing(micrometers(1 / down, y_unit), micrometers(1 / across, unit)), z_step
    tag_unit = _resolution_unit(key)
    # Inches are only the tag's default, whereas centimeters were chosen.
    if unit and tag_unit in ("", "inch"):
        tag_unit = unit
    return spacing_from_density(tag_unit, down, across), z_step


def _resolution(key: Any) -> tuple[float, float]:
    """Pixels per unit, down and across; 0 where the tag is absent."""
    ratios = [key.tags.valueof(f"{axis}Resolution", (0, 1)) for axis in "YX"]
    down, across = (pixels / length if length else 0 for pixels, length in ratios)
    return down, across


def _resolution_unit(key: Any) -> str:
    units = {RESUNIT.INCH: "inch", RESUNIT.CENTIMETER: "cm", RESUNIT.MILLIMETER: "mm"}
    return {**units, RESUNIT.MICROMETER: "um"}.get(key.resolutionunit, "")
