"""The study's rows as a table that is edited in place."""

from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QComboBox, QHeaderView, QStyledItemDelegate, QTableView, QWidget

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.tables import parse_number
from napari_ocm_lbp.plugin.bench import Bench
from napari_ocm_lbp.plugin.panels.controls import as_tip, swatch
from napari_ocm_lbp.study.rows import DIAGNOSES, Row
from napari_ocm_lbp.workbench.guidance import row_status

COLUMNS = {
    "image": ("Image", 96),
    "specimen": ("Specimen", 76),
    "diagnosis": ("Diagnosis", 74),
    "status": ("Status", 52),
}
"""Each column's heading and width. A column for each class follows, and then these."""
LATER_COLUMNS = {"label": ("Label", 90), "pixel_size_um": ("µm/px", 56)}
_EDITABLE = ("specimen", "diagnosis", "label", "pixel_size_um")
_ROLE = Qt.ItemDataRole


class RowsModel(QAbstractTableModel):
    """A column's key is a cell's name, ``status``, or the index of a class."""

    def __init__(self, bench: Bench, parent: QWidget) -> None:
        super().__init__(parent)
        self._bench, self._session = bench, bench.session
        self.keys: list[Any] = []
        self._study, self._gathered = self._session.study, self._session.learner.gathered

    def refresh(self) -> bool:
        """Whether rows or columns came or went."""
        study, gathered = self._session.study, self._session.learner.gathered
        keys = [*COLUMNS, *range(len(study.classes)), *LATER_COLUMNS]
        if keys != self.keys or len(study.rows) != len(self._study.rows):
            self.beginResetModel()
            self.keys, self._study, self._gathered = keys, study, gathered
            self.endResetModel()
            return True
        if study is not self._study or gathered is not self._gathered:
            self._study, self._gathered = study, gathered
            self.dataChanged.emit(self.index(0, 0), self.index(len(study.rows) - 1, len(keys) - 1))
            self.headerDataChanged.emit(Qt.Orientation.Horizontal, 0, len(keys) - 1)
        return False

    def rowCount(self, parent: Any = None) -> int:  # noqa: N802
        return len(self._study.rows)

    def columnCount(self, parent: Any = None) -> int:  # noqa: N802
        return len(self.keys)

    def headerData(self, section: int, orientation: Any, role: int = _ROLE.DisplayRole) -> Any:  # noqa: N802
        if orientation != Qt.Orientation.Horizontal or section >= len(self.keys):
            return None
        if isinstance(key := self.keys[section], str):
            return (COLUMNS | LATER_COLUMNS)[key][0] if role == _ROLE.DisplayRole else None
        tissue = self._study.classes[key]
        if role == _ROLE.ToolTipRole:
            return as_tip(f"Samples of {tissue.name}")
        return swatch(tissue.color) if role == _ROLE.DecorationRole else None

    def flags(self, index: QModelIndex) -> Any:
        flags = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        is_editable = index.isValid() and self.keys[index.column()] in _EDITABLE
        return flags | Qt.ItemFlag.ItemIsEditable if is_editable else flags

    def data(self, index: QModelIndex, role: int = _ROLE.DisplayRole) -> Any:
        row, key = self._study.rows[index.row()], self.keys[index.column()]
        problem = self._gathered.problems.get(row) if self._gathered else None
        if role in (_ROLE.DisplayRole, _ROLE.EditRole):
            return self._text(row, key)
        if role == _ROLE.ToolTipRole:
            return as_tip(problem or f"{row.image}. {self._counts_text(row)}")
        return QColor("#e5484d") if role == _ROLE.ForegroundRole and problem else None

    def setData(self, index: QModelIndex, value: Any, role: int = _ROLE.EditRole) -> bool:  # noqa: N802
        if (text := str(value).strip()) != self.data(index):
            self._bench.attempt(self._edit, index.row(), self.keys[index.column()], text)
        return True

    def choices(self, index: QModelIndex) -> list[str]:
        """Empty for a cell that takes any text."""
        names = {"diagnosis": DIAGNOSES, "label": [each.name for each in self._study.classes]}
        return ["", *names[key]] if (key := self.keys[index.column()]) in names else []

    def _edit(self, at: int, key: str, text: str) -> None:
        value: object = text or None
        if text and key == "pixel_size_um" and (value := parse_number(text)) is None:
            raise InputError(f"The pixel size must be a number, not '{text}'.")
        self._session.document.edit_row(at, **{key: value})

    def _text(self, row: Row, key: Any) -> str:
        if key == "image":
            name = self._study.path_of(row.image).name
            return name if row.plane is None else f"{name} [{row.plane}]"
        if key == "status":
            return row_status(self._session, row)
        if isinstance(key, str):
            return "" if getattr(row, key) is None else str(getattr(row, key))
        counts = self._gathered.counts.get(row, ()) if self._gathered else ()
        return str(counts[key]) if key < len(counts) and counts[key] else ""

    def _counts_text(self, row: Row) -> str:
        counts = ((c.name, self._text(row, k)) for k, c in enumerate(self._study.classes))
        return ", ".join(f"{name} {count}" for name, count in counts if count)


class _Choices(QStyledItemDelegate):
    def createEditor(self, parent: Any, option: Any, index: Any) -> Any:  # noqa: N802
        if not (choices := index.model().choices(index)):
            return super().createEditor(parent, option, index)
        combo = QComboBox(parent)
        combo.addItems(choices)
        combo.activated.connect(self._chosen)
        return combo

    def _chosen(self) -> None:
        combo = self.sender()
        self.commitData.emit(combo)
        self.closeEditor.emit(combo, QStyledItemDelegate.EndEditHint.NoHint)


class StudyTable(QTableView):
    """A click shows a row's image; a second click edits the cell."""

    def __init__(self, bench: Bench) -> None:
        super().__init__()
        self._bench, self._shown = bench, -1
        self.rows = RowsModel(bench, self)
        self.setModel(self.rows)
        self.setItemDelegate(_Choices(self))
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setEditTriggers(self.editTriggers() | QTableView.EditTrigger.SelectedClicked)
        self.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setWordWrap(False)
        self.setMinimumHeight(130)
        self._header: QHeaderView = self.horizontalHeader()  # type: ignore[assignment]
        self._header.setMinimumSectionSize(20)
        if side := self.verticalHeader():
            side.hide()
            side.setDefaultSectionSize(22)
        self.clicked.connect(self._show)
        self.activated.connect(self._show)

    @property
    def selected(self) -> list[int]:
        return sorted({index.row() for index in self.selectedIndexes()})

    def refresh(self) -> None:
        if self.rows.refresh():
            self._shown = -1
            for column, key in enumerate(self.rows.keys):
                self.setColumnWidth(column, (COLUMNS | LATER_COLUMNS).get(key, ("", 38))[1])
        view = self._bench.session.view
        if view and view.index is not None and view.index != self._shown:
            self._shown = view.index
            if view.index not in self.selected:
                self.selectRow(view.index)

    def _show(self, index: QModelIndex) -> None:
        view = self._bench.session.view
        if len(self.selected) == 1 and not (view and view.index == index.row()):
            self._bench.attempt(self._bench.session.show, index.row())
