"""A file for decoders that live long, which must not keep users from moving or deleting it."""

import io
import os
from pathlib import Path
from typing import Any


def open_unheld(path: Path) -> io.BufferedReader:
    """A readable file that is open only during each read."""
    return io.BufferedReader(_Reopening(path), buffer_size=1 << 16)


class _Reopening(io.RawIOBase):
    def __init__(self, path: Path) -> None:
        self._path, self._position, self._size = path, 0, path.stat().st_size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        with io.FileIO(self._path) as file:
            file.seek(self._position)
            count = file.readinto(buffer)
        self._position += count
        return count
