"""Time NBI work in a real window: on Linux without a display, run it under ``xvfb-run``.

The frames are synthetic, of 1920 x 1080 px. Each figure is a median, after compiling.
"""

import os
import statistics
import tempfile
from functools import partial
from pathlib import Path

from tables import publish
from workbench import Window

SHAPE, FRAMES = (1080, 1920), 50


def draw(window, number):
    """Drag an ellipse; the seconds from the release until the model's class stands on it."""
    from qtpy.QtCore import QPoint, Qt
    from qtpy.QtTest import QTest

    canvas, left = window.viewer.window._qt_viewer.canvas.native, Qt.MouseButton.LeftButton
    layer, middle = window.viewer.layers["Regions"], canvas.rect().center()
    reach = round(window.viewer.scene.camera.zoom * 250)
    points = [middle + QPoint(k * reach + 3 * number, k * reach) for k in (-1, 0, 1)]
    window.dock.bench.use_tool("ellipse")
    QTest.mousePress(canvas, left, pos=points[0])
    for point in points[1:]:
        window.pause(0.05)
        QTest.mouseMove(canvas, point)
    window.pause(0.3)

    def is_graded():
        return "Model:" in str(layer.text.values)

    assert not is_graded()
    seconds = window.timed(partial(QTest.mouseRelease, canvas, left, pos=points[-1]), is_graded)
    window.timed(window.dock.update)
    window.timed(window.session.marking.delete)
    return seconds


def measure(folder: Path):
    from napari_ocm_lbp.synthetic.nbi import write_video
    from napari_ocm_lbp.synthetic.studies import write_nbi_study

    study = write_nbi_study(folder, patients=2, frames=4, size=SHAPE)
    write_video(folder / "video.mp4", SHAPE, FRAMES)
    window = Window()
    window.open_dock()
    session, dims = window.session, window.viewer.dims
    window.timed(lambda: session.open_study(study.folder))
    window.timed(lambda: session.add_images([folder / "video.mp4"], specimen="video"))
    window.dock.tabs.setCurrentIndex(1)
    session.blinding.choose(False)

    def drawing():
        return f"{statistics.median(draw(window, number) for number in range(7)):.3f} s"

    yield "Region of 500 px drawn, to its class: live model", drawing()
    window.timed(lambda: session.results.save_model(folder / "model.ocmlbp"))
    window.timed(lambda: session.results.load_model(folder / "model.ocmlbp"))
    yield "The same, with a loaded model", drawing()

    window.longest_freeze()
    times, freezes = [], []
    for frame in (24, 3, 49, 21, 45, 13, 38):
        times.append(window.timed(partial(dims.set_point, 0, frame)))
        freezes.append(window.longest_freeze())
    yield "Jump of the time slider, to the frame's map", f"{statistics.median(times):.2f} s"
    yield "Longest freeze in those jumps", f"{max(freezes):.2f} s"
    yield (
        "Map the video",
        f"{FRAMES / window.timed(window.dock.video.map.click):.0f} frames/s",
    )
    window.viewer.close()


def main():
    with tempfile.TemporaryDirectory() as scratch:
        for variable in ("OCM_LBP_CACHE", "OCM_LBP_DRAFTS", "NAPARI_CONFIG"):
            os.environ[variable] = str(Path(scratch, variable)) + ".yaml" * ("CONFIG" in variable)
        rows = []
        for row in measure(Path(scratch, "study")):
            print(*row, sep=": ", flush=True)
            rows.append(row)
    publish("nbi", ["NBI, 1920 x 1080 px", "Measured"], rows)


if __name__ == "__main__":
    main()
