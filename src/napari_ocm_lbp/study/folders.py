"""The rows of a study that has no ``study.csv``, from the images in its folder."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.owned_folder import own_files
from napari_ocm_lbp.files.reading import is_image_file, is_tile_folder
from napari_ocm_lbp.progress import tell
from napari_ocm_lbp.study.file_names import ANNOTATIONS
from napari_ocm_lbp.study.rows import Row

NOT_IMAGES = (ANNOTATIONS, "__macosx")
_NO_CLASS = ("images", "train", "training", "val", "valid", "validation", "test", "testing")


def rows_from_folder(folder: Path) -> tuple[Row, ...]:
    """A row for each image, from a layout of ``[split/][class/[specimen/]]image``."""
    if is_one_image(folder):
        return (Row("."),)
    tops = [entry for entry in entries(folder) if entry.name.lower() not in NOT_IMAGES]
    paths = [image.relative_to(folder) for image in _images_among(tops)]
    levels = [[name for name in path.parts[:-1] if name.lower() not in _NO_CLASS] for path in paths]
    for path, names in zip(paths, levels, strict=True):
        if names and names[0].lower() in ("masks", "labels"):
            raise InputError(
                f"{folder / path.parent}: looks like masks, not like a class. "
                "Pair them with their images in a study.csv with the columns image and annotation."
            )
    has_specimens = _are_specimens(levels)
    if has_specimens:
        tell(
            f"{folder}: the folders within each class, such as {levels[0][1]}, are taken for "
            "specimens. If they are not, write a study.csv."
        )
    return tuple(
        Row(path.as_posix(), names[1] if has_specimens else None, names[0] if names else None)
        for path, names in zip(paths, levels, strict=True)
    )


def _are_specimens(levels: Sequence[Sequence[str]]) -> bool:
    """Whether each image lies in a folder within its class, and some class has several."""
    if not all(len(names) > 1 for names in levels):
        return False
    return len({(names[0], names[1]) for names in levels}) > len({names[0] for names in levels})


def _images_among(paths: Iterable[Path], is_top: bool = True) -> Iterator[Path]:
    """Deeper down, a link to a folder is not followed: it might lead back up."""
    for path in paths:
        if is_one_image(path):
            yield path
        elif path.is_dir() and (is_top or not path.is_symlink()):
            yield from _images_among(entries(path), is_top=False)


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
