"""A map, live or exported, as layers: classes, heat map, uncertainty, unfamiliar cells and foci."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Image, Labels
from napari.utils.colormaps import Colormap, CyclicLabelColormap
from napari.utils.colormaps.standardize_color import transform_color
from napari.utils.transforms import Affine

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.ome_tiff import StoredMap
from napari_ocm_lbp.mapping.smooth_labels import SmoothLabels, interpolated
from napari_ocm_lbp.plugin.layer_set import DERIVED, LayerSet, unwrapped
from napari_ocm_lbp.plugin.pixel_maps import layer_data
from napari_ocm_lbp.plugin.placement import Placement
from napari_ocm_lbp.workbench.cells import outline, uncertainty

if TYPE_CHECKING:
    from napari_ocm_lbp.mapping.tissue_map import TissueMap

TISSUE, HEAT, UNCERTAINTY = "Tissue", "Tumor probability", "Uncertainty"
UNFAMILIAR, FOCI = "Unfamiliar", "Foci"
MAP_ROLES = (TISSUE, HEAT, UNCERTAINTY, UNFAMILIAR, FOCI)
FOCI_COLOR = "#ffe600"
GUIDE_COLOR = "#00e5ff"
"""Of what is no result: a block's outline, a drawn area and landmarks."""

_LINE_WIDTH, _LINE_GAIN = 2, 3
_RAMPS = {HEAT: ("tumor purple", (0.55, 0.0, 0.8)), UNCERTAINTY: ("doubt cyan", (0.0, 0.85, 0.9))}


@dataclass(frozen=True)
class TissueStyle:
    """How the layers "Tissue" and "Unfamiliar" are drawn."""

    opacity: float = 0.3
    is_outlined: bool = False

    def apply(self, layer: Any) -> None:
        # A line needs far more color than an area to be seen.
        layer.opacity = min(1, self.opacity * _LINE_GAIN) if self.is_outlined else self.opacity
        layer.contour = _LINE_WIDTH if self.is_outlined else 0


def add_to_viewer(
    viewer: Any, tissue: TissueMap | Sequence[TissueMap], over: Any, plane: int | None = None
) -> list[Any]:
    """Add the layers "Tissue" and "Tumor probability" exactly over an Image layer.

    "Unfamiliar" is added too if any cell is. A second call for the same image updates them.

    Parameters
    ----------
    tissue : TissueMap, or one for each slice of a stack
    over : the Image layer that was mapped
    plane : int, optional
        For one map of a stack: the slice that it belongs to.
    """
    place, maps = Placement.of(over), [*tissue] if isinstance(tissue, Sequence) else [tissue]
    planes, shape = int(np.prod(place.plane_shape)), tuple(place.shape[at] for at in place.yx)
    if len(maps) != planes and (len(maps) != 1 or plane is None or not 0 <= plane < planes):
        raise InputError(f"{over.name}: give a map for each of its {planes} slices, or a plane.")
    if maps[0].image_shape != shape:
        raise InputError(f"{over.name}: is {shape} px, but the map is of {maps[0].image_shape}.")
    layers = LayerSet(viewer, str(unwrapped(over).unique_id))
    for _ in draw_maps(layers, place, maps, plane or 0, (TISSUE, HEAT), 0.7, TissueStyle()):
        pass
    return layers.present(*MAP_ROLES)


def draw_maps(
    layers: LayerSet,
    place: Placement,
    maps: Sequence[TissueMap],
    plane: int,
    shown: Sequence[str],
    opacity: float,
    tissue_style: TissueStyle,
) -> Iterator[None]:
    """Draw one slice's map, or those of all, one layer at each step.

    A new layer is visible if its role is ``shown``. ``opacity`` is that of the heat map.
    """
    from napari_ocm_lbp.reports.overview_picture import UNFAMILIAR_COLOR

    first = maps[0]
    is_fine = first.is_smooth
    where = place.over((1, 1) if is_fine else first.cell_size, plane if len(maps) == 1 else None)

    def of_cells(planes: Sequence[Array]) -> Array:
        return place.shaped(planes[0] if len(maps) == 1 else np.stack(planes))

    def put_ramp(role: str, values: Callable[[TissueMap], Any]) -> None:
        planes = [np.nan_to_num(values(tissue)).astype(np.float32) for tissue in maps]
        samplers = [partial(interpolated, each, first.cell_size) for each in planes]
        data = layer_data(samplers, np.float32, place) if is_fine else of_cells(planes)
        old, style = layers.get(role), ramp_style(role, opacity)
        layer = layers.put(role, "image", data, where, visible=role in shown, **style)
        if layer is not old:
            layer.colorbar.visible = True

    def put_labels(
        role: str, planes: list[SmoothLabels], legend: Mapping[int, tuple[str, str]], **style: Any
    ) -> None:
        if is_fine:
            data = layer_data([each.at for each in planes], np.uint8, place)
        else:
            data = of_cells([each.cells for each in planes])
        old, layer = layers.get(role), layers.put(role, "labels", data, where, **style)
        if layer is not old:
            tissue_style.apply(layer)
        layer.editable = False
        name_labels(layer, legend)

    legend = {k: (each.name, each.color) for k, each in enumerate(first.tissue_classes, 1)}
    labels = [tissue.pixel_labels for tissue in maps]
    put_labels(TISSUE, labels, legend, visible=TISSUE in shown)
    yield
    if first.has_verdict:
        put_ramp(HEAT, lambda tissue: tissue.tumor_probability)
    elif layers.get(HEAT) is not None:
        put_ramp(HEAT, lambda tissue: np.zeros(tissue.labels.shape))
    yield
    if UNCERTAINTY in shown or layers.get(UNCERTAINTY) is not None:
        put_ramp(UNCERTAINTY, uncertainty)
    if any(tissue.unfamiliar.any() for tissue in maps):
        put_labels(
            UNFAMILIAR,
            [tissue.pixel_unfamiliar for tissue in maps],
            {1: ("unfamiliar", UNFAMILIAR_COLOR)},
            visible=bool(shown),
        )
    else:
        layers.empty(UNFAMILIAR)
    yield


