"""The model in use and its map, kept up to date with the study."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Literal

from psygnal import Signal

from napari_ocm_lbp.features.families.network import network_in
from napari_ocm_lbp.features.feature_text import names_network
from napari_ocm_lbp.features.pretrained.tokens import NetworkWouldBeSlowError, only_if_quick
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.workbench.document import Document
from napari_ocm_lbp.workbench.jobs import Jobs
from napari_ocm_lbp.workbench.network import features_without_network, what_is_missing
from napari_ocm_lbp.workbench.view import View
from napari_ocm_lbp.workbench.warm_up import wait_for_compilers

if TYPE_CHECKING:
    from napari_ocm_lbp.mapping.model import Model
    from napari_ocm_lbp.samples.store import StudySamples
    from napari_ocm_lbp.workbench.live import LiveLoop, Mapped, Turn

Origin = Literal["live", "finished", "loaded"]
LANES = ("live", "slow", "network")


@dataclass(frozen=True, eq=False)
class _Request:
    """What one turn of a live loop is to do."""

    study: Study
    view: View | None
    model: Model | None
    sample: bool
    refit: bool
    resample: bool
    hurry: bool

    def answered_by(self, loop: Callable[[], LiveLoop]) -> _Answer:
        turn = loop().take_turn(
            self.study,
            self.view,
            self.model,
            sample=self.sample,
            refit=self.refit,
            resample=self.resample,
            hurry=self.hurry,
        )
        return _Answer(turn, self.refit)

    def with_network(self) -> _Request:
        return self if self._has_network() else replace(self, model=None, refit=True)

    def without_network(self) -> _Request:
        settings = self.study.settings
        settings = replace(settings, features=features_without_network(settings))
        plain = replace(self, study=replace(self.study, settings=settings))
        return replace(plain, model=None, refit=True) if self._has_network() else plain

    def _has_network(self) -> bool:
        return bool(self.model and network_in(self.model.extraction.features))


@dataclass(frozen=True, eq=False)
class _Answer:
    turn: Turn
    is_refit: bool
    postponed: _Request | None = None
    """What the network has still to answer."""


def _answer_at_once(
    request: _Request, network_loop: Callable[[], LiveLoop], plain_loop: Callable[[], LiveLoop]
) -> _Answer:
    """With the network if that is quick, and otherwise with the patterns alone."""
    with suppress(NetworkWouldBeSlowError), only_if_quick():
        answer = request.with_network().answered_by(network_loop)
        plain_loop().forget_shown()
        return answer
    network_loop().forget_shown()
    answer = request.without_network().answered_by(plain_loop)
    return replace(answer, postponed=request.with_network())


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
        self._chosen: dict[str, Any] = {}
        """The settings that the last finished model chose for itself."""
        self._counting: object = None
        self._loop: Callable[[], LiveLoop] = cache(_new_loop)
        self._network_loop: Callable[[], LiveLoop] = cache(_new_loop)
        """For features with the network. The other stands in until this has seen the images."""

    def forget_study(self) -> None:
        """A loaded model outlives the study."""
        self._jobs.cancel(*LANES)
        self._loop, self.samples, self._trained_on = cache(_new_loop), None, None
        self.mapped, self._chosen, self._network_loop = None, {}, cache(_new_loop)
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

    @property
    def is_provisional(self) -> bool:
        """Whether the map on show rests on a part of the study, while there is no model yet."""
        return self.mapped is not None and self.model is None

    def look_at(self, view: View | None) -> None:
        """Map this view from now on. The map of another image goes at once."""
        if not (view and self._view and view.image is self._view.image):
            self.mapped = None
            self._jobs.cancel("live", "network")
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
            if model.fine:
                self._chosen |= self._left_open({"smoothing": model.fine.smoothing})
            else:
                self._chosen |= self._left_open({"features": model.training["features"]})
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
        self._take_turn(retrain, may_hurry=True)

    def _take_turn(self, retrain: bool, may_hurry: bool) -> None:
        self._document.look_for_changes()
        self._follow_colors()
        study, digest = self._study(), self._document.digest
        sample, refit = self.origin != "loaded", (self.live or retrain) and not self.is_trained
        hurry = may_hurry and refit and self.model is None
        request = _Request(study, self._view, self.model, sample, refit, self.resample, hurry)
        # A stroke lets the running turn finish, but counts for other settings are of no use.
        settings, was = self._document.study.settings, self._counting
        self._counting = settings.features, settings.block, settings.stride, settings.preparation
        if was != self._counting:
            self._jobs.cancel("network")
        if refit:
            self._jobs.cancel("slow")
        work = self._work_for(request)
        done = partial(self._turned, digest)
        # Nor must a stroke on a provisional map wait until the whole study is read.
        interrupt = was != self._counting or (hurry and self.is_provisional)
        self._jobs.submit("live", "Updating the map", work, done, interrupt=interrupt)
        self.changed.emit()

    def _work_for(self, request: _Request) -> Callable[[], _Answer]:
        if not (request.sample and names_network(request.study.settings.features)):
            self._network_loop = cache(_new_loop)
            return partial(request.answered_by, self._loop)
        if what_is_missing(request.study) or self._jobs.is_running("network"):
            return partial(request.without_network().answered_by, self._loop)
        if self.live and (request.refit or self.origin == "live"):
            return partial(_answer_at_once, request, self._network_loop, self._loop)
        return partial(request.answered_by, self._network_loop)

    def _run_network(self, request: _Request) -> None:
        """In a loop of its own, so that strokes stay live. That loop then takes over."""
        loop = cache(_new_loop)

        def take_over(_: object) -> None:
            self._network_loop = loop
            self.update()

        self._jobs.submit(
            "network", "Running the network", partial(request.answered_by, loop), take_over
        )

    def _study(self) -> Study:
        """Where the study leaves a setting open, the last finished model's choice stands in."""
        study = self._document.study
        if chosen := self._left_open(self._chosen):
            return replace(study, settings=replace(study.settings, **chosen))
        return study

    def _left_open(self, choices: dict[str, Any]) -> dict[str, Any]:
        settings = self._document.study.settings
        return {key: choices[key] for key in choices if getattr(settings, key) in (None, "auto")}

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

    def _turned(self, digest: str, answer: _Answer) -> None:
        turn, refit = answer.turn, answer.is_refit
        if answer.postponed and not self._jobs.is_running("network"):
            self._run_network(answer.postponed)
        if turn.samples and turn.samples.pending:
            self.mapped = turn.mapped
            if not self._jobs.is_running("live"):  # A newer turn goes on by itself.
                self._take_turn(retrain=True, may_hurry=False)
            return
        self.samples = turn.samples or self.samples
        is_newest = digest == self._document.digest
        if turn.is_fitted:
            self.model, self.origin, self._trained_on = turn.model, "live", digest
        elif refit and is_newest and turn.samples:
            from napari_ocm_lbp.workbench.live import fit

            work = partial(fit, turn.samples, turn.batches)
            self._jobs.submit("slow", "Training", work, partial(self._fitted, digest))
        is_awaited = self.is_provisional and self._jobs.is_running("slow")
        if turn.model is self.model and not is_awaited:
            self.mapped = turn.mapped
        if is_newest and turn.samples and turn.samples.images:
            extraction = turn.samples.extraction
            self._document.pin_windows(extraction.block, extraction.stride)
        self.changed.emit()

    def _fitted(self, digest: str, model: Model | None) -> None:
        self.model, self.origin, self._trained_on = model, "live", digest
        self.update()


def _new_loop() -> LiveLoop:
    from napari_ocm_lbp.workbench.live import LiveLoop  # It loads SciPy, which is slow.

    wait_for_compilers()
    return LiveLoop()
