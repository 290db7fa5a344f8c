"""Turn what the user points at (files, folders, pixels in memory) into rows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import shapely
import tifffile

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import Region
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.opening import is_image_file
from napari_ocm_lbp.files.pixel_size import pixel_size_of
from napari_ocm_lbp.files.reading import list_datasets, read_image
from napari_ocm_lbp.files.writing import replacing
from napari_ocm_lbp.progress import tell, track
from napari_ocm_lbp.study.annotations import complete_classes
from napari_ocm_lbp.study.classes import TissueClass, find_class
from napari_ocm_lbp.study.folders import rows_from_folder
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.workbench.document import TEMPLATES
from napari_ocm_lbp.workbench.drafts import (
    SAMPLE_DRAFT,
    SAMPLE_FRAME,
    mark_as_made,
    new_draft,
    untouched_samples,
)

_BAND_ROWS = 1024
_TILE = 512
"""The side of the tiles in which a layer's pixels are saved."""


def make_sample(kind: str) -> Study:
    """A new OCM sample has only its first specimen, so that its map comes sooner."""
    from napari_ocm_lbp.batch.demo import make_demo

    if made := untouched_samples(kind):
        return Study.open(made[0], check_files=False)
    study = make_demo(new_draft(SAMPLE_DRAFT), kind, begin_only=True)
    study = _with_video(study) if kind == "nbi" else study
    mark_as_made(study.folder, kind)
    return study


def rest_of_sample(folder: Path) -> tuple[Row, ...]:
    from napari_ocm_lbp.batch.demo import rest_of_demo

    return rest_of_demo(folder)


def _with_video(study: Study) -> Study:
    """One more patient's video comes first, at a frame with a region that is still to be graded."""
    from napari_ocm_lbp.synthetic.nbi import write_video

    row = Row("images/synthetic-video.mp4", "synthetic-patient-07", plane=SAMPLE_FRAME)
    write_video(study.path_of(row.image), (360, 480))
    region = Region(shapely.Point(290, 190).buffer(95, quad_segs=4))
    return replace(study, rows=(row, *study.rows)).store_annotation(0, (region,))


def rows_for(
    study: Study, paths: Iterable[Path], by_specimen: bool = False, **choices: Any
) -> list[Row]:
    """A row for each image, also for one that does not open. ``choices`` are its cells.

    Subfolders name classes or, ``by_specimen``, specimens.
    """
    found: list[Row] = []
    for path in (path.expanduser().absolute() for path in paths):
        inside = rows_from_folder(path, choices.get("tiles")) if path.is_dir() else (Row("."),)
        if by_specimen:
            inside = tuple(replace(r, specimen=r.label or r.specimen, label=None) for r in inside)
        for row in inside:
            annotation = row.annotation and (path / row.annotation).as_posix()
            row = replace(row, image=(path / row.image).as_posix(), annotation=annotation)
            found.append(replace(row, **{**choices, "tiles": row.tiles}))
        if not inside:
            raise InputError(f"{path}: holds no images.")
    opening, failing, problems = [], [], []
    for row in track(found, "Opening images"):
        try:
            study.image(replace(row, plane=None)).select(plane=row.plane or 0)
            opening.append(row)
        except InputError as error:
            failing.append(row)
            problems.append(str(error))
    if not opening:
        raise InputError(problems[0] if problems else "Choose an image.")
    if problems:
        tell(f"{len(problems)} of {len(found)} images do not open. {' '.join(problems[:3])}")
    return [*rows_by_plane(study, opening), *failing]


def rows_by_plane(study: Study, rows: Iterable[Row]) -> Iterator[Row]:
    """``rows``, where one whose annotation marks planes of a stack becomes a row for each.

    The dock edits an annotation plane by plane, and a stroke on one must not replace the others.
    """
    for row in rows:
        planes = None
        if row.annotation and row.plane is None:
            with suppress(InputError):  # Showing the row reports the cause.
                planes = study.annotated_planes(row) if study.image(row).plane_count > 1 else None
        yield from (replace(row, plane=plane) for plane in planes) if planes else (row,)


