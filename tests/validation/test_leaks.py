from dataclasses import replace
from itertools import combinations

import numpy as np
import PIL.Image
import pytest

import napari_ocm_lbp as ocm
from napari_ocm_lbp.learning.fitting import Recipe
from napari_ocm_lbp.learning.table import CLASSIFIERS
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.training.methods import Method
from napari_ocm_lbp.validation.splits import honest_split, random_split
from tests.validation.studies import SETTINGS, described, made_up, validated, write_tiles

QUICK = {"mlp": {"epochs": 15, "hidden": 20}, "forest": {"trees": 8}}


def specimens_of(groups):
    return [name for group in groups for name in group.specimens]


def overlap(box, other, margin=0):
    return (box[:2] < other[2:] + 2 * margin).all() and (other[:2] < box[2:] + 2 * margin).all()


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_labels_shuffled_among_specimens_score_near_chance(name):
    samples = made_up(np.random.default_rng(1).permutation([0, 1] * 40), each=6)
    undiagnosed = tuple(replace(row, diagnosis=None) for row in samples.study.rows)
    samples = replace(samples, study=replace(samples.study, rows=undiagnosed))
    method = Method(SETTINGS.features, Recipe(name, QUICK.get(name, {}), select=6))
    found = validated(samples, honest_split(samples, samples, 4, 1), method)
    assert 0.35 < found.balanced_accuracy < 0.62


def test_random_folds_are_fooled_by_the_same_data():
    samples = made_up([0, 1] * 40, each=6)
    found = validated(
        samples, random_split(samples, 4, 1), Method(SETTINGS.features, Recipe("knn"))
    )
    assert found.balanced_accuracy > 0.95


def test_no_specimen_is_on_both_sides_and_folds_are_stratified():
    samples = made_up([0] * 23 + [1] * 10)
    split = honest_split(samples, samples, 10, 3)
    everyone = sorted(image.specimen for image in samples.images)
    for folds in split.rounds:
        assert sorted(specimens_of(g for fold in folds for g in fold.held_out)) == everyone
        for fold in folds:
            assert sorted(specimens_of(fold.training) + specimens_of(fold.held_out)) == everyone
            assert sum(group.labels[0] for group in fold.held_out) == 1
    assert (split.numbers[0] != split.numbers[1]).any()


def test_nothing_of_a_held_out_specimen_reaches_its_model_or_threshold():
    samples = made_up([0, 1] * 8, signal=1)
    methods = [Method(SETTINGS.features, Recipe(name, select=8)) for name in ("lda", "svm")]
    first, rng = samples.images[0], np.random.default_rng(0)
    # One region is kept, to read the model off; all else about the specimen changes.
    vectors = np.vstack([first.vectors[:1], rng.random((7, 20), np.float32)])
    changed = replace(first, vectors=vectors, plane=described(vectors), labels=1 - first.labels)
    rows = (replace(first.row, diagnosis="malignant"), *samples.study.rows[1:])
    other = replace(
        samples, study=replace(samples.study, rows=rows), images=(changed, *samples.images[1:])
    )
    before, after = (
        validated(each, honest_split(each, each, 16, 1), *methods).trial
        for each in (samples, other)
    )
    np.testing.assert_allclose(before.log_probabilities[0, 0], after.log_probabilities[0, 0])
    assert before.judgments[0]["s00"].threshold == after.judgments[0]["s00"].threshold != 0
    assert before.judgments[0]["s01"].threshold != after.judgments[0]["s01"].threshold


def test_one_image_under_two_specimens_is_reported_and_kept_on_one_side(tmp_path):
    study = write_tiles(tmp_path, specimens=6)
    PIL.Image.open(tmp_path / "0-0.png").save(tmp_path / "copy.tif")
    for name in ("blank-a.png", "blank-b.png"):
        PIL.Image.new("L", (64, 64), 90).save(tmp_path / name)
    more = [("copy.tif", "s02"), ("blank-a.png", "s00"), ("blank-b.png", "s04")]
    study = replace(study, rows=(*study.rows, *(Row(*each, "normal") for each in more)))
    found = ocm.evaluate(study)
    assert "0-0.png (s00) = copy.tif (s02)" in found.summary()
    held_out = [specimens_of(fold.held_out) for fold in found.trial.split.rounds[0]]
    assert held_out == [["s00", "s02"], ["s01"], ["s03"], ["s04"], ["s05"]]


@pytest.mark.parametrize("test_block", [None, 60])
def test_the_areas_of_one_image_share_no_pixel(dense, test_block):
    study = replace(dense, rows=dense.rows[:1])
    found = ocm.evaluate(study, "lbp(8,4)", "lda", 100, test_block=test_block)
    assert found.split == "area"
    assert "cannot show" in found.summary()
    assert found.metrics.accuracy.interval is None

    def extent(group):
        boxes = group.images[0].boxes
        return np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])

    for fold in found.trial.split.rounds[0]:
        assert not any(overlap(extent(fold.held_out[0]), extent(g), 4) for g in fold.training)


def test_random_folds_use_windows_apart_and_show_the_honest_figure(dense):
    found = ocm.evaluate(dense, "mlbp", "lda", split="random", rounds=1)
    assert found.honest.split == "specimen"
    assert "optimistic" in found.summary()
    assert f"{found.honest.accuracy:.1%}" in found.summary()
    for image in found.images:
        assert len(image.boxes) == 25
        assert not any(overlap(*pair) for pair in combinations(image.boxes, 2))
