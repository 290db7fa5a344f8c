"""A folder of results, in which only what we wrote is ever replaced or removed."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from uuid import uuid4

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.fingerprint import file_hash
from napari_ocm_lbp.files.writing import DRAFT_PREFIX, move, write_text, writing_to
from napari_ocm_lbp.progress import tell

LEDGER = ".ocm-lbp.json"
"""Lists the files that we wrote, each with the hash of its content."""
REPORT_LEDGER = ".ocm-lbp-report.json"
"""A report has its own, so that it can share a folder with a batch."""


def own_files(folder: Path, ledger: str = LEDGER) -> dict[str, str]:
    """The ledger of a folder; empty if it has none that can be read."""
    try:
        listed = json.loads((folder / ledger).read_bytes())["files"].items()
        return {name: digest for name, digest in listed if Path(name).name == name}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def refuse_foreign(folder: Path, names: Iterable[str], ledger: str = LEDGER) -> None:
    """Refuse to write files whose names someone else has taken."""
    ours = own_files(folder, ledger)
    for name in names:
        if name not in ours and (folder / name).exists():
            raise InputError(
                f"{folder / name}: is not a result of ours, so it is not replaced. "
                "Move it, or choose another folder."
            )


@contextmanager
def publishing(folder: Path, drafts: Path | None = None, ledger: str = LEDGER) -> Iterator[Path]:
    """Give a hidden draft folder, whose files become our files in ``folder`` once all are whole.

    ``drafts`` is where the draft is made; by default, in ``folder`` itself.
    """
    draft = (drafts or folder) / f"{DRAFT_PREFIX}{uuid4().hex}"
    try:
        with writing_to(folder, stand_in=draft):
            draft.mkdir(parents=True)
            yield draft
            written = {file.name: file_hash(file) for file in draft.iterdir()}
            if folder.exists():
                _merge(draft, folder, written, ledger)
            else:
                _write_ledger(draft, written, ledger)
                move(draft, folder, in_use=draft)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def refuse_open(folder: Path) -> None:
    """Refuse, before any slow work, results that another program keeps us from replacing."""
    for file in (folder / name for name in own_files(folder)):
        if file.exists():
            with writing_to(file):
                move(file, file, in_use=file)


def withdraw(folder: Path, ledger: str = LEDGER) -> None:
    """Remove all our files from a folder, or none if one is open in another program.

    One that was edited since is kept under another name.
    """
    ours = {folder / name: digest for name, digest in own_files(folder, ledger).items()}
    if not (present := [file for file in ours if file.exists()]):
        return
    trash, moved = folder / f"{DRAFT_PREFIX}{uuid4().hex}", dict[Path, Path]()
    with writing_to(folder):
        trash.mkdir()
        try:
            for file in present:
                place = trash / file.name if file_hash(file) == ours[file] else _spare_name(file)
                move(file, place, in_use=file)
                moved[file] = place
        except BaseException:
            for file, place in moved.items():
                move(place, file, in_use=place)
            raise
        finally:
            shutil.rmtree(trash, ignore_errors=True)
    for file, place in moved.items():
        if place.parent == folder:
            tell(f"{file} was changed since it was written. It is kept as {place.name}.")


def _spare_name(file: Path) -> Path:
    stem, dot, suffixes = file.name.partition(".")
    spares = (file.with_name(f"{stem}-edited-{number}{dot}{suffixes}") for number in count(1))
    return next(spare for spare in spares if not spare.exists())


def remove_drafts(folder: Path) -> None:
    """Clear away what a killed run left. No other run may be writing to ``folder``."""
    for draft in folder.glob(f"{DRAFT_PREFIX}*"):
        shutil.rmtree(draft, ignore_errors=True)


def _merge(draft: Path, folder: Path, written: dict[str, str], ledger: str) -> None:
    """At every step, the ledger covers what is there, and old and new files never mix."""
    refuse_foreign(folder, written, ledger)
    _write_ledger(draft, written, ledger)
    withdraw(folder, ledger)
    for name in (ledger, *written):
        move(draft / name, folder / name, in_use=draft / name)


def _write_ledger(folder: Path, files: dict[str, str], ledger: str) -> None:
    write_text(folder / ledger, json.dumps({"version": 1, "files": files}))
