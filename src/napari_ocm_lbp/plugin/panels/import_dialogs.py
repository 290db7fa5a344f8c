"""The windows that show what an import found, and ask what it means."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QGridLayout,
    QLabel,
    QListWidget,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from napari_ocm_lbp.files.annotation import EXCLUDE, means_excluded
from napari_ocm_lbp.plugin.bench import Bench
from napari_ocm_lbp.plugin.panels.controls import (
    ERROR_COLOR,
    Follower,
    Text,
    WheelGuard,
    row,
    scrolling,
    swatch,
)
from napari_ocm_lbp.study.classes import find_class, is_placeholder
from napari_ocm_lbp.study.roles import role_by_name
from napari_ocm_lbp.study.rows import DIAGNOSES
from napari_ocm_lbp.wording import counted
from napari_ocm_lbp.workbench.annotation_import import AnnotationPlan
from napari_ocm_lbp.workbench.sheet_import import NOTE, SheetPlan, suggested_diagnosis

_ROLES = {"Not known": None, "Tumor": "tumor", "Benign": "benign", "Not tissue": "background"}
_USES = {
    "Specimen or patient": "specimen",
    "Diagnosis": "diagnosis",
    "Class of the whole image": "label",
    "Pixel size, µm": "pixel_size_um",
    "Z step, µm": "z_step_um",
    "Confidence": "confidence",
    "Keep as a note": NOTE,
    "Leave out": None,
}
_MEANINGS = {"No diagnosis": None, **{each.capitalize(): each for each in DIAGNOSES}}
_MOST_WORDS = 50
"""A column with more different texts is hardly one of diagnoses."""


class ImportDialog(QDialog):
    """It stays open, with the cause, if the import is refused."""

    def __init__(self, bench: Bench, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self._bench, self._session = bench, bench.session
        self._offer = self._session.imports.offer
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.summary, self.pairing = Text(), QListWidget()
        self.pairing.setFixedHeight(120)
        self.pairing.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.question = Text(style="font-weight: bold")
        page = QWidget()
        self.grid = QGridLayout()
        holder = QVBoxLayout(page)
        holder.setContentsMargins(0, 0, 0, 0)
        holder.addLayout(self.grid)
        holder.addStretch(1)
        self.error = Text(style=f"padding: 4px; border-left: 3px solid {ERROR_COLOR}")
        self.buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.confirm = QPushButton("Import")
        self.buttons.addButton(self.confirm, QDialogButtonBox.ButtonRole.AcceptRole)
        self.confirm.setDefault(True)
        self.buttons.accepted.connect(self._confirmed)
        self.buttons.rejected.connect(self.reject)
        self.rejected.connect(self._session.imports.decline)
        self.column = QVBoxLayout(self)
        for widget in (self.summary, self.pairing, self.question):
            self.column.addWidget(widget)
        self.column.addWidget(scrolling(page), 1)
        self.column.addWidget(self.error)
        self.column.addWidget(self.buttons)
        self.resize(540, 440)
        self._was_confirmed = False
        self.error.say("")
        Follower(bench, self, self._refresh)

    def choices(self) -> dict[str, Any]:
        """The arguments of ``Imports.accept``."""
        raise NotImplementedError

    def _confirmed(self) -> None:
        self._was_confirmed = True
        self._bench.attempt(self._session.imports.accept, **self.choices())

    def _refresh(self) -> None:
        session, message = self._session, self._session.message
        if session.imports.offer is not self._offer:
            self.accept()
        is_importing = session.jobs.is_busy("rewrite")
        self.buttons.setEnabled(not is_importing)
        self.confirm.setText("Importing…" if is_importing else "Import")
        self.error.say(message.text if message and message.is_error and self._was_confirmed else "")

    def _add_row(self, *widgets: QWidget) -> None:
        line = self.grid.rowCount()
        for column, widget in enumerate(widgets):
            self.grid.addWidget(widget, line, column)


class AnnotationDialog(ImportDialog):
    def __init__(self, bench: Bench, parent: QWidget, plan: AnnotationPlan) -> None:
        super().__init__(bench, parent, "Import annotations")
        summary = f"{counted(len(plan.sources), 'annotation')} paired with images."
        if plan.left_out:
            summary += f" {counted(len(plan.left_out), 'file')} left out."
        self.summary.say(summary)
        self.pairing.addItems(plan.left_out)
        for source in plan.sources:
            plane = "" if source.target.plane is None else f", slice {source.target.plane}"
            origin = source.name
            if source.file and source.file.parent != Path(source.target.image).parent:
                origin = f"{source.file.parent.name}/{origin}"
            self.pairing.addItem(f"{origin}  →  {Path(source.target.image).name}{plane}")
        self.question.say("Name the class of each. What you leave empty stays unlabelled.")
        self._add_row(*map(QLabel, ("In the annotations", "Area", "Class", "For the verdict")))
        self.grid.setColumnStretch(2, 1)
        self.names: dict[str, QComboBox] = {}
        self.roles: dict[str, QComboBox] = {}
        known = [c.name for c in self._session.study.classes if not is_placeholder(c.name)]
        for mark in plan.marks:
            name, role = _combo({each: each for each in ["", *known, EXCLUDE]}), _combo(_ROLES)
            self.names[mark.key], self.roles[mark.key] = name, role
            name.setEditable(True)
            name.setCompleter(None)  # It would turn a new name into an old one that begins alike.
            name.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
            name.setCurrentText(mark.suggestion or "")
            name.currentTextChanged.connect(partial(self._named, role))
            self._named(role, name.currentText())
            share = f"{mark.share:.0%}" if mark.share >= 0.01 else "under 1%"
            self._add_row(_mark_label(mark.key), QLabel(share), name, role)
        next(iter(self.names.values())).setFocus()
        self.overwrite = QCheckBox(f"Replace the annotation of {counted(plan.taken, 'image')}")
        self.overwrite.setToolTip("Otherwise an image that has an annotation keeps it")
        self.column.insertWidget(self.column.indexOf(self.error), self.overwrite)
        self.overwrite.setHidden(not plan.taken)

    def choices(self) -> dict[str, Any]:
        names = {key: combo.currentText().strip() for key, combo in self.names.items()}
        roles = {names[key]: c.currentData() for key, c in self.roles.items() if c.isEnabled()}
        return {"names": names, "roles": roles, "overwrite": self.overwrite.isChecked()}

    def _named(self, role: QComboBox, name: str) -> None:
        tissue = find_class(self._session.study.classes, name)
        role.setEnabled(bool(name.strip()) and not means_excluded(name))
        _select(role, tissue.role if tissue else role_by_name(name))


class SheetDialog(ImportDialog):
    def __init__(self, bench: Bench, parent: QWidget, plan: SheetPlan) -> None:
        super().__init__(bench, parent, f"Import {plan.path.name}")
        self._plan = plan
        summary = f"{counted(len(plan.lines), 'row')} matched by the column '{plan.key}'."
        if plan.left_out:
            summary += f" {counted(len(plan.left_out), 'row')} left out."
        if plan.missing:
            summary += f" The sheet does not name {counted(len(plan.missing), 'image')}."
        self.summary.say(summary)
        self.pairing.addItems(plan.left_out)
        self.pairing.addItems([f"{Path(each).name}: is not in the sheet." for each in plan.missing])
        for line in plan.lines:
            images = _some([Path(image).name for image in line.images])
            self.pairing.addItem(f"Row {line.number}  →  {images}")
        self.question.say("What does each column hold?")
        self.grid.setColumnStretch(1, 1)
        self.uses: dict[str, QComboBox] = {}
        for heading, use in plan.uses.items():
            self.uses[heading] = combo = _combo(_USES)
            _select(combo, use)
            combo.currentIndexChanged.connect(self._ask_meanings)
            self._add_row(_plain(heading), Text(_some(plan.values(heading)), "color: gray"), combo)
        self.meanings: dict[str, QComboBox] = {}
        self._meaning_widgets: list[QWidget] = []
        self._ask_meanings()

    def choices(self) -> dict[str, Any]:
        return {"uses": _chosen(self.uses), "diagnoses": _chosen(self.meanings)}

    def _ask_meanings(self) -> None:
        """For each of the lab's own words in the column of diagnoses."""
        for widget in self._meaning_widgets:
            widget.hide()
            widget.deleteLater()
        self.meanings, self._meaning_widgets = {}, []
        headings = (heading for heading, use in _chosen(self.uses).items() if use == "diagnosis")
        words = [w for h in headings for w in self._plan.values(h) if w.lower() not in DIAGNOSES]
        for word in words[:_MOST_WORDS]:
            self.meanings[word] = combo = _combo(_MEANINGS)
            _select(combo, suggested_diagnosis(word))
            widgets = QLabel("The diagnosis"), Text(f"'{word}' means"), combo
            self._meaning_widgets += widgets
            self._add_row(*widgets)


