"""The pages of a compressed or scattered TIFF, decoded strip by strip or tile by tile."""

import itertools
import math
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.array_cache import LARGE_TILE_BYTES, TILE_CACHE, ArrayCache
from napari_ocm_lbp.files.formats.raw import CUT_OFF
from napari_ocm_lbp.files.formats.stored import (
    check_decoded_size,
)
from napari_ocm_lbp.files.lazy import (
    Box,
    PlanewiseArray,
    extent,
    touched_pieces,
)


@contextmanager
def open_tiff(path: Path) -> Iterator[Any]:
    """tifffile makes a series of each page that was written by itself; we make them one stack."""
    with tifffile.TiffFile(path) as tiff:
        if not (tiff.is_shaped and _is_page_by_page(tiff.series)):
            yield tiff
            return
    with tifffile.TiffFile(path, is_shaped=False) as tiff:
        yield tiff


def _is_page_by_page(series: Sequence[Any]) -> bool:
    are_bare_pages = all(not each.name and each.shape == each.keyframe.shape for each in series)
    return len(series) > 1 and are_bare_pages and len({each.keyframe.hash for each in series}) == 1


@dataclass(frozen=True)
class _Page:
    path: Path
    offsets: Array
    sizes: Array


class TiffPages(PlanewiseArray):
    """One level of a series, as (pages..., planar samples, depth, Y, X, interleaved samples)."""

    def __init__(self, path: Path, address: tuple[int, int], level: Any, outer: tuple[int, ...]):
        key = level.keyframe
        super().__init__((*outer, *key.shaped), key.dtype, leading=len(outer))
        self._path, self._address, self._identity = path, address, uuid.uuid4().int
        self._segment = (1, min(key.rowsperstrip, key.imagelength), key.imagewidth)
        if key.is_tiled:
            self._segment = (key.tiledepth, key.tilelength, key.tilewidth)
        sides = zip(key.shaped[1:4], self._segment, strict=True)
        self._grid = (key.shaped[0], *(math.ceil(side / piece) for side, piece in sides))
        segment_shape = (*self._segment, key.shaped[-1])
        check_decoded_size(segment_shape, self.dtype)
        is_large = math.prod(segment_shape) * self.dtype.itemsize > LARGE_TILE_BYTES
        self._own = ArrayCache(8 * LARGE_TILE_BYTES, key.shaped[0]) if is_large else None
        self._lock = threading.Lock()
        self._pages: list[_Page] = []
        self._locate(level)
        self.files = tuple(dict.fromkeys(page.path for page in self._pages))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pages": [], "_decode": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def _locate(self, level: Any) -> None:
        key, pages = level.keyframe, []
        for page in level:
            if page is None:
                raise InputError("some of its planes are missing")
            offsets, sizes = np.array(page.dataoffsets), np.array(page.databytecounts)
            file = page.parent.filehandle
            if len(offsets) < math.prod(self._grid) or (offsets + sizes).max() > file.size:
                raise InputError(CUT_OFF)
            pages.append(_Page(Path(file.path), offsets, sizes))
        self._decode = partial(key.decode, jpegtables=key.jpegtables, jpegheader=key.jpegheader)
        self._pages = pages

    def read_plane(self, plane: int, box: Box) -> Array:
        with self._lock:
            if not self._pages:
                with open_tiff(self._path) as tiff:
                    self._locate(tiff.series[self._address[0]].levels[self._address[1]])
        page, kept = self._pages[plane], self._own or TILE_CACHE
        values = np.empty(extent(box), self.dtype)
        samples = slice(box[4].start, box[4].stop, box[4].step)
        touched = map(touched_pieces, box[:4], (1, *self._segment))
        with page.path.open("rb", buffering=0) as file:
            for parts in itertools.product(*touched):
                position, targets, sources = zip(*parts, strict=True)
                index = int(np.ravel_multi_index(position, self._grid))
                decode = partial(self._read_segment, file, page, index)
                segment = kept.get((self._identity, plane, index), decode)
                values[targets] = segment[(*sources[1:], samples)]
        return values

    def _read_segment(self, file: Any, page: _Page, index: int) -> Array:
        size = int(page.sizes[index])
        if size == 0:
            raise InputError("part of the image was never written")
        file.seek(int(page.offsets[index]))
        encoded = file.read(size)
        if len(encoded) < size:
            raise InputError(CUT_OFF)
        return np.asarray(self._decode(encoded, index)[0])
