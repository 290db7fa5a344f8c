"""Time the dock in a real window: on Linux without a display, run it under ``xvfb-run``.

A first start has no machine code, and the cache of counts is empty. The 46 synthetic specimens take
4 GB; ``--data`` keeps them for the next time, and is only read.
"""

import argparse
import os
import shutil
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import psutil
from specimens import write_cohort
from tables import publish


class Window:
    """napari, a heartbeat that notices every freeze, and a hand on the mouse."""

    def __init__(self):
        import napari
        from qtpy.QtCore import QTimer

        self.viewer = napari.Viewer()
        self.viewer.window.set_geometry(0, 0, 1366, 768)
        self.freeze, self._beat = 0.0, time.perf_counter()
        self._timer = QTimer()
        self._timer.timeout.connect(self._heartbeat)
        self._timer.start(5)
        self.pause(1)

    def open_dock(self):
        self.dock = self.viewer.window.add_plugin_dock_widget("napari-ocm-lbp", "Workbench")[1]
        self.session = self.dock.session
        self.pause(0)

    def pause(self, seconds):
        from qtpy.QtCore import QEventLoop, QTimer

        loop = QEventLoop()
        QTimer.singleShot(round(1000 * seconds), loop.quit)
        loop.exec()

    def timed(self, action, until=None):
        """The seconds until the work that ``action`` starts is done and drawn."""
        start = time.perf_counter()
        action()
        self.pause(0.002)
        while not until() if until else self.session.jobs.is_busy():
            self.pause(0.002)
        self.pause(0)
        if self.session.message and self.session.message.is_error:
            raise SystemExit(self.session.message.text)
        return time.perf_counter() - start

    def stroke(self, value, number):
        """Drag across the canvas; the seconds from the release to the new map."""
        from qtpy.QtCore import QPoint, Qt
        from qtpy.QtTest import QTest

        canvas, left = self.viewer.window._qt_viewer.canvas.native, Qt.MouseButton.LeftButton
        self.dock.bench.brush.choose(value)
        points = [QPoint(150 + 20 * k, 150 + 40 * number) for k in range(5)]
        QTest.mousePress(canvas, left, pos=points[0])
        for point in points[1:]:
            self.pause(0.03)
            QTest.mouseMove(canvas, point)
        self.pause(0.1)
        digest = self.session.document.digest
        seconds = self.timed(lambda: QTest.mouseRelease(canvas, left, pos=points[-1]))
        if self.session.document.digest == digest:
            return self.stroke(value % 5 + 1, number)  # That place had this class already.
        return seconds

    def longest_freeze(self):
        self.pause(0.05)
        freeze, self.freeze = self.freeze, 0.0
        return freeze

    def _heartbeat(self):
        now = time.perf_counter()
        self.freeze, self._beat = max(self.freeze, now - self._beat), now


def first_map(sample: str, folder: Path, code: Path):
    """In a new process: the seconds until the dock is open, then to the map; the longest freeze."""
    use_folders(folder, code)
    window = Window()
    start = time.perf_counter()
    window.open_dock()
    opening = time.perf_counter() - start
    window.longest_freeze()
    session = window.session
    choice = {"nbi": sample == "NBI", "volume": sample == "volume"}
    seconds = window.timed(lambda: session.open_sample(**choice), lambda: session.tissue)
    window.timed(window.dock.update)
    freeze = window.longest_freeze()
    window.viewer.close()
    wait_for_helpers()
    return opening, seconds, freeze


def wait_for_helpers():
    """The processes that compile, which would otherwise slow the next measurement."""
    while children := psutil.Process().children():
        psutil.wait_procs(children)
        time.sleep(0.1)


