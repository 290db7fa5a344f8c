import numpy as np
import pytest
from skimage import data
from skimage.feature import local_binary_pattern

from napari_ocm_lbp.features.describing import describe, describe_blocks, pattern_map
from napari_ocm_lbp.features.families.lbp import Operator
from napari_ocm_lbp.texture.definitions import DEFINITIONS
from tests.texture import reference

KINDS = ["uint8", "ties", "uint16", "int32", "float32", "color", "float color"]


def random_image(rng, kind, shape):
    if kind == "ties":
        return rng.integers(0, 2, shape).astype(np.uint8) * 255
    if kind == "color":
        return rng.integers(0, 256, (*shape, 3), np.uint8)
    if "float" in kind:
        image = rng.normal(size=(*shape, 3) if "color" in kind else shape).astype(np.float32)
        image[tuple(rng.integers(shape))] = rng.choice([np.nan, np.inf])
        return image
    info = np.iinfo(kind)
    return rng.integers(info.min, info.max, shape, kind, endpoint=True)


def random_arguments(rng, name):
    points = int(rng.choice([2, 3, 5, 8, 8, 12, 16, 32]))
    radius, whole = round(rng.uniform(0.3, 4), 2), int(rng.integers(1, 3))
    return {
        "sblbp": (points, whole + 1),
        "rblbp": (points, whole, int(rng.integers(1, 3))),
        "ish": (points, radius, whole),
        "ltp": (points, radius, float(rng.choice([0, 0.5, 5, 300]))),
    }.get(name, (points, radius))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", [name for name in DEFINITIONS if name != "wlbp"])
def test_pattern_maps_and_histograms_equal_the_plain_reference(name, kind):
    rng = np.random.default_rng([KINDS.index(kind), list(DEFINITIONS).index(name)])
    arguments = random_arguments(rng, name)
    shape = (11, int(rng.integers(40, 80)))
    image, mask = random_image(rng, kind, shape), rng.random(shape) > 0.004
    operator = Operator(name, arguments)
    expected = reference.pattern_maps(image, name, arguments, mask)
    found = pattern_map(image, str(operator), mask).reshape(expected.shape)
    np.testing.assert_array_equal(found, expected, str(operator))
    groups = [expected] if name == "ish" else expected
    shares = [
        np.bincount(bins[bins >= 0], minlength=histogram.bin_count) / (bins >= 0).sum()
        for bins, histogram in zip(groups, operator.histograms, strict=True)
    ]
    np.testing.assert_array_equal(describe(image, str(operator), mask), np.concatenate(shares))


@pytest.mark.parametrize("kind", ["uint8", "uint16", "int32"])
@pytest.mark.parametrize(("name", "arguments"), [("sblbp", (32, 64)), ("rblbp", (32, 64, 2))])
def test_the_longest_sums_of_extreme_pixels_do_not_overflow(kind, name, arguments):
    margin, info = reference.margin_of(name, arguments), np.iinfo(kind)
    image = np.full((2 * margin + 1, 2 * margin + 2), info.max, kind)
    image[margin, margin] = info.min
    expected = reference.pattern_maps(image, name, arguments)[0]
    np.testing.assert_array_equal(pattern_map(image, str(Operator(name, arguments))), expected)


@pytest.mark.parametrize("seed", range(6))
def test_windows_are_centered_slide_inward_and_use_real_neighbors(seed):
    rng = np.random.default_rng(seed)
    stride = int(rng.integers(3, 30))
    block = stride * int(rng.choice([1, 3, 5]))
    image = rng.integers(0, 256, rng.integers(40, 300, 2), np.uint8)
    mask = np.ones(image.shape, bool)
    mask[: image.shape[0] // 2, : image.shape[1] // 2] = False
    bins = pattern_map(image, "lbp(8,1)", mask)
    found = describe_blocks(image, "lbp(8,1)", block, stride, mask=mask)
    assert found.shape == (*np.ceil(np.divide(image.shape, stride)), 10)
    for cell in np.ndindex(found.shape[:2]):
        starts = [
            max(0, min(index * stride + stride // 2 - block // 2, length - block))
            for index, length in zip(cell, image.shape, strict=True)
        ]
        window = tuple(slice(start, start + block) for start in starts)
        counted = bins[window][bins[window] >= 0]
        if mask[window].mean() < 0.25 or not counted.size:
            assert np.isnan(found[cell]).all()
        else:
            expected = np.bincount(counted, minlength=10) / counted.size
            np.testing.assert_array_equal(found[cell], expected)


def test_a_region_only_chooses_centers():
    rng = np.random.default_rng(0)
    image, region = rng.integers(0, 256, (300, 200), np.uint8), rng.random((300, 200)) > 0.7
    bins = pattern_map(image, "albp(8,3)")[region]
    expected = np.bincount(bins[bins >= 0], minlength=10) / (bins >= 0).sum()
    np.testing.assert_array_equal(describe(image, "albp(8,3)", region=region), expected)


@pytest.mark.parametrize("radius", [1, 2, 4, 8, 16])
def test_agrees_with_scikit_image_on_camera(radius):
    ours = pattern_map(data.camera(), f"lbp(8,{radius})")
    theirs = local_binary_pattern(data.camera(), 8, radius, "uniform")
    assert np.mean((ours == theirs)[ours >= 0]) >= 0.994
