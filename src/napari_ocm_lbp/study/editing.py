"""Edits that reach past the tables, into the annotations or to another folder."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import Annotation, Mask, name_key
from napari_ocm_lbp.files.annotation_reading import named_classes
from napari_ocm_lbp.files.writing import copy_file
from napari_ocm_lbp.progress import tell, track
from napari_ocm_lbp.study.annotations import is_own_file
from napari_ocm_lbp.study.classes import TissueClass, find_class, is_placeholder, with_classes
from napari_ocm_lbp.study.rows import PATH_COLUMNS
from napari_ocm_lbp.study.saving import Revisions, undo_interrupted
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.study.unlisted import with_restored


def rename_class(study: Study, old: str, new: str) -> Study:
    """Rename a class in the tables and in every annotation, and save the study.

    The new name may be another tissue's, so the role, merging and description do not carry over.
    """
    tissue, new = _existing(study, old), " ".join(new.split())
    renamed = replace(tissue, name=new)
    if name_key(new) != name_key(tissue.name) and not is_placeholder(tissue.name):
        renamed = replace(renamed, role=None, implied_role=None, merge_into=None, description="")
    classes = [renamed if c is tissue else c for c in study.classes]
    classes = [replace(c, merge_into=new) if c.merge_into == tissue.name else c for c in classes]
    study = _relabel(replace(study, classes=tuple(classes)), old, new)
    now = _existing(study, new)
    changes = []
    if tissue.role and now.role != tissue.role:
        changes.append(f"Its role is {now.role}." if now.role else "It has no role: give it one.")
    if now.description != tissue.description:
        changes.append(f"Its description, '{tissue.description}', is cleared.")
    if changes:
        tell(" ".join([f"'{tissue.name}' is now '{new}'.", *changes]))
    return study


def remove_class(study: Study, name: str) -> Study:
    """Remove a class, and save the study. Its strokes are erased; its regions lose their class."""
    tissue = _existing(study, name)
    if tissue.value is not None:
        raise InputError(
            f"{study.folder}: '{name}' stands for the value {tissue.value} of imported masks. "
            "Merge it into another class, or edit classes.csv."
        )
    classes = tuple(c for c in study.classes if c is not tissue)
    return _relabel(replace(study, classes=classes), name, None)


def _existing(study: Study, name: str) -> TissueClass:
    tissue = find_class(study.classes, name)
    if tissue is None:
        raise InputError(f"{study.folder}: the study has no class '{name}'.")
    return tissue


def _relabel(study: Study, old: str, new: str | None) -> Study:
    key = name_key(old)
    rows = tuple(replace(r, label=new) if name_key(r.label or "") == key else r for r in study.rows)
    study = replace(study, rows=rows)
    study.check_savable()
    changed: dict[int, Annotation] = {}
    for index, row in enumerate(track(rows, "Updating annotations")):
        path = study.path_of(row.annotation or "")
        if path.is_file() and key in map(name_key, named_classes(path) or ()):
            changed[index] = _relabelled(study.read_annotation(row), key, new)
    return study.save(changed)


def _relabelled(annotation: Annotation, key: str, new: str | None) -> Annotation:
    if isinstance(annotation, Mask):
        return annotation.renamed(new if name_key(n) == key else n for n in annotation.classes)
    return tuple(replace(r, label=new) if name_key(r.label or "") == key else r for r in annotation)


def restore_unlisted(study: Study) -> Study:
    """Give our unlisted annotations back to their rows, and save the study."""
    rows, classes, files = study.rows, study.classes, []
    for lost in study.unlisted():
        if lost.row:
            files.append(study.path_of(lost.file))
            rows = with_restored(rows, lost.row)
            classes = with_classes(classes, named_classes(files[-1]) or ())
    study = replace(study, rows=rows, classes=classes).save()
    for file in files:
        study.revisions.note(file)
    return study


def dismiss_unlisted(study: Study) -> Study:
    """Stop offering our unlisted annotations, and save the study. Their files stay."""
    return study.save(dismissed=[lost.file for lost in study.unlisted()])


def save_as(study: Study, folder: str | os.PathLike[str], *, with_images: bool = False) -> Study:
    """Save the study in a folder that holds none, with copies of the annotations that we made.

    ``with_images`` copies all else in the study's folder that the rows name, and our unlisted
    annotations. Otherwise images and imported annotations stay where they are.
    """
    copy = replace(study, folder=Path(folder).absolute(), revisions=Revisions())
    undo_interrupted(copy.folder)
    named = {getattr(row, column) for row in study.rows for column in PATH_COLUMNS} - {None}
    taken = {file for file in named if is_own_file(file)}
    if with_images:
        inside = (f for f in named if not Path(f).anchor and ".." not in Path(f).parts)
        taken |= {*inside, *(lost.file for lost in study.unlisted())}
    sources = (p for f in sorted(taken) for p in (study.path_of(f), *study.path_of(f).rglob("*")))
    copies = {study.relative(path): partial(copy_file, path) for path in sources if path.is_file()}
    for file in copies:
        if copy.path_of(file).exists():
            raise InputError(f"{copy.path_of(file)}: already exists. Choose another folder.")

    def moved(file: str) -> str:
        return file if file in taken else copy.relative(os.path.normpath(study.path_of(file)))

    rows = []
    for row in study.rows:
        paths: dict[str, Any] = {column: getattr(row, column) for column in PATH_COLUMNS}
        paths = {column: path and moved(path) for column, path in paths.items()}
        rows.append(replace(row, **paths))
    copy = replace(copy, rows=tuple(rows)).save(files=copies)
    # Unlisted annotations stay on offer, as files that this study has not seen in its rows.
    for file in taken - named:
        del copy.revisions.hashes[copy.path_of(file)]
    return copy
