"""The Shapes layer of an NBI frame: its tools and keys, and handing its edits to the session."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Qt, Signal  # type: ignore[attr-defined]

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import EXCLUDE, Region
from napari_ocm_lbp.plugin.layer_set import LayerSet, bind_keys
from napari_ocm_lbp.plugin.placement import Placement
from napari_ocm_lbp.plugin.shapes_warm_up import rehearse_shapes
from napari_ocm_lbp.workbench.frame_text import captions
from napari_ocm_lbp.workbench.marking import CONFIDENCES
from napari_ocm_lbp.workbench.outlines import Outline, outlines_of, redrawn
from napari_ocm_lbp.workbench.session import Session

REGIONS = "Regions"
TOOLS = {
    "freehand": "add_polygon_lasso",
    "rectangle": "add_rectangle",
    "ellipse": "add_ellipse",
    "polygon": "add_polygon",
    "select": "select",
    "corners": "direct",
    "move": "pan_zoom",
}
"""Each tool's mode in napari."""
_HELP = "1 to 9: class. 0: Exclude. H, M, L: confidence. N, B: next, back. Space: move."
_UNCLASSIFIED, _EXCLUDED = "white", "#9aa0a6"
LEFT_BUTTON = 1
CLICK_PIXELS = 4
"""A press and a release that are nearer than this on screen are a click, and no drag."""


