from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import napari_ocm_lbp as ocm
from napari_ocm_lbp.errors import Notice
from napari_ocm_lbp.samples import store
from napari_ocm_lbp.study.classes import TissueClass
from napari_ocm_lbp.validation import trials
from tests.validation.studies import CLASSES, write_tiles


def with_rows(study, change):
    return replace(study, rows=tuple(map(change, study.rows)))


def test_held_out_scores_are_those_of_train_and_predict(dense):
    found = ocm.evaluate(dense, "mlbp", "lda", test_block=120)
    assert found.design == "one specimen held out at a time"
    assert "they take 10 specimens, and the study has 4" in found.summary()
    model = ocm.train(replace(dense, rows=dense.rows[1:]), "mlbp", "lda")
    tissue = model.predict(dense.image(dense.rows[0]), block=120)
    result = found.specimens.results[0]
    assert result.judgments[0].evidence.log_odds == pytest.approx(tissue.evidence.log_odds)
    assert result.verdict == tissue.verdict


def test_it_repeats_on_any_threads_and_holds_the_model_of_train(tiles):
    one, two = (ocm.evaluate(tiles, folds=4, rounds=2, threads=n) for n in (1, 2))
    np.testing.assert_array_equal(one.trial.log_probabilities, two.trial.log_probabilities)
    assert one.balanced_accuracy == one.specimen_auc == 1
    assert one.confusion.tolist() == [[12, 0], [0, 12]]
    assert one.model.hash == ocm.train(tiles).hash


def test_specimens_with_only_a_diagnosis_count_and_those_without_are_named(tiles):
    def change(row):
        if row.specimen in ("s00", "s01"):
            return replace(row, label=None)
        return replace(row, diagnosis=None) if row.specimen == "s02" else row

    found = ocm.evaluate(with_rows(tiles, change), rounds=1)
    verdicts = {result.name: result.verdict for result in found.specimens.results}
    assert (len(verdicts), verdicts["s00"], verdicts["s01"]) == (11, "benign", "malignant")
    assert found.confusion.sum() == 20
    assert any("not in the figures for verdicts" in n and "s02" in n for n in found.notes)


def test_a_class_in_one_specimen_is_named_and_counts_as_missed(tiles):
    found = ocm.evaluate(replace(tiles, rows=tiles.rows[:6]))
    assert "it is in one specimen only: s01" in found.summary()
    assert found.balanced_accuracy == 0.5
    assert found.specimens.point.sensitivity.value == 0
    mistakes = found.mistakes(5, label="Tumor", predicted="normal")
    assert [(each.row.specimen, each.box) for each in mistakes] == [("s01", (0, 0, 64, 64))] * 2
    assert not found.mistakes(5, label="normal")


def test_one_specimen_is_split_by_image_and_no_names_are_noted(tiles):
    one = with_rows(tiles, lambda row: replace(row, specimen="a", diagnosis=None))
    assert ocm.evaluate(one, rounds=1).split == "image"
    unnamed = with_rows(tiles, lambda row: replace(row, specimen=None))
    assert "names no specimens" in ocm.evaluate(unnamed, folds=3, rounds=1).summary()


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (2, {}, "only normal has samples"),
        (4, {}, "fewer than two classes are left"),
        (24, {"folds": 1}, "folds must be from 2"),
        (24, {"rounds": 0}, "rounds must be from 1"),
        (24, {"split": "patient"}, "specimen or random"),
        (24, {"split": "random", "test_block": 32}, "would overlap"),
        (24, {"classifier": "cnn"}, "no classifier 'cnn'"),
        (24, {"model": "a.ocmlbp", "features": "ish"}, "leave out features"),
    ],
)
def test_mistakes_are_refused(tiles, rows, options, message):
    with pytest.raises(ocm.InputError, match=message):
        ocm.evaluate(replace(tiles, rows=tiles.rows[:rows]), **options)


def test_a_class_without_samples_is_named(tiles):
    study = replace(tiles, classes=(*CLASSES, TissueClass("fat", "#808080")))
    with pytest.warns(Notice, match="never predicted: fat"):
        assert ocm.evaluate(study, folds=3, rounds=1).balanced_accuracy == 1


def test_a_saved_model_meets_classes_by_name(tiles, tmp_path):
    ocm.train(tiles).save(tmp_path / "model.ocmlbp")
    theirs = (replace(CLASSES[0], name="Normal"), CLASSES[1], TissueClass("scar", "#123456"))
    study = write_tiles(tmp_path / "new", 6, classes=theirs, seed=1)
    found = ocm.evaluate(replace(study, classes=theirs[::-1]), model=tmp_path / "model.ocmlbp")
    assert found.classes == ["normal", "tumor", "scar"]
    assert found.confusion.diagonal().tolist() == [4, 4, 0]
    assert "no class scar" in found.summary()
    assert "Optimistic" not in found.summary()
    assert "in name, though not in looks" in found.summary()
    assert "trained on 24 images" in ocm.evaluate(tiles, model=found.model).summary()


def test_a_saved_model_refuses_another_pixel_size(tiles):
    model = ocm.train(with_rows(tiles, lambda row: replace(row, pixel_size_um=1.0)))
    with pytest.raises(ocm.InputError, match="its pixels are 2 um"):
        ocm.evaluate(with_rows(tiles, lambda row: replace(row, pixel_size_um=2.0)), model=model)


def test_compare_reads_once_and_agrees_with_evaluate(tiles, monkeypatch):
    alone = ocm.evaluate(tiles, "rblbp(8,1,1)", "bayes", folds=3, rounds=1)
    read, sample_plane = [], store.sample_plane
    monkeypatch.setattr(
        store, "sample_plane", lambda *a, **k: read.append(a) or sample_plane(*a, **k)
    )
    found = ocm.compare(tiles, ["mlbp", "rblbp(8,1,1)"], ["lda", "bayes"], folds=3, rounds=1)
    assert len(read) == len(tiles.rows)
    assert found.entries[3].name == "rblbp(8,1,1) with bayes"
    assert found.entries[3].metrics.confusion.tolist() == alone.confusion.tolist()
    assert found.difference(found.entries[0]).interval == (0, 0)


@pytest.mark.parametrize(("table", "rows"), [("wan1", 1), ("Wan-4", 13), ("wan6", 5), ("riaz2", 5)])
def test_the_tables_of_the_papers(tmp_path, table, rows):
    # The largest Gabor filter reaches 38 pixels.
    found = ocm.compare(write_tiles(tmp_path, 4, side=100), classifiers=["lda"], table=table)
    assert len(found.entries) == rows


def test_the_score_of_integrated_on_real_patches(shared):
    found = ocm.evaluate(ocm.Study.open(shared / "data/larynx-nbi"), "integrated", "lda")
    assert found.balanced_accuracy >= 0.91


def test_a_long_run_is_forecast_from_its_first_folds(tiles, monkeypatch):
    monkeypatch.setattr(trials, "time", SimpleNamespace(monotonic=iter([0, 30]).__next__))
    with pytest.warns(Notice, match="may take up to 6 minutes"):
        ocm.evaluate(tiles, folds=12, threads=1)
