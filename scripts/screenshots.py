"""Make the pictures of the OCM tutorial, from synthetic specimens in a real napari window.

Run ``python scripts/screenshots.py``; where Linux has no display, put
``xvfb-run -a -s "-screen 0 1366x768x24"`` before it.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from qtpy.QtCore import QEventLoop, QTimer

from napari_ocm_lbp.files.writing import replacing

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
ANNOTATE, RESULTS = 1, 3
CARCINOMA = 2


def let_draw(milliseconds: int) -> None:
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def settle(dock: Any) -> None:
    """Wait for the work, and for the work that its answers start."""
    for _ in range(2):
        dock.session.wait()
        let_draw(300)
    dock.session.dismiss()  # A notice may name a folder of this machine.
    let_draw(100)


def photograph(dock: Any, widget: Any, name: str) -> None:
    from PIL.ImageQt import fromqpixmap

    settle(dock)
    picture = fromqpixmap(widget.grab()).convert("RGB")
    with replacing(IMAGES / f"ocm-{name}") as file:
        if name.endswith(".jpg"):
            picture.save(file, "JPEG", quality=82, subsampling=0, optimize=True)
        else:
            picture.save(file, "PNG", optimize=True)


def tumor_center(tissue: Any) -> Any:
    """In the viewer's coordinates."""
    return tissue.data_to_world(np.median(np.argwhere(tissue.data == CARCINOMA), axis=0))


def photograph_steps(viewer: Any, scratch: Path) -> None:
    from napari_ocm_lbp.plugin.dock import show_dock
    from napari_ocm_lbp.study.synthetic_studies import write_ocm_study

    dock = show_dock(viewer)
    window, session = dock.window(), dock.session
    study = write_ocm_study(scratch / "synthetic", 10, 3000, strokes=True, histology=True)
    session.open_study(study.folder)
    settle(dock)
    viewer.fit_to_view()
    photograph(dock, dock, "study.png")

    dock.tabs.setCurrentIndex(RESULTS)
    photograph(dock, window, "workbench.jpg")

    session.results.validate()
    photograph(dock, dock, "validation.png")

    dock.tabs.setCurrentIndex(ANNOTATE)
    dock.annotate.histology_fold.unfold()
    dock.annotate.histology.beside.click()
    settle(dock)
    dock.bench.brush.choose(CARCINOMA)
    viewer.fit_to_view(layers=[viewer.layers["Tissue"]])
    viewer.scene.camera.center = tuple(tumor_center(viewer.layers["Tissue"]))
    viewer.scene.camera.zoom *= 3
    photograph(dock, window, "annotate.jpg")


def main() -> None:
    with TemporaryDirectory() as scratch:
        # Set before napari starts, so that the user's settings and drafts stay out of it.
        os.environ["NAPARI_CONFIG"] = str(Path(scratch, "napari.yaml"))
        os.environ["OCM_LBP_DRAFTS"] = str(Path(scratch, "drafts"))
        import napari

        viewer = napari.Viewer()
        viewer.window.set_geometry(0, 0, 1366, 768)
        try:
            photograph_steps(viewer, Path(scratch))
        finally:
            viewer.close()


if __name__ == "__main__":
    main()
