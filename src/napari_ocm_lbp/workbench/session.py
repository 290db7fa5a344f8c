"""An interactive session: the study, the image on show, the model and the map."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from psygnal import Signal

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.study import editing
from napari_ocm_lbp.study.classes import TissueClass, is_placeholder
from napari_ocm_lbp.study.file_names import ROWS
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.workbench import network, sources
from napari_ocm_lbp.workbench.blinding import Blinding
from napari_ocm_lbp.workbench.document import blank_study
from napari_ocm_lbp.workbench.drafts import (
    is_sample,
    mark_as_made,
    move_study,
    note_recent,
    untouched_samples,
)
from napari_ocm_lbp.workbench.frame_reading import FrameReader
from napari_ocm_lbp.workbench.imports import Imports
from napari_ocm_lbp.workbench.jobs import command
from napari_ocm_lbp.workbench.marking import Marking
from napari_ocm_lbp.workbench.results import Results
from napari_ocm_lbp.workbench.verdicts import RowVerdicts
from napari_ocm_lbp.workbench.video import VideoMapper
from napari_ocm_lbp.workbench.viewing import PathLike, Viewing

if TYPE_CHECKING:
    from napari_ocm_lbp.mapping.model import Model
    from napari_ocm_lbp.mapping.tissue_map import TissueMap
    from napari_ocm_lbp.mapping.volume_map import VolumeMap


@dataclass(frozen=True)
class Message:
    """A notice or an error for the user. A warning stays until it is dismissed."""

    text: str
    is_error: bool = False
    is_warning: bool = False


class Session(Viewing):
    """What the dock shows and does. Its methods return at once; ``wait`` sees their work out."""

    opened = Signal()
    """Another study has taken the place of the last."""

    def __init__(self) -> None:
        super().__init__()
        self.results = Results(self.document, self.learner, self.jobs)
        self.marking, self.frames = Marking(self), FrameReader(self)
        self.video = VideoMapper(self, self.results)
        self.blinding = Blinding(self, self.marking)
        self.imports, self.verdicts = Imports(self), RowVerdicts(self, self.blinding)
        self._suggested: object = None
        self.learner.changed.connect(self._follow_loaded_model)
        self.message: Message | None = None
        self._warning = ""
        self.annotating.connect(self._drop_notice)
        self.jobs.told.connect(self.tell)
        self.jobs.failed.connect(self._failed)
        self.document.warned.connect(self._warned)

    @property
    def model(self) -> Model | None:
        return self.learner.model

    @property
    def tissue(self) -> TissueMap | None:
        """The map of the image on show, at the threshold that is set."""
        return self.results.tissue

    @property
    def measured(self) -> VolumeMap | TissueMap | None:
        """What has foci to measure: the mapped volume, or else a map that is not graded whole."""
        tissue = self.shown_tissue
        is_measured = tissue is not None and tissue.grades is None
        return self.results.volume_of(self.view) or (tissue if is_measured else None)

    @property
    def shown_tissue(self) -> TissueMap | None:
        """``tissue``, unless the user has yet to grade the frame blind."""
        return None if self.blinding.withholds_frame else self.results.tissue

    def wait(self, timeout: float | None = None) -> None:
        """Return when all work is done; raise the first error that it met."""
        self.leaving.emit()
        self.jobs.wait(timeout)

    @command("set up")
    def use_network(self, wanted: bool = True) -> None:
        """Add the pretrained network to the features, or take it out.

        This installs and downloads what ``network.what_is_missing`` names.
        """

        def configure(_: object = None) -> None:
            choose = network.features_with_network if wanted else network.features_without_network
            self.document.configure(features=choose(self.study.settings))
            self.learner.update()

        if wanted and network.what_is_missing(study := self.study):
            self.jobs.submit(
                "set up", "Getting the network", partial(network.set_up, study), configure
            )
        else:
            configure()

    @command("open")
    def open_study(self, path: PathLike) -> None:
        """Open a study's folder, or any folder of images, and show its first image."""

        def work() -> Study:
            study = Study.open(path, check_files=False)
            if not study.rows and not (study.folder / ROWS).exists():
                raise InputError(f"{path}: holds neither a study nor images.")
            return replace(study, rows=tuple(sources.rows_by_plane(study, study.rows)))

        def show(study: Study) -> None:
            self._opened(study)
            note_recent(study.folder)
            has_unnamed_values = any(is_placeholder(tissue.name) for tissue in study.classes)
            if has_unnamed_values and not (study.folder / ROWS).exists():
                self.imports.offer_paired(study.rows)

        self.leaving.emit()
        self.tell("")
        self.jobs.submit("open", "Opening the study", work, show)

    def open_sample(self, nbi: bool = False, volume: bool = False) -> None:
        """Write a small synthetic study among the drafts, and open it."""
        self._begin_sample("volume" if volume else "nbi" if nbi else "ocm")
        if not (nbi or volume):
            self._complete_sample()

    @command("open")
    def _begin_sample(self, kind: str) -> None:
        def show(study: Study) -> None:
            self._begin(study)
            self.video.map_when_ready()
            if kind == "volume":
                self.results.map_stack()

        self.leaving.emit()
        self.tell("")
        self.jobs.submit("open", "Making the sample", partial(sources.make_sample, kind), show)

    @command("add", after=("view", "live", "draw"))
    def _complete_sample(self) -> None:
        """Add the other specimens, once the first has its map."""

        def add(rows: tuple[Row, ...]) -> None:
            self.document.add_rows(rows)
            if is_untouched:
                mark_as_made(folder, "ocm")

        self.leaving.emit()
        if is_sample(folder := self.study.folder) and len(self.study.rows) == 1:
            is_untouched = folder in untouched_samples()
            work = partial(sources.rest_of_sample, folder)
            self.jobs.submit("add", "Making the sample", work, add)

    @command("open")
    def new_study(self) -> None:
        self.leaving.emit()
        self.tell("")
        self._begin(blank_study())

    @command("rewrite")
    def save_as(self, folder: PathLike) -> None:
        """Go on in a folder of the user's. Images stay where they are."""

        def moved() -> None:
            self.dismiss()
            note_recent(self.study.folder)
            self.results.store_validation()

        self.rewrite("Saving the study", partial(move_study, folder=Path(folder)), moved, False)

    @command("rewrite")
    def rename_class(self, old: str, new: str) -> None:
        self.rewrite("Renaming the class", partial(editing.rename_class, old=old, new=new))

    @command("rewrite")
    def remove_class(self, name: str) -> None:
        """Remove a class and erase its strokes, in every image."""
        self.rewrite("Removing the class", partial(editing.remove_class, name=name))

    @command("rewrite")
    def restore_unlisted(self) -> None:
        """Give back the strokes and outlines that ``study.csv`` no longer names."""
        self.rewrite("Restoring annotations", editing.restore_unlisted)
        self.tell("")

    @command("rewrite")
    def dismiss_unlisted(self) -> None:
        self.rewrite("Saving the study", editing.dismiss_unlisted)
        self.tell("")

    @command("add")
    def take_classes_from(self, path: PathLike) -> None:
        """``Document.set_classes`` with those of another study."""

        def work() -> tuple[TissueClass, ...]:
            if not (classes := Study.open(path, check_files=False).classes):
                raise InputError(f"{path}: is not a study with classes.")
            return classes

        self.jobs.submit("add", "Reading the classes", work, self.document.set_classes)

    @command("add")
    def add_images(self, paths: Iterable[PathLike], **choices: Any) -> None:
        """Add files or folders, and show the first. ``choices`` are cells, such as ``channel``."""

        def work() -> tuple[list[Row], tuple[TissueClass, ...], bool]:
            rows = sources.rows_for(study, files, **choices)
            is_video = study.image(replace(rows[0], plane=None)).is_video
            return rows, sources.classes_for(study, rows), is_video

        def add(found: tuple[list[Row], tuple[TissueClass, ...], bool]) -> None:
            rows, classes, is_video = found
            if is_sample(self.study.folder):
                self._opened(study)
                self.tell("Your images begin a study of their own, apart from the sample.")
            if not self.study.rows and is_video:
                self.document.suggest_kind("nbi")
            self.document.add_rows(rows, restore=True, classes=classes)
            self.show(self.document.find(rows[0]) or 0)
            self.imports.offer_paired(rows)

        study = blank_study() if is_sample(self.study.folder) else self.study
        files = [*map(Path, paths)]
        self.jobs.submit("add", "Opening images", work, add)

    def tell(self, text: str) -> None:
        """Show a notice; an empty one clears it. A warning stays under it."""
        self._say(text)
        self.changed.emit()

    def dismiss(self) -> None:
        self._warning = ""
        self.tell("")

    def drop_error(self) -> None:
        if self.message and self.message.is_error:
            self._say("")

    def _drop_notice(self) -> None:
        """It was about another annotation or model."""
        self._say("")

    def _say(self, text: str) -> None:
        text = f"{text}\n{self._warning}".strip()
        self.message = Message(text, is_warning=bool(self._warning)) if text else None

    def _follow_loaded_model(self) -> None:
        """A loaded model brings its kind of study and its classes."""
        wanted = self.model, self.study.folder
        if self.model and self.learner.origin == "loaded" and wanted != self._suggested:
            self._suggested = wanted
            self._drop_notice()
            self.document.suggest_kind(self.model.kind, self.model.tissue_classes)

    def _failed(self, error: Exception) -> None:
        text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        self.message = Message(text, is_error=True)
        self.changed.emit()

    def _warned(self, text: str) -> None:
        self._warning = text
        self._say("")

    def _begin(self, study: Study) -> None:
        """A new study is there to be trained on, so a loaded model is put away."""
        if self.learner.origin == "loaded":
            self.learner.set_live(True)
        self._opened(study)

    def _opened(self, study: Study) -> None:
        with self._as_one_change():
            self.jobs.cancel_previews()
            if self._warning:
                self.dismiss()
            self.document.take(study)
            self.learner.forget_study()
            self.results.forget()
            self.video.forget()
            self.imports.offer = None
            self.blinding.choose(None)
            self.view, self._position = None, -1
            self.learner.look_at(None)
            self.opened.emit()
            present = (i for i, row in enumerate(study.rows) if study.path_of(row.image).exists())
            if (index := next(present, None)) is None:
                self.learner.update()
            else:
                self.show(index)
