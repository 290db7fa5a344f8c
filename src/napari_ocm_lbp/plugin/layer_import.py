"""The user's own Labels and Shapes layers, as annotations of the image on show."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels, Shapes
from scipy.ndimage import affine_transform

from napari_ocm_lbp import limits
from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import Mask, Region, values_in
from napari_ocm_lbp.plugin.layer_set import LayerSet
from napari_ocm_lbp.plugin.placement import Placement
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.workbench.annotation_import import AnnotationSource, target_of
from napari_ocm_lbp.workbench.outlines import Outline
from napari_ocm_lbp.workbench.view import View, painted_step

_CLASS_COLUMNS = ("class", "label", "classification", "name")


def annotation_layers(layers: LayerSet) -> list[Any]:
    return [layer for layer in layers.others if isinstance(layer, Labels | Shapes)]


def sources_of(layer: Any, study: Study, view: View, place: Placement) -> list[AnnotationSource]:
    """One for each plane that the layer marks. A layer of two axes is for the plane on show."""
    is_stack = view.picture.stack.plane_count > 1
    readers = _outlines if isinstance(layer, Shapes) else _labels
    sources = [
        AnnotationSource(
            layer.name, target_of(study, view.row, plane if is_stack else view.row.plane), read
        )
        for plane, read in readers(layer, view, place)
    ]
    if not sources:
        raise InputError(f"{layer.name}: marks no area.")
    return sources


def _outlines(layer: Any, view: View, place: Placement) -> Iterator[tuple[int, Any]]:
    column = next((each for each in layer.features if str(each).lower() in _CLASS_COLUMNS), None)
    names = layer.features[column] if column else [None] * layer.nshapes
    regions: dict[int, list[Region]] = {}
    for corners, kind, name in zip(layer.data, layer.shape_type, names, strict=True):
        world = [layer.data_to_world(corner) for corner in corners]
        pixels = np.array([place.to_pixel(point) for point in world]) - 0.5
        if kind not in ("line", "path") and (area := Outline(pixels, kind == "ellipse").area):
            plane = place.plane_at(world[0]) if layer.ndim > 2 else view.plane
            label = name.strip() or None if isinstance(name, str) else None
            regions.setdefault(plane, []).append(Region(area, label))
    for plane, found in regions.items():
        yield plane, lambda _shape, found=found: tuple(found)


def _labels(layer: Any, view: View, place: Placement) -> Iterator[tuple[int, Any]]:
    own, data = Placement.of(layer), layer.data[0] if layer.multiscale else layer.data
    count = math.prod(own.plane_shape)
    if count not in (1, view.picture.stack.plane_count):
        raise InputError(f"{layer.name}: has {count} slices, which is not as many as the image.")
    names = {value: name for value, (name, _) in layer.metadata.get("classes", {}).items()}
    for number, index in enumerate(np.ndindex(own.plane_shape)):
        values = np.array(data[index]).reshape([own.shape[axis] for axis in own.yx])
        if values.any():
            to_layer = np.linalg.solve(own.plane_matrix, place.plane_matrix)
            yield number if count > 1 else view.plane, partial(_mask, values, to_layer, names)


def _mask(values: Array, to_layer: Array, names: dict[int, str], shape: Shape) -> Mask:
    """A layer of the image's size is taken pixel for pixel, as a dropped mask has no scale.

    Any other is taken as it lies over the image.
    """
    step = 1
    if values.shape != shape:
        step = painted_step(shape)
        center = (step - 1) / 2
        to_image = np.array([[step, 0, center], [0, step, center], [0, 0, 1]])
        size = [math.ceil(side / step) for side in shape]
        values = affine_transform(
            values, to_layer @ to_image, output_shape=size, order=0, mode="grid-constant"
        )
    found = [value for value in values_in(values) if value]
    if len(found) > limits.UNNAMED_CLASSES:  # They number objects, not classes.
        return Mask((values != 0).astype(np.uint8), ("objects",), (step, step), strokes=True)
    labels = np.zeros(values.shape, np.uint8)
    for number, value in enumerate(found, 1):
        labels[values == value] = number
    classes = tuple(names.get(value, f"value {value}") for value in found)
    return Mask(labels, classes, (step, step), strokes=True)
