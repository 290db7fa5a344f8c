"""What is measured in the map on show: its foci, a drawn area, and a stack's volume."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QPointF, Qt, Signal  # type: ignore[attr-defined]
from qtpy.QtGui import QColor, QPen, QPolygonF
from qtpy.QtWidgets import QTreeWidget, QTreeWidgetItem, QWidget

from napari_ocm_lbp.plugin.bench import Bench
from napari_ocm_lbp.plugin.panels.controls import Panel, Text
from napari_ocm_lbp.plugin.panels.drawings import INK, paper_painter
from napari_ocm_lbp.reports.measurement_text import (
    VERDICT_COLORS,
    amount_text,
    margin_sentence,
    margin_text,
)
from napari_ocm_lbp.workbench.map_text import drawn_area_text, slice_text

if TYPE_CHECKING:
    from napari_ocm_lbp.mapping.measurements import Focus
    from napari_ocm_lbp.mapping.volume_map import VolumeMap

_VISIBLE_FOCI, _LISTED_FOCI = 4, 200


class FociPanel(Panel):
    """The closest margin, and a table of the foci. A click on one goes there."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.margin, self.table = Text(), QTreeWidget()
        self.table.setRootIsDecorated(False)
        self.table.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.table.setToolTip("Click a focus to go there. ≥: the image ends before the specimen")
        self.table.itemClicked.connect(self._clicked)
        self.add(self.margin)
        self.add(self.table)
        self._foci: tuple[Focus, ...] | None = None
        self.follow()

    def refresh(self) -> None:
        volume, found = self.session.results.volume_of(self.session.view), self.session.measured
        if (foci := found.focus_table if found else ()) is self._foci:
            return
        self._foci = foci
        self.setHidden(not foci)
        if not (found and foci):
            return
        self.margin.say(margin_sentence(found))
        self.table.clear()
        self.table.setHeaderLabels(["Volume" if volume else "Area", "Length", "Peak", "Margin"])
        for focus in foci[:_LISTED_FOCI]:
            size = amount_text(focus.area, found.area_unit)
            if volume and focus.volume is not None:
                size = amount_text(focus.volume, volume.volume_unit)
            length = amount_text(focus.diameter, found.length_unit)
            cells = [size, length, f"{focus.peak:.0%}", margin_text(focus, found.length_unit)]
            self.table.addTopLevelItem(QTreeWidgetItem(cells))
        for column in range(self.table.columnCount()):
            self.table.resizeColumnToContents(column)
        rows = min(len(foci), _VISIBLE_FOCI) * self.table.sizeHintForRow(0)
        header = self.table.header()
        self.table.setFixedHeight(rows + (header.sizeHint().height() if header else 0) + 8)

    def _clicked(self, item: QTreeWidgetItem) -> None:
        if self._foci:
            focus = self._foci[self.table.indexOfTopLevelItem(item)]
            plane = None if focus.volume is None else focus.widest_slice
            self.bench.attempt(self.bench.go_to_box, focus.box, plane)


class AreaPanel(Panel):
    """Each class's area inside an outline that the user draws."""

    def __init__(self, bench: Bench, beside: QWidget) -> None:
        super().__init__(bench)
        self._measures = bench.scene.measures
        self.draw = self.button("Measure an area", self._toggle, "Then drag around it on the image")
        self.draw.setCheckable(True)
        self.text = Text()
        self.add(self.draw, beside)
        self.add(self.text)
        self._shown: object = None
        self.follow()

    def refresh(self) -> None:
        tissue, corners = self.session.shown_tissue, self._measures.corners
        self.setHidden(tissue is None)
        self.draw.setChecked(self._measures.is_drawing or corners is not None)
        if tissue is None or corners is None:
            self._shown = None
            self.text.say("Drag around the area." if self._measures.is_drawing else "")
        elif (tissue, id(corners)) != self._shown:
            self._shown = tissue, id(corners)
            self.text.say(drawn_area_text(tissue, corners))

    def _toggle(self) -> None:
        if self._measures.is_drawing or self._measures.corners is not None:
            self._measures.clear_area()
        else:
            self.bench.use_tool("move")
            self._measures.start_drawing()


