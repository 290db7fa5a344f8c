"""Make the pictures of the NBI tutorial from the synthetic sample. Run it like screenshots.py."""

from pathlib import Path
from typing import Any

from screenshots import ANNOTATE, MODEL, in_a_new_window, photograph, settle

FRAME, CORNERS = 36, [[110, 200], [110, 390], [270, 390], [270, 200]]


def photograph_steps(dock: Any, _: Path) -> None:
    viewer, session = dock.bench.viewer, dock.session
    session.open_sample(nbi=True)
    settle(dock)
    dock.tabs.setCurrentIndex(ANNOTATE)
    photograph(dock, dock.window(), "nbi-sample.jpg")

    session.show_plane(FRAME)
    settle(dock)
    viewer.layers["Regions"].add_ellipses([CORNERS])
    dock.bench.regions.choose(2)
    session.marking.set_confidence(0.8)
    dock.tabs.setCurrentIndex(MODEL)
    photograph(dock, dock.window(), "nbi-model.jpg")


if __name__ == "__main__":
    in_a_new_window(photograph_steps)
