"""Step 2: the painting tools, and the H&E image that the truth is read from."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QGridLayout,
    QLabel,
    QSlider,
    QWidget,
)

from napari_ocm_lbp.plugin import dialogs
from napari_ocm_lbp.plugin.bench import Bench
from napari_ocm_lbp.plugin.panels.classes import ClassEditor, ClassList, RoleQuestion
from napari_ocm_lbp.plugin.panels.controls import (
    Collapsible,
    MenuEntries,
    Panel,
    Text,
    check_box,
    row,
    show_position,
)
from napari_ocm_lbp.plugin.panels.map_look import MapLook
from napari_ocm_lbp.plugin.panels.open_widget import SIDES
from napari_ocm_lbp.plugin.panels.regions import RegionGrades, RegionTools
from napari_ocm_lbp.workbench.guidance import annotation_note

_TOOLS = {
    "brush": "Paint a stroke well inside a tissue (P)",
    "polygon": "Click the corners, and double-click to finish",
    "fill": "Fill an area that strokes enclose, or give a stroke another class (F)",
    "block": "Click to label a whole block",
    "erase": "Rub strokes out (E)",
    "move": "Pan and zoom; a click shows a cell's histograms. Or hold the space bar (Z)",
}


class AnnotatePanel(Panel):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.note = Text()
        self.add(self.note)
        self.sides = self.menu_button("Work in", self._side_entries, "Cut the stack another way")
        self.add(self.sides)
        self.region_tools, self.grades = RegionTools(bench), RegionGrades(bench)
        self.classes = ClassList(bench)
        self.role_question = RoleQuestion(bench)
        for widget in (self.region_tools, self.classes, self.role_question, self.grades):
            self.add(widget)
        holder, grid = QWidget(), QGridLayout()
        holder.setLayout(grid)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(4)
        self.tools = {}
        for at, (tool, tip) in enumerate(_TOOLS.items()):
            self.tools[tool] = self.button(tool.capitalize(), partial(bench.use_tool, tool), tip)
            self.tools[tool].setCheckable(True)
            grid.addWidget(self.tools[tool], *divmod(at, 3))
        self.brush_size = QSlider(Qt.Orientation.Horizontal)
        self.brush_size.setRange(1, 200)
        self.brush_size.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.brush_size.valueChanged.connect(self._resize)
        self.undo = self.button("Undo", lambda: bench.brush.layer.undo())
        self.redo = self.button("Redo", lambda: bench.brush.layer.redo())
        self._painting = (
            self.add(holder),
            self.add(QLabel("Size"), self.brush_size, self.undo, self.redo),
        )
        self.look = MapLook(bench)
        self.add(self.look)
        self.editor = ClassEditor(bench)
        self.edit_fold = Collapsible("Edit classes", self.editor)
        self.edit_fold.heading.toggled.connect(self.refresh)
        self.histology = HistologyPanel(bench)
        self.histology_fold = Collapsible("H&E image", self.histology)
        self.add(self.edit_fold)
        self.add(self.histology_fold)
        self.column.addStretch(1)
        self.follow()

    def _side_entries(self) -> MenuEntries:
        return [(text, partial(self.session.reslice, side or None)) for text, side in SIDES.items()]

    def refresh(self) -> None:
        brush, view = self.bench.brush, self.session.view
        self.sides.setHidden(not (view and view.is_volume and view.row.image))
        titles = {side or None: text for text, side in SIDES.items()}
        title = titles[view.row.reslice if view else None]
        self.sides.setText(f"Work in: {title[0].lower()}{title[1:]}")
        self.note.say(annotation_note(self.session))
        is_nbi = view.takes_regions if view else self.session.study.settings.kind == "nbi"
        self.region_tools.setHidden(not is_nbi)
        self.grades.setHidden(not is_nbi)
        for widget in (*self._painting, self.histology_fold):
            widget.setHidden(is_nbi)
        # While classes are being edited, a click on one must not grade the frame.
        self.classes.is_grading = is_nbi and not self.edit_fold.heading.isChecked()
        self.classes.refresh()
        for tool, button in self.tools.items():
            button.setChecked(tool == brush.tool)
        for widget in self._painting:
            widget.setEnabled(brush.layer is not None and view is not None and not view.lock)
        if brush.layer is not None:
            show_position(self.brush_size, int(brush.layer.brush_size))

    def _resize(self, size: int) -> None:
        if (layer := self.bench.brush.layer) is not None:
            layer.brush_size = size


class HistologyPanel(Panel):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self._histology = bench.scene.histology
        self.choose = self.button("Choose…", self._choose, "This specimen's H&E image")
        self.beside = check_box("Show beside the specimen")
        self.beside.clicked.connect(lambda: bench.attempt(self._show))
        self.align = self.button("", self._align)
        self.take_back = self.button("Remove last pair", self._take_back)
        self.prompt = Text()
        self.add(self.beside, self.choose)
        self._pairs_row = self.add(row(self.align, self.take_back))
        self.add(self.prompt)
        self.follow()

    def refresh(self) -> None:
        histology, view = self._histology, self.session.view
        self.setEnabled(view is not None)
        self.beside.setEnabled(bool(view and view.row.histology))
        self.beside.setChecked(histology.is_wanted)
        self._pairs_row.setHidden(histology.alignment is None)
        self.align.setText("Done" if histology.is_aligning else "Add point pairs")
        self.take_back.setEnabled(bool(histology.alignment and len(histology.alignment.pairs)))
        self.prompt.say(histology.prompt)

    def _choose(self) -> None:
        if path := dialogs.ask_file(self, "Choose the H&E image"):
            self._histology.choose(path)

    def _show(self) -> None:
        self._histology.is_wanted = self.beside.isChecked()

    def _align(self) -> None:
        is_aligning = not self._histology.is_aligning
        self.bench.use_tool("move" if is_aligning else "brush")
        self._histology.is_aligning = is_aligning

    def _take_back(self) -> None:
        if self._histology.alignment:
            self._histology.set_pairs(self._histology.alignment.pairs[:-1])
