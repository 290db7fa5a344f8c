"""What is made of a study and its model: finished models, validations, exports and batches."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.mapping.verdict import threshold_to_log_odds
from napari_ocm_lbp.progress import tell
from napari_ocm_lbp.samples.planes import file_of
from napari_ocm_lbp.samples.store import UnusableRowsError
from napari_ocm_lbp.study.rows import Row, plane_runs
from napari_ocm_lbp.study.specimens import Specimens
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.wording import listing
from napari_ocm_lbp.workbench.document import Document
from napari_ocm_lbp.workbench.jobs import Jobs, command, in_order
from napari_ocm_lbp.workbench.last_validation import LastValidation
from napari_ocm_lbp.workbench.learner import LANES, Learner
from napari_ocm_lbp.workbench.network import refuse_missing_network
from napari_ocm_lbp.workbench.view import View
from napari_ocm_lbp.workbench.viewing import PathLike

if TYPE_CHECKING:
    from napari_ocm_lbp.batch.summary import Summary
    from napari_ocm_lbp.mapping.model import Model
    from napari_ocm_lbp.mapping.tissue_map import TissueMap
    from napari_ocm_lbp.mapping.volume_map import VolumeMap
    from napari_ocm_lbp.validation.results import Evaluation

T = TypeVar("T")
_MAP_LANES = ("view", *LANES)
"""The previews that lead to the map on show."""


@dataclass(frozen=True, eq=False)
class _MappedStack:
    """The maps of a stack's volumes, and all that they were made from."""

    stack: Image
    model: Model
    digest: str
    threshold: float | None
    volumes: Mapping[VolumeMap, str]
    """One for each run of slices that a verdict covers, with its specimen."""


