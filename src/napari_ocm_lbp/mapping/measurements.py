"""The size of each focus and its distance to the specimen's edge, in a plane or a volume.

A plane is measured as a volume of one slice. Slices are read one at a time, and only their
surfaces are kept, so that memory does not hold the volume.

The *outside* is the background that can be reached from the sides of the image, through
background or unmapped cells. Its border with the rest is the specimen's *edge*, so a hole inside
is none. Where the image ends, or unmapped cells reach in from outside, the specimen is *cut*:
its edge lies somewhere beyond, and the distance to the cut is a lower bound.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import ndimage, spatial

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.mapping.foci import EIGHT_NEIGHBORS, Components
from napari_ocm_lbp.properties import cached_property

Point: TypeAlias = tuple[float, float, float]
"""(slice, y, x). A slice's number is its middle; y and x run from the first pixel's corner."""

_FOUR_NEIGHBORS = ndimage.generate_binary_structure(2, 1)
_OUTSIDE, _UNSEEN, _BEYOND = -1, -2, -3
"""Background outside the specimen; unmapped cells outside it; and past the image's border."""
_APART = 1e9
"""Stands in for an unknown Z step, so that no margin is measured from one slice to another."""
_FIRST_TRIES = 64
"""So many points of a surface are tried first. Their distance spares most of the search."""


@dataclass(frozen=True)
class Focus:
    """One focus. Lengths are in mm, or in px where the pixel size is unknown."""

    number: int
    area: float
    """In a volume, that of its largest cross-section."""
    diameter: float
    """The longest distance between two of its points."""
    peak: float
    """The highest tumor probability."""
    margin: float | None
    """The distance to the specimen's edge; None if the model knows no background."""
    margin_is_bound: bool
    """The specimen is cut off nearer than its edge, so the margin is at least this."""
    margin_line: tuple[Point, Point] | None
    """From the focus to the edge or the cut."""
    box: tuple[float, float, float, float]
    """(top, left, bottom, right) in pixels."""
    slices: tuple[int, int]
    """The first and the last."""
    widest_slice: int
    volume: float | None = None
    """In mm3, or in voxels where a size is unknown; None in a plane."""


@dataclass(frozen=True, eq=False)
class Section:
    """The cells of one slice. All arrays are (rows, cols)."""

    is_likely: Array
    """Tumor at the threshold. A patch too small for a focus may be the cap of one nearby."""
    is_focus: Array
    is_tissue: Array
    is_unmapped: Array
    probability: Array
    pixels: Array
    """The valid area of each cell, in the image's pixels."""
    is_seen: bool = True
    """False for a slice whose map is not to be trusted. It cuts the specimen."""


@dataclass(frozen=True)
class Geometry:
    """Where cells lie, and how large they are."""

    image_shape: Shape
    cell_size: tuple[float, float]
    spacing_um: tuple[float, float] | None
    slices: range | None = None
    """Their numbers; None for a plane."""
    z_step_um: float | None = None
    unresolved_rim: tuple[float, float] = (0, 0)
    """In pixels along y and x: background so narrow, at the image's border, is mapped as tissue."""

    @property
    def pixel_sides(self) -> Array:
        return np.divide(self.spacing_um, 1000) if self.spacing_um else np.ones(2)

    @property
    def z_step(self) -> float | None:
        """In mm; None where it cannot be compared with the pixel size."""
        is_known = self.slices is not None and self.spacing_um
        return self.z_step_um / 1000 if is_known and self.z_step_um else None

    @property
    def voxel_volume(self) -> float:
        return float(self.pixel_sides.prod() * self.z_step) if self.z_step else 1.0


