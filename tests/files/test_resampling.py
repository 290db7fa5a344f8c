import numpy as np
import PIL.Image
import pytest

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files import resampling
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.resampling import resample
from tests.files.slicing import assert_slices_equal, noise


@pytest.mark.parametrize("spacing", [(0.4, 0.4), (0.9, 0.25), (1, 2), (3.3, 1.5)])
def test_agrees_with_pillow(spacing):
    values = noise((60, 80), "f4")
    image = resample(Image(values, spacing_um=spacing), 1)
    size = round(80 * spacing[1]), round(60 * spacing[0])
    expected = PIL.Image.fromarray(values).resize(size, PIL.Image.Resampling.BILINEAR)
    assert image.spacing_um == (1, 1)
    np.testing.assert_allclose(image.pixels[...], expected, atol=0.02)


@pytest.mark.parametrize(("shape", "dtype"), [((61, 83), "f4"), ((2, 61, 83, 3), "u1")])
@pytest.mark.parametrize("size", [0.77, 2.31])
def test_slicing_changes_no_bit(monkeypatch, shape, dtype, size):
    pixels = resample(Image.from_array(noise(shape, dtype), pixel_size_um=1), size).pixels
    whole = pixels[...]
    monkeypatch.setattr(resampling, "BLOCK_SIDE", 19)
    assert_slices_equal(pixels, whole)


def test_flat_stays_flat_and_no_data_stays_out():
    valid = np.ones((50, 50), bool)
    valid[20:30, 20:30] = False
    image = resample(Image(valid * 0.1, valid, spacing_um=(1, 1)), 1.7)
    assert np.array_equal(image.pixels[...] == 0.1, image.valid[...])
    assert 0.9 < image.valid[...].mean() < 0.96


def test_an_unknown_size_cannot_be_resampled():
    with pytest.raises(InputError, match="unknown"):
        resample(Image(noise((5, 5))), 1)
