"""The study: a folder of plain files that widgets, commands and scripts all read and write."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from napari_ocm_lbp.arrays import Shape
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import Annotation, Mask, name_key, used_classes
from napari_ocm_lbp.files.annotation_reading import annotated_planes, read_annotation
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.reading import LastStack
from napari_ocm_lbp.progress import tell
from napari_ocm_lbp.properties import cached_property
from napari_ocm_lbp.study import annotations
from napari_ocm_lbp.study.classes import (
    TissueClass,
    class_problems,
    read_classes,
    with_classes,
    with_roles,
    write_classes,
)
from napari_ocm_lbp.study.file_names import ROWS, STUDY_FILES
from napari_ocm_lbp.study.folders import rows_from_folder
from napari_ocm_lbp.study.migration import from_format_1
from napari_ocm_lbp.study.near_misses import check_doubled_suffix
from napari_ocm_lbp.study.orientation import may_be_turned, read_on_frame, read_upright
from napari_ocm_lbp.study.rows import Problem, Row, numbered, read_layout, read_rows, write_rows
from napari_ocm_lbp.study.saving import Revisions, Writer, read_together, write_together
from napari_ocm_lbp.study.settings import Settings, read_settings, write_settings
from napari_ocm_lbp.study.specimens import Specimens
from napari_ocm_lbp.study.unlisted import (
    INDEX,
    Unlisted,
    find_unlisted,
    unlisted_notice,
    updated_index,
    write_index,
)


@dataclass(frozen=True)
class Study:
    """Images with their specimens, classes and annotations.

    Edit a study with ``dataclasses.replace``, and then ``save`` it.
    """

    folder: Path
    rows: tuple[Row, ...] = ()
    classes: tuple[TissueClass, ...] = ()
    settings: Settings = field(default_factory=Settings)
    revisions: Revisions = field(default_factory=Revisions, compare=False, repr=False)

    def __post_init__(self) -> None:
        classes = with_roles(self.classes)
        if any(c.role is None for c in classes) and any(row.diagnosis for row in self.rows):
            classes = with_roles(classes, self._specimens.labels_diagnosed_benign())
        object.__setattr__(self, "classes", classes)

    @classmethod
    def open(cls, path: str | os.PathLike[str], *, check_files: bool = True) -> "Study":
        """Open a folder or its ``study.csv``. One ``InputError`` lists all that is wrong.

        ``check_files=False`` opens unfinished work too: what ``check`` would refuse.
        """
        folder = _folder_of(Path(path))
        read = partial(cls._read, folder, check_files)
        study, notices = read_together(folder, _files(folder), read)
        if lost := study.unlisted():
            notices.append(unlisted_notice(folder, lost))
        for notice in notices:
            tell(notice)
        return study

    @classmethod
    def _read(cls, folder: Path, check_files: bool) -> tuple["Study", list[str]]:
        """The study, and the notices to give if no edit came in between."""
        revisions = Revisions()
        rows_file, classes_file, settings_file = files = _files(folder)
        for file in files:
            revisions.note(file)
        faults = [fault for file in files for fault in check_doubled_suffix(file)]
        problems: list[Problem] = []
        settings, version = Settings(), 1
        if settings_file.exists():
            settings, version = read_settings(settings_file, faults)
        listed = read_classes(classes_file, faults) if classes_file.exists() else ()
        if rows_file.exists():
            rows = read_rows(rows_file, faults, problems)
            rows = from_format_1(folder, rows) if version == 1 else rows
        else:
            rows = rows_from_folder(folder)
        for own in (file for row in rows for file in (row.annotation, row.histology_points)):
            if own and annotations.is_own_file(own):
                revisions.note(folder / own)
        unknown = annotations.unknown_labels(rows, listed) if listed else []
        mistyped = {problem.row.label for problem in unknown}
        sound = [row for row in rows if row.label not in mistyped]
        unreadable: list[Problem] = []
        notices: list[str] = []
        classes = annotations.complete_classes(folder, sound, listed, unreadable, notices)
        if not listed and not rows_file.exists() and [c.value for c in classes] in ([1], [255]):
            # Masks in black and white mark two classes, or there would be none to tell apart.
            classes = with_classes([TissueClass("class 0", "", value=0), *classes], ())
        study = cls(folder, rows, classes, settings, revisions)._spelled_alike()
        problems += [*unknown, *study._specimens.conflicts()]
        if check_files:
            problems += [*unreadable, *study.gaps()]
            if not rows and not problems:
                faults.append("the study has no images.")
        refuse(folder, faults, problems)
        return study, notices

    def gaps(self) -> list[Problem]:
        """What is still missing from the rows: files, and specimens where other rows have them."""
        missing = [
            Problem(row, f"the {column} {relative} is missing.")
            for row in self.rows
            for column, relative in (("image", row.image), ("annotation", row.annotation))
            if relative and not os.path.exists(self.path_of(relative))  # noqa: PTH110 (any name)
        ]
        return [*missing, *self._specimens.gaps()]

    def unlisted(self) -> list[Unlisted]:
        """Strokes and outlines of ours that the rows no longer name."""
        return find_unlisted(self.folder, self.rows)

    def check(self) -> None:
        """Refuse a study that is not ready for training or validation, as ``open`` does."""
        faults = [] if self.rows else ["the study has no images."]
        refuse(self.folder, faults, [*self._specimens.conflicts(), *self.gaps()])

    def check_savable(self) -> None:
        """Refuse to write over someone else's changes, or a study that would not open again."""
        faults = [fault for _, fault in class_problems(self.classes)]
        wrong = [problem for row in self.rows for problem in row.problems()]
        refuse(self.folder, faults, [*wrong, *self._specimens.conflicts()])
        self.revisions.check(_files(self.folder))

    def save(
        self,
        drawn: Mapping[int, Annotation] | None = None,
        *,
        files: Mapping[str, Writer] | None = None,
        dismissed: Collection[str] = (),
    ) -> "Study":
        """Save the study as one edit, which happens whole or not at all.

        A new label becomes a class.

        Parameters
        ----------
        drawn
            New annotations, by the index of their row.
        files
            Other files of the same edit, by their path in the study's folder.
        dismissed
            Unlisted annotations that are no longer to be offered back.
        """
        study, writers = self._with_annotations(drawn or {})
        study.check_savable()
        labels = dict.fromkeys(row.label for row in study.rows if row.label)
        classes = with_classes(study.classes, labels)
        study = replace(study, classes=classes)._spelled_alike()
        writers |= files or {}
        seen = (f"{path.parent.name}/{path.name}" for path in self.revisions.hashes)
        own = [file for file in seen if annotations.is_own_file(file) and not file.endswith(".csv")]
        if index := updated_index(self.folder, study.rows, own, dismissed):
            # The index follows from the rows, so another's version of it is no conflict.
            self.revisions.note(self.path_of(INDEX))
            writers[INDEX] = partial(write_index, index=index)
        rows_file, classes_file, settings_file = _files(self.folder)
        layout = read_layout(rows_file)
        # The rows go last, so that editing them by hand after a kill cannot mix old and new.
        writers |= {
            settings_file.name: partial(write_settings, settings=study.settings, old=settings_file),
            classes_file.name: partial(write_classes, classes=study.classes, old=classes_file),
            rows_file.name: partial(write_rows, rows=study.rows, layout=layout),
        }
        write_together(self.folder, writers, self.revisions)
        return replace(study, rows=numbered(study.rows, layout))

    def _spelled_alike(self) -> "Study":
        names = {name_key(c.name): c.name for c in self.classes}
        rows = []
        for row in self.rows:
            label = names.get(name_key(row.label), row.label) if row.label else None
            rows.append(row if label == row.label else replace(row, label=label))
        return replace(self, rows=tuple(rows))

    def path_of(self, relative: str) -> Path:
        """Where a path in ``study.csv`` leads."""
        return self.folder / relative

    def relative(self, path: str | os.PathLike[str]) -> str:
        """``path`` as a row holds it: relative inside the folder, so that the study can move."""
        whole, folder = Path(path).absolute(), self.folder.absolute()
        return (whole.relative_to(folder) if whole.is_relative_to(folder) else whole).as_posix()

    @cached_property
    def _specimens(self) -> Specimens:
        return Specimens(self.rows)

    def specimen_of(self, row: Row) -> str:
        """The row's specimen, in one spelling for all its rows; without a name, its image."""
        return self._specimens.of(row)

    def verdict_planes(self, row: Row, count: int) -> list[int]:
        """Which of the ``count`` planes of the row's file its specimen's verdict covers."""
        return self._specimens.verdict_planes(row, count)

    @cached_property
    def has_specimen_names(self) -> bool:
        """Whether every row has a specimen, so that validation can hold out patients."""
        return bool(self.rows) and all(self._specimens.name(row) for row in self.rows)

    @cached_property
    def diagnoses(self) -> Mapping[str, str]:
        """``benign`` or ``malignant`` for each specimen that has a diagnosis."""
        return {self.specimen_of(row): row.diagnosis for row in self.rows if row.diagnosis}

    @property
    def colors(self) -> dict[str, str]:
        """The color of each class, by name."""
        return {c.name: c.color for c in self.classes}

    def image(self, row: Row) -> Image:
        """The row's image, lazily, and before any preparation."""
        image = self._last_stack.read(self.path_of(row.image), row.plane, **_reading(row))
        return image.narrow(row.channel)

    def _stack(self, row: Row) -> Image:
        """The row's file with all its planes and channels."""
        return self._last_stack.all_planes(self.path_of(row.image), **_reading(row))

    @cached_property
    def _last_stack(self) -> LastStack:
        return LastStack()

    def annotation(self, row: Row, shape: Shape) -> Annotation | None:
        """The row's annotation, for its image of ``shape``, with the study's class names.

        Where the row has a label, it is just the area that the label refers to, under that class.
        """
        if not row.annotation:
            return None
        annotation = annotations.in_study_terms(self.read_annotation(row, shape), self.classes)
        return annotations.as_area(annotation, row, self.classes)

    def read_annotation(self, row: Row, shape: Shape | None = None) -> Annotation:
        """All that the row's annotation file holds, as it lies on the upright image."""
        path, legend = self.path_of(row.annotation or ""), annotations.legend_of(self.classes)
        read = partial(read_annotation, path, legend=legend, area=bool(row.label), plane=row.plane)
        picture = self.path_of(row.image)
        if row.plane is not None and picture.exists():
            stack = self._stack(row)
            read = partial(read, stack=stack, for_plane=self._is_given_for_plane(row))
            if stack.is_video and not may_be_turned(picture):
                return read_on_frame(row, path, stack, read)
        if not annotations.is_own_file(row.annotation) and may_be_turned(picture):
            image = self._stack(row)
            if image.orientation != 1:
                return read_upright(row, path, image, read)
        return read(shape)

    def _is_given_for_plane(self, row: Row) -> bool:
        """Whether the table puts the row's annotation on its plane, and nowhere on the first."""
        given = self._planes_by_annotation.get((row.image, row.annotation), set())
        return row.plane in given and 0 not in given

    @cached_property
    def _planes_by_annotation(self) -> Mapping[tuple[str, str | None], set[int]]:
        found: dict[tuple[str, str | None], set[int]] = {}
        for row in self.rows:
            found.setdefault((row.image, row.annotation), set()).add(row.plane or 0)
        return found

    def annotated_planes(self, row: Row) -> tuple[int, ...] | None:
        """The planes that a row marks, as it or its annotation says; None if neither does."""
        if row.plane is not None:
            return (row.plane,)
        if not row.annotation:
            return None
        return annotated_planes(self.path_of(row.annotation), self._stack(row))

    def store_annotation(self, row: Row | int, annotation: Annotation) -> "Study":
        """Save the annotation of a row (or of the row at an index) under ``annotations/``.

        An imported file stays as it is, and the row gets a new one. The study is saved too if
        that changes it.
        """
        return self.store_annotations({self._index_of(row): annotation})

    def store_annotations(self, by_index: Mapping[int, Annotation]) -> "Study":
        """``store_annotation`` for several rows, as one edit."""
        study, writers = self._with_annotations(by_index)
        if study != self or not _file(self.folder, ROWS).exists():
            return study.save(files=writers)
        write_together(self.folder, writers, self.revisions)
        return self

    def _with_annotations(
        self, by_index: Mapping[int, Annotation]
    ) -> tuple["Study", dict[str, Writer]]:
        """The study with the files and classes of these annotations, and what writes each file."""
        rows, classes, files = list(self.rows), self.classes, {}
        uses = Counter(row.annotation for row in rows)
        for index, drawn in by_index.items():
            row, suffix = rows[index], ".png" if isinstance(drawn, Mask) else ".geojson"
            file = row.annotation or ""
            if not (annotations.is_own_file(file) and file.endswith(suffix) and uses[file] == 1):
                file = annotations.new_file_name(row, suffix)
            rows[index], files[file] = replace(row, annotation=file), drawn
            if not row.label:
                classes = with_classes(classes, used_classes(drawn))
        study = replace(self, rows=tuple(rows), classes=classes)
        write = partial(annotations.write_annotation, colors=study.colors)
        return study, {file: partial(write, annotation=drawn) for file, drawn in files.items()}

    def _index_of(self, row: Row | int) -> int:
        if isinstance(row, int):
            return row
        # The caller may hold the row from before its first annotation was stored.
        bare = replace(row, annotation=None)
        found = (
            [i for i, other in enumerate(self.rows) if other is row]
            or [i for i, other in enumerate(self.rows) if other == row]
            or [i for i, other in enumerate(self.rows) if replace(other, annotation=None) == bare]
        )
        if len(found) != 1:
            raise InputError(f"{row.image}: matches {len(found)} rows of the study, not one.")
        return found[0]

    def with_row(self, index: int, row: Row) -> "Study":
        """The study with another row at ``index``, not yet saved."""
        rows = list(self.rows)
        rows[index] = row
        return replace(self, rows=tuple(rows))


