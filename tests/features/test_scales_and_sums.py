import numpy as np
import pytest

from napari_ocm_lbp.features import tiles
from napari_ocm_lbp.features.counting import count, recount
from napari_ocm_lbp.features.describing import describe, describe_blocks, pattern_map
from napari_ocm_lbp.features.families import tone
from napari_ocm_lbp.features.feature_text import parse_features
from napari_ocm_lbp.features.grid import Windows
from napari_ocm_lbp.features.tiles import Source
from tests.texture import reference


def shrunk(image, factor):
    rows, columns = np.array(image.shape) // factor
    whole = image[: rows * factor, : columns * factor]
    return whole.reshape(rows, factor, columns, factor).mean((1, 3))


def middles(region, factor):
    rows, columns = np.array(region.shape) // factor
    return region[factor // 2 :: factor, factor // 2 :: factor][:rows, :columns]


@pytest.fixture(params=range(4))
def case(request, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_ROWS", 23 + request.param)
    monkeypatch.setattr(tiles, "TILE_BYTES", 4000)
    rng = np.random.default_rng(request.param)
    shape = rng.integers(70, 130, 2)
    image = rng.integers(0, 256, (*shape, 3), np.uint8)
    return image, rng.random(shape) > 0.0003, rng.random(shape) > 0.3


@pytest.mark.parametrize("factor", [2, 4, 8])
@pytest.mark.parametrize("operator", ["albp(8,1.5)", "clbp(4,1)", "ltp(8,1,5)"])
def test_a_shrunk_operator_is_the_operator_on_the_means_of_squares(case, operator, factor):
    image, mask, region = case
    small = shrunk(np.where(mask, reference.gray(image).astype(float), np.nan), factor)
    np.testing.assert_array_equal(
        describe(image, f"{operator}@{factor}", mask, region=region),
        describe(small, operator, region=middles(region, factor)),
    )
    bins = pattern_map(image, f"{operator}@{factor}", mask)
    expected = pattern_map(small, operator)
    assert bins.shape[-2:] == mask.shape
    rows, columns = small.shape
    np.testing.assert_array_equal(bins[..., ::factor, ::factor][..., :rows, :columns], expected)


def test_wlbp_weighs_each_pattern_by_the_laplacian_and_by_its_square(case):
    image, mask, _ = (part[:24] for part in case)
    gray = reference.gray(image)
    bins = reference.pattern_maps(image, "wlbp", (8, 2), mask)[0]
    counted = np.argwhere(bins >= 0)
    weights = np.abs([sum(reference.d(gray, *at, 4, p, 2) for p in range(4)) for at in counted])
    sums = [np.bincount(bins[bins >= 0], weights.astype(float) ** k, 10) for k in (1, 2)]
    expected = np.concatenate([each / each.sum() for each in sums])
    np.testing.assert_allclose(describe(image, "wlbp(8,2)", mask), expected, rtol=1e-12)


def test_a_flat_image_has_no_weight_and_no_contrast():
    flat = np.full((64, 64), 9, np.uint8)
    assert not describe(flat, "coarse").any()
    assert describe(flat, "tone").tolist() == [9, 0.5, 0.5] + [0] * 36


def test_tone_equals_plain_statistics(case):
    image, mask, region = case
    red, green, blue = np.moveaxis(np.where(mask[..., None], image, np.nan), -1, 0)
    planes = (77 * red + 150 * green + 29 * blue) / 256, red - green, blue - (red + green) / 2
    found = dict(zip(tone.COLUMNS, describe(image, "tone", mask, region=region), strict=True))
    for name, plane in zip(tone.PLANES, planes, strict=True):
        for scale in tone.SCALES:
            padded = np.pad(shrunk(plane, scale), 1, constant_values=np.nan)
            around = [np.roll(padded, step, axis) for step in (1, -1) for axis in (0, 1)]
            contrast = np.mean(np.abs(around - padded), axis=0)[1:-1, 1:-1]
            counted = np.isfinite(contrast) & middles(region, scale)
            levels, logs = padded[1:-1, 1:-1][counted], np.log2(1 + 2 * contrast[counted])
            assert found[f"{name} spread@{scale}"] == pytest.approx(np.log2(1 + 2 * levels.std()))
            # The kernel's logarithm is linear between powers of two, and up to 0.09 lower.
            assert 0 < logs.mean() - found[f"{name} contrast@{scale}"] < 0.09
            assert found[f"{name} contrast spread@{scale}"] == pytest.approx(logs.std(), abs=0.02)
            if (name, scale) == ("gray", 1):
                assert found["brightness"] == pytest.approx(levels.mean())


def test_float_sums_do_not_depend_on_the_threads():
    image = np.random.default_rng(0).normal(size=(1100, 1000))
    one, three = (describe_blocks(image, "coarse+tone", 300, 100, n) for n in (1, 3))
    np.testing.assert_array_equal(one, three)


def test_recounting_around_a_change_equals_counting_anew():
    rng = np.random.default_rng(0)
    image, valid = rng.integers(0, 256, (430, 390), np.uint8), np.ones((430, 390), bool)
    features, grid = parse_features("robust+tone"), Windows(image.shape, 60, 20).grid
    changed = np.zeros(grid.shape, bool)
    for row, column in [(0, 0), (9, 12), (9, 3), (grid.shape[0] - 1, 5)]:
        changed[row, column] = True
        valid[slice(*grid.rows[row : row + 2]), slice(*grid.columns[column : column + 2])] = False
    source = Source(image, (valid,))
    patched = recount(count(Source(image), features, grid), source, grid, changed)
    for found, expected in zip(
        patched.arrays(), count(source, features, grid).arrays(), strict=True
    ):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("operator", ["ltp(8,1,5)", "ltp(8,2,5)@2"])
@pytest.mark.parametrize("brightest", [1, 255])
def test_ltp_counts_the_same_gray_levels_in_floats(operator, brightest):
    image = np.random.default_rng(0).integers(100, 120, (60, 70), np.uint8)
    floats = (image / 255 * brightest).astype(np.float32)
    np.testing.assert_allclose(describe(floats, operator), describe(image, operator), atol=1e-3)
    assert (pattern_map(floats, operator) == pattern_map(image, operator)).mean() > 0.999


def test_an_ltp_threshold_under_1_is_in_the_units_of_the_image():
    image = np.random.default_rng(0).integers(100, 120, (60, 70), np.uint8)
    expected = describe(image, "ltp(8,1,4)")
    np.testing.assert_array_equal(describe(image / 256, f"ltp(8,1,{4 / 256})"), expected)
