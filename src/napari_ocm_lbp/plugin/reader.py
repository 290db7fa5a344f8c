"""Files dropped on napari: models, studies, exported maps, and images that napari cannot open."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.ome_tiff import read_map
from napari_ocm_lbp.files.reading import list_datasets, read_image
from napari_ocm_lbp.plugin.dock import show_dock
from napari_ocm_lbp.plugin.layer_set import SOURCE, picture_layer, spacing_options
from napari_ocm_lbp.plugin.map_layers import exported_map_layers
from napari_ocm_lbp.study.file_names import ROWS
from napari_ocm_lbp.workbench.session import Session
from napari_ocm_lbp.workbench.view import Picture

LayerData = list[tuple[Any, ...]]


def get_reader(path: str | list[str]) -> Callable[[Any], LayerData] | None:
    if isinstance(path, list):
        return None
    file = Path(path)
    if file.suffix.lower() == ".csv":
        return _read_study if file.name.lower() == ROWS else None
    return _read_model if file.suffix.lower() == ".ocmlbp" else _read_image


def _read_study(path: str) -> LayerData:
    _session().open_study(path)
    return [(None,)]


def _read_model(path: str) -> LayerData:
    _session().results.load_model(path)
    return [(None,)]


def _session() -> Session:
    if (viewer := napari.current_viewer()) is None:
        raise InputError("A study or a model opens in napari's window, and there is none.")
    return show_dock(viewer).session


def _read_image(path: str) -> LayerData:
    """A layer for every array and channel in the file, so that nothing is chosen in silence."""
    if stored := read_map(Path(path)):
        return exported_map_layers(Path(path), stored, napari.current_viewer())
    layers: LayerData = []
    datasets: list[str | None] = [*list_datasets(path)]
    for dataset in datasets or [None]:
        image = read_image(path, dataset=dataset)
        for channel in image.channels if "C" in image.axes else [None]:
            data, options = picture_layer(Picture.of(image.narrow(channel)))
            parts = image.name, dataset if len(datasets) > 1 else None, channel
            options["name"] = " ".join(filter(None, parts))
            options["metadata"] = {SOURCE: {"dataset": dataset, "channel": channel}}
            options |= spacing_options(image.narrow(channel), image.spacing_um)
            layers.append((data, options, "image"))
    return layers
