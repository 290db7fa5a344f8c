"""A folder of tiles as one lazy image."""

import math
import uuid
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from napari_ocm_lbp import progress
from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.errors import InputError, reading_from
from napari_ocm_lbp.files.array_cache import LARGE_TILE_BYTES, TILE_CACHE
from napari_ocm_lbp.files.fingerprint import Origin
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.lazy import Box, LazyArray, PlanewiseArray, extent, overlap, slices
from napari_ocm_lbp.files.opening import open_file
from napari_ocm_lbp.files.tile_layout import Layout, TileGrid, find_layout


def open_mosaic(path: Path, grid: TileGrid | None, dataset: str | None) -> Image:
    """Place the tiles on whole pixels. Where they overlap, the later one is shown unblended."""
    with reading_from(path):
        layout = find_layout(path, grid)
        files = [file for file in layout.places if file.exists()]
        if not files:
            raise InputError("none of the tiles that it lists is there")
    tiles = {file: open_file(file, dataset) for file in progress.track(files, "Opening tiles")}
    with reading_from(path):
        typical = _common_kind(list(tiles.values()))
        frames, shape = _frames(layout, tiles)
    covered = _Covered(frames, shape)
    stamps = [stamp for tile in tiles.values() if tile.origin for stamp in tile.origin.files]
    return replace(
        typical,
        pixels=_Mosaic(list(tiles.values()), typical, frames, shape, dataset),
        valid=None if covered.is_complete() else covered,
        name=(path if path.is_dir() else path.parent).name,
        path=path,
        levels=(),
        origin=Origin(tuple(stamps), (f"mosaic {shape} {frames.tolist()} {dataset}",)),
    )


def _common_kind(tiles: list[Image]) -> Image:
    """A tile that stands for all. Gray tiles may lie among color ones."""
    typical = max(tiles, key=lambda tile: tile.is_color)
    for tile in tiles:
        pair = (tile, typical)
        kinds = {(one.pixels.dtype, one.axes, one.pixels.shape[: len(one.axes)]) for one in pair}
        if len(kinds) > 1:
            raise InputError(
                f"{tile.name} and {typical.name} differ in bit depth, planes or channels"
            )
        sizes = [one.pixel_size_um for one in pair]
        if sizes[0] and sizes[1] and not math.isclose(sizes[0], sizes[1], rel_tol=0.01):
            raise InputError(f"{tile.name} and {typical.name} differ in pixel size")
    return typical


def _frames(layout: Layout, tiles: dict[Path, Image]) -> tuple[Array, Shape]:
    """The top, left, height and width of each tile that is there, and the mosaic's shape."""
    usual = np.max([tile.shape for tile in tiles.values()], axis=0)
    places = np.array(list(layout.places.values()), float)
    sizes = np.array([tiles[file].shape if file in tiles else usual for file in layout.places])
    if not (np.abs(places) < 1e12).all():
        raise InputError("a tile's position is out of range")
    least = np.zeros(2)
    if grid := layout.grid:
        step = usual * (1 - grid.overlap_percent / 100)
        last = np.array([grid.rows - 1, grid.columns - 1])
        # A last row or column that is missing altogether still has its room.
        least = np.where(places.max(axis=0) < last, np.rint(last * step) + usual, 0)
        corners = np.rint(places * step).astype(np.int64)
    else:
        corners = np.rint(places - places.min(axis=0)).astype(np.int64)
    height, width = np.maximum((corners + sizes).max(axis=0), least)
    is_there = [file in tiles for file in layout.places]
    return np.hstack([corners, sizes])[is_there], (int(height), int(width))


def _touched(
    frames: Array, rows: range, columns: range
) -> Iterator[tuple[int, tuple[slice, slice], tuple[slice, slice]]]:
    """Each tile that holds wanted pixels, their place in the result, and that in the tile."""
    starts, stops = frames[:, :2], frames[:, :2] + frames[:, 2:]
    is_near = (starts <= (rows[-1], columns[-1])) & (stops > (rows[0], columns[0]))
    for index in np.flatnonzero(is_near.all(axis=1)):
        top, left, height, width = frames[index].tolist()
        down, across = overlap(rows, top, height), overlap(columns, left, width)
        if down and across:
            yield int(index), (down[0], across[0]), (down[1], across[1])


class _Covered(LazyArray):
    def __init__(self, frames: Array, shape: Shape) -> None:
        super().__init__(shape, bool)
        self._frames = frames

    def read(self, box: Box) -> Array:
        covered = np.zeros(extent(box), bool)
        for _, target, _ in _touched(self._frames, *box):
            covered[target] = True
        return covered

    def is_complete(self) -> bool:
        """Check on the coarse grid that the tiles' edges draw."""
        spans, counts = [], []
        for axis, size in enumerate(self.shape):
            starts = self._frames[:, axis]
            stops = starts + self._frames[:, axis + 2]
            edges = np.unique([0, size, *starts, *stops])
            spans += [np.searchsorted(edges, starts), np.searchsorted(edges, stops)]
            counts.append(len(edges) - 1)
        covered = np.zeros(counts, bool)
        for top, bottom, left, right in zip(*spans, strict=True):
            covered[top:bottom, left:right] = True
        return bool(covered.all())


class _Mosaic(PlanewiseArray):
    def __init__(
        self, tiles: list[Image], typical: Image, frames: Array, shape: Shape, dataset: str | None
    ) -> None:
        leading, pixels = len(typical.axes), typical.pixels
        outer, color = pixels.shape[:leading], pixels.shape[leading + 2 :]
        super().__init__((*outer, *shape, *color), pixels.dtype, leading)
        self._frames, self._dataset, self._identity = frames, dataset, uuid.uuid4().int
        self._paths = [str(tile.path) for tile in tiles]
        # Small tiles are opened anew when needed, as an open image may keep its pixels.
        large = frames[:, 2] * frames[:, 3] * self.dtype.itemsize > LARGE_TILE_BYTES
        self._large = {at: tile.pixels for at, tile in enumerate(tiles) if large[at]}

    def read_plane(self, plane: int, box: Box) -> Array:
        values = np.zeros(extent(box), self.dtype)
        at = tuple(map(int, np.unravel_index(plane, self.shape[: self.leading])))
        for index, target, source in _touched(self._frames, *box[:2]):
            if index in self._large:
                part = self._large[index][(*at, *source)]
            else:
                key = (self._identity, plane, index)
                part = TILE_CACHE.get(key, partial(self._read_tile, index, at))[source]
            is_gray_in_color = part.ndim < values.ndim
            values[target] = part[..., None] if is_gray_in_color else part[..., *slices(box[2:])]
        return values

    def _read_tile(self, index: int, at: tuple[int, ...]) -> Array:
        return np.asarray(open_file(Path(self._paths[index]), self._dataset).pixels[at])
