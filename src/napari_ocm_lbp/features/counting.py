"""One pass over an image leaves counts on a grid."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from napari_ocm_lbp import limits
from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.features.family import (
    FeatureFamily,
    Features,
    TileCounter,
    TileFamily,
    column_count,
    field_families,
    reach_of,
    tile_families,
)
from napari_ocm_lbp.features.grid import Grid, Windows, wide_type
from napari_ocm_lbp.features.patches import Reach, TilePixels
from napari_ocm_lbp.features.tiles import Source, Tile, cut_into_tiles, map_tiles
from napari_ocm_lbp.progress import track, track_stream


@dataclass(frozen=True, eq=False)
class Counts:
    """What families counted in each entry of a grid."""

    valid: Array
    """(rows, columns): the valid pixels."""
    of: Mapping[FeatureFamily, Array]
    """(rows, columns, sums): counts of patterns are integers, and all else is float."""

    def region_features(self, features: Features) -> Array:
        """One feature vector for the whole grid; NaN where a family counted no pixel."""
        pairs = ((family, self.of[family]) for family in features)
        return np.concatenate(
            [family.columns(np.add.reduce(sums, (0, 1), wide_type(sums))) for family, sums in pairs]
        )

    def window_features(self, features: Features, windows: Windows, dtype: Any) -> Array:
        """A feature vector for each cell; all NaN where its window is under a quarter valid."""
        vectors, first = np.empty((*windows.shape, column_count(features)), dtype), 0
        for each in features:
            stop = first + each.column_count
            vectors[..., first:stop] = each.columns(windows.window_sums(self.of[each]))
            first = stop
        sparse = 4 * windows.window_sums(self.valid) < windows.size[0] * windows.size[1]
        vectors[sparse | np.isnan(vectors.sum(-1))] = np.nan
        return vectors

    def arrays(self) -> list[Array]:
        return [self.valid, *self.of.values()]


def count(
    source: Source, families: Iterable[FeatureFamily], grid: Grid, region: Array | None = None
) -> Counts:
    """Count on ``grid``. ``region``, which spans the grid, chooses the centers that count."""
    unique = tuple(dict.fromkeys(families))
    counts = _count_tiles(source, tile_families(unique), grid, region)
    return with_field_sums(counts, source, unique, grid, region)


def with_field_sums(
    counts: Counts, source: Source, features: Features, grid: Grid, region: Array | None = None
) -> Counts:
    """Complete the ``counts`` of the tile families with the sums of the other ``features``."""
    sums = {family: family.sums(source, grid, region) for family in field_families(features)}
    return Counts(counts.valid, dict([*counts.of.items(), *sums.items()]))


def _count_tiles(source: Source, families: Features, grid: Grid, region: Array | None) -> Counts:
    tiles = cut_into_tiles(source, grid, region)
    results = map_tiles(tile_counter(source, families), tiles, reach_of(families).pixels)
    if len(tiles) == 1:
        return list(results)[0][1]  # noqa: RUF015 (the pool ends with the last result)
    total: list[Array] = []
    for (row, column), part in track_stream(results, "Counting patterns", len(tiles)):
        total = total or [_zeros_on(grid, array) for array in part.arrays()]
        for whole, array in zip(total, part.arrays(), strict=True):
            whole[row : row + array.shape[0], column : column + array.shape[1]] += array
    return Counts(total[0], dict(zip(part.of, total[1:], strict=True)))


def tile_counter(source: Source, families: Features) -> Callable[[Tile], tuple[Shape, Counts]]:
    """A pure function from a tile of ``source`` to its first grid entry and its counts."""
    by_class: dict[type[TileFamily], list[TileFamily]] = {}
    for family in dict.fromkeys(tile_families(families)):
        by_class.setdefault(type(family), []).append(family)
    ordered = tuple(family for members in by_class.values() for family in members)
    counters = [family_class.counter(members, source) for family_class, members in by_class.items()]
    return partial(_count_tile, ordered, counters, reach_of(ordered))


def _zeros_on(grid: Grid, part: Array) -> Array:
    """Room to add tiles' sums up in. Counts stay as narrow as the largest entry allows."""
    dtype = part.dtype
    if dtype.kind == "u":
        # `ish` counts a pixel once for each radius.
        most = int(np.diff(grid.rows).max()) * int(np.diff(grid.columns).max()) * limits.RADII
        dtype = np.promote_types(dtype, np.min_scalar_type(most))
    return np.zeros(grid.shape + part.shape[2:], dtype)


def recount(counts: Counts, source: Source, grid: Grid, changed: Array) -> Counts:
    """Bring counts up to date after pixels changed in the grid entries where ``changed``."""
    margin = reach_of(list(counts.of)).margin
    total: list[Array] = [array.astype(wide_type(array)) for array in counts.arrays()]
    for rows, columns in track(grid.boxes_around(changed, margin), "Counting patterns"):
        part = count(source, counts.of, grid.part(rows, columns))
        for whole, array in zip(total, part.arrays(), strict=True):
            whole[rows, columns] = array
    return Counts(total[0], dict(zip(counts.of, total[1:], strict=True)))


def _count_tile(
    families: Features, counters: list[TileCounter], reach: Reach, tile: Tile
) -> tuple[Shape, Counts]:
    pixels = TilePixels(tile, reach)
    sums = [array for counter in counters for array in counter(pixels)]
    return pixels.first_cell, Counts(pixels.valid_counts(), dict(zip(families, sums, strict=True)))
