"""Regions from an ImageJ ``.roi`` file or ``RoiSet.zip``."""

import re
import zipfile
from functools import reduce
from operator import xor
from pathlib import Path

import shapely
from roifile import ROI_TYPE, ImagejRoi
from shapely import affinity
from shapely.geometry.base import BaseGeometry

from napari_ocm_lbp import limits
from napari_ocm_lbp.errors import InputError, reading_from
from napari_ocm_lbp.files.annotation import Area, Region, area_of

_OUTLINES = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
_AUTOMATIC_NAME = re.compile(r"\d{4,}(-\d{4,}){1,2}(-\d+)?")


def read_rois(path: Path, plane: int | None = None) -> tuple[Region, ...]:
    """The areas in a file, whose names are their classes; points and lines are passed over.

    With ``plane``, those that were drawn on another slice of the stack are left out.
    """
    with reading_from(path):
        areas = [
            (roi.name.strip(), area)
            for roi in _read(path)
            if (plane is None or _plane(roi) in (None, plane)) and (area := _area(roi))
        ]
    names = {name for name, _ in areas}
    return tuple(Region(area, _label(name, names), name=name or None) for name, area in areas)


def _read(path: Path) -> list[ImagejRoi]:
    limits.check(path.stat().st_size, limits.REGION_FILE_BYTES, "bytes")
    if path.suffix.lower() == ".roi":
        return [ImagejRoi.frombytes(path.read_bytes())]
    with zipfile.ZipFile(path) as archive:
        # A zip made on a Mac has a hidden twin of each file.
        members = [
            m for m in archive.infolist() if re.search(r"(?i)(^|/)[^./][^/]*\.roi$", m.filename)
        ]
        if not members:
            raise InputError("holds no ImageJ ROI")
        limits.check(sum(m.file_size for m in members), limits.REGION_FILE_BYTES, "bytes")
        return [ImagejRoi.frombytes(archive.read(member)) for member in members]


def _plane(roi: ImagejRoi) -> int | None:
    position = roi.position or max(roi.z_position, roi.t_position)
    return position - 1 if position > 0 else None


def _label(name: str, names: set[str]) -> str | None:
    if not name or _AUTOMATIC_NAME.fullmatch(name):
        return None
    # The ROI Manager keeps names apart: tumor, tumor-1, tumor-2.
    stem = re.sub(r"-\d+$", "", name)
    return stem if stem in names else name


def _area(roi: ImagejRoi) -> Area | None:
    if roi.composite or roi.roitype in _OUTLINES:
        rings = (ring for ring in roi.coordinates(multi=True) if len(ring) >= 3)
        filled: list[BaseGeometry] = [
            area for ring in rings if (area := area_of(shapely.Polygon(ring)))
        ]
        return area_of(reduce(xor, filled)) if filled else None
    if roi.roitype not in (ROI_TYPE.RECT, ROI_TYPE.OVAL) or roi.text:
        return None
    left, top, width, height = roi.left, roi.top, roi.right - roi.left, roi.bottom - roi.top
    box = (
        (roi.xd, roi.yd, roi.widthd, roi.heightd)
        if roi.subpixelrect
        else (left, top, width, height)
    )
    return _fill_box(roi, *box)


def _fill_box(roi: ImagejRoi, x: float, y: float, width: float, height: float) -> Area | None:
    if roi.roitype == ROI_TYPE.OVAL:
        circle = shapely.Point(0.5, 0.5).buffer(0.5, quad_segs=64)
        return area_of(affinity.affine_transform(circle, [width, 0, 0, height, x, y]))
    box = shapely.box(x, y, x + width, y + height)
    radius = min(roi.rounded_rect_arc_size / 2, 0.499 * min(width, height))
    return area_of(box.buffer(-radius).buffer(radius) if radius > 0 else box)
