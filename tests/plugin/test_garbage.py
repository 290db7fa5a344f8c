import gc
import weakref

import numpy as np
from napari.components import ViewerModel
from qtpy.QtCore import QObject

from napari_ocm_lbp.plugin.garbage import skip_old_objects


def test_a_layer_from_before_the_dock_is_freed_when_it_is_removed(qtbot):
    viewer, owner = ViewerModel(), QObject()
    layer = weakref.ref(viewer.add_image(np.zeros((8, 8))))
    skip_old_objects(viewer, owner)
    viewer.layers.remove(viewer.add_image(np.zeros((8, 8))))
    assert gc.get_freeze_count() > 0
    viewer.layers.clear()
    gc.collect()
    assert layer() is None


def test_the_collector_is_as_before_once_the_dock_is_gone(qtbot):
    owner = QObject()
    skip_old_objects(ViewerModel(), owner)
    owner.deleteLater()
    qtbot.waitUntil(lambda: gc.get_freeze_count() == 0)
