"""Regions as closed outlines that can be drawn and dragged, and back again without loss."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.files.annotation import Area, Region, area_of

_ELLIPSE_CORNERS = 48


@dataclass(frozen=True, eq=False)
class Outline:
    """The edge of one part of a region, or of a hole in that part."""

    corners: Array
    """(y, x), with (0, 0) at the first pixel's center. Of an ellipse: those of its box."""
    is_ellipse: bool = False
    region: int = -1
    part: int = 0
    is_hole: bool = False

    @property
    def area(self) -> Area | None:
        corners = np.asarray(self.corners, float)
        if self.is_ellipse:
            angles = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False)
            radii = np.array([corners[1] - corners[0], corners[3] - corners[0]]) / 2
            corners = corners.mean(axis=0) + np.stack([np.cos(angles), np.sin(angles)], 1) @ radii
        if len(corners) < 3:
            return None
        return area_of(shapely.Polygon((corners[:, ::-1] + 0.5).round(2)))


def outlines_of(regions: Sequence[Region]) -> list[Outline]:
    return [
        Outline(shapely.get_coordinates(ring)[:-1, ::-1] - 0.5, False, index, part, number > 0)
        for index, region in enumerate(regions)
        for part, polygon in enumerate(shapely.get_parts(region.geometry))
        for number, ring in enumerate(shapely.get_rings(polygon))
    ]


def redrawn(
    regions: Sequence[Region], before: Sequence[Outline], now: Sequence[Outline], label: str | None
) -> tuple[tuple[Region, ...], list[Outline]]:
    """The regions after their outlines were edited, and the outlines that still belong to one.

    A region whose outlines were not touched stays exactly as it is. A new one gets ``label``.
    """
    owned, touched = _traced(before, now, len(regions))
    kept: dict[int, Region] = {}
    for index in sorted({outline.region for outline in owned}):
        if index < len(regions) and index not in touched:
            kept[index] = regions[index]
        elif area := _area([outline for outline in owned if outline.region == index]):
            is_new = index >= len(regions)
            kept[index] = Region(area, label) if is_new else replace(regions[index], geometry=area)
    numbers = {old: new for new, old in enumerate(kept)}
    parts = {(each.region, each.part) for each in owned if not each.is_hole}
    return tuple(kept.values()), [
        replace(each, region=numbers[each.region])
        for each in owned
        if each.region in kept and (each.region, each.part) in parts
    ]


def _traced(
    before: Sequence[Outline], now: Sequence[Outline], count: int
) -> tuple[list[Outline], set[int]]:
    """``now`` with its regions, numbered from ``count`` where new; and the regions that changed."""
    unmatched = dict(enumerate(before))
    same = []
    for at, outline in enumerate(now):
        old = next((k for k in (at, *unmatched) if _is_same(unmatched.get(k), outline)), None)
        same.append(None if old is None else unmatched.pop(old))
    touched = {outline.region for outline in unmatched.values()}
    dragged = unmatched if len(now) >= len(before) else {}
    owned = []
    for at, (outline, unchanged) in enumerate(zip(now, same, strict=True)):
        if unchanged:
            owned.append(unchanged)
        elif at in dragged:
            moved = replace(dragged[at], corners=outline.corners, is_ellipse=outline.is_ellipse)
            owned.append(moved)
        else:
            owned.append(replace(outline, region=count + at))
    return owned, touched


def _is_same(old: Outline | None, new: Outline) -> bool:
    """To the precision that napari keeps."""
    return old is not None and np.array_equal(np.float32(old.corners), np.float32(new.corners))


def _area(outlines: Sequence[Outline]) -> Area | None:
    parts = []
    for shell in (each for each in outlines if not each.is_hole):
        holes = [each.area for each in outlines if each.is_hole and each.part == shell.part]
        parts.append(shapely.difference(shell.area, shapely.union_all(holes)))
    return area_of(shapely.union_all(parts))