def classes_for(study: Study, rows: Sequence[Row]) -> tuple[TissueClass, ...]:
    """The study's classes, and those that new rows' annotations need; none if they have none."""
    if not any(row.annotation for row in rows):
        return ()
    is_unused = study.classes in TEMPLATES.values() and not any(r.has_samples for r in study.rows)
    return complete_classes(study.folder, rows, () if is_unused else study.classes, [], [])


def row_of_file(image: Image, file: Row) -> Row | None:
    """``file`` with the sizes of ``image``, if it holds exactly the same pixels."""
    file = replace(file, image=Path(file.image).absolute().as_posix())
    try:
        stored = read_image(file.image, dataset=file.dataset, channel=file.channel)
        if not _same_pixels(stored, image):
            return None
    except InputError:
        return None
    if image.spacing_um and image.spacing_um != stored.spacing_um:
        file = replace(file, pixel_size_um=pixel_size_of(image.spacing_um))
    if image.z_step_um and image.z_step_um != stored.z_step_um:
        file = replace(file, z_step_um=image.z_step_um)
    return file


def _same_pixels(stored: Image, image: Image) -> bool:
    ours, theirs = ((each.pixels.shape, each.pixels.dtype) for each in (image, stored))
    if ours != theirs or "C" in stored.axes or stored.is_color != image.is_color:
        return False
    for plane in track(range(image.plane_count), "Comparing with the file"):
        first, second = (each.select(plane=plane).pixels for each in (stored, image))
        for top in track(range(0, image.shape[0], _BAND_ROWS), "Reading the image"):
            band = slice(top, top + _BAND_ROWS)
            if not np.array_equal(first[band], second[band], equal_nan=first.dtype.kind == "f"):
                return False
    return True


def keep_pixels(study: Study, image: Image) -> Row:
    """Write pixels that no file holds into the study's folder, so that it reopens tomorrow."""
    stem = re.sub(r"[^\w-]+", "_", image.name)[:50]
    path = study.folder / "images" / f"{stem}-{uuid4().hex[:4]}.tif"
    stack = (image.plane_count,) if image.axes else ()
    color = (3,) if image.is_color else ()
    dtype = np.dtype(np.uint8) if image.pixels.dtype.kind == "b" else image.pixels.dtype
    planes = (image.select(plane=plane).pixels for plane in range(image.plane_count))
    tiles = (
        np.asarray(pixels[top : top + _TILE, left : left + _TILE], dtype)
        for pixels in planes
        for top in track(range(0, image.shape[0], _TILE), "Saving the layer's pixels")
        for left in range(0, image.shape[1], _TILE)
    )
    spacing = image.spacing_um
    with replacing(path) as file:
        tifffile.imwrite(
            tifffile.FileHandle(file, "wb", name=path.name),
            tiles,
            shape=(*stack, *image.shape, *color),
            dtype=dtype,
            tile=(_TILE, _TILE),
            bigtiff=np.prod(image.pixels.shape, dtype=float) * dtype.itemsize > 3e9,
            photometric="rgb" if color else "minisblack",
            metadata={"axes": "Z" * len(stack) + "YX" + "S" * len(color)},
            resolution=spacing and (10_000 / spacing[1], 10_000 / spacing[0]),
            resolutionunit="CENTIMETER" if spacing else None,
        )
    size = pixel_size_of(spacing) if spacing else None
    return Row(path.as_posix(), pixel_size_um=size, z_step_um=image.z_step_um)


def needs_choice(study: Study, path: Path) -> str | None:
    """``subfolders``, ``dataset`` or ``channel``, if the user must choose one to open this."""
    try:
        if path.is_dir() and not is_image_file(path):
            names = {row.label for row in rows_from_folder(path) if row.label}
            is_open = names and not any(find_class(study.classes, name) for name in names)
            return "subfolders" if is_open else None
        if len(list_datasets(path)) > 1:
            return "dataset"
        return "channel" if is_image_file(path) and "C" in read_image(path).axes else None
    except InputError:
        return None  # Adding it reports the cause.
