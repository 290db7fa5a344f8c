"""What breaks in similar tools."""

import gc
import threading

import h5py
import numpy as np
import pytest
import tifffile
from qtpy.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent, QWheelEvent
from qtpy.QtWidgets import QApplication, QLabel

from napari_ocm_lbp import Study, progress
from napari_ocm_lbp.plugin.dock import show_demo
from napari_ocm_lbp.training import training
from napari_ocm_lbp.workbench import live
from napari_ocm_lbp.workbench.drafts import list_drafts
from tests.workbench.specimens import FINE, SMOOTH, is_right, pixels, strokes, trained, write_image


@pytest.fixture
def working(user, folder):
    user.open_dock()
    user.viewer.open(folder / "study.csv", plugin="napari-ocm-lbp")
    user.settle()
    return user


def test_the_sample_gives_a_map_without_another_click(user):
    user.viewer.open_sample("napari-ocm-lbp", "ocm")
    user.open_dock()
    user.settle()
    assert len(np.unique(user.viewer.layers["Tissue"].data)) == 5


def test_an_open_layer_is_painted_on_in_place_and_recovered_after_a_crash(user, recwarn):
    layer = user.viewer.add_image(pixels(), scale=(2, 3), translate=(50, -20), units=("um", "um"))
    dock = user.open_dock()
    user.click(dock.study.use_layer)
    assert dock.tabs.currentIndex() == 1
    brush = user.viewer.layers["Annotations"]
    brush.paint((200, 70), FINE)
    user.settle()
    assert "second class" in dock.hint.text()
    brush.paint((200, 330), SMOOTH)
    user.settle()
    tissue = user.viewer.layers["Tissue"]
    np.testing.assert_allclose(
        tissue.data_to_world((-0.5, -0.5)), layer.data_to_world((-0.5, -0.5))
    )
    layer.translate = (7, 9)
    for ours in (user.viewer.layers["Tissue"], brush):
        np.testing.assert_allclose(ours.data_to_world((-0.5, -0.5)), (6, 7.5))
    assert tissue.metadata["classes"][SMOOTH] == ("stroma", "#00b000")
    assert not [each for each in recwarn if "units" in str(each.message)]
    draft = Study.open(list_drafts()[0])
    assert draft.image(draft.rows[0]).spacing_um == pytest.approx((2, 3))
    assert draft.annotation(draft.rows[0], (400, 400)).used_classes() == ("carcinoma", "stroma")
    user.session.new_study()
    user.settle()
    user.step(1)
    user.choose(dock.study.recover, "draft")
    assert user.session.tissue is not None


def test_layers_may_be_deleted_or_renamed_mid_run(working):
    layers, session = working.viewer.layers, working.session
    session.annotate(strokes([SMOOTH, FINE]))
    layers["Tumor probability"].name = "mine"
    for name in ("Tissue", "P0_scan.tif", "Annotations"):
        layers.remove(name)
    working.settle()
    np.testing.assert_array_equal(layers["Tissue"].data, session.tissue.labels)
    assert "Tumor probability" not in layers
    np.testing.assert_allclose(layers["mine"].data, session.tissue.tumor_probability, atol=1e-6)
    assert layers["Annotations"].data[200, 70] == SMOOTH
    session.show(0)
    working.settle()
    assert "P0_scan.tif" in layers
    session.annotate(strokes())
    layers.clear()
    working.settle()
    assert not len(layers)


def test_choosing_a_class_redraws_the_map_only_if_a_layer_was_deleted(working):
    layers, brush, redrawn = working.viewer.layers, working.open_dock().bench.brush, []
    working.session.annotate(strokes([SMOOTH, FINE]))
    working.settle()
    layers["Tissue"].events.data.connect(redrawn.append)
    brush.choose(FINE)
    assert not redrawn
    layers.remove("Tissue")
    brush.choose(SMOOTH)
    assert "Tissue" in layers


def test_a_dropped_model_waits_for_an_image(user, folder, tmp_path):
    trained(folder).save(tmp_path / "m.ocmlbp")
    user.viewer.open(tmp_path / "m.ocmlbp", plugin="napari-ocm-lbp")
    dock = user.open_dock()
    assert "Open an image" in dock.hint.text()
    user.viewer.add_image(np.random.default_rng(0).integers(0, 2, (400, 400), np.uint8))
    user.click(dock.study.use_layer)
    assert user.viewer.layers["Unfamiliar"].data.all()
    assert dock.results.map.verdict.text() == "Inconclusive"
    assert not user.session.study.rows


@pytest.mark.parametrize("menu_first", [True, False])
def test_the_menu_and_a_dropped_study_open_the_same_dock(user, folder, menu_first):
    window = user.viewer.window
    (ours,) = (each.menu() for each in window.plugins_menu.actions() if each.text() == "OCM LBP")
    steps = [
        next(each for each in ours.actions() if "Workbench" in each.text()).trigger,
        lambda: user.viewer.open(folder / "study.csv", plugin="napari-ocm-lbp"),
    ]
    for step in steps if menu_first else reversed(steps):
        step()
        user.settle()
    assert len(window.dock_widgets) == 1


