"""What is measured, on the canvas: the closest margin, a drawn area, and the foci in 3-D."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.plugin import map_layers
from napari_ocm_lbp.plugin.layer_set import LayerSet
from napari_ocm_lbp.plugin.placement import Placement
from napari_ocm_lbp.reports.measurement_text import MARGIN_COLOR, margin_text
from napari_ocm_lbp.workbench.session import Session

if TYPE_CHECKING:
    from napari_ocm_lbp.mapping.volume_map import VolumeMap

MARGIN, MARGIN_RING, AREA = "Margin", "Margin ring", "Measured area"
SHAPES, SPECIMEN = "Foci in 3-D", "Specimen in 3-D"
_RING_SHARE = 0.06
"""Its diameter, over the image's longer side."""
_ON_TOP = "translucent_no_depth"


class MeasureLayers:
    """``follow`` redraws only what has changed."""

    def __init__(self, session: Session, layers: LayerSet) -> None:
        self._session, self._layers, self._viewer = session, layers, layers.viewer
        self.corners: Array | None = None
        """(y, x) of the area that the user has drawn on the image on show."""
        self.is_drawing = False
        """The next drag draws an area, and does not move the view."""
        self._stack: object = None
        self._margin: object = None
        self._hidden: list[Any] = []
        self._flat_camera: dict[str, Any] = {}
        self._text = ""

    def follow(self, place: Placement | None, is_shown: bool) -> Iterator[None]:
        """Yields after each layer that may be new."""
        session, view = self._session, self._session.view
        if (stack := view and view.picture.stack) is not self._stack:
            self._stack = stack
            self.clear_area()
        volume, found = session.results.volume_of(view), session.measured
        focus = found.closest_focus if found and is_shown else None
        wanted = focus, place, view and view.plane, self.is_in_3d
        if wanted == self._margin:
            return
        if not (found and focus and focus.margin_line and place and view):
            self._margin = wanted
            self._layers.empty(MARGIN, MARGIN_RING)
            self._write("")
            return
        ends = place.lifted(np.array(focus.margin_line)[:, 1:] - 0.5)
        if volume:
            ends[:, 0] = np.array(focus.margin_line)[:, 0]
            if not self.is_in_3d:
                # The part of the line that this slice holds; a dot if it runs straight down.
                ends[:, 0] = view.plane if _crosses(ends[:, 0], view.plane) else ends[0, 0].round()
        where = place.over((1, 1), None if volume else view.plane)
        style = {"edge_color": MARGIN_COLOR, "vector_style": "line", "opacity": 1}
        line = np.array([[ends[0], ends[1] - ends[0]]])
        layer = self._layers.put(MARGIN, "vectors", line, where, blending=_ON_TOP, **style)
        map_layers.fit_lines(layer, self._viewer.scene.camera.zoom)
        yield
        # A short line is hard to find without a ring around it.
        style = {"face_color": "transparent", "border_color": MARGIN_COLOR, "blending": _ON_TOP}
        ring = self._layers.put(MARGIN_RING, "points", ends.mean(axis=0)[None], where, **style)
        ring.editable, ring.size = False, _RING_SHARE * max(view.image.shape)
        self._write(f"Closest margin: {margin_text(focus, found.length_unit)}")
        self._margin = wanted

    def restore(self) -> None:
        self._margin = None

    def start_drawing(self) -> None:
        self.clear_area()
        self.is_drawing, self._viewer.scene.camera.mouse_pan = True, False

    def clear_area(self) -> None:
        self._stop_drawing()
        self.corners = None
        self._layers.empty(AREA)

    def draw(self, place: Placement, plane: int, event: Any) -> Iterator[None]:
        """Follow one drag of the mouse, as a napari callback does."""
        corners = [place.to_pixel(event.position)]
        while event.type != "mouse_release":
            yield
            # The release counts too, as a busy window drops the last moves.
            if np.array_equal(corner := place.to_pixel(event.position), corners[-1]):
                continue
            corners.append(corner)
            ring = np.clip(corners, 0, [place.shape[axis] for axis in place.yx])
            edges = np.stack([ring, np.roll(ring, -1, axis=0) - ring], axis=1)
            map_layers.show_lines(self._layers, AREA, place, edges, plane, map_layers.GUIDE_COLOR)
        self._stop_drawing()
        self.corners = np.array(corners) if len(corners) > 2 else None

    @property
    def is_in_3d(self) -> bool:
        return bool(self._viewer.dims.ndisplay == 3)

    @property
    def holds_canvas(self) -> bool:
        """Whether the foci's shapes are on show. They go with their volume or the 3-D view."""
        if not (self.is_in_3d and self._session.results.volume_of(self._session.view)):
            self.leave_3d()
        return bool(self._layers.present(SHAPES))

    def enter_3d(self, place: Placement, volume: VolumeMap) -> None:
        """Show the foci's shapes inside the specimen's, in the place of the flat layers."""
        camera = self._viewer.scene.camera
        self._flat_camera = {"center": camera.center, "zoom": camera.zoom}
        with self._layers.changing():
            kept = self._layers.present(MARGIN, MARGIN_RING)
            self._hidden = [
                each for each in self._viewer.layers if each.visible and each not in kept
            ]
            for layer in self._hidden:
                layer.visible = False
            where = place.over(volume.cell_size, volume.planes[0])
            is_tissue = np.stack(list(volume.each_slice("is_tissue"))).astype(np.uint8)
            faint = {"rendering": "average", "opacity": 0.6, "blending": "additive"}
            self._layers.put(SPECIMEN, "image", is_tissue, where, contrast_limits=(0, 1), **faint)
            shapes = np.minimum(volume.foci, 255).astype(np.uint8)
            layer = self._layers.put(SHAPES, "labels", shapes, where, opacity=1)
            layer.editable, layer.iso_gradient_mode = False, "smooth"
            names = {k: (f"focus {k}", map_layers.FOCI_COLOR) for k in range(1, shapes.max() + 1)}
            if names:
                map_layers.name_labels(layer, names)
            self._viewer.dims.ndisplay = 3
            camera.angles = (-20, 25, 10)
            self._viewer.fit_to_view(margin=0.2)

    def leave_3d(self) -> None:
        """Undo ``enter_3d``, also after the user has left by napari's own button."""
        if not self._layers.present(SHAPES, SPECIMEN):
            return
        with self._layers.changing():
            self._layers.remove(SHAPES, SPECIMEN)
            self._viewer.dims.ndisplay = 2
            for layer in self._hidden:
                layer.visible = True
            self._hidden = []
            self._viewer.scene.camera.update(self._flat_camera)

    def _write(self, text: str) -> None:
        """In a box in the canvas's corner, as no color is legible on every map."""
        if text != self._text:
            self._text = text
            style = {"position": "top_left", "font_size": 13, "visible": bool(text)}
            self._viewer.canvas.overlays.text.update({"text": text, **style})

    def _stop_drawing(self) -> None:
        if self.is_drawing:
            self.is_drawing, self._viewer.scene.camera.mouse_pan = False, True


def _crosses(depths: Array, plane: int) -> bool:
    return bool(depths.min() - 0.5 <= plane <= depths.max() + 0.5)
