"""CZI, ND2, LIF and other microscopes' formats, through the optional library BioIO."""

import importlib.util
import threading
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.array_cache import ArrayCache
from napari_ocm_lbp.files.formats.stored import StoredImage, check_decoded_size
from napari_ocm_lbp.files.lazy import Box, PlanewiseArray, slices
from napari_ocm_lbp.files.pixel_size import known_spacing, micrometers

_WAY_IN = (
    'Install its reader with pip install "napari-ocm-lbp[microscopes]", '
    "or open it in Fiji and save it as TIFF"
)
_OTHER_WAY_IN = "Install a BioIO plugin for it, or open it in Fiji and save it as TIFF"
_IN_THE_EXTRA = {".czi": "Zeiss CZI", ".nd2": "Nikon ND2", ".lif": "Leica LIF"}


def datasets(path: Path) -> list[str] | None:
    return _scene_names(_open(path))


def read(path: Path, dataset: str) -> StoredImage:
    image = _open(path)
    scene = _scene_names(image).index(dataset)
    image.set_scene(scene)
    sizes = image.physical_pixel_sizes
    depth, height, width = (micrometers(abs(side or 0), "um") for side in sizes)
    return StoredImage(
        _Scene(path, scene, image),
        image.dims.order,
        known_spacing(height, width),
        z_step_um=depth,
        channel_names=tuple(map(str, image.channel_names)),
    )


def _open(path: Path) -> Any:
    suffix = path.suffix.lower()
    name = _IN_THE_EXTRA.get(suffix, suffix[1:].upper())
    refusal = f"this is a microscope's {name} file. "
    refusal += _WAY_IN if suffix in _IN_THE_EXTRA else _OTHER_WAY_IN
    if importlib.util.find_spec("bioio") is None:
        raise InputError(refusal)
    from bioio import BioImage
    from bioio_base.exceptions import UnsupportedFileFormatError

    try:
        return BioImage(path)
    except UnsupportedFileFormatError as error:
        raise InputError(refusal) from error


def _scene_names(image: Any) -> list[str]:
    names = [str(name) for name in image.scenes]
    return names if len(set(names)) == len(names) else [str(at) for at in range(len(names))]


class _Scene(PlanewiseArray):
    """(T, C, Z, Y, X), and S if in color. It pickles as a path."""

    def __init__(self, path: Path, scene: int, image: Any) -> None:
        super().__init__(image.shape, image.dtype, leading=image.dims.order.index("Y"))
        check_decoded_size(self.shape[self.leading :], self.dtype)
        self._path, self._scene, self._image = path, scene, image
        self._planes, self._lock = ArrayCache(at_least=2), threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_image": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def read_plane(self, plane: int, box: Box) -> Array:
        return self._planes.get(plane, partial(self._decode, plane))[slices(box)]

    def _decode(self, plane: int) -> Array:
        with self._lock:
            if self._image is None:
                self._image = _open(self._path)
                self._image.set_scene(self._scene)
            position = np.unravel_index(plane, self.shape[: self.leading])
            return np.asarray(self._image.dask_data[position].compute(scheduler="synchronous"))
