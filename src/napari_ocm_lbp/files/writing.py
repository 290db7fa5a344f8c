"""Writes that either finish or leave the old file as it was."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from boltons.fileutils import atomic_save

from napari_ocm_lbp.errors import InputError

DRAFT_PREFIX = ".ocm-lbp-draft-"
"""Starts the name of a hidden folder whose files are moved into place once all are whole."""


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
        with atomic_save(str(path), part_file=f".{uuid4().hex}.part") as file:
            yield file


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turn a full disk or a lack of rights into one line that names ``path``."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error}).") from error


def write_text(path: Path, text: str) -> None:
    """Write ``text`` as UTF-8, atomically."""
    with replacing(path) as file:
        file.write(text.encode())
