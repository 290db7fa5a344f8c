import numpy as np
import pytest

from napari_ocm_lbp.features import tiles
from napari_ocm_lbp.features.counting import count
from napari_ocm_lbp.features.feature_text import parse_features
from napari_ocm_lbp.features.fine_counting import count_fine, recount_fine
from napari_ocm_lbp.features.grid import Grid, Windows
from napari_ocm_lbp.features.tiles import Source

FEATURES = parse_features("lbp(8,1)+lbp(8,2)+tone")


def random_source(seed):
    rng = np.random.default_rng(seed)
    return Source(rng.integers(0, 256, rng.integers(90, 150, 2), np.uint8))


@pytest.mark.parametrize(("seed", "cell", "pooling"), [(0, 8, 1), (1, 10, 1), (2, 8, 3)])
def test_one_pass_gives_what_two_plain_ones_do(seed, cell, pooling, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_ROWS", 37)
    source = random_source(seed)
    blocks = Windows(source.shape, 60, 20).grid
    values, counts = count_fine(source, FEATURES, cell, cell * pooling, blocks)
    for family, expected in count(source, FEATURES, blocks).of.items():
        np.testing.assert_allclose(counts.of[family], expected, rtol=1e-5)
    assert values.valid.sum() == np.prod(source.shape)

    plain = count(source, FEATURES, Grid.whole(source.shape).in_cells(cell))
    inner = np.s_[pooling : 3 * pooling, pooling : 3 * pooling]
    for family, found in values.columns_by_family(FEATURES):
        roots = np.sqrt(family.columns(plain.of[family][inner]))
        means = roots.reshape(2, pooling, 2, pooling, -1).mean(axis=(1, 3))
        found = found[1:3, 1:3] / (255 if family.is_histogram else 1)
        np.testing.assert_allclose(found, means, atol=0.002)


def test_recounting_around_an_exclusion_equals_counting_anew():
    source = random_source(3)
    valid = np.ones(source.shape, bool)
    valid[40:56, 24:48] = False
    masked, whole = Source(source.pixels, (valid,)), Grid.whole(source.shape)
    before, after = (count_fine(source, FEATURES, 8, 8, whole)[0] for _ in range(2))
    changed = np.zeros(before.valid.shape, bool)
    changed[5:7, 3:6] = True
    recount_fine(after, masked, FEATURES, 8, 8, changed)
    expected, _ = count_fine(masked, FEATURES, 8, 8, whole)
    assert not np.array_equal(before.patterns, after.patterns)
    for ours, theirs in zip(after.arrays(), expected.arrays(), strict=True):
        np.testing.assert_array_equal(ours, theirs)
