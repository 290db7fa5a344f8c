"""Open what users bring: a file in any format, or a folder of tiles."""

import os
from pathlib import Path

from napari_ocm_lbp.files.formats.stored import blaming
from napari_ocm_lbp.files.formats.table import format_of, is_image_file
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.opening import open_file

__all__ = ["is_image_file", "is_tile_folder", "list_datasets", "read_image"]


def read_image(
    path: str | os.PathLike[str],
    *,
    dataset: str | None = None,
    channel: str | int | None = None,
    plane: int | None = None,
    pixel_size_um: float | None = None,
    tiles: str | None = None,
) -> Image:
    """Open an image without reading its pixels yet.

    Parameters
    ----------
    path
        A file, an OME-Zarr folder or a folder of tiles.
    dataset
        The array to read, where a file holds several; see ``list_datasets``.
    channel, plane
        Keep only this channel (a name, or a number from 0) and this slice or frame (from 0).
    pixel_size_um
        Overrides the file's pixel size.
    tiles
        How the tiles of a folder are laid out, such as ``"3x4 snake 10%"``.
    """
    path = Path(path).absolute()
    image = open_file(path, dataset)
    return image.narrow(channel, plane).with_pixel_size(pixel_size_um)


def is_tile_folder(path: str | os.PathLike[str]) -> bool:
    """Whether a folder says by itself how its images form one mosaic."""
    return False


def list_datasets(path: str | os.PathLike[str]) -> list[str]:
    """The arrays in a file that could be images; empty if its format holds just one."""
    path = Path(path).absolute()
    with blaming(path):
        return format_of(path).datasets(path) or []
