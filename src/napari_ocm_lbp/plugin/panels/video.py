"""The video on show: add its frame, map it, and go through its curve."""

from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, QTimer, Signal  # type: ignore[attr-defined]
from qtpy.QtGui import QColor, QPainter, QPen
from qtpy.QtWidgets import QComboBox, QWidget

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.mapping.video_map import STATUSES
from napari_ocm_lbp.plugin import dialogs
from napari_ocm_lbp.plugin.bench import Bench
from napari_ocm_lbp.plugin.panels.controls import Panel, Text, as_tip
from napari_ocm_lbp.workbench.frame_text import curve_text, stretch_texts, video_verdict_text
from napari_ocm_lbp.workbench.video import Curve

_PAPER, _INK, _LINE, _CURSOR = map(QColor, ("#f4f5f7", "#202020", "#8c00cc", "#e5484d"))
_SHADES = {"dark": QColor("#5c636b"), "blurred": QColor("#9cc2e8"), "unfamiliar": QColor("#ffc58a")}
_STRETCHES = {"malignant": _CURSOR, "inconclusive": QColor("#e08a00")}
_TOP, _BAND, _BAR = 21, 7, 4
_TIP = (
    "Click to go to a frame. Bars above mark the stretches; the band below has each frame's class"
)


class VideoPanel(Panel):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        tip = "Put the frame in the study, under the video's patient. Drawing or grading does too"
        self.add_frame = self.button("Add this frame", self.session.join, tip)
        self.map = self.button("Map the video", self.session.video.map, "Grade every frame")
        self.save = self.button("Save CSV…", self._save, "A table with a row for each frame")
        self.plot, self.text = CurvePlot(), Text(style="font-size: 11px")
        self.text.setWordWrap(False)
        self.plot.setToolTip(as_tip(_TIP))
        self.plot.picked.connect(lambda frame: bench.attempt(self.session.show_plane, frame))
        self.plot.pointed.connect(self._describe)
        self.verdict, self.stretches = Text(style="font-weight: bold"), QComboBox()
        self.stretches.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.stretches.activated.connect(lambda index: bench.attempt(self._go_to_stretch, index))
        self._listed: list[str] = []
        self.add(self.add_frame, self.map, self.save)
        self.add(self.plot)
        self.add(self.text)
        self.add(self.verdict)
        self.add(self.stretches)
        self._timer = QTimer(self)
        self._timer.setInterval(250)
        self._timer.timeout.connect(self.refresh)
        self.follow()

    def refresh(self) -> None:
        session, view, curve = self.session, self.session.view, self.session.video.curve
        is_mapping = session.jobs.is_busy("video")
        if is_mapping != self._timer.isActive():
            (self._timer.start if is_mapping else self._timer.stop)()
        if view is None or not view.is_video:
            return
        self.add_frame.setEnabled(view.index is None and not session.is_loading)
        self.map.setEnabled(session.model is not None and not is_mapping)
        self.map.setText("Map it again" if session.video.is_stale else "Map the video")
        self.save.setEnabled(bool(curve and curve.is_complete))
        self.plot.setHidden(curve is None)
        # What is withheld keeps its room, so that the controls below do not jump.
        is_withheld = session.blinding.awaits_region
        self.plot.curve, self.plot.frame = None if is_withheld else curve, view.plane
        self.plot.update()
        self._describe(-1)
        verdict, listed = (video_verdict_text(curve), stretch_texts(curve)) if curve else ("", [])
        if is_withheld and curve:
            verdict, listed = "The curve waits for your grade.", [""] if listed else []
        self.verdict.say(verdict)
        if listed != self._listed:
            self._listed = listed
            self.stretches.clear()
            self.stretches.addItems(listed)
        self.stretches.setEnabled(not is_withheld)
        self.stretches.setHidden(not listed)

    def _go_to_stretch(self, index: int) -> None:
        """To its frame with the highest score."""
        if curve := self.session.video.curve:
            stretch = curve.stretches[index]
            scores = curve.scores[stretch.first_frame : stretch.last_frame + 1]
            self.session.show_plane(stretch.first_frame + int(np.nan_to_num(scores).argmax()))

    def _describe(self, frame: int) -> None:
        curve, frame = self.plot.curve, self.plot.frame if frame < 0 else frame
        is_withheld = frame == self.plot.frame and self.session.blinding.withholds_frame
        text = curve_text(curve, frame) if curve and not is_withheld else ""
        self.text.say(f"{text} · earlier model" if text and self.session.video.is_stale else text)

    def _save(self) -> None:
        name = f"{Path(self.session.view.image.name).stem}-frames.csv" if self.session.view else ""
        if path := dialogs.ask_table_name(self, name):
            self.session.video.save_table(path)


