import numpy as np
import pytest

from napari_ocm_lbp.features.coverage import Enlarged
from napari_ocm_lbp.files.annotation import Region, regions_to_mask
from napari_ocm_lbp.files.outlines import outlines


@pytest.mark.parametrize("seed", range(40))
def test_outlines_hold_exactly_the_pixels_of_their_cells(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 60, 2).tolist())
    scale = tuple(rng.choice([0.7, 1, 2.5, 3, 4.37, 7], 2).tolist())
    values = rng.integers(0, rng.integers(1, 5), np.ceil(np.divide(shape, scale)).astype(int))
    drawn = np.zeros(shape, int)
    for value, area in outlines(values, scale, shape).items():
        assert area.is_valid
        box, inside = Region(area).rasterize(shape)
        drawn[box] += value * inside
    np.testing.assert_array_equal(drawn, Enlarged(values, scale, shape)[:, :])


def test_outlines_of_a_large_map_become_a_mask_with_the_same_borders():
    values, shape = np.random.default_rng(0).integers(1, 3, (10, 10)), (10_000, 10_000)
    areas = outlines(values, (1000, 1000), shape)
    mask = regions_to_mask([Region(area, str(value)) for value, area in areas.items()], shape)
    band = np.s_[990:1010, :]
    expected = Enlarged(values, (1000, 1000), shape)[band]
    np.testing.assert_array_equal(Enlarged(mask.labels, mask.scale, shape)[band], expected)
