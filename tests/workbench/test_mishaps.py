"""Slips that must cost no annotation, and show no old result as new."""

import pytest

from napari_ocm_lbp import InputError
from napari_ocm_lbp.workbench.guidance import row_status
from napari_ocm_lbp.workbench.sources import needs_choice
from tests.workbench.specimens import FINE, is_right, strokes, write_image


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
