"""The work from start to end, by mouse and keys."""

from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
from qtpy.QtCore import Qt

from napari_ocm_lbp import Model, Study
from napari_ocm_lbp.files.annotation import EXCLUDED
from napari_ocm_lbp.study.editing import save_as
from tests.workbench.specimens import FINE, SMOOTH, is_right, write_image


def paint_both(user):
    user.press("2")
    user.drag((60, 70), (200, 70), (340, 70))
    user.press("4")
    user.drag((60, 330), (200, 330), (340, 330))


def test_from_files_to_a_validated_model_and_back_tomorrow(user, tmp_path):
    dock, session, layers = user.open_dock(), user.session, user.viewer.layers
    files = [str(write_image(tmp_path / "scans" / f"P{k}_scan.tif", k)) for k in range(3)]
    kept, model, report, maps, batch = (
        tmp_path / name for name in ("kept", "m.ocmlbp", "report", "maps", "batch")
    )
    user.answer(ask_files=[files], ask_text=["{specimen}_*"], ask_model_name=[model])
    user.answer(ask_folder=[kept, report, maps, tmp_path / "scans", batch], open_page=[None])
    user.click(dock.study.add_images)
    user.choose(dock.study.row_actions.edit, "Name specimens")
    user.edit_cell(1, "specimen", "007")
    user.edit_cell(0, "diagnosis", "m")
    assert user.fits()

    user.step(2)
    paint_both(user)
    assert is_right(session.tissue)
    np.testing.assert_array_equal(layers["Tissue"].data, session.tissue.pixel_labels)
    assert layers.selection.active is layers[-1] is layers["Annotations"]
    user.press("z", Qt.KeyboardModifier.ControlModifier)
    assert not layers["Tissue"].data.any()
    user.click(dock.annotate.redo)
    assert layers["Tissue"].data.all()
    user.click(dock.next)
    user.press("z", Qt.KeyboardModifier.ControlModifier)
    assert not layers["Annotations"].data.any()
    paint_both(user)
    user.click(dock.next)
    paint_both(user)
    user.drag((100, 290), (130, 290))
    user.press("2")
    user.drag((300, 270), (330, 270))  # A mistake, for validation to find.
    assert user.fits()

    user.step(1)
    user.click(dock.study.save_as)
    user.step(3)
    user.click(dock.train.save)
    assert Model.load(model).hash == session.model.hash
    assert user.fits()

    user.step(4)
    results = dock.results
    user.hover(200, 40)
    assert dock.status.task.text().startswith("carcinoma")
    assert results.map.verdict.text() == "Malignant"
    user.click(dock.previous)
    user.click(results.validation.validate)
    mistakes = results.validation.mistakes
    assert mistakes.item(0).text() == "P2_scan: carcinoma taken for stroma"
    user.click(mistakes.viewport(), mistakes.visualItemRect(mistakes.item(0)).center())
    assert session.view.index == 2
    np.testing.assert_allclose(user.bench.scene.center(), (315, 270), atol=40)
    user.click(results.validation.report)
    user.click(results.outputs_fold.heading)
    user.click(results.outputs.export)
    user.click(results.outputs.folder)
    pages = [
        report / "report.html",
        maps / "P2_scan_tif" / "labels.ome.tif",
        batch / "summary.csv",
    ]
    assert all(page.exists() for page in pages)
    assert user.fits()

    study = Study.open(kept)
    assert [(row.specimen, row.diagnosis) for row in study.rows] == [
        ("P0", "malignant"),
        ("007", None),
        ("P2", None),
    ]
    assert all(study.annotation(row, (400, 400)).used_classes() for row in study.rows)


