"""Two small plots that are drawn at once, without a plotting library."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.workbench.cells import Histograms

SIDE = 140
_PAPER, INK, _RULE = QColor("#d5d8dc"), QColor("#202020"), QColor("#b4b8bd")


class NeighborhoodPlot(QWidget):
    """An operator's samples on the pixel grid. Those that make one bit share a color."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedSize(SIDE, SIDE)
        self.bits: list[Array] = []

    def paintEvent(self, event: Any) -> None:  # noqa: N802
        painter = paper_painter(self)
        reach = int(np.ceil(max((np.abs(bit).max() for bit in self.bits if bit.size), default=1)))
        pixel, middle = SIDE / (2 * reach + 1), SIDE / 2
        painter.setPen(_RULE)
        for edge in np.arange(1, 2 * reach + 1) * pixel if pixel > 3 else ():
            painter.drawLine(QPointF(edge, 0), QPointF(edge, SIDE))
            painter.drawLine(QPointF(0, edge), QPointF(SIDE, edge))
        painter.setPen(Qt.PenStyle.NoPen)
        dot = min(5.0, max(2.0, pixel / 2.5))
        for number, bit in enumerate(self.bits):
            painter.setBrush(QColor.fromHsvF(number / len(self.bits), 0.9, 0.75))
            for dy, dx in bit:
                painter.drawEllipse(QPointF(middle + dx * pixel, middle + dy * pixel), dot, dot)
        painter.setBrush(INK)
        painter.drawEllipse(QPointF(middle, middle), dot, dot)
        painter.end()


class HistogramPlot(QWidget):
    """A cell's histogram as bars, under the class means; as square roots, like a classifier."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(150)
        self.histograms: Histograms | None = None
        self.colors: Mapping[str, str] = {}

    def paintEvent(self, event: Any) -> None:  # noqa: N802
        painter = paper_painter(self)
        if found := self.histograms:
            cell = np.sqrt(np.abs(found.cell))
            lines = {name: np.sqrt(np.abs(means)) for name, means in found.means.items()}
            top = max(values.max() for values in (cell, *lines.values())) or 1
            step, floor = self.width() / len(found.cell), self.height() - 2
            rise = (self.height() - 20) / top
            for k, share in enumerate(cell):
                bar = QRectF((k + 0.1) * step, floor - share * rise, 0.8 * step, share * rise)
                painter.fillRect(bar, QColor("#f2c879"))
            for name, means in lines.items():
                painter.setPen(QPen(QColor(self.colors.get(name, "black")), 1.8))
                points = [QPointF((k + 0.5) * step, floor - v * rise) for k, v in enumerate(means)]
                painter.drawPolyline(QPolygonF(points))
            painter.setPen(INK)
            legend = "Bars: this cell. Lines: class means." if found.means else "Bars: this cell."
            painter.drawText(4, 13, legend)
        painter.end()


def paper_painter(widget: QWidget) -> QPainter:
    """On gray paper, where white and black classes both show, in either theme."""
    painter = QPainter(widget)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.fillRect(widget.rect(), _PAPER)
    return painter
