"""Refuse an output path before the slow work, if it cannot be written or would destroy data."""

import os
from pathlib import Path
from uuid import uuid4

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.writing import writing_to
from napari_ocm_lbp.study.file_names import ROWS, STUDY_FILES


def output_file(path: Path, suffix: str) -> Path:
    """``path``, if it is free or holds an earlier output of the kind that ``suffix`` names.

    No image, annotation or histology has such a suffix, so no input is ever replaced.
    """
    path = path.expanduser()
    with writing_to(path):
        if path.is_dir():
            raise InputError(f"{path}: is a folder. Give the name of a {suffix} file.")
        if {path.name.lower(), path.resolve().name.lower()} & set(STUDY_FILES):
            raise InputError(f"{path}: that name belongs to a study. Choose another.")
        if path.suffix.lower() != suffix and (path.exists() or path.suffix):
            raise InputError(f"{path}: the name must end in {suffix}.")
        _try_writing(path.absolute().parent)
    return path


def output_folder(path: Path, study: Path | None = None) -> Path:
    """``path``, if files can be written in it and it is not the folder of a study."""
    path = path.expanduser()
    with writing_to(path):
        if path.exists() and not path.is_dir():
            raise InputError(f"{path}: is a file. Give the name of a folder.")
        names = [file.name.lower() for file in path.iterdir()] if path.is_dir() else []
        if ROWS in names or (study and study.expanduser().resolve() == path.resolve()):
            example = path / "results"
            raise InputError(f"{path}: holds a study. Choose another folder, such as {example}.")
        _try_writing(path.absolute())
    return path


def _try_writing(folder: Path) -> None:
    """In the nearest folder that exists, so that a later refusal leaves nothing behind."""
    nearest = next(filter(os.path.lexists, (folder, *folder.parents)), folder)
    # Not tempfile, which on Windows tries billions of names in a folder that denies us.
    probe = nearest / f".{uuid4().hex}.part"
    probe.touch(exist_ok=False)
    probe.unlink()
