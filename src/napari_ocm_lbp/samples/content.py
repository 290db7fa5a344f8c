"""Tell what has changed in a study, from what it holds and not from a record of its edits."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import xxhash

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation_reading import named_classes
from napari_ocm_lbp.files.fingerprint import Origin
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.study import Study


def study_digest(study: Study) -> str:
    """A hash of all that a model or a validation of the study depends on. Decodes no pixel."""
    rows = [
        (replace(row, line=None), _image_key(study.path_of(row.image)), annotation_key(study, row))
        for row in study.rows
    ]
    classes = [(tissue.name, tissue.role, tissue.merge_into) for tissue in study.classes]
    return xxhash.xxh3_128_hexdigest(ascii((rows, classes, study.settings)).encode())


def annotation_key(study: Study, row: Row) -> object:
    """The hash of a row's annotation, how it lies, and what names its classes if it does not."""
    if not row.annotation:
        return None
    path = study.path_of(row.annotation)
    try:
        content = Origin.of([path]).fingerprint()
        if _names_its_classes(path, content):
            return content, row.drawn_on
    except (OSError, InputError):
        return "unreadable"
    legend = tuple((c.name, c.color if c.value is None else c.value) for c in study.classes)
    return content, row.drawn_on, legend


@lru_cache(maxsize=65536)
def _names_its_classes(path: Path, _content: str | None) -> bool:
    return named_classes(path) is not None


def _image_key(path: Path) -> object:
    """Hashing a cohort's images would take too long for every stroke."""
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_size, stat.st_mtime_ns
