"""Margins, areas and a volume, by mouse."""

from functools import partial

import numpy as np
import pytest
import tifffile
from qtpy.QtCore import QPoint

import napari_ocm_lbp as ocm
from napari_ocm_lbp.synthetic import volume as synthetic
from napari_ocm_lbp.synthetic.studies import write_volume_study
from tests.workbench.specimens import pixels

SLICES, SIDE = 12, 600


@pytest.fixture
def dock(user, tmp_path):
    study = write_volume_study(tmp_path / "study", SLICES, SIDE)
    dock = user.open_dock()
    user.answer(ask_folder=[study.folder])
    user.click(dock.study.open_study)
    user.step(4)
    return dock


def test_a_volume_is_mapped_measured_and_exported(user, dock, tmp_path):
    panel, session, viewer = dock.results.map, user.session, user.viewer
    assert panel.verdict.text() == f"Slice {SLICES // 2} alone: malignant"
    assert viewer.canvas.overlays.scale_bar.visible

    user.click(panel.volume.map_stack)
    volume = session.results.volume_of(session.view)
    assert panel.verdict.text() == f"All {SLICES} slices: malignant"
    assert ", in slice " in panel.foci.margin.text()
    assert "mm³" in panel.foci.table.topLevelItem(0).text(0)
    assert viewer.canvas.overlays.text.text.startswith("Closest margin: ")
    step = viewer.layers["Margin"].data[0, 1] * viewer.layers["Margin"].scale
    assert np.linalg.norm(step[1:]) <= 1000 * volume.closest_margin + 1e-6

    user.click(panel.volume.plot, QPoint(2, 40))
    assert session.view.plane == 0
    table = panel.foci.table
    user.click(table.viewport(), table.visualItemRect(table.topLevelItem(0)).center())
    assert session.view.plane == volume.focus_table[0].widest_slice
    assert len(viewer.layers["Block"].data)

    viewer.fit_to_view()
    user.click(panel.area.draw)
    user.drag((100, 100), (100, 400), (300, 400), (300, 100), lost_moves=1)
    inside = session.tissue.areas_in(user.bench.scene.measures.corners)
    assert sum(inside.values()) == pytest.approx(0.06 * np.prod(volume.geometry.spacing_um), 0.03)
    assert panel.area.text.text().startswith("Inside: ")

    zoom = viewer.scene.camera.zoom
    user.click(panel.volume.in_3d)
    assert (viewer.dims.ndisplay, viewer.layers["Tissue"].visible) == (3, False)
    assert np.array_equal(viewer.layers["Foci in 3-D"].data, volume.foci)
    user.click(panel.volume.in_3d)
    assert (viewer.dims.ndisplay, viewer.layers["Tissue"].visible) == (2, True)
    assert viewer.scene.camera.zoom == pytest.approx(zoom)

    session.results.export(tmp_path / "maps")
    user.settle()
    (labels,) = (tmp_path / "maps").rglob("labels.tif")
    assert np.array_equal(tifffile.imread(labels), volume.labels)

    user.click(panel.volume.suggestion)
    assert session.view.plane not in [row.plane for row in session.study.rows]
    assert dock.annotate.isVisible()
    user.press("4")
    user.drag((300, 280), (300, 320))
    assert len(session.study.rows) == 4
    assert viewer.dims.nsteps[0] == SLICES
    assert session.results.volume_of(session.view) is None


def test_the_volume_of_open_sample_is_mapped_with_its_z_step(user, monkeypatch):
    monkeypatch.setattr(synthetic, "make_volume", partial(synthetic.make_volume, 8, (400, 400)))
    user.viewer.open_sample("napari-ocm-lbp", "volume")
    dock = user.open_dock()
    user.step(4)
    user.click(dock.results.map.volume.map_stack)
    volume = user.session.results.volume_of(user.session.view)
    assert (volume.verdict, volume.z_step_um) == ("malignant", synthetic.Z_STEP_UM)


@pytest.mark.filterwarnings("ignore:No samples")
def test_the_slider_keeps_its_length_when_one_map_follows_a_stack_of_them(user, painted_study):
    stack = np.stack([pixels()] * 6)
    layer = user.viewer.add_image(stack)
    tissue = ocm.train(ocm.Study.open(painted_study)).predict(stack[0])
    ocm.add_to_viewer(user.viewer, [tissue] * 6, layer)
    ocm.add_to_viewer(user.viewer, tissue, layer, plane=4)
    assert user.viewer.dims.nsteps[0] == 6
