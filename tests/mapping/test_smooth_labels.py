import numpy as np
import pytest
import shapely
from scipy.ndimage import map_coordinates

from napari_ocm_lbp.files.annotation import EXCLUDED, Mask
from napari_ocm_lbp.mapping.smooth_labels import SmoothLabels


def of_log_odds(log_odds, cell, shape, overlays=()):
    labels = (log_odds > 0).astype(np.uint8) + 1
    return SmoothLabels(labels, np.abs(log_odds), (cell, cell), shape, overlays)


@pytest.mark.parametrize("seed", range(4))
def test_two_classes_meet_where_the_interpolated_log_odds_are_zero(seed):
    rng = np.random.default_rng(seed)
    shape, cell = tuple(rng.integers(20, 60, 2)), rng.uniform(3, 9)
    log_odds = rng.uniform(-4, 4, np.ceil(np.divide(shape, cell)).astype(int))
    between = map_coordinates(
        log_odds, (np.indices(shape) + 0.5) / cell - 0.5, order=1, mode="nearest"
    )
    labels = of_log_odds(log_odds, cell, shape)
    whole, is_clear = np.asarray(labels), np.abs(between) > 0.01
    np.testing.assert_array_equal(whole[is_clear], 1 + (between > 0)[is_clear])
    np.testing.assert_array_equal(labels[3::4, -9:], whole[3::4, -9:])


def test_strokes_and_exclusions_hold_to_the_pixel():
    drawn = np.zeros((20, 20), np.uint8)
    drawn[3], drawn[:, 18] = 1, EXCLUDED
    labels = of_log_odds(np.ones((4, 4)), 10, (40, 40), [Mask(drawn, ("a", "b"), (2, 2))])
    expected = np.full((40, 40), 2)
    expected[6:8], expected[:, 36:38] = 1, 0
    np.testing.assert_array_equal(labels, expected)


def test_a_disk_in_a_huge_image_is_outlined_as_a_circle():
    side, cell, radius = 40_010, 500, 12_000
    centers = (np.indices((81, 81)) + 0.5) * cell
    labels = of_log_odds((radius - np.hypot(*(centers - 20_000))) / cell, cell, (side, side))
    outside, disk = labels.outlines().values()
    assert disk.area == pytest.approx(np.pi * radius**2, rel=0.002)
    assert disk.length == pytest.approx(2 * np.pi * radius, rel=0.03)  # Stairs add 27%.
    assert shapely.union(outside, disk).equals(shapely.box(0, 0, side, side))
