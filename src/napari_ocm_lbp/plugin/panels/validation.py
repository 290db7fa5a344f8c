"""Validate with specimens held out; see the plots, and go to the worst mistakes."""

from qtpy.QtCore import Qt
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QLabel, QListWidget

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.plugin import dialogs
from napari_ocm_lbp.plugin.bench import Bench
from napari_ocm_lbp.plugin.panels.controls import ERROR_COLOR, Panel, Text, column
from napari_ocm_lbp.workbench.last_validation import PLOT_WIDTH, LastValidation

_BOLD = "font-weight: bold"
_GREEN, _AMBER = "#2da160", "#d98e04"


class ValidationPanel(Panel):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        tip = "Score each specimen with a model that was trained without it"
        self.validate = self.button("Validate", self.session.results.validate, tip)
        self.report = self.button("Open the report", self._open_report)
        self.stale, self.headline = Text(style=_BOLD), Text()
        self.summary, self.notes = Text(), Text()
        self.plots = [QLabel(), QLabel()]
        self.mistakes = QListWidget()
        self.mistakes.setFixedHeight(130)
        self.mistakes.setWordWrap(True)
        self.mistakes.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.mistakes.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.mistakes.clicked.connect(lambda index: bench.attempt(self._go_to, index.row()))
        self._heading = Text("The worst mistakes. Click one to go there:")
        self.add(Text("How good is it on new specimens?", _BOLD))
        self.add(self.validate, self.report)
        self.outcome = self.add(
            column(
                self.stale,
                self.headline,
                self.summary,
                *self.plots,
                self._heading,
                self.mistakes,
                self.notes,
            )
        )
        self._shown: LastValidation | None = None
        self.follow()

    def refresh(self) -> None:
        session, results = self.session, self.session.results
        self.validate.setText(
            "Test the loaded model" if session.learner.origin == "loaded" else "Validate"
        )
        self.validate.setEnabled(bool(session.study.rows) and not session.jobs.is_busy("validate"))
        self.report.setEnabled(results.validation is not None)
        is_stale = results.is_evaluation_stale
        self.stale.say("Out of date: the study has changed since." if is_stale else "")
        self.outcome.setHidden(results.validation is None)
        if results.validation is not self._shown:
            self._shown = results.validation
            if self._shown:
                self._show(self._shown)
            if results.evaluation:
                self.bench.revealed.emit(self)

    def _show(self, found: LastValidation) -> None:
        color = (_AMBER if found.warnings else _GREEN) if found.is_believable else ERROR_COLOR
        self.headline.setStyleSheet(f"{_BOLD}; border-left: 4px solid {color}; padding-left: 3px")
        self.headline.say(found.headline)
        self.summary.say("\n\n".join([*found.warnings, *found.figures, found.advice]))
        self.notes.say("\n\n".join(found.details))
        for label in self.plots:
            label.clear()
        for label, png in zip(self.plots, found.plots, strict=False):
            pixmap = QPixmap()
            pixmap.loadFromData(png)
            pixmap.setDevicePixelRatio(pixmap.width() / PLOT_WIDTH or 1)
            label.setPixmap(pixmap)
        self.mistakes.clear()
        self.mistakes.addItems([each.text for each in found.mistakes])
        for widget in (self._heading, self.mistakes):
            widget.setHidden(not found.mistakes)

    def _go_to(self, at: int) -> None:
        if self._shown:
            mistake = self._shown.mistakes[at]
            if (index := self.session.document.find(mistake.row)) is None:
                raise InputError(f"{mistake.row.image}: is no longer in the study.")
            self.bench.go_to(index, mistake.box)

    def _open_report(self) -> None:
        results = self.session.results
        if results.report and results.report.exists():
            dialogs.open_page(results.report)
        elif results.evaluation is None:
            dialogs.open_page(results.write_kept_page())
        elif folder := dialogs.ask_folder(self, "Choose a folder for the report"):
            results.write_report(folder, dialogs.open_page)
