"""Edits that reach past the tables, into the annotations or to another folder."""

import os
from dataclasses import replace
from pathlib import Path

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import Annotation, Mask, name_key
from napari_ocm_lbp.files.annotation_reading import named_classes, read_annotation
from napari_ocm_lbp.files.writing import replacing
from napari_ocm_lbp.progress import track
from napari_ocm_lbp.study.annotations import is_own_file
from napari_ocm_lbp.study.classes import TissueClass, find_class
from napari_ocm_lbp.study.revisions import Revisions
from napari_ocm_lbp.study.study import Study


def rename_class(study: Study, old: str, new: str) -> Study:
    """Rename a class in the tables and in every annotation, and save the study."""
    tissue, new = _existing(study, old), " ".join(new.split())
    classes = [replace(c, name=new) if c is tissue else c for c in study.classes]
    classes = [replace(c, merge_into=new) if c.merge_into == tissue.name else c for c in classes]
    return _relabel(replace(study, classes=tuple(classes)), old, new)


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
            changed[index] = _relabelled(read_annotation(path, plane=row.plane), key, new)
    return study.store_annotations(changed).save()


def _relabelled(annotation: Annotation, key: str, new: str | None) -> Annotation:
    if isinstance(annotation, Mask):
        return annotation.renamed(new if name_key(n) == key else n for n in annotation.classes)
    return tuple(replace(r, label=new) if name_key(r.label or "") == key else r for r in annotation)


def save_as(study: Study, folder: str | os.PathLike[str]) -> Study:
    """Save the study in a folder that holds none, with copies of the annotations that we made.

    Images and imported annotations stay where they are.
    """
    copy = replace(study, folder=Path(folder).absolute(), revisions=Revisions())
    copy.check_savable()
    named = (file for row in study.rows for file in (row.annotation, row.histology_points))
    own = {file for file in named if file and is_own_file(file)}
    for file in own:
        if study.path_of(file).is_file():
            with replacing(copy.path_of(file)) as target:
                target.write(study.path_of(file).read_bytes())
            copy.revisions.note(copy.path_of(file))

    def moved(path: str) -> str:
        return path if path in own else copy.relative(os.path.normpath(study.path_of(path)))

    rows = tuple(
        replace(
            row,
            image=moved(row.image),
            annotation=row.annotation and moved(row.annotation),
            histology=row.histology and moved(row.histology),
            histology_points=row.histology_points and moved(row.histology_points),
        )
        for row in study.rows
    )
    return replace(copy, rows=rows).save()