def test_a_closed_dock_leaves_no_dead_callback_and_strokes_are_still_saved(working, folder):
    working.viewer.window.remove_dock_widget(working.dock)
    working.dock.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()
    working.viewer.add_image(pixels(), units=("um", "um"))
    working.viewer.layers["Annotations"].paint((10, 200), 3)
    working.hover(10, 10)
    working.settle()
    study = Study.open(folder)
    assert "lobule" in study.annotation(study.rows[0], (400, 400)).used_classes()
    assert working.open_dock().study.table.model().rowCount() == 3


def test_failed_or_cancelled_training_keeps_the_model_and_frees_the_buttons(working, monkeypatch):
    dock, model, stop = working.dock, working.session.model, threading.Event()

    def endless(_):
        while not stop.wait(0.01):
            progress.advance("Fitting", 1, 2)

    working.step(3)
    monkeypatch.setattr(training, "train", endless)
    working.click(dock.train.train, settle=False)
    assert not dock.train.train.enabled
    working.qtbot.waitUntil(dock.status.cancel.isVisible)
    working.click(dock.status.cancel)
    stop.set()
    monkeypatch.setattr(training, "train", lambda _: 1 / 0)
    working.click(dock.train.train, settle=False)
    working.settle(expect_error=True)
    assert "ZeroDivisionError" in dock.status.message.text()
    assert dock.train.train.enabled
    assert working.session.model is model


def test_a_stroke_during_a_fit_is_not_lost(working, monkeypatch):
    gate, fit = threading.Event(), live.fit
    monkeypatch.setattr(live, "fit", lambda *given: gate.wait() and fit(*given))
    for value, y in ((3, 20), (5, 380)):
        working.viewer.layers["Annotations"].paint((y, 200), value)
        working.qtbot.wait(20)
    working.viewer.layers["Annotations"].paint((200, 200), 1)
    working.session.show(1)
    gate.set()
    working.settle()
    assert working.session.learner.samples.class_counts.all()
    assert set(np.unique(working.viewer.layers["Annotations"].data)) == {0, FINE, SMOOTH}


def test_the_threshold_moves_the_foci_and_the_verdict_at_once(working):
    panel, layers = working.dock.results.map, working.viewer.layers
    working.session.document.configure(min_focus=7.9)
    working.settle()
    working.step(4)
    seen = []
    for percent in (1, 99):
        panel.threshold.setValue(percent)
        seen.append((panel.verdict.text(), len(layers["Foci"].data) > 0))
    assert seen == [("Malignant", True), ("Benign", False)]
    working.click(panel.overlays["Uncertainty"])
    assert (layers["Uncertainty"].visible, layers["Tissue"].visible) == (True, False)
    working.click(panel.uncertain)
    assert working.bench.scene.center()[1] == pytest.approx(200, abs=60)
    working.click(working.dock.results.cell_fold.heading)
    working.drag(working.bench.scene.center())
    assert set(working.dock.results.cell.plot.histograms.means) == {"carcinoma", "stroma"}


def test_another_study_starts_with_its_tissue_map(working, folder):
    working.step(4)
    working.click(working.dock.results.map.overlays["Tumor probability"])
    working.session.open_study(folder)
    working.settle()
    assert working.viewer.layers["Tissue"].visible


def test_classes_are_edited_and_their_names_stay_text(working):
    editor, name = working.dock.annotate.editor, "<b>fat</b> & co"
    working.step(2)
    working.click(working.dock.annotate.edit_fold.heading)
    working.answer(ask_text=["duct", name], ask_color=["#123456"], confirm=[True])
    working.click(editor.new)
    working.drag((20, 150), (20, 250))
    working.click(editor.rename)
    working.click(editor.recolor)
    assert working.viewer.layers["Tissue"].metadata["classes"][6] == (name, "#123456")
    labels = [each for each in working.dock.findChildren(QLabel) if name[:5] in each.text()]
    assert {each.textFormat() for each in labels} == {Qt.TextFormat.PlainText}
    working.click(editor.remove)
    assert working.viewer.layers["Annotations"].data.max() == SMOOTH


def test_the_slider_of_a_stack_never_mixes_slices(user):
    stack = np.stack([pixels(0), pixels(1)[:, ::-1], pixels(2)])
    user.viewer.add_image(stack, scale=(5, 1, 1))
    user.viewer.dims.set_current_step(0, 2)
    dock, layers = user.open_dock(), user.viewer.layers
    user.click(dock.study.use_layer)
    for key, x in (("2", 70), ("4", 330)):
        user.press(key)
        user.drag((60, x), (340, x))
    assert is_right(user.session.tissue)
    user.viewer.dims.set_current_step(0, 1)
    user.settle()
    assert not layers["Annotations"].data.any()
    assert layers["Tissue"].get_value((5, 200, 20), world=True) == SMOOTH
    user.step(4)
    user.click(dock.results.map.volume.map_stack)
    volume = user.session.results.volume_of(user.session.view)
    assert volume.labels[:, 10, 1].tolist() == [FINE, SMOOTH, FINE]
    assert [row.plane for row in user.session.study.rows] == [2]


