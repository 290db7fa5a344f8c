"""Read an annotation in any of its formats, which its content tells."""

import zipfile
from pathlib import Path
from typing import Literal

import numpy as np

from napari_ocm_lbp.arrays import Shape
from napari_ocm_lbp.errors import InputError, reading_from
from napari_ocm_lbp.files import labkit
from napari_ocm_lbp.files.annotation import Annotation, Mask, Region, region_classes, zip_members
from napari_ocm_lbp.files.foreign_formats import foreign_annotation
from napari_ocm_lbp.files.geojson import geojson_version, read_geojson
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.imported_masks import (
    Legend,
    LegendEntry,
    count_codes,
    imported_mask,
    legend_in,
)
from napari_ocm_lbp.files.label_stacks import open_label_stack
from napari_ocm_lbp.files.mask_pixels import read_mask_pixels
from napari_ocm_lbp.files.masks import MaskHeader, named_mask, read_mask_header
from napari_ocm_lbp.files.opening import is_image_file, read_head


def read_annotation(
    path: Path,
    shape: Shape | None = None,
    legend: Legend = (),
    *,
    area: bool = False,
    plane: int | None = None,
    stack: Image | None = None,
    for_plane: bool = False,
) -> Annotation:
    """Read a mask, label stack, GeoJSON or ImageJ ROI file that belongs to an image of ``shape``.

    ``legend`` names the values of a mask from another program; with ``area`` it need not name
    them all. ``plane`` picks from what was drawn on ``stack``, the image with all its planes.
    ``for_plane`` is as for ``read_geojson``.
    """
    if (regions := _read_regions(path, plane, stack, for_plane)) is not None:
        return regions
    labels = open_label_stack(path, stack)
    pixels = labels.plane_for(plane, stack) if labels else read_mask_pixels(path)
    if header := _header(path):
        return named_mask(path, pixels.values, header, shape)
    counts = labels.counts if labels else count_codes(path, [pixels])
    mask = imported_mask(path, pixels, counts, shape, legend, area=area)
    if labels and not pixels.values.any():
        # Nobody has looked at this plane, so it is not the class that has the value 0.
        return Mask(np.zeros_like(mask.labels), mask.classes, mask.scale)
    return mask


def is_mask(path: Path) -> bool:
    """Whether a file marks pixels, and not outlines. False if it cannot be read."""
    try:
        return _kind(path) == "mask"
    except InputError:
        return False


def own_version(path: Path) -> int | None:
    """The format version of an annotation that we wrote; None for another program's."""
    if _kind(path) == "geojson":
        return geojson_version(path)
    header = read_mask_header(path)
    return header.version if header else None


def named_classes(path: Path) -> tuple[str, ...] | None:
    """The classes that a file names and uses; None for a mask without names. Decodes no pixel."""
    if (regions := _read_regions(path)) is not None:
        return region_classes(regions)
    header = _header(path)
    return header.used if header else None


def imported_mask_legend(path: Path, legend: Legend) -> tuple[LegendEntry, ...]:
    """The classes in a mask without names, with made-up names for those that ``legend`` lacks."""
    if labels := open_label_stack(path):
        return legend_in(path, labels.plane(0), labels.counts, legend)
    pixels = read_mask_pixels(path)
    return legend_in(path, pixels, count_codes(path, [pixels]), legend)


def annotated_planes(path: Path, stack: Image | None = None) -> tuple[int, ...] | None:
    """The planes of ``stack`` that a file marks; None if it marks whichever it is given for."""
    if (regions := _read_regions(path, None, stack)) is not None:
        planes = [region.plane for region in regions if region.plane is not None]
        return tuple(sorted(set(planes))) if len(planes) == len(regions) else None
    labels = open_label_stack(path, stack)
    return labels.marked_planes if labels and labels.image.axes else None


def _head(path: Path) -> bytes:
    with reading_from(path):
        return read_head(path)


def _header(path: Path) -> MaskHeader | None:
    """The names of a mask's values, if it is ours or Labkit's."""
    if labkit.is_labeling(_head(path)) and (labels := open_label_stack(path)):
        return labels.header
    with reading_from(path):
        header = labkit.header_beside(path)
    return header or read_mask_header(path)


def _read_regions(
    path: Path, plane: int | None = None, stack: Image | None = None, for_plane: bool = False
) -> tuple[Region, ...] | None:
    """None for a mask."""
    match _kind(path):
        case "geojson":
            return read_geojson(path, plane, stack, for_plane=for_plane)
        case "rois":
            from napari_ocm_lbp.files.imagej_rois import read_rois

            return read_rois(path, plane, stack)
    return None


def _kind(path: Path) -> Literal["mask", "geojson", "rois"]:
    head = _head(path)
    if labkit.is_labeling(head):
        return "mask"
    if head.startswith(b"Iout"):
        return "rois"
    # JSON may begin with a byte-order mark, and be UTF-16.
    if head.lstrip(b"\xef\xbb\xbf\xfe\xff\0 \t\r\n").startswith((b"{", b"[")):
        return "geojson"
    if head.startswith(b"PK"):
        with reading_from(path), zipfile.ZipFile(path) as archive:
            if zip_members(archive, (".roi",)):
                return "rois"
            if zip_members(archive, (".geojson", ".json")):
                return "geojson"
    if is_image_file(path):
        return "mask"
    if head.startswith(b"\x1f\x8b"):
        return "geojson"
    raise InputError(f"{path}: {foreign_annotation(path, head)}.")
