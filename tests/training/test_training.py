import json
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from scipy.ndimage import gaussian_filter

import napari_ocm_lbp as ocm
from napari_ocm_lbp.features.profile import Header
from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.learning.fitting import Recipe
from napari_ocm_lbp.samples.store import collect_samples
from napari_ocm_lbp.training.groups import (
    batches_of,
    duplicates_text,
    specimen_groups,
    whole_specimens,
)
from napari_ocm_lbp.training.methods import Method, suited
from napari_ocm_lbp.training.training import train_on_samples
from napari_ocm_lbp.training.tuning import fit_and_tune, fit_model
from tests.validation.studies import made_up, texture

TELLING, IDLE = Method("lbp(8,1)", Recipe()), Method("lbp(8,2)", Recipe())
RNG = np.random.default_rng(5)
NON_TISSUE = [
    RNG.integers(0, 256, (600, 600), np.uint8),
    RNG.normal(90, 12, (600, 600)).astype(np.uint8),
    np.zeros((600, 600), np.uint8),
]


def chosen(samples, *methods):
    return fit_and_tune(
        samples, specimen_groups(samples), methods, verdicts=False, maps=False
    ).choice


def test_auto_takes_a_clearly_better_method_and_else_the_default():
    assert chosen(made_up([0, 1] * 10, signal=2), IDLE, TELLING).method == TELLING
    as_good = Method("lbp(8,1)", Recipe(options={"shrinkage": 0.21}))
    assert chosen(made_up([0, 1] * 10, signal=1), TELLING, as_good).method == TELLING


def test_auto_needs_five_specimens_or_large_ones():
    few = chosen(made_up([0, 1] * 2, signal=3, look=0), IDLE, TELLING)
    assert (few.method, few.tried) == (IDLE, ())
    assert chosen(made_up([0, 1] * 2, signal=3, look=0, each=100), IDLE, TELLING).method == TELLING


def test_candidates_that_the_images_rule_out_are_skipped():
    methods = [Method(text, Recipe()) for text in ("lbp(8,2)", "ltp(8,2,5)", "lbp(8,30)")]
    header = Header("a", (64, 64), None, None, False, "8-bit")
    assert suited(methods, [header]) == methods[:2]
    assert suited(methods, [header, replace(header, pixel_type="16-bit")]) == methods[:1]


def test_the_model_says_how_it_was_chosen_but_names_nobody(tiles):
    model = ocm.train(tiles, classifier="auto")
    assert "auto chose" in model.training["summary"]
    assert "6 malignant and 6 benign" in model.training["summary"]
    assert model.threshold != 0.5
    assert "s00" not in json.dumps(model.training)
    assert "png" not in json.dumps(model.training)
    assert [model.predict(texture(k, 99)).verdict for k in (0, 1)] == ["benign", "malignant"]


def test_the_threshold_waits_for_five_of_each_diagnosis(tiles):
    model = ocm.train(replace(tiles, rows=tiles.rows[:18]), sensitivity=1)
    assert model.threshold == 0.5
    assert "not set for 100% sensitivity" in model.training["summary"]


def test_operators_without_a_selected_column_are_dropped(tiles):
    assert len(ocm.train(tiles, "mlbp", select=1).extraction.features) == 1


def test_identical_images_are_noticed_beside_a_constant_column_but_blank_ones_are_not():
    samples = made_up([0, 1] * 3)
    vectors = [image.vectors for image in samples.images]
    vectors[0][:, :10] = np.eye(10)[8]
    vectors[1][:] = vectors[0]
    vectors[2][:] = vectors[3][:] = np.tile(np.eye(10)[8], 2)
    groups, duplicates = whole_specimens(samples)
    assert [list(group.specimens) for group in groups[:2]] == [["s00", "s01"], ["s02"]]
    assert duplicates_text(duplicates) == "0.png (s00) = 1.png (s01)"


@pytest.fixture(scope="module")
def sampled(dense):
    return collect_samples(dense)


@pytest.mark.parametrize("cells", [1, 4, 30])
def test_a_few_strokes_judge_their_specimen_but_not_noise(sampled, cells):
    whole = batches_of(specimen_groups(sampled))[0]
    kept = np.concatenate([np.flatnonzero(whole.labels == k)[:cells] for k in (1, 3)])
    model = fit_model(sampled, [Batch(whole.features[kept], whole.labels[kept], "a")], Recipe())
    assert model.judge(sampled.images[0].plane).verdict != "inconclusive"
    assert model.predict(NON_TISSUE[1], block=100).verdict == "inconclusive"
    assert {model.predict(image).verdict for image in NON_TISSUE} == {"inconclusive"}


def test_held_out_specimens_draw_the_bound_in():
    samples = made_up([0, 1] * 20, signal=2)
    model, new = train_on_samples(samples), made_up([0, 1] * 100, signal=2, seed=1)
    widest = fit_model(samples, batches_of(specimen_groups(samples)), Recipe())
    assert model.region_bound < widest.region_bound
    doubted = [any(g.unfamiliar for g in model.grade(image.features)) for image in new.images]
    assert np.mean(doubted) < 0.05
    assert model.grade(made_up([1], signal=8).images[0].features)[0].unfamiliar


def test_a_finished_model_judges_a_new_specimen_but_not_noise(sampled):
    model = train_on_samples(replace(sampled, images=sampled.images[:3]))
    assert model.predict(sampled.study.image(sampled.study.rows[3])).verdict != "inconclusive"
    assert {model.predict(image).verdict for image in NON_TISSUE} == {"inconclusive"}


def test_tiny_images_get_operators_that_fit_them(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(12):
        folder = tmp_path / ("smooth" if number % 2 else "rough")
        folder.mkdir(exist_ok=True)
        tifffile.imwrite(
            folder / f"{number}.tif", gaussian_filter(rng.random((28, 28)), number % 2)
        )
    model = ocm.train(ocm.Study.open(tmp_path))
    assert model.features.startswith("lbp(8,1)+")
    assert model.predict(rng.random((28, 28))).labels[0, 0] == model.classes.index("rough") + 1