def measure_starts(scratch: Path):
    for sample in ("OCM", "volume", "NBI"):
        code = scratch / f"{sample}-code"
        first, later = (apart(first_map, sample, scratch / f"{sample}{k}", code) for k in (1, 2))
        if sample == "OCM":
            yield "Dock opens", f"{later[0]:.2f} s"
        yield (
            f"From a click on the {sample} sample to its map: first start; later starts",
            f"{first[1]:.1f} s; {later[1]:.1f} s",
        )
        yield "Longest freeze meanwhile", f"{first[2]:.2f} s; {later[2]:.2f} s"


def measure(data: Path, scratch: Path):
    use_folders(scratch, scratch / "OCM-code")
    window = Window()
    window.open_dock()
    session, dock = window.session, window.dock
    window.timed(dock.study.sample.click)

    from napari_ocm_lbp import Study
    from napari_ocm_lbp.study.editing import save_as

    study = save_as(Study.open(data), scratch / "study")
    first, second = (study.path_of(row.image) for row in study.rows[:2])
    window.longest_freeze()
    session.new_study()
    closing = "Freeze on closing a study, while napari removes its layers"
    yield closing, f"{window.longest_freeze():.2f} s"
    shown = window.timed(lambda: session.add_images([first]), lambda: session.view)
    yield "10,000 x 10,000 TIFF: until painting starts", f"{shown:.1f} s"
    yield "The same, until it can be mapped", f"{shown + window.timed(dock.update):.1f} s"
    times = [window.stroke(1 + k % 5, k) for k in range(9)][2:]
    yield "Stroke to new map, one specimen", f"{statistics.median(times):.2f} s"
    yield "Exclude stroke to new map", f"{window.stroke(255, 9):.2f} s"
    window.timed(lambda: session.add_images([second]), lambda: session.view.index)
    window.pause(0.5)

    def has_stopped():
        return not session.jobs._running

    yield (
        "Cancel while counting",
        f"{window.timed(dock.status.cancel.click, has_stopped):.2f} s",
    )
    yield "Longest freeze, one specimen", f"{window.longest_freeze():.2f} s"

    many = f"{len(study.rows)} annotated specimens"
    window.timed(session.new_study)
    shutil.rmtree(os.environ["OCM_LBP_CACHE"])
    seconds = window.timed(lambda: session.open_study(study.folder), lambda: session.tissue)
    yield f"{many}: provisional map", f"{seconds:.1f} s"
    yield "The same, until all are read", f"{seconds + window.timed(dock.update):.0f} s"
    times = [window.stroke(1 + k % 5, k) for k in range(7)]
    yield f"Stroke to new map, {many}", f"{statistics.median(times):.2f} s"
    times, memory = [], []
    for _ in study.rows[1:]:
        times.append(window.timed(dock.next.click))
        memory.append(psutil.Process().memory_info().rss / 1e9)
    yield "Step to the next specimen and its map", f"{statistics.median(times):.1f} s"
    thirds = ", ".join(f"{part.max():.2f}" for part in np.array_split(memory, min(3, len(memory))))
    yield "Memory in each third of the steps", f"{thirds} GB"
    yield f"Longest freeze, {many}", f"{window.longest_freeze():.2f} s"
    window.viewer.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a study of large specimens; written if absent")
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        data = data or scratch / "data"
        apart(write_cohort, data)
        rows = []
        for row in chain(measure_starts(scratch), measure(data, scratch)):
            print(*row, sep=": ", flush=True)
            rows.append(row)
    publish("workbench", ["Work", "Measured"], rows)


def use_folders(folder: Path, code: Path):
    """Keep all that the dock and napari store in ``folder``, and the machine code in ``code``."""
    os.environ["OCM_LBP_CACHE"] = str(folder / "cache")
    os.environ["OCM_LBP_DRAFTS"] = str(folder / "drafts")
    os.environ["NAPARI_CONFIG"] = str(folder / "napari.yaml")
    os.environ["NUMBA_CACHE_DIR"] = str(code)


def apart(function, *arguments):
    """Call it in another process, so that each starts as a user's does."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    main()
