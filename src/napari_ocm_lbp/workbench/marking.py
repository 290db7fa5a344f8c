"""Grading the NBI frame on show: its regions, or the frame as a whole."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import EXCLUDE, Region, means_excluded
from napari_ocm_lbp.study.classes import find_class
from napari_ocm_lbp.workbench.view import View
from napari_ocm_lbp.workbench.viewing import Viewing

CONFIDENCES = {"high": 1.0, "medium": 0.8, "low": 0.6}


@dataclass(frozen=True)
class Marks:
    """A frame's regions, and its row's own label and confidence."""

    regions: tuple[Region, ...] = ()
    label: str | None = None
    confidence: float | None = None

    @classmethod
    def of(cls, view: View | None) -> "Marks":
        return cls(view.regions, view.row.label, view.row.confidence) if view else cls()


class Marking:
    """Each edit is saved at once, and can be undone while the frame is on show."""

    def __init__(self, session: Viewing) -> None:
        self._session = session
        self.marks = Marks()
        self._image: object = None
        self._selected: tuple[int, ...] = ()
        self._undone: list[Marks] = []
        self._done: list[Marks] = []
        self._is_saving = False
        session.changed.connect(self._follow)

    @property
    def targets(self) -> tuple[int, ...]:
        """The regions that a class or confidence goes to. With none, the whole frame gets it."""
        graded = [k for k, region in enumerate(self.marks.regions) if not region.is_excluded]
        return self._selected or tuple(graded[-1:])

    @property
    def target(self) -> Region | Marks:
        """What has the ``label`` and ``confidence`` that the keys would change."""
        return self.marks.regions[self.targets[0]] if self.targets else self.marks

    @property
    def can_undo(self) -> bool:
        return bool(self._done)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def select(self, indices: Iterable[int]) -> None:
        self._selected = tuple(sorted(set(indices) & set(range(len(self.marks.regions)))))

    def set_regions(self, regions: Iterable[Region]) -> None:
        """Replace the regions. The last is selected if there are now more."""
        before = self.marks
        self._edit(replace(before, regions=tuple(regions)))
        if len(self.marks.regions) > len(before.regions):
            self._selected = (len(self.marks.regions) - 1,)

    def set_class(self, name: str) -> None:
        """Give the targets a class, or make them ``Exclude``."""
        marks, tissue = self.marks, find_class(self._session.study.classes, name)
        if tissue is None and not means_excluded(name):
            raise InputError(f"The study has no class '{name}'.")
        label = tissue.name if tissue else EXCLUDE
        if not self.targets:
            if tissue is None:
                raise InputError("Outline the artifact first, and then choose Exclude.")
            self._edit(replace(marks, label=label))
        elif tissue and marks.label not in (None, label):
            # The row's label would overrule the region's.
            self._edit(replace(self._with(label=label), label=None))
            self._session.jobs.told.emit(
                f"The frame was graded {marks.label} as a whole. Its regions now replace that."
            )
        else:
            selected = self.targets
            self._edit(self._with(label=label))
            self._selected = selected

    def set_confidence(self, confidence: float) -> None:
        if not 0 <= confidence <= 1:
            raise InputError(f"A confidence must be from 0 to 1, not {confidence}.")
        if self.targets:
            self._edit(self._with(confidence=confidence))
        else:
            self._edit(replace(self.marks, confidence=confidence))

    def delete(self) -> None:
        """Delete the targets, or else the grade of the whole frame."""
        kept = tuple(r for k, r in enumerate(self.marks.regions) if k not in self.targets)
        self._edit(replace(self.marks, regions=kept) if self.targets else Marks(kept))

    def undo(self) -> None:
        self._step(self._done, self._undone)

    def redo(self) -> None:
        self._step(self._undone, self._done)

    def _with(self, **fields: object) -> Marks:
        regions = [
            replace(region, **fields) if index in self.targets else region  # type: ignore[arg-type]
            for index, region in enumerate(self.marks.regions)
        ]
        return replace(self.marks, regions=tuple(regions))

    def _edit(self, marks: Marks) -> None:
        if marks != (before := self.marks):
            self._save(marks)
            self._done.append(before)
            self._undone.clear()

    def _step(self, source: list[Marks], target: list[Marks]) -> None:
        if source:
            before = self.marks
            self._save(source[-1])
            source.pop()
            target.append(before)

    def _save(self, marks: Marks) -> None:
        view = self._session.view
        if view is None or not view.takes_regions:
            raise InputError("Show a frame of an NBI study first.")
        before, selected = self.marks, self._selected
        if len(marks.regions) != len(before.regions):
            self._selected = ()
        self.marks, self._is_saving = marks, True
        try:
            self._session.annotate(marks.regions, label=marks.label, confidence=marks.confidence)
        except InputError:
            self.marks, self._selected = before, selected
            raise
        finally:
            self._is_saving = False

    def _follow(self) -> None:
        """Another frame, or an edit from elsewhere, ends what can be undone."""
        view = self._session.view
        image, marks = view and view.image, Marks.of(view)
        if not self._is_saving and (image is not self._image or marks != self.marks):
            self._image, self.marks, self._selected = image, marks, ()
            self._done, self._undone = [], []
