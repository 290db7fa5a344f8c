"""Writes that either finish or leave the old file as it was."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from boltons.fileutils import atomic_save

from napari_ocm_lbp.errors import InputError

DRAFT_PREFIX = ".ocm-lbp-draft-"
"""Starts the name of a hidden folder whose files are moved into place once all are whole."""
_WAITS = (0.01, 0.03, 0.1, 0.2)
"""In seconds, for a virus scanner or one of our own threads to close a file."""


class FileInUseError(InputError):
    """A file cannot be replaced, most likely because Windows has it open in another program."""

    @classmethod
    def of(cls, path: Path) -> "FileInUseError":
        return cls(
            f"{path}: is open in another program, such as a spreadsheet, or is read-only. "
            "Close it there, and try again."
        )


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of ``path`` once it is whole."""
    with writing_to(path):
        if path.parent.name.startswith(DRAFT_PREFIX):
            # Waiting for the disk after each of a batch's small files would double its time.
            with path.open("wb") as file:
                yield file
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        part, is_whole = path.with_name(f".{uuid4().hex}.part"), False
        try:
            with atomic_save(str(path), part_file=part.name) as file:
                yield file
                is_whole = True
        except OSError as error:
            part.unlink(missing_ok=True)
            # On Windows, boltons gives no error number for a file that it could not replace.
            if is_whole and error.errno is None:
                raise FileInUseError.of(path) from error
            raise


@contextmanager
def writing_to(path: Path, stand_in: Path | None = None) -> Iterator[None]:
    """Turn a full disk or a lack of rights into one line that names ``path``.

    ``stand_in`` is a hidden file or folder that is written first, and that no message should name.
    """
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error}).") from error
    except InputError as error:
        if stand_in:
            error.args = (str(error).replace(str(stand_in), str(path)),)
        raise


def write_text(path: Path, text: str) -> None:
    """Write ``text`` as UTF-8, atomically."""
    with replacing(path) as file:
        file.write(text.encode())


def copy_file(source: Path, path: Path) -> None:
    """Copy ``source`` to ``path``, atomically."""
    with source.open("rb") as original, replacing(path) as file:
        shutil.copyfileobj(original, file)


def move(source: Path, path: Path, in_use: Path) -> None:
    """Rename a file. If Windows refuses for more than a moment, ``in_use`` is taken to be open."""
    for wait in (*_WAITS, None):
        try:
            source.replace(path)
            return
        except PermissionError as error:
            if not in_use.exists():
                raise
            if wait is None:
                raise FileInUseError.of(in_use) from error
            time.sleep(wait)
