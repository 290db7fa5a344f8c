"""What a batch has to do: the planes and videos in the files, folders and studies given."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import xxhash

from napari_ocm_lbp.arrays import Shape
from napari_ocm_lbp.batch.outlines import outlines
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.prepared import exclusion_of
from napari_ocm_lbp.files.annotation import EXCLUDE, EXCLUDED, Annotation, Mask, Region
from napari_ocm_lbp.files.tile_layout import TileGrid
from napari_ocm_lbp.samples.image_samples import regions_of
from napari_ocm_lbp.study.file_names import ROWS
from napari_ocm_lbp.study.folders import NOT_IMAGES, entries, is_one_image
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.study import Study

Input: TypeAlias = str | os.PathLike[str] | Study


@dataclass(frozen=True)
class Choices:
    """How to read images, as in ``read_image``. A study's row has the last word."""

    dataset: str | None = None
    channel: str | None = None
    plane: int | None = None
    pixel_size_um: float | None = None
    tiles: str | None = None

    def __post_init__(self) -> None:
        if self.pixel_size_um is not None and not 0 < self.pixel_size_um < math.inf:
            raise InputError(f"The pixel size must be above 0, not {self.pixel_size_um}.")

    def under(self, row: Row) -> "Choices":
        given = {name: getattr(row, name) for name in vars(self)}
        return replace(self, **{name: value for name, value in given.items() if value is not None})


@dataclass(frozen=True, eq=False)
class Job:
    """One result to make."""

    name: str
    """The image, as the user or the study spells it."""
    path: Path
    choices: Choices
    study: Study | None = None
    rows: tuple[Row, ...] = ()
    error: str | None = None
    pixels: int = 0
    """In the plane, or in all the frames of a video; 0 until the file has been opened."""
    is_video: bool = False

    @property
    def specimen(self) -> str:
        return self.study.specimen_of(self.rows[0]) if self.study else self.name

    @property
    def title(self) -> str:
        plane = self.choices.plane
        return self.path.name + ("" if plane is None else f", plane {plane}")

    @property
    def folder_name(self) -> str:
        """Depends on this image alone, so that it stays as other inputs come and go."""
        own = self.choices
        identity = [os.path.realpath(self.path), own.dataset, own.channel]
        if self.study:
            row = self.rows[0]
            identity += [os.path.realpath(self.study.folder), row.tiles]
        digest = xxhash.xxh3_64_hexdigest(ascii(identity).encode())[:10]
        stem = re.sub(r"[^\w-]+", "_", self.path.stem)[:40]
        return f"{stem}-{digest}" + ("" if own.plane is None else f"-plane{own.plane:04}")

    def annotation(self, shape: Shape, with_regions: bool) -> Annotation | None:
        """What the image's rows exclude and, if asked for, the regions that they outline."""
        exclusions: list[Mask] = []
        regions: list[Region] = []
        for row in self.rows:
            on_plane = replace(row, plane=self.choices.plane)
            drawn = self.study.annotation(on_plane, shape) if self.study else None
            exclusions += filter(None, [exclusion_of(drawn, shape)])
            for area in filter(None, regions_of(row, drawn) if with_regions else ()):
                regions += _outlined(area, shape) if isinstance(area, Mask) else [area]
        if len(exclusions) == 1 and not regions:
            return exclusions[0]
        for mask in exclusions:
            regions.append(Region(outlines(mask.labels, mask.scale, shape)[EXCLUDED], EXCLUDE))
        return tuple(regions)


def _outlined(mask: Mask, shape: Shape) -> list[Region]:
    marked = (mask.labels != 0) & (mask.labels != EXCLUDED)
    return [Region(area) for area in outlines(marked, mask.scale, shape).values()]


def find_jobs(inputs: Iterable[Input], choices: Choices) -> Iterator[Job]:
    """A job for each image. An input that yields none becomes a job that holds its error."""
    if choices.tiles:
        TileGrid.parse(choices.tiles)  # A mistyped grid is refused once, and not for every image.
    for given in inputs:
        if isinstance(given, Study):
            path, jobs = given.folder, list(_of_study(given, choices))
        else:
            path = Path(given).expanduser()
            jobs = list(_of_path(path, choices))
        yield from jobs or [Job(str(path), path, choices, error=f"{path}: holds no images.")]


def is_study(path: Path) -> bool:
    """Whether ``path`` is a ``study.csv``, or a folder that has one."""
    files = entries(path) if path.is_dir() else [path]
    return any(file.name.lower() == ROWS for file in files)


def _of_path(path: Path, choices: Choices) -> Iterator[Job]:
    try:
        if is_study(path):
            yield from _of_study(Study.open(path, check_files=False), choices)
        elif not path.is_dir() or is_one_image(path) or _is_grid(path, choices):
            yield Job(str(path), path.absolute(), choices)
        else:
            for entry in entries(path):
                if entry.is_dir() and entry.name.lower() not in NOT_IMAGES:
                    if not _loops(entry):
                        yield from _of_path(entry, choices)
                elif is_one_image(entry) or (entry.is_symlink() and not entry.exists()):
                    yield Job(str(entry), entry.absolute(), choices)
    except InputError as error:
        yield Job(str(path), path.absolute(), choices, error=str(error))
    except OSError as error:
        cause = f"{path}: cannot be read ({error.strerror})."
        yield Job(str(path), path.absolute(), choices, error=cause)


def _is_grid(folder: Path, choices: Choices) -> bool:
    return bool(choices.tiles) and any(e.is_file() and is_one_image(e) for e in entries(folder))


def _loops(folder: Path) -> bool:
    """Whether a link leads back to a folder that it was reached through."""
    target = folder.resolve()
    above = folder.absolute().parents
    return folder.is_symlink() and any(each.resolve().is_relative_to(target) for each in above)


def _of_study(study: Study, choices: Choices) -> Iterator[Job]:
    """Rows that mark several regions of one image share a job."""
    rows: defaultdict[tuple[str, Choices], list[Row]] = defaultdict(list)
    for row in study.rows:
        rows[row.image, replace(choices.under(row), pixel_size_um=None)].append(row)
    for (image, own), same in rows.items():
        sizes = {row.pixel_size_um for row in same} - {None} or {choices.pixel_size_um}
        error = f"{image}: its rows give it several pixel sizes." if len(sizes) > 1 else None
        own = replace(own, pixel_size_um=sizes.pop())
        yield Job(image, study.path_of(image), own, study, tuple(same), error)
