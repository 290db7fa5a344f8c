import errno
import json
import os
import shutil
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import shapely
import tifffile
from filelock import FileLock

import napari_ocm_lbp as ocm
from napari_ocm_lbp.batch import exports, predicting
from napari_ocm_lbp.batch.run import Run
from napari_ocm_lbp.errors import Cancelled
from napari_ocm_lbp.files import writing
from napari_ocm_lbp.files.annotation import EXCLUDE, EXCLUDED, Mask, Region
from napari_ocm_lbp.progress import reporting_to
from napari_ocm_lbp.study.rows import Row
from tests.batch.reading import contents, read_csv


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def scans(tmp_path, save, pixels):
    """A folder with two images of one name."""
    save("in/a/scan.tif", pixels[1][200:500, 200:500])
    save("in/b/scan.tif", pixels[0])
    return tmp_path / "in"


def by_image(summary):
    return {row.image: row for row in summary.rows}


def made(summary):
    return sum(not row.reused for row in summary.rows)


def test_files_folders_and_studies_give_the_results_of_predict(study, model, out):
    paths = [study.path_of(row.image) for row in study.rows]
    expected = [model.predict(ocm.read_image(path)) for path in paths]
    assert [tissue.verdict for tissue in expected] == ["malignant", "benign"]
    for inputs in (paths[::-1], study.folder / "images", study, study.folder / "study.csv"):
        summary = ocm.predict_many(model, inputs, out)
        table = read_csv(summary.table)
        assert list(table[0])[:5] == ["image", "status", "verdict", "score", "area_background"]
        for line, tissue in zip(table, expected, strict=True):
            assert (line["status"], line["verdict"]) == ("ok", tissue.verdict)
            assert float(line["score"]) == tissue.score
            assert float(line["area_stroma"]) == tissue.areas["stroma"]
            assert line["model_hash"] == model.hash
            labels = tifffile.imread(out / line["folder"] / "labels.ome.tif")
            np.testing.assert_array_equal(labels, tissue.labels)


def test_broken_inputs_become_error_rows_and_the_rest_finish(scans, save, model, pixels, out):
    (scans / "empty.tif").touch()
    damaged = save("in/damaged.tif", pixels[0], compression="zlib")
    damaged.write_bytes(damaged.read_bytes()[:-9000] + bytes(9000))
    save("in/coarse.tif", pixels[0], (2, 2))
    (scans / "nothing").mkdir()
    summary = ocm.predict_many(model, [scans, scans / "gone.tif", scans / "nothing"], out)
    assert [row.status for row in summary.rows] == ["ok"] * 2 + ["error"] * 5
    assert len({row.folder for row in summary.rows[:2]}) == 2
    for row in summary.failed:
        assert row.verdict is None
        assert "\n" not in row.error
        assert row.image.replace("\\", "/").rpartition("/")[2] in row.error
    assert "2 um, but those of the model's images are 1 um" in summary.table.read_text()


def test_a_rerun_does_only_what_is_missing_or_stale(scans, save, model, pixels, out):
    first = ocm.predict_many(model, scans, out)
    before = contents(out)
    assert made(ocm.predict_many(model, scans, out)) == 0
    assert contents(out) == before

    save("in/0/scan.tif", pixels[0][:200])
    added = ocm.predict_many(model, scans, out)
    assert made(added) == 1
    assert {row.folder for row in first.rows} < {row.folder for row in added.rows}
    shutil.rmtree(scans / "0")

    (first.rows[0].folder / "cells.csv").unlink()
    assert made(ocm.predict_many(model, scans, out)) == 1
    save("in/a/scan.tif", pixels[1][201:501, 200:500])
    assert made(ocm.predict_many(model, scans, out)) == 1
    options = {}
    for change in ({"threshold": 0.9}, {"block": 200}, {"pixel_size_um": 1.02}):
        options |= change
        assert made(ocm.predict_many(model, scans, out, **options)) == 2
    assert made(ocm.predict_many(replace(model, min_focus=1.0), scans, out, **options)) == 2


def test_a_refused_image_keeps_no_old_verdict(scans, model, out):
    folder = ocm.predict_many(model, scans, out).rows[0].folder
    (folder / "notes.txt").write_text("mine")
    assert len(ocm.predict_many(model, scans, out, pixel_size_um=3).failed) == 2
    assert [path.name for path in folder.glob("[!.]*")] == ["notes.txt"]


@pytest.mark.parametrize("inside", ["results", "."])
def test_our_own_output_is_not_input(scans, model, inside):
    for _ in range(2):
        assert len(ocm.predict_many(model, scans, scans / inside).rows) == 2
    assert [row.label for row in ocm.Study.open(scans).rows] == ["a", "b"]


