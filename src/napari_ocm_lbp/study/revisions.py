"""Notice that someone else has changed a study's files."""

from collections.abc import Iterable
from pathlib import Path

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.fingerprint import file_hash


class ChangedOnDiskError(InputError):
    """Saving would overwrite what someone else has saved."""


class Revisions:
    """What each file held when we last read or wrote it. Edited copies of a study share one."""

    def __init__(self) -> None:
        self._seen: dict[Path, str | None] = {}

    def note(self, path: Path) -> None:
        """Take the file as it is now to be ours."""
        self._seen[path] = _digest(path)

    def check(self, paths: Iterable[Path]) -> None:
        """Refuse if any file holds something that we have not seen. A deleted one loses nothing."""
        for path in paths:
            if _digest(path) not in (None, self._seen.get(path)):
                raise ChangedOnDiskError(
                    f"{path}: was changed by someone else, and is not overwritten. "
                    "Open the study again to see the changes."
                )


def _digest(path: Path) -> str | None:
    try:
        return file_hash(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from error
