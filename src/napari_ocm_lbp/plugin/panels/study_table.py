"""The study's rows as a table that is edited in place."""

from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, QRectF, Qt, QTimer
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QComboBox, QHeaderView, QStyledItemDelegate, QTableView, QWidget

from napari_ocm_lbp.files.pixel_size import format_pixel_size, typed_pixel_size, typed_z_step
from napari_ocm_lbp.mapping.verdict import Evidence, specimen_evidence
from napari_ocm_lbp.plugin.bench import Bench
from napari_ocm_lbp.plugin.panels.controls import ERROR_COLOR, as_tip
from napari_ocm_lbp.samples.planes import file_of
from napari_ocm_lbp.study.rows import DIAGNOSES, Row
from napari_ocm_lbp.workbench.guidance import row_samples, row_status, row_text
from napari_ocm_lbp.workbench.verdicts import RowVerdict

_COLUMNS = {
    "image": ("Image", 0),
    "specimen": ("Specimen", 56),
    "diagnosis": ("Diagnosis", 63),
    "verdict": ("Verdict", 63),
    "samples": ("Samples", 48),
    "label": ("Label", 104),
    "pixel_size_um": ("µm/px", 66),
}
"""Each column's heading and width. The last two can take the place of the three before them."""
KEYS = list(_COLUMNS)
_EDITABLE = ("specimen", "diagnosis", "label", "pixel_size_um")
_SIZES = {"pixel_size_um": typed_pixel_size, "z_step_um": typed_z_step}
_VERDICT_TIP = (
    "The verdict of the model in use on this image alone. It flatters a model that was "
    "trained on the image; Validate gives the fair figure."
)
_SCROLL_PAUSE_MS = 300
_ROLE = Qt.ItemDataRole


class RowsModel(QAbstractTableModel):
    def __init__(self, bench: Bench, parent: QWidget) -> None:
        super().__init__(parent)
        self._bench, self._session = bench, bench.session
        self._study, self._samples = self._session.study, self._session.learner.samples
        self._verdicts = self._session.verdicts.known

    def refresh(self) -> bool:
        """Whether rows came or went."""
        study, samples = self._session.study, self._session.learner.samples
        if len(study.rows) != len(self._study.rows):
            self.beginResetModel()
            self._study, self._samples = study, samples
            self.endResetModel()
            return True
        verdicts = {**self._session.verdicts.known, **self._volume_verdicts()}
        if study is not self._study or samples is not self._samples or verdicts != self._verdicts:
            self._study, self._samples, self._verdicts = study, samples, verdicts
            self.dataChanged.emit(self.index(0, 0), self.index(len(study.rows) - 1, len(KEYS) - 1))
        return False

    def _volume_verdicts(self) -> dict[Row, RowVerdict]:
        """The rows of a stack that has been mapped whole have their specimen's verdict."""
        study, view = self._session.study, self._session.view
        by_specimen: dict[str, list[Evidence]] = {}
        verdicts = {}
        for volume, specimen in self._session.results.volumes_of(view).items():
            if volume.evidence:
                by_specimen.setdefault(specimen, []).append(volume.evidence)
                found = specimen_evidence(by_specimen[specimen]).verdict(volume.threshold_log_odds)
                verdicts[specimen] = RowVerdict(found, "Of all the slices together.")
        rows = file_of(study, view.row).rows if view and verdicts else ()
        return {row: verdicts[name] for row in rows if (name := study.specimen_of(row)) in verdicts}

    def rowCount(self, parent: Any = None) -> int:  # noqa: N802
        return len(self._study.rows)

    def columnCount(self, parent: Any = None) -> int:  # noqa: N802
        return len(KEYS)

    def headerData(self, section: int, orientation: Any, role: int = _ROLE.DisplayRole) -> Any:  # noqa: N802
        is_heading = orientation == Qt.Orientation.Horizontal and role == _ROLE.DisplayRole
        return _COLUMNS[KEYS[section]][0] if is_heading else None

    def flags(self, index: Any) -> Any:
        flags = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        is_editable = index.isValid() and KEYS[index.column()] in _EDITABLE
        return flags | Qt.ItemFlag.ItemIsEditable if is_editable else flags

    def data(self, index: Any, role: int = _ROLE.DisplayRole) -> Any:
        row, key = self._study.rows[index.row()], KEYS[index.column()]
        if role in (_ROLE.DisplayRole, _ROLE.EditRole):
            return self._text(row, key)
        if role == _ROLE.ToolTipRole:
            if key in _EDITABLE:
                return as_tip(f"{self._text(row, key)} (double-click to edit)")
            if key == "verdict":
                found = self._verdicts.get(row)
                return as_tip(f"{found.basis} {_VERDICT_TIP}" if found else _VERDICT_TIP)
            return as_tip(row.image if key == "image" else row_text(self._session, row))
        is_wrong = key == "verdict" and self._contradicts_diagnosis(row)
        has_problem = is_wrong or (self._samples and row in self._samples.problems)
        return QColor(ERROR_COLOR) if role == _ROLE.ForegroundRole and has_problem else None

    def setData(self, index: Any, value: Any, role: int = _ROLE.EditRole) -> bool:  # noqa: N802
        if (text := str(value).strip()) != self.data(index):
            self._bench.attempt(self.edit, [index.row()], KEYS[index.column()], text)
        return True

    def choices(self, index: QModelIndex) -> list[str]:
        """Empty for a cell that takes any text."""
        names = {"diagnosis": DIAGNOSES, "label": [each.name for each in self._study.classes]}
        return ["", *names[key]] if (key := KEYS[index.column()]) in names else []

    def samples(self, index: QModelIndex) -> list[tuple[str, int]]:
        """The color and count of each class of a row."""
        return [(c.color, n) for c, n in row_samples(self._session, self._study.rows[index.row()])]

    def _contradicts_diagnosis(self, row: Row) -> bool:
        found = self._verdicts.get(row)
        diagnosis = self._study.diagnoses.get(self._study.specimen_of(row))
        return {diagnosis, found and found.verdict} == set(DIAGNOSES)

    def edit(self, indices: list[int], key: str, text: str) -> None:
        """Give a column of these rows what the user typed."""
        value = _SIZES[key](text) if key in _SIZES else text or None
        self._session.document.edit_rows(indices, **{key: value})

    def _text(self, row: Row, key: str) -> str:
        if key == "image":
            name = self._study.path_of(row.image).stem
            return name if row.plane is None else f"{name} [{row.plane}]"
        if key == "verdict":
            found = self._verdicts.get(row)
            return (found.verdict or "\N{EN DASH}") if found else ""
        if key == "pixel_size_um" and row.pixel_size_um:
            return format_pixel_size(row.pixel_size_um)
        if key == "samples":
            if (status := row_status(self._session, row)) != "ok":
                return status
            return str(sum(count for _, count in row_samples(self._session, row)) or "")
        return "" if getattr(row, key) is None else str(getattr(row, key))


