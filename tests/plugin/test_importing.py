"""From a lab's own files to a validated model, by mouse."""

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_ocm_lbp.plugin.panels.study_table import KEYS
from tests.workbench.specimens import write_image
from tests.workbench.test_annotation_import import sides, write_mask


def test_masks_a_sheet_and_layers_come_in_by_mouse(user, tmp_path):
    for seed in range(3):
        write_image(tmp_path / f"lab/scan{seed}.tif", seed)
        write_mask(tmp_path / f"lab/scan{seed}_mask.png")
    dock, session = user.open_dock(), user.session
    actions, table = dock.study.row_actions, dock.study.table
    user.answer(ask_folder=[f"{tmp_path}/lab"], ask_file=[tmp_path / "sheet.csv"], ask_text=["P9"])
    user.click(dock.study.add_folder)
    dialog = actions.dialog
    assert dialog.pairing.item(0).text() == "scan0_mask.png  →  scan0.tif"
    user.click(dialog.confirm, settle=False)
    user.settle(expect_error=True)
    assert "Give a class" in dialog.error.text()
    QTest.keyClicks(dialog.names["value 0"], "fat")
    QTest.keyClicks(dialog.names["value 255"], "cancer")
    user.click(dialog.confirm)
    assert (actions.dialog, session.tissue.classes) == (None, ["fat", "cancer"])

    (tmp_path / "sheet.csv").write_text("Scan,Case,Dx\nscan0,P0,B5\nscan1,P1,benign\nscan2,P2,\n")
    user.choose(actions.imports, "from a sheet")
    QTest.keyClick(actions.dialog.meanings["B5"], Qt.Key.Key_End)
    user.click(actions.dialog.confirm)
    assert session.study.diagnoses == {"P0": "malignant", "P1": "benign"}
    cells = [table.model().index(row, KEYS.index("verdict")) for row in range(3)]
    user.qtbot.waitUntil(lambda: all(cell.data() == "malignant" for cell in cells), timeout=60_000)
    are_red = [cell.data(Qt.ItemDataRole.ForegroundRole) is not None for cell in cells]
    assert are_red == [False, True, False]
    assert user.fits()

    user.choose(actions.edit, "Select all")
    user.choose(actions.edit, "Diagnosis: malignant")
    user.choose(actions.edit, "Specimen of 3 selected rows")
    assert session.study.diagnoses == {"P9": "malignant"}

    # The image's pixels are 2 um wide, and this layer's 8.
    place = {"scale": (8, 8), "translate": (3, 3), "units": ("um", "um")}
    coarse = np.zeros((100, 100), int)
    coarse[:, 50:] = 7
    user.viewer.add_labels(coarse, name="mine", **place)
    user.choose(actions.imports, "mine")
    QTest.keyClicks(actions.dialog.names["value 7"], "fat")
    user.click(actions.dialog.overwrite)
    user.click(actions.dialog.confirm)
    mask = session.view.annotation
    assert (sides(mask), np.count_nonzero(mask.labels[0])) == ((None, "fat"), 200)

    box = np.array([[0, 0], [0, 50], [25, 50], [25, 0]]) - 0.5
    user.viewer.add_shapes([box], features={"class": ["Cancer"]}, name="drawn", **place)
    user.choose(actions.imports, "drawn")
    user.click(actions.dialog.overwrite)
    user.click(actions.dialog.confirm)
    (region,) = session.view.annotation
    assert (region.label, region.geometry.bounds) == ("cancer", (0, 0, 200, 100))
