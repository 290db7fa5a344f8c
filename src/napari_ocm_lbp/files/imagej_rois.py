"""Regions from an ImageJ ``.roi`` file or ``RoiSet.zip``."""

import re
import zipfile
from collections.abc import Iterator
from functools import reduce
from operator import xor
from pathlib import Path

import numpy as np
import shapely
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi
from shapely import affinity
from shapely.geometry.base import BaseGeometry

from napari_ocm_lbp import limits
from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import reading_from
from napari_ocm_lbp.files.annotation import (
    Area,
    Region,
    area_of,
    plane_number,
    regions_on,
    zip_members,
)
from napari_ocm_lbp.files.image import Image

_OUTLINES = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
_AUTOMATIC_NAME = re.compile(r"\d{4,}(-\d{4,}){1,2}(-\d+)?")
_CURVE_POINTS = 16
"""Into how many straight pieces a curve between two knots is cut."""
_MOVE, _CLOSE = 0, 4


def read_rois(
    path: Path, plane: int | None = None, stack: Image | None = None
) -> tuple[Region, ...]:
    """The areas in a file, whose names are their classes; points and lines are passed over.

    With ``plane``, those that were drawn on another plane of ``stack`` are left out.
    """
    with reading_from(path):
        areas = [
            (roi.name.strip(), area, _plane(roi, stack))
            for roi in _read(path)
            if (area := _area(roi))
        ]
    names = {name for name, *_ in areas}
    regions = (
        Region(area, _label(name, names), None, name or None, at) for name, area, at in areas
    )
    return regions_on(regions, plane)


def _read(path: Path) -> list[ImagejRoi]:
    limits.check(path.stat().st_size, limits.REGION_FILE_BYTES, "bytes")
    if not (data := path.read_bytes()).startswith(b"PK"):
        return [ImagejRoi.frombytes(data)]
    with zipfile.ZipFile(path) as archive:
        rois = []
        for member in zip_members(archive, (".roi",)):
            roi = ImagejRoi.frombytes(archive.read(member))
            # Older versions of ImageJ keep the name only as that of the file.
            if not roi.name and not (stem := Path(member.filename).stem).isdecimal():
                roi.name = stem
            rois.append(roi)
        return rois


def _plane(roi: ImagejRoi, stack: Image | None) -> int | None:
    """ImageJ counts from 1, and 0 means every plane. A plain position counts the channels too."""
    if roi.z_position or roi.t_position:
        return plane_number(max(0, roi.z_position - 1), max(0, roi.t_position - 1), stack)
    if roi.position <= 0:
        return None
    channels = len(stack.channels) if stack is not None and "C" in stack.axes else 1
    return (roi.position - 1) // channels


def _label(name: str, names: set[str]) -> str | None:
    if not name or _AUTOMATIC_NAME.fullmatch(name):
        return None
    # The ROI Manager keeps names apart: tumor, tumor-1, tumor-2.
    stem = re.sub(r"-\d+$", "", name)
    return stem if stem in names else name


def _area(roi: ImagejRoi) -> Area | None:
    if roi.composite or roi.roitype in _OUTLINES:
        rings = (ring for ring in _rings(roi) if len(ring) >= 3)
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


def _rings(roi: ImagejRoi) -> list[Array]:
    if roi.multi_coordinates is not None:
        return list(_path_rings(roi.multi_coordinates))
    ring = np.asarray(roi.coordinates(), float)
    return [_spline(ring) if roi.options & ROI_OPTIONS.SPLINE_FIT and len(ring) >= 3 else ring]


def _spline(knots: Array) -> Array:
    """ImageJ stores only the knots of a fitted spline.

    Its curve is periodic and cubic, with knots as far apart as the square root of their distance.
    """
    from scipy.interpolate import CubicSpline

    closed = np.vstack([knots, knots[:1]])
    steps = np.maximum(np.sqrt(np.linalg.norm(np.diff(closed, axis=0), axis=1)), 0.001)
    at = np.append(0, np.cumsum(steps))
    places = np.linspace(0, at[-1], _CURVE_POINTS * len(knots), endpoint=False)
    return np.asarray(CubicSpline(at, closed, bc_type="periodic")(places))


def _path_rings(path: Array) -> Iterator[Array]:
    """The outlines in a Java path: each step is a code, and as many points as its degree."""
    from scipy.interpolate import BPoly

    ring: list[Array] = []
    at = 0
    while at < len(path):
        code = int(path[at])
        if not _MOVE <= code <= _CLOSE:
            raise ValueError(f"unknown step {code} in an outline")
        count = {_MOVE: 1, _CLOSE: 0}.get(code, code)
        points = path[at + 1 : at + 1 + 2 * count].reshape(-1, 2)
        at += 1 + 2 * count
        if code == _MOVE:
            yield np.array(ring)
            ring = []
        if count > 1:
            curve = BPoly(np.vstack([ring[-1], points])[:, None], [0, 1])
            points = curve(np.linspace(0, 1, _CURVE_POINTS + 1)[1:])
        ring.extend(points)
    yield np.array(ring)


def _fill_box(roi: ImagejRoi, x: float, y: float, width: float, height: float) -> Area | None:
    if roi.roitype == ROI_TYPE.OVAL:
        circle = shapely.Point(0.5, 0.5).buffer(0.5, quad_segs=64)
        return area_of(affinity.affine_transform(circle, [width, 0, 0, height, x, y]))
    box = shapely.box(x, y, x + width, y + height)
    radius = min(roi.rounded_rect_arc_size / 2, 0.499 * min(width, height))
    return area_of(box.buffer(-radius).buffer(radius) if radius > 0 else box)
