import dask.array
import numpy as np
import pytest

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.image import Image
from tests.files.slicing import assert_slices_equal, noise

GRAY = noise((20, 30))


@pytest.mark.parametrize(
    "array", [GRAY, GRAY[None], GRAY[..., None], dask.array.from_array(GRAY, 7)]
)
def test_singleton_axes_are_dropped(array):
    image = Image.from_array(array)
    assert (image.axes, image.channels, image.fingerprint()) == ("", (), None)
    assert_slices_equal(image.pixels, GRAY)


def test_alpha_is_dropped_and_colors_are_channels():
    values = noise((20, 30, 4))
    image = Image.from_array(values)
    assert image.select() is image
    assert_slices_equal(image.pixels, values[..., :3])
    assert_slices_equal(image.select(" Green").pixels, values[..., 1])
    with pytest.raises(InputError, match="red, green, blue"):
        image.select("3")


def test_planes_and_channels_are_never_guessed():
    values = noise((2, 3, 20, 30, 2))
    image = Image.from_array(values)
    assert (image.axes, image.plane_count, image.shape) == ("TZC", 6, (20, 30))
    assert_slices_equal(image.select("1", 4).pixels, values[1, 1, ..., 1])
    for choice, cause in [((None, 0), "0, 1"), (("0", None), "0 to 5"), (("0", 6), "0 to 5")]:
        with pytest.raises(InputError, match=cause):
            image.select(*choice)


@pytest.mark.parametrize("array", [np.zeros(5), np.zeros((0, 5)), np.zeros((5, 5), complex)])
def test_what_is_no_image_is_named(array):
    with pytest.raises(InputError, match=r"^layer: "):
        Image.from_array(array, name="layer")


def test_oblong_pixels_keep_their_area():
    image = Image(GRAY, spacing_um=(1, 4))
    assert (image.pixel_size_um, image.has_square_pixels) == (2, False)
    with pytest.raises(InputError, match="above 0"):
        image.with_pixel_size(float("nan"))


def test_coarse_levels_and_thumbnails_share_one_pass():
    values, reads = noise((2, 40, 6000)), []

    class Counting:
        shape, dtype = values.shape, values.dtype

        def __getitem__(self, key):
            reads.append(key)
            return values[key]

    image = Image.from_array(Counting())
    assert image.thumbnail(300).shape == (2, 300)
    levels = image.pyramid()
    assert [level.shape[2] for level in levels] == [6000, 3000, 1500, 750]
    assert np.array_equal(levels[2][0], values[0, ::4, ::4])
    assert np.array_equal(levels[3][0], values[0, ::8, ::8])
    assert len(reads) == 1
    assert np.array_equal(levels[1], values[:, ::2, ::2])
    assert np.array_equal(image.data, values)


def test_a_thumbnail_averages():
    values = noise((20, 30, 3))
    means = values.reshape(4, 5, 6, 5, 3).mean(axis=(1, 3))
    assert np.array_equal(Image.from_array(values).thumbnail(6), np.rint(means))