def dialog_for(bench: Bench, parent: QWidget, offer: AnnotationPlan | SheetPlan) -> ImportDialog:
    if isinstance(offer, SheetPlan):
        return SheetDialog(bench, parent, offer)
    return AnnotationDialog(bench, parent, offer)


def _combo(choices: Mapping[str, object]) -> QComboBox:
    combo = QComboBox()
    for text, value in choices.items():
        combo.addItem(text, value)
    WheelGuard(combo)
    return combo


def _select(combo: QComboBox, value: object) -> None:
    combo.setCurrentIndex([combo.itemData(at) for at in range(combo.count())].index(value))


def _chosen(combos: Mapping[str, QComboBox]) -> dict[str, Any]:
    return {key: combo.currentData() for key, combo in combos.items()}


def _plain(text: str) -> QLabel:
    label = QLabel(text if len(text) < 32 else f"{text[:30]}…")
    label.setTextFormat(Qt.TextFormat.PlainText)
    return label


def _mark_label(key: str) -> QWidget:
    label = _plain(key)
    if not key.startswith("color #"):
        return label
    patch = QLabel()
    patch.setPixmap(swatch(key.removeprefix("color ")).pixmap(14, 14))
    return row(patch, label)


def _some(texts: Sequence[str]) -> str:
    return ", ".join(texts[:3]) + (", …" if len(texts) > 3 else "")
