import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, map_coordinates

from napari_ocm_lbp.features.fields import Field


def random_field(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 20, 2))
    values = rng.random((*shape, 3), np.float32)
    return rng, Field(values, (4.0, 6.0), rng.random(shape) < 0.8)


@pytest.mark.parametrize("seed", range(8))
def test_a_window_is_the_gaussian_mean_of_the_known_entries(seed):
    rng, field = random_field(seed)
    sigma, known = rng.uniform(1, 20), field.known[..., None].astype(float)
    sums, weights = (
        gaussian_filter(each, (sigma / 4, sigma / 6, 0), mode="constant", truncate=3)
        for each in (field.values * known, known)
    )
    expected = sums[field.known] / weights[field.known]
    np.testing.assert_allclose(field.blurred(sigma).values[field.known], expected, rtol=1e-4)
    centers = (np.argwhere(field.known) + 0.5) * field.step
    np.testing.assert_allclose(field.sample(centers, sigma), expected, rtol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_another_grid_is_interpolated_between_the_centers(seed):
    _, field = random_field(seed)
    places = np.meshgrid((np.arange(9) + 0.5) * 5 / 4, (np.arange(7) + 0.5) * 3 / 6, indexing="ij")
    expected = map_coordinates(
        field.values[..., 1], np.array(places) - 0.5, order=1, mode="nearest"
    )
    np.testing.assert_allclose(field.on_grid((9, 7), (5, 3))[..., 1], expected, atol=1e-5)
