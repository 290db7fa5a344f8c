import numpy as np
import pytest

from napari_ocm_lbp.mapping.smoothing import Neighborhood, smooth, spread_corrections

SIDE = 60


def usual_edges():
    return np.ones((SIDE - 1, SIDE), np.float32), np.ones((SIDE, SIDE - 1), np.float32)


def two_classes(lead_of_second):
    return np.stack([np.zeros_like(lead_of_second), lead_of_second]).astype(np.float32)


@pytest.mark.parametrize("seed", range(4))
def test_the_sums_follow_both_paths_that_turn_once(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(1, 7, 2)
    down = rng.random((height - 1, width), np.float32)
    across, values = rng.random((height, width - 1), np.float32), rng.random((height, width))
    expected = np.zeros(values.shape)
    for y, x, v, u in np.ndindex(height, width, height, width):
        rows, columns = slice(*sorted((y, v))), slice(*sorted((x, u)))
        for row, column in ((y, u), (v, x)):
            share = down[rows, column].prod() * across[row, columns].prod()
            expected[y, x] += values[v, u] * share / 2
    found = Neighborhood(down, across.T.copy()).sums(values[None])[0]
    np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_smoothing_drops_specks_but_keeps_a_strand_between_edges():
    lead = np.full((SIDE, SIDE), -1.0)
    lead[10, 10] = lead[:, 40] = 1
    down, across = usual_edges()
    across[:, 39:41] = 20
    assert smooth(two_classes(lead), (down, across), 0).argmax(axis=0)[10, 10]
    labels = smooth(two_classes(lead), (down, across), 1).argmax(axis=0)
    np.testing.assert_array_equal(labels, np.tile(np.arange(SIDE) == 40, (SIDE, 1)))
    assert not smooth(two_classes(lead), usual_edges(), 2).argmax(axis=0).any()


@pytest.mark.parametrize(("length", "least", "most"), [(16, 0, 0), (1, 300, 400)])
def test_a_correction_spreads_by_its_size_and_only_over_the_wrong_area(length, least, most):
    lead = np.full((SIDE, SIDE), -3.0)
    lead[10:30, 5:25] = lead[10:30, 30:50] = 2
    painted = np.full(lead.shape, -1)
    painted[20, 7 : 7 + length] = 0
    scores = two_classes(lead)
    raised = spread_corrections(scores, scores.argmax(axis=0), painted, usual_edges())
    labels = smooth(raised, usual_edges(), 1, painted=painted).argmax(axis=0)
    assert not labels[painted == 0].any()
    assert least <= labels[:, :27].sum() <= most
    assert labels[12:28, 32:48].all()
