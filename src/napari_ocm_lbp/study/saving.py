"""Write the files of one edit all together or not at all, and never over someone else's.

An edit locks the study's folder, writes its new files into a hidden staging folder, and lists them
in a journal. For each, it then moves the old file there and the new one into its place. The last
move commits the edit. Until then the journal undoes it: at once after an error, and after a kill
when the study is next opened or saved.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TypeAlias, TypeVar

from pydantic import BaseModel, ValidationError

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.fingerprint import file_hash
from napari_ocm_lbp.files.locking import locking
from napari_ocm_lbp.files.writing import FileInUseError, move, write_text, writing_to
from napari_ocm_lbp.progress import tell, track

T = TypeVar("T")
Writer: TypeAlias = Callable[[Path], None]
"""Writes a file's new content at the path that it is given."""

LOCK = ".ocm-lbp-edit.lock"
STAGING = ".ocm-lbp-edit"
_LOCK_SECONDS = 10
_UNLOCKED_READS = 3
_FEW_FILES = 5
"""An annotation, its index and the three tables are saved too quickly for a progress bar."""


class ChangedOnDiskError(InputError):
    """Saving would overwrite what someone else has saved."""


class Revisions:
    """What each file held when we last read or wrote it. Edited copies of a study share one."""

    def __init__(self) -> None:
        self.hashes: dict[Path, str | None] = {}

    def note(self, path: Path) -> None:
        """Take the file as it is now to be ours."""
        self.hashes[path] = _hash_of(path)

    def check(self, paths: Iterable[Path]) -> None:
        """Refuse if any file holds something that we have not seen. A deleted one loses nothing."""
        for path in paths:
            if _hash_of(path) not in (None, self.hashes.get(path)):
                raise ChangedOnDiskError(
                    f"{path}: was changed by someone else, and is not overwritten. "
                    "Open the study again to see the changes."
                )


class _Change(BaseModel):
    file: str
    """Relative to the study's folder."""
    number: int
    """Names the file's copies in the staging folder."""
    new_hash: str
    existed: bool

    def new(self, folder: Path) -> Path:
        return folder / STAGING / f"{self.number}.new"

    def old(self, folder: Path) -> Path:
        return folder / STAGING / f"{self.number}.old"


class _Journal(BaseModel):
    changes: list[_Change]


def write_together(folder: Path, writers: Mapping[str, Writer], revisions: Revisions) -> None:
    """Write files, named relative to ``folder``, in order. One that would not change is left alone.

    So a table that is open in a spreadsheet, which Windows does not let us replace, stops only the
    edits that change it.
    """
    paths = [folder / file for file in writers]
    with _locked(folder):
        _recover(folder)
        revisions.check(paths)
        try:
            files = track(writers, "Saving") if len(writers) > _FEW_FILES else writers
            staged = [_stage(folder, n, file, writers[file]) for n, file in enumerate(files)]
            # A spreadsheet knows nothing of our lock, and may have saved in the meantime.
            revisions.check(paths)
            _commit(folder, [c for c in staged if c.new_hash != _hash_of(folder / c.file)])
        finally:
            # If the undoing fails too, its journal stays for the next attempt.
            with suppress(InputError):
                _recover(folder)
        revisions.hashes |= {folder / change.file: change.new_hash for change in staged}


def read_together(folder: Path, tables: Sequence[Path], read: Callable[[], T]) -> T:
    """Call ``read`` on a study that is between two edits.

    It reads again if an edit came in between, so that a read-only study needs no lock.
    """

    def state() -> tuple[object, ...]:
        return _journal(folder).exists(), *map(_hash_of, tables)

    for _ in range(_UNLOCKED_READS):
        undo_interrupted(folder)
        before = False, *map(_hash_of, tables)
        try:
            result = read()
            if state() == before:
                return result
        except InputError:
            if state() == before:
                raise
    with _locked(folder):
        _recover(folder)
        return read()


def undo_interrupted(folder: Path) -> None:
    """Wait for an edit that is under way, and undo one whose program was killed."""
    if _journal(folder).exists():
        with _locked(folder):
            if _recover(folder):
                tell(f"{folder}: the last edit was interrupted, and has been undone.")


def _journal(folder: Path) -> Path:
    return folder / STAGING / "journal.json"


def _locked(folder: Path) -> AbstractContextManager[None]:
    taken = ChangedOnDiskError(f"{folder}: someone else is saving it. Try again.")
    return locking(folder / LOCK, taken, _LOCK_SECONDS)


def _stage(folder: Path, number: int, file: str, write: Writer) -> _Change:
    path = folder / file
    change = _Change(file=file, number=number, new_hash="", existed=path.exists())
    new = change.new(folder)
    with writing_to(path, stand_in=new):
        write(new)
        change.new_hash = file_hash(new)
    return change


def _commit(folder: Path, changes: list[_Change]) -> None:
    # One move is whole by itself, which keeps the saving of a stroke quick.
    if len(changes) > 1:
        journal = _journal(folder)
        with writing_to(folder, stand_in=journal):
            write_text(journal, _Journal(changes=changes).model_dump_json())
    for change in changes:
        with writing_to(path := folder / change.file):
            path.parent.mkdir(parents=True, exist_ok=True)
            if change.existed:
                if not os.access(path, os.W_OK):
                    raise FileInUseError.of(path)
                with suppress(OSError):  # Some network drives have no permissions to keep.
                    shutil.copymode(path, change.new(folder))
                if change is not changes[-1]:
                    move(path, change.old(folder), in_use=path)
            move(change.new(folder), path, in_use=path)


def _recover(folder: Path) -> bool:
    """Clear the staging folder, and say whether there was an unfinished edit to undo."""
    journal = _journal(folder)
    changes = _read_journal(folder, journal) if journal.exists() else []
    is_unfinished = bool(changes) and changes[-1].new(folder).exists()
    for change in reversed(changes[:-1]) if is_unfinished else ():
        with writing_to(path := folder / change.file):
            # Any other content was never replaced, or has been edited by hand since.
            if _hash_of(path) in (None, change.new_hash):
                if change.old(folder).exists():
                    move(change.old(folder), path, in_use=path)
                elif not change.existed:
                    path.unlink(missing_ok=True)
    with writing_to(folder):
        journal.unlink(missing_ok=True)
    shutil.rmtree(folder / STAGING, ignore_errors=True)
    return is_unfinished


def _read_journal(folder: Path, journal: Path) -> list[_Change]:
    """A study may come from anywhere, so its journal may touch only the study's own folder."""
    with suppress(OSError, ValidationError):
        changes = _Journal.model_validate_json(journal.read_bytes()).changes
        if not any(Path(c.file).anchor or ".." in Path(c.file).parts for c in changes):
            return changes
    raise InputError(f"{journal}: is damaged. Remove its folder, and check the study's last edit.")


def _hash_of(path: Path) -> str | None:
    try:
        return file_hash(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from error
