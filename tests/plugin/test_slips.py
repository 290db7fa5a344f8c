"""What the window shows stays true when things change under it."""

from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_ocm_lbp import Study, limits
from tests.workbench.specimens import SMOOTH, pixels, strokes, write_image


def test_the_map_of_a_layer_goes_when_the_layer_changes(user):
    layer = user.viewer.add_image(pixels(), scale=(2, 2), units=("um", "um"))
    dock, session = user.open_dock(), user.session
    assert "Use the open layer" in dock.hint.text()
    for name, value in (("scale", (8, 8)), ("data", pixels(1))):
        user.step(1)
        user.click(dock.study.use_layer)
        assert session.view.image.pixel_size_um == layer.scale[0]
        session.annotate(strokes())
        user.settle()
        setattr(layer, name, value)
        assert (session.tissue, [*user.viewer.layers]) == (None, [layer])
        assert "changed" in session.message.text
    assert all(row.annotation for row in session.study.rows)


def test_controls_show_what_is_in_use(user, folder, monkeypatch):
    dock, session, brush = user.open_dock(), user.session, user.bench.brush
    session.open_study(folder)
    user.settle()
    session.results.set_threshold(0.9)
    assert "the model's is 0.50" in dock.results.map.basis.text()

    user.step(2)
    user.press(str(SMOOTH))
    user.drag((200, 230), (220, 230))
    session.remove_class("background")
    user.settle()
    assert session.study.classes[brush.layer.selected_label - 1].name == "stroma"

    user.step(3)
    side = session.model.block
    assert f"{side} px ({2 * side} µm)" in dock.features.windows.heading.text()
    user.click(dock.features.windows.heading)
    monkeypatch.setattr(limits, "CELLS", 1000)
    before, block = session.study.settings, dock.features.block.native
    block.activateWindow()
    block.setFocus()
    user.qtbot.waitUntil(block.hasFocus)
    block.selectAll()
    QTest.keyClicks(block, "37")
    QTest.keyClick(block, Qt.Key.Key_Return)
    user.settle(expect_error=True)
    assert (session.study.settings, block.value()) == (before, before.block)


def test_single_widgets_fit_together_and_name_the_classes(user, tmp_path):
    opener, *_ = map(user.open_widget, ("Open", "Features", "Train"))
    opener.offer([write_image(tmp_path / "scan.tif")])
    user.settle()
    user.click(opener.add)
    assert f"{SMOOTH} stroma" in opener.hint.text()
    assert user.canvas.window().height() <= 768


def test_the_dock_offers_lost_strokes_and_asks_for_a_role(user, folder):
    painted = Study.open(folder).rows
    (folder / "study.csv").write_text("\n".join(["image", *(row.image for row in painted)]))
    dock, session = user.open_dock(), user.session
    session.open_study(folder)
    user.settle()
    user.step(1)
    user.click(dock.study.unlisted.restore)
    assert [row.annotation for row in session.study.rows] == [row.annotation for row in painted]
    assert not dock.study.unlisted.isVisible()

    user.step(2)
    question = dock.annotate.role_question
    assert not question.isVisible()
    session.rename_class("stroma", "odd")
    user.settle()
    assert "odd" in question.question.text()
    assert user.fits()
    user.click(question.answers["benign"])
    assert not question.isVisible()
    assert {c.name: c.role for c in Study.open(folder).classes}["odd"] == "benign"
