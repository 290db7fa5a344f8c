from dataclasses import replace

import numpy as np
import pytest
import shapely

from napari_ocm_lbp.files.annotation import Region
from napari_ocm_lbp.workbench.outlines import Outline, outlines_of, redrawn

HOLED = shapely.box(0.123456789, 0, 30, 30).difference(shapely.box(10, 10, 20, 20))
PARTED = shapely.union(shapely.box(40, 0, 50, 10), shapely.box(60, 0, 70, 10))
REGIONS = (Region(HOLED, "a", 0.7, "ring"), Region(PARTED, "b"), Region(shapely.box(0, 40, 9, 49)))
BOX = np.array([[0, 0], [0, 20], [10, 20], [10, 0]])


def as_drawn(outlines):
    return [Outline(np.float32(each.corners)) for each in outlines]


@pytest.mark.parametrize("seed", range(20))
def test_edits_of_other_regions_leave_holes_parts_and_precision(seed):
    rng, regions, outlines = np.random.default_rng(seed), REGIONS, outlines_of(REGIONS)
    for _ in range(8):
        now, at = as_drawn(outlines), rng.integers(4, len(outlines) + 1)
        if at == len(now):
            now.append(Outline(BOX + rng.uniform(0, 99, 2), bool(rng.integers(2))))
        elif rng.integers(2):
            now[at] = replace(now[at], corners=now[at].corners + 3)
        else:
            del now[at]
        regions, outlines = redrawn(regions, outlines, now, None)
        assert regions[:2] == REGIONS[:2]
        assert len(regions) == len(now) - 2


def test_holes_and_parts_are_edited_one_by_one():
    before = outlines_of(REGIONS)
    shell, hole, first, second, other = as_drawn(before)
    moved = replace(hole, corners=hole.corners + 5)
    ring = redrawn(REGIONS, before, [shell, moved, first, second, other], None)[0][0]
    assert (ring.label, ring.confidence, ring.name) == ("a", 0.7, "ring")
    assert ring.geometry.interiors[0].bounds == (15, 15, 25, 25)
    filled, half, _ = redrawn(REGIONS, before, [shell, second, other], None)[0]
    assert (len(filled.geometry.interiors), half.geometry.area, half.label) == (0, 100, "b")
    assert redrawn(REGIONS, before, [hole, first, second, other], None)[0] == REGIONS[1:]


def test_new_shapes_cover_the_pixels_that_they_are_drawn_around():
    crossed = Outline(BOX[[0, 2, 1, 3]])
    drawn = [Outline(BOX - 0.5), Outline(BOX, is_ellipse=True), crossed, Outline(BOX[:2])]
    (box, ellipse, bow), outlines = redrawn((), [], drawn, None)
    assert box.geometry.bounds == (0, 0, 20, 10)
    assert ellipse.geometry.area == pytest.approx(np.pi * 10 * 5, rel=0.01)
    assert (bow.geometry.area, len(outlines)) == (100, 3)
