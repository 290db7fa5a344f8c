"""Progress with its Cancel button, and the last notice or error."""

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QProgressBar

from napari_ocm_lbp.plugin.bench import Bench
from napari_ocm_lbp.plugin.panels.controls import ERROR_COLOR, Panel, Text, as_tip

_LONGEST_MESSAGE = 330
_STYLE = "padding: 4px; border-left: 3px solid {}"


class Status(Panel):
    """While nothing runs, the bar's room shows the class under the pointer."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.message = Text()
        self.dismiss = self.button("OK", self.session.dismiss)
        self.dismiss.setFixedWidth(34)
        self._message_row = self.add(self.message, self.dismiss)
        self.bar = QProgressBar()
        self.bar.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.bar.setTextVisible(False)
        self.bar.setFixedWidth(70)
        self.task = Text()
        self.task.setWordWrap(False)
        self.cancel = self.button("Cancel", self.session.jobs.cancel)
        self.cancel.setFixedWidth(60)
        self._progress_row = self.add(self.task, self.bar, self.cancel)
        self._progress_row.setFixedHeight(24)
        self._hover = ""
        self._timer = QTimer(self)
        self._timer.setInterval(100)
        self._timer.timeout.connect(self._show_progress)
        bench.hovered.connect(self._hovered)
        self.follow()

    def refresh(self) -> None:
        message = self.session.message
        self._message_row.setHidden(message is None)
        if message:
            text = message.text
            if len(text) > _LONGEST_MESSAGE:
                text = f"{text[:_LONGEST_MESSAGE]}… (point here for all)"
            self.message.say(text)
            self.message.setToolTip(as_tip(message.text).replace("\n", "<br>"))
            color = (
                ERROR_COLOR if message.is_error else "#f5a623" if message.is_warning else "#888888"
            )
            if self.message.styleSheet() != _STYLE.format(color):
                self.message.setStyleSheet(_STYLE.format(color))
        self._show_progress()

    def _show_progress(self) -> None:
        progress = self.session.jobs.progress
        is_slow = progress is not None and progress.seconds > 0.25
        for widget in (self.bar, self.cancel):
            widget.setHidden(not is_slow)
        text = self._hover
        if progress and is_slow:
            text = f"{progress.label}…"
            if progress.waiting:
                text += f" ({progress.waiting} more)"
        self.task.setText(text)
        if progress is None:
            self._timer.stop()
            return
        if not self._timer.isActive():
            self._timer.start()
        self.bar.setRange(0, progress.total)
        self.bar.setValue(progress.done)

    def _hovered(self, text: str) -> None:
        self._hover = text
        self._show_progress()
