import numpy as np
import pytest

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files import axes
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.pixel_size import format_pixel_size, parse_pixel_size
from napari_ocm_lbp.files.resampling import resample
from tests.files.slicing import assert_slices_equal, noise


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("2", 2),
        ("0,5 µm", 0.5),
        ("3.9x11.5", (3.9, 11.5)),
        ("3,9 um \N{MULTIPLICATION SIGN} 11,5 um", (3.9, 11.5)),
        ("2 X 2", 2),
        *((text, None) for text in ("", "0", "2 x", "2 x -1", "1x2x3", "2 mm", "5%", "1e999")),
    ],
)
def test_typed_sizes(text, size):
    assert parse_pixel_size(text) == size
    assert size is None or parse_pixel_size(format_pixel_size(size)) == size


def test_resampling_to_oblong_pixels():
    ramp = np.arange(60.0) * np.ones((40, 1))
    image = resample(Image.from_array(ramp, pixel_size_um=(4, 5)), (4, 10))
    assert (image.shape, image.spacing_um) == ((40, 30), (4, 10))
    assert image.pixels[7, 1:-1] == pytest.approx(np.arange(1, 29) * 2 + 0.5)


@pytest.mark.parametrize("color", [(), (3,)])
def test_reslicing_swaps_pixels_and_sizes_alike(monkeypatch, color):
    monkeypatch.setattr(axes, "SLAB_BYTES", 1500)
    values = noise((6, 20, 30, *color))
    stack = Image.from_array(values, pixel_size_um=(2, 4), z_step_um=7)
    top, left = stack.reslice("top"), stack.reslice("left")
    assert (top.z_step_um, top.spacing_um, left.z_step_um, left.spacing_um) == (
        2,
        (7, 4),
        4,
        (2, 7),
    )
    assert_slices_equal(top.pixels, values.swapaxes(0, 1))
    assert_slices_equal(left.pixels, values.swapaxes(0, 2))
    assert Image.from_array(values, pixel_size_um=2).reslice("top").spacing_um is None
    with pytest.raises(InputError, match="not a stack"):
        stack.select(plane=0).reslice("top")
