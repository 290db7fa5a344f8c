"""Keeps lists of long choices from taking width from the canvas."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QComboBox


def narrow(combo: QComboBox) -> None:
    """Keep a long choice from widening its dock."""
    combo.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    combo.setMinimumContentsLength(6)


@contextmanager
def keeping_canvas_width(viewer: Any) -> Iterator[None]:
    """napari lists a large image's resolutions in full, and widens its left dock to fit."""
    controls = getattr(getattr(viewer, "window", None), "_qt_viewer", None)  # Nothing public.
    dock = getattr(controls, "dockLayerControls", None)
    width, known = (dock.width(), dock.findChildren(QComboBox)) if dock else (0, [])
    yield
    if dock and (new := set(dock.findChildren(QComboBox)) - set(known)):
        for combo in new:
            combo.setMinimumWidth(100)
        # Once the layout has taken in the smaller minimum.
        timer = QTimer(dock)
        timer.setSingleShot(True)
        resize = dock.parent().resizeDocks
        timer.timeout.connect(lambda: resize([dock], [width], Qt.Orientation.Horizontal))
        timer.timeout.connect(timer.deleteLater)
        timer.start(0)
