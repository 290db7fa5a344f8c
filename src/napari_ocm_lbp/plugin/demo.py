"""The window of ``ocm-lbp demo``."""

import napari
from qtpy.QtWidgets import QApplication

from napari_ocm_lbp.plugin.dock import show_dock


def show_demo(nbi: bool = False) -> None:
    """Open napari with the dock on a synthetic study, and return when it is closed."""
    viewer = napari.Viewer(title="napari-ocm-lbp: synthetic sample")
    room = QApplication.screens()[0].availableGeometry()
    viewer.window.resize(min(room.width(), 1600), min(room.height(), 1000))
    show_dock(viewer).session.open_sample(nbi)
    napari.run()
