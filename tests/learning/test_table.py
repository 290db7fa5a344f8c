"""What every classifier in the table promises."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from napari_ocm_lbp import progress
from napari_ocm_lbp.errors import Cancelled, InputError
from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.learning.classifier import Classifier
from napari_ocm_lbp.learning.fitting import Recipe, fit
from napari_ocm_lbp.learning.table import CLASSIFIERS

from .clouds import as_features, clouds, recalls, stacked

QUICK = {"forest": {"trees": 15}, "mlp": {"epochs": 30}}


def quick(name):
    return Recipe(name, QUICK.get(name, {}))


@pytest.fixture(scope="module", params=CLASSIFIERS)
def recipe(request):
    return quick(request.param)


@pytest.fixture(scope="module")
def fitted(recipe):
    return fit(recipe, clouds(), 3)


@pytest.fixture(scope="module")
def unseen():
    return stacked(clouds(seed=1))[0]


def test_learns_and_gives_probabilities(fitted, unseen):
    assert recalls(fitted, clouds(seed=1)).min() > 0.8
    logs = fitted.log_probabilities(unseen)
    assert logs.dtype == np.float64
    np.testing.assert_allclose(np.exp(logs).sum(axis=1), 1)
    assert np.median(np.exp(logs).max(axis=1)) > 0.8
    assert fitted.log_probabilities(unseen[:0]).shape == (0, 3)


def test_far_features_stay_finite(fitted):
    assert np.isfinite(fitted.log_probabilities(np.eye(6) * 1e4)).all()


def test_ranks_without_ties(fitted, unseen):
    distinct = len(np.unique(fitted.log_probabilities(unseen)[:, 0]))
    assert distinct >= {"c45": 3, "forest": 100}.get(fitted.name, len(unseen))


def test_repeats_with_a_seed_on_two_threads(recipe, fitted, unseen):
    with ThreadPoolExecutor(2) as pool:
        for again in pool.map(lambda _: fit(recipe, clouds(), 3), range(2)):
            assert (again.log_probabilities(unseen) == fitted.log_probabilities(unseen)).all()


def test_calibration_keeps_the_class(recipe, fitted, unseen):
    plain = fit(recipe, clouds(), 3, calibrate=False).log_probabilities(unseen)
    assert (plain.argmax(axis=1) == fitted.log_probabilities(unseen).argmax(axis=1)).all()


def test_a_rare_class_is_as_likely_as_a_common_one(recipe):
    classifier = fit(recipe, clouds((300, 15), columns=2, apart=2), 2, calibrate=False)
    common, rare = recalls(classifier, clouds((200, 200), columns=2, apart=2, seed=1))
    assert min(common, rare) > 0.7


def test_weights_decide_between_conflicting_labels(recipe):
    features, labels = stacked(clouds((20, 20), apart=6))
    for winner, weights in enumerate([(1.0, 0.02), (0.02, 1.0)]):
        batches = [
            Batch(features, labels ^ flip, "S", np.full(len(labels), weight))
            for flip, weight in enumerate(weights)
        ]
        right = recalls(fit(recipe, batches, 2), clouds((20, 20), apart=6, seed=1)).mean()
        assert abs(right - (1 - winner)) < 0.15


def test_absent_class_lone_sample_and_constant_columns(recipe):
    features, labels = stacked(clouds((30, 0, 30), specimens=1, apart=8))
    features = np.vstack([features, as_features(np.eye(6)[3] * 12)])
    features[:, 4:] = 0, 0.3
    batches = [Batch(features[[i]], np.array([k]), f"S{i}") for i, k in enumerate([*labels, 3])]
    logs = fit(recipe, batches, 5).log_probabilities(features)
    assert np.isneginf(logs[:, [1, 4]]).all()
    assert np.isfinite(logs[:, [0, 2, 3]]).all()
    assert logs.argmax(axis=1).tolist() == [*labels, 3]


@pytest.mark.parametrize("features", [np.eye(2), np.ones((2, 2))], ids=["apart", "identical"])
def test_two_samples_in_all(recipe, features):
    logs = fit(recipe, [Batch(features, np.arange(2), "S")], 2).log_probabilities(features)
    assert np.isfinite(logs).all()
    assert logs[0, 0] >= logs[1, 0]


def test_arrays_give_the_same_predictions(fitted, unseen):
    arrays = fitted.to_arrays()
    assert all(array.dtype.kind in "if" for array in arrays.values())
    loaded = Classifier.from_arrays(fitted.name, arrays, 6, 3)
    assert (loaded.log_probabilities(unseen) == fitted.log_probabilities(unseen)).all()


def test_damaged_arrays_are_refused(fitted):
    arrays = fitted.to_arrays()
    for name, array in arrays.items():
        spoiled = array.copy()
        spoiled.flat[0] = np.nan if array.dtype.kind == "f" else np.iinfo(array.dtype).max
        without = {key: value for key, value in arrays.items() if key != name}
        changes = [spoiled, array[:-1], array[None], array.astype(str)]
        for damaged in [without, *(without | {name: change} for change in changes)]:
            with pytest.raises(InputError, match="damaged"):
                Classifier.from_arrays(fitted.name, damaged, 6, 3)


def test_reads_selected_columns_wherever_they_sit(recipe, unseen):
    classifier = fit(replace(recipe, select=3), clouds(), 3, calibrate=False)
    assert classifier.columns.tolist() == [0, 1, 2]
    moved = classifier.reading(np.array([2, 1, 0])).log_probabilities(unseen[:, 2::-1])
    assert (moved == classifier.log_probabilities(unseen)).all()


@pytest.mark.parametrize("name", ["mlp", "forest", "c45"])
def test_long_fits_can_be_cancelled(name):
    class Impatient:
        def advance(self, label, done, total):
            if 0 < done < total:
                raise Cancelled

    with progress.reporting_to(Impatient()), pytest.raises(Cancelled):
        fit(Recipe(name), clouds(), 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"classifier": "tree"}, "no classifier 'tree'.*lda, mlp, svm"),
        ({"options": {"c": 1}}, "no option 'c'.*shrinkage"),
        ({"options": {"shrinkage": 2}}, "from 0.001 to 1"),
        ({"options": {"shrinkage": "low"}}, "not 'low'"),
        ({"classifier": "knn", "options": {"neighbors": 1.5}}, "whole number"),
        ({"select": 0}, "1 or more"),
        ({"seed": -1}, "seed"),
    ],
)
def test_mistaken_recipes_name_the_choices(arguments, message):
    with pytest.raises(InputError, match=message):
        Recipe(**arguments)


def test_loading_and_predicting_need_no_scikit_learn(tmp_path):
    for name in CLASSIFIERS:
        np.savez(tmp_path / name, **fit(quick(name), clouds(), 3, calibrate=False).to_arrays())
    script = """
import sys, numpy as np
from napari_ocm_lbp.learning.classifier import Classifier
from napari_ocm_lbp.learning.table import CLASSIFIERS
for name in CLASSIFIERS:
    Classifier.from_arrays(name, np.load(name + ".npz"), 6, 3).log_probabilities(np.eye(6))
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
