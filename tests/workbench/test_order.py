"""Commands are never dropped, keep their order, and see what earlier ones did."""

from pathlib import Path

import pytest

from napari_ocm_lbp import InputError, Model, Study
from tests.workbench.specimens import FINE, strokes, write_image


def names(study):
    return [tissue.name for tissue in study.classes]


def test_every_added_image_arrives_in_order(session, tmp_path):
    paths = [write_image(tmp_path / f"{number}.tif", number) for number in range(4)]
    for path in paths:
        session.add_images([path])
    session.document.edit_row(3, specimen="last")
    session.wait(60)
    assert [Path(row.image).name for row in session.study.rows] == [path.name for path in paths]
    assert session.study.rows[3].specimen == "last"


def test_a_script_needs_to_wait_only_at_its_end(session, folder, tmp_path):
    session.open_study(folder)
    session.rename_class("stroma", "fiber")
    session.rename_class("fiber", "fibrous")
    for number, features in enumerate(("lbp(8,1)", "lbp(8,2)")):
        session.document.configure(features=features, classifier="lda")
        session.results.save_model(tmp_path / f"{number}.ocmlbp")
        session.show(number)
        session.results.export_into(tmp_path / "maps")
    session.new_study()
    session.wait(60)
    models = [Model.load(tmp_path / f"{number}.ocmlbp") for number in range(2)]
    assert [model.training["features"] for model in models] == ["lbp(8,1)", "lbp(8,2)"]
    assert "fibrous" in models[0].classes
    assert sorted(each.name[:2] for each in (tmp_path / "maps").iterdir()) == ["P0", "P1"]
    assert session.study.rows == ()


def test_a_cancelled_rename_leaves_the_session_usable(opened):
    opened.open_study(opened.study.folder)
    opened.rename_class("stroma", "fibrous")
    opened.jobs.cancel()
    opened.wait(60)
    opened.annotate(strokes([FINE]))
    assert "stroma" in names(opened.study)


def test_commands_for_a_study_that_does_not_open_spare_the_open_one(opened, folder, tmp_path):
    opened.open_study(tmp_path / "nowhere")
    opened.remove_class("stroma")
    with pytest.raises(InputError, match="nowhere"):
        opened.wait(60)
    assert "stroma" in names(Study.open(folder))


def test_a_failed_command_does_not_stop_the_next(session, tmp_path):
    session.add_images([tmp_path / "missing.tif"])
    session.add_images([write_image(tmp_path / "there.tif")])
    with pytest.raises(InputError, match="missing"):
        session.wait(60)
    assert len(session.study.rows) == 1
