import numpy as np
import pytest
import tifffile

from napari_ocm_lbp import Study
from napari_ocm_lbp.files.annotation import Mask
from tests.workbench.specimens import pixels


@pytest.mark.parametrize("is_added", [False, True])
def test_painting_one_plane_keeps_the_rest_of_a_label_stack(session, tmp_path, is_added):
    (folder := tmp_path / "scans").mkdir()
    stack = np.stack([pixels(seed)[:200, :300] for seed in range(5)])
    labels = np.zeros_like(stack)
    labels[1, :, :100], labels[3, :, 200:] = 1, 2
    tifffile.imwrite(folder / "scan.tif", stack)
    tifffile.imwrite(folder / "scan_mask.tif", labels)
    if is_added:
        session.add_images([folder])
    else:
        (folder / "study.csv").write_text("image,annotation\nscan.tif,scan_mask.tif\n")
        session.open_study(folder)
    session.wait(60)
    assert (session.view.plane, session.view.annotation.used_classes()[-1]) == (1, "class 1")
    if is_added:
        assert len(session.imports.offer.sources) == 2
    session.annotate(Mask(labels[1, ::-1, ::-1], ("class 1",), strokes=True))
    session.wait(60)
    saved = Study.open(session.study.folder)
    painted, imported = (saved.annotation(row, (200, 300)) for row in saved.rows)
    assert painted.labels[0, -1]
    assert imported.classes[imported.labels[0, -1] - 1] == "class 2"
