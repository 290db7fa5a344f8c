"""DICOM images, volumes, clips and slides, as stored values: no rescale and no window."""

import itertools
import math
import struct
import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydicom
from pydicom.encaps import parse_basic_offsets, parse_fragments
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import iter_pixels, pixel_dtype
from pydicom.uid import DeflatedExplicitVRLittleEndian, MPEGTransferSyntaxes

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.array_cache import TILE_CACHE
from napari_ocm_lbp.files.formats.frames import SequentialFrames
from napari_ocm_lbp.files.formats.raw import open_unheld
from napari_ocm_lbp.files.formats.stored import StoredImage, apply_palette, invert
from napari_ocm_lbp.files.lazy import (
    Box,
    LazyArray,
    PlanewiseArray,
    Pointwise,
    extent,
    slices,
    touched_pieces,
)
from napari_ocm_lbp.files.pixel_size import Spacing, known_spacing, micrometers

NEAR_FRAMES = 4
"""Decoding so many frames on the way is cheaper than finding one in the file again."""

_CINE_MODALITIES = ("ES", "US", "XA", "RF")
_CENTIMETERS = 3
"""The code of the unit in an ultrasound region."""
_ALIKE_IN_A_SERIES = (
    *("SeriesInstanceUID", "Rows", "Columns"),
    *("PhotometricInterpretation", "BitsAllocated", "PixelRepresentation"),
)


class SlicePlace(NamedTuple):
    """Where the one slice of a file lies."""

    series: object
    """Equal for the slices of one volume."""
    depth_mm: float
    number: int


def read(path: Path, dataset: str | None) -> StoredImage:
    with path.open("rb") as file:
        header = pydicom.dcmread(file, stop_before_pixels=True)
        pixels_at = file.tell()
    if "Rows" not in header:
        raise InputError("it is cut off, or holds no image")
    if header.file_meta.TransferSyntaxUID in MPEGTransferSyntaxes:
        return _embedded_video(path, pixels_at)
    pixels: LazyArray = _Frames(path, header)
    z_step, frame_rate = _stated_step(header), None
    if "TotalPixelMatrixRows" in header:
        pixels, axes = _Slide(pixels, header), "CZYX"
    elif _is_time_series(header):
        axes, z_step, frame_rate = "TYX", None, _frame_rate(header)
    else:
        axes = "ZYX"
        if (depths := _depths(header)) is not None:
            pixels, z_step = _in_order_of_depth(pixels, depths)
    if header.SamplesPerPixel > 1:
        axes += "S"
    if header.PhotometricInterpretation == "MONOCHROME1":
        pixels = Pointwise(pixels, partial(invert, bits=header.BitsStored))
    elif header.PhotometricInterpretation == "PALETTE COLOR":
        indices = np.arange(2**header.BitsStored).astype(pixels.dtype)
        pixels, color_axis = apply_palette(pixels, apply_color_lut(indices, header)[:, :3])
        axes += color_axis
    return StoredImage(pixels, axes, _spacing(header), z_step_um=z_step, frame_rate=frame_rate)


def slice_place(path: Path) -> SlicePlace | None:
    """None unless the file holds one frame, and states its series and its place in space."""
    header = pydicom.dcmread(path, stop_before_pixels=True)
    positions, directions = _positions(header), _directions(header)
    is_one_frame = int(header.get("NumberOfFrames") or 1) == 1
    if not (is_one_frame and header.get("SeriesInstanceUID") and len(positions) and directions):
        return None
    alike = [header.get(keyword) for keyword in _ALIKE_IN_A_SERIES]
    # Scanners round the directions of each slice anew.
    series = *alike, _spacing(header), *np.array(directions[0], float).round(3)
    depth = float(positions[0] @ _normal(directions[0]))
    return SlicePlace(series, depth, int(header.get("InstanceNumber") or 0))


