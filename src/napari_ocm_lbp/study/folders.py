"""The rows of a study that has no ``study.csv``, from the images in its folder."""

import re
from collections.abc import Iterator
from pathlib import Path

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.owned_folder import own_files
from napari_ocm_lbp.files.reading import is_image_file, is_tile_folder
from napari_ocm_lbp.study.rows import Row

ANNOTATIONS = "annotations"

NOT_IMAGES = (ANNOTATIONS, "__macosx")


def rows_from_folder(folder: Path) -> tuple[Row, ...]:
    """A row for each image; the subfolder that it is in, if any, is its label."""
    if is_one_image(folder):
        return (Row("."),)
    rows = []
    for entry in entries(folder):
        if is_one_image(entry):
            rows.append(Row(entry.name))
        elif entry.is_dir() and entry.name.lower() not in NOT_IMAGES:
            for image in _images_under(entry):
                rows.append(Row(image.relative_to(folder).as_posix(), label=entry.name))
    labels = {row.label.lower(): row.label for row in rows if row.label}
    if masks := labels.get("masks") or labels.get("labels"):
        raise InputError(
            f"{folder / masks}: looks like masks, not like a class. "
            "Pair them with their images in a study.csv with the columns image and annotation."
        )
    if list(labels) == ["images"]:
        return tuple(Row(row.image) for row in rows)
    return tuple(rows)


def _images_under(folder: Path) -> Iterator[Path]:
    for entry in entries(folder):
        if is_one_image(entry):
            yield entry
        elif entry.is_dir() and not entry.is_symlink():
            yield from _images_under(entry)


def is_one_image(path: Path) -> bool:
    """Whether a file or a whole folder is meant as one image."""
    return is_image_file(path) or (path.is_dir() and is_tile_folder(path))


def entries(folder: Path) -> list[Path]:
    """What is neither hidden nor a result of ours, with scan2 before scan10."""

    def order(path: Path) -> tuple[str, str]:
        return re.sub(r"\d+", lambda n: n[0].zfill(20), path.name.casefold()), path.name

    results = own_files(folder)
    try:
        shown = (path for path in folder.iterdir() if not path.name.startswith("."))
        return sorted((path for path in shown if path.name not in results), key=order)
    except OSError as error:
        raise InputError(f"{folder}: cannot be read ({error.strerror}).") from error
