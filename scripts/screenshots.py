"""Make the pictures of the tutorials, from synthetic specimens in a real napari window.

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
CARCINOMA, LOBULE = 2, 3
CORRECTIONS = [((1165, 915), (1205, 1050)), ((1570, 490), (1565, 660))]
"""Where the first specimen's map takes a lobule for tumor: the ends of two strokes, as (y, x)."""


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
    with replacing(IMAGES / name) as file:
        if name.endswith(".jpg"):
            picture.save(file, "JPEG", quality=82, subsampling=0, optimize=True)
        else:
            picture.save(file, "PNG", optimize=True)


def tumor_center(tissue: Any) -> Any:
    """In the viewer's coordinates."""
    return tissue.data_to_world(np.median(np.argwhere(tissue.data == CARCINOMA), axis=0))


def correct_the_lobules(strokes: Any) -> None:
    with strokes.block_history():
        for start, end in CORRECTIONS:
            for point in np.linspace(start, end, 30):
                strokes.paint(point, LOBULE)


def photograph_steps(dock: Any, scratch: Path) -> None:
    from napari_ocm_lbp.batch.demo import make_demo

    viewer, window, session = dock.bench.viewer, dock.window(), dock.session
    study = make_demo(scratch / "synthetic")
    session.open_study(study.folder)
    settle(dock)
    viewer.fit_to_view()
    photograph(dock, dock, "ocm-study.png")

    correct_the_lobules(viewer.layers["Annotations"])
    dock.tabs.setCurrentIndex(RESULTS)
    photograph(dock, window, "ocm-workbench.jpg")

    session.results.validate(rounds=1)
    photograph(dock, dock, "ocm-validation.png")

    dock.tabs.setCurrentIndex(ANNOTATE)
    dock.annotate.histology_fold.unfold()
    dock.annotate.histology.beside.click()
    settle(dock)
    dock.bench.brush.choose(CARCINOMA)
    viewer.fit_to_view(layers=[viewer.layers["Tissue"]])
    viewer.scene.camera.center = tuple(tumor_center(viewer.layers["Tissue"]))
    viewer.scene.camera.zoom *= 1.9
    photograph(dock, window, "ocm-annotate.jpg")

    session.open_sample(volume=True)
    settle(dock)
    dock.tabs.setCurrentIndex(RESULTS)
    dock.tabs.currentWidget().verticalScrollBar().setValue(0)
    viewer.fit_to_view()
    photograph(dock, window, "ocm-volume.jpg")

    session.open_sample(nbi=True)
    settle(dock)
    dock.tabs.setCurrentIndex(ANNOTATE)
    photograph(dock, window, "nbi-sample.jpg")


def main() -> None:
    with TemporaryDirectory() as scratch:
        # Set before napari starts, so that the user's settings and drafts stay out of it.
        os.environ["NAPARI_CONFIG"] = str(Path(scratch, "napari.yaml"))
        os.environ["OCM_LBP_DRAFTS"] = str(Path(scratch, "drafts"))
        import napari

        from napari_ocm_lbp.plugin.dock import show_dock

        viewer = napari.Viewer()
        viewer.window.set_geometry(0, 0, 1366, 768)
        try:
            photograph_steps(show_dock(viewer), Path(scratch))
        finally:
            viewer.close()


if __name__ == "__main__":
    main()
