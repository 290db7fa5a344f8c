"""The annotation layer: its classes, tools and keys, and handing its strokes to the session."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QTimer
from qtpy.QtGui import QColor

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import EXCLUDE, EXCLUDED, Mask
from napari_ocm_lbp.plugin.layer_set import LayerSet, bind_keys
from napari_ocm_lbp.plugin.map_layers import name_labels
from napari_ocm_lbp.plugin.napari_internals import discard_unfinished_polygon
from napari_ocm_lbp.plugin.placement import Placement
from napari_ocm_lbp.plugin.region_layer import LEFT_BUTTON
from napari_ocm_lbp.workbench.cells import Box
from napari_ocm_lbp.workbench.session import Session

ANNOTATIONS = "Annotations"
EXCLUDE_COLOR = "#101010"
TOOLS = {
    "brush": "paint",
    "polygon": "polygon",
    "fill": "fill",
    "block": "pan_zoom",
    "erase": "erase",
    "move": "pan_zoom",
}
"""Each tool's mode in napari."""
_HELP = "Keys 1 to 9 pick a class and 0 picks Exclude. Hold the space bar to move."
_DABS_PER_BRUSH = 4
"""Along a stroke, for each width of the brush, as in napari's own strokes."""
_LARGEST_OUTLINED = 1_000_000
"""In pixels. napari is slow to outline a larger mask."""
_LARGEST_FILL = 0.5
"""A fill of more than this share of the image has leaked out of its outline."""


