"""A small copy of an image, as the model saw it, for the overview picture."""

import math
from functools import partial

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.features.grid import Grid
from napari_ocm_lbp.features.tiles import Source, Tile, cut_into_tiles, map_tiles
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.overview import longest
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.progress import track_stream
from napari_ocm_lbp.reports.overview_picture import PANEL_SIDE


def read_backdrop(image: Image, model: Model) -> Array:
    """Evenly spaced pixels of one plane, enough to average down. A cluster reads its share."""
    image = model.extraction.preparation.apply(image)
    levels = [level for level in image.levels if longest(level, 0) >= 2 * PANEL_SIDE]
    source = Source((levels or [image.pixels])[-1], in_files=image.origin is not None)
    step = math.ceil(max(source.shape) / (3 * PANEL_SIDE))
    if step == 1:
        return np.asarray(source.pixels[:, :])
    tiles = cut_into_tiles(source, Grid.whole(source.shape))
    shape = (*(-(-side // step) for side in source.shape), *source.pixels.shape[2:])
    backdrop = np.empty(shape, source.pixels.dtype)
    parts = track_stream(map_tiles(partial(_thin, step), tiles, 0), "Reading the image", len(tiles))
    for part, tile in zip(parts, tiles, strict=True):
        top, left = -(-tile.rows.start // step), -(-tile.columns.start // step)
        backdrop[top : top + part.shape[0], left : left + part.shape[1]] = part
    return backdrop


def _thin(step: int, tile: Tile) -> Array:
    pixels, _, (top, left) = tile.read(0)
    return pixels[-top % step :: step, -left % step :: step].copy()