def test_a_foreign_summary_and_a_busy_folder_are_refused(scans, model, out):
    out.mkdir()
    with FileLock(out / ".ocm-lbp.lock"), pytest.raises(ocm.InputError, match="another run"):
        ocm.predict_many(model, scans, out)
    (out / "summary.csv").write_text("mine")
    with pytest.raises(ocm.InputError, match=r"summary\.csv: is not a result of ours"):
        ocm.predict_many(model, scans, out)
    assert contents(out) == {"summary.csv": b"mine"}


def test_a_result_that_a_study_uses_is_not_replaced(scans, model, out):
    study = ocm.Study(scans, (Row("b/scan.tif"),)).save()
    labels = ocm.predict_many(model, study, out).rows[0].folder / "labels.ome.tif"
    study = study.with_row(0, Row("b/scan.tif", annotation=str(labels)))
    with pytest.raises(ocm.InputError, match="is an input, and also a result"):
        ocm.predict_many(model, study, out, block=200)


def test_a_full_disk_leaves_no_part_of_a_result(scans, model, out, monkeypatch):
    def fill_up(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(exports, "write_overview", fill_up)
    summary = ocm.predict_many(model, scans, out)
    assert ["No space left" in row.error for row in summary.rows] == [True, True]
    assert not [path for path in out.iterdir() if path.is_dir()]


def test_a_stop_keeps_what_is_whole_and_no_stale_summary(scans, model, out):
    class StopAfterOne:
        def advance(self, label, done, total):
            if label == "Mapping images" and done == 1:
                raise Cancelled

    ocm.predict_many(model, scans, out)
    with reporting_to(StopAfterOne()), pytest.raises(Cancelled):
        ocm.predict_many(model, scans, out, threshold=0.7, threads=1)
    assert not (out / "summary.csv").exists()
    assert made(ocm.predict_many(model, scans, out, threshold=0.7)) == 1


def test_the_next_image_is_read_while_this_one_is_counted(scans, model, out, monkeypatch):
    read, finish, has_read_both = Run.read, Run.finish, threading.Semaphore(0)
    waits = []

    def reading(run, job):
        has_read_both.release()
        return read(run, job)

    def finishing(run, opened):
        if not waits:
            waits.extend(has_read_both.acquire(timeout=10) for _ in range(2))
        return finish(run, opened)

    monkeypatch.setattr("napari_ocm_lbp.workers.SMALL_IMAGE", 0)
    monkeypatch.setattr(Run, "read", reading)
    monkeypatch.setattr(Run, "finish", finishing)
    assert not ocm.predict_many(model, scans, out).failed
    assert waits == [True, True]


def test_a_stack_has_one_result_unless_a_plane_is_chosen(save, model, pixels, out):
    path = save("stack.tif", np.stack(pixels[::-1]))
    (row,) = ocm.predict_many(model, path, out).rows
    assert (row.plane, row.verdict, row.score) == (
        None,
        "malignant",
        model.predict(pixels[0]).score,
    )
    (row,) = ocm.predict_many(model, path, out, plane=0).rows
    assert (row.plane, row.verdict) == (0, "benign")


def test_a_folder_of_tiles_is_one_image(tmp_path, save, model, pixels, out):
    whole = pixels[0][:600, :800]
    for y, x in np.ndindex(2, 2):
        tile = whole[300 * y : 300 * y + 300, 400 * x : 400 * x + 400]
        save(f"in/named/tile_r{y}_c{x}.tif", tile)
        save(f"numbered/{2 * y + x}.tif", tile)
    save("in/whole.tif", whole)
    rows = ocm.predict_many(model, tmp_path / "in", out).rows
    rows += ocm.predict_many(model, tmp_path / "numbered", out, tiles="2x2").rows
    assert [row.score for row in rows] == [model.predict(whole).score] * 3
    assert "joined from 4 tiles: 0.tif, 1.tif, 2.tif, 3.tif" in (out / "summary.csv").read_text()


def test_a_study_brings_specimens_choices_and_exclusions(tmp_path, save, model, pixels, out):
    save("s/both.tif", np.stack(pixels), (5, 5), metadata={"axes": "CYX"})
    for name in ("tumor", "clean", "other"):
        save(f"s/{name}.tif", pixels[name != "tumor"])
    rows = (
        Row("both.tif", "007", channel="0", pixel_size_um=1, diagnosis="malignant"),
        Row("clean.tif", "007"),
        Row("other.tif", "B"),
        Row("missing.tif", "B"),
        Row("tumor.tif", "C"),
    )
    study = ocm.Study(tmp_path / "s", rows, model.tissue_classes).save()
    assert by_image(ocm.predict_many(model, study, out))["tumor.tif"].verdict == "malignant"
    tumor = model.predict(pixels[0]).tumor_probability > 0.1
    study.store_annotation(4, Mask(tumor * np.uint8(EXCLUDED), (), (40, 40)))
    before = contents(study.folder)
    found = by_image(ocm.predict_many(model, study.folder, out))
    assert {name: (row.verdict, row.specimen_verdict) for name, row in found.items()} == {
        "both.tif": ("malignant", "malignant"),
        "clean.tif": ("benign", "malignant"),
        "other.tif": ("benign", "inconclusive"),
        "missing.tif": (None, "inconclusive"),
        "tumor.tif": ("benign", "benign"),
    }
    assert (found["clean.tif"].specimen, found["clean.tif"].diagnosis) == ("007", "malignant")
    assert contents(study.folder) == before


def test_the_regions_of_all_rows_of_a_frame_are_graded(tmp_path, nbi_study, nbi_model, out):
    source = nbi_study.rows[3]
    image = nbi_study.image(source)
    (lesion,) = nbi_study.annotation(source, image.shape)
    speck = Region(shapely.box(150, 100, 154, 104), "Group I", name="=speck")
    drawn = (lesion,), (speck, Region(shapely.box(100, 100, 130, 130), EXCLUDE))
    study = replace(nbi_study, folder=tmp_path, rows=(Row(str(image.path)),) * 2)
    study = study.store_annotations(dict(enumerate(drawn)))
    (row,) = ocm.predict_many(nbi_model, study, out).rows
    assert row.score == nbi_model.predict(image, annotation=drawn[0] + drawn[1]).score
    assert row.verdict == row.specimen_verdict == "malignant"
    table = read_csv(row.folder / "regions.csv")
    assert [(line["region"], line["status"], line["class"]) for line in table] == [
        ("Region 1", "graded", "Group IV"),
        ("'=speck", "too small", ""),
    ]
    assert len(json.loads((row.folder / "regions.geojson").read_text())["features"]) == 2


def test_reasons_and_notes_reach_the_table_and_the_page(tmp_path, model, out, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("=a&b.npy", np.random.default_rng(0).integers(0, 2, (300, 300), np.uint8))
    classes = [replace(c, name=f"<b>{c.name}") for c in model.tissue_classes]
    strict = replace(model, cell_bound=1.0, tissue_classes=tuple(classes))
    summary = ocm.predict_many(strict, "=a&b.npy", out)
    (line,), page = read_csv(summary.table), summary.page.read_text("utf-8")
    assert (line["image"], line["verdict"]) == ("'=a&b.npy", "inconclusive")
    assert (line["unit"], line["unfamiliar_share"]) == ("px", "1.0")
    for text, column in (("unlike anything", "reason"), ("pixel size is unknown", "notes")):
        assert text in line[column]
        assert text in page
    assert "=a&amp;b.npy" in page
    assert "&lt;b&gt;" in page
    assert f'src="{line["folder"]}/overview.png"' in page


@pytest.fixture
def open_files(monkeypatch):
    """The names of files that cannot be moved, as on Windows while a spreadsheet has them open."""
    names = set()

    def replace_unless_open(source, target, real=os.replace):
        if any(
            Path(p).name in names and "draft" not in Path(p).parent.name for p in (source, target)
        ):
            raise PermissionError(errno.EACCES, "Access is denied")
        real(source, target)

    monkeypatch.setattr(os, "replace", replace_unless_open)
    monkeypatch.setattr(writing, "_WAITS", ())
    return names


def test_a_virus_scanner_that_holds_each_new_file_for_a_moment_costs_nothing(
    model, study, out, monkeypatch
):
    scanned = set()

    def refuse_once(real, source, target):
        if writing.DRAFT_PREFIX in str(source) and source not in scanned:
            scanned.add(source)
            raise PermissionError(errno.EACCES, "Access is denied")
        real(source, target)

    monkeypatch.setattr(os, "replace", partial(refuse_once, os.replace))
    monkeypatch.setattr(os, "rename", partial(refuse_once, os.rename))
    monkeypatch.setattr(writing, "_WAITS", (0,))
    for threshold in (0.5, 0.7):  # New folders, and then new files in them.
        rows = ocm.predict_many(model, study, out, threshold=threshold).rows
        assert not any(row.error or row.reused for row in rows)
    assert scanned


def test_an_open_table_costs_no_result(model, study, out, open_files, monkeypatch):
    ocm.predict_many(model, study, out)
    before = contents(out)
    open_files.add("summary.csv")
    with pytest.raises(ocm.InputError, match=r"summary\.csv: is open in another program"):
        ocm.predict_many(model, study, out, threshold=0.7)
    assert contents(out) == before

    monkeypatch.setattr(predicting, "refuse_open", lambda _: None)  # It is opened during the run.
    with pytest.raises(ocm.InputError, match=r"summary\.csv: is open in another program"):
        ocm.predict_many(model, study, out, threshold=0.7)
    open_files.clear()
    assert all(row.reused for row in ocm.predict_many(model, study, out, threshold=0.7).rows)

    before = {name: content for name, content in contents(out).items() if "/" in name}
    open_files.add("cells.csv")
    rows = ocm.predict_many(model, study, out).rows
    assert all("cells.csv: is open in another program" in row.error for row in rows)
    assert before.items() <= contents(out).items()