class RegionLayer(QObject):
    """Keeps the layer and the frame's regions equal, whichever of them changes."""

    _is_compiled = False
    _edited = Signal()

    def __init__(self, session: Session, layers: LayerSet, attempt: Callable[..., None]) -> None:
        super().__init__()
        self._session, self._marking = session, session.marking
        self._layers, self._attempt = layers, attempt
        self.tool = "freehand"
        self._image: object = None
        self._place: Placement | None = None
        self._regions: tuple[Region, ...] | None = None
        self._outlines: list[Outline] = []
        self._style: object = None
        self._is_pressed = self._is_creating = False
        self._stray_click: Any = None
        self._is_due = False
        # After napari's own handlers but, unlike a timer, before the canvas is drawn.
        self._edited.connect(self._edit_ended, Qt.ConnectionType.QueuedConnection)
        session.leaving.connect(self.hand_in)

    @property
    def layer(self) -> Any:
        return self._layers.get(REGIONS)

    def follow(self, place: Placement | None) -> None:
        """Show the session's view. Without a ``place``, it has no regions."""
        view, regions = self._session.view, self._marking.marks.regions
        if view is None or place is None:
            self._regions = None
            self._layers.remove(REGIONS)
            return
        if not RegionLayer._is_compiled:
            self._compile()
            return
        if place is not self._place or self.layer is None:
            self._put(place)
        if view.image is not self._image or regions != self._regions:
            self._fill(regions)
            self._image = view.image
        if self.layer.editable != (is_open := self._layers.faces_planes and not view.lock):
            self.layer.editable = is_open
            self.take_focus()
        self.restyle()

    def use(self, tool: str) -> None:
        self.tool = tool
        self.take_focus()

    def take_focus(self) -> None:
        if (layer := self.layer) is not None:
            with self._layers.changing():
                self._layers.take_in_hand(layer)
                layer.mode = TOOLS[self.tool]

    def choose(self, number: int) -> None:
        """Give the targets the class of this number, from 1; 0 is Exclude."""
        names = [EXCLUDE, *(tissue.name for tissue in self._session.study.classes)]
        if number < len(names):
            self.apply(self._marking.set_class, names[number])

    def apply(self, edit: Callable[..., None], *arguments: object) -> None:
        """Make an edit of ``Marking``, once what was drawn is handed in."""
        if self._session.is_loading:
            raise InputError("The frame is still opening, so nothing was changed. Try again.")
        self.hand_in()
        edit(*arguments)

    def select(self, index: int) -> None:
        self.hand_in()
        if (layer := self.layer) is not None:
            own = {at for at, outline in enumerate(self._outlines) if outline.region == index}
            with self._layers.changing():
                layer.selected_data = own if self.tool in ("select", "corners") else set()
        self._marking.select([index])

    def hand_in(self) -> None:
        """Give the session what was drawn since the last time. A polygon under way is closed."""
        layer, view = self.layer, self._session.view
        if layer is None or view is None or view.image is not self._image or self._regions is None:
            return
        self._finish_drawing(layer)
        shapes = zip(layer.data, layer.shape_type, strict=True)
        now = [Outline(np.array(corners), kind == "ellipse") for corners, kind in shapes]
        regions, outlines = redrawn(self._regions, self._outlines, now, self._marking.marks.label)
        # The layer keeps its ellipses and its selection, unless a shape of it was dropped.
        is_intact = len(outlines) == len(now) and not _has_stale_colors(layer)
        self._regions, self._outlines = regions if is_intact else None, outlines
        if regions != self._marking.marks.regions or self._regions is None:
            self._style = None
            self._attempt(self._marking.set_regions, regions)

    def restyle(self) -> None:
        """Color by class, thicken the targets, and write the grades on the regions."""
        layer = self.layer
        if layer is None or self._regions is None or self._is_creating or self._is_pressed:
            return
        if layer.nshapes != len(self._outlines) or self._regions != self._marking.marks.regions:
            return
        colors, texts = self._session.study.colors, dict(enumerate(captions(self._session)))
        pixel = 2 ** round(np.log2(1 / self._layers.viewer.scene.camera.zoom / layer.scale[-1]))
        style = [
            (
                _EXCLUDED if region.is_excluded else colors.get(region.label or "", _UNCLASSIFIED),
                pixel * (4 if outline.region in self._marking.targets else 2),
                texts.pop(outline.region, ""),
            )
            for outline in self._outlines
            for region in [self._regions[outline.region]]
        ]
        if style != self._style:
            self._style = style
            edges, widths, strings = zip(*style, strict=True) if style else ((), (), ())
            with self._layers.changing():
                if not layer.selected_data:
                    layer.current_edge_width, layer.current_edge_color = 2 * pixel, _UNCLASSIFIED
                if style:
                    layer.edge_width, layer.edge_color = [*widths], [*edges]
                layer.text.string = {"array": [*strings], "default": ""}

    def _finish_drawing(self, layer: Any) -> None:
        """napari closes the shape under way when the mode changes, or drops a mere dot."""
        if self._is_creating:
            with self._layers.changing():
                layer.mode, layer.mode = "pan_zoom", layer.mode
            self._is_creating = False

    def _compile(self) -> None:
        def work() -> None:
            try:
                rehearse_shapes()
            finally:  # A failure is reported once, and not tried for ever.
                RegionLayer._is_compiled = True

        if not self._session.jobs.is_busy("shapes"):
            label = "Preparing the drawing tools"
            self._session.jobs.submit("shapes", label, work, lambda _: None, cancellable=False)

    def _put(self, place: Placement) -> None:
        """One layer serves every frame: it has no time axis."""
        self._place, old = place, self.layer
        text = {"color": "yellow", "size": 11, "anchor": "upper_left"}
        style = {"ndim": 2, "face_color": "transparent", "opacity": 1, "text": text}
        self._is_creating = False
        layer = self._layers.put(REGIONS, "shapes", [], place.flat(), **style)
        self._regions = None
        if layer is not old:
            self._adopt(layer)
        self.take_focus()

    def _fill(self, regions: tuple[Region, ...]) -> None:
        self._regions, self._outlines, self._style = regions, outlines_of(regions), None
        if _has_stale_colors(self.layer):
            self.layer.data = []
        if self._outlines or self.layer.nshapes:
            self.layer.data = [(each.corners, "polygon") for each in self._outlines]
        self._is_creating = False

    def _adopt(self, layer: Any) -> None:
        layer.events.data.connect(self._touched)
        layer.events.features.connect(self._touched)  # All that a paste announces.
        layer.events.mode.connect(self._mode_changed)
        layer.selected_data.events.items_changed.connect(self._selected)
        layer.mouse_drag_callbacks.insert(0, self._dragged)
        marking, step = self._marking, self._session.step
        keys: dict[str, Callable[[], None]] = {
            **{str(number): partial(self.choose, number) for number in range(10)},
            **{
                word[0].upper(): partial(self.apply, marking.set_confidence, value)
                for word, value in CONFIDENCES.items()
            },
            **dict.fromkeys(("N", "PageDown"), partial(step, 1)),
            **dict.fromkeys(("B", "PageUp"), partial(step, -1)),
            **dict.fromkeys(("Delete", "Backspace"), self.delete),
            "F": partial(self.use, "freehand"),
            "Control-Z": partial(self.apply, marking.undo),
            "Control-Shift-Z": partial(self.apply, marking.redo),
        }
        bind_keys(layer, {key: partial(self._attempt, do) for key, do in keys.items()}, _HELP)

    def delete(self) -> None:
        """The selected outlines, which may be a hole or one part; else the targets."""
        if (layer := self.layer) is not None and layer.editable and layer.selected_data:
            layer.remove_selected()
        else:
            self.apply(self._marking.delete)

    def _touched(self, event: Any) -> None:
        if not self._layers.is_changing:
            if event.type == "data":
                self._is_creating = event.action == "adding"
            self._soon()

    def _selected(self, *_: Any) -> None:
        if not self._layers.is_changing:
            self._soon()

    def _soon(self) -> None:
        if not self._is_due:
            self._is_due = True
            self._edited.emit()

    def _edit_ended(self) -> None:
        self._is_due = False
        if self._is_pressed or (layer := self.layer) is None:
            return
        if self.tool == "freehand":
            # After a click, napari would draw on, and end the shape as the next drag begins.
            self._finish_drawing(layer)
        if self._is_creating:
            return
        click, self._stray_click = self._stray_click, None
        if click is not None and layer.nshapes == len(self._outlines) + 1:
            with self._layers.changing():
                layer.remove([layer.nshapes - 1])
            self._style = None
        self.hand_in()
        picked = layer.selected_data if click is None else [layer.get_value(click, world=True)[0]]
        if known := [self._outlines[at].region for at in picked if at in range(layer.nshapes)]:
            self._marking.select(known)
        self._attempt(self.restyle)

    def _dragged(self, layer: Any, event: Any) -> Iterator[None]:
        """With a tool that is dragged, a mere click picks a region and leaves no speck."""
        start, self._is_pressed = np.array(event.pos), True
        try:
            yield
            while event.type == "mouse_move":
                yield
        finally:
            is_click = np.abs(np.array(event.pos) - start).max() < CLICK_PIXELS
            is_stray = is_click and self.tool in ("freehand", "rectangle", "ellipse")
            self._is_pressed, self._stray_click = False, event.position if is_stray else None
            self._soon()

    def _mode_changed(self, event: Any) -> None:
        """Follow napari's own buttons and keys."""
        if not self._layers.is_changing:
            tools = {mode: tool for tool, mode in TOOLS.items()}
            self.tool = tools.get(str(event.source.mode), "corners")
            self._soon()


def _has_stale_colors(layer: Any) -> bool:
    """napari keeps the colors of a shape that was given up, and then fills all others white."""
    return bool(len(layer.face_color) != layer.nshapes)
