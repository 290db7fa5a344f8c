"""The OME-TIFF maps of an export, laid back over their image."""

from pathlib import Path
from typing import Any

import numpy as np

from napari_ocm_lbp.files.ome_tiff import StoredMap
from napari_ocm_lbp.plugin.layer_set import ROLE, unwrapped
from napari_ocm_lbp.plugin.map_layers import label_style, ramp_style
from napari_ocm_lbp.plugin.placement import Placement


def map_layers_of(path: Path, stored: StoredMap, viewer: Any = None) -> list[tuple[Any, ...]]:
    """A layer for each channel, over the topmost image that it fits; else at its own size."""
    place = _image_under(stored, viewer) or _alone(stored)
    where = place.over(stored.cell_size, place.plane_at(viewer.dims.point) if viewer else 0)
    # A role keeps the dock from offering a map as an image to work on.
    name = path.name.partition(".")[0]
    options = {"name": name, "metadata": {ROLE: ("export", name)}, **where}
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
