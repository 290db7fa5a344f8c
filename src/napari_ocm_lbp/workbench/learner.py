"""The model in use and its map, kept up to date with the study."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Literal

from psygnal import Signal

from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.workbench.document import Document
from napari_ocm_lbp.workbench.jobs import Jobs
from napari_ocm_lbp.workbench.view import View

if TYPE_CHECKING:
    from napari_ocm_lbp.mapping.model import Model
    from napari_ocm_lbp.workbench.live import Mapped, Turn
    from napari_ocm_lbp.workbench.sampling import Gathered, Sampler

Origin = Literal["live", "finished", "loaded"]
LANES = ("live", "slow")


class Learner:
    """Retrains after each edit while ``live``. A failed or cancelled fit leaves the last model."""

    changed = Signal()

    def __init__(self, document: Document, jobs: Jobs) -> None:
        self._document, self._jobs = document, jobs
        self.live = True
        self.resample = False
        """Bring an image of another pixel size to the model's, instead of refusing it."""
        self.model: Model | None = None
        self.origin: Origin = "live"
        self.gathered: Gathered | None = None
        self.mapped: Mapped | None = None
        self._view: View | None = None
        self._revision = -1
        self._chosen: str | None = None
        self._counting: object = None
        self._sampler: Callable[[], Sampler] = cache(_new_sampler)

    def forget_samples(self) -> None:
        """After the study's classes were renumbered, or its files read anew."""
        self._jobs.cancel(*LANES)
        self._sampler, self.gathered = cache(_new_sampler), None

    def forget_study(self) -> None:
        """A loaded model outlives the study."""
        self.forget_samples()
        self.mapped, self._chosen = None, None
        if self.origin != "loaded":
            self.model, self.origin = None, "live"

    @property
    def is_trained(self) -> bool:
        """Whether the model has seen every edit. A loaded one owes the study nothing."""
        return self.origin == "loaded" or self._revision == self._document.revision

    @property
    def is_stale(self) -> bool:
        """Whether the map on show is not the one that the study now gives."""
        if self.mapped is None:
            return False
        is_current = self.mapped.model is self.model and self.mapped.view is self._view
        return not (is_current and self.is_trained)

    def look_at(self, view: View | None) -> None:
        """Map this view from now on. The map of another image goes at once."""
        if not (view and self._view and view.image is self._view.image):
            self.mapped = None
            self._jobs.cancel("live")
        self._view = view

    def use(self, model: Model, origin: Origin, revision: int = -1) -> None:
        """Take a model from elsewhere. A loaded one turns live training off."""
        self._jobs.cancel(*LANES)
        self.live = self.live or self.origin == "loaded"
        self.model, self.origin, self._revision = model, origin, revision
        if origin == "loaded":
            self.live = False
        else:
            if self._document.study.settings.features in (None, "auto"):
                self._chosen = model.training["features"]
        self.update()

    def set_live(self, live: bool) -> None:
        """Turning live training on puts a loaded model away."""
        self.live = live
        if live and self.origin == "loaded":
            self._jobs.cancel(*LANES)
            self.model, self.mapped, self.origin, self._revision = None, None, "live", -1
        self.update()

    @property
    def awaits_update(self) -> bool:
        """Whether the map is missing or stale, and nothing is on its way."""
        is_missing = self.mapped is None and bool(self._view and self.model)
        return (is_missing or self.is_stale) and not self._jobs.is_busy()

    def update(self, retrain: bool = False) -> None:
        """Bring samples and map up to date; the model too, if ``live`` or asked to ``retrain``."""
        revision, view, model, sampler = (
            self._document.revision,
            self._view,
            self.model,
            self._sampler,
        )
        refit = (self.live or retrain) and not self.is_trained
        study = self._study() if self.origin != "loaded" else None
        edits, resample = dict(self._document.annotation_edits), self.resample

        def work() -> Turn:
            from napari_ocm_lbp.workbench.live import take_turn

            return take_turn(sampler(), study, edits, view, model, refit, resample)

        if refit:
            self._jobs.cancel("slow")
        done = partial(self._turned, revision, refit)
        # A stroke lets the running turn finish, but counts for other settings are of no use.
        settings, was = self._document.study.settings, self._counting
        self._counting = settings.features, settings.block, settings.stride, settings.preparation
        self._jobs.submit("live", "Updating the map", work, done, interrupt=was != self._counting)
        self.changed.emit()

    def _study(self) -> Study:
        """Where the study leaves the features open, the last finished model's choice stands in."""
        study = self._document.study
        if self._chosen is None or study.settings.features not in (None, "auto"):
            return study
        return replace(study, settings=replace(study.settings, features=self._chosen))

    def _turned(self, revision: int, refit: bool, turn: Turn) -> None:
        self.gathered = gathered = turn.gathered or self.gathered
        is_newest = revision == self._document.revision
        if turn.is_fitted:
            self.model, self.origin, self._revision = turn.model, "live", revision
        elif refit and is_newest and gathered and not turn.is_fitted:
            from napari_ocm_lbp.workbench.live import fit

            done = partial(self._fitted, revision)
            self._jobs.submit("slow", "Training", partial(fit, gathered), done)
        if turn.model is self.model:
            self.mapped = turn.mapped
        if is_newest and turn.gathered and turn.gathered.counts:
            extraction = turn.gathered.extraction
            self._document.pin_windows(extraction.block, extraction.stride)
        self.changed.emit()

    def _fitted(self, revision: int, model: Model | None) -> None:
        self.model, self.origin, self._revision = model, "live", revision
        self.update()


def _new_sampler() -> Sampler:
    from napari_ocm_lbp.workbench.sampling import Sampler

    return Sampler()
