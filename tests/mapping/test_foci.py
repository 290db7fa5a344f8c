import numpy as np
import pytest
from scipy import ndimage

from napari_ocm_lbp.mapping.foci import find_foci, focus_score
from napari_ocm_lbp.mapping.verdict import Evidence, specimen_evidence


def plain_foci(values, areas, threshold, min_focus):
    groups, count = ndimage.label(values >= threshold, np.ones((3, 3)))
    found = [groups == k for k in range(1, count + 1)]
    return [focus for focus in found if areas[focus].sum() > min_focus]


@pytest.mark.parametrize("seed", range(15))
def test_foci_and_score_equal_labelling_at_every_threshold(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 12, 2)
    values = np.where(rng.random(shape) < 0.2, np.nan, rng.integers(-9, 9, shape))
    areas, min_focus = rng.integers(1, 4, shape), rng.integers(0, 15)
    levels = [t for t in range(-9, 9) if plain_foci(values, areas, t, min_focus)]
    assert focus_score(values, areas, min_focus) == max(levels, default=None)
    numbers = find_foci(values >= 3, areas, min_focus)
    found = [numbers == k for k in range(1, numbers.max() + 1)]
    expected = plain_foci(values, areas, 3, min_focus)
    assert sorted(map(bytes, found)) == sorted(map(bytes, expected))
    sizes = [areas[focus].sum() for focus in found]
    assert sizes == sorted(sizes, reverse=True)


def test_one_block_of_400_is_noise_and_two_that_touch_are_a_focus():
    values, areas = np.full((4, 4), -5.0), np.full((4, 4), 400**2)
    values[1, 1] = 7
    assert focus_score(values, areas, 0.8 * 500**2) == -5
    values[2, 2] = 6
    assert focus_score(values, areas, 0.8 * 500**2) == 6


@pytest.mark.parametrize(
    ("images", "log_odds", "verdict"),
    [
        ([Evidence(-3), Evidence(-1)], -1, "benign"),
        ([Evidence(-3), Evidence(50)], 50, "malignant"),
        ([Evidence(-3), Evidence(None, "No tissue.")], -3, "inconclusive"),
        ([Evidence(-3), Evidence(9, "Unfamiliar.")], -3, "inconclusive"),
        ([Evidence(2), Evidence(-9, "Unfamiliar.")], 2, "malignant"),
        ([Evidence(9, "Unfamiliar.")], 9, "inconclusive"),
    ],
)
def test_a_specimen_is_never_benign_while_one_image_is_in_doubt(images, log_odds, verdict):
    evidence = specimen_evidence(images)
    assert (evidence.log_odds, evidence.verdict(0)) == (log_odds, verdict)
