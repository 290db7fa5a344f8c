"""The study's classes in step 2: their list, the question about a role, and their editor."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QComboBox,
    QHeaderView,
    QTreeWidget,
    QTreeWidgetItem,
)

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import EXCLUDED, means_excluded
from napari_ocm_lbp.plugin import dialogs
from napari_ocm_lbp.plugin.bench import Bench
from napari_ocm_lbp.plugin.brush import EXCLUDE_COLOR
from napari_ocm_lbp.plugin.panels.controls import (
    MenuEntries,
    Panel,
    Text,
    WheelGuard,
    as_tip,
    swatch,
)
from napari_ocm_lbp.study.classes import NBI_CLASSES, OCM_CLASSES, TissueClass

_ROLES = {
    "tumor": "It makes the verdict malignant",
    "benign": "It is tissue, and no tumor",
    "background": "It is not tissue",
}


class ClassList(QTreeWidget):
    """Each class with its key, role and samples, and then Exclude."""

    def __init__(self, bench: Bench) -> None:
        super().__init__()
        self._bench = bench
        self._classes: tuple[TissueClass, ...] | None = None
        self.is_grading = False
        self.items_by_value: dict[int, QTreeWidgetItem] = {}
        self.setHeaderLabels(["Class", "Key", "Role", "Samples"])
        self.setRootIsDecorated(False)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # It would swallow the number keys.
        if (header := self.header()) is not None:
            header.setStretchLastSection(False)
            header.setMinimumSectionSize(16)
            header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
            header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.itemClicked.connect(self._clicked)

    def refresh(self) -> None:
        classes, samples = self._bench.session.study.classes, self._bench.session.learner.samples
        if classes != self._classes:
            self._classes, self.items_by_value = classes, {}
            self.clear()
            for value, each in enumerate(classes, 1):
                name = ": ".join(filter(None, [each.name, each.description]))
                cells = [name, str(value) if value < 10 else "", each.role or "?"]
                about = ", ".join(filter(None, [each.role or "no role", each.merge_into]))
                self._add(value, cells, each.color, f"{name} ({about})")
            are_described = any(each.description for each in classes)
            self.setColumnHidden(2, are_described)
            self.setHeaderLabels(["Class", "Key", "Role", "n" if are_described else "Samples"])
            self.setStyleSheet("QTreeWidget { font-size: 11px }" if are_described else "")
            tip = "Bubbles and other artifacts; they are never counted"
            self._add(EXCLUDED, ["Exclude", "0", "artifacts"], EXCLUDE_COLOR, tip)
            self.setFixedHeight(34 + self.sizeHintForRow(0) * min(len(classes) + 1, 10))
        counts = samples.class_counts if samples else ()
        for k in range(len(classes)):
            self.items_by_value[k + 1].setText(3, f"{counts[k]:,}" if k < len(counts) else "0")
        value, label = self._bench.brush.value, self._bench.session.marking.target.label
        if self.is_grading:
            values = {each.name: value for value, each in enumerate(classes, 1)}
            value = EXCLUDED if means_excluded(label) else values.get(label or "", 0)
        self.setCurrentItem(self.items_by_value.get(value))

    def _add(self, value: int, cells: list[str], color: str, tip: str) -> None:
        item = self.items_by_value[value] = QTreeWidgetItem(self, cells)
        item.setIcon(0, swatch(color))
        item.setToolTip(0, as_tip(tip))
        item.setData(0, Qt.ItemDataRole.UserRole, value)

    def _clicked(self, item: QTreeWidgetItem) -> None:
        bench, value = self._bench, item.data(0, Qt.ItemDataRole.UserRole)
        if self.is_grading:
            bench.attempt(bench.regions.choose, 0 if value == EXCLUDED else value)
        else:
            bench.attempt(bench.brush.choose, value)


class RoleQuestion(Panel):
    """Asks about the first class whose role is not known."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.question = Text(style="font-weight: bold")
        self.answers = {
            role: self.button(role.capitalize(), partial(self._answer, role), tip)
            for role, tip in _ROLES.items()
        }
        self.add(self.question)
        self.add(*self.answers.values())
        self.column.addSpacing(12)  # Or the answers would look like painting tools.
        self.follow()

    @property
    def _name(self) -> str | None:
        return next((c.name for c in self.session.study.classes if c.role is None), None)

    def refresh(self) -> None:
        self.setHidden(self._name is None)
        if self._name:
            self.question.say(f"What is “{self._name}”? Until you say, it is never called benign.")

    def _answer(self, role: str) -> None:
        if self._name:
            self.session.document.edit_class(self._name, role=role)