def test_every_tool_paints_and_is_saved(user, folder):
    dock, session = user.open_dock(), user.session
    session.open_study(folder)
    user.settle()
    user.step(2)

    def saved(y, x):
        study = Study.open(folder)
        return study.annotation(study.rows[0], (400, 400)).labels[y, x]

    user.press("3")
    user.click(dock.annotate.tools["block"])
    user.drag((50, 190))
    assert (saved(5, 145), saved(95, 235), saved(105, 190)) == (3, 3, 0)
    user.press("5")
    user.click(dock.annotate.tools["fill"])
    user.drag((50, 190))
    assert saved(5, 145) == 5
    user.click(dock.annotate.tools["polygon"])
    for corner in ((300, 130), (300, 260), (380, 190)):
        user.drag(corner)
    user.double_click(380, 190)
    assert saved(330, 190) == 5
    user.click(dock.annotate.tools["erase"])
    user.drag((330, 170), (330, 210))
    assert saved(330, 190) == 0
    user.press("0")
    user.drag((200, 150), (200, 250))
    assert saved(200, 200) == EXCLUDED
    assert session.tissue.valid_pixels.sum() < 400 * 400
    assert (saved(200, 70), saved(200, 320)) == (FINE, SMOOTH)


@pytest.mark.parametrize("lost_moves", [1, 2])
def test_a_stroke_ends_where_the_button_is_released(user, folder, lost_moves):
    dock, session = user.open_dock(), user.session
    session.open_study(folder)
    user.settle()
    user.step(2)

    def saved():
        study = Study.open(folder)
        return study.annotation(study.rows[0], (400, 400)).labels[50, 150:251]

    path = (50, 150), (50, 200), (50, 250)
    user.press("3")
    user.drag(*path, lost_moves=lost_moves)
    assert (saved() == 3).all()
    user.click(dock.annotate.tools["erase"])
    user.drag(*path, lost_moves=lost_moves)
    assert not saved().any()
    user.click(dock.annotate.undo)
    assert (saved() == 3).all()


def test_a_pan_paints_nothing_if_the_space_bar_is_let_go_first(user, folder):
    user.open_dock()
    user.session.open_study(folder)
    user.settle()
    user.step(2)
    user.press("3")
    digest, center = user.session.document.digest, user.viewer.scene.camera.center
    user.pan((50, 150), (50, 250))
    assert user.viewer.scene.camera.center != center
    assert user.session.document.digest == digest


def test_three_pairs_of_clicks_align_the_slide(user, folder, tmp_path):
    dock, panel = user.open_dock(), user.dock.annotate.histology
    user.session.open_study(folder)
    user.settle()
    PIL.Image.new("RGB", (200, 200), "pink").save(tmp_path / "slide.png")
    user.answer(ask_file=[tmp_path / "slide.png"])
    user.step(2)
    user.click(dock.annotate.histology_fold.heading)
    user.click(panel.choose)
    user.click(panel.align)
    for y, x in ((60, 60), (60, 340), (340, 100)):
        user.drag((y, x))
        user.drag((y, 400 - x), half=1)  # The slide is mirrored.
    user.click(panel.align)
    slide, image = user.viewer.layers["H&E"], user.viewer.layers["P0_scan.tif"]
    np.testing.assert_allclose(
        image.world_to_data(slide.data_to_world((100, 25))), (200, 350), atol=8
    )
    assert Study.open(folder).rows[0].histology_points
    user.press("3")
    user.drag((200, 150), (200, 250))
    assert user.session.view.annotation.labels[200, 200] == 3
    user.click(panel.beside)
    assert not user.viewer.canvas.grid.enabled


@pytest.mark.parametrize(("name", "rows"), [("kather2016", 160), ("kvasir-seg", 24)])
def test_public_studies_train_and_map_an_image_that_is_not_theirs(
    user, shared, tmp_path, name, rows
):
    whole = Study.open(shared / "data" / name)
    *chosen, other = whole.rows[:: len(whole.rows) // rows]
    study = save_as(replace(whole, rows=tuple(chosen)), tmp_path / "part")
    dock = user.open_dock()
    user.answer(ask_folder=[study.folder], ask_file=[whole.path_of(other.image)])
    user.click(dock.study.open_study)
    user.step(4)
    user.click(dock.results.outputs_fold.heading)
    user.click(dock.results.outputs.other)
    assert user.session.view.index is None
    assert len(user.session.study.rows) == len(chosen)
    tissue = user.session.tissue
    if other.label:
        assert tissue.classes[np.bincount(tissue.labels.ravel()).argmax() - 1] == other.label
    else:
        assert np.ptp(user.viewer.layers["Tumor probability"].data) > 0.3
