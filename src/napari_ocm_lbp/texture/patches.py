"""A tile's pixels, made ready for a scan."""

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.texture.gray import to_gray
from napari_ocm_lbp.texture.scanning import Patch
from napari_ocm_lbp.texture.strips import UNCHOSEN
from napari_ocm_lbp.texture.tiles import Tile


def read_patch(tile: Tile, margin: int) -> Patch:
    """Read a tile as gray pixels, in which NaN and infinity are invalid."""
    pixels, valid, (top, left) = tile.read(margin)
    gray = to_gray(pixels)
    if gray.dtype.kind == "f" and not (finite := np.isfinite(gray)).all():
        valid = finite if valid is None else valid & finite
    top, left = tile.rows.start - top, tile.columns.start - left
    flags: Array = np.empty((0, 0), np.uint8)
    if valid is not None or tile.chosen is not None:
        flags = np.ones(gray.shape, np.uint8) if valid is None else valid.astype(np.uint8, "C")
    if tile.chosen is not None:
        centers = flags[top : top + len(tile.rows), left : left + len(tile.columns)]
        centers |= ~tile.chosen * np.uint8(UNCHOSEN)
    rows, columns = tile.cells(0), tile.cells(1)
    return Patch(gray, flags, top, left, rows - rows[0], columns - columns[0])
