"""A viewer's one session, which the dock, the single widgets and scripts all share."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from qtpy.QtCore import QCoreApplication, QObject, Qt, QTimer, Signal  # type: ignore[attr-defined]

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.ome_tiff import read_map
from napari_ocm_lbp.plugin.brush import Brush
from napari_ocm_lbp.plugin.layer_set import SAMPLE, SOURCE, LayerSet, unwrapped
from napari_ocm_lbp.plugin.map_layers import exported_map_layers
from napari_ocm_lbp.plugin.napari_internals import guard_layer_removal, slice_in_background
from napari_ocm_lbp.plugin.placement import Placement, from_layer
from napari_ocm_lbp.plugin.region_layer import CLICK_PIXELS, LEFT_BUTTON, RegionLayer
from napari_ocm_lbp.plugin.scene import Scene
from napari_ocm_lbp.progress import reporting_to
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.workbench.cells import Box, Cell, cell_at, window_of
from napari_ocm_lbp.workbench.map_text import cell_text
from napari_ocm_lbp.workbench.session import Session

_benches: "WeakValueDictionary[int, Bench]" = WeakValueDictionary()


def bench_of(viewer: Any) -> "Bench":
    viewer = unwrapped(viewer)
    return _benches.get(id(viewer)) or _benches.setdefault(id(viewer), Bench(viewer))


def session_of(viewer: Any) -> Session:
    """The viewer's session, which the dock shows. What a script does with it appears at once."""
    return bench_of(viewer).session


