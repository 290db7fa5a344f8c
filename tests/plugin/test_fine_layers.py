"""A fine map's layers, and the controls of its look."""

from dataclasses import replace

import numpy as np
import pytest
from napari.components import ViewerModel
from qtpy.QtCore import QPoint

import napari_ocm_lbp as ocm
from napari_ocm_lbp.plugin import pixel_maps
from tests.workbench.specimens import SMOOTH, pixels

pytestmark = pytest.mark.filterwarnings("ignore::napari_ocm_lbp.errors.Notice")


@pytest.mark.parametrize("planes", [(), (2,)], ids=["plane", "stack"])
def test_a_large_map_is_lazy_and_ends_at_the_edge(painted_study, planes, monkeypatch):
    monkeypatch.setattr(pixel_maps, "_LARGEST_WHOLE", 200)
    monkeypatch.setattr(pixel_maps, "_SMALLEST_LEVEL", 100)
    model, image = ocm.train(ocm.Study.open(painted_study), detail="fine"), pixels()[:397, :391]
    viewer = ViewerModel()
    layer = viewer.add_image(np.broadcast_to(image, (*planes, *image.shape)))
    tissue = model.predict(image)
    labels, heat, *_ = ocm.add_to_viewer(viewer, [tissue] * 2 if planes else tissue, over=layer)
    for shown in labels, heat:
        assert shown.multiscale
        assert not isinstance(shown.data[0], np.ndarray)
        np.testing.assert_allclose(shown._extent_world_augmented, layer._extent_world_augmented)
    last = (-1,) * len(planes)
    np.testing.assert_array_equal(labels.data[0][last], tissue.pixel_labels)
    assert np.mean((heat.data[0][last] > 0.5) == (labels.data[0][last] != SMOOTH)) > 0.99


def test_annotate_sets_the_opacity_the_outlines_and_the_smoothing(user, folder):
    study = ocm.Study.open(folder)
    replace(study, settings=replace(study.settings, detail="fine")).save()
    look, session = user.open_dock().annotate.look, user.session
    session.open_study(folder)
    user.settle()
    user.step(2)
    layer = user.viewer.layers["Tissue"]
    user.click(look.opacity, QPoint(look.opacity.width() - 5, look.opacity.height() // 2))
    assert layer.opacity == look.opacity.value() / 100 > 0.3
    user.click(look.outlines)
    assert layer.contour
    user.click(look.smoothing, QPoint(look.smoothing.width() - 5, look.smoothing.height() // 2))
    assert session.model.fine.smoothing == ocm.Study.open(folder).settings.smoothing > 1
    user.click(look.automatic)
    assert session.study.settings.smoothing is None
    assert user.fits()
