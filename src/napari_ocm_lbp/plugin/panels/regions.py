"""Step 2 for an NBI frame: drawing tools, confidence, and the list of regions."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QListWidget

from napari_ocm_lbp.plugin.bench import Bench
from napari_ocm_lbp.plugin.panels.controls import Panel, Text, check_box
from napari_ocm_lbp.workbench.frame_text import found_text, given_lines, given_text
from napari_ocm_lbp.workbench.marking import CONFIDENCES

_TOOLS = {
    "freehand": "Hold the button down and draw around the region (F)",
    "rectangle": "Drag from corner to corner (R)",
    "ellipse": "Drag across the region (E)",
    "polygon": "Click the corners, and double-click to finish (P)",
    "select": "Click a region to grade, move or resize it (S)",
    "corners": "Drag single corners of a region (D)",
    "move": "Pan and zoom. Or hold the space bar (Z)",
}


class RegionTools(Panel):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.tools = {
            tool: self.button(tool.capitalize(), partial(bench.use_tool, tool), tip)
            for tool, tip in _TOOLS.items()
        }
        for button in self.tools.values():
            button.setCheckable(True)
        self.delete = self.button("Delete", bench.regions.delete, "Delete the region (Delete)")
        buttons = [*self.tools.values(), self.delete]
        self.add(*buttons[:4])
        self.add(*buttons[4:])
        self.follow()

    def refresh(self) -> None:
        view, marking = self.session.view, self.session.marking
        self.setEnabled(view is not None and not view.lock)
        for tool, button in self.tools.items():
            button.setChecked(tool == self.bench.regions.tool)
        self.delete.setEnabled(bool(marking.targets or marking.marks.label))


class RegionGrades(Panel):
    """The confidence of what is being graded, and each region's grades."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        marking, apply = self.session.marking, bench.regions.apply
        self.confidences = {
            value: self.button(
                f"{word.capitalize()} ({word[0].upper()})",
                partial(apply, marking.set_confidence, value),
                f"Stored as {value:.0%}. In Model, training can weight or filter by it",
            )
            for word, value in CONFIDENCES.items()
        }
        for button in self.confidences.values():
            button.setCheckable(True)
        self.list = QListWidget()
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.clicked.connect(lambda index: bench.attempt(bench.regions.select, index.row()))
        self.found = Text()
        self.undo = self.button("Undo", partial(apply, marking.undo))
        self.redo = self.button("Redo", partial(apply, marking.redo))
        self.left_out = check_box(
            "Left out", "The surround in blue and glare in cyan are never counted"
        )
        self.left_out.clicked.connect(bench.scene.show_left_out)
        self.map = check_box("Map", "Purple where tumor is probable, and orange where unfamiliar")
        self.map.clicked.connect(partial(bench.attempt, bench.scene.show_map))
        self.blind = check_box(
            "Blind", "The model answers only after you, so that it cannot sway you"
        )
        self.blind.clicked.connect(self.session.blinding.choose)
        self._confidence_row = self.add(QLabel("Confidence"), *self.confidences.values())
        self.add(self.list)
        self.add(self.found)
        self.add(self.blind, self.map, self.left_out, self.undo, self.redo)
        self._lines: list[str] = []
        self.follow()

    def refresh(self) -> None:
        session, marking, view = self.session, self.session.marking, self.session.view
        marks, targets, target = marking.marks, marking.targets, marking.target
        confidence = next((c for c in (target.confidence, marks.confidence) if c is not None), 1)
        self._confidence_row.setEnabled(bool(view and not view.lock and (targets or marks.label)))
        for value, button in self.confidences.items():
            button.setChecked(value == confidence and self._confidence_row.isEnabled())
        lines = given_lines(session)
        if all(each.is_excluded for each in marks.regions):
            lines.append(f"Whole frame: {given_text(session, marks.label, marks.confidence)}")
        if lines != self._lines:
            self._lines = lines
            self.list.clear()
            self.list.addItems(lines)
            self.list.setFixedHeight(8 + (self.list.sizeHintForRow(0) + 2) * min(len(lines), 4))
        self.list.setCurrentRow(targets[0] if targets else len(lines) - 1)
        self.found.say(found_text(session, marks.regions[targets[0]] if targets else None, 9))
        self.undo.setEnabled(marking.can_undo)
        self.redo.setEnabled(marking.can_redo)
        self.map.setChecked(self.bench.scene.overlay is not None)
        self.blind.setChecked(session.blinding.is_on)
        self.left_out.setChecked(self.bench.scene.shows_left_out)
