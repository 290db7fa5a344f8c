"""The one way from a study's rows to its files and their planes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from napari_ocm_lbp.arrays import Shape
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.samples.markup import Markup
from napari_ocm_lbp.study.rows import Row, nearest_first
from napari_ocm_lbp.study.study import Study


@dataclass(frozen=True, eq=False)
class Plane:
    """One plane of one file, with all the rows that mark it."""

    study: Study
    source: Row
    """A row that reads this plane, and marks nothing."""
    rows: tuple[Row, ...]
    """As the study has them. A row that names no plane belongs to every plane of its file."""

    @property
    def number(self) -> int | None:
        """None in a file of one plane."""
        return self.source.plane

    @property
    def is_marked(self) -> bool:
        return any(row.has_samples for row in self.rows)

    def read_image(self) -> Image:
        """Lazily, and before any preparation."""
        return self.study.image(self.source)

    def read_markup(self, shape: Shape) -> Markup:
        """What the rows mark, on an image of ``shape``."""
        rows = [replace(row, plane=self.number) for row in self.rows]
        return Markup(shape, tuple((row, self.study.annotation(row, shape)) for row in rows))


@dataclass(frozen=True, eq=False)
class Video:
    """The frames of a time series that one specimen's verdict covers. They are judged together."""

    study: Study
    source: Row
    """A row that reads the whole file, and marks nothing."""
    frames: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class ImageFile:
    """A picture, stack or video, with all the rows that read it alike."""

    study: Study
    rows: tuple[Row, ...]

    @property
    def source(self) -> Row:
        """A row that reads the whole file."""
        return _unmarked(self.rows, None)

    def plane(self, number: int | None) -> Plane:
        """One that no row names has the specimen and the pixel size of the nearest that does."""
        wanted = number or 0
        rows = tuple(row for row in self.rows if row.plane in (None, wanted))
        if number is not None:
            rows = tuple(row for row in rows if not self._labels_other_planes(row, number))
        if len({row.pixel_size_um for row in rows} - {None}) > 1:
            raise InputError(f"{rows[0].image}: its rows give it several pixel sizes.")
        if len({row.z_step_um for row in self.rows} - {None}) > 1:
            raise InputError(f"{self.rows[0].image}: its rows give it several Z steps.")
        nearest = nearest_first(self.rows, number)
        return Plane(self.study, _unmarked([*rows, *nearest], number), rows)

    def marked_planes(self, count: int) -> list[Plane]:
        """Those with a label or an annotation, in a file of ``count`` planes."""
        numbers: set[int] = set()
        for row in self.rows:
            if row.has_samples:
                named = self.study.annotated_planes(row) if count > 1 else (row.plane or 0,)
                numbers.update(range(count) if named is None else named)
        return self._planes(sorted(numbers), count)

    def _planes(self, numbers: Sequence[int], count: int) -> list[Plane]:
        """The only plane of a file has no number. Any other is kept, so that reading refuses it."""
        return [self.plane(None if (number, count) == (0, 1) else number) for number in numbers]

    def _labels_other_planes(self, row: Row, number: int) -> bool:
        """Whether a row's label is for an area that its annotation puts on other planes."""
        planes = self.study.annotated_planes(row) if row.label else None
        return planes is not None and number not in planes

    def judged_parts(self, count: int, is_video: bool) -> list[Plane | Video]:
        """All that the verdicts of this file's specimens rest on.

        That is every plane, unless the user chose some. The frames of a video make one part, and
        a frame that the user marked is also judged as a still.
        """
        by_specimen: dict[str, list[Row]] = {}
        for row in self.rows:
            by_specimen.setdefault(self.study.specimen_of(row), []).append(row)
        parts: list[Plane | Video] = []
        for rows in by_specimen.values():
            own = replace(self, rows=tuple(rows))
            numbers = self.study.verdict_planes(rows[0], count)
            if is_video and count > 1:
                parts += own._video_parts(numbers)
            else:
                parts += own._planes(numbers, count)
        return parts

    def _video_parts(self, frames: Sequence[int]) -> list[Plane | Video]:
        named = {row: self.study.annotated_planes(row) for row in self.rows if row.has_samples}
        if any(row.annotation and planes is None for row, planes in named.items()):
            raise InputError(
                f"{self.rows[0].image}: an annotation belongs to one frame of a video. "
                "Give its row a plane."
            )
        marked = {number for planes in named.values() for number in planes or ()}
        stills = [self.plane(number) for number in frames if number in marked]
        if len(stills) == len(frames):
            return [*stills]
        return [*stills, Video(self.study, self.source, tuple(frames))]


def files_of(study: Study) -> list[ImageFile]:
    """In the order of their first rows."""
    rows: dict[object, list[Row]] = {}
    for row in study.rows:
        rows.setdefault(row.file_key, []).append(row)
    return [ImageFile(study, tuple(same)) for same in rows.values()]


def file_of(study: Study, row: Row) -> ImageFile:
    """The file of a row, which need not be in the study."""
    rows = tuple(other for other in study.rows if other.file_key == row.file_key)
    return ImageFile(study, rows or (row,))


def _unmarked(rows: Sequence[Row], plane: int | None) -> Row:
    """The first row without its marks, and with the first sizes that any of them gives."""
    source = next((row for row in rows if row.pixel_size_um), rows[0])
    z_step_um = next((row.z_step_um for row in rows if row.z_step_um), None)
    source = replace(source, label=None, annotation=None, confidence=None, z_step_um=z_step_um)
    return replace(source, plane=plane, specimen=rows[0].specimen)
