"""What marks the classes on an image: a mask, or a set of regions."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import TypeAlias
from zipfile import ZipFile, ZipInfo

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from napari_ocm_lbp import limits
from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.image import Image

EXCLUDED = 255
"""The value in a mask of an artifact that is painted out."""

EXCLUDE = "Exclude"
"""The class of a region that is painted out."""


_REGION_MASK_PIXELS = 16_000_000
STRIP_PIXELS = 4_000_000
"""A large mask is worked on in strips of this size, so that no copy of it is made."""

Area: TypeAlias = shapely.Polygon | shapely.MultiPolygon


def name_key(name: str) -> str:
    """What two spellings of one name share, whatever their letter case and spaces."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def means_excluded(name: str | None) -> bool:
    """Whether ``name`` is our word, or QuPath's, for an area to leave out."""
    return name is not None and name_key(name) in ("exclude", "ignore*")


@dataclass(frozen=True, eq=False)
class Mask:
    """A class for each pixel, often at a lower resolution than the image.

    In ``labels`` (uint8), 0 is unlabelled, k is ``classes[k - 1]`` and ``EXCLUDED`` is an artifact.
    ``scale`` is image pixels per mask pixel, (y, x): mask pixel (i, j) covers the image from
    (i * sy, j * sx). ``strokes`` tells a painted mask from a dense one.
    """

    labels: Array
    classes: tuple[str, ...]
    scale: tuple[float, float] = (1.0, 1.0)
    strokes: bool = False

    def used_classes(self) -> tuple[str, ...]:
        """The classes that have at least one pixel."""
        used = set(values_in(self.labels))
        return tuple(name for value, name in enumerate(self.classes, 1) if value in used)

    def numbers_in(self, classes: Sequence[str]) -> Array:
        """For each of its values, the number from 1 in ``classes``; 0 for what is not there."""
        table = np.zeros(EXCLUDED + 1, np.uint8)
        table[1 : len(self.classes) + 1] = [
            classes.index(name) + 1 if name in classes else 0 for name in self.classes
        ]
        return table

    def renamed(self, names: Iterable[str | None]) -> "Mask":
        """Give each class a new name, in order. Equal names merge, and None unlabels."""
        new = list(names)
        classes = tuple(dict.fromkeys(name for name in new if name is not None))
        if len(classes) == len(new):
            return Mask(self.labels, classes, self.scale, self.strokes)
        table = np.zeros(EXCLUDED + 1, np.uint8)
        table[1 : len(new) + 1] = [0 if name is None else classes.index(name) + 1 for name in new]
        table[EXCLUDED] = EXCLUDED
        return Mask(table[self.labels], classes, self.scale, self.strokes)


@dataclass(frozen=True)
class Region:
    """An outlined area, in image pixels (x, y); (0, 0) is the first pixel's top-left corner."""

    geometry: Area
    label: str | None = None
    confidence: float | None = None
    name: str | None = None
    plane: int | None = None
    """The one plane of a stack that it was drawn on, if its file tells."""

    @property
    def is_excluded(self) -> bool:
        """Whether the region marks an artifact and not a class."""
        return means_excluded(self.label)

    def rasterize(self, shape: Shape) -> tuple[tuple[slice, slice], Array]:
        """The bounding box within ``shape``, and which of its pixel centers lie inside.

        A center on a top or left edge is inside and one on a bottom or right edge is not, so
        regions that touch share no pixel.
        """
        left, top, right, bottom = (0,) * 4 if self.geometry.is_empty else self.geometry.bounds
        row, row_end = _first_center(np.array([top, bottom]), 0, shape[0]).tolist()
        col, col_end = _first_center(np.array([left, right]), 0, shape[1]).tolist()
        crossings = np.zeros((row_end - row, col_end - col + 1), np.uint8)
        for ring in shapely.get_rings(shapely.get_parts(self.geometry)):
            x, y = shapely.get_coordinates(ring).T
            first = _first_center(np.minimum(y[:-1], y[1:]), row, row_end)
            spans = _first_center(np.maximum(y[:-1], y[1:]), row, row_end) - first
            edge = np.repeat(np.arange(len(spans)), spans)
            rows = first[edge] + np.arange(len(edge)) - (np.cumsum(spans) - spans)[edge]
            # From the upper end, so that both neighbors of a shared edge round alike.
            start, end = edge + (y[edge] > y[edge + 1]), edge + (y[edge] < y[edge + 1])
            at = x[start] + (rows + 0.5 - y[start]) * (x[end] - x[start]) / (y[end] - y[start])
            np.bitwise_xor.at(crossings, (rows - row, _first_center(at, col, col_end) - col), 1)
        np.bitwise_xor.accumulate(crossings, axis=1, out=crossings)
        return (slice(row, row_end), slice(col, col_end)), crossings[:, :-1].view(bool)


