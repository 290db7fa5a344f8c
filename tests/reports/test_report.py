import base64
import csv
import io
import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest
import shapely

import napari_ocm_lbp as ocm
from benchmarks import recompute
from napari_ocm_lbp.files.annotation import Region
from napari_ocm_lbp.files.geojson import write_regions
from napari_ocm_lbp.study.classes import TissueClass
from napari_ocm_lbp.study.rows import Row
from tests.validation.studies import CLASSES, DIAGNOSES, SETTINGS, texture, write_tiles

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


@pytest.fixture(scope="module")
def outlined(tmp_path_factory):
    """A report on outlined frames, with a name in the surround, the files and a column."""
    folder, rows = tmp_path_factory.mktemp("DOE"), []
    for number in range(12):
        frame = np.zeros((160, 260, 3), np.uint8)
        frame[:, 100:] = texture(number % 2, number, 160)[..., None] * [0.8, 0.6, 0.5]
        picture = PIL.Image.fromarray(frame)
        PIL.ImageDraw.Draw(picture).text((6, 20), "DOE\n1961", fill="white", font_size=20)
        PIL.ImageDraw.Draw(picture).text((150, 60), "DOE", fill=(200, 200, 255), font_size=12)
        picture.save(folder / f"DOE {number}.png")
        # The first is labelled wrongly, and so is among the worst mistakes.
        label = CLASSES[number % 2 or number == 0].name
        write_regions(
            folder / f"{number}.geojson", [Region(shapely.box(0, 0, 260, 160), label)], {}
        )
        extra = {"name": f"DOE {number}", "site": "AB"[number % 2], "from": "C:/DOE/x"}
        names = f"DOE {number}.png", f"DOE {number}", None, f"{number}.geojson"
        rows.append(Row(*names, DIAGNOSES[number % 2] if number < 11 else None, extra=extra))
    study = ocm.Study(folder, tuple(rows), CLASSES, replace(SETTINGS, kind="nbi"))
    return ocm.write_report(ocm.evaluate(study, folds=3, rounds=2), folder / "report")


def test_the_page_names_nobody_and_shows_nothing_from_the_surround(outlined):
    page = outlined.read_text("utf-8")
    assert "DOE" not in re.sub(r"base64,[\w+/=]+", "", page)
    assert "DOE" not in (outlined.parent / "metrics.json").read_text()
    assert "specimen 12." in page
    assert rows_of(outlined.parent / "key.csv")[11]["specimen"] == "DOE 11"
    pictures = re.findall(r"image/jpeg;base64,([\w+/=]+)", page)
    assert pictures
    for data in pictures:
        pixels = np.asarray(PIL.Image.open(io.BytesIO(base64.b64decode(data))))
        assert pixels[:, : pixels.shape[1] // 3].max() < 10
        assert (pixels[..., 2] <= pixels[..., 0] + 20.0).all()  # The bluish print is gone too.


def test_the_unaided_figure_leads(outlined):
    page = outlined.read_text("utf-8")
    assert page.index("Specimens, unaided") < page.index("Specimens, with outlines")
    unaided = json.loads((outlined.parent / "metrics.json").read_text())["unaided"]
    assert unaided["specimen_auc"] > 0.8
    assert unaided["frame_sensitivity"] > 0.5


def test_maps_are_scored_by_pixel_as_predict_draws_them(dense, tmp_path):
    model = ocm.train(replace(dense, rows=dense.rows[1:]), "mlbp", "lda")
    page = ocm.write_report(
        ocm.evaluate(replace(dense, rows=dense.rows[:1]), model=model), tmp_path
    )
    image = dense.image(dense.rows[0])
    mask, mapped = (
        dense.annotation(dense.rows[0], image.shape),
        model.predict(image).pixel_labels[:, :],
    )
    truth = mask.labels.repeat(4, axis=0).repeat(4, axis=1)
    for name, iou in json.loads((tmp_path / "metrics.json").read_text())["iou"].items():
        true, found = (
            truth == mask.classes.index(name) + 1,
            mapped == model.classes.index(name) + 1,
        )
        assert iou == pytest.approx((true & found).sum() / (true | found).sum(), abs=0.01)
    assert page.read_text("utf-8").count("data:image/png") == 2
    assert recompute.compare(tmp_path)[1] == []


def test_an_independent_script_recomputes_the_figures_and_notices_a_wrong_one(outlined):
    count, differences = recompute.compare(outlined.parent)
    assert (count > 100, differences) == (True, [])
    table = outlined.parent / "verdicts.csv"
    table.write_bytes(table.read_bytes().replace(b",benign\r", b",inconclusive\r", 1))
    assert recompute.compare(outlined.parent)[1]
