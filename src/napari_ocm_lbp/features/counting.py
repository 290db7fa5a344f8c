"""One pass over an image leaves counts on a grid."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.features.grid import Grid, Windows, wide_type
from napari_ocm_lbp.features.means import Means, find_means
from napari_ocm_lbp.features.patches import TilePixels, reach_of
from napari_ocm_lbp.features.tiles import Source, Tile, cut_into_tiles, map_tiles
from napari_ocm_lbp.features.tone_sums import sum_tone
from napari_ocm_lbp.progress import track, track_stream
from napari_ocm_lbp.texture.operators import Features, Operator, column_count
from napari_ocm_lbp.texture.patterns import Coding, Histogram, Pattern
from napari_ocm_lbp.texture.program import Program, compile_program
from napari_ocm_lbp.texture.scanning import scan

_VALID_PIXELS = Histogram((Pattern((), Coding.CODE),), margin=0)


@dataclass(frozen=True, eq=False)
class Counts:
    """What operators counted in each entry of a grid."""

    valid: Array
    """(rows, columns): the valid pixels."""
    of: Mapping[Operator, Array]
    """(rows, columns, bins): integers, except for the sums of ``wlbp`` and ``tone``."""

    def region_features(self, features: Features) -> Array:
        """One feature vector for the whole grid; NaN where an operator counted no pixel."""
        arrays = (self.of[operator] for operator in features)
        sums = (np.add.reduce(array, (0, 1), wide_type(array)) for array in arrays)
        return np.concatenate(list(map(Operator.columns, features, sums)))

    def window_features(self, features: Features, windows: Windows, dtype: Any) -> Array:
        """A feature vector for each cell; all NaN where its window has too few valid pixels."""
        vectors, first = np.empty((*windows.shape, column_count(features)), dtype), 0
        for each in features:
            place = slice(first, first := first + each.column_count)
            vectors[..., place] = each.columns(windows.window_sums(self.of[each]))
        sparse = 4 * windows.window_sums(self.valid) < windows.size[0] * windows.size[1]
        vectors[sparse | np.isnan(vectors.sum(-1))] = np.nan
        return vectors

    def arrays(self) -> list[Array]:
        return [self.valid, *self.of.values()]


def count(
    source: Source, operators: Iterable[Operator], grid: Grid, region: Array | None = None
) -> Counts:
    """Count on ``grid``. ``region``, which spans the grid, chooses the centers that count."""
    unique = tuple(dict.fromkeys(operators))
    tiles = cut_into_tiles(source, grid, region)
    work = partial(count_tile, unique, find_means(source, unique))
    results = map_tiles(work, tiles, reach_of(unique))
    if len(tiles) == 1:
        return list(results)[0][1]  # noqa: RUF015 (the pool ends with the last result)
    total: list[Array] = []
    for (row, column), part in track_stream(results, "Counting patterns", len(tiles)):
        total = total or [np.zeros(grid.shape + a.shape[2:], a.dtype) for a in part.arrays()]
        for whole, array in zip(total, part.arrays(), strict=True):
            whole[row : row + array.shape[0], column : column + array.shape[1]] += array
    return Counts(total[0], dict(zip(unique, total[1:], strict=True)))


def recount(counts: Counts, source: Source, grid: Grid, changed: Array) -> Counts:
    """Bring counts up to date after pixels changed in the grid entries where ``changed``."""
    margin = max(operator.margin for operator in counts.of)
    total: list[Array] = [array.astype(wide_type(array)) for array in counts.arrays()]
    for rows, columns in track(grid.boxes_around(changed, margin), "Counting patterns"):
        part = count(source, counts.of, grid.part(rows, columns))
        for whole, array in zip(total, part.arrays(), strict=True):
            whole[rows, columns] = array
    return Counts(total[0], dict(zip(counts.of, total[1:], strict=True)))


def count_tile(operators: Features, means: Means, tile: Tile) -> tuple[Shape, Counts]:
    """A tile's first grid entry, and its counts from there on."""
    pixels = TilePixels(tile, operators)
    found = {operator: sum_tone(pixels) for operator in operators if operator.is_tone}
    for shrink, (program, places) in _plan(operators).items():
        result = scan(pixels.patch(shrink), program, means.get(shrink, {}))
        if shrink == 1:
            valid = result.counts[..., 0]
        for operator, bins in places.items():
            found[operator] = counts = result.counts[..., bins]
            if operator.is_weighted:
                parts = counts.sum(-1, keepdims=True), *result.weighted[..., bins]
                found[operator] = np.concatenate(parts, -1, dtype=np.float64)
    return pixels.first_cell, Counts(valid, {operator: found[operator] for operator in operators})


@lru_cache(maxsize=64)
def _plan(operators: Features) -> dict[int, tuple[Program, dict[Operator, slice]]]:
    """One program for each scale, and where each operator's bins are among its counts."""
    plan = {}
    for shrink in sorted({1, *(operator.shrink for operator in operators)}):
        histograms, places = [_VALID_PIXELS] if shrink == 1 else [], {}
        for operator in operators:
            if operator.shrink == shrink and not operator.is_tone:
                first = sum(histogram.bin_count for histogram in histograms)
                histograms += operator.histograms
                places[operator] = slice(first, sum(each.bin_count for each in histograms))
        plan[shrink] = compile_program(tuple(histograms)), places
    return plan
