"""The workbench dock: Study, Annotate, Model and Results, under a line on what to do next."""

from functools import partial
from pathlib import Path
from typing import Any

import napari
from qtpy.QtCore import QPoint, QSize, Qt, QTimer
from qtpy.QtWidgets import QApplication, QScrollArea, QSizePolicy, QTabWidget, QWidget
from superqt import QElidingLabel

from napari_ocm_lbp.plugin import map_layers
from napari_ocm_lbp.plugin.bench import bench_of
from napari_ocm_lbp.plugin.dialogs import SHEET_SUFFIXES
from napari_ocm_lbp.plugin.garbage import skip_old_objects
from napari_ocm_lbp.plugin.layer_set import SAMPLE, foreign_images
from napari_ocm_lbp.plugin.panels.annotate import AnnotatePanel
from napari_ocm_lbp.plugin.panels.controls import Panel, Text, scrolling
from napari_ocm_lbp.plugin.panels.features_widget import FeaturesWidget
from napari_ocm_lbp.plugin.panels.results import ResultsPanel
from napari_ocm_lbp.plugin.panels.status import Status
from napari_ocm_lbp.plugin.panels.study import StudyPanel
from napari_ocm_lbp.plugin.panels.train_widget import TrainWidget
from napari_ocm_lbp.plugin.panels.video import VideoPanel
from napari_ocm_lbp.plugin.shapes_warm_up import start_shapes_compiler
from napari_ocm_lbp.study.file_names import ROWS
from napari_ocm_lbp.study.pairing import REGION_SUFFIXES
from napari_ocm_lbp.workbench.guidance import next_step
from napari_ocm_lbp.workbench.warm_up import start_compilers, warm_up

PLUGIN = "napari-ocm-lbp"
TITLE = "Workbench (OCM LBP)"
"""As napari's menu names the dock. By this name the menu knows that it is open already."""
WIDTH = 330
_ANNOTATE = 1


