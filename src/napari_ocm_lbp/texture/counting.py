"""One pass over an image leaves integer counts on a grid."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.progress import track, track_stream
from napari_ocm_lbp.texture.grid import Grid, Windows
from napari_ocm_lbp.texture.means import find_means
from napari_ocm_lbp.texture.operators import Features, Operator, column_count
from napari_ocm_lbp.texture.patches import read_patch
from napari_ocm_lbp.texture.patterns import Coding, Histogram, Mean, Pattern
from napari_ocm_lbp.texture.scanning import scan
from napari_ocm_lbp.texture.tiles import Source, Tile, cut_into_tiles
from napari_ocm_lbp.workers import map_anywhere

_VALID_PIXELS = Histogram((Pattern((), Coding.CODE),), margin=0)


@dataclass(frozen=True, eq=False)
class Counts:
    """What operators counted in each entry of a grid."""

    valid: Array
    """(rows, columns): the valid pixels."""
    of: Mapping[Operator, Array]
    """(rows, columns, bins)."""

    def region_features(self, features: Features) -> Array:
        """One feature vector for the whole grid; NaN where an operator counted no pixel."""
        return np.concatenate(
            [each.columns(self.of[each].sum((0, 1), np.int64)) for each in features]
        )

    def window_features(self, features: Features, windows: Windows, dtype: Any) -> Array:
        """A feature vector for each cell; all NaN where its window has too few valid pixels."""
        vectors, first = np.empty((*windows.shape, column_count(features)), dtype), 0
        for each in features:
            place = slice(first, first := first + each.column_count)
            vectors[..., place] = each.columns(windows.window_sums(self.of[each]))
        sparse = 4 * windows.window_sums(self.valid) < windows.size[0] * windows.size[1]
        vectors[sparse | np.isnan(vectors.sum(-1))] = np.nan
        return vectors


def count(
    source: Source, operators: Iterable[Operator], grid: Grid, region: Array | None = None
) -> Counts:
    """Count on ``grid``. ``region``, which spans the grid, chooses the centers that count."""
    unique = tuple(dict.fromkeys(operators))
    tiles = cut_into_tiles(source, grid, region)
    results = map_anywhere(partial(count_tile, unique, find_means(source, unique)), tiles)
    total = np.zeros((*grid.shape, 1 + column_count(unique)), np.int64)
    if len(tiles) > 1:
        results = track_stream(results, "Counting patterns", len(tiles))
    for (row, column), counts in results:
        total[row : row + counts.shape[0], column : column + counts.shape[1]] += counts
    ends = np.cumsum([1, *(each.column_count for each in unique)])
    valid, *parts = np.split(total, ends[:-1], axis=-1)
    return Counts(valid[..., 0], dict(zip(unique, parts, strict=True)))


def recount(counts: Counts, source: Source, grid: Grid, changed: Array) -> Counts:
    """Bring counts up to date after pixels changed in the grid entries where ``changed``."""
    margin = max(operator.margin for operator in counts.of)
    valid = counts.valid.astype(np.int64)
    of = {operator: array.astype(np.int64) for operator, array in counts.of.items()}
    for rows, columns in track(grid.boxes_around(changed, margin), "Counting patterns"):
        part = count(source, of, grid.part(rows, columns))
        valid[rows, columns] = part.valid
        for operator, array in of.items():
            array[rows, columns] = part.of[operator]
    return Counts(valid, of)


def count_tile(
    operators: Features, means: Mapping[Mean, Fraction], tile: Tile
) -> tuple[tuple[int, int], Array]:
    """A tile's first grid entry, and its counts from there: valid pixels, then each operator."""
    patch = read_patch(tile, max(each.margin for each in operators))
    histograms = _VALID_PIXELS, *(histogram for each in operators for histogram in each.histograms)
    return (tile.cells(0)[0], tile.cells(1)[0]), scan(patch, histograms, means).counts