def as_study(given: Study | str | os.PathLike[str]) -> Study:
    """A study from itself, or from the path of its folder or table."""
    if isinstance(given, str | os.PathLike):
        return Study.open(given)
    if not isinstance(given, Study):
        raise InputError(f"Expected a study or its path, but got {type(given).__name__}.")
    return given


def _files(folder: Path) -> list[Path]:
    return [_file(folder, name) for name in STUDY_FILES]


def _file(folder: Path, name: str) -> Path:
    """One of the study's own files, in whatever letter case it was saved."""
    if (folder / name).exists() or not folder.is_dir():
        return folder / name
    pattern = "".join(f"[{letter}{letter.upper()}]" for letter in name)
    return min(folder.glob(pattern), default=folder / name)


def _folder_of(path: Path) -> Path:
    path = path.expanduser().absolute()
    if path.is_dir():
        return path
    if not path.exists():
        raise InputError(f"{path}: there is no such study.")
    if path.name.lower() not in STUDY_FILES:
        raise InputError(f"{path}: is not a study. Give a folder, or a table named study.csv.")
    return path.parent


def refuse(folder: Path, faults: Sequence[str], problems: Sequence[Problem]) -> None:
    """Raise one error that lists all that is wrong with a study, if anything is."""
    lines = [*faults, *map(str, sorted(problems, key=lambda problem: problem.row.line or 0))]
    if len(lines) == 1:
        raise InputError(f"{folder}: {lines[0]}")
    if lines:
        raise InputError("\n  ".join([f"{folder}: the study has {len(lines)} problems:", *lines]))


def _reading(row: Row) -> dict[str, Any]:
    """The options of ``read_image`` that hold for all planes and channels of a row's file."""
    return {"dataset": row.dataset, "tiles": row.tiles, "reslice": row.reslice, **row.sizes}
