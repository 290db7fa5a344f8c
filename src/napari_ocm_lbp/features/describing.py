"""Feature vectors and pattern maps of arrays."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from napari_ocm_lbp.arrays import Array, Sliceable
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.counting import count
from napari_ocm_lbp.features.families.lbp import Operator, fit_to_image
from napari_ocm_lbp.features.family import reach_of
from napari_ocm_lbp.features.feature_text import parse_features
from napari_ocm_lbp.features.grid import Grid, Windows, nearest_block
from napari_ocm_lbp.features.patches import TilePixels
from napari_ocm_lbp.features.tiles import Source, Tile, cut_into_tiles
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.reading import as_image
from napari_ocm_lbp.texture.program import compile_program
from napari_ocm_lbp.texture.scanning import scan
from napari_ocm_lbp.workers import computing_on, map_on_threads


def describe(
    array: Any,
    features: str = "integrated",
    mask: Any = None,
    *,
    region: Any = None,
    threads: int | None = None,
) -> Array:
    """One feature vector for a whole image, or for a region of it.

    Parameters
    ----------
    array : (Y, X) or (Y, X, 3) array, Image or path
        Gray or color pixels of any real type, from NumPy, Dask or Zarr; or one plane from
        `read_image`, or a file to read. NaN and the gaps of a mosaic are invalid.
    features : str
        Presets and operators joined with ``+``.
    mask : (Y, X) array of bool, optional
        Which pixels are valid. The others have no effect at all.
    region : (Y, X) array of bool, optional
        Which pixels are counted. Their neighbors are the real pixels around them.
    threads : int, optional
        By default, one for each core.

    Returns
    -------
    (columns,) array of float64
        The operators' histograms, each of which adds up to 1.

    Examples
    --------
    >>> describe(np.zeros((40, 40)), "lbp(4,1)")
    array([0., 0., 0., 0., 1., 0.])
    """
    source, families = _source(array, mask), parse_features(features)
    chosen = None if region is None else np.asarray(_matching(region, source, "region"), bool)
    with computing_on(threads):
        counts = count(source, families, Grid.whole(source.shape), chosen)
    vector = counts.region_features(families)
    if np.isnan(vector).any():
        widest = max(families, key=lambda family: family.margin)
        raise InputError(
            f"No pixel of this {source.shape[0]} x {source.shape[1]} px image counts for "
            f"{widest}, which needs {widest.margin} valid pixels on every side."
        )
    return vector


def describe_blocks(
    array: Any,
    features: str = "integrated",
    block: int = 500,
    stride: int = 100,
    threads: int | None = None,
    *,
    mask: Any = None,
) -> Array:
    """A feature vector for each ``stride`` px cell, from the ``block`` px window around it.

    The other parameters are those of `describe`.

    Returns
    -------
    (rows, cols, columns) array of float64
        NaN for a window that is under a quarter valid.

    Examples
    --------
    >>> describe_blocks(np.zeros((100, 250)), "mlbp", block=60, stride=20).shape
    (5, 13, 40)
    """
    source, families = _source(array, mask), parse_features(features)
    windows = Windows(source.shape, nearest_block(block, stride), stride)
    with computing_on(threads):
        counts = count(source, families, windows.grid)
    return counts.window_features(families, windows, np.float64)


def pattern_map(array: Any, operator: str, mask: Any = None) -> Array:
    """Each pixel's bin under one operator, or -1 where the pixel does not count.

    Returns
    -------
    (Y, X) array of int16
        Or (patterns, Y, X) for an operator with several: ``ltp``, ``clbp`` and ``ish``.

    Examples
    --------
    >>> pattern_map(np.zeros((3, 4)), "lbp(8,1)")[1]
    array([-1,  8,  8, -1], dtype=int16)
    """
    source, (family, *others) = _source(array, mask), parse_features(operator)
    if others or not isinstance(family, Operator):
        raise InputError(f'A pattern map shows one operator with patterns; "{operator}" is not.')
    (fitted,), means_by_shrink = fit_to_image([family], source)
    histograms, shrink = fitted.histograms, fitted.shrink
    means = means_by_shrink.get(shrink, {})
    patterns = [pattern for histogram in histograms for pattern in histogram.patterns]
    bins = np.full((len(patterns), *(-(-side // shrink) for side in source.shape)), -1, np.int16)

    def fill(tile: Tile) -> None:
        patch = TilePixels(tile, reach_of([fitted])).patch(shrink)
        found = scan(patch, compile_program(histograms), means, numbers=True).numbers
        top, left = (
            (axis.start + (shrink - 1) // 2) // shrink for axis in (tile.rows, tile.columns)
        )
        box = bins[:, top : top + patch.row_cells.size, left : left + patch.column_cells.size]
        for pattern, numbers, part in zip(patterns, found, box, strict=True):
            part[:] = np.array([*pattern.bins(), -1], np.int16)[numbers[:, : part.shape[1]]]

    list(map_on_threads(fill, cut_into_tiles(source, Grid.whole(source.shape))))
    if shrink > 1:
        bins = bins.repeat(shrink, 1).repeat(shrink, 2)[:, : source.shape[0], : source.shape[1]]
    return bins if len(patterns) > 1 else bins[0]


def _source(given: Any, mask: Any) -> Source:
    if isinstance(given, Image | str | os.PathLike):
        image = as_image(given).select()
        source = Source(image.pixels, () if image.valid is None else (image.valid,))
    else:
        source = Source(_one_plane(given))
    if mask is None:
        return source
    return replace(source, valid=(*source.valid, _matching(mask, source, "mask")))


def _one_plane(array: Any) -> Sliceable:
    """Less its alpha and singleton axes."""
    pixels: Sliceable = array if hasattr(array, "dtype") else np.asarray(array)
    given = pixels.shape
    while len(pixels.shape) > 2 and pixels.shape[0] == 1:
        pixels = pixels[0]
    if len(pixels.shape) == 3 and pixels.shape[2] in (1, 2, 4):
        pixels = pixels[..., :3] if pixels.shape[2] == 4 else pixels[..., 0]
    if len(pixels.shape) < 2 or pixels.shape[2:] not in ((), (3,)) or 0 in pixels.shape:
        raise InputError(f"Expected one image, shaped (Y, X) or (Y, X, 3), but got {given}.")
    return pixels


def _matching(mask: Any, source: Source, name: str) -> Sliceable:
    checked: Sliceable = mask if hasattr(mask, "dtype") else np.asarray(mask)
    if checked.shape != source.shape:
        raise InputError(f"The {name} is shaped {checked.shape}, but the image {source.shape}.")
    return checked