def _embedded_video(path: Path, pixels_at: int) -> StoredImage:
    """Endoscopes wrap a whole MPEG or H.264 stream as one fragment."""
    from napari_ocm_lbp.files.formats.video import read_video

    with path.open("rb") as file:
        file.seek(pixels_at + 12)  # Past the element's tag, type and length.
        parse_basic_offsets(file)
        count, offsets = parse_fragments(file)
        if count != 1:
            raise InputError("its video is split into fragments. Export it as MP4")
        file.seek(offsets[0])
        _, length = struct.unpack("<4sI", file.read(8))
        return read_video(partial(open_unheld, path, range(file.tell(), file.tell() + length)))


def _values(header: Any, group: str, keyword: str) -> list[Any]:
    """An attribute's value for each frame, or its one value for all; empty if it is absent."""
    for sequence in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        values = [(item.get(group) or [{}])[0].get(keyword) for item in header.get(sequence) or ()]
        if values and None not in values:
            return values
    return [] if header.get(keyword) is None else [header.get(keyword)]


def _spacing(header: Any) -> Spacing | None:
    """DICOM gives the distance between rows first. Frames that differ have no one size."""
    for keyword in ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing"):
        sides = np.array(_values(header, "PixelMeasuresSequence", keyword), float)
        # Programs that know no size write 1 mm.
        if sides.ndim == 2 and (sides != 1).any():
            if not np.allclose(sides, sides[0], rtol=0.01, atol=0):
                return None
            return known_spacing(*(micrometers(side, "mm") for side in sides[0]))
    sizes = {
        (micrometers(region.PhysicalDeltaY, "cm"), micrometers(region.PhysicalDeltaX, "cm"))
        for region in header.get("SequenceOfUltrasoundRegions") or ()
        if region.PhysicalUnitsXDirection == region.PhysicalUnitsYDirection == _CENTIMETERS
    }
    return known_spacing(*sizes.pop()) if len(sizes) == 1 else None


def _stated_step(header: Any) -> float | None:
    """OCT scanners often give only the thickness, of slices that touch."""
    for keyword in ("SpacingBetweenSlices", "SliceThickness"):
        steps = _values(header, "PixelMeasuresSequence", keyword)
        if steps and abs(steps[0]) != 1:
            return micrometers(abs(steps[0]), "mm")
    return None


def _positions(header: Any) -> Array:
    return np.array(_values(header, "PlanePositionSequence", "ImagePositionPatient"), float)


def _directions(header: Any) -> list[Any]:
    """Of each frame's rows and columns."""
    return _values(header, "PlaneOrientationSequence", "ImageOrientationPatient")


def _normal(directions: Any) -> Array:
    return np.cross(*np.array(directions, float).reshape(2, 3))


def _depths(header: Any) -> Array | None:
    """Where each frame lies along its normal, in mm; None unless each has a place of its own."""
    positions, directions = _positions(header), _directions(header)
    if len(positions) < 2:
        return None
    normal = _normal(directions[0]) if directions else positions[-1] - positions[0]
    depths = positions @ normal / (np.linalg.norm(normal) or 1)
    return depths if len(np.unique(depths)) == len(depths) else None


def _in_order_of_depth(frames: LazyArray, depths: Array) -> tuple[LazyArray, float | None]:
    """The frames, sorted if they are stored in no order, and their step if it is even."""
    if len(np.unique(np.sign(np.diff(depths)))) > 1:
        frames = _Reordered(frames, np.argsort(depths))
    return frames, even_step(depths)


def even_step(depths: Array) -> float | None:
    """The micrometers between slices at these depths in mm, if they are even to within 5%."""
    steps = np.diff(np.sort(depths))
    is_even = np.allclose(steps, steps.mean(), rtol=0.05, atol=0)
    return micrometers(steps.mean(), "mm") if is_even else None


def _is_time_series(header: Any) -> bool:
    if len(set(_values(header, "FrameContentSequence", "TemporalPositionIndex"))) > 1:
        return True
    if _depths(header) is not None or header.get("Modality") == "OPT":
        return False
    return bool(_frame_rate(header)) or header.get("Modality") in _CINE_MODALITIES


