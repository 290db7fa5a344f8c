import numpy as np
import pytest

from napari_ocm_lbp.features import tiles
from napari_ocm_lbp.features.describing import describe, describe_blocks

TURNABLE = "integrated+lmbp(12,2.5)+clbp(8,1.5)+rblbp(4,2,8)"
ALL = TURNABLE + "+ish+ulbp(16,2)+lbp(8,1)@2+clbp(8,1)@4+robust"


@pytest.fixture(scope="module")
def image():
    """Few gray levels, so that ties are common."""
    return np.random.default_rng(1).integers(0, 6, (330, 420), np.uint8)


@pytest.mark.parametrize(
    ("gain", "offset", "dtype"),
    [(1, 200, "u1"), (41, 3, "u1"), (257, 1000, "u2"), (9, -30, "i2"), (10**6, -(10**9), "i4")],
)
def test_gain_and_offset_change_nothing(image, gain, offset, dtype):
    changed = (image.astype(int) * gain + offset).astype(dtype)
    np.testing.assert_allclose(describe(changed, ALL), describe(image, ALL), rtol=1e-13)


@pytest.mark.parametrize("move", [np.rot90, np.flipud, np.fliplr, np.transpose])
def test_quarter_turns_and_flips_change_nothing(image, move):
    features = TURNABLE + "+ltp(8,2,1)"
    np.testing.assert_array_equal(describe(move(image), features), describe(image, features))


@pytest.mark.parametrize(
    ("rows", "size", "threads"), [(37, 5000, 1), (100, 9000, 3), (999, 2**24, 2)]
)
def test_tiles_and_threads_change_nothing(image, monkeypatch, rows, size, threads):
    mask = np.random.default_rng(2).random(image.shape) > 0.0002
    features = ALL + "+tone"
    expected = describe_blocks(image, features, 150, 50, threads=1, mask=mask)
    monkeypatch.setattr(tiles, "TILE_ROWS", rows)
    monkeypatch.setattr(tiles, "TILE_BYTES", size)
    np.testing.assert_array_equal(
        describe_blocks(image, features, 150, 50, threads, mask=mask), expected
    )


def test_invalid_pixels_have_no_effect_and_nan_is_invalid(image):
    mask = np.ones(image.shape, bool)
    mask[100:140, 60:300] = False
    expected = describe(image, ALL, mask)
    assert not np.array_equal(expected, describe(image, ALL))
    np.testing.assert_array_equal(describe(np.where(mask, image, 255), ALL, mask), expected)
    np.testing.assert_array_equal(describe(np.where(mask, image, np.nan), ALL), expected)
