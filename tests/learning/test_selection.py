import numpy as np
import pytest
from scipy.stats import entropy

from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.learning.fitting import Recipe, fit
from napari_ocm_lbp.learning.selection import information_gain

from .clouds import clouds


def bits(labels):
    return entropy(np.bincount(labels), base=2)


def intervals(values, labels):
    """Fayyad and Irani's discretization, written plainly."""
    cuts = [values <= value for value in np.unique(values)[:-1]]
    left = [low.mean() * bits(labels[low]) + (~low).mean() * bits(labels[~low]) for low in cuts]
    if not cuts:
        return [labels]
    low = cuts[np.argmin(np.round(left, 9))]
    whole, below, above = (
        len(set(part)) * bits(part) for part in (labels, labels[low], labels[~low])
    )
    cost = np.log2(len(labels) - 1) + np.log2(3 ** len(set(labels)) - 2) - whole + below + above
    if (bits(labels) - min(left)) * len(labels) <= cost:
        return [labels]
    return intervals(values[low], labels[low]) + intervals(values[~low], labels[~low])


@pytest.mark.parametrize("seed", range(4))
def test_matches_a_plain_reference(seed):
    labels = np.arange(120) % 3
    noise = np.random.default_rng(seed).normal(size=(120, 4))
    features = np.round(2 * (noise + labels[:, None] * [0, 1, 2, 4])) + 20
    expected = [
        bits(labels) - sum(len(part) * bits(part) for part in intervals(values, labels)) / 120
        for values in features.T
    ]
    np.testing.assert_allclose(
        information_gain([Batch(features, labels, "S")], 3), expected, atol=1e-9
    )


def test_a_perfect_column_gives_one_bit_however_rare_the_class():
    labels = np.repeat([0, 1], [200, 10])
    features = np.column_stack([labels, np.ones(210)])
    np.testing.assert_allclose(information_gain([Batch(features, labels, "S")], 2), [1, 0])


def test_selects_among_the_recipes_columns():
    assert fit(Recipe(select=2, columns=(5, 2, 4, 1)), clouds(), 3).columns.tolist() == [2, 1]
    assert len(fit(Recipe(select=99), clouds(), 3).columns) == 6
