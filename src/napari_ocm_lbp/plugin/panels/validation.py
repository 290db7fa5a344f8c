"""Validate with specimens held out; see the plots, and go to the worst mistakes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QLabel, QListWidget

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.plugin import dialogs
from napari_ocm_lbp.plugin.bench import Bench
from napari_ocm_lbp.plugin.panels.controls import Panel, Text, column

if TYPE_CHECKING:
    from napari_ocm_lbp.validation.results import Evaluation

_WIDTH = 284
_MISTAKES = 50


@dataclass(frozen=True)
class _Drawn:
    summary: str
    notes: str
    plots: list[bytes]
    mistakes: list[Any]


class ValidationPanel(Panel):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        tip = "Score each specimen with a model that was trained without it"
        self.validate = self.button("Validate", self.session.results.validate, tip)
        self.report = self.button("Open the report", self._open_report)
        self.summary = Text()
        self.stale = Text("The study has changed since this validation.", "font-weight: bold")
        self.notes = Text()
        self.plots = [QLabel(), QLabel()]
        self.mistakes = QListWidget()
        self.mistakes.setFixedHeight(130)
        self.mistakes.setWordWrap(True)
        self.mistakes.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.mistakes.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.mistakes.clicked.connect(lambda index: bench.attempt(self._go_to, index.row()))
        self._heading = Text("The worst mistakes. Click one to go there:")
        self.add(Text("How well does it do on new specimens?", "font-weight: bold"))
        self.add(self.validate, self.report)
        self.outcome = self.add(
            column(self.stale, self.summary, *self.plots, self._heading, self.mistakes, self.notes)
        )
        self._evaluation: Evaluation | None = None
        self._drawn: _Drawn | None = None
        self.follow()

    def refresh(self) -> None:
        session, results = self.session, self.session.results
        self.validate.setText(
            "Test the loaded model" if session.learner.origin == "loaded" else "Validate"
        )
        self.validate.setEnabled(bool(session.study.rows) and not session.jobs.is_busy("validate"))
        self.report.setEnabled(results.evaluation is not None)
        self.stale.setHidden(not results.is_evaluation_stale)
        if results.evaluation is not self._evaluation:
            self._evaluation, self._drawn = results.evaluation, None
            session.jobs.cancel("plots")
            if results.evaluation:
                work = partial(_draw, results.evaluation)
                session.jobs.submit(
                    "plots", "Drawing the plots", work, self.follower.guard(self._show)
                )
        self.outcome.setHidden(self._drawn is None)

    def _show(self, drawn: _Drawn) -> None:
        self._drawn = drawn
        self.summary.say(drawn.summary)
        self.notes.say(drawn.notes)
        for label, png in zip(self.plots, drawn.plots, strict=True):
            pixmap = QPixmap()
            pixmap.loadFromData(png)
            pixmap.setDevicePixelRatio(pixmap.width() / _WIDTH)
            label.setPixmap(pixmap)
        self.mistakes.clear()
        self.mistakes.addItems(
            [
                f"{PurePosixPath(each.row.image).stem}: {each.label} taken for {each.predicted}"
                for each in drawn.mistakes
            ]
        )
        for widget in (self._heading, self.mistakes):
            widget.setHidden(not drawn.mistakes)
        self.bench.revealed.emit(self)

    def _go_to(self, at: int) -> None:
        if self._drawn:
            mistake = self._drawn.mistakes[at]
            if (index := self.session.document.find(mistake.row)) is None:
                raise InputError(f"{mistake.row.image}: is no longer in the study.")
            self.bench.go_to(index, tuple(mistake.box))

    def _open_report(self) -> None:
        results = self.session.results
        if results.report and results.report.exists():
            dialogs.open_page(results.report)
        elif folder := dialogs.ask_folder(self, "Choose a folder for the report"):
            results.write_report(folder, dialogs.open_page)


def _draw(evaluation: Evaluation) -> _Drawn:
    """The report's own plots as pictures, so that the window never waits for matplotlib."""
    from matplotlib.figure import Figure

    from napari_ocm_lbp.reports.plots import draw_confusion, draw_roc

    plots = []
    for draw in (
        partial(draw_confusion, metrics=evaluation.metrics),
        partial(draw_roc, evaluation=evaluation),
    ):
        figure, png = Figure((3.8, 3.6), layout="constrained"), BytesIO()
        draw(figure.add_subplot())
        figure.savefig(png, format="png", dpi=2 * _WIDTH / 3.8)
        plots.append(png.getvalue())
    lines = evaluation.summary().splitlines()
    notes = [line for line in lines if line in evaluation.notes or line.startswith("auto chose")]
    figures = "\n".join(line for line in lines if line not in notes)
    return _Drawn(figures, "\n".join(notes), plots, [*evaluation.mistakes(_MISTAKES)])