class Brush:
    """Keeps the layer and the session's annotation equal, whichever of them changes."""

    def __init__(
        self,
        session: Session,
        layers: LayerSet,
        attempt: Callable[..., None],
        changed: Callable[[], None],
    ) -> None:
        self._session, self._layers = session, layers
        self._attempt, self._changed = attempt, changed
        self._classes: tuple[str, ...] = ()
        self.tool, self.value = "brush", 1
        self._canvas: Mask | None = None
        self._source: object = None
        self._place: Placement | None = None
        self._stored: Array = np.zeros((0, 0), np.uint8)
        self._is_pressed = False
        # napari announces a scripted stroke before it makes it, and an undo only as a redraw.
        self._soon = QTimer()
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self._stroke_ended)
        session.leaving.connect(self.hand_in)

    @property
    def layer(self) -> Any:
        return self._layers.get(ANNOTATIONS)

    @property
    def painted(self) -> Array | None:
        """The labels of the strokes; None under a mask of whole areas."""
        return self._stored if self._canvas and self._canvas.strokes else None

    def follow(self, place: Placement | None) -> None:
        """Show the session's view."""
        self._follow_classes()
        session, view = self._session, self._session.view
        if view is None or place is None:
            self._canvas = self._source = None
            self._allow(False)
            if view:
                self._layers.remove(ANNOTATIONS)
            return
        classes = self._classes
        if (
            self._canvas is None
            or self.layer is None
            or not self._fits(self.layer)
            or self._source is not view.canvas
            or place is not self._place
        ):
            self._fill(place, view.canvas, view.plane)
        assert self._canvas is not None
        if classes[: len(self._canvas.classes)] == self._canvas.classes or not self._stored.any():
            self._canvas = replace(self._canvas, classes=classes)
        colors = session.study.colors
        legend = {
            k: (n, _stroke_color(colors.get(n, "white")))
            for k, n in enumerate(self._canvas.classes, 1)
        }
        name_labels(self.layer, {**legend, EXCLUDED: (EXCLUDE, EXCLUDE_COLOR)})
        self._allow(self._layers.faces_planes and not (view.lock or session.is_loading))

    def choose(self, value: int) -> None:
        """Paint with the class of this number, from 1, or with ``EXCLUDED``."""
        if value == EXCLUDED or 1 <= value <= len(self._session.study.classes):
            self.value = value
            self.use("brush" if self.tool in ("erase", "move") else self.tool)

    def use(self, tool: str) -> None:
        self.tool = tool
        if self.layer is None or not self._fits(self.layer):
            self._changed()
        self.take_focus()
        self._changed()

    def take_focus(self) -> None:
        """Put the layer on top and in the user's hand."""
        if (layer := self.layer) is not None:
            self._layers.take_in_hand(layer)
            if self.value != EXCLUDED:
                self.value = min(self.value, len(self._session.study.classes))
            with self._layers.changing():
                layer.selected_label, layer.mode = self.value, TOOLS[self.tool]

    def paint_box(self, box: Box) -> None:
        """Label a box of the image, as one step of undo."""
        if self._canvas and (layer := self.layer) is not None and layer.editable:
            top, left, bottom, right = np.divide(box, np.tile(self._canvas.scale, 2))
            inside = np.zeros(self._stored.shape, bool)
            inside[int(np.ceil(top)) : int(bottom), int(np.ceil(left)) : int(right)] = True
            layer.data_setitem(np.nonzero(inside.reshape(layer.data.shape)), self.value)

    def hand_in(self) -> None:
        """Give the session what was painted since the last time, if anything."""
        view, layer = self._session.view, self.layer
        if view and self._canvas and layer is not None and self._source is view.canvas:
            self._hand_in(layer)

    def _fits(self, layer: Any) -> bool:
        """False once the user has given the layer other data, or a type too narrow for Exclude."""
        data = layer.data
        return bool(data.size == self._stored.size and np.can_cast(np.uint8, data.dtype))

    def _follow_classes(self) -> None:
        """Keep the chosen class where the removal of another changes its number."""
        chosen = self._classes[self.value - 1 : self.value]
        self._classes = tuple(tissue.name for tissue in self._session.study.classes)
        if chosen and chosen[0] in self._classes:
            self.value = self._classes.index(chosen[0]) + 1

    def _hand_in(self, layer: Any) -> None:
        assert self._canvas is not None
        if not self._fits(layer):
            self._changed()
            return
        labels = np.asarray(layer.data).reshape(self._stored.shape)
        if np.array_equal(labels, self._stored):
            return
        if self.tool == "fill" and np.mean((labels != 0) & (self._stored == 0)) > _LARGEST_FILL:
            layer.undo()
            self._session.tell("That would fill most of the image. Enclose the area first.")
            return
        stray = (labels > len(self._canvas.classes)) & (labels != EXCLUDED)
        if stray.any():
            labels[stray] = self._stored[stray]
            layer.refresh()
        self._attempt(self._save, replace(self._canvas, labels=labels.astype(np.uint8)))
        if stray.any():
            self._session.tell("That label number is no class. Pick a class in Annotate.")

    def _save(self, mask: Mask) -> None:
        self._session.join()
        before = self._source, self._stored
        self._source, self._stored = mask, mask.labels
        try:
            self._session.annotate(mask, is_canvas=True)
        except InputError:
            self._source, self._stored = before  # The strokes stay, and the next one tries again.
            raise

    def _fill(self, place: Placement, canvas: Mask, plane: int) -> None:
        old, self._place = self.layer, place
        self._source, self._canvas, self._stored = None, canvas, canvas.labels
        self._allow(False)  # This also empties napari's undo history, which was of another image.
        data, where = place.shaped(canvas.labels.copy()), place.over(canvas.scale, plane)
        is_resized = old is None or old.data.shape != data.shape
        discard_unfinished_polygon(old)
        if old is not None and old.contour:
            old.contour = 0
        layer = self._layers.put(ANNOTATIONS, "labels", data, where)
        if layer is not old:
            self._adopt(layer)
        if is_resized:
            layer.brush_size = max(2, min(canvas.labels.shape) // 50)
        # Filled, whole areas would hide the image and the map.
        is_outlined = not canvas.strokes and canvas.labels.size <= _LARGEST_OUTLINED
        if is_outlined:
            layer.contour = max(1, round(max(canvas.labels.shape) / 400))
        layer.opacity = 1 if canvas.strokes or is_outlined else 0.3
        self._source = canvas
        self.take_focus()

    def _allow(self, editable: bool) -> None:
        if (layer := self.layer) is not None and layer.editable != editable:
            with self._layers.changing():
                layer.editable = editable
                layer.mode = TOOLS[self.tool]

    def _adopt(self, layer: Any) -> None:
        for event in (layer.events.paint, layer.events.set_data):
            event.connect(self._touched)
        layer.events.selected_label.connect(self._label_changed)
        layer.events.mode.connect(self._mode_changed)
        layer.mouse_drag_callbacks.insert(0, self._dragged)
        keys = {str(number): partial(self.choose, number or EXCLUDED) for number in range(10)}
        bind_keys(layer, keys, _HELP)

    def _stroke_ended(self) -> None:
        if not self._is_pressed:
            self.hand_in()

    def _touched(self, _: Any) -> None:
        self._soon.start()

    def _dragged(self, layer: Any, event: Any) -> Iterator[None]:
        """A redraw in the middle of a stroke is not its end."""
        self._is_pressed = True
        # The space bar changes the tool, and may be pressed or let go during a drag.
        began_as_stroke = event.button == LEFT_BUTTON and self._is_brushing(layer)
        try:
            while event.type != "mouse_release":
                last = event.position
                yield
            if began_as_stroke and self._is_brushing(layer):
                _finish_stroke(layer, last, event.position)
        finally:
            self._is_pressed = False
            self._soon.start()

    def _is_brushing(self, layer: Any) -> bool:
        """napari's cursor is a circle for the brush and the eraser, unless they are resized."""
        return bool(layer.cursor == "circle" and self._layers.viewer.dims.ndisplay == 2)

    def _label_changed(self, event: Any) -> None:
        if not self._layers.is_changing and event.source.selected_label not in (0, self.value):
            self.value = event.source.selected_label
            self._changed()

    def _mode_changed(self, event: Any) -> None:
        """Follow napari's own buttons and keys."""
        mode = str(event.source.mode)
        if not self._layers.is_changing and TOOLS[self.tool] != mode:
            tools = {each: tool for tool, each in TOOLS.items()}
            self.tool = tools.get(mode, self.tool)
            self._changed()


def _finish_stroke(layer: Any, last: Any, released: Any) -> None:
    """Paint from the last move to the release. A busy window drops the moves between them."""
    start, end = layer.world_to_data(last), layer.world_to_data(released)
    label = layer.selected_label if layer.mode == TOOLS["brush"] else 0
    dabs = math.ceil(_DABS_PER_BRUSH * math.dist(start, end) / layer.brush_size)
    for point in np.linspace(start, end, dabs + 1)[1:]:  # napari has painted the start.
        layer.paint(point, label)


def _stroke_color(color: str) -> str:
    """White strokes are cream, or they would not show on the white around a specimen."""
    return "#ffe9b0" if QColor(color).lightness() > 240 else color
