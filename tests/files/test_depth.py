import numpy as np
import pytest
import tifffile

from napari_ocm_lbp import read_image
from napari_ocm_lbp.files.depth import depth_of
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.preparation import Preparation

COMPENSATED = Preparation(attenuation=True)
LIGHT = np.array([0.02, 0.02, *0.9 ** np.arange(10)])
"""Two slices of air, and then tissue that fades."""


def fading(dtype, inverted):
    signal = np.random.default_rng(0).uniform(10, 240, (120, 120)) * LIGHT[:, None, None]
    return (250 - signal if inverted else 5 + signal).astype(dtype)


@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_every_slice_of_tissue_is_restored_and_the_air_is_left_alone(dtype, inverted):
    pixels = fading(dtype, inverted)
    stack = Image.from_array(pixels)
    restored = np.asarray(COMPENSATED.apply(stack))
    assert restored.dtype == pixels.dtype
    np.testing.assert_array_equal(restored[:3], pixels[:3])
    assert np.abs(restored[3:] - pixels[2].astype(float)).max() <= 4
    signals = [depth_of(stack.narrow(plane=k)).signal for k in range(len(LIGHT))]
    assert signals == pytest.approx(LIGHT, abs=0.01)


def test_a_slice_is_compensated_as_in_its_stack_and_is_cached_apart(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", fading("u1", True), imagej=True, metadata={"axes": "ZYX"})
    plane = read_image(tmp_path / "a.tif", plane=7)
    whole = COMPENSATED.apply(read_image(tmp_path / "a.tif"))
    np.testing.assert_array_equal(COMPENSATED.apply(plane), whole.pixels[7])
    assert COMPENSATED.apply(plane).fingerprint() != plane.fingerprint()


def test_a_picture_and_a_time_series_have_no_depth(tmp_path):
    tifffile.imwrite(tmp_path / "t.tif", fading("u1", True), imagej=True, metadata={"axes": "TYX"})
    for image in (read_image(tmp_path / "t.tif", plane=7), Image.from_array(fading("u1", True)[7])):
        assert COMPENSATED.apply(image) is image
        assert depth_of(image).signal == 1
