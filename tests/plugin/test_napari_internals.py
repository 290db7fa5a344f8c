"""Each private part of napari that we use is still there, and no other module uses one."""

import re
from pathlib import Path

import numpy as np

from napari_ocm_lbp.plugin import napari_internals


def test_each_private_part_is_where_we_expect_it(user):
    viewer = user.viewer
    context = viewer.window._qt_viewer.canvas._scene_canvas.context
    assert context.finish.__name__ == "finish_in_own_context"
    assert viewer._layer_slicer.submit.__name__ == "submit_apart"
    layer = viewer.add_labels(np.zeros((9, 9), np.uint8))
    layer._overlays["polygon"].points = [(1, 1), (5, 5)]
    napari_internals.discard_unfinished_polygon(layer)
    assert layer._overlays["polygon"].points == []


def test_without_them_nothing_happens():
    class Bare:
        pass

    viewer = Bare()
    napari_internals.guard_layer_removal(viewer)
    napari_internals.slice_in_background(viewer, bool)
    napari_internals.discard_unfinished_polygon(viewer)
    assert vars(viewer) == {}


def test_no_other_module_reaches_into_another_object():
    private = re.compile(r"(?<!\bself)(?<!RegionLayer)\._[a-z]|attr\(.*\"_[a-z]")
    files = Path(napari_internals.__file__).parent.rglob("*.py")
    found = [file.name for file in files if private.search(file.read_text(encoding="utf-8"))]
    assert found == ["napari_internals.py"]
