"""What a folder holds. Studies, batches and the dock all ask here."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation_reading import is_mask, named_classes, read_annotation
from napari_ocm_lbp.files.dicom_series import find_series, why_not_joined
from napari_ocm_lbp.files.opening import could_be_scan, is_zarr
from napari_ocm_lbp.files.owned_folder import own_files
from napari_ocm_lbp.files.tile_layout import find_mosaic
from napari_ocm_lbp.progress import tell, track
from napari_ocm_lbp.study.annotations import is_own_file
from napari_ocm_lbp.study.file_names import ANNOTATIONS, ROWS
from napari_ocm_lbp.study.pairing import (
    REGION_SUFFIXES,
    is_named_as_annotation,
    pair_annotations,
)
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.wording import listing

_MASKS = ("masks", "labels", ANNOTATIONS)
_SPLITS = ("train", "training", "val", "valid", "validation", "test", "testing")
_NO_CLASS = ("images", *_SPLITS, *_MASKS)


@dataclass(frozen=True)
class Found:
    """One thing in a folder that has to get a result or an error."""

    path: Path
    """A file that could be a scan, a folder of tiles or of DICOM slices, or a study."""
    tiles: str | None = None
    """The grid of a folder whose tiles are placed by their names."""
    annotation: Path | None = None
    is_study: bool = False
    error: str | None = None
    """Why a folder could not be looked into."""


def folder_contents(folder: Path, tiles: str | None = None, studies: bool = False) -> list[Found]:
    """All that could be a scan at any depth, each with the annotation that is named after it.

    A file stands for itself. With the grid ``tiles``, the images of each folder are one mosaic.
    With ``studies``, a folder that has a ``study.csv`` is not looked into.
    """
    if not os.path.isdir(folder):  # noqa: PTH112 (also for names that are too long)
        return [Found(folder, is_study=studies and folder.name.lower() == ROWS)]
    found = _with_series_joined(folder, list(_walk(folder, tiles, studies)))
    relative = {each.path: each.path.relative_to(folder) for each in found}
    named = {path for path, name in relative.items() if is_named_as_annotation(name)}
    if not named:
        return found
    images = [each.path for each in found if each.path not in named and not each.is_study]
    pairing = pair_annotations(images, [each.path for each in found if each.path in named])
    # A name is not enough: scan_roi.tif may be a scan, and scan.json anything.
    fitting = track([*pairing.pairs.values(), *pairing.ambiguous], "Checking annotations")
    annotations = set(filter(_reads_as_annotation, fitting))
    pairs = {image: file for image, file in pairing.pairs.items() if file in annotations}
    if unclear := [relative[file].as_posix() for file in pairing.ambiguous if file in annotations]:
        tell(
            f"{folder}: the names of these annotations fit several images or each other, so they "
            f"are not used: {listing(unclear)}. Pair them in a study.csv."
        )

    def is_scan(path: Path) -> bool:
        if path in annotations:
            return False
        return not path.name.casefold().endswith(REGION_SUFFIXES) or could_be_scan(path)

    return [replace(each, annotation=pairs.get(each.path)) for each in found if is_scan(each.path)]


def _walk(folder: Path, tiles: str | None, studies: bool) -> Iterator[Found]:
    """Every possible scan, and every file of regions."""
    if is_zarr(folder):
        yield Found(folder)
        return
    try:
        entries = _entries(folder)
        if studies and any(entry.name.lower() == ROWS for entry in entries):
            yield Found(folder, is_study=True)
            return
        mosaic = find_mosaic(folder, tiles)
    except OSError as error:
        yield Found(folder, error=f"{folder}: cannot be read ({error.strerror}).")
        return
    if mosaic:
        yield Found(folder, mosaic.grid)
    for entry in entries:
        if os.path.isdir(entry):  # noqa: PTH112 (also where we lack the rights to look)
            if not _loops(entry):
                yield from _walk(entry, tiles, studies)
        elif not (mosaic and entry in mosaic.files) and _matters(entry):
            yield Found(entry)


def _with_series_joined(folder: Path, found: list[Found]) -> list[Found]:
    """A folder stands for the slices of its DICOM series, so that they are one specimen."""
    by_folder: dict[Path, list[Path]] = {}
    for each in found:
        by_folder.setdefault(each.path.parent, []).append(each.path)
    series_in = {parent: s for parent, files in by_folder.items() if (s := find_series(files))}
    if not series_in:
        return found
    slices = {file for series in series_in.values() for each in series for file in each.files}
    others = (each.path for each in found if each.path not in slices)
    named = [path for path in others if is_named_as_annotation(path.relative_to(folder))]
    annotated = {file.parent for file in pair_annotations(list(slices), named).pairs}
    volume_of: dict[Path, Found] = {}
    for parent, series in series_in.items():
        cause = why_not_joined(series)
        if not cause and parent in annotated:
            cause = "its DICOM slices have annotations of their own. Give them one specimen"
        if cause:
            tell(f"{parent}: {cause}. Until then, each slice counts as a specimen by itself.")
        else:
            volume_of |= dict.fromkeys(series[0].files, Found(parent))
    return list(dict.fromkeys(volume_of.get(each.path, each) for each in found))


def _entries(folder: Path) -> list[Path]:
    """What is neither hidden nor a result of ours, with scan2 before scan10."""

    def order(path: Path) -> tuple[str, str]:
        return re.sub(r"\d+", lambda n: n[0].zfill(20), path.name.casefold()), path.name

    passed_over = {*own_files(folder), "__MACOSX"}
    shown = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted((path for path in shown if path.name not in passed_over), key=order)


def _matters(file: Path) -> bool:
    if is_own_file(f"{file.parent.name}/{file.name}"):
        return False
    is_broken_link = not os.path.exists(file)  # noqa: PTH110 (also for links that loop)
    return is_broken_link or file.name.casefold().endswith(REGION_SUFFIXES) or could_be_scan(file)


def _loops(folder: Path) -> bool:
    """Whether a link leads back to a folder that it was reached through."""
    if not folder.is_symlink():
        return False
    target = folder.resolve()
    return any(above.resolve().is_relative_to(target) for above in folder.absolute().parents)


def _reads_as_annotation(path: Path) -> bool:
    try:
        # Of a label stack, one plane is read, and the values of all are checked.
        plane = 0 if is_mask(path) else None
        return bool(named_classes(path) or read_annotation(path, plane=plane))
    except InputError:
        # A damaged file of regions stays paired, so that its error is shown.
        return path.suffix.lower() in (".geojson", ".roi")


def rows_from_folder(folder: Path, tiles: str | None = None) -> tuple[Row, ...]:
    """A row for each image, from a layout of ``[split/][class/[specimen/]]image``."""
    found = folder_contents(folder, tiles)
    for each in found:
        if each.error:
            raise InputError(each.error)
    found = _without_unpaired_masks(folder, found)
    levels = [_levels(each.path.relative_to(folder)) for each in found]
    if has_specimens := _are_specimens(levels):
        tell(
            f"{folder}: the folders within each class, such as {levels[0][1]}, are taken for "
            "specimens. If they are not, write a study.csv."
        )
    # One folder beside the masks, such as scans, is no class.
    is_annotated = any(each.annotation for each in found)
    has_labels = not is_annotated or len({tuple(names[:1]) for names in levels}) > 1
    rows = []
    for each, names in zip(found, levels, strict=True):
        drawn = each.annotation
        names_its_classes = drawn and has_labels and _names_classes(drawn)
        rows.append(
            Row(
                each.path.relative_to(folder).as_posix(),
                specimen=names[1] if has_specimens else None,
                label=names[0] if names and has_labels and not names_its_classes else None,
                annotation=drawn.relative_to(folder).as_posix() if drawn else None,
                tiles=each.tiles,
            )
        )
    return tuple(rows)


def _levels(relative: Path) -> list[str]:
    return [name for name in relative.parts[:-1] if name.lower() not in _NO_CLASS]


def _names_classes(annotation: Path) -> bool:
    try:
        return bool(named_classes(annotation))
    except InputError:
        return False


def _without_unpaired_masks(folder: Path, found: Sequence[Found]) -> list[Found]:
    """The masks in a folder such as ``masks`` must not become images. Its scans stay."""

    def is_filed_as_mask(each: Found) -> bool:
        return any(name.lower() in _MASKS for name in each.path.relative_to(folder).parts[:-1])

    def names(some: set[Found]) -> str:
        return listing(sorted(each.path.relative_to(folder).as_posix() for each in some))

    filed = set(filter(is_filed_as_mask, found))
    masks = {each for each in filed if _reads_as_annotation(each.path)}
    if scans := filed - masks:
        tell(f"{folder}: these do not read as masks, and are taken for scans: {names(scans)}.")
    if masks:
        cause = f"{folder}: these look like masks, but fit no image: {names(masks)}."
        if not any(each.annotation for each in found):
            raise InputError(
                f"{cause} Pair them with their images in a study.csv with the columns image and "
                "annotation."
            )
        tell(f"{cause} They are left out.")
    return [each for each in found if each not in masks]


def _are_specimens(levels: Sequence[Sequence[str]]) -> bool:
    """Whether each image lies in a folder within its class, and some class has several."""
    if not all(len(names) > 1 for names in levels):
        return False
    return len({(names[0], names[1]) for names in levels}) > len({names[0] for names in levels})