class ClassEditor(Panel):
    """Acts on the class that is selected."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.new = self.button("Add…", self._add)
        self.rename = self.button("Rename…", self._rename)
        self.recolor = self.button("Color…", self._recolor)
        self.remove = self.button("Remove", self._remove)
        self.role = QComboBox()
        self.role.addItems([role.capitalize() for role in _ROLES])
        self.role.setPlaceholderText("Not known")
        WheelGuard(self.role)
        self.role.setToolTip(as_tip("Tumor classes decide the verdict; background is not tissue"))
        self.role.activated.connect(lambda: bench.attempt(self._set_role))
        self._role_label = Text()
        self.add(self.new, self.rename, self.recolor, self.remove)
        self.add(self._role_label, self.role)
        self.describe = self.button("Description…", self._describe)
        tip = "Replace the classes. Those that are already marked stay"
        self.start = self.menu_button("Start from", self._start_entries, tip)
        self.add(self.describe, self.start)
        self.follow()

    def refresh(self) -> None:
        is_class = self.bench.brush.value <= len(self.session.study.classes)
        for widget in (self.rename, self.recolor, self.remove, self.role, self.describe):
            widget.setEnabled(is_class)
        if is_class:
            self._role_label.say(f"Role of {self._chosen.name}")
            self.role.setCurrentIndex(self.role.findText((self._chosen.role or "").capitalize()))

    @property
    def _chosen(self) -> TissueClass:
        return self.session.study.classes[self.bench.brush.value - 1]

    def _add(self) -> None:
        if name := dialogs.ask_text(self, "Add a class", "Name"):
            self.session.document.add_class(name)
            self.bench.redraw()
            self.bench.brush.choose(len(self.session.study.classes))

    def _rename(self) -> None:
        if name := dialogs.ask_text(self, "Rename the class", "Name", self._chosen.name):
            self.session.rename_class(self._chosen.name, name)

    def _recolor(self) -> None:
        if color := dialogs.ask_color(self, self._chosen.color):
            self.session.document.edit_class(self._chosen.name, color=color)

    def _describe(self) -> None:
        tissue = self._chosen
        text = dialogs.edit_text(self, f"Describe {tissue.name}", "Description", tissue.description)
        if text is not None:
            self.session.document.edit_class(tissue.name, description=text)

    def _start_entries(self) -> MenuEntries:
        take, model = self.session.document.set_classes, self.session.model
        yield "Blank: type your own classes…", self._type_classes
        yield "Another study's classes…", self._copy_classes
        if model and self.session.learner.origin == "loaded":
            yield "The loaded model's classes", partial(take, model.tissue_classes)
        yield "Breast tissues (OCM)", partial(take, OCM_CLASSES)
        yield "Barrett's mucosa, groups I to IV (NBI)", partial(take, NBI_CLASSES)

    def _type_classes(self) -> None:
        if text := dialogs.ask_text(self, "Your own classes", "Their names, with commas between"):
            self.session.document.set_classes(text.split(","))

    def _copy_classes(self) -> None:
        if folder := dialogs.ask_folder(self, "Choose the study whose classes to take"):
            self.session.take_classes_from(folder)

    def _set_role(self) -> None:
        self.session.document.edit_class(self._chosen.name, role=self.role.currentText().lower())

    def _remove(self) -> None:
        if len(self.session.study.classes) < 2:
            raise InputError("A study needs a class. Rename this one, or add another first.")
        name = self._chosen.name
        if dialogs.confirm(self, f"Remove {name}, and erase it in every image? There is no undo."):
            self.session.remove_class(name)