class Results:
    """Most methods start a job. Saving and batches first finish a live model."""

    def __init__(self, document: Document, learner: Learner, jobs: Jobs) -> None:
        self._document, self._learner, self.jobs = document, learner, jobs
        self.threshold: float | None = None
        """For the map on show and its export; None is the model's own."""
        self.evaluation: Evaluation | None = None
        self.validation: LastValidation | None = None
        """What is shown of ``evaluation``; without one, what an earlier session left."""
        self.summary: Summary | None = None
        self.report: Path | None = None
        self.model_file: Path | None = None
        """Of the loaded model."""
        self._loaded: Model | None = None
        self._batch_model: Model | None = None
        self._mapped_stack: _MappedStack | None = None
        self._at_threshold: tuple[TissueMap, float, TissueMap] | None = None
        learner.changed.connect(self._follow_loaded_model)

    def _follow_loaded_model(self) -> None:
        """A validation is of the study, or of one loaded model, and never stands for another."""
        loaded = self._learner.model if self._learner.origin == "loaded" else None
        if loaded is not self._loaded:
            self._loaded, self.evaluation, self.report = loaded, None, None
            self._recall_validation()

    def _recall_validation(self) -> None:
        folder = self._document.study.folder
        self.validation = None if self._loaded else LastValidation.read(folder)

    @property
    def is_summary_stale(self) -> bool:
        return self._batch_model is not self._learner.model

    def forget(self) -> None:
        self.threshold = self.evaluation = self.summary = self.report = self._mapped_stack = None
        self._recall_validation()

    @property
    def tissue(self) -> TissueMap | None:
        tissue = self._learner.mapped.tissue if self._learner.mapped else None
        if tissue is None or self.threshold is None:
            return tissue
        if not (self._at_threshold and self._at_threshold[:2] == (tissue, self.threshold)):
            self._at_threshold = tissue, self.threshold, tissue.with_threshold(self.threshold)
        return self._at_threshold[2]

    @in_order
    def set_threshold(self, threshold: float | None) -> None:
        """Move the verdict of the map or video on show. The model keeps its own threshold."""
        if threshold is not None:
            threshold_to_log_odds(threshold)  # Refused now, and not when the map is next drawn.
        self.threshold = threshold
        self._learner.changed.emit()

    def volumes_of(self, view: View | None) -> Mapping[VolumeMap, str]:
        """The maps of the view's stack and their specimens, while they are up to date."""
        found = self._mapped_stack
        if found is None or view is None or found.stack is not view.picture.stack:
            return {}
        now = self._learner.model, self._document.digest, self.threshold
        return found.volumes if (found.model, found.digest, found.threshold) == now else {}

    def volume_of(self, view: View | None) -> VolumeMap | None:
        """Of ``volumes_of``, the one that holds the view's slice, or lies nearest to it."""
        plane = view.plane if view else 0
        return min(
            self.volumes_of(view),
            key=lambda volume: max(volume.planes[0] - plane, plane - volume.planes[-1]),
            default=None,
        )

    def slice_to_paint(self, view: View | None) -> int | None:
        """The slice of a mapped stack on which strokes would help most."""
        if view is None or self._learner.origin == "loaded" or not (volume := self.volume_of(view)):
            return None
        file = file_of(self._document.study, view.row)
        marked = file.marked_planes(view.picture.stack.plane_count)
        return volume.slice_to_paint({plane.number or 0 for plane in marked})

    @property
    def is_evaluation_stale(self) -> bool:
        return self.validation is None or self.validation.digest != self._document.digest

    @command("train")
    def train(self) -> None:
        """Train a finished model, with a threshold and bounds from held-out specimens."""
        self._with_finished("train", "Training", lambda model: None, lambda _: None, anew=True)

    @command("save")
    def save_model(self, path: PathLike) -> None:
        file = Path(path) if Path(path).suffix == ".ocmlbp" else Path(f"{path}.ocmlbp")
        told = partial(self._tell, f"Saved the model as {file}.")
        self._with_finished("save", "Saving the model", lambda model: model.save(file), told)

    @command("model")
    def load_model(self, path: PathLike) -> None:
        """Map with a saved model, and stop live training so that it stays."""

        def work() -> Model:
            from napari_ocm_lbp.mapping.model import Model

            return Model.load(path)

        def use(model: Model) -> None:
            self.model_file, self.threshold = Path(path), None
            self._learner.use(model, "loaded")

        self.jobs.submit("model", "Loading the model", work, use)

    @command("validate")
    def validate(self, **options: Any) -> None:
        """Hold out specimens; or, for a loaded model, test that model on the study."""
        self._document.look_for_changes()
        study, digest = self._document.study, self._document.digest
        if loaded := self._loaded:
            options.setdefault("model", loaded)
        elif "model" not in options:
            refuse_missing_network(study)

        def work() -> tuple[Evaluation, LastValidation]:
            from napari_ocm_lbp.validation.evaluation import evaluate

            evaluation = _on_usable_rows(partial(evaluate, **options), study)
            return evaluation, LastValidation.of(evaluation, digest)

        def keep(found: tuple[Evaluation, LastValidation]) -> None:
            if loaded is self._loaded:
                (self.evaluation, self.validation), self.report = found, None
                self._tell(_left_out_text(study, self.evaluation.study))  # Ends the forecast.
                if "model" not in options:
                    self.store_validation()

        self.jobs.submit("validate", "Validating", work, keep)

    def store_validation(self) -> None:
        """Keep the study's own validation in its folder. Failing to loses no work."""
        if self.validation and not self._loaded:
            try:
                self.validation.write(self._document.study.folder)
            except InputError as error:
                self._tell(f"The validation is not kept for next time. {error}")

    def write_kept_page(self) -> Path:
        """The page of an earlier session's validation, in a temporary folder."""
        if self.validation is None:
            raise InputError("Validate first.")
        self.report = Path(tempfile.mkdtemp(prefix="ocm-lbp-"), "report.html")
        self.validation.write_page(self.report)
        return self.report

    @command("report")
    def write_report(self, folder: PathLike, then: Callable[[Path], object] | None = None) -> None:
        """Write the last validation's ``report.html``, tables and plots."""
        if (evaluation := self.evaluation) is None:
            raise InputError("Validate first.")

        def work() -> Path:
            from napari_ocm_lbp.reports.report import write_report

            return write_report(evaluation, Path(folder))

        def keep(page: Path) -> None:
            self.report = page
            self._tell(f"Wrote {page}.")
            if then:
                then(page)

        self.jobs.submit("report", "Writing the report", work, keep)

    @command("export", after=_MAP_LANES)
    def export_into(self, parent: PathLike) -> None:
        """``export`` to a subfolder named after the image, so that no map replaces another's."""
        view = self._learner.mapped.view if self._learner.mapped else None
        title = (view.image.name if self.volume_of(view) else view.title) if view else ""
        name = re.sub(r"[^\w-]+", "_", title)
        names = (f"{name}-{number}" if number > 1 else name for number in count(1))
        self._export(next(Path(parent, each) for each in names if not Path(parent, each).exists()))

    @command("export", after=_MAP_LANES)
    def export(self, folder: PathLike) -> None:
        """Write the map on show, just as it is, in the formats of ``ocm-lbp predict``."""
        self._export(folder)

    def _export(self, folder: PathLike) -> None:
        mapped, tissue = self._learner.mapped, self.tissue
        if mapped is None or tissue is None:
            raise InputError("There is no map to export yet.")
        if self._learner.is_stale:
            raise InputError("The map is out of date. Update it, and then export it.")
        model = replace(mapped.model, threshold_log_odds=tissue.threshold_log_odds)
        view, volume = mapped.view, self.volume_of(mapped.view)

        def work() -> None:
            from napari_ocm_lbp.batch.exports import export_map

            export_map(
                folder, view.picture.stack if volume else view.image, volume or tissue, model
            )

        self.jobs.submit("export", "Exporting", work, partial(self._tell, f"Exported to {folder}."))

    @command("batch")
    def run_batch(self, inputs: Sequence[PathLike | Study], out: PathLike) -> None:
        """Map files, folders or studies as ``ocm-lbp predict`` does."""
        resample = self._learner.resample

        def work(model: Model) -> Summary:
            from napari_ocm_lbp.batch.predicting import predict_many

            self._batch_model = model
            return predict_many(model, inputs, out, resample=resample, short_paths=True)

        self._with_finished("batch", "Mapping images", work, partial(setattr, self, "summary"))

    @command("stack", after=_MAP_LANES)
    def map_stack(self) -> None:
        """Map the stack on show. As in a batch, each run of a specimen's slices is a volume."""
        mapped, study, resample = self._learner.mapped, self._document.study, self._learner.resample
        if mapped is None or mapped.tissue is None:
            raise InputError("Map one slice first.")
        view, digest, threshold = mapped.view, self._document.digest, self.threshold
        stack, file = view.picture.stack, file_of(study, view.row)
        runs = {range(stack.plane_count): ""}
        if file.rows[0] in study.rows:
            specimens = {study.specimen_of(row): row for row in file.rows}
            runs = {
                run: specimen
                for specimen, row in specimens.items()
                for run in plane_runs(study.verdict_planes(row, stack.plane_count))
            }

        def map_run(planes: range) -> VolumeMap:
            volume = mapped.model.with_threshold(threshold).predict_volume(
                stack,
                planes=planes,
                markup_of=lambda number: file.plane(number).read_markup(stack.shape),
                resample=resample,
            )
            _ = volume.slice_verdicts, volume.focus_table  # So that the window need not wait.
            return volume

        def work() -> _MappedStack:
            volumes = {map_run(planes): specimen for planes, specimen in runs.items()}
            return _MappedStack(stack, mapped.model, digest, threshold, volumes)

        self.jobs.submit("stack", "Mapping slices", work, partial(setattr, self, "_mapped_stack"))

    def _with_finished(
        self,
        lane: str,
        label: str,
        work: Callable[[Model], T],
        done: Callable[[T], object],
        anew: bool = False,
    ) -> None:
        self._document.look_for_changes()
        learner, study, digest = self._learner, self._document.study, self._document.digest
        is_finished = learner.origin != "live" and learner.is_trained and not anew
        ready = learner.model if is_finished else None
        if ready is None:
            refuse_missing_network(study)

        def finish_and_work() -> tuple[Model, T]:
            from napari_ocm_lbp.training.training import train

            model = ready or _on_usable_rows(train, study)
            return model, work(model)

        def use(outcome: tuple[Model, T]) -> None:
            is_overtaken = learner.live and digest != self._document.digest
            if ready is None and not is_overtaken:
                learner.use(outcome[0], "finished", digest)
            done(outcome[1])

        self.jobs.submit(lane, label, finish_and_work, use)

    def _tell(self, text: str, _: object = None) -> None:
        self.jobs.told.emit(text)


