"""Make the pictures of the NBI tutorial from the synthetic sample. Run it like screenshots.py."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from screenshots import ANNOTATE, IMAGES, settle

from napari_ocm_lbp.files.writing import replacing

MODEL = 2
FRAME, CORNERS = 36, [[110, 200], [110, 390], [270, 390], [270, 200]]


def photograph(dock: Any, name: str) -> None:
    from PIL.ImageQt import fromqpixmap

    settle(dock)
    picture = fromqpixmap(dock.window().grab()).convert("RGB")
    with replacing(IMAGES / f"nbi-{name}.jpg") as file:
        picture.save(file, "JPEG", quality=80, optimize=True)


def photograph_steps(dock: Any) -> None:
    viewer, session = dock.bench.viewer, dock.session
    session.open_sample(nbi=True)
    settle(dock)
    dock.tabs.setCurrentIndex(ANNOTATE)
    photograph(dock, "sample")

    session.show_plane(FRAME)
    settle(dock)
    viewer.layers["Regions"].add_ellipses([CORNERS])
    dock.bench.regions.choose(2)
    session.marking.set_confidence(0.8)
    dock.tabs.setCurrentIndex(MODEL)
    photograph(dock, "model")


def main() -> None:
    with TemporaryDirectory() as scratch:
        for variable, name in (("NAPARI_CONFIG", "napari.yaml"), ("OCM_LBP_DRAFTS", "drafts")):
            os.environ[variable] = str(Path(scratch, name))
        import napari

        from napari_ocm_lbp.plugin.dock import show_dock

        viewer = napari.Viewer()
        viewer.window.set_geometry(0, 0, 1366, 768)
        photograph_steps(show_dock(viewer))
        viewer.close()


if __name__ == "__main__":
    main()
