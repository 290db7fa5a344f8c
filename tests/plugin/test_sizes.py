"""Oblong pixels and the Z step, typed in the window or taken from a layer."""

import numpy as np
import tifffile

from napari_ocm_lbp import Study
from tests.workbench.specimens import pixels


def test_b_scans_open_en_face_with_typed_sizes(user, tmp_path):
    b_scans = np.stack([pixels(seed)[:20, :150] for seed in (0, 1)] * 60)
    tifffile.imwrite(tmp_path / "scan.tif", b_scans)
    opener = user.open_widget("Open")
    user.answer(ask_files=[[tmp_path / "scan.tif"]])
    user.click(opener.files)
    assert opener.z_step.visible
    opener.pixel_size.value, opener.z_step.value, opener.reslice.value = "3,9 x 11,5", "12", "top"
    user.click(opener.add)
    view, saved = user.session.view, Study.open(user.session.study.folder, check_files=False)
    assert np.array_equal(view.image.pixels[...], b_scans[:, view.plane])
    for image in (view.image, saved.image(saved.rows[0])):
        assert (image.spacing_um, image.z_step_um) == ((12, 11.5), 3.9)


def test_a_layer_brings_its_voxel_size(user):
    user.viewer.add_image(np.stack([pixels()] * 5), scale=(0.007, 2, 4), units=("mm", "um", "um"))
    dock = user.open_dock()
    user.click(dock.study.use_layer)
    row = user.session.study.rows[0]
    assert (row.pixel_size_um, row.z_step_um) == ((2, 4), 7)
