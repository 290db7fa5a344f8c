"""An import in two steps: what was found is offered, and then accepted with the user's choices."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.workbench import annotation_import
from napari_ocm_lbp.workbench.annotation_import import AnnotationPlan, AnnotationSource
from napari_ocm_lbp.workbench.jobs import command, in_order
from napari_ocm_lbp.workbench.sheet_import import SheetPlan, import_sheet, plan_sheet
from napari_ocm_lbp.workbench.viewing import PathLike, Viewing


class Imports:
    """Nothing changes until ``accept``. If that fails, the offer stands."""

    def __init__(self, session: Viewing) -> None:
        self._session, self.jobs = session, session.jobs
        self.offer: AnnotationPlan | SheetPlan | None = None

    @command("add", after=("view",))
    def offer_annotations(self, paths: Iterable[PathLike]) -> None:
        """Masks, QuPath outlines or ImageJ ROIs, as files or folders, paired by name."""
        view = self._session.view
        images = {row.image for row in self._session.study.rows}
        shown = view.row if view and view.row.image in images else None
        files = [Path(path).expanduser() for path in paths]
        self._plan(partial(annotation_import.plan_files, paths=files, shown=shown))

    @command("add")
    def offer_sources(self, sources: Sequence[AnnotationSource]) -> None:
        """Annotations that are in memory, as those of a layer are."""
        self._plan(partial(annotation_import.plan_import, sources=sources))

    @command("add")
    def offer_sheet(self, path: PathLike) -> None:
        """A CSV or Excel sheet with a column of file names."""
        self._plan(partial(plan_sheet, path=Path(path).expanduser()))

    def offer_paired(self, rows: Iterable[Row]) -> None:
        """As the last step of a command: ask what the annotations found beside images mark."""
        study = self._session.study
        # A label stack has a row for each plane, and is asked about once.
        files = {(row.file_key, row.annotation): row for row in rows if not row.label}
        pairs = [(row, study.path_of(row.annotation)) for row in files.values() if row.annotation]
        if pairs:
            self._plan(partial(annotation_import.plan_pairs, pairs=pairs))

    @command("rewrite")
    def accept(self, **choices: Any) -> None:
        """``choices`` are those of ``import_annotations`` or ``import_sheet``."""
        offer = self.offer
        if offer is None:
            raise InputError("There is nothing to import.")
        if isinstance(offer, SheetPlan):
            edit = partial(import_sheet, plan=offer, **choices)
        else:
            edit = partial(annotation_import.import_annotations, plan=offer, **choices)
        self._session.rewrite("Importing", edit, self.decline)

    @in_order
    def decline(self) -> None:
        self._show(None)

    def _plan(self, plan: Callable[[Study], AnnotationPlan | SheetPlan]) -> None:
        self._session.leaving.emit()
        if not (study := self._session.study).rows:
            raise InputError("Add the images first.")
        self.jobs.submit("add", "Reading what to import", partial(plan, study), self._show)

    def _show(self, offer: AnnotationPlan | SheetPlan | None) -> None:
        self.offer = offer
        self._session.changed.emit()
