"""Writes that either finish or leave the old file as it was."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from boltons.fileutils import atomic_save

from napari_ocm_lbp.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of ``path`` once it is whole."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_save(str(path), part_file=f".{uuid4().hex}.part") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error}).") from error


def write_text(path: Path, text: str) -> None:
    """Write ``text`` as UTF-8, atomically."""
    with replacing(path) as file:
        file.write(text.encode())