class _Cells(QStyledItemDelegate):
    """Offers lists of choices, and draws each class's share of a row's samples as a bar."""

    def paint(self, painter: Any, option: Any, index: Any) -> None:
        super().paint(painter, option, index)
        if KEYS[index.column()] == "samples" and (samples := index.model().samples(index)):
            box = option.rect.adjusted(3, 0, -3, -2)
            left, step = box.left(), box.width() / sum(count for _, count in samples)
            for color, count in samples:
                painter.fillRect(QRectF(left, box.bottom() - 4, count * step, 5), QColor(color))
                left += count * step

    def initStyleOption(self, option: Any, index: Any) -> None:  # noqa: N802
        """File names differ at their ends, and words at their beginnings."""
        super().initStyleOption(option, index)
        is_name = KEYS[index.column()] in ("image", "specimen")
        option.textElideMode = (
            Qt.TextElideMode.ElideLeft if is_name else Qt.TextElideMode.ElideRight
        )

    def createEditor(self, parent: Any, option: Any, index: Any) -> Any:  # noqa: N802
        if not (choices := index.model().choices(index)):
            return super().createEditor(parent, option, index)
        combo = QComboBox(parent)
        combo.addItems(choices)
        combo.setMinimumWidth(104)
        combo.activated.connect(self._chosen)
        return combo

    def _chosen(self) -> None:
        combo = self.sender()
        self.commitData.emit(combo)
        self.closeEditor.emit(combo, QStyledItemDelegate.EndEditHint.NoHint)


class StudyTable(QTableView):
    """A click shows a row's image; a double click edits the cell."""

    def __init__(self, bench: Bench) -> None:
        super().__init__()
        self._bench, self._shown = bench, -1
        self.rows = RowsModel(bench, self)
        self.setModel(self.rows)
        self.setItemDelegate(_Cells(self))
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        # A class's key, pressed while the table has the focus, must not rename a specimen.
        self.setEditTriggers(self.editTriggers() & ~QTableView.EditTrigger.AnyKeyPressed)
        self.setWordWrap(False)
        self.setMinimumHeight(130)
        self.setStyleSheet(
            "* { font-size: 11px } QHeaderView::section { padding: 2px 0; font-size: 10px }"
        )
        if (header := self.horizontalHeader()) is not None:
            header.setMinimumSectionSize(20)
            header.setHighlightSections(False)
            for column, (_, width) in enumerate(_COLUMNS.values()):
                header.resizeSection(column, width)
            header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        if (side := self.verticalHeader()) is not None:
            side.hide()
            side.setDefaultSectionSize(26)
        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self._want_verdicts)
        self.show_more(False)
        self.clicked.connect(self._show)
        self.activated.connect(self._show)

    @property
    def selected(self) -> list[int]:
        return sorted({index.row() for index in self.selectedIndexes()})

    def show_more(self, shown: bool) -> None:
        for column in range(2, len(KEYS)):
            self.setColumnHidden(column, shown != (column >= KEYS.index("label")))

    def refresh(self) -> None:
        if self.rows.refresh():
            self._shown = -1
        view = self._bench.session.view
        if view and view.index is not None and view.index != self._shown:
            self._shown = view.index
            if view.index not in self.selected:
                self.selectRow(view.index)

    def paintEvent(self, event: Any) -> None:  # noqa: N802
        super().paintEvent(event)
        self._soon.start(_SCROLL_PAUSE_MS)

    def hideEvent(self, event: Any) -> None:  # noqa: N802
        self._soon.start(0)

    def _want_verdicts(self) -> None:
        """Only of the rows in sight, because each costs a whole map."""
        session = self._bench.session
        first, last = self.rowAt(0), self.rowAt(self.height())
        rows = session.study.rows[max(0, first) : None if last < 0 else last + 1]
        is_shown = self.isVisible() and not self.isColumnHidden(KEYS.index("verdict"))
        session.verdicts.want([*rows] if is_shown else [])

    def _show(self, index: QModelIndex) -> None:
        view = self._bench.session.view
        if len(self.selected) == 1 and not (view and view.index == index.row()):
            self._bench.attempt(self._bench.session.show, index.row())
