"""Step 4: what the map says, and how to look into it."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QGridLayout, QLabel, QSlider, QWidget

from napari_ocm_lbp.plugin.bench import Bench
from napari_ocm_lbp.plugin.map_layers import HEAT, TISSUE, UNCERTAINTY
from napari_ocm_lbp.plugin.panels.controls import (
    Collapsible,
    Panel,
    Text,
    narrow,
    show_position,
    swatch,
)
from napari_ocm_lbp.plugin.panels.drawings import HistogramPlot
from napari_ocm_lbp.plugin.panels.measurements import AreaPanel, FociPanel, VolumePanel
from napari_ocm_lbp.plugin.panels.outputs import OutputPanel
from napari_ocm_lbp.plugin.panels.validation import ValidationPanel
from napari_ocm_lbp.workbench import cells
from napari_ocm_lbp.workbench.map_text import cell_text, legend_rows, verdict_text, volume_text

_OVERLAYS = {
    "Tissue": (TISSUE, "The most probable class"),
    "Heat map": (HEAT, "Purple where tumor is probable"),
    "Uncertainty": (UNCERTAINTY, "Cyan where two classes are about as probable"),
    "Off": (None, "Only the image"),
}


class ResultsPanel(Panel):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.map = MapPanel(bench)
        self.cell = CellPanel(bench)
        self.cell_fold = Collapsible("Histograms of a cell", self.cell)
        self.cell_fold.heading.clicked.connect(self._inspect)
        self.outputs = OutputPanel(bench)
        self.outputs_fold = Collapsible("Export, and map other images", self.outputs)
        self.validation = ValidationPanel(bench)
        for widget in (self.map, self.cell_fold, self.outputs_fold, self.validation):
            self.add(widget)
        self.column.addStretch(1)

    def _inspect(self, shown: bool) -> None:
        if shown:
            self.bench.attempt(self.bench.use_tool, "move")


class MapPanel(Panel):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.verdict, self.basis = Text(style="font-size: 15px; font-weight: bold"), Text()
        self.overlays = {}
        for text, (role, tip) in _OVERLAYS.items():
            self.overlays[role] = self.button(text, partial(bench.scene.show_overlay, role), tip)
            self.overlays[role].setCheckable(True)
        self.threshold = QSlider(Qt.Orientation.Horizontal)
        self.threshold.setRange(1, 99)
        self.threshold.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.threshold.valueChanged.connect(self._set_threshold)
        tip = "Back to the model's own threshold, which saving and batches always use"
        self.reset = self.button("Reset", partial(self.session.results.set_threshold, None), tip)
        self.legend, self._grid = QWidget(), QGridLayout()
        self.legend.setLayout(self._grid)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setVerticalSpacing(1)
        self._grid.setColumnStretch(1, 1)
        self._lines: list[tuple[QLabel, Text, QLabel]] = []
        self.uncertain = self.button("Most uncertain place", self._go_to_doubt, "Go there")
        self.volume, self.foci = VolumePanel(bench), FociPanel(bench)
        self.area = AreaPanel(bench, beside=self.uncertain)
        self.notes = Text()
        # Above all that the slider changes, so that it stays under the mouse.
        self._overlay_row = self.add(*self.overlays.values())
        self._threshold_row = self.add(QLabel("Threshold"), self.threshold, self.reset)
        self.add(self.verdict)
        self.add(self.basis)
        self.add(self.volume)
        self.add(self.foci)
        for widget in (self.legend, self.notes, self.area):
            self.add(widget)
        self._visited: list[cells.Cell] = []
        self._shown: object = None
        self._legend: object = None
        self.follow()

    def refresh(self) -> None:
        session, tissue, view = self.session, self.session.shown_tissue, self.session.view
        mapped = session.learner.mapped
        for role, button in self.overlays.items():
            button.setChecked(role == self.bench.scene.overlay)
        for widget in (self._overlay_row, self.legend, self.uncertain):
            widget.setHidden(tissue is None)
        self._threshold_row.setHidden(not (tissue and tissue.has_verdict))
        volume = session.results.volume_of(view)
        headline, basis = "No map yet", ""
        if volume:
            headline, basis = volume_text(volume, session.results.volumes_of(view))
        elif tissue and mapped:
            headline, basis = verdict_text(tissue, mapped.view.regions)
            if mapped.view.is_volume and tissue.has_verdict:
                headline = f"Slice {mapped.view.plane} alone: {headline.lower()}"
        if session.blinding.withholds_frame and session.model:
            headline = "Your grade first"
            basis = (
                "The model answers once you have graded this frame, or untick Blind in Annotate."
            )
        elif tissue and session.learner.is_provisional:
            headline, basis = "Provisional map", "The verdict follows once all images are read."
        elif tissue and session.learner.is_stale:
            headline += " (out of date)"
        self.verdict.say(headline)
        if mapped and tissue and session.results.threshold is not None:
            basis += f"\nThe threshold is moved; the model's is {mapped.model.threshold:.2f}."
        self.basis.say(basis)
        self.notes.say(" ".join((volume or tissue).notes) if tissue else "")
        self.reset.setEnabled(session.results.threshold is not None)
        if tissue and tissue is not self._shown:
            self._shown, self._visited = tissue, []
            self.overlays[HEAT].setEnabled(tissue.has_verdict)
            show_position(self.threshold, round(100 * tissue.threshold))
        if (found := volume or tissue) and found is not self._legend:
            self._legend = found
            self._show_legend(legend_rows(found))

    def _show_legend(self, rows: list[tuple[str, str, str]]) -> None:
        for at in range(len(self._lines), len(rows)):
            self._lines.append((QLabel(), Text(), QLabel()))
            self._lines[at][2].setAlignment(Qt.AlignmentFlag.AlignRight)
            for column, label in enumerate(self._lines[at]):
                self._grid.addWidget(label, at, column)
        for at, line in enumerate(self._lines):
            for label in line:
                label.setHidden(at >= len(rows))
        for (patch, name, area), (color, text, amount) in zip(self._lines, rows, strict=False):
            patch.setPixmap(swatch(color).pixmap(14, 14))
            name.setText(text)
            area.setText(amount)

    def _set_threshold(self, percent: int) -> None:
        self.session.results.set_threshold(percent / 100)

    def _go_to_doubt(self) -> None:
        """Each click goes to the next place, ready to paint."""
        if tissue := self.session.shown_tissue:
            cell = cells.most_uncertain(tissue, self._visited, self.bench.brush.painted)
            self._visited = [*self._visited, cell] if cell else []
            if cell:
                self.bench.pick(cell, go=True)
            else:
                self.session.tell("Every place has been visited or painted.")


class CellPanel(Panel):
    """A clicked cell's histogram for one operator, against the class means."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.text, self.operator, self.plot = Text(), QComboBox(), HistogramPlot()
        narrow(self.operator)
        self.operator.activated.connect(self._chosen)
        for widget in (self.text, self.operator, self.plot):
            self.add(widget)
        self._shown: object = None
        self.follow()

    def refresh(self) -> None:
        learner, cell = self.session.learner, self.bench.cell
        mapped = learner.mapped
        for widget in (self.operator, self.plot):
            widget.setHidden(cell is None)
        if not (mapped and mapped.tissue and cell) or self.session.blinding.withholds_frame:
            self.text.say("With the Move tool, click a place on the map.")
            return
        operators = mapped.model.extraction.features
        names = [str(each) for each in operators]
        if names != [self.operator.itemText(k) for k in range(self.operator.count())]:
            self.operator.clear()
            self.operator.addItems(names)
        if (wanted := (mapped, cell, self.operator.currentIndex())) != self._shown:
            self._shown = wanted
            self.text.say(cell_text(mapped.tissue, cell))
            self.plot.histograms = cells.histograms(
                mapped, learner.samples, cell, operators[wanted[2]]
            )
            self.plot.colors = self.session.study.colors
            self.plot.update()

    def _chosen(self) -> None:
        self.refresh()