class CurvePlot(QWidget):
    """Where a pixel holds many frames, it spans their lowest to their highest: no peak is lost."""

    picked = Signal(int)
    pointed = Signal(int)
    """The frame under the pointer; -1 when that leaves."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(80)
        self.setMouseTracking(True)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.curve: Curve | None = None
        self.frame = 0

    def mousePressEvent(self, event: Any) -> None:  # noqa: N802
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: Any) -> None:  # noqa: N802
        if self.curve:
            edges = self._edges(self.curve)
            at = int(np.clip(event.pos().x() / self.width() * (len(edges) - 1), 0, len(edges) - 2))
            scores = np.nan_to_num(self.curve.scores[edges[at] : edges[at + 1]], nan=-1)
            frame = int(edges[at] + scores.argmax())
            self.pointed.emit(frame)
            if event.buttons() & Qt.MouseButton.LeftButton and frame != self.frame:
                self.picked.emit(frame)

    def leaveEvent(self, event: QEvent | None) -> None:  # noqa: N802
        self.pointed.emit(-1)

    def paintEvent(self, event: Any) -> None:  # noqa: N802
        painter = QPainter(self)
        painter.fillRect(self.rect(), _PAPER)
        if curve := self.curve:
            edges = self._edges(curve)
            self._shade(painter, curve, edges[:-1])
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._trace(painter, curve, edges[:-1])
            self._name(painter, curve)
            x = (self.frame + 0.5) / len(curve.scores) * self.width()
            painter.setPen(QPen(_CURSOR, 1.5))
            painter.drawLine(QLineF(x, _TOP - 2, x, self.height()))
        painter.end()

    def _edges(self, curve: Curve) -> Array:
        """The frames at which the plot's columns begin, and the end."""
        frames = len(curve.scores)
        return np.linspace(0, frames, min(frames, self.width()) + 1).round().astype(int)

    def _y(self, probability: Any) -> Any:
        return _TOP + (1 - probability) * (self.height() - _TOP - _BAND - 4)

    def _shade(self, painter: QPainter, curve: Curve, starts: Array) -> None:
        step, floor = self.width() / len(starts), self.height() - _BAND
        sizes = np.diff(starts, append=len(curve.scores))
        for status, color in _SHADES.items():
            shares = np.add.reduceat(curve.statuses == STATUSES.index(status), starts) / sizes
            for at in np.flatnonzero(shares):
                painter.setOpacity(0.3 + 0.7 * shares[at])
                painter.fillRect(QRectF(at * step, _TOP - 2, step, floor - _TOP + 2), color)
        painter.setOpacity(1)
        per_frame = self.width() / len(curve.scores)
        for stretch in curve.stretches:
            width = max(2, (stretch.last_frame + 1 - stretch.first_frame) * per_frame)
            bar = QRectF(stretch.first_frame * per_frame, _TOP - 3 - _BAR, width, _BAR)
            painter.fillRect(bar, _STRETCHES[stretch.verdict])
        for column, label in enumerate(curve.labels[starts + sizes // 2]):
            if label >= 0:
                color = QColor(curve.model.tissue_classes[label].color)
                painter.fillRect(QRectF(column * step, floor, step, _BAND), color)

    def _trace(self, painter: QPainter, curve: Curve, starts: Array) -> None:
        if curve.model.has_verdict:
            y = self._y(curve.threshold)
            painter.setPen(QPen(_INK, 0.6, Qt.PenStyle.DashLine))
            painter.drawLine(QLineF(0, y, self.width(), y))
        painter.setPen(QPen(_LINE, 1.8, Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap))
        lows, highs = (self._y(f.reduceat(curve.scores, starts)) for f in (np.fmin, np.fmax))
        xs = (np.arange(len(starts)) + 0.5) * self.width() / len(starts)
        for at in np.flatnonzero(~np.isnan(highs)):
            painter.drawLine(QLineF(xs[at], lows[at] + 0.1, xs[at], highs[at]))
            if at and not np.isnan(highs[at - 1]):
                painter.drawLine(QLineF(xs[at - 1], highs[at - 1], xs[at], highs[at]))

    def _name(self, painter: QPainter, curve: Curve) -> None:
        font = painter.font()
        font.setPixelSize(10)
        painter.setFont(font)
        painter.setPen(_INK)
        title = "Score" if curve.model.has_verdict else "Probability of the class"
        painter.drawText(QPointF(3, 11), title)
        right = self.width() - 3
        for status in [each for each in reversed(_SHADES) if curve.count(each)]:
            right -= painter.fontMetrics().horizontalAdvance(status)
            painter.drawText(QPointF(right, 11), status)
            painter.fillRect(QRectF(right - 11, 3, 8, 8), _SHADES[status])
            right -= 18
