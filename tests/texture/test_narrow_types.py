"""Narrow arithmetic and narrow counters must give what wide ones give, right up to their limits."""

import numpy as np
import pytest

from napari_ocm_lbp.features import tiles
from napari_ocm_lbp.features.counting import count
from napari_ocm_lbp.features.describing import pattern_map
from napari_ocm_lbp.features.feature_text import parse_features
from napari_ocm_lbp.features.grid import Grid, Windows
from napari_ocm_lbp.features.tiles import Source
from napari_ocm_lbp.texture import program, tracing
from tests.texture import reference

MIXED = parse_features("lbp(8,2)+albp(8,2)+albp(5,1.3)+lmbp(8,1)+sblbp(8,4)+rblbp(8,2,2)")
WITH_THRESHOLDS = parse_features("ltp(8,2,3)+clbp(8,1)")


def counts_of(image, features, side=4):
    return count(Source(image), features, Windows(image.shape, side, side).grid).of


def assert_same_counts(image, expected_from, features=MIXED):
    found, expected = counts_of(image, features), counts_of(expected_from, features)
    for operator in features:
        np.testing.assert_array_equal(found[operator], expected[operator], str(operator))


def near_ties(kind):
    """Whole numbers from 0 to 4095 in which many comparisons tie, or all but tie."""
    rng = np.random.default_rng(0)
    y, x = np.mgrid[:200, :200]
    return {
        "faint noise": rng.integers(0, 40, x.shape),
        "noise": rng.integers(0, 4096, x.shape),
        "specks": 9 + rng.choice([-1, 0, 1], x.shape, p=[0.02, 0.96, 0.02]),
        "ramp": 7 * x + 13 * y + (rng.random(x.shape) < 0.01),
        "flat spots": np.where((x % 64 < 7) & (y % 9 < 7), 2001, rng.integers(0, 4096, x.shape)),
    }[kind]


KINDS = ["faint noise", "noise", "specks", "ramp", "flat spots"]


@pytest.mark.parametrize("kind", KINDS)
def test_near_ties_at_the_top_of_16_bits_fall_as_in_64_bits(kind):
    levels = near_ties(kind)
    brightest = (levels + 65535 - levels.max()).astype(np.uint16)
    assert_same_counts(brightest, levels - 2**40, MIXED + WITH_THRESHOLDS)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("offset", [2**16, 2**19, 2**24 - 4096, -(2**18), -2000])
def test_near_ties_in_float32_fall_as_in_integers_at_any_scale(kind, offset):
    levels = near_ties(kind)
    for power in (-149, -100, -24, 0, 75, 103):
        assert_same_counts(np.ldexp(levels + offset, power).astype(np.float32), levels - 2**40)


@pytest.mark.parametrize("odd_one", [3, 3.5, -1, 65536])
def test_floats_count_the_same_whether_or_not_they_pass_for_whole_numbers(odd_one):
    image = near_ties("faint noise").astype(np.float32)
    image[7, 7] = odd_one
    assert_same_counts(image, (2 * image).astype(int) - 2**40, MIXED + WITH_THRESHOLDS[1:])


def test_a_hot_pixel_or_an_infinite_one_changes_nothing_beyond_the_margin():
    levels = near_ties("faint noise")
    for hot in (3e38, 1e20, np.inf, np.nan):
        image = (levels + 2**18).astype(np.float32)
        image[0, ::50] = hot
        found, expected = counts_of(image, MIXED), counts_of(levels, MIXED)
        for operator in MIXED:
            np.testing.assert_array_equal(found[operator][2:], expected[operator][2:])


@pytest.mark.parametrize("top", [255, 256, 65535, 65536])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [("rblbp", (8, 16, 1)), ("rblbp", (3, 43, 1)), ("ltp", (2, 1, 255)), ("ltp", (2, 1, 2**31))],
)
def test_the_largest_sums_of_each_type_do_not_overflow(top, name, arguments):
    """128 samples of 8 bits just fit int32, and 129 do not."""
    side = 2 * reference.margin_of(name, arguments) + 1
    bright = np.full((side, side + 1), top)
    bright[side // 2, side // 2] = 0
    text = f"{name}({','.join(map(str, arguments))})"
    for image in (bright, top - bright):
        expected = reference.pattern_maps(image, name, arguments)
        np.testing.assert_array_equal(pattern_map(image, text).reshape(expected.shape), expected)


@pytest.mark.parametrize("tile_rows", [100, 1020])
@pytest.mark.parametrize("shape", [(255, 257), (256, 256), (128, 256), (127, 258)])
@pytest.mark.parametrize(("text", "radii"), [("lbp(8,1)", 1), ("ish(8,0.5,1)", 2)])
def test_a_full_cell_does_not_overflow_its_counter(monkeypatch, tile_rows, shape, text, radii):
    monkeypatch.setattr(tiles, "TILE_ROWS", tile_rows)
    (operator,) = parse_features(text)
    flat = np.zeros((shape[0] + 2, shape[1] + 2), np.uint8)
    counts = count(Source(flat), [operator], Grid((1, shape[0] + 1), (1, shape[1] + 1)))
    assert counts.of[operator].max() == shape[0] * shape[1] * radii


def test_counts_of_small_cells_stay_in_two_bytes(monkeypatch):
    monkeypatch.setattr(tiles, "TILE_ROWS", 50)
    found = counts_of(near_ties("noise").astype(np.uint8), MIXED, side=32)
    assert {counts.dtype for counts in found.values()} == {np.dtype(np.uint16)}


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_vectors_of_another_cpu_give_the_same_counts(monkeypatch, dtype):
    image = near_ties("faint noise").astype(dtype)
    features = parse_features("albp(8,2)+sblbp(8,2)")
    expected = counts_of(image, features)
    other = {32: 64, 64: 32}[tracing.vector_bytes()]
    monkeypatch.setattr(program, "vector_bytes", lambda: other)
    # In another order they are another program, which is compiled anew.
    found = counts_of(image, features[::-1])
    for operator in features:
        np.testing.assert_array_equal(found[operator], expected[operator])
