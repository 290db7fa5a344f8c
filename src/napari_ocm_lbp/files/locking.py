"""Keep other programs of ours out of a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.writing import writing_to


@contextmanager
def locking(path: Path, if_taken: InputError, wait_seconds: float = 0) -> Iterator[None]:
    """Hold the lock file ``path``. The system frees the lock of a program that is killed."""
    lock = FileLock(path)
    with writing_to(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(wait_seconds, poll_interval=0.005)
        except Timeout:
            raise if_taken from None
    try:
        yield
    finally:
        lock.release()
