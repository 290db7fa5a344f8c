"""Open what users bring: a file in any format, or a folder of tiles or of DICOM slices."""

import os
import threading
from pathlib import Path
from typing import Any

from napari_ocm_lbp.errors import InputError, reading_from
from napari_ocm_lbp.files.dicom_series import find_series, open_series
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.mosaic import open_mosaic
from napari_ocm_lbp.files.opening import format_of, is_zarr, open_file
from napari_ocm_lbp.files.pixel_size import PixelSize
from napari_ocm_lbp.files.tile_layout import CONFIGURATIONS, TileGrid, image_files


def read_image(
    path: str | os.PathLike[str],
    *,
    dataset: str | None = None,
    channel: str | int | None = None,
    plane: int | None = None,
    pixel_size_um: PixelSize | None = None,
    z_step_um: float | None = None,
    tiles: str | None = None,
    reslice: str | None = None,
) -> Image:
    """Open an image without reading its pixels yet.

    Parameters
    ----------
    path
        A file, an OME-Zarr folder, or a folder of tiles or of one DICOM series.
    dataset
        The array to read, where a file holds several; see ``list_datasets``.
    channel, plane
        Keep only this channel (a name, or a number from 0) and this slice or frame (from 0).
    pixel_size_um, z_step_um
        Override the file's pixel size (a number, or a height and a width) and the distance between
        its slices.
    tiles
        How the tiles of a folder are laid out, such as ``"3x4 snake 10%"``.
    reslice
        ``"top"`` or ``"left"``: see ``Image.reslice``. ``plane`` then counts the new planes, while
        the sizes above remain those of the file's own.
    """
    path = Path(path).expanduser().absolute()
    is_folder = path.is_dir() and not is_zarr(path)
    with reading_from(path):
        series = find_series(image_files(path)) if is_folder and not tiles else []
    if series:
        image = open_series(path, series)
    elif is_folder or path.name.casefold() in CONFIGURATIONS:
        image = open_mosaic(path, TileGrid.parse(tiles) if tiles else None, dataset)
    elif tiles and path.exists():
        raise InputError(f"{path}: a grid of tiles needs a folder, and this is one image.")
    else:
        image = open_file(path, dataset)
    return image.with_pixel_size(pixel_size_um, z_step_um).reslice(reslice).narrow(channel, plane)


def as_image(given: Image | Any) -> Image:
    """An image from itself, from a path or from an array."""
    if isinstance(given, str | os.PathLike):
        return read_image(given)
    return given if isinstance(given, Image) else Image.from_array(given)


def list_datasets(path: str | os.PathLike[str]) -> list[str]:
    """The arrays in a file that could be images; empty if its format holds just one."""
    path = Path(path).expanduser().absolute()
    if path.is_dir() and not is_zarr(path):
        return next(map(list_datasets, image_files(path)), [])
    with reading_from(path):
        return format_of(path).datasets(path) or []


class LastStack:
    """Keeps the stack that was read last, as opening one lists all its planes. Pickles empty."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._key: object = None
        self._image: Image | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return LastStack, ()

    def read(self, path: Path, plane: int | None, **options: Any) -> Image:
        """As ``read_image``. A file that is read without a plane is not kept."""
        if plane is None:
            return read_image(path, **options)
        return self.all_planes(path, **options).narrow(plane=plane)

    def all_planes(self, path: Path, **options: Any) -> Image:
        """The stack itself, which is kept."""
        with self._lock:
            key, image = (path, options), self._image
            if not (key == self._key and image and image.origin and image.origin.is_current()):
                image = read_image(path, **options)
                self._key, self._image = key, image
            return image
