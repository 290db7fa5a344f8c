import numpy as np

from napari_ocm_lbp.samples.fine_samples import FineSamples
from napari_ocm_lbp.training.fine_fitting import SampledMask, assign_fine_folds, fit_fine

LABELS = np.arange(200) % 2


def mask(specimen, rng, **signals):
    """Each expert has two columns of noise, plus a signal times the class's sign."""
    signs = 2.0 * LABELS[:, None] - 1
    inputs = {name: rng.normal(size=(200, 2)) + signs * each for name, each in signals.items()}
    return SampledMask(specimen, FineSamples(inputs, LABELS, np.ones(200), rng.random((200, 2))))


def test_an_expert_that_fails_on_other_specimens_loses_its_say():
    rng = np.random.default_rng(0)
    masks = [
        mask(name, rng, small=[1, 0], medium=own)
        for name, own in zip("abc", ([4, 0], [-2, 3.5], [-2, -3.5]), strict=True)
    ]
    weights = {expert.name: expert.weight for expert in fit_fine(masks, 0).experts}
    assert weights["small"] > 5 * weights["medium"]


def test_a_column_in_which_few_specimens_differ_is_distrusted():
    def reliance(names):
        rng = np.random.default_rng(0)
        shifts = zip(names, (0.5, 1, 1.5), strict=True)
        (expert,) = fit_fine([mask(name, rng, small=[1, s]) for name, s in shifts], 0).experts
        steady, shifting = np.diff(expert.scorer.weights)[:, 0]
        return shifting / steady

    assert reliance("abc") < 0.5 * reliance("aaa")


def test_folds_are_specimens_unless_a_class_has_only_one():
    labels, specimens = np.repeat([0, 0, 0, 1, 2, 2], 6), np.repeat([0, 1, 2, 0, 1, 1], 6)
    images, points = np.repeat([0, 1, 3, 0, 1, 2], 6), np.c_[np.zeros(36), np.arange(36)]
    folds = assign_fine_folds(labels, specimens, images, points).tolist()
    assert folds[:18] == specimens[:18].tolist()
    assert folds[18:24] == [0, 0, 1, 1, 2, 2]
    assert folds[24:] == [0] * 6 + [1] * 6