class Bench(QObject):
    """Joins a session to a viewer. It outlives the widgets, so strokes are saved without them."""

    changed = Signal()
    hovered = Signal(str)
    revealed = Signal(object)
    """A widget has news that should be scrolled to."""
    opened = Signal()
    wants_painting = Signal()
    """The user has asked for a place to paint on."""
    _woken = Signal()

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer, self.session, self.layers = viewer, Session(), LayerSet(viewer)
        self.brush = Brush(self.session, self.layers, self.attempt, self.restore)
        self.regions = RegionLayer(self.session, self.layers, self.attempt)
        self.scene = Scene(self.session, self.layers, self.brush, self.regions)
        self._tools = {editor: editor.tool for editor in (self.brush, self.regions)}
        self.cell: Cell | None = None
        """The cell that was clicked last."""
        self.shows_block = False
        self._is_drawing = self._is_dirty = self._is_delivering = self._is_removing = False
        self._destination: tuple[int | None, int | None, Box] | None = None
        self._block: Box | None = None
        self._pointer: tuple[float, float] | None = None
        self._woken.connect(self._deliver_soon, Qt.ConnectionType.QueuedConnection)
        self.session.jobs.wake = self._wake
        self.session.changed.connect(self.redraw)
        self.session.opened.connect(self._opened)
        self.session.jobs.failed.connect(_log)
        guard_layer_removal(viewer)
        slice_in_background(viewer, self.scene.is_video)
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self._quit)
        # These lists hold us strongly, so we live as long as the viewer does.
        viewer.mouse_move_callbacks.append(self._moved)
        viewer.mouse_drag_callbacks.append(self._pressed)
        viewer.layers.events.removing.connect(self._removing)
        viewer.layers.events.removed.connect(self._removed)
        viewer.layers.events.inserted.connect(self._layers_changed)
        viewer.layers.selection.events.active.connect(self._layers_changed)
        viewer.dims.events.order.connect(self._turned)
        viewer.dims.events.ndisplay.connect(self._turned)
        viewer.dims.events.point.connect(self._sliced)
        viewer.scene.camera.events.zoom.connect(self._zoomed)

    def attempt(self, action: Callable[..., object], *arguments: Any, **options: Any) -> None:
        """Do what a click asks, and show a mistake as a message."""
        self.session.drop_error()
        try:
            with reporting_to(self):
                action(*arguments, **options)
        except InputError as error:
            self.session.jobs.fail(error)
        self.redraw()

    def advance(self, label: str, done: int, total: int) -> None:
        """Work on this thread is too short to show."""

    def tell(self, message: str) -> None:
        self.session.tell(message)

    def redraw(self) -> None:
        self._is_dirty = True
        if self._is_drawing:
            return
        self._is_drawing = True
        try:
            while self._is_dirty:
                self._is_dirty = False
                self._draw()
                self._arrive()
                self._tell_hovered()
                self.changed.emit()
        finally:
            self._is_drawing = False

    def restore(self) -> None:
        self.scene.restore()
        self.redraw()

    def use_layer(self, layer: Any) -> None:
        """Work on an Image layer that is already open."""
        layer = unwrapped(layer)
        image, (kind, annotations) = from_layer(layer), layer.metadata.pop(SAMPLE, (None, None))
        if kind and not self.session.study.rows:
            self.session.document.configure(kind=kind)
        elif kind:
            annotations = None
        plane = Placement.of(layer).plane_at(self.viewer.dims.point)
        file = layer.source.path and Row(layer.source.path, **layer.metadata.get(SOURCE, {}))
        self.session.use_pixels(image, file, layer, plane, annotations)

    def lay_maps(self, paths: list[str]) -> list[str]:
        """Lay the exported maps among these files over their image, and return the others."""

        others = []
        for path in paths:
            if path.lower().endswith(".ome.tif") and (stored := read_map(Path(path))):
                for data, options, kind in exported_map_layers(Path(path), stored, self.viewer):
                    getattr(self.viewer, f"add_{kind}")(data, **options)
            else:
                others.append(path)
        return others

    def use_tool(self, tool: str) -> None:
        self.scene.histology.is_aligning = False
        if not self.shows_block:
            self.scene.show_block(None)
        view = self.session.view
        (self.regions if view and view.takes_regions else self.brush).use(tool)

    def offer_tools(self, offered: bool) -> None:
        """Away from Annotate the pointer only moves the view, so that no click is a stroke."""
        self.session.leaving.emit()
        for editor in (self.brush, self.regions):
            if editor.tool != "move":
                self._tools[editor] = editor.tool
            editor.tool = self._tools[editor] if offered else "move"
            editor.take_focus()

    def go_to(self, index: int, box: Box) -> None:
        """Show a row of the study, at a box."""
        self._destination = index, None, box
        if not (self.session.view and self.session.view.index == index):
            self.session.show(index)

    def go_to_box(self, box: Box, plane: int | None) -> None:
        """Show a place in the image on show, on another of its slices if one is given."""
        self.scene.measures.leave_3d()
        self._destination = None, plane, box
        if plane is not None:
            self.session.show_plane(plane)

    def pick(self, cell: Cell, go: bool = False) -> None:
        """Outline a cell's block, and show its histograms."""
        if tissue := self.session.shown_tissue:
            self.cell = cell
            (self.scene.go_to if go else self.scene.show_block)(window_of(tissue, cell))

    def block_at(self, y: float, x: float) -> Box | None:
        """The window of the cell under a pixel, whether or not there is a map yet."""
        view, samples = self.session.view, self.session.learner.samples
        if view is None or not (0 <= y < view.image.shape[0] and 0 <= x < view.image.shape[1]):
            return None
        extraction = samples and samples.extraction
        extraction = extraction or self.session.study.settings.extraction([view.image.shape])
        # A frame may be counted at another size than its own.
        reading, shape = self.session.frames.reading, view.image.shape
        windows = extraction.windows(reading.plane.prepared.image.shape if reading else shape)
        zoom = np.divide(shape, windows.image_shape)
        row, column = (np.divide((y, x), zoom) // windows.stride).astype(int)
        cell = np.array([row * windows.shape[1] + column])
        top, left, bottom, right = (windows.boxes(cell)[0] * np.tile(zoom, 2)).tolist()
        return top, left, bottom, right

    def show_block(self, shown: bool) -> None:
        """Outline the block in the middle of the canvas, and then under the pointer."""
        self.shows_block = shown
        self.scene.show_block(self.block_at(*self.scene.center()) if shown else None)

    def _quit(self) -> None:
        self.session.leaving.emit()
        self.session.jobs.wake = lambda: None
        self.session.jobs.cancel()

    def _opened(self) -> None:
        """Qt's signal, unlike the session's, lets go of a widget that is closed."""
        self.opened.emit()

    def _wake(self) -> None:
        self._woken.emit()

    def _deliver_soon(self) -> None:
        """By a timer, because a chain of queued signals would keep all timers waiting."""
        QTimer.singleShot(1, self._deliver)

    def _deliver(self) -> None:
        self._is_delivering = True
        try:
            self.session.jobs.deliver()
        finally:
            self._is_delivering = False

    def _draw(self) -> None:
        """What arrives from the background is drawn in steps, with the window alive between."""
        jobs = self.session.jobs
        if not self._is_delivering:
            self.scene.follow()
        elif not jobs.is_busy("draw") and not self.scene.follow(in_steps=True):
            # An empty job, whose end redraws. So ``wait`` also waits for the last step.
            jobs.submit("draw", "Drawing", lambda: None, lambda _: None)

    def _arrive(self) -> None:
        view = self.session.view
        if self._destination and not self.session.is_loading:
            (index, plane, box), self._destination = self._destination, None
            if view and index in (None, view.index) and plane in (None, view.plane):
                self.scene.go_to(box)
        if self.session.is_loading:
            self._pointer = None
        if self.session.shown_tissue is None or (
            self.cell and np.greater_equal(self.cell, self.session.shown_tissue.labels.shape).any()
        ):
            self.cell = None

    def _moved(self, _: Any, event: Any) -> None:
        if self.scene.place is None:
            return
        pixel = self._pointer = self.scene.place.to_pixel(event.position)
        self._tell_hovered()
        follows = self.shows_block or self.brush.tool == "block"
        if (
            follows
            and not event.is_dragging
            and (box := self.block_at(*pixel)) not in (None, self._block)
        ):
            self._block = box
            self.scene.show_block(box)

    def _tell_hovered(self) -> None:
        tissue = self.session.shown_tissue
        pointer = None if self.scene.measures.is_in_3d else self._pointer
        cell = cell_at(tissue, *pointer) if tissue and pointer else None
        self.hovered.emit(cell_text(tissue, cell) if tissue and cell else "")

    def _pressed(self, _: Any, event: Any) -> Iterator[None]:
        place, view = self.scene.place, self.session.view
        if self.scene.measures.is_drawing and place and view:
            yield from self.scene.measures.draw(place, view.plane, event)
            self.redraw()
            return
        start, position, button = np.array(event.pos), event.position, event.button
        yield
        while event.type == "mouse_move":
            yield
        if button == LEFT_BUTTON and np.abs(np.array(event.pos) - start).max() < CLICK_PIXELS:
            self.attempt(self._clicked, position)

    def _clicked(self, world: Any) -> None:
        place, tissue = self.scene.place, self.session.shown_tissue
        active = self.viewer.layers.selection.active
        if place is None or (active is not None and str(active.mode) != "pan_zoom"):
            return
        pixel = place.to_pixel(world)
        if self.scene.histology.is_aligning:
            self.scene.histology.click(place, world)
        elif self.brush.tool == "block" and active is self.brush.layer:
            if box := self.block_at(*pixel):
                self.brush.paint_box(box)
        elif tissue and (cell := cell_at(tissue, *pixel)):
            self.pick(cell)

    def _sliced(self, _: Any) -> None:
        view, place = self.session.view, self.scene.place
        if view and place and self._is_users_move and view.picture.stack.plane_count > 1:
            plane = place.plane_at(self.viewer.dims.point)
            if plane != view.plane or self.session.jobs.is_busy("view"):
                self.attempt(self.session.show_plane, plane)

    @property
    def _is_users_move(self) -> bool:
        """Removing a layer changes the axes too. To add one at that moment corrupts Qt's list."""
        return not (self.layers.is_changing or self._is_removing)

    def _turned(self, _: Any) -> None:
        if self._is_users_move:
            self.redraw()

    def _zoomed(self, _: Any) -> None:
        self.scene.fit_lines()

    def _removing(self, event: Any) -> None:
        is_drawn_on = self.viewer.layers[event.index] in (self.brush.layer, self.regions.layer)
        if is_drawn_on and not self.layers.is_changing:
            self.session.leaving.emit()
        self._is_removing = True

    def _removed(self, event: Any) -> None:
        self._is_removing = False
        self.scene.has_lost_layers |= not self.layers.is_changing
        if not self.layers.is_changing and not len(self.viewer.layers) and self.session.view:
            self.session.close_view()
        self._layers_changed(event)

    def _layers_changed(self, _: Any) -> None:
        if not self.layers.is_changing:
            self.changed.emit()


def _log(error: Exception) -> None:
    if not isinstance(error, InputError):
        logging.getLogger("napari_ocm_lbp").error("Background work failed", exc_info=error)