def test_the_three_widgets_work_alone_on_one_session(user, tmp_path):
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        file["other"], file["scan"] = pixels(5), pixels()
    opener, features, train = map(user.open_widget, ("Open", "Features", "Train"))
    user.answer(ask_files=[[tmp_path / "scan.h5"]])
    user.click(opener.files)
    user.click(opener.add, settle=False)
    user.settle(expect_error=True)
    opener.dataset.value, opener.pixel_size.value, opener.invert.value = "scan", "1,5", True
    user.click(opener.add)
    user.click(opener.contrast)
    user.session.annotate(strokes())
    features.preset.value, features.block.value = "mlbp", 60
    user.click(features.editor.heading)
    features.operator.value, features.arguments.value = "albp", "16,3 @2"
    user.click(features.add_operator)
    assert not features.patterns.pixmap().isNull()
    train.classifier.value = "knn"
    train.option_fields["neighbors"].value = 3
    user.click(train.train)
    model = user.session.model
    assert model.features.endswith("lbp(8,2)+albp(16,3)@2")
    assert (model.block, model.profile.spacing_um) == (60, (1.5, 1.5))
    assert model.training["options"] == {"neighbors": 3}
    assert model.extraction.preparation.invert
    assert model.extraction.preparation.contrast
    assert user.open_dock().features.block.value == 60


def test_tiles_open_on_a_grid_and_a_channel_is_asked_for(user, tmp_path):
    for k in range(4):
        write_image(tmp_path / "tiles" / f"t{k}.tif", k)
    tifffile.imwrite(tmp_path / "two.ome.tif", np.stack([pixels()] * 2), metadata={"axes": "CYX"})
    panel = user.open_dock().study
    user.answer(ask_files=[[str(tmp_path / "two.ome.tif")]], ask_folder=[tmp_path / "tiles"])
    user.click(panel.add_images)
    assert not user.session.study.rows
    panel.opener.channel.value = "1"
    user.click(panel.opener.add)
    user.step(1)
    user.click(panel.opener.folder)
    panel.opener.rows.value, panel.opener.columns.value, panel.opener.overlap.value = 2, 2, 10
    user.click(panel.opener.add)
    assert user.session.study.rows[0].channel == "1"
    assert user.session.view.image.shape == (760, 760)
    user.step(1)
    assert user.fits()


def test_a_study_dropped_on_the_dock_opens_and_scrolling_changes_no_setting(user, folder):
    dock, files = user.open_dock(), QMimeData()
    files.setUrls([QUrl.fromLocalFile(str(folder / "study.csv"))])
    at, keys = QPointF(50, 50), (Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier)
    QApplication.sendEvent(
        dock, QDragEnterEvent(at.toPoint(), Qt.DropAction.CopyAction, files, *keys)
    )
    QApplication.sendEvent(dock, QDropEvent(at, Qt.DropAction.CopyAction, files, *keys))
    user.settle()
    assert is_right(user.session.tissue)
    wheel = QWheelEvent(
        at, at, QPoint(), QPoint(0, -120), *keys, Qt.ScrollPhase.NoScrollPhase, False
    )
    QApplication.sendEvent(dock.features.preset.native, wheel)
    assert user.session.study.settings.features == "mlbp"


def test_the_demo_shows_a_map(user, monkeypatch):
    monkeypatch.setattr("napari.Viewer", lambda **_: user.viewer)
    monkeypatch.setattr("napari.run", user.settle)
    show_demo("nbi")
    layers, curve = user.viewer.layers, user.session.video.curve
    assert layers["Regions"].text.values[0].startswith("Region 1: no class yet\nModel: Group IV")
    assert layers["Left out"].data.any()
    assert layers["Tumor probability"].visible
    assert curve.is_complete
    assert curve.scores[:5].max() < 0.5 < curve.scores[-5:].min()


def test_stray_clicks_fills_and_polygons_paint_nothing(user, folder):
    dock = user.open_dock()
    user.session.open_study(folder)
    user.settle()
    digest = user.session.document.digest
    user.step(4)
    user.drag((200, 200))
    user.step(2)
    user.click(dock.annotate.tools["fill"])
    user.drag((200, 200))
    user.click(dock.annotate.tools["polygon"])
    user.drag((100, 150))
    user.drag((300, 150))
    user.click(dock.next)
    user.drag((200, 250))
    user.double_click(200, 250)
    assert user.session.document.digest == digest