def _on_usable_rows(work: Callable[[Study], T], study: Study) -> T:
    """Leave out the images that the dock shows as unusable, where a command would stop."""
    unnamed = set(Specimens(study.rows).gaps())
    problems = {gap.row: gap.cause for gap in study.gaps() if gap not in unnamed}
    study = _without_blanks(_without(study, problems))
    while True:
        try:
            return work(study)
        except UnusableRowsError as error:
            study = _without(study, error.problems)


def _left_out_text(study: Study, used: Study) -> str:
    marked = {row.image for row in study.rows if row.has_samples or row.diagnosis}
    return _left_out_sentence(marked - {row.image for row in used.rows})


def _left_out_sentence(images: set[str]) -> str:
    return f"Left out, as they cannot be used: {listing(sorted(images))}." if images else ""


def _without(study: Study, problems: Mapping[Row, str]) -> Study:
    """A specimen that loses an image loses its diagnosis too: the tumor may lie in that image."""
    images, cut = {row.image for row in problems}, set(map(study.specimen_of, problems))
    rows = [
        replace(row, diagnosis=None) if study.specimen_of(row) in cut else row
        for row in study.rows
        if row.image not in images
    ]
    if problems:
        if not rows:
            raise InputError(next(iter(problems.values())))
        tell(_left_out_sentence(images))
    return replace(study, rows=tuple(rows))


def _without_blanks(study: Study) -> Study:
    """An image that was only added says nothing yet, and so needs no specimen."""
    rows = [r for r in study.rows if r.has_samples or r.diagnosis or r.specimen]
    study = replace(study, rows=tuple(rows)) if rows else study
    if gap := next(Specimens(study.rows).gaps(), None):
        name = Path(gap.row.image).name
        raise InputError(f"{name}: has no specimen. Double-click that cell in Study, and name it.")
    return study