Annotation: TypeAlias = Mask | tuple[Region, ...]


def _first_center(positions: Array, low: int, high: int) -> Array:
    """The first pixel whose center is at or past each position."""
    return np.asarray(np.clip(np.ceil(positions - 0.5), low, high), np.intp)


def values_in(labels: Array) -> list[int]:
    """The distinct values of a mask, found among the starts of its runs, which are few."""
    found: set[int] = set()
    step = max(1, STRIP_PIXELS // max(1, labels.shape[1]))
    for row in range(0, len(labels), step):
        flat = labels[row : row + step].ravel()
        found.update(flat[:1].tolist(), np.unique(flat[1:][flat[1:] != flat[:-1]]).tolist())
    return sorted(found)


def regions_on(regions: Iterable[Region], plane: int | None) -> tuple[Region, ...]:
    """The regions of one plane; all of them, with their planes, if ``plane`` is None."""
    if plane is None:
        return tuple(regions)
    return tuple(replace(r, plane=None) for r in regions if r.plane in (None, plane))


def plane_number(z: int, t: int, stack: Image | None) -> int:
    """The plane at a slice and a time point, counted from 0, as another program names it."""
    if stack is not None and stack.resliced:
        raise InputError("its outlines lie on the stored slices, and this stack is resliced")
    if stack is None or not {"Z", "T"} <= set(stack.axes):
        return max(z, t)
    slices, times = (stack.pixels.shape[stack.axes.index(letter)] for letter in "ZT")
    return t * slices + z if stack.axes.index("T") < stack.axes.index("Z") else z * times + t


def region_classes(regions: Iterable[Region]) -> tuple[str, ...]:
    """The classes that ``regions`` name, in their order."""
    return tuple(dict.fromkeys(r.label for r in regions if r.label and not r.is_excluded))


def used_classes(annotation: Annotation) -> tuple[str, ...]:
    """The classes that are marked somewhere in an annotation."""
    return annotation.used_classes() if isinstance(annotation, Mask) else region_classes(annotation)


def regions_to_mask(regions: Iterable[Region], shape: Shape) -> Mask:
    """Draw the regions that have a class into a dense mask of at most 16 megapixels.

    Where regions overlap, an excluded one wins, and then the smaller: a focus outlined inside
    a larger area stays visible.
    """
    labelled = [region for region in regions if region.label]
    classes = region_classes(labelled)
    limits.check(len(classes), limits.CLASSES, "Classes among the regions")
    scale = _drawing_scale(labelled, shape)
    size = (math.ceil(shape[0] / scale), math.ceil(shape[1] / scale))
    labels = np.zeros(size, np.uint8)
    for region in sorted(labelled, key=lambda r: (r.is_excluded, -r.geometry.area)):
        shrunk = Region(shapely.transform(region.geometry, lambda points: points / scale))
        box, inside = shrunk.rasterize(size)
        labels[box][inside] = EXCLUDED if region.is_excluded else classes.index(region.label) + 1
    return Mask(labels, classes, (float(scale), float(scale)), strokes=False)


def _drawing_scale(regions: Iterable[Region], shape: Shape) -> int:
    """Where all corners lie on a grid, as those of an exported map do, a scale that keeps them."""
    finest = max(1, math.ceil(math.sqrt(shape[0] * shape[1] / _REGION_MASK_PIXELS)))
    corners = shapely.get_coordinates([region.geometry for region in regions])
    inner = corners[corners < shape[::-1]]
    scales = range(finest, 4 * finest) if finest > 1 else ()
    return next((scale for scale in scales if _is_exact_at(scale, inner, shape)), finest)


def _is_exact_at(scale: int, corners: Array, shape: Shape) -> bool:
    # A last mask pixel that the image cuts is drawn only if its center is still in the image.
    reaches_edges = all(side % scale == 0 or 2 * (side % scale) > scale for side in shape)
    return reaches_edges and not (corners % scale).any()


def area_of(geometry: BaseGeometry) -> Area | None:
    """The valid area of a shape, which may cross itself; None for points and lines."""
    if not isinstance(geometry, Area) or not geometry.is_valid:
        parts = shapely.get_parts(shapely.make_valid(geometry, method="structure"))
        geometry = shapely.union_all(parts[shapely.area(parts) > 0])
    return geometry if isinstance(geometry, Area) and geometry.area > 0 else None


def zip_members(archive: ZipFile, suffixes: tuple[str, ...]) -> list[ZipInfo]:
    """The files of these kinds in a zip file. One made on a Mac has a hidden twin of each."""
    members = [
        member
        for member in archive.infolist()
        if member.filename.lower().endswith(suffixes)
        and not PurePosixPath(member.filename).name.startswith(".")
    ]
    size = sum(member.file_size for member in members)
    limits.check(size, limits.REGION_FILE_BYTES, "bytes when unpacked")
    return members
