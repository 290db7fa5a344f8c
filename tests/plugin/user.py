"""Works a real window by mouse and key events. Only the file dialogs are stood in for."""

import numpy as np
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QScrollArea

from napari_ocm_lbp.plugin import dialogs
from napari_ocm_lbp.plugin.bench import bench_of
from napari_ocm_lbp.plugin.dock import PLUGIN, show_dock
from napari_ocm_lbp.plugin.panels.study_table import KEYS

LEFT, NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
NO_MODIFIER = Qt.KeyboardModifier.NoModifier


class User:
    def __init__(self, viewer, qtbot, monkeypatch):
        self.viewer, self.qtbot, self._monkeypatch = viewer, qtbot, monkeypatch
        self.bench = bench_of(viewer)
        self.session = self.bench.session
        self.canvas = viewer.window._qt_viewer.canvas.native

    def open_dock(self):
        self.dock = show_dock(self.viewer)
        self.settle()
        return self.dock

    def open_widget(self, name):
        return self.viewer.window.add_plugin_dock_widget(PLUGIN, name)[1]

    def settle(self, expect_error=False):
        QApplication.processEvents()
        self.qtbot.wait(1)
        self.qtbot.waitUntil(lambda: not self.session.jobs.is_busy(), timeout=120_000)
        message = self.session.message
        assert bool(message and message.is_error) == expect_error, message

    def answer(self, **answers):
        """What the next dialogs return, in turn."""
        for name, values in answers.items():
            queue = iter(values)
            self._monkeypatch.setattr(dialogs, name, lambda *_, queue=queue: next(queue))

    def click(self, widget, at=None, settle=True):
        widget = getattr(widget, "native", widget)
        QApplication.processEvents()
        assert widget.isVisible()
        assert widget.isEnabled()
        at = at or QPoint(min(10, widget.width() // 2), widget.height() // 2)
        QTest.mouseClick(widget, LEFT, NO_MODIFIER, at)
        if settle:
            self.settle()

    def choose(self, button, text):
        """Open a button's menu, and pick the entry that holds ``text``."""
        assert button.isVisible()
        assert button.isEnabled()
        menu = button.menu()
        menu.popup(button.mapToGlobal(QPoint()))
        entry = next(each for each in menu.actions() if text in each.text())
        # By key, as a menu on Windows ignores a simulated click.
        menu.setActiveAction(entry)
        QTest.keyClick(menu, Qt.Key.Key_Return)
        self.settle()

    def step(self, number):
        bar = self.dock.tabs.tabBar()
        self.click(bar, bar.tabRect(number - 1).center())

    def edit_cell(self, row, key, keys):
        table = self.dock.study.table
        at = table.visualRect(table.model().index(row, KEYS.index(key))).center()
        self.click(table.viewport(), at)
        QTest.mouseDClick(table.viewport(), LEFT, NO_MODIFIER, at)
        editor = table.viewport().focusWidget()
        QTest.keyClicks(editor, keys)
        if key != "diagnosis":
            QTest.keyClick(editor, Qt.Key.Key_Return)
        self.settle()

    def press(self, key, modifier=NO_MODIFIER):
        QTest.keyClick(self.canvas, key, modifier)
        self.settle()

    def hover(self, y, x):
        self._mouse(QEvent.Type.MouseMove, self.on_canvas(y, x), NO_BUTTON, NO_BUTTON)

    def drag(self, *pixels, half=0, settle=True, lost_moves=0):
        """Through pixels (y, x) of the image; one alone is a click. ``half`` 1 is the H&E side.

        A busy window never hears of the last ``lost_moves``.
        """
        points = [self.on_canvas(y, x, half) for y, x in pixels]
        self._mouse(QEvent.Type.MouseMove, points[0], NO_BUTTON, NO_BUTTON)
        self._mouse(QEvent.Type.MouseButtonPress, points[0], LEFT, LEFT)
        for point in points[1 : len(points) - lost_moves]:
            self._mouse(QEvent.Type.MouseMove, point, NO_BUTTON, LEFT)
        self._mouse(QEvent.Type.MouseButtonRelease, points[-1], LEFT, NO_BUTTON)
        if settle:
            self.settle()

    def pan(self, start, end):
        """Drag with the space bar held, and let go of it just before the button."""
        start, end = self.on_canvas(*start), self.on_canvas(*end)
        self._mouse(QEvent.Type.MouseMove, start, NO_BUTTON, NO_BUTTON)
        QTest.keyPress(self.canvas, Qt.Key.Key_Space)
        self._mouse(QEvent.Type.MouseButtonPress, start, LEFT, LEFT)
        self._mouse(QEvent.Type.MouseMove, end, NO_BUTTON, LEFT)
        QTest.keyRelease(self.canvas, Qt.Key.Key_Space)
        self._mouse(QEvent.Type.MouseButtonRelease, end, LEFT, NO_BUTTON)
        self.settle()

    def double_click(self, y, x):
        self._mouse(QEvent.Type.MouseButtonDblClick, self.on_canvas(y, x), LEFT, LEFT)
        self._mouse(QEvent.Type.MouseButtonRelease, self.on_canvas(y, x), LEFT, NO_BUTTON)
        self.settle()

    def fits(self):
        """Whether the dock needs no sideways scrolling, and leaves most of the width free."""
        area = self.dock.tabs.currentWidget()
        assert isinstance(area, QScrollArea)
        bars = area.horizontalScrollBar(), self.dock.study.table.horizontalScrollBar()
        return not any(bar.isVisible() for bar in bars) and self.canvas.width() > 1366 / 2

    def on_canvas(self, y, x, half=0):
        camera, halves = self.viewer.scene.camera, 1 + self.viewer.canvas.grid.enabled
        world = self.bench.scene.place.to_world(y, x, self.session.view.plane)[-2:]
        down, right = (world - np.array(camera.center[-2:])) * camera.zoom
        middle = self.canvas.width() * (half + 0.5) / halves
        return QPointF(middle + right, self.canvas.height() / 2 + down)

    def _mouse(self, kind, point, button, held):
        event = QMouseEvent(kind, point, self.canvas.mapToGlobal(point), button, held, NO_MODIFIER)
        QApplication.sendEvent(self.canvas, event)
        self.qtbot.wait(20)  # napari passes on at most one move in each frame.