def warm_up() -> None:
    """Load what the first layers need. On a thread, this spares the window half a second."""
    # The first transform loads pint's units, which fails if two threads do it at once.
    Affine()
    Thread(target=_load_for_layers, daemon=True).start()


def _load_for_layers() -> None:
    import_module("napari_ocm_lbp.reports.overview_picture")
    blank = np.zeros((4, 4), np.uint8)
    _contours(blank)
    Labels(blank, **label_style({1: ("", "white")}))
    Image(np.stack([blank] * 3, axis=-1), rgb=True)


def show_foci(layers: LayerSet, place: Placement, tissue: TissueMap, plane: int) -> None:
    if tissue.has_verdict and tissue.grades is None:
        is_fine = tissue.is_smooth
        edges = _contours(tissue.pixel_foci.margins) if is_fine else outline(tissue.foci > 0)
        show_lines(layers, FOCI, place, edges * tissue.cell_size, plane, FOCI_COLOR)
    else:
        layers.empty(FOCI)


def _contours(values: Array) -> Array:
    """Like ``outline``, but along the zeros between cells, and closed at the image's edge."""
    from skimage.measure import find_contours

    framed = np.pad(np.pad(values, 1, "edge"), 1, constant_values=-1)
    lines = [np.clip(line - 1.5, 0, values.shape) for line in find_contours(framed, 0)]
    edges = [np.stack([line[:-1], np.diff(line, axis=0)], axis=1) for line in lines]
    return np.concatenate(edges) if edges else np.zeros((0, 2, 2))


def show_lines(
    layers: LayerSet, role: str, place: Placement, edges: Array, plane: int, color: str
) -> None:
    """Draw (start, step) pairs in image pixels. Shapes would take seconds to compile."""
    shape = [place.shape[axis] for axis in place.yx]
    starts, ends = np.minimum(edges[:, 0], shape), np.minimum(edges.sum(axis=1), shape)
    lines = place.lifted(np.stack([starts - 0.5, ends - starts], axis=1))
    style = {"edge_color": color, "vector_style": "line", "opacity": 1}
    layer = layers.put(role, "vectors", lines, place.over((1, 1), plane), **style)
    fit_lines(layer, layers.viewer.scene.camera.zoom)


def fit_lines(layer: Any, zoom: float) -> None:
    """Keep lines about two screen pixels wide."""
    width = 2 / zoom / abs(layer.scale[-1])
    if not 0.7 < layer.edge_width / width < 1.4:
        layer.edge_width = width


def name_labels(layer: Any, legend: Mapping[int, tuple[str, str]]) -> None:
    """Give each value of a Labels layer its class's name and color."""
    if layer.metadata.get("classes") != legend:
        layer.metadata["classes"] = legend
        for name, value in label_style(legend).items():
            setattr(layer, name, value)


def label_style(legend: Mapping[int, tuple[str, str]]) -> dict[str, Any]:
    # A color for each of 256 values, as a DirectLabelColormap would first compile for seconds.
    colors = np.zeros((256, 4))
    colors[[*legend]] = transform_color([color for _, color in legend.values()])
    features = {"index": [0, *legend], "class": ["none", *(name for name, _ in legend.values())]}
    return {"colormap": CyclicLabelColormap(colors=colors), "features": features}


def ramp_style(role: str = HEAT, opacity: float = 0.7) -> dict[str, Any]:
    name, color = _RAMPS[role]
    ramp = Colormap([(*color, 0), (*color, 1)], name=name)
    return {"colormap": ramp, "contrast_limits": (0, 1), "opacity": opacity}


def exported_map_layers(path: Path, stored: StoredMap, viewer: Any = None) -> list[tuple[Any, ...]]:
    """A layer for each channel, over the topmost image that it fits; else at its own size."""
    place = _image_under(stored, viewer) or _alone(stored)
    where = place.over(stored.cell_size, place.plane_at(viewer.dims.point) if viewer else 0)
    name = path.name.partition(".")[0]
    options = {"name": name, "metadata": {DERIVED: True}, **where}
    if stored.legend:
        style = {"opacity": 0.3, **label_style(dict(enumerate(stored.legend, 1)))}
        return [(place.shaped(stored.values[0]), options | style, "labels")]
    return [
        (
            place.shaped(np.nan_to_num(values)),
            options | ramp_style() | {"name": f"{name} {channel}".strip(), "visible": not number},
            "image",
        )
        for number, (channel, values) in enumerate(zip(stored.channels, stored.values, strict=True))
    ]


def _image_under(stored: StoredMap, viewer: Any) -> Placement | None:
    images = (
        [layer for layer in unwrapped(viewer).layers if hasattr(layer, "rgb")] if viewer else []
    )
    for layer in sorted(images, key=lambda layer: layer.visible)[::-1]:
        place = Placement.of(layer)
        shape = np.array(place.shape)[place.yx]
        covered = np.multiply(stored.values.shape[1:], stored.cell_size)
        if (np.abs(covered - shape) < np.maximum(stored.cell_size, 1)).all():
            return place
    return None


def _alone(stored: StoredMap) -> Placement:
    units = ("micrometer" if stored.spacing_um else "pixel",) * 2
    scale = np.array(stored.spacing_um or (1, 1), float)
    return Placement((1, 1), scale, np.zeros(2), np.eye(2), np.zeros(1), np.eye(3), units)
