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
    from napari_ocm_lbp.samples.store import StudySamples
    from napari_ocm_lbp.workbench.live import LiveLoop, Mapped, Turn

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
        self.samples: StudySamples | None = None
        self.mapped: Mapped | None = None
        self._view: View | None = None
        self._trained_on: str | None = None
        self._chosen: str | None = None
        self._counting: object = None
        self._loop: Callable[[], LiveLoop] = cache(_new_loop)

    def forget_study(self) -> None:
        """A loaded model outlives the study."""
        self._jobs.cancel(*LANES)
        self._loop, self.samples, self._trained_on = cache(_new_loop), None, None
        self.mapped, self._chosen = None, None
        if self.origin != "loaded":
            self.model, self.origin = None, "live"

    @property
    def is_trained(self) -> bool:
        """Whether the model has seen every edit. A loaded one owes the study nothing."""
        return self.origin == "loaded" or self._trained_on == self._document.digest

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

    def use(self, model: Model, origin: Origin, trained_on: str | None = None) -> None:
        """Take a model from elsewhere. A loaded one turns live training off."""
        self._jobs.cancel(*LANES)
        self.live = self.live or self.origin == "loaded"
        self.model, self.origin, self._trained_on = model, origin, trained_on
        if origin == "loaded":
            self.live = False
        else:
            # A fine map reads all the candidates' features, whichever of them the blocks do.
            if self._document.study.settings.features in (None, "auto") and model.fine is None:
                self._chosen = model.training["features"]
        self.update()

    def set_live(self, live: bool) -> None:
        """Turning live training on puts a loaded model away."""
        self.live = live
        if live and self.origin == "loaded":
            self._jobs.cancel(*LANES)
            self.model, self.mapped, self.origin, self._trained_on = None, None, "live", None
        self.update()

    @property
    def awaits_update(self) -> bool:
        """Whether the map is missing or stale, and nothing is on its way."""
        is_missing = self.mapped is None and bool(self._view and self.model)
        return (is_missing or self.is_stale) and not self._jobs.is_busy()

    def update(self, retrain: bool = False) -> None:
        """Bring samples and map up to date; the model too, if ``live`` or asked to ``retrain``."""
        self._document.look_for_changes()
        self._follow_colors()
        study, digest, loop = self._study(), self._document.digest, self._loop
        view, model, resample = self._view, self.model, self.resample
        sample, refit = self.origin != "loaded", (self.live or retrain) and not self.is_trained

        def work() -> Turn:
            return loop().take_turn(
                study, view, model, sample=sample, refit=refit, resample=resample
            )

        if refit:
            self._jobs.cancel("slow")
        done = partial(self._turned, digest, refit)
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

    def _follow_colors(self) -> None:
        """A new color or description needs no training, so the model takes it as it is."""
        model, classes = self.model, self._document.study.classes
        if (
            model
            and self.origin != "loaded"
            and self.is_trained
            and model.tissue_classes != classes
        ):
            self.model = replace(model, tissue_classes=classes)

    def _turned(self, digest: str, refit: bool, turn: Turn) -> None:
        self.samples = turn.samples or self.samples
        is_newest = digest == self._document.digest
        if turn.is_fitted:
            self.model, self.origin, self._trained_on = turn.model, "live", digest
        elif refit and is_newest and turn.samples:
            from napari_ocm_lbp.workbench.live import fit

            work = partial(fit, turn.samples, turn.batches)
            self._jobs.submit("slow", "Training", work, partial(self._fitted, digest))
        if turn.model is self.model:
            self.mapped = turn.mapped
        if is_newest and turn.samples and turn.samples.images:
            extraction = turn.samples.extraction
            self._document.pin_windows(extraction.block, extraction.stride)
        self.changed.emit()

    def _fitted(self, digest: str, model: Model | None) -> None:
        self.model, self.origin, self._trained_on = model, "live", digest
        self.update()


def _new_loop() -> LiveLoop:
    from napari_ocm_lbp.workbench.live import LiveLoop  # It loads Numba, which is slow.

    return LiveLoop()
