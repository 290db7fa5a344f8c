"""Slips that must cost no annotation, and show no old result as new."""

import os
from pathlib import Path

import pytest

from napari_ocm_lbp import InputError, Study
from napari_ocm_lbp.batch import demo
from napari_ocm_lbp.files import writing
from napari_ocm_lbp.workbench.drafts import list_drafts
from napari_ocm_lbp.workbench.guidance import row_status
from napari_ocm_lbp.workbench.sources import make_sample, needs_choice
from tests.workbench.specimens import (
    FINE,
    SIDE,
    contents,
    is_right,
    strokes,
    write_image,
)


def test_results_of_another_model_are_not_shown_as_current(opened, tmp_path):
    opened.add_images([write_image(tmp_path / "unnamed.tif")])
    opened.wait(60)
    opened.results.validate()
    opened.results.save_model(tmp_path / "m.ocmlbp")
    opened.wait(60)
    assert opened.results.evaluation is not None
    opened.learner.set_live(False)
    opened.annotate(strokes([FINE]))
    opened.wait(60)
    with pytest.raises(InputError, match="out of date"):
        opened.results.export(tmp_path / "map")
    opened.results.load_model(tmp_path / "m.ocmlbp")
    opened.wait(60)
    assert opened.results.evaluation is None
    opened.new_study()
    assert (opened.model, opened.learner.live) == (None, True)


def test_subfolders_can_name_specimens(session, tmp_path):
    for name in ("P0", "P1"):
        write_image(tmp_path / "scans" / name / "scan.tif")
    assert needs_choice(session.study, tmp_path / "scans") == "subfolders"
    session.add_images([tmp_path / "scans"], by_specimen=True)
    session.wait(60)
    assert [(row.specimen, row.label) for row in session.study.rows] == [("P0", None), ("P1", None)]


def test_an_image_that_is_added_again_has_its_strokes(opened):
    row = opened.study.rows[2]
    opened.document.remove_rows([2])
    opened.add_images([opened.study.path_of(row.image)])
    opened.wait(60)
    assert opened.study.rows[2] == row


def test_a_moved_folder_is_not_made_again(opened, folder):
    folder.rename(folder.with_name("moved"))
    with pytest.raises(InputError, match="moved or renamed"):
        opened.annotate(strokes([FINE]))
    assert not folder.exists()


def test_another_pixel_size_stops_only_its_own_row(opened, tmp_path):
    opened.add_images([write_image(tmp_path / "coarse.tif", pixel_size_um=4)])
    opened.wait(60)
    opened.annotate(strokes())
    opened.show(0)
    opened.wait(60)
    assert [row_status(opened, row) for row in opened.study.rows] == ["ok"] * 3 + ["error"]
    assert is_right(opened.tissue)


def test_a_row_whose_annotation_is_gone_can_be_painted_anew(session, folder):
    next((folder / "annotations").glob("P0*")).unlink()
    session.open_study(folder)
    session.wait(60)
    session.annotate(strokes())
    session.wait(60)
    assert (row_status(session, session.study.rows[0]), session.study.folder) == ("ok", folder)


def test_a_read_only_study_goes_on_in_a_draft_and_says_so(opened, folder, tmp_path, monkeypatch):
    def refuse(path, **options):
        if Path(path).is_relative_to(folder):
            raise PermissionError(13, "Permission denied")
        return save(path, **options)

    save, before = writing.atomic_save, contents(folder)
    monkeypatch.setattr(writing, "atomic_save", refuse)
    opened.rename_class("stroma", "fibrous")
    opened.wait(60)
    assert (opened.document.is_draft, contents(folder)) == (True, before)
    assert opened.view.annotation.used_classes() == ("carcinoma", "fibrous")
    opened.tell("Later.")
    assert opened.message.text.startswith("Later.")
    assert "in a draft" in opened.message.text
    opened.save_as(tmp_path / "mine")
    opened.wait(60)
    assert not (opened.message and opened.message.is_warning)


def test_an_empty_folder_does_not_close_the_study(opened, folder, tmp_path):
    (tmp_path / "empty").mkdir()
    opened.open_study(tmp_path / "empty")
    with pytest.raises(InputError, match="empty"):
        opened.wait(60)
    assert opened.study.folder == folder


def test_a_color_does_not_outdate_a_validation_nor_a_notice_outlast_a_stroke(opened):
    opened.results.validate()
    opened.wait(60)
    opened.document.edit_class("stroma", color="#123456")
    assert not opened.results.is_evaluation_stale
    opened.tell("About the last strokes.")
    opened.annotate(strokes([FINE]))
    assert (opened.results.is_evaluation_stale, opened.message) == (True, None)


def test_an_untouched_sample_serves_again_and_needs_no_recovery(session, monkeypatch):
    monkeypatch.setattr(demo, "_SIDE", SIDE)
    monkeypatch.setattr(demo, "_SPECIMENS", 3)
    mapped_with = []
    session.changed.connect(lambda: session.tissue and mapped_with.append(len(session.study.rows)))
    session.open_sample()
    session.wait(60)
    first, whole = session.study.folder, demo.make_demo(session.study.folder.parent.parent / "all")
    assert (mapped_with[0], session.study.rows) == (1, whole.rows)
    assert {*contents(first / "images").values()} == {*contents(whole.folder / "images").values()}
    assert (make_sample("ocm").folder, list_drafts()) == (first, [])
    session.annotate(strokes([FINE]))
    assert make_sample("ocm").folder != first
    assert list_drafts() == [first]


def test_strokes_that_an_older_table_dropped_are_restored(session, folder):
    painted = Study.open(folder).rows
    (folder / "study.csv").write_text("\n".join(["image", *(row.image for row in painted)]))
    session.open_study(folder)
    session.wait(60)
    assert "no longer names" in session.message.text
    session.restore_unlisted()
    session.wait(60)
    assert [row.annotation for row in session.study.rows] == [row.annotation for row in painted]
    assert is_right(session.tissue)


def test_an_open_table_refuses_an_edit_but_loses_no_stroke(opened, folder, tmp_path, monkeypatch):
    def replace_as_windows_does(source, target, real=os.replace):
        if Path(target) == folder / "study.csv":
            raise PermissionError(13, "Access is denied")
        real(source, target)

    opened.add_images([write_image(tmp_path / "new.tif")])
    opened.wait(60)
    monkeypatch.setattr(os, "replace", replace_as_windows_does)
    monkeypatch.setattr(writing, "_WAITS", ())
    with pytest.raises(InputError, match="open in another program"):
        opened.document.edit_row(0, specimen="other")
    assert opened.study.folder == folder
    opened.annotate(strokes())
    assert "open in another program" in opened.message.text
    assert Study.open(opened.study.folder, check_files=False).rows[-1].annotation