class Measurements:
    """The foci of the slices that ``read`` gives by their number."""

    def __init__(
        self, read: Callable[[int], Section], geometry: Geometry, knows_background: bool
    ) -> None:
        self._read, self._geometry, self._knows_background = read, geometry, knows_background
        self._slices = geometry.slices or range(1)
        self._foci, self._exterior = Components(EIGHT_NEIGHBORS), Components(_FOUR_NEIGHBORS)
        for number in self._slices:
            section = read(number)
            sides = np.ones(section.is_tissue.shape, bool)
            sides[1:-1, 1:-1] = False
            self._foci.add(section.is_likely, section.is_focus, section.pixels)
            self._exterior.add(_is_empty(section), sides, section.pixels)

    def numbers(self, number: int, section: Section) -> Array:
        """(rows, cols): the foci in a slice, numbered from 1, largest first; 0 elsewhere."""
        return self._foci.numbers(self._slices.index(number), section.is_likely)

    @property
    def table(self) -> tuple[Focus, ...]:
        """Largest first."""
        return self._measured[0]

    @property
    def patch_margin(self) -> float | None:
        """The closest margin of the tumor that is in no focus; None without a focus."""
        return self._measured[1]

    @cached_property
    def _measured(self) -> tuple[tuple[Focus, ...], float | None]:
        count, geometry = self._foci.count, self._geometry
        if not count:
            return (), None
        pixels, peaks = np.zeros((len(self._slices), count + 2)), np.zeros(count + 2)
        surfaces, edges, cuts = [], [], []
        for at, (section, before, now, after) in enumerate(self._neighborhoods()):
            foci = np.maximum(now, 0)
            inside = foci > 0
            pixels[at] = np.bincount(foci[inside], section.pixels[inside], count + 2)
            np.maximum.at(peaks, foci[inside], section.probability[inside])
            for points, own, other in self._faces(self._slices[at], before, now, after):
                surfaces.append(np.column_stack([points, own])[own > 0])
                edges.append(points[(own >= 0) & (other == _OUTSIDE)])
                cuts.append(points[(own >= 0) & (other == _UNSEEN)])
        surface = np.concatenate(surfaces)
        order = np.argsort(surface[:, 3], kind="stable")
        by_focus = np.split(surface[order, :3], np.flatnonzero(np.diff(surface[order, 3])) + 1)
        ruler = _Ruler(geometry, np.concatenate(edges), np.concatenate(cuts))
        table = []
        for number, points in enumerate(by_focus[:count], 1):
            margin, is_bound, line = None, False, None
            if self._knows_background:
                margin, is_bound, line = ruler.margin(points)
            own = pixels[:, number]
            first, last = np.flatnonzero(own)[[0, -1]]
            top, left = points[:, 1:].min(axis=0).tolist()
            bottom, right = points[:, 1:].max(axis=0).tolist()
            table.append(
                Focus(
                    number,
                    float(own.max() * geometry.pixel_sides.prod()),
                    ruler.diameter(points),
                    float(peaks[number]),
                    margin,
                    is_bound,
                    line,
                    (top, left, bottom, right),
                    (self._slices[first], self._slices[last]),
                    self._slices[own.argmax()],
                    None if geometry.slices is None else float(own.sum() * geometry.voxel_volume),
                )
            )
        has_patches = self._knows_background and len(by_focus) > count
        return tuple(table), ruler.margin(by_focus[count])[0] if has_patches else None

    def _neighborhoods(self) -> Iterator[tuple[Section, Array, Array, Array]]:
        """Each section, with what the cells are in the slice before, in it, and after."""
        coded = (self._coded(number) for number in self._slices)
        section, now = next(coded)
        before = beyond = np.full_like(now, _BEYOND)
        for following, after in coded:
            yield section, before, now, after
            section, before, now = following, now, after
        yield section, before, now, beyond

    def _coded(self, number: int) -> tuple[Section, Array]:
        """A focus's number, 0 for the rest of the specimen, or one of the negative codes.

        The patches of tumor that are in no focus share the number after the last focus's.
        """
        section = self._read(number)
        codes = self.numbers(number, section)
        codes[section.is_likely & section.is_tissue & (codes == 0)] = self._foci.count + 1
        exterior = self._exterior.numbers(self._slices.index(number), _is_empty(section)) > 0
        exterior &= codes == 0
        codes[exterior] = np.where(section.is_unmapped[exterior], _UNSEEN, _OUTSIDE)
        return section, codes if section.is_seen else np.where(codes > 0, codes, _UNSEEN)

    def _faces(
        self, number: int, before: Array, now: Array, after: Array
    ) -> Iterator[tuple[Array, Array, Array]]:
        """The middles of the faces between unlike cells, with the codes on this side and that."""
        geometry, padded = self._geometry, np.pad(now, 1, constant_values=_BEYOND)
        neighbors = {
            (0.0, -0.5, 0.0): padded[:-2, 1:-1],
            (0.0, 0.5, 0.0): padded[2:, 1:-1],
            (0.0, 0.0, -0.5): padded[1:-1, :-2],
            (0.0, 0.0, 0.5): padded[1:-1, 2:],
        }
        if geometry.z_step:
            neighbors |= {(-0.5, 0.0, 0.0): before, (0.5, 0.0, 0.0): after}
        for (down, dy, dx), other in neighbors.items():
            rows, columns = np.nonzero((now >= 0) & (now != other))
            places = np.column_stack([rows + 0.5 + dy, columns + 0.5 + dx]) * geometry.cell_size
            depth = np.full(len(rows), number + down)
            points = np.column_stack([depth, np.minimum(places, geometry.image_shape)])
            yield points, now[rows, columns], other[rows, columns]


