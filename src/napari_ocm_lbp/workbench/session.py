"""An interactive session: the study, the image on show, the model and the map."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any

from psygnal import Signal

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import Annotation
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.study import editing
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.workbench import sources
from napari_ocm_lbp.workbench.document import Document, file_of, source_of
from napari_ocm_lbp.workbench.drafts import move_study
from napari_ocm_lbp.workbench.jobs import Jobs
from napari_ocm_lbp.workbench.learner import Learner
from napari_ocm_lbp.workbench.results import Results
from napari_ocm_lbp.workbench.view import HAS_REGIONS, Picture, View, load_view

if TYPE_CHECKING:
    from napari_ocm_lbp.mapping.model import Model
    from napari_ocm_lbp.mapping.tissue_map import TissueMap

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Message:
    """A notice or an error for the user. A warning stays until it is dismissed."""

    text: str
    is_error: bool = False
    is_warning: bool = False


class Session:
    """What the dock shows and does. Its methods return at once; ``wait`` sees their work out."""

    changed = Signal()
    leaving = Signal()
    """The view is about to go, so strokes that are pending must be handed in."""

    def __init__(self) -> None:
        self.jobs = Jobs()
        self.document = Document()
        self.learner = Learner(self.document, self.jobs)
        self.results = Results(self.document, self.learner, self.jobs)
        self.view: View | None = None
        self.message: Message | None = None
        self._is_annotating = False
        self.jobs.told.connect(self.tell)
        self.jobs.failed.connect(self._failed)
        self.document.warned.connect(self._warned)
        self.document.changed.connect(self._edited)
        self.jobs.changed.connect(self.changed)
        self.learner.changed.connect(self.changed)

    @property
    def study(self) -> Study:
        return self.document.study

    @property
    def model(self) -> Model | None:
        return self.learner.model

    @property
    def tissue(self) -> TissueMap | None:
        """The map of the image on show, at the threshold that is set."""
        return self.results.tissue

    @property
    def is_loading(self) -> bool:
        """Whether the view is about to be replaced, and so takes no strokes."""
        return self.jobs.is_busy("study", "view")

    def wait(self, timeout: float | None = None) -> None:
        """Return when all work is done; raise the first error that it met."""
        self.leaving.emit()
        self.jobs.wait(timeout)

    def open_study(self, path: PathLike | Callable[[], Study]) -> None:
        """Open a study's folder, or any folder of images, and show its first image."""
        work = path if callable(path) else partial(Study.open, path, check_files=False)
        self.leaving.emit()
        self.tell("")
        self.jobs.submit("study", "Opening the study", work, self._opened)

    def open_sample(self, nbi: bool = False) -> None:
        """Write a small synthetic study among the drafts, and open it."""
        self.open_study(partial(sources.make_sample, nbi))

    def warm_up(self) -> None:
        """Load the counting code now, while the user is still choosing an image."""
        Thread(target=import_module, args=[f"{__package__}.live"], daemon=True).start()

    def new_study(self) -> None:
        self.leaving.emit()
        self.document.check_thawed()
        self._opened(Document().study)

    def save_as(self, folder: PathLike) -> None:
        """Go on in a folder of the user's. Images stay where they are."""
        self._rewrite("Saving the study", partial(move_study, folder=Path(folder)))

    def rename_class(self, old: str, new: str) -> None:
        self._rewrite("Renaming the class", partial(editing.rename_class, old=old, new=new))

    def remove_class(self, name: str) -> None:
        """Remove a class and erase its strokes, in every image."""
        self._rewrite("Removing the class", partial(editing.remove_class, name=name), True)

    def add_images(self, paths: Iterable[PathLike], **choices: Any) -> None:
        """Add files or folders, and show the first. ``choices`` are cells, such as ``channel``."""

        def add(rows: list[Row]) -> None:
            self.document.add_rows(rows)
            self.show(self.document.find(rows[0]) or 0)

        work = partial(sources.rows_for, self.study, [*map(Path, paths)], **choices)
        self.jobs.submit("add", "Opening images", work, add, interrupt=False)

    def look_at(self, path: PathLike, **choices: Any) -> None:
        """Show and map an image that is not in the study. Painting on it adds it."""
        row = Row(Path(path).expanduser().absolute().as_posix(), **choices)
        index = self.document.find(row)
        self._load(row if index is None else self.study.rows[index], index)

    def use_pixels(
        self,
        image: Image,
        file: Row | None = None,
        layer: Any = None,
        plane: int = 0,
        annotation: Annotation | None = None,
    ) -> None:
        """Work on pixels in memory, which may be those of ``file``.

        They join the study, unless a loaded model is only to map them.
        """
        study, joins = self.study, self.learner.origin != "loaded" or annotation is not None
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
            if joins and self.document.find(row) is None:
                self.document.add_rows([row])
            index = self.document.find(row)
            if index is not None and annotation is not None:
                self.document.store_annotation(index, annotation)
            row = row if index is None else self.study.rows[index]
            self._load(row, index, picture if layer is not None or not row.image else None)

        self.leaving.emit()
        self.jobs.submit("view", "Reading the layer", work, show)

    def show(self, index: int) -> None:
        """Show a row of the study."""
        row, view = self.study.rows[index], self.view
        is_same = view and file_of(view.row) == file_of(row)
        self._load(row, index, view.picture if view and is_same else None)

    def show_plane(self, plane: int) -> None:
        """Show another slice of the image. Each has a row and an annotation of its own."""
        if view := self.view:
            own = dict.fromkeys(("annotation", "label", "histology", "histology_points", "line"))
            row = replace(view.row, plane=plane, confidence=None, extra={}, **own)  # type: ignore[arg-type]
            index = self.document.find(row)
            self._load(row if index is None else self.study.rows[index], index, view.picture)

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
        if (bare := self.document.find(replace(row, plane=None))) is None:
            self.document.add_rows([row])
        else:
            self.document.edit_row(bare, plane=row.plane)
        index = self.document.find(row) or 0
        self._shown(replace(view, row=self.study.rows[index], index=index))
        return index

    def annotate(self, annotation: Annotation, *, is_canvas: bool = False) -> None:
        """Replace the annotation of the image on show, save it, and retrain.

        ``is_canvas`` says that it is the view's canvas, painted on.
        """
        lock = self.view and self.view.lock
        if lock and not (lock == HAS_REGIONS and isinstance(annotation, tuple)):
            raise InputError(lock)
        index, before = self.join(), self.view
        assert before is not None
        self.view, self._is_annotating = before.annotated(annotation, self.study, is_canvas), True
        try:
            self.document.store_annotation(index, annotation)
        except InputError:
            self.view = before
            raise
        finally:
            self._is_annotating = False

    def tell(self, text: str) -> None:
        """Show a notice; an empty one clears it. Only a dismissal clears a warning."""
        if not (self.message and self.message.is_warning):
            self.message = Message(text) if text else None
        self.changed.emit()

    def dismiss(self) -> None:
        self.message = None
        self.changed.emit()

    def _failed(self, error: Exception) -> None:
        text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        self.message = Message(text, is_error=True)
        self.changed.emit()

    def _warned(self, text: str) -> None:
        self.message = Message(text, is_warning=True)

    def _load(self, row: Row, index: int | None, picture: Picture | None = None) -> None:
        self.leaving.emit()
        row = row if index is None else self.study.rows[index]
        study, revision = self.study, self.document.revision

        def shown(view: View) -> None:
            if revision != self.document.revision:
                self._load(row, None if index is None else self.document.find(row), view.picture)
            else:
                self._shown(view)

        work = partial(load_view, study, row, index, picture)
        self.jobs.submit("view", "Opening the image", work, shown)

    def _shown(self, view: View | None) -> None:
        self.view = view
        self.learner.look_at(view)
        self.learner.update()

    def _opened(self, study: Study) -> None:
        self.jobs.cancel()
        self.document.take(study)
        self.learner.forget_study()
        self.results.forget()
        self.view = None
        self.learner.look_at(None)
        present = (i for i, row in enumerate(study.rows) if study.path_of(row.image).exists())
        if (index := next(present, None)) is None:
            self.learner.update()
        else:
            self.show(index)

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
            view = replace(view, index=index, row=replace(rows[index], plane=view.row.plane))
        if view and self.view and not self._is_annotating and view.differs(self.view, self.study):
            is_same = file_of(self.view.row) == file_of(view.row)
            picture = view.picture if is_same or view.picture.layer is not None else None
            if picture and not is_same:
                picture = replace(
                    picture, stack=picture.stack.with_pixel_size(view.row.pixel_size_um)
                )
            self._load(view.row, view.index, picture)
        self._shown(view)

    def _rewrite(self, label: str, edit: Callable[[Study], Study], renumbers: bool = False) -> None:
        self.leaving.emit()
        old = self.study.folder

        def go_on() -> None:
            if renumbers or self.study.folder != old:
                self.learner.forget_samples()
            if view := self.view:
                file = view.picture.stack.path
                is_gone = file is not None and not file.exists()
                self._load(view.row, view.index, None if is_gone else view.picture)
            else:
                self.learner.update()

        self.document.rewrite(self.jobs, label, edit, go_on)
        self.jobs.cancel("live", "slow", "view")


def _is_same_row(row: Row, shown: Row) -> bool:
    return source_of(row) in (source_of(shown), source_of(replace(shown, plane=None)))
