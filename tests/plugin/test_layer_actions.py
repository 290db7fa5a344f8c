"""Whatever napari's layer menu does to our layers, painting and mapping go on."""

from functools import partial

import numpy as np
import pytest
from napari.components import ViewerModel
from napari.layers import Image, Labels, _layer_actions

from napari_ocm_lbp.files.annotation import EXCLUDED
from napari_ocm_lbp.plugin.bench import bench_of
from tests.workbench.specimens import FINE, is_right

ACTIONS = {
    "to image": (Labels, _layer_actions._convert_to_image),
    "to labels": (Image, _layer_actions._convert_to_labels),
    "to int8": (Labels, partial(_layer_actions._convert_dtype, mode="int8")),
    "duplicate": (object, _layer_actions._duplicate_layer),
    "delete": (object, lambda layers: layers.remove_selected()),
}


@pytest.mark.filterwarnings("ignore:projection mode")
@pytest.mark.parametrize("name", ACTIONS)
def test_work_goes_on_after_an_action_on_each_layer(qtbot, folder, name):
    viewer, (kind, action) = ViewerModel(), ACTIONS[name]
    bench = bench_of(viewer)
    session = bench.session
    session.open_study(folder)
    session.wait(60)
    for role in ("Annotations", "Tissue", "Tumor probability", "Foci", "Image"):
        if isinstance(layer := bench.layers.get(role), kind):
            viewer.layers.selection.active = layer
            action(viewer.layers)
            theirs = {each: np.array(each.data) for each in bench.layers.others}
            bench.brush.choose(EXCLUDED)
            bench.brush.choose(FINE)
            before = np.count_nonzero(session.view.annotation.labels)
            bench.brush.layer.paint((10, 10 + before % 97), FINE)
            session.wait(60)
            assert np.count_nonzero(session.view.annotation.labels) > before
            assert is_right(session.tissue)
            np.testing.assert_array_equal(bench.layers.get("Tissue").data, session.tissue.labels)
            assert all(np.array_equal(each.data, data) for each, data in theirs.items())