class Measured:
    """What a plane or a volume gives by its ``measurements``."""

    @property
    def measurements(self) -> Measurements | None:
        """None if there is nothing to measure."""
        raise NotImplementedError

    @property
    def focus_table(self) -> tuple[Focus, ...]:
        """Each focus's size, peak probability and margin, largest first."""
        return self.measurements.table if self.measurements else ()

    @property
    def closest_focus(self) -> Focus | None:
        """The one nearest to the edge, or to a cut; None if no margin was measured."""
        margins = {focus: focus.margin for focus in self.focus_table if focus.margin is not None}
        return min(margins, key=lambda focus: (margins[focus], focus.margin_is_bound), default=None)

    @property
    def closest_margin(self) -> float | None:
        """From a focus to the specimen's edge; None without a focus or a background class."""
        return self.closest_focus.margin if self.closest_focus else None

    @property
    def patch_margin(self) -> float | None:
        """That of the patches too small for a focus, if it is less than ``closest_margin``."""
        if self.measurements is None or (margin := self.measurements.patch_margin) is None:
            return None
        return margin if margin < (self.closest_margin or 0) else None


def _is_empty(section: Section) -> Array:
    return np.asarray(~section.is_tissue & section.is_seen)


class _Ruler:
    """Measures surfaces, which are given as (slice, y, x) points."""

    def __init__(self, geometry: Geometry, edge: Array, cut: Array) -> None:
        self._geometry = geometry
        self._scale = np.array([geometry.z_step or _APART, *geometry.pixel_sides])
        self._edge, self._cut = (spatial.KDTree(points * self._scale) for points in (edge, cut))

    def diameter(self, points: Array) -> float:
        scaled = points * self._scale if self._geometry.z_step else (points * self._scale)[:, 1:]
        # Joggled, as the faces of a few cells may lie in one plane.
        corners = scaled[spatial.ConvexHull(scaled, qhull_options="QJ").vertices]
        return max(float(np.linalg.norm(corners - each, axis=1).max()) for each in corners)

    def margin(self, points: Array) -> tuple[float, bool, tuple[Point, Point]]:
        """The distance, whether it is only a bound, and the line along which it runs."""
        scaled = points * self._scale
        distance, start, end = self._distance_to_border(scaled)
        is_bound = is_to_border = True
        for tree in (self._cut, self._edge):
            step = max(1, len(scaled) // _FIRST_TRIES)
            reach = min(distance, tree.query(scaled[::step])[0].min()) + 1e-9
            distances, nearest = tree.query(scaled, distance_upper_bound=reach)
            if distances[best := distances.argmin()] <= distance:
                distance, start, end = distances[best], scaled[best], tree.data[nearest[best]]
                is_bound, is_to_border = tree is self._cut, False
        if is_to_border:
            distance, start, end = self._distance_to_border(scaled, self._geometry.unresolved_rim)
        line = tuple(tuple((point / self._scale).round(6).tolist()) for point in (start, end))
        return float(distance), is_bound, (line[0], line[1])

    def _distance_to_border(
        self, scaled: Array, rim: tuple[float, float] = (0, 0)
    ) -> tuple[float, Array, Array]:
        """To the nearest end of the stack, or side of the image less a ``rim``."""
        slices = self._geometry.slices
        depth = [slices[0] - 0.5, slices[-1] + 0.5] if slices and self._geometry.z_step else None
        sides = (
            [off, size - off] for size, off in zip(self._geometry.image_shape, rim, strict=True)
        )
        first, last = np.array([depth or [-np.inf, np.inf], *sides]).T * self._scale
        gaps = np.stack([scaled - first, last - scaled], axis=1).clip(0)
        point, side, axis = np.unravel_index(gaps.argmin(), gaps.shape)
        end = scaled[point].copy()
        end[axis] += gaps.min() if side else -gaps.min()
        return float(gaps.min()), scaled[point], end
