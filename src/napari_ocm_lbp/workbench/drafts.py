"""Finding work again: drafts, which are studies begun without a folder, and recent studies."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import platformdirs

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.writing import write_text
from napari_ocm_lbp.study.editing import save_as
from napari_ocm_lbp.study.file_names import ANNOTATIONS, ROWS, STUDY_FILES
from napari_ocm_lbp.study.saving import undo_interrupted
from napari_ocm_lbp.study.study import Study

SAMPLE_DRAFT = "synthetic sample"
SAMPLE_FRAME = 88
"""Of its video, at which the NBI sample opens."""
_MADE = ".made-"
_RECENT, _MOST_RECENT = "recent.txt", 10


def drafts_folder() -> Path:
    """Where drafts are kept. ``OCM_LBP_DRAFTS`` moves it."""
    usual = Path(platformdirs.user_data_dir("napari-ocm-lbp", False)) / "drafts"
    return Path(os.environ.get("OCM_LBP_DRAFTS") or usual).absolute()


def new_draft(kind: str = "draft") -> Path:
    """A folder that does not exist yet."""
    return drafts_folder() / f"{kind} {time.strftime('%Y-%m-%d %H.%M')} {uuid4().hex[:4]}"


def is_draft(folder: Path) -> bool:
    return folder.parent == drafts_folder()


def is_sample(folder: Path) -> bool:
    return is_draft(folder) and folder.name.startswith(SAMPLE_DRAFT)


def mark_as_made(folder: Path, kind: str) -> None:
    """Note that a sample is whole. Whatever is written to it later is the user's."""
    write_text(folder / f"{_MADE}{kind}", "")


def untouched_samples(kind: str = "*") -> list[Path]:
    """The samples that nobody has edited, which can serve again and need no recovery."""

    def is_last(mark: Path) -> bool:
        files = (file for file in mark.parent.rglob("[!.]*") if file.is_file())
        return all(file.stat().st_mtime_ns <= mark.stat().st_mtime_ns for file in files)

    return [mark.parent for mark in drafts_folder().glob(f"*/{_MADE}{kind}") if is_last(mark)]


def draft_title(folder: Path) -> str:
    """Its date, and the first image that it has an annotation of."""
    title = folder.name.rpartition(" ")[0]
    stems = [file.name.partition(".")[0] for file in folder.glob(f"{ANNOTATIONS}/[!.]*")]
    return f"{title}: {min(stems)}" if stems and not is_sample(folder) else title


def list_drafts() -> list[Path]:
    """Those that hold work, newest first, and the samples last."""
    untouched = untouched_samples()
    found = (each for each in drafts_folder().glob(f"*/{ROWS}") if each.parent not in untouched)
    tables = [table for table in found if len(table.read_bytes().splitlines()) > 1]
    tables.sort(key=lambda table: (is_sample(table.parent), -table.stat().st_mtime_ns))
    return [table.parent for table in tables]


def edit_in_draft(study: Study, edit: Callable[[Study], Study]) -> Study:
    """Make an edit in a copy of the study. If that fails too, no copy is left."""
    folder = new_draft()
    try:
        return edit(save_as(study, folder))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def list_recent() -> list[Path]:
    """The folders of the studies that were last opened or saved, newest first."""
    try:
        lines = (drafts_folder() / _RECENT).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return []
    return [Path(line) for line in lines.splitlines()]


def note_recent(folder: Path) -> None:
    if not is_draft(folder := folder.absolute()):
        folders = [*dict.fromkeys([folder, *list_recent()])][:_MOST_RECENT]
        with suppress(InputError):  # The list is a convenience, and must not stop the work.
            write_text(drafts_folder() / _RECENT, "".join(f"{each}\n" for each in folders))


def move_study(study: Study, folder: Path) -> Study:
    """Save the study in another folder. A draft takes its files along, and is then removed."""
    folder = folder.expanduser().absolute()
    if folder.is_relative_to(drafts_folder()):
        raise InputError(f"{folder}: is among the drafts. Choose a folder of your own.")
    undo_interrupted(folder)
    if any((folder / name).exists() for name in STUDY_FILES):
        raise InputError(f"{folder}: already holds a study. Choose another folder.")
    moved = save_as(study, folder, with_images=is_draft(study.folder))
    if is_draft(study.folder):
        # Without its table, what a kill leaves of the draft is not offered as work.
        with suppress(OSError):
            study.path_of(ROWS).unlink()
        shutil.rmtree(study.folder, ignore_errors=True)
    return moved
