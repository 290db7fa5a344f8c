import numpy as np
import pytest
from scipy import ndimage, signal

from napari_ocm_lbp.features import tiles
from napari_ocm_lbp.features.describing import describe
from napari_ocm_lbp.features.families import gabor


def plain_gabor(image, valid, region):
    columns = []
    for frequency in gabor.FREQUENCIES:
        bank = gabor.filters(frequency)
        counted = ndimage.minimum_filter(valid, len(bank[0]), mode="constant") & region
        sizes = [abs(signal.fftconvolve(image * valid, each, "same"))[counted] for each in bank]
        columns += [*np.mean(sizes, axis=1), *np.std(sizes, axis=1)]
    return columns


@pytest.mark.parametrize("seed", range(3))
def test_columns_equal_the_plain_convolution_in_any_tiles(seed, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_ROWS", 70 + seed)
    monkeypatch.setattr(gabor, "_CHUNK", 60)
    rng = np.random.default_rng(seed)
    shape = rng.integers(120, 150, 2)
    image, region = rng.integers(30000, 30200, shape, np.uint16), rng.random(shape) > 0.3
    valid = np.ones(shape, bool)
    valid[10, 100] = False
    found = describe(image, "gabor", valid, region=region)
    np.testing.assert_allclose(found, plain_gabor(image, valid, region), rtol=1e-4)
    image[10, 100] = 0
    np.testing.assert_array_equal(describe(image, "gabor", valid, region=region), found)


def test_a_wave_excites_its_own_filter_and_its_neighbors_meet_it_at_half():
    def response(frequency):
        wave = np.cos(2 * np.pi * frequency * np.arange(100)) * np.ones((100, 1))
        return describe(wave, "gabor").reshape(4, 2, 6)[:, 0]

    peak = response(0.1)
    assert np.unravel_index(peak.argmax(), peak.shape) == (2, 0)
    np.testing.assert_allclose(response(0.4 / 3)[1:3, 0] / peak.max(), 0.5, atol=0.03)


def test_only_the_invariant_form_survives_a_quarter_turn():
    image = ndimage.gaussian_filter(np.random.default_rng(0).random((110, 120)), (1, 3))
    before, after = (describe(each, "gabor+rigabor") for each in (image, np.rot90(image)))
    np.testing.assert_allclose(after[48:], before[48:], atol=1e-7)
    assert abs(after[:48] / before[:48]).max() > 2
