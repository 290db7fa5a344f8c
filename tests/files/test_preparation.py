import numpy as np
import pytest

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.preparation import Preparation, suggest_contrast
from tests.files.slicing import assert_slices_equal, noise


def prepared(values, **steps):
    return Preparation(**steps).apply(Image.from_array(values)).pixels


def test_the_default_changes_nothing():
    image = Image.from_array(noise((5, 6)))
    assert Preparation().apply(image) is image


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "u4", "f4", "bool"])
def test_inverting_is_exact(dtype):
    values = noise((20, 30), dtype)
    inverted = prepared(values, invert=True)[...]
    assert np.ptp(inverted.astype(float) + values) == 0
    assert_slices_equal(prepared(inverted, invert=True), values)


def test_contrast_merges_no_values_between_its_limits():
    values = np.arange(4096, dtype="u2").reshape(64, 64)
    stretched = prepared(values, contrast=(100, 3000))[...].ravel()
    assert (stretched[100], stretched[3000], len(set(stretched))) == (0, 65535, 2901)


@pytest.mark.parametrize("dtype", ["u2", "i4", "f4"])
def test_the_order_is_log_contrast_invert(dtype):
    values = np.array([[0, 10, 100, 1000, 10000]], dtype)
    result = prepared(values, log=True, contrast=(1, 3), invert=True)[0]
    assert result == pytest.approx([1, 1, 0.5, 0, 0], abs=1e-6)


def test_suggested_contrast_ignores_outliers_and_missing_data():
    values = np.linspace(10, 1000, 10000).reshape(100, 100)
    values[0, :3], values[50] = (1e9, np.nan, 0), -5
    image = Image(values, valid=values != -5)
    assert suggest_contrast(image) == pytest.approx((15, 995), abs=1)
    assert suggest_contrast(image, log=True) == pytest.approx((1.18, 3), abs=0.02)
    assert suggest_contrast(Image(np.zeros((4, 4)))) == (0, 1)


def test_limits_must_ascend():
    with pytest.raises(InputError, match="Contrast"):
        Preparation(contrast=(5, 5))
