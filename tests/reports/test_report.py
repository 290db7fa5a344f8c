import csv
import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import napari_ocm_lbp as ocm
from napari_ocm_lbp.study.classes import TissueClass
from tests.validation.studies import write_tiles

NAMES = ["<script>x</script>", '=SUM(1,"é")', r"_$\bad{$"]


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    classes = (
        TissueClass(NAMES[0], "#ffffff", merge_into="harmless"),
        TissueClass(NAMES[1], "#0000ff", "tumor"),
        TissueClass(NAMES[2], "#ff0000", merge_into="harmless"),
    )
    study = write_tiles(tmp_path_factory.mktemp("study"), 18, classes=classes)
    return study.with_row(0, replace(study.rows[0], label=NAMES[2]))


@pytest.fixture(scope="module")
def written(study, tmp_path_factory):
    found = ocm.evaluate(study, classifier="auto", select=8, folds=3, rounds=2)
    with ThreadPoolExecutor(1) as pool:
        return found, pool.submit(ocm.write_report, found, tmp_path_factory.mktemp("out")).result()


def test_the_metrics_follow_from_the_predictions(written):
    found, page = written
    rows = rows_of(page.parent / "predictions.csv")
    metrics = json.loads((page.parent / "metrics.json").read_text())
    head = ["image", "specimen", "round", "fold", "label", "predicted"]
    assert list(rows[0])[:9] == [*head, *(f"probability_{name}" for name in NAMES)]
    assert len(rows) == len({(row["image"], row["round"]) for row in rows}) == 72
    assert len({(row["specimen"], row["round"], row["fold"]) for row in rows}) == 36
    assert (rows[0]["top"], rows[0]["bottom"]) == ("0", "64")
    right = np.mean([row["label"] == row["predicted"] for row in rows])
    assert metrics["accuracy"] == pytest.approx(right)
    assert metrics["balanced_accuracy"] == found.balanced_accuracy
    assert metrics["specimen_auc"] == found.specimen_auc
    shares = [[float(row[f"probability_{name}"]) for name in NAMES] for row in rows]
    expected = np.exp(found.trial.log_probabilities).reshape(-1, 3)
    np.testing.assert_allclose(shares, expected, atol=1e-6)


def test_the_page_stands_alone_and_names_stay_text(written):
    page = written[1].read_text("utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;x" in page
    assert all(source.startswith("data:") for source in re.findall(r'src="([^"]*)', page))
    assert "data:image/jpeg" in page
    assert f"numpy {np.__version__}" in page
    for table in written[1].parent.glob("*.csv"):
        cells = [cell for row in rows_of(table) for pair in row.items() for cell in pair]
        assert not any(cell.startswith("=") for cell in cells), table.name


def test_plots_and_tables_are_files_too(written):
    folder = written[1].parent
    plots = {path.stem for path in folder.glob("*.svg")}
    assert plots == {
        *("confusion", "class_roc", "merged_confusion", "roc", "scores", "class_means"),
        *("learning_curve", "sample_calibration", "specimen_calibration"),
    }
    assert all(
        ElementTree.parse(path).getroot().tag.endswith("svg") for path in folder.glob("*.svg")
    )
    assert [row["selected"] for row in rows_of(folder / "columns.csv")].count("True") == 8
    assert len(rows_of(folder / "specimens.csv")) == 18
    first = rows_of(folder / "per_class.csv")[0]
    assert float(first["auc_low"]) <= float(first["auc"]) <= float(first["auc_high"])


def test_a_comparison_on_random_folds_shows_the_honest_figures(study, tmp_path):
    found = ocm.compare(study, ["lbp(8,1)", "ish"], split="random", folds=3, rounds=1)
    assert "optimistic" in ocm.write_report(found, tmp_path).read_text("utf-8")
    first, second = rows_of(tmp_path / "comparison.csv")
    gain = float(second["balanced_accuracy"]) - float(first["balanced_accuracy"])
    assert float(second["balanced_accuracy_difference"]) == pytest.approx(gain)
    held_out = found.entries[1].honest.balanced_accuracy.value
    assert float(second["balanced_accuracy_held_out"]) == held_out


def test_a_saved_model_on_diagnoses_alone(study, written, tmp_path):
    unlabelled = replace(study, rows=tuple(replace(row, label=None) for row in study.rows))
    page = ocm.write_report(ocm.evaluate(unlabelled, model=written[0].model), tmp_path)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["accuracy"] is None
    assert metrics["specimen_auc"] > 0.9
    assert written[0].model.hash in page.read_text("utf-8")


def test_a_report_replaces_an_earlier_one_and_nothing_else(study, written, tmp_path):
    (own := tmp_path / "specimens.csv").write_text("mine")
    with pytest.raises(ocm.InputError, match=r"specimens\.csv: is not a result of ours"):
        ocm.write_report(written[0], tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    own.unlink()
    summary = ocm.predict_many(written[0].model, study.path_of(study.rows[0].image), tmp_path)
    ocm.write_report(written[0], tmp_path)
    ocm.write_report(ocm.compare(study, ["lbp(8,1)"], folds=3, rounds=1), tmp_path)
    assert not (tmp_path / "predictions.csv").exists()
    assert summary.table.exists()
