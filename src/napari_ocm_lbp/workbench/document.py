"""The study being edited. Every edit is saved at once, and none is lost."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from psygnal import Signal

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.feature_text import parse_features
from napari_ocm_lbp.files.annotation import Annotation, means_excluded
from napari_ocm_lbp.files.writing import FileInUseError
from napari_ocm_lbp.learning.table import classifier_named
from napari_ocm_lbp.samples.content import study_digest
from napari_ocm_lbp.study.classes import (
    NBI_CLASSES,
    OCM_CLASSES,
    TissueClass,
    find_class,
    with_classes,
)
from napari_ocm_lbp.study.rows import Row, nearest_first
from napari_ocm_lbp.study.saving import ChangedOnDiskError
from napari_ocm_lbp.study.settings import Settings
from napari_ocm_lbp.study.specimens import Specimens
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.workbench.annotation_import import classes_in_use
from napari_ocm_lbp.workbench.drafts import edit_in_draft, is_draft, new_draft
from napari_ocm_lbp.workbench.jobs import Jobs, in_order
from napari_ocm_lbp.workbench.row_files import place_among, relocated, source_of, specimen_names

TEMPLATES = {"ocm": OCM_CLASSES, "nbi": NBI_CLASSES}


def blank_study() -> Study:
    """An empty draft, which is written at its first edit."""
    return Study(new_draft(), classes=OCM_CLASSES)


class Document:
    """A study and its edits. A wrong edit raises ``InputError`` and changes nothing."""

    changed = Signal()
    warned = Signal(str)

    def __init__(self, jobs: Jobs) -> None:
        self.jobs, self.study = jobs, blank_study()
        self.digest = study_digest(self.study)
        """Of all that a model or a validation depends on; see ``study_digest``."""
        self._before_pinning: dict[str, str] = {}
        self._removed: dict[object, list[Row]] = {}
        self._has_folder = False
        self._is_edited = self._has_unsaved_settings = False

    @property
    def is_draft(self) -> bool:
        return is_draft(self.study.folder)

    def look_for_changes(self) -> None:
        """Bring ``digest`` up to date. Another program may have replaced an image."""
        digest = study_digest(self.study)
        self.digest = self._before_pinning.get(digest, digest)

    def take(self, study: Study) -> None:
        """Go on with another study, which is not written to until it is edited."""
        self.study = replace(study, classes=study.classes or TEMPLATES[study.settings.kind])
        self._is_edited = self._has_unsaved_settings = False
        self._removed, self._has_folder = {}, study.folder.exists()
        self.look_for_changes()

    def commit(self, save: Callable[[Study], Study], can_wait: bool = True) -> None:
        """Make an edit that saves itself. Where it must not or cannot, go on in a draft.

        One that ``can_wait`` is refused instead while a table is open in a spreadsheet.
        """
        self._save(save, can_wait)
        self._announce()

    def _announce(self) -> None:
        self.look_for_changes()
        self.changed.emit()

    def rewrite(
        self,
        label: str,
        edit: Callable[[Study], Study],
        then: Callable[[], None],
        in_place: bool = True,
    ) -> None:
        """Make an edit of many files in the background. Until it ends, no other is taken."""
        self._check_folder()
        study, warnings = self.study, list[str]()

        def work() -> Study:
            try:
                return edit(study)
            except InputError as error:
                if not (in_place and _is_barred(error, can_wait=True)):
                    raise
                warnings.append(_draft_warning(study.folder, error))
                return edit_in_draft(study, edit)

        def done(edited: Study) -> None:
            self.study, self._is_edited = edited, True
            self.look_for_changes()
            for warning in warnings:
                self.warned.emit(warning)
            then()

        self.jobs.submit("rewrite", label, work, done, cancellable=False)

    def find(self, row: Row) -> int | None:
        """The index of this row, or else of one for the same file and plane."""
        if row in self.study.rows:
            return self.study.rows.index(row)
        path, rest = self.study.path_of(row.image), source_of(row)[1:]
        alike = ((i, r) for i, r in enumerate(self.study.rows) if source_of(r)[1:] == rest)
        return next(
            (i for i, r in alike if row.image and self.study.path_of(r.image) == path), None
        )

    @property
    def _is_being_rewritten(self) -> bool:
        return self.jobs.is_running("rewrite")

    def _check_folder(self) -> None:
        if self._has_folder and not self.study.folder.exists():
            raise InputError(
                f"{self.study.folder}: has been moved or renamed, so this edit is not saved. "
                "Put the folder back, or open the study in its new place."
            )

    def _save(self, save: Callable[[Study], Study], can_wait: bool = True) -> None:
        if self._is_being_rewritten:
            raise InputError("The study is being saved. Try again in a moment.")
        self._check_folder()
        try:
            self.study = save(self.study)
        except InputError as error:
            if not _is_barred(error, can_wait):
                raise
            old, self.study = self.study.folder, edit_in_draft(self.study, save)
            self.warned.emit(_draft_warning(old, error))
        self._is_edited = self._has_folder = True
        if self._has_unsaved_settings:
            # The edit itself is saved. Settings that the user did not type can wait for the next.
            with suppress(InputError):
                self.study, self._has_unsaved_settings = self.study.save(), False

    def pin_windows(self, block: int, stride: int) -> None:
        """Keep the block and stride that were chosen, so that new images do not shift them."""
        settings = replace(self.study.settings, block=block, stride=stride)
        if settings != self.study.settings and not self._is_being_rewritten:
            self.study, self._has_unsaved_settings = replace(self.study, settings=settings), True
            if self._is_edited:
                self._save(lambda study: study)
            # These windows are in use already, so nothing has to be trained again.
            self._before_pinning = {study_digest(self.study): self.digest}

    def suggest_kind(
        self, kind: Literal["ocm", "nbi"], classes: Sequence[TissueClass] = ()
    ) -> None:
        """Give a study in which nothing is marked this kind, and these classes or the kind's own.

        The next edit saves that.
        """
        if self._is_being_rewritten or self._is_marked:
            return
        settings = replace(self.study.settings, kind=kind)
        study = replace(
            self.study, settings=settings, classes=(*classes,) or self._classes_for(kind)
        )
        if study != self.study:
            self.study, self._has_unsaved_settings = study, True
            self._announce()

    @property
    def _is_marked(self) -> bool:
        return any(row.has_samples for row in self.study.rows)

    def _classes_for(self, kind: str) -> tuple[TissueClass, ...]:
        is_template = self.study.classes == TEMPLATES[self.study.settings.kind]
        return TEMPLATES[kind] if is_template and not self._is_marked else self.study.classes

    @in_order
    def configure(self, **settings: Any) -> None:
        """Change fields of ``Settings``. An unmarked study gets its new kind's classes."""
        old = self.study.settings
        if settings.get("classifier", old.classifier) != old.classifier:
            settings.setdefault("classifier_options", {})
        if "block" in settings:
            settings.setdefault("stride", None)
        new = replace(old, **settings)
        if new == old:
            return
        _check_method(new)
        self._replace(settings=new, classes=self._classes_for(new.kind))

    def add_rows(
        self, rows: Iterable[Row], restore: bool = False, classes: Sequence[TissueClass] = ()
    ) -> None:
        """Add the rows whose image and plane are not in the study yet.

        ``restore`` brings back the rows of these files that were removed, as they were.
        ``classes`` take the place of the study's.
        """

        def add(study: Study) -> Study:
            added = list(study.rows)
            known = {source_of(row) for row in added}
            files = {row.file_key for row in added}
            for row in rows:
                drawn = row.annotation and study.relative(self.study.path_of(row.annotation))
                image = study.relative(self.study.path_of(row.image))
                row = replace(row, image=image, annotation=drawn)
                removed = self._removed.get((study.folder, row.file_key), []) if restore else []
                for each in (*removed, row):
                    is_whole_file = each.plane is None and each.file_key in files
                    if source_of(each) not in known and not is_whole_file:
                        files.add(each.file_key)
                        known.add(source_of(each))
                        added.insert(place_among(added, each), each)
            return replace(study, rows=tuple(added), classes=(*classes,) or study.classes).save()

        rows = list(rows)
        self.commit(add, can_wait=False)

    @in_order
    def remove_rows(self, indices: Iterable[int]) -> None:
        """Take rows out of the table. Their files stay."""
        gone = set(indices)
        for row in (self.study.rows[index] for index in sorted(gone, reverse=True)):
            self._removed.setdefault((self.study.folder, row.file_key), []).insert(0, row)
        self._edit_rows(lambda rows: [row for i, row in enumerate(rows) if i not in gone])

    def edit_row(self, index: int, **cells: Any) -> None:
        self.edit_rows([index], **cells)

    @in_order
    def edit_rows(self, indices: Iterable[int], **cells: Any) -> None:
        """Change rows. A diagnosis goes to the whole specimen, and a specimen to the file."""
        rows, chosen = list(self.study.rows), set(indices)
        old = [rows[index] for index in chosen]
        for index in chosen:
            rows[index] = replace(rows[index], **cells)
        if "specimen" in cells:
            planes = {(row.image, row.plane) for row in old}
            names = {(row.image, name) for row in old for name in (row.specimen, None)}
            for index, row in enumerate(rows):
                if (row.image, row.plane) in planes or (row.image, row.specimen) in names:
                    rows[index] = replace(row, specimen=cells["specimen"])
        if "diagnosis" in cells:
            specimens = Specimens(rows)
            diagnosed = {specimens.of(rows[index]) for index in chosen}
            for index, row in enumerate(rows):
                if specimens.of(row) in diagnosed:
                    rows[index] = replace(row, diagnosis=cells["diagnosis"])
        self._edit_rows(
            lambda now: [_with_cells_of(*pair, cells) for pair in zip(now, rows, strict=True)]
        )

    def with_specimen_of_file(self, row: Row) -> Row:
        """A new plane's row, with the specimen and diagnosis of the file's nearest plane."""
        path = self.study.path_of(row.image)
        others = [each for each in self.study.rows if self.study.path_of(each.image) == path]
        others = [each for each in others if each.dataset == row.dataset]
        near = nearest_first(others or [row], row.plane)[0]
        return replace(row, specimen=near.specimen, diagnosis=near.diagnosis)

    @in_order
    def name_specimens(self, pattern: str) -> None:
        """Take every row's specimen from its file name; see ``specimen_names``."""
        names = specimen_names(self.study.rows, pattern)
        self._edit_rows(
            lambda rows: [replace(r, specimen=name) for r, name in zip(rows, names, strict=True)]
        )

    @in_order
    def locate(self, index: int, path: str | os.PathLike[str]) -> None:
        """Point a row at its image's new place, and find the images that moved with it."""
        old, new = self.study.path_of(self.study.rows[index].image), Path(path).absolute()
        self.commit(lambda study: relocated(study, old, new).save())

    def store_annotation(self, index: int, annotation: Annotation, **cells: Any) -> None:
        """``cells`` change the row too. A frame that is only graded as a whole needs no file."""

        def store(study: Study) -> Study:
            old = study.rows[index]
            study = study.with_row(index, row := replace(old, **cells))
            drawn = {index: annotation} if annotation or row.annotation else {}
            return study.store_annotations(drawn) if row == old else study.save(drawn)

        self.commit(store, can_wait=False)

    @in_order
    def add_class(self, name: str) -> None:
        if not name.strip() or means_excluded(name) or find_class(self.study.classes, name):
            raise InputError(f"'{name}' cannot name a new class. Choose another name.")
        self._replace(classes=with_classes(self.study.classes, [name]))

    @in_order
    def set_classes(self, classes: Iterable[TissueClass | str]) -> None:
        """Replace the classes. Those that are in use stay, ahead of the new ones."""
        used = classes_in_use(self.study)
        chosen = tuple(tissue for tissue in self.study.classes if tissue.name in used)
        for new in classes:
            if isinstance(new, str):
                chosen = with_classes(chosen, [new] if new.strip() else [])
            elif not find_class(chosen, new.name):
                # Values belong to the other study's masks.
                chosen += (replace(new, value=None),)
        if not chosen:
            raise InputError("A study needs a class.")
        self._replace(classes=chosen)

    @in_order
    def edit_class(self, name: str, **fields: Any) -> None:
        """Change a class's ``color``, ``role``, ``merge_into`` or ``description``."""
        if (tissue := find_class(self.study.classes, name)) is None:
            raise InputError(f"The study has no class '{name}'.")
        classes = [replace(c, **fields) if c is tissue else c for c in self.study.classes]
        self._replace(classes=tuple(classes))

    def _replace(self, **fields: Any) -> None:
        self.commit(lambda study: replace(study, **fields).save())

    def _edit_rows(self, edit: Callable[[Sequence[Row]], Sequence[Row]]) -> None:
        self.commit(lambda study: replace(study, rows=tuple(edit(study.rows))).save())


def _with_cells_of(row: Row, edited: Row, columns: Iterable[str]) -> Row:
    """Only these columns, as the paths are others once the study has moved to a draft."""
    return replace(row, **{column: getattr(edited, column) for column in columns})


def _is_barred(error: InputError, can_wait: bool) -> bool:
    if isinstance(error, FileInUseError):
        return not can_wait
    return isinstance(error, ChangedOnDiskError) or isinstance(error.__cause__, OSError)


def _draft_warning(folder: Path, error: InputError) -> str:
    cause = "cannot be written to"
    if isinstance(error, ChangedOnDiskError):
        cause = "was changed by someone else"
    elif isinstance(error, FileInUseError):
        cause = "has a file that is open in another program, such as a spreadsheet"
    return (
        f"{folder} {cause}, and stays as it is. Your work goes on in a draft: "
        "keep it with Save as, or open the study again."
    )


def _check_method(settings: Settings) -> None:
    if settings.features not in (None, "auto"):
        parse_features(settings.features)
    if settings.classifier not in (None, "auto"):
        classifier_named(settings.classifier).settings(settings.classifier_options)
