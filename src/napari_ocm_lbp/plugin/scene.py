"""Draws the session in the viewer."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from napari_ocm_lbp.plugin import map_layers
from napari_ocm_lbp.plugin.brush import ANNOTATIONS, Brush
from napari_ocm_lbp.plugin.histology_layers import HISTOLOGY_MARKS, SPECIMEN_MARKS, HistologyLayers
from napari_ocm_lbp.plugin.layer_set import LayerSet, spacing_options
from napari_ocm_lbp.plugin.map_layers import (
    FOCI,
    GUIDE_COLOR,
    HEAT,
    TISSUE,
    UNCERTAINTY,
    UNFAMILIAR,
)
from napari_ocm_lbp.plugin.measure_layers import AREA, MARGIN, MARGIN_RING, MeasureLayers
from napari_ocm_lbp.plugin.placement import Placement
from napari_ocm_lbp.plugin.region_layer import REGIONS, RegionLayer
from napari_ocm_lbp.workbench.cells import Box, outline
from napari_ocm_lbp.workbench.frame_reading import GLARE, SURROUND
from napari_ocm_lbp.workbench.session import Session
from napari_ocm_lbp.workbench.view import Picture, View

IMAGE, BLOCK, LEFT_OUT = "Image", "Block", "Left out"
_LEFT_OUT_LEGEND = {SURROUND: ("surround", "#3d6bb3"), GLARE: ("glare", "#00e5ff")}
OVERLAYS = (TISSUE, HEAT, UNCERTAINTY)


class Scene:
    """``follow`` may be called at any time, and redraws only what has changed."""

    def __init__(
        self, session: Session, layers: LayerSet, brush: Brush, regions: RegionLayer
    ) -> None:
        self._session, self._layers, self._brush = session, layers, brush
        self._viewer, self._regions = layers.viewer, regions
        self.histology = HistologyLayers(session, layers)
        self.measures = MeasureLayers(session, layers)
        self.place: Placement | None = None
        self.overlay: str | None = TISSUE
        self.tissue_style = map_layers.TissueStyle()
        self.shows_left_out = True
        self.has_lost_layers = False
        """Whether the user has deleted any since ``restore``."""
        self._mode: tuple[str, bool] | None = "ocm", False
        self._left_out: object = None
        self._picture: Picture | None = None
        self._view: View | None = None
        self._layer: Any = None
        self._plane: int | None = None
        self._maps: object = None
        self._undrawn: Iterator[None] = iter(())
        self._foci: object = None
        session.opened.connect(self._forget_overlay)

    def follow(self, in_steps: bool = False) -> bool:
        """Draw what has changed, and return whether all is drawn.

        ``in_steps`` stops once layers have come or gone. napari takes a tenth of a second for
        each, so a window that got them all at once would stand still.
        """
        before, is_done = set(self._viewer.layers), True
        with self._layers.changing():
            for _ in self._steps():
                if in_steps and set(self._viewer.layers) != before:
                    is_done = False
                    break
            if set(self._viewer.layers) - before:
                self._restack()
        return is_done

    def _steps(self) -> Iterator[None]:
        view = self._session.view
        if self.measures.holds_canvas:
            yield from self.measures.follow(self.place, is_shown=True)
            return
        if view or not self._session.is_loading:
            yield from self._follow_picture(view)
            self._regions.follow(self.place if view and view.takes_regions else None)
            yield
            self._follow_brush()
            yield
            yield from self._follow_maps(view)
            self._follow_left_out(view)
            yield
            yield from self.measures.follow(self.place, self.overlay is not None)
        else:
            self._follow_brush()
        self.histology.follow(self.place)

    def show_overlay(self, role: str | None) -> None:
        """Show one of ``OVERLAYS`` and hide the others, or hide all."""
        self.overlay, self._maps = role, None
        for each in OVERLAYS:
            if (layer := self._layers.get(each)) is not None:
                layer.visible = each == role
        for layer in self._layers.present(UNFAMILIAR, FOCI):
            layer.visible = role is not None

    def style_tissue(self, **changes: Any) -> None:
        """Change fields of ``tissue_style``, and show that layer."""
        self.tissue_style = replace(self.tissue_style, **changes)
        if self.overlay != TISSUE:
            self.show_overlay(TISSUE)
        for layer in self._layers.present(TISSUE, UNFAMILIAR):
            self.tissue_style.apply(layer)

    def show_left_out(self, shown: bool) -> None:
        self.shows_left_out = shown
        if (layer := self._layers.get(LEFT_OUT)) is not None:
            layer.visible = shown

    def show_map(self, shown: bool) -> None:
        """Of an NBI frame, the heat map: class colors would hide the pits that are graded."""
        model = self._session.model
        self.show_overlay((HEAT if not model or model.has_verdict else TISSUE) if shown else None)

    def is_video(self, layer: Any) -> bool:
        is_ours = layer is self._layer and self._picture is not None
        return bool(is_ours and self._picture and self._picture.stack.frame_rate)

    def show_block(self, box: Box | None) -> None:
        view, is_new = self._session.view, self._layers.get(BLOCK) is None
        if box is None or not (view and self.place):
            self._layers.empty(BLOCK)
            return
        edges = outline(np.ones((1, 1), bool)) * np.subtract(box[2:], box[:2])
        edges[:, 0] += box[:2]
        map_layers.show_lines(self._layers, BLOCK, self.place, edges, view.plane, GUIDE_COLOR)
        if is_new:
            self._restack()

    def go_to(self, box: Box) -> None:
        """Center the view on a box, with room around it, and outline it."""
        if self.place and (view := self._session.view):
            corners = np.array([self.place.to_world(*xy, view.plane) for xy in (box[:2], box[2:])])
            self._viewer.fit_to_view(layers=[self._layer])
            camera, side = self._viewer.scene.camera, np.linalg.norm(corners[1] - corners[0])
            camera.center = tuple(corners.mean(axis=0)[self.place.yx])
            camera.zoom = max(camera.zoom, min(self._viewer.canvas.size) / (3 * side))
            self.show_block(box)

    def center(self) -> tuple[float, float]:
        """The image's pixel that is nearest to the middle of the canvas."""
        if not (self.place and (view := self._session.view)):
            return 0, 0
        world = self.place.to_world(0, 0, view.plane)
        world[self.place.yx] = self._viewer.scene.camera.center[-2:]
        y, x = np.clip(self.place.to_pixel(world), 0, np.array(view.image.shape) - 1)
        return y, x

    def fit_lines(self) -> None:
        self._regions.restyle()
        for layer in self._layers.present(
            FOCI, MARGIN, AREA, BLOCK, HISTOLOGY_MARKS, SPECIMEN_MARKS
        ):
            map_layers.fit_lines(layer, self._viewer.scene.camera.zoom)

    def restore(self) -> None:
        """Draw again whatever the user has deleted."""
        if self.has_lost_layers:
            self._maps = self._foci = self._left_out = None
            self.measures.restore()
        self.has_lost_layers = False
        if self._layer not in self._viewer.layers:
            self._picture = None

    def _restack(self) -> None:
        """Lines lie over areas, and the annotation over all."""
        lines = (MARGIN, MARGIN_RING, AREA, BLOCK, SPECIMEN_MARKS)
        ours = self._layers.present(*map_layers.MAP_ROLES, LEFT_OUT, *lines, ANNOTATIONS, REGIONS)
        for depth, layer in enumerate(reversed(ours), 1):
            self._layers.move(layer, len(self._viewer.layers) - depth)
        self._brush.take_focus()
        self._regions.take_focus()
        self.histology.arrange()

    def _moved(self, event: Any) -> None:
        """The user has scaled, shifted or turned the image."""
        if event.source is self._layer and self.place and not self._layers.is_changing:
            self._session.leaving.emit()
            old, self.place = self.place, Placement.of(self._layer)
            self._maps = self._foci = self._left_out = None
            self._layers.empty(BLOCK)
            self.follow()
            if not np.allclose(old.spacing_um or 0, self.place.spacing_um or 0):
                self._let_go("pixel size", event)

    def _let_go(self, what: str, event: Any) -> None:
        """The user's own layer is no longer the image that the map and the strokes are of."""
        if self._picture and event.source is self._picture.layer:
            self._session.leaving.emit()
            self._session.close_view()
            self._session.tell(
                f"The {what} of {event.source.name} changed, so its map is closed. The study "
                "keeps it as it was. Press Use the open layer to go on with it as it is now."
            )

    def _refilled(self, event: Any) -> None:
        self._let_go("data", event)

    def _follow_picture(self, view: View | None) -> Iterator[None]:
        if view is not self._view:
            self._view = view
            if self._layer not in self._viewer.layers:
                self._picture = None
        picture, old = view.picture if view else None, self._picture
        if picture is not old or (picture is None and self.place):
            if old and old.layer is not None and picture and picture.layer is not old.layer:
                old.layer.visible = False
            if self.place and not (picture and self._can_keep_layers(self.place, picture)):
                self._layers.remove()
                self.place = self._picture = self._layer = None
                self._maps = self._foci = self._left_out = None
                yield
            self._picture, self._plane = picture, None
            if picture:
                self._show_picture(picture)
        if view and self.place and view.plane != self._plane:
            self._plane = view.plane
            self._layers.empty(BLOCK)
            if self.place.plane_at(self._viewer.dims.point) != view.plane:
                axes = np.arange(self.place.yx[0])
                point = self.place.to_world(0, 0, view.plane)[axes]
                self._viewer.dims.set_point(
                    axes + self._viewer.dims.ndim - len(self.place.shape), point
                )
        yield

    def _spacing(self, picture: Picture) -> tuple[float, float] | None:
        """napari can show lengths only if every layer has them."""
        have_lengths = all(map(Placement.has_lengths, self._layers.others))
        return picture.stack.spacing_um if have_lengths else None

    def _can_keep_layers(self, place: Placement, picture: Picture) -> bool:
        """A layer's axes and units cannot be changed."""
        if picture.layer is not None:
            return place.units == tuple(picture.layer.units)
        units = spacing_options(picture.stack, self._spacing(picture))["units"]
        return bool(tuple(map(str, place.units)) == units)

    def _show_picture(self, picture: Picture) -> None:
        layer, stack = picture.layer, picture.stack
        if layer is None:
            where = spacing_options(stack, self._spacing(picture))
            layer = self._layers.put_picture(IMAGE, picture, stack.name, where)
            self._layers.move(layer, len(self._layers.others))
            if len(stack.axes) == 1:
                layer.axis_labels = ("t" if stack.is_video else "z", *layer.axis_labels[1:])
        else:
            self._layers.remove(IMAGE)
            if layer not in self._viewer.layers:
                self._viewer.add_layer(layer)
            layer.visible = True
            self._restack()
        self.place, self._layer = Placement.of(layer), layer
        if picture.layer is None:
            self._viewer.canvas.overlays.scale_bar.visible = self.place.spacing_um is not None
        for name in ("scale", "translate", "rotate", "shear", "affine", "units"):
            getattr(layer.events, name).connect(self._moved)
        layer.events.data.connect(self._refilled)
        self._clear_maps()
        if picture.layer is None:
            if self._brush.layer is not None:  # It still has the last image's size.
                self._follow_brush()
            self._viewer.fit_to_view(layers=[layer])

    def _follow_brush(self) -> None:
        view = self._session.view
        self._brush.follow(None if view and view.takes_regions else self.place)

    def _follow_left_out(self, view: View | None) -> None:
        reading = self._session.frames.reading
        labels = reading.left_out if reading else None
        if labels is self._left_out:
            return
        self._left_out = labels
        if labels is None or not (view and self.place):
            self._layers.empty(LEFT_OUT)
            return
        zoom = view.image.shape[0] / labels.shape[0], view.image.shape[1] / labels.shape[1]
        data, where = self.place.shaped(labels), self.place.over(zoom, view.plane)
        style = {"opacity": 0.45, "visible": self.shows_left_out}
        layer = self._layers.put(LEFT_OUT, "labels", data, where, **style)
        layer.editable = False
        map_layers.name_labels(layer, _LEFT_OUT_LEGEND)

    def _follow_maps(self, view: View | None) -> Iterator[None]:
        session = self._session
        tissue = session.learner.mapped.tissue if session.learner.mapped else None
        if tissue is None and view and (volume := session.results.volume_of(view)):
            # Until the live map of this slice is there.
            tissue = volume.slice(view.plane) if view.plane in volume.planes else None
        maps = (tissue,) if tissue else ()
        if view and (mode := (view.kind, session.blinding.is_on)) != self._mode:
            self._mode = mode
            if view.kind == "nbi":
                # No tint may hide the mucosa that is being graded.
                self.show_map(not session.blinding.is_on)
            else:
                self.show_overlay(TISSUE)
        if not (view and self.place and maps) or session.blinding.withholds_frame:
            self._clear_maps()
            return
        if self.overlay == HEAT and not maps[0].has_verdict:
            self.show_overlay(TISSUE)
        if maps != self._maps:
            self._maps, self._foci = maps, None
            shown = [self.overlay] if self.overlay else []
            opacity = 0.35 if view.kind == "nbi" else 0.7
            self._undrawn = map_layers.draw_maps(
                self._layers, self.place, maps, view.plane, shown, opacity, self.tissue_style
            )
        # Not "yield from", which would close what is left when this pass stops.
        for _ in self._undrawn:
            yield
        tissue = session.tissue or maps[0]
        if tissue is not self._foci:
            self._foci = tissue
            map_layers.show_foci(self._layers, self.place, tissue, view.plane)
            yield

    def _forget_overlay(self) -> None:
        """Each study starts with the overlay of its kind."""
        self._mode = None

    def _clear_maps(self) -> None:
        if self._maps != ():
            self._maps, self._foci = (), None
            self._layers.empty(*map_layers.MAP_ROLES)
