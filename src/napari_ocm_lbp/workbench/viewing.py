"""Which image is on show, and keeping it in step with the study and the model."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from psygnal import Signal

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import Annotation, Mask
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.samples.planes import file_of
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.workbench import sources
from napari_ocm_lbp.workbench.document import Document
from napari_ocm_lbp.workbench.jobs import STUDY_LANES, Jobs, command, in_order
from napari_ocm_lbp.workbench.learner import Learner
from napari_ocm_lbp.workbench.row_files import reading_of, source_of
from napari_ocm_lbp.workbench.view import Picture, View, load_view

PathLike = str | os.PathLike[str]


class Viewing:
    """The part of a session that shows one plane at a time, and takes its annotation."""

    changed = Signal()
    leaving = Signal()
    """The view is about to go, so strokes that are pending must be handed in."""
    annotating = Signal()
    """The view has a new annotation, which is about to be saved."""

    def __init__(self) -> None:
        self.jobs = Jobs()
        self.document = Document(self.jobs)
        self.learner = Learner(self.document, self.jobs)
        self.view: View | None = None
        self._is_annotating = False
        self._position = -1
        self._asked_for: tuple[Row, Picture | None] | None = None
        self.document.changed.connect(self._edited)
        self.jobs.changed.connect(self.changed)
        self.learner.changed.connect(self.changed)

    @property
    def study(self) -> Study:
        return self.document.study

    @property
    def is_loading(self) -> bool:
        """Whether the view is about to be replaced, and so takes no strokes."""
        return self.jobs.is_running(*STUDY_LANES, "view")

    @in_order
    def look_at(self, path: PathLike, **choices: Any) -> None:
        """Show and map an image that is not in the study. Painting on it adds it."""
        if self.learner.model and not choices.get("channel"):
            choices["channel"] = self.learner.model.profile.channel
        row = Row(Path(path).expanduser().absolute().as_posix(), **choices)
        index = self.document.find(row)
        self._load(row if index is None else self.study.rows[index], index)

    @command("add")
    def use_pixels(
        self,
        image: Image,
        file: Row | None = None,
        layer: Any = None,
        plane: int = 0,
        annotations: Mapping[int, Annotation] | None = None,
    ) -> None:
        """Work on pixels in memory, which may be those of ``file``.

        They join the study, unless a loaded model is only to map them.
        ``annotations`` are by plane.
        """
        study, joins = self.study, self.learner.origin != "loaded" or bool(annotations)
        at = plane if image.plane_count > 1 else None

        def work() -> tuple[Row, Picture]:
            image.select(plane=at)
            row = sources.row_of_file(image, file) if file else None
            row = row or (sources.keep_pixels(study, image) if joins else Row(""))
            stack = study.image(row) if row.image else image
            return replace(row, plane=at), Picture(
                stack, study.settings.preparation, [], None, layer
            )

        def show(found: tuple[Row, Picture]) -> None:
            row, picture = found
            if joins and (known := self.document.find(row)) is None:
                self.document.add_rows([row], restore=True)
            elif joins and known is not None and any(row.sizes.values()):
                given = {column: size for column, size in row.sizes.items() if size}
                self.document.edit_row(known, **given)
            for number, annotation in (annotations or {}).items():
                marked = replace(row, plane=None if at is None else number)
                self.document.add_rows([marked])
                self.document.store_annotation(self.document.find(marked) or 0, annotation)
            index = self.document.find(row)
            row = row if index is None else self.study.rows[index]
            self._load(row, index, picture if layer is not None or not row.image else None)

        self.leaving.emit()
        self.jobs.submit("add", "Reading the layer", work, show)

    @in_order
    def show(self, index: int) -> None:
        """Show a row of the study."""
        row, view = self.study.rows[index], self.view
        is_same = view and reading_of(view.row) == reading_of(row) and view.picture.is_current
        self._load(row, index, view.picture if view and is_same else None)

    @in_order
    def step(self, by: int) -> None:
        """Show a later or an earlier row than the one last asked for, even if that is broken."""
        if rows := self.study.rows:
            self.show(min(max(self._position + by, 0), len(rows) - 1))

    def can_step(self, by: int) -> bool:
        is_back = by < 0 and self.view is not None and self.view.index is None
        return 0 <= self._position + by < len(self.study.rows) or (
            is_back and bool(self.study.rows)
        )

    @in_order
    def show_plane(self, plane: int) -> None:
        """Show another slice of the image. Each has a row and an annotation of its own."""
        shown = self.view and (self.view.row, self.view.picture)
        if latest := self._asked_for if self.jobs.is_running("view") else shown:
            own = dict.fromkeys(("annotation", "label", "histology", "histology_points", "line"))
            row = replace(latest[0], plane=plane, confidence=None, extra={}, **own)  # type: ignore[arg-type]
            self._load(row, self.document.find(row), latest[1])

    @command(None, after=("view",))
    def reslice(self, side: str | None) -> None:
        """Work in the stack's planes as seen from the ``"top"`` or the ``"left"``, or as stored.

        Planes that are annotated stay in the study, and go on teaching the model.
        """
        if (view := self.view) is None or view.row.reslice == side:
            return
        whole = replace(file_of(self.study, view.row).source, reslice=side, planes=None)
        if view.index is None and self.document.find(replace(view.row, plane=None)) is None:
            self._load(whole, None)
            return

        def edit(study: Study) -> Study:
            kept = [r for r in study.rows if r.file_key != view.row.file_key or r.has_samples]
            is_there = any(row.file_key == whole.file_key for row in kept)
            return replace(study, rows=(*kept, *([] if is_there else [whole]))).save()

        self.close_view()
        self.document.commit(edit)
        index = [row.file_key for row in self.study.rows].index(whole.file_key)
        self.show(index)
        if not self.study.rows[index].has_samples:
            # The first plane lies at the volume's side, where there is seldom any tissue.
            self.show_plane(self.study.image(whole).plane_count // 2)

    @in_order
    def set_windows(self, block: int | None, stride: int | None) -> None:
        """Set block and stride, unless the image on show would get too many cells."""
        if view := self.view:
            settings = replace(self.study.settings, block=block, stride=stride)
            extraction = settings.extraction([view.image.shape])
            try:
                extraction.windows(view.image.shape)
            except InputError as error:
                cause = f"A block of {extraction.block} px with a stride of {extraction.stride}"
                raise InputError(f"{cause} is not taken. {error}") from error
        self.document.configure(block=block, stride=stride)

    def close_view(self) -> None:
        self.jobs.cancel("view")
        self._shown(None)

    def join(self) -> int:
        """Put the image on show in the study, if it is not; return its row's index."""
        if (view := self.view) is None:
            raise InputError("Open an image first.")
        if view.index is not None and self.study.rows[view.index].plane == view.row.plane:
            return view.index
        row = view.row
        if not row.image:
            row = replace(sources.keep_pixels(self.study, view.picture.stack), plane=row.plane)
        row = self.document.with_specimen_of_file(row)
        if (bare := self.document.find(replace(row, plane=None))) is None:
            self.document.add_rows([row])
        else:
            with self.jobs.at_once():
                self.document.edit_row(bare, plane=row.plane)
        index = self._position = self.document.find(row) or 0
        self._shown(replace(view, row=self.study.rows[index], index=index))
        return index

    def annotate(self, annotation: Annotation, *, is_canvas: bool = False, **cells: Any) -> None:
        """Replace the annotation of the image on show, save it, and retrain.

        ``is_canvas`` says that it is the view's canvas, painted on. ``cells`` change its row too.
        """
        if (view := self.view) and view.lock:
            raise InputError(view.lock)
        is_graded = view and view.takes_regions and (view.regions or view.row.label)
        if is_graded and isinstance(annotation, Mask):
            raise InputError("This frame has a label or outlined regions, so it is not painted on.")
        index, before = self.join(), self.view
        assert before is not None
        self.view, self._is_annotating = before.annotated(annotation, self.study, is_canvas), True
        try:
            with self._as_one_change():
                self.annotating.emit()
                self.document.store_annotation(index, annotation, **cells)
        except InputError:
            self.view = before
            raise
        finally:
            self._is_annotating = False

    def rewrite(
        self,
        label: str,
        edit: Callable[[Study], Study],
        then: Callable[[], object] = lambda: None,
        in_place: bool = True,
    ) -> None:
        """Make an edit of many files, as the work of a command, and read the view anew."""
        self.leaving.emit()
        count = len(self.study.rows)

        def go_on() -> None:
            then()
            if view := self.view:
                file = view.picture.stack.path
                is_gone = file is not None and not file.exists()
                index = (
                    view.index if len(self.study.rows) == count else self.document.find(view.row)
                )
                self._load(view.row, index, None if is_gone else view.picture)
            else:
                self.learner.update()

        self.document.rewrite(label, edit, go_on, in_place)
        self.jobs.cancel("live", "slow", "view")

    def _load(self, row: Row, index: int | None, picture: Picture | None = None) -> None:
        self.leaving.emit()
        row = row if index is None else self.study.rows[index]
        study, digest = self.study, self.document.digest
        self._asked_for = row, picture
        self._position = self._position if index is None else index

        def shown(view: View) -> None:
            self._asked_for = None
            if digest != self.document.digest:
                self._load(row, None if index is None else self.document.find(row), view.picture)
            else:
                self._shown(view)

        work = partial(load_view, study, row, index, picture)
        self.jobs.submit("view", "Opening the image", work, shown)

    def _shown(self, view: View | None) -> None:
        with self._as_one_change():
            self.view = view
            self.learner.look_at(view)
            self.learner.update()

    @contextmanager
    def _as_one_change(self) -> Iterator[None]:
        """So that jobs start before anything is redrawn, and no state between is drawn at all."""
        with self.changed.blocked():
            yield
        self.changed.emit()

    def _edited(self) -> None:
        """Follow the view's row through the edit, and read it again if it now means another."""
        view, rows = self.view, self.study.rows
        if view and view.index is not None:
            is_in_place = view.index < len(rows) and _is_same_row(rows[view.index], view.row)
            index = view.index if is_in_place else self.document.find(view.row)
            if index is None:
                self._shown(None)
                if rows:
                    self.show(min(view.index, len(rows) - 1))
                return
            self._position += index - view.index
            view = replace(view, index=index, row=replace(rows[index], plane=view.row.plane))
        if view and self.view and not self._is_annotating and view.differs(self.view, self.study):
            is_same = reading_of(self.view.row) == reading_of(view.row) and view.picture.is_current
            picture = view.picture if is_same or view.picture.layer is not None else None
            if picture and not is_same:
                picture = replace(picture, stack=picture.stack.with_pixel_size(**view.row.sizes))
            self._load(view.row, view.index, picture)
        self._shown(view)


def _is_same_row(row: Row, shown: Row) -> bool:
    return source_of(row) in (source_of(shown), source_of(replace(shown, plane=None)))