class VolumePanel(Panel):
    """Maps all the slices of a stack, and shows the score by depth."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        tip = "One verdict for the stack, with its volumes and its closest margin"
        self.map_stack = self.button("Map all slices", self.session.results.map_stack, tip)
        self.plot, self.text = DepthPlot(), Text()
        self.plot.picked.connect(lambda plane: bench.attempt(self.session.show_plane, plane))
        tip = "The slice on which strokes would help most"
        self.suggestion = self.button("Paint next", self._go_to_suggestion, tip)
        self.in_3d = self.button("3-D view", self._toggle_3d, "The shapes of the foci")
        self.in_3d.setCheckable(True)
        for widget in (self.map_stack, self.plot, self.text):
            self.add(widget)
        self._actions = self.add(self.suggestion, self.in_3d)
        self.follow()

    def refresh(self) -> None:
        session, view = self.session, self.session.view
        volume = session.results.volume_of(view)
        self.setHidden(not (view and view.is_volume and session.model))
        self.map_stack.setHidden(volume is not None)
        self.map_stack.setEnabled(not session.jobs.is_busy("stack"))
        self.plot.setHidden(not (volume and volume.has_verdict))
        self._actions.setHidden(volume is None)
        self.in_3d.setChecked(self.bench.scene.measures.is_in_3d)
        self.text.say(slice_text(volume, view.plane) if volume and view else "")
        suggested = session.results.slice_to_paint(view)
        self.suggestion.setHidden(suggested is None)
        self.suggestion.setText(f"Paint slice {suggested} next")
        if view and (volume, view.plane) != (self.plot.volume, self.plot.plane):
            self.plot.volume, self.plot.plane = volume, view.plane
            self.plot.update()

    def _go_to_suggestion(self) -> None:
        if (plane := self.session.results.slice_to_paint(self.session.view)) is not None:
            self.bench.scene.measures.leave_3d()
            self.session.show_plane(plane)
            self.bench.wants_painting.emit()

    def _toggle_3d(self) -> None:
        scene, volume = self.bench.scene, self.session.results.volume_of(self.session.view)
        if scene.measures.is_in_3d:
            scene.measures.leave_3d()
        elif scene.place and volume:
            scene.measures.enter_3d(scene.place, volume)


class DepthPlot(QWidget):
    """Each slice's score, as a dot in the color of its verdict. A click picks a slice."""

    picked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(78)
        self.setToolTip("Purple: malignant. Green: benign. Brown: inconclusive. Click to go there.")
        self.volume: VolumeMap | None = None
        self.plane = 0

    def paintEvent(self, event: Any) -> None:  # noqa: N802
        painter = paper_painter(self)
        if volume := self.volume:
            step = self.width() / len(volume.planes)

            def point(plane: float, score: float) -> QPointF:
                return QPointF((plane - volume.planes[0] + 0.5) * step, 20 + 52 * (1 - score))

            painter.setPen(QPen(INK, 1, Qt.PenStyle.DashLine))
            first, last = volume.planes[0] - 0.5, volume.planes[-1] + 0.5
            painter.drawLine(point(first, volume.threshold), point(last, volume.threshold))
            painter.setPen(INK)
            painter.drawText(4, 13, "Score by depth")
            painter.drawLine(point(self.plane, -0.1), point(self.plane, 1.05))
            points = list(map(point, volume.planes, np.nan_to_num(volume.scores)))
            painter.drawPolyline(QPolygonF(points))
            painter.setPen(Qt.PenStyle.NoPen)
            for at, (verdict, _) in zip(points, volume.slice_verdicts.values(), strict=False):
                painter.setBrush(QColor(VERDICT_COLORS[verdict]))
                painter.drawEllipse(at, 3.0, 3.0)
        painter.end()

    def mousePressEvent(self, event: Any) -> None:  # noqa: N802
        if planes := self.volume.planes if self.volume else None:
            at = int(event.position().x() / self.width() * len(planes))
            self.picked.emit(planes[min(max(at, 0), len(planes) - 1)])
