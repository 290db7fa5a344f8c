"""A Shapes layer's text on dark plates, as napari's bare letters are lost on textured tissue."""

from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QLabel

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.plugin.layer_set import LayerSet

_STYLE = "background: rgba(0, 0, 0, 180); color: white; font-size: 13px; padding: 1px 4px"
_GAP = 4


class Captions(QObject):
    """Labels over the canvas, each above its shape. They are placed anew whenever it is drawn."""

    def __init__(self, layers: LayerSet, role: str) -> None:
        super().__init__()
        self._layers, self._role = layers, role
        self._canvas: Any = None
        self.labels: list[QLabel] = []

    def eventFilter(self, _: Any, event: Any) -> bool:  # noqa: N802
        if event.type() == QEvent.Type.Paint:
            self.place()
        return False

    def place(self) -> None:
        if not hasattr(self._layers.viewer, "window"):
            return
        if self._canvas is None:
            self._canvas = self._layers.viewer.window._qt_viewer.canvas.native
            self._canvas.installEventFilter(self)
        shown = self._shown()
        self.labels += [self._new_label() for _ in shown[len(self.labels) :]]
        for label, (text, (top, left)) in zip(self.labels, shown, strict=False):
            label.setText(text)
            label.adjustSize()
            left = min(left, self._canvas.width() - label.width())
            label.move(int(max(0, left)), int(max(0, top - label.height() - _GAP)))
        for at, label in enumerate(self.labels):
            label.setVisible(at < len(shown))

    def _shown(self) -> list[tuple[str, Array]]:
        """The text and the top left corner of each shape that is in sight."""
        layer, viewer = self._layers.get(self._role), self._layers.viewer
        is_flat = viewer.dims.ndisplay == 2 and not viewer.canvas.grid.enabled
        if layer is None or not (layer.visible and layer.text.visible and is_flat):
            return []
        size, camera = np.array([self._canvas.height(), self._canvas.width()]), viewer.scene.camera
        signs = [1 if str(way) in ("down", "right") else -1 for way in camera.orientation2d]
        axes, shown = np.argsort(viewer.dims.displayed), []
        for text, corners in zip(np.atleast_1d(layer.text.values), layer.data, strict=False):
            world = np.array([layer.data_to_world(each) for each in _box(corners)])[:, axes]
            points = (world - camera.center[-2:]) * camera.zoom * signs + size / 2
            if text and (points.max(axis=0) > 0).all() and (points.min(axis=0) < size).all():
                shown.append((str(text), points.min(axis=0)))
        return shown

    def _new_label(self) -> QLabel:
        label = QLabel(self._canvas)
        label.setTextFormat(Qt.TextFormat.PlainText)
        label.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        label.setStyleSheet(_STYLE)
        label.ensurePolished()
        return label


def _box(corners: Array) -> list[tuple[float, float]]:
    (top, left), (bottom, right) = corners.min(axis=0), corners.max(axis=0)
    return [(top, left), (top, right), (bottom, left), (bottom, right)]
