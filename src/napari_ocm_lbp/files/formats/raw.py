"""Read a file without holding it open, so that users can still move or delete it."""

import io
import math
import os
from collections.abc import Sequence
from io import FileIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.lazy import Box, LazyArray, extent, slices

CUT_OFF = "the file is cut off"
BUFFER_BYTES = 1 << 20
ROW_BYTES = 1 << 13
"""Skipping less than this is slower than reading it."""


class RawArray(LazyArray):
    """An uncompressed, C-ordered array at ``offset`` in a file.

    A memory map would stay resident and hold the file.
    """

    def __init__(self, path: Path, offset: int, shape: Sequence[int], dtype: DTypeLike) -> None:
        super().__init__(shape, dtype)
        self._path, self._offset, self._stored = path, offset, np.dtype(dtype)
        if offset + math.prod(self.shape) * self.dtype.itemsize > path.stat().st_size:
            raise InputError(CUT_OFF)

    def read(self, box: Box) -> Array:
        values = np.empty(extent(box), self._stored)
        with FileIO(self._path) as file:
            self._fill(values, file, self._offset, box)
        return values

    def _fill(self, values: Array, file: FileIO, offset: int, box: Box) -> None:
        wanted, inner = box[0], self.shape[self.ndim - len(box) + 1 :]
        stride = math.prod(inner) * self.dtype.itemsize
        if inner and stride * wanted.step > ROW_BYTES:
            for part, index in zip(values, wanted, strict=True):
                self._fill(part, file, offset + index * stride, box[1:])
            return
        count = max(1, BUFFER_BYTES // (stride * wanted.step))
        for first in range(0, len(wanted), count):
            run = wanted[first : first + count]
            buffer = np.empty((run[-1] - run[0] + 1, *inner), self._stored)
            file.seek(offset + run[0] * stride)
            if file.readinto(buffer.data) != buffer.nbytes:
                raise InputError(CUT_OFF)
            values[first : first + count] = buffer[(slice(None, None, run.step), *slices(box[1:]))]


def open_unheld(path: Path, span: range | None = None) -> io.BufferedReader:
    """A readable file that is open only during each read; with ``span``, just those bytes of it."""
    span = range(path.stat().st_size) if span is None else span
    return io.BufferedReader(_Reopening(path, span), buffer_size=1 << 16)


class _Reopening(io.RawIOBase):
    def __init__(self, path: Path, span: range) -> None:
        self._path, self._span, self._position = path, span, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, len(self._span))[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        with io.FileIO(self._path) as file:
            file.seek(self._span.start + self._position)
            count = file.readinto(memoryview(buffer)[: len(self._span[self._position :])])
        self._position += count
        return count