class Dock(Panel):
    def __init__(self, napari_viewer: Any) -> None:
        start_compilers()
        super().__init__(bench_of(napari_viewer))
        bench = self.bench
        self.column.setContentsMargins(4, 2, 4, 2)
        self.setMinimumWidth(WIDTH)
        self.setAcceptDrops(True)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.hint = Text(style="padding: 2px 6px; border-left: 3px solid #3d9bff")
        self.hint.setMinimumHeight(38)
        self.study, self.annotate = StudyPanel(bench), AnnotatePanel(bench)
        self.features = FeaturesWidget(bench.viewer, alone=False)
        self.train = TrainWidget(bench.viewer, alone=False)
        self.results = ResultsPanel(bench)
        model = Panel(bench)
        model.add(self.features.native)
        model.add(self.train.native)
        model.column.addStretch(1)
        self.tabs = QTabWidget()
        self.tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        steps = {
            "Study": self.study,
            "Annotate": self.annotate,
            "Model": model,
            "Results": self.results,
        }
        for number, (title, panel) in enumerate(steps.items(), 1):
            panel.column.setContentsMargins(4, 6, 4, 2)
            self.tabs.addTab(scrolling(panel), f"{number} {title}")
        self.previous = self.button("◀", partial(self.session.step, -1), "The previous image")
        self.next = self.button("▶", partial(self.session.step, 1), "The next image")
        self.title = QElidingLabel()
        self.title.setTextFormat(Qt.TextFormat.PlainText)
        self.title.setElideMode(Qt.TextElideMode.ElideMiddle)
        self.title.setAlignment(Qt.AlignmentFlag.AlignCenter)
        for button in (self.previous, self.next):
            button.setFixedWidth(34)
        self.status = Status(bench)
        self.update_map = self.button("Update", partial(self.session.learner.update, retrain=True))
        self.update_map.setFixedWidth(64)
        self.add(self.hint, self.update_map)
        self._stepper = self.add(self.previous, self.title, self.next)
        self.video = VideoPanel(bench)
        self.add(self.video)
        self.column.addWidget(self.tabs, 1)
        self.add(self.status)
        self.tabs.currentChanged.connect(self._tab_changed)
        bench.offer_tools(False)
        bench.revealed.connect(self._reveal)
        bench.wants_painting.connect(self._show_annotate)
        bench.opened.connect(self._scroll_to_top)
        self._had_view = self.session.view is not None
        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self._take_sample)
        map_layers.warm_up()
        skip_old_objects(bench.viewer, self)
        warm_up()
        start_shapes_compiler()
        self.follow()

    def sizeHint(self) -> QSize:  # noqa: N802
        return QSize(WIDTH, 700)

    def dragEnterEvent(self, event: Any) -> None:  # noqa: N802
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: Any) -> None:  # noqa: N802
        """Load a model, open a study, import a sheet or outlines, or else add images."""
        paths = [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]
        first = Path(paths[0])
        event.accept()
        if first.suffix.lower() == ".ocmlbp":
            self.bench.attempt(self.session.results.load_model, first)
        elif first.name.lower() == ROWS or (first / ROWS).exists():
            self.bench.attempt(self.session.open_study, first)
        elif first.suffix.lower() in SHEET_SUFFIXES:
            self.bench.attempt(self.session.imports.offer_sheet, first)
        elif first.name.lower().endswith(REGION_SUFFIXES):
            self.bench.attempt(self.session.imports.offer_annotations, paths)
        else:
            self.bench.attempt(self.study.add_paths, paths)

    def refresh(self) -> None:
        session, view, count = self.session, self.session.view, len(self.session.study.rows)
        self.hint.say(self._hint())
        self._stepper.setHidden(view is None)
        self.update_map.setHidden(not session.learner.awaits_update)
        self.video.setHidden(not (view and view.is_video))
        if view:
            place = "not in the study" if view.index is None else f"{view.index + 1} of {count}"
            # The middle of a long title is left out, so the number of a slice comes first.
            title = f"Slice {view.plane} of {view.image.name}" if view.is_volume else view.title
            self.title.setText(f"{title} ({place})")
            self.previous.setEnabled(session.can_step(-1))
            self.next.setEnabled(session.can_step(1))
            is_blank = count == 1 and not (view.annotation or view.lock or session.model)
            # A new video stays in Study, where its patient is to be named first.
            is_ready = (view.row.specimen or session.model) if view.is_video else is_blank
            if is_ready and not self._had_view:
                self._show_annotate()
        elif not count and not session.is_loading:
            self._soon.start()
        self._had_view = view is not None

    def _show_annotate(self) -> None:
        self.tabs.setCurrentIndex(_ANNOTATE)

    def _scroll_to_top(self) -> None:
        for area in self.tabs.findChildren(QScrollArea):
            area.ensureVisible(0, 0)

    def _tab_changed(self, index: int) -> None:
        self.bench.offer_tools(index == _ANNOTATE)
        self.bench.redraw()

    def _hint(self) -> str:
        session, study = self.session, self.study
        if session.view and self.bench.scene.measures.is_in_3d:
            return "Painting is off in the 3-D view. Drag to turn it."
        if session.view and not self.bench.layers.faces_planes:
            return (
                "Painting is off while the axes are rolled. Roll them back. To paint the stack "
                "from another side, choose Work in, in Annotate."
            )
        if not (session.view or session.study.rows or session.is_loading or session.model):
            if not study.use_layer.isHidden():
                return "Press Use the open layer in Study, to work on that image."
            if not study.recover.isHidden():
                return "Add an image, open a study, try a sample, or recover unsaved work."
        return next_step(session)

    def _take_sample(self) -> None:
        """A sample from the File menu needs no further click."""
        samples = [each for each in foreign_images(self.bench.viewer) if SAMPLE in each.metadata]
        if samples and not (
            self.session.study.rows or self.session.view or self.session.is_loading
        ):
            self.bench.attempt(self.bench.use_layer, samples[-1])

    def _reveal(self, widget: QWidget) -> None:
        """Scroll to a widget, once it has been laid out."""
        area = self.tabs.currentWidget()
        if isinstance(area, QScrollArea) and (page := area.widget()) and page.isAncestorOf(widget):
            bar: Any = area.verticalScrollBar()
            timer = QTimer(self)
            timer.setSingleShot(True)
            timer.timeout.connect(lambda: bar.setValue(widget.mapTo(page, QPoint()).y()))
            timer.timeout.connect(timer.deleteLater)
            timer.start(50)


def show_dock(viewer: Any) -> Dock:
    """Open the dock, or bring it back."""
    docked = viewer.window.dock_widgets.values()
    dock = next((widget for widget in docked if isinstance(widget, Dock)), None)
    if dock is None:
        dock = Dock(viewer)
        viewer.window.add_dock_widget(dock, name=TITLE)
    frame = dock.parentWidget()
    assert frame is not None
    frame.show()
    return dock


def show_demo(kind: str = "ocm") -> None:
    """Open napari with the dock on a synthetic study, and return when it is closed."""
    start_compilers()
    viewer = napari.Viewer(title=PLUGIN)
    room = QApplication.screens()[0].availableGeometry()
    viewer.window.resize(min(room.width(), 1600), min(room.height(), 1000))
    show_dock(viewer).session.open_sample(nbi=kind == "nbi", volume=kind == "volume")
    napari.run()
