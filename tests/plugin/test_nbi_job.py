"""The NBI work from a video to its table, by mouse and keys."""

import csv

import numpy as np
import pytest
import shapely
from qtpy.QtCore import QPoint, Qt

from napari_ocm_lbp import Model, Study
from napari_ocm_lbp.files.annotation import Region
from napari_ocm_lbp.files.geojson import write_regions
from napari_ocm_lbp.synthetic.nbi import write_video
from napari_ocm_lbp.synthetic.studies import write_nbi_study

CONTROL = Qt.KeyboardModifier.ControlModifier


def saved(user):
    study, view = Study.open(user.session.study.folder), user.session.view
    return study.annotation(study.rows[view.index], view.image.shape)


def go_to(user, frame):
    user.viewer.dims.set_point(0, frame)
    user.settle()


def test_from_a_video_to_a_model_and_its_curve(user, tmp_path):
    truth = write_video(tmp_path / "v.mp4", (240, 320), frames=30)
    dock, session, layers = user.open_dock(), user.session, user.viewer.layers
    user.answer(ask_files=[[str(tmp_path / "v.mp4")]], ask_table_name=[tmp_path / "frames.csv"])
    user.answer(ask_model_name=[tmp_path / "m.ocmlbp"])
    user.click(dock.study.add_images)
    assert "patient" in dock.hint.text()
    user.edit_cell(0, "specimen", "P7")
    user.step(2)
    assert layers["Left out"].data[0, 0, 0] == 1

    user.press("p")
    user.drag((20, 20))
    user.press(Qt.Key.Key_Escape)  # Neither a polygon that is given up nor a click leaves a trace.
    user.press("f")
    user.drag((30, 30))
    user.drag((60, 130), (60, 250), (180, 250), (180, 130), (70, 130))
    user.press("1")
    user.press("m")
    (region,) = saved(user)
    assert (region.label, region.confidence) == ("Group I", 0.8)
    np.testing.assert_allclose(region.geometry.bounds, (130, 60, 250, 180), atol=1)
    assert [*layers["Regions"].text.values] == ["Region 1: Group I (medium)"]
    assert not layers["Regions"].face_color.any()
    go_to(user, 1)
    assert layers["Regions"].nshapes == 0
    user.press("1")
    go_to(user, 28)
    user.click(dock.video.add_frame)
    user.press("4")
    go_to(user, 29)
    user.press("e")
    user.drag((50, 120), (100, 200), (190, 260))
    assert "Model" not in layers["Regions"].text.values[0]
    assert dock.results.map.verdict.text() == "Your grade first"
    user.press("4")
    assert "Model: Group IV" in layers["Regions"].text.values[0]
    assert not any(layers[name].visible for name in ("Tissue", "Tumor probability"))
    user.press("p")
    for corner in ((30, 150), (30, 200), (60, 200)):
        user.drag(corner)
    user.hover(60, 150)
    user.press("0")  # The key closes the polygon.
    assert [region.label for region in saved(user)] == ["Group IV", "Exclude"]
    rows = [(row.plane, row.specimen, row.label) for row in Study.open(session.study.folder).rows]
    assert rows == [(0, "P7", None), (1, "P7", "Group I"), (28, "P7", "Group IV"), (29, "P7", None)]
    assert user.fits()

    user.press("b")
    user.press("b")
    user.press("n")
    assert user.viewer.dims.point[0] == session.view.plane == 28
    user.click(dock.video.map)
    user.click(dock.video.plot, QPoint(round(dock.video.plot.width() * 7.5 / 30), 40))
    assert (user.viewer.dims.point[0], session.tissue) == (7, None)
    assert "blurred" in dock.hint.text()
    assert layers["Left out"].translate[0] == 7
    user.click(dock.video.save)
    table = list(csv.DictReader((tmp_path / "frames.csv").read_text("utf-8-sig").splitlines()))
    assert [row["status"] for row in table] == [each or "graded" for each in truth.problems]
    assert (table[0]["class"], table[-1]["class"]) == ("Group I", "Group IV")

    user.step(3)
    user.click(dock.train.nbi_settings.heading)
    for box in (dock.train.paper, dock.train.weigh):
        user.click(box)
    user.click(dock.train.save)
    model = Model.load(tmp_path / "m.ocmlbp")
    assert (model.classifier.name, model.training["features"]) == ("svm", "ish")
    assert Study.open(session.study.folder).settings.weight_by_confidence
    assert user.fits()
    layers.clear()
    assert (len(layers), session.view) == (0, None)


def test_editing_spares_imported_holes_and_parts(user, tmp_path):
    study = write_nbi_study(tmp_path, patients=1, frames=1, size=(240, 320))
    ring = shapely.box(90, 30, 170, 110).difference(shapely.box(110, 50, 130, 70))
    imported = Region(ring.union(shapely.box(200, 30, 240, 70)), "Group II", 0.35, "ring")
    write_regions(file := study.path_of(study.rows[0].annotation), [imported], {})
    before, (imported,) = file.read_bytes(), study.annotation(study.rows[0], (240, 320))
    dock = user.open_dock()
    user.session.open_study(tmp_path)
    user.settle()
    user.step(2)

    user.press("r")
    user.drag((200, 250))
    assert user.viewer.layers["Regions"].nshapes == 3
    user.drag((140, 120), (160, 150), (200, 180))
    user.press("3")
    user.click(dock.annotate.region_tools.tools["select"])
    user.drag((170, 150), (170, 170), (170, 200))
    assert saved(user)[0] == imported
    assert saved(user)[1].label == "Group III"
    assert saved(user)[1].geometry.bounds[0] == pytest.approx(170, abs=1)
    assert user.session.model is not None
    user.press(Qt.Key.Key_Delete)
    assert (saved(user), user.session.model) == ((imported,), None)
    user.press("z", CONTROL)
    assert len(saved(user)) == 2

    user.viewer.layers.remove("Regions")
    user.click(dock.annotate.region_tools.tools["select"])
    user.drag((90, 150))
    user.press("l")
    assert saved(user)[0].geometry == imported.geometry
    assert [region.confidence for region in saved(user)] == [0.6, None]
    assert file.read_bytes() == before
