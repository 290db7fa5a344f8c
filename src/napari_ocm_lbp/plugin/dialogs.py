"""Every question that a panel asks in a window of its own. An empty answer means Cancel."""

from pathlib import Path

from qtpy.QtCore import Qt, QUrl
from qtpy.QtGui import QColor, QDesktopServices
from qtpy.QtWidgets import QColorDialog, QFileDialog, QInputDialog, QMessageBox, QWidget

from napari_ocm_lbp.files.opening import SUFFIXES
from napari_ocm_lbp.study.pairing import REGION_SUFFIXES

IMAGES = f"Images and videos ({' '.join(f'*{suffix}' for suffix in SUFFIXES)});;All files (*)"
ANNOTATIONS = (
    "Masks, QuPath outlines and ImageJ ROIs "
    f"({' '.join(f'*{suffix}' for suffix in (*SUFFIXES, *REGION_SUFFIXES))});;All files (*)"
)
SHEET_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")
SHEETS = f"Sheets ({' '.join(f'*{suffix}' for suffix in SHEET_SUFFIXES)});;All files (*)"
MODELS = "Models (*.ocmlbp)"


def ask_folder(parent: QWidget, title: str) -> str:
    return QFileDialog.getExistingDirectory(parent, title)


def ask_file(parent: QWidget, title: str, kinds: str = IMAGES) -> str:
    return QFileDialog.getOpenFileName(parent, title, "", kinds)[0]


def ask_files(parent: QWidget, title: str, kinds: str = IMAGES) -> list[str]:
    return QFileDialog.getOpenFileNames(parent, title, "", kinds)[0]


def ask_model_name(parent: QWidget) -> str:
    return _ask_name(parent, "Save the model", "model.ocmlbp", MODELS)


def ask_table_name(parent: QWidget, name: str) -> str:
    return _ask_name(parent, "Save the table", name, "Tables (*.csv)")


def _ask_name(parent: QWidget, title: str, name: str, kinds: str) -> str:
    dialog = QFileDialog(parent, title, name, kinds)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(name.rpartition(".")[2])
    return dialog.selectedFiles()[0] if dialog.exec() else ""


def ask_text(parent: QWidget, title: str, label: str, text: str = "") -> str:
    return edit_text(parent, title, label, text) or ""


def edit_text(parent: QWidget, title: str, label: str, text: str) -> str | None:
    """For a text that may be emptied. None means Cancel."""
    answer, accepted = QInputDialog.getText(parent, title, label, text=text)
    return answer.strip() if accepted else None


def ask_color(parent: QWidget, color: str) -> str:
    chosen = QColorDialog.getColor(QColor(color), parent)
    return chosen.name() if chosen.isValid() else ""


def confirm(parent: QWidget, question: str) -> bool:
    buttons = QMessageBox.StandardButton
    box = QMessageBox(QMessageBox.Icon.Question, "", question, buttons.Yes | buttons.Cancel, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDefaultButton(buttons.Cancel)
    return box.exec() == buttons.Yes


def ask_choice(parent: QWidget, question: str, choices: list[str]) -> str:
    answer, accepted = QInputDialog.getItem(parent, "", question, choices, 0, False)
    return answer if accepted else ""


def open_page(page: Path) -> None:
    """Show a page of ours in the user's browser."""
    QDesktopServices.openUrl(QUrl.fromLocalFile(str(page.absolute())))
