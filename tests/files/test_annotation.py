import numpy as np
import pytest
import shapely

from napari_ocm_lbp.files.annotation import EXCLUDED, Mask, Region, area_of, regions_to_mask


def drawn(region, shape):
    whole = np.zeros(shape, bool)
    box, inside = region.rasterize(shape)
    whole[box] = inside
    return whole


@pytest.mark.parametrize("seed", range(25))
def test_rasterize_agrees_with_a_test_of_each_pixel_center(seed):
    rng = np.random.default_rng(seed)
    outline = area_of(shapely.Polygon(rng.uniform(-15, 65, (9, 2))))
    geometry = outline - shapely.Point(rng.uniform(10, 40, 2)).buffer(6)
    y, x = np.mgrid[:40, :50] + 0.5
    assert np.array_equal(drawn(Region(geometry), (40, 50)), shapely.contains_xy(geometry, x, y))


def test_regions_that_touch_share_no_pixel_and_miss_none():
    upper = Region(shapely.Polygon([(0, 0), (9, 0), (9, 9)]))
    lower = Region(shapely.Polygon([(0, 0), (9, 9), (0, 9)]))
    assert (drawn(upper, (9, 9)) ^ drawn(lower, (9, 9))).all()


@pytest.mark.parametrize("geometry", [shapely.box(20, 20, 30, 30), shapely.Polygon()])
def test_a_region_off_the_image_is_empty(geometry):
    assert Region(geometry).rasterize((10, 10))[1].size == 0


def test_exclusions_and_then_smaller_regions_win():
    regions = [
        Region(shapely.box(0, 0, 10, 3), "Ignore*"),
        Region(shapely.box(2, 2, 5, 5), "tumor"),
        Region(shapely.box(0, 0, 8, 8), "stroma"),
        Region(shapely.box(8, 8, 10, 10)),
    ]
    mask = regions_to_mask(regions, (10, 10))
    assert mask.classes == ("tumor", "stroma")
    assert [mask.labels[i, i] for i in (2, 3, 6, 9)] == [EXCLUDED, 1, 2, 0]


def test_regions_on_a_huge_image_give_a_bounded_mask():
    mask = regions_to_mask([Region(shapely.box(1000, 2000, 3000, 2500), "a")], (40_000, 40_000))
    assert mask.labels.size <= 16_000_000
    assert mask.labels.sum() * np.prod(mask.scale) == 2000 * 500


def test_renaming_merges_and_unlabels():
    mask = Mask(np.uint8([[0, 1, 2, 3, EXCLUDED]]), ("a", "b", "c")).renamed([None, "x", "x"])
    assert (mask.classes, mask.labels.tolist()) == (("x",), [[0, 0, 1, 1, EXCLUDED]])