def _frame_rate(header: Any) -> float | None:
    if milliseconds := header.get("FrameTime"):
        return 1000 / float(milliseconds)
    intervals = np.ravel(header.get("FrameTimeVector") or [])[1:]
    if intervals.any():
        return 1000 / float(intervals.mean())
    return float(header.get("CineRate") or header.get("RecommendedDisplayFrameRate") or 0) or None


class _Frames(SequentialFrames):
    def __init__(self, path: Path, header: Any) -> None:
        shape = (int(header.get("NumberOfFrames") or 1), header.Rows, header.Columns)
        samples = header.SamplesPerPixel
        super().__init__((*shape, samples) if samples > 1 else shape, pixel_dtype(header))
        syntax = header.file_meta.TransferSyntaxUID
        self._path, self._is_deflated = path, syntax == DeflatedExplicitVRLittleEndian

    def start_for(self, index: int) -> int:
        return max(0, index - NEAR_FRAMES)

    def decode_towards(self, index: int) -> Iterator[tuple[int, Any]]:
        source = pydicom.dcmread(self._path) if self._is_deflated else open_unheld(self._path)
        start = index if self.start_for(index) else 0
        # Given indices, pydicom searches a compressed file anew for each frame.
        indices = range(start, self.shape[0]) if start else None
        return enumerate(iter_pixels(source, indices=indices), start)

    def to_array(self, index: int) -> Array:
        return np.asarray(self.decoded(index))


class _Reordered(PlanewiseArray):
    def __init__(self, frames: LazyArray, order: Array) -> None:
        super().__init__(frames.shape, frames.dtype, leading=1)
        self._frames, self._order = frames, order

    def read_plane(self, plane: int, box: Box) -> Array:
        return np.asarray(self._frames[(self._order[plane], *slices(box))])


class _Slide(PlanewiseArray):
    """A whole slide, whose frames are tiles, as (optical paths, focal planes, Y, X)."""

    def __init__(self, tiles: LazyArray, header: Any) -> None:
        size = header.TotalPixelMatrixRows, header.TotalPixelMatrixColumns
        outer = [
            header.get(key) or 1 for key in ("NumberOfOpticalPaths", "TotalPixelMatrixFocalPlanes")
        ]
        super().__init__((*outer, *size, *tiles.shape[3:]), tiles.dtype, leading=2)
        self._tiles, self._identity = tiles, uuid.uuid4().int
        counts = [math.ceil(side / tile) for side, tile in zip(size, tiles.shape[1:3], strict=True)]
        self._numbers = _tile_numbers(header, (math.prod(outer), *counts))

    def read_plane(self, plane: int, box: Box) -> Array:
        values = np.empty(extent(box), self.dtype)
        touched = map(touched_pieces, box[:2], self._tiles.shape[1:3])
        for parts in itertools.product(*touched):
            position, target, source = zip(*parts, strict=True)
            number = int(self._numbers[(plane, *position)])
            tile = TILE_CACHE.get(
                (self._identity, number), partial(self._tiles.__getitem__, number)
            )
            values[target] = tile[(*source, *slices(box[2:]))]
        return values


def _tile_numbers(header: Any, grid: tuple[int, ...]) -> Array:
    """The frame at each place of a grid of (planes, rows, columns) of tiles."""
    refusal = "this slide's tiles do not fill its grid. Export it as OME-TIFF from QuPath"
    if int(header.get("NumberOfFrames") or 1) != math.prod(grid):
        raise InputError(refusal)
    rows, columns = (
        np.array(
            _values(header, "PlanePositionSlideSequence", f"{side}PositionInTotalImagePixelMatrix")
        )
        for side in ("Row", "Column")
    )
    # Without positions, the order is that of TILED_FULL: along the rows, plane after plane.
    if header.get("DimensionOrganizationType") == "TILED_FULL" or len(rows) < 2:
        return np.arange(math.prod(grid)).reshape(grid)
    order = np.lexsort((columns, rows))
    corners = np.indices(grid[1:]).reshape(2, -1).T * (header.Rows, header.Columns) + 1
    if not np.array_equal(np.c_[rows, columns][order], corners):
        raise InputError(refusal)
    return order.reshape(grid)
