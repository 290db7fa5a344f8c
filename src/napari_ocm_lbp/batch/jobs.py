"""What a batch has to do: the planes and videos in the files, folders and studies given."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import TypeAlias

import xxhash

from napari_ocm_lbp.arrays import Shape
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.pixel_size import PixelSize, check_sizes
from napari_ocm_lbp.files.tile_layout import TileGrid
from napari_ocm_lbp.progress import tell
from napari_ocm_lbp.samples.markup import Markup
from napari_ocm_lbp.samples.planes import ImageFile, Plane, Video, files_of
from napari_ocm_lbp.study.folders import Found, folder_contents
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.wording import listing

Input: TypeAlias = str | os.PathLike[str] | Study


@dataclass(frozen=True)
class Choices:
    """How to read images, as in ``read_image``. A study's row has the last word."""

    dataset: str | None = None
    channel: str | None = None
    plane: int | None = None
    pixel_size_um: PixelSize | None = None
    tiles: str | None = None
    z_step_um: float | None = None
    reslice: str | None = None

    def __post_init__(self) -> None:
        check_sizes(self.pixel_size_um, self.z_step_um)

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
    file: ImageFile | None = None
    """With its rows, if the image is in a study."""
    part: Plane | Video | None = None
    """What the job covers of that file, once it has been opened."""
    error: str | None = None
    pixels: int = 0
    """In the plane, or in all the frames of a video; 0 until the file has been opened."""
    frames: Sequence[int] | None = None
    """Those to judge, if it is a video."""
    slices: range | None = None
    """Those to judge, if it is a volume."""

    @property
    def study(self) -> Study | None:
        return self.file.study if self.file else None

    @property
    def specimen(self) -> str:
        if self.file is None:
            return self.name
        return self.file.study.specimen_of(self.part.source if self.part else self.file.rows[0])

    @property
    def title(self) -> str:
        plane = self.choices.plane
        return self.path.name + ("" if plane is None else f", plane {plane}")

    @property
    def folder_name(self) -> str:
        """Depends on this image alone, so that it stays as other inputs come and go."""
        own = self.choices
        identity = [os.path.realpath(self.path), own.dataset, own.channel]
        if self.file:
            identity += [os.path.realpath(self.file.study.folder), self.file.rows[0].tiles]
        if own.reslice:
            identity.append(own.reslice)
        if self.frames and self.frames[0]:
            identity.append(f"from frame {self.frames[0]}")  # A video may hold several specimens.
        if self.slices and self.slices[0]:
            identity.append(f"from slice {self.slices[0]}")
        digest = xxhash.xxh3_64_hexdigest(ascii(identity).encode())[:10]
        stem = re.sub(r"[^\w-]+", "_", self.path.stem)[:40]
        return f"{stem}-{digest}" + ("" if own.plane is None else f"-plane{own.plane:04}")

    def split(self, image: Image) -> list["Job"]:
        """A job for each plane or video that a verdict rests on. ``image`` is the whole file."""
        count, chosen, pixels = image.plane_count, self.choices.plane, math.prod(image.shape)
        if self.file is None:
            if chosen is not None or count == 1:
                return [replace(self, pixels=pixels)]
            if image.is_video:
                return [replace(self, pixels=pixels * count, frames=range(count))]
            planes = (replace(self.choices, plane=plane) for plane in range(count))
            return [replace(self, choices=choices, pixels=pixels) for choices in planes]
        parts: Sequence[Plane | Video]
        if chosen is None:
            parts = self.file.judged_parts(count, image.is_video)
        else:
            numbers = {chosen if row.plane is None else row.plane for row in self.file.rows}
            parts = [self.file.plane(number) for number in sorted(numbers | {chosen})]
        jobs = []
        for part in parts:
            frames = part.frames if isinstance(part, Video) else None
            choices, size = self.choices.under(part.source), pixels * len(frames or [0])
            jobs.append(replace(self, choices=choices, part=part, pixels=size, frames=frames))
        return jobs

    def read_markup(self, shape: Shape, slice_number: int | None = None) -> Markup:
        if self.file and slice_number is not None:
            return self.file.plane(slice_number).read_markup(shape)
        return self.part.read_markup(shape) if isinstance(self.part, Plane) else Markup(shape)


def as_volumes(planes: Sequence[Job]) -> list[Job]:
    """Join the jobs of a stack's planes, where those of one specimen follow each other."""
    joined = []
    runs = groupby(enumerate(planes), lambda p: (p[1].specimen, (p[1].choices.plane or 0) - p[0]))
    for _, run in runs:
        first, *_ = jobs = [job for _, job in run]
        start = first.choices.plane or 0
        slices = range(start, start + len(jobs))
        if len(slices) > 1:
            choices, pixels = replace(first.choices, plane=None), first.pixels * len(slices)
            jobs = [replace(first, choices=choices, pixels=pixels, slices=slices)]
        joined += jobs
    return joined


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


def _of_path(path: Path, choices: Choices) -> Iterator[Job]:
    contents = folder_contents(path, choices.tiles, studies=True)
    if annotations := [found.annotation.name for found in contents if found.annotation]:
        tell(f"{path}: these are annotations, and are not mapped: {listing(annotations)}.")
    for found in contents:
        yield from _of_found(found, choices)


def _of_found(found: Found, choices: Choices) -> Iterator[Job]:
    job = Job(str(found.path), found.path.absolute(), replace(choices, tiles=found.tiles))
    if not found.is_study:
        yield replace(job, error=found.error)
        return
    try:
        yield from _of_study(Study.open(found.path, check_files=False), choices)
    except InputError as error:
        yield replace(job, error=str(error))


def _of_study(study: Study, choices: Choices) -> Iterator[Job]:
    for file in files_of(study):
        source = file.source
        yield Job(source.image, study.path_of(source.image), choices.under(source), file)
