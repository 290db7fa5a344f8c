"""The steps that take one job of a batch from its file to its result folder."""

from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import xxhash

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.batch.backdrop import read_backdrop
from napari_ocm_lbp.batch.exports import write_exports, write_volume_exports
from napari_ocm_lbp.batch.jobs import Job, as_volumes
from napari_ocm_lbp.batch.measurement_tables import write_areas
from napari_ocm_lbp.batch.records import (
    Findings,
    Provenance,
    Record,
    plain_name,
    read_record,
    write_record,
)
from napari_ocm_lbp.batch.summary import Outcome
from napari_ocm_lbp.batch.video_exports import write_video_exports
from napari_ocm_lbp.errors import Cancelled, InputError
from napari_ocm_lbp.features.families.network import network_in
from napari_ocm_lbp.files.dicom_series import SERIES_STEP
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.locking import locking
from napari_ocm_lbp.files.opening import is_zarr
from napari_ocm_lbp.files.owned_folder import own_files, publishing, withdraw
from napari_ocm_lbp.files.reading import LastStack
from napari_ocm_lbp.files.writing import FileInUseError
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.mapping.tissue_map import TissueMap
from napari_ocm_lbp.processes import map_on_processes
from napari_ocm_lbp.reports.software import versions
from napari_ocm_lbp.samples.content import annotation_key
from napari_ocm_lbp.samples.described import PreparedPlane
from napari_ocm_lbp.samples.markup import Markup
from napari_ocm_lbp.wording import counted, listing
from napari_ocm_lbp.workers import ClusterError, cluster_threads, map_images, thread_count

_PATCH_PIXELS = 250_000
"""Up to here, an image's exports take longer than its counting, and they need the interpreter."""
_MANY_PATCHES = 200
"""Fewer are done before another process has started."""
_SUMMARY_LOCK = ".ocm-lbp-summary.lock"


@dataclass(frozen=True, eq=False)
class Opened:
    """A job that is ready to be counted. Only a plane has ``prepared`` and ``backdrop``."""

    job: Job
    image: Image
    key: str
    prepared: PreparedPlane | None = None
    backdrop: Array | None = None


def _joined(job: Job, image: Image) -> list[str]:
    """For a mosaic or a series, a note that says which files it was made of."""
    if not (image.origin and job.path.is_dir() and not is_zarr(job.path)):
        return []
    names = [file.path.name for file in image.origin.files]
    if SERIES_STEP in image.origin.steps:
        return [f"A DICOM series, joined from {counted(len(names), 'file')}: {listing(names)}."]
    return [f"A mosaic, joined from {counted(len(names), 'tile')}: {listing(names)}."]


class Run:
    """One model and one output folder. Whatever goes wrong with a job becomes its outcome."""

    def __init__(self, given: Model, model: Model, out: Path, resample: bool) -> None:
        """``model`` is the one ``given``, with the run's windows and threshold."""
        self.model, self._given, self._out, self._resample = model, given, out, resample
        self._last_stack = LastStack()
        self._has_stale_summary = True

    def plan(self, job: Job) -> list[Job]:
        """Open a job's file. A stack is one volume, or else a job for each plane."""
        if job.error:
            return [job]
        try:
            image = self._open(replace(job, choices=replace(job.choices, plane=None)))
            jobs = job.split(image)
        except InputError as error:
            return [replace(job, error=str(error))]
        is_volume = image.is_volume and not self.model.modality.is_endoscopy
        return as_volumes(jobs) if is_volume and job.choices.plane is None else jobs

    def outcomes(self, jobs: Sequence[Job]) -> Generator[Outcome]:
        """Do planned jobs in parallel, and yield their outcomes in order."""
        if self._needs_processes(jobs):
            with closing(map_on_processes(self._do_apart, jobs)) as results:
                for job, result in zip(jobs, results, strict=True):
                    yield Outcome(job, *result)
        else:
            yield from map_images(self.finish, jobs, lambda job: job.pixels, self.read)

    def _needs_processes(self, jobs: Sequence[Job]) -> bool:
        are_patches = all(job.pixels <= _PATCH_PIXELS for job in jobs)
        is_light = not (cluster_threads() or network_in(self.model.extraction.features))
        return len(jobs) >= _MANY_PATCHES and are_patches and is_light and thread_count() > 1

    def _do_apart(self, job: Job) -> tuple[Findings | None, str | None, bool]:
        """An outcome without its job, which would bring a whole study back with it."""
        outcome = self.finish(self.read(job))
        return outcome.findings, outcome.error, outcome.reused

    def read(self, job: Job) -> Opened | Outcome:
        """All that comes before counting. A result that is up to date ends the job here."""
        try:
            if job.error:
                raise InputError(job.error)
            image = self._open(job)
            markup = job.read_markup(image.shape)
            opened = Opened(job, image, self._key(job, image, markup))
            record = read_record(self._out / job.folder_name)
            if record and record.key == opened.key:
                return Outcome(job, record.findings, reused=True)
            if job.frames or job.slices:
                return opened
            plane = self.model.prepare(image, markup, resample=self._resample)
            plane.prepared.windows  # noqa: B018 (refuses too many cells before any reading)
            return replace(opened, prepared=plane, backdrop=read_backdrop(plane.image, self.model))
        except Exception as error:  # noqa: BLE001
            return self._failure(job, error)

    def finish(self, opened: Opened | Outcome) -> Outcome:
        """Count, map and export."""
        if isinstance(opened, Outcome):
            return opened
        job, image = opened.job, opened.image
        folder = self._out / job.folder_name
        try:
            with publishing(folder, drafts=self._out) as draft:
                findings, tissue = self._export(opened, draft)
                findings = replace(findings, notes=(*_joined(job, image), *findings.notes))
                provenance = Provenance.of(image, tissue, self._given)
                if provenance.image_hash is None:
                    raise InputError(f"{job.path}: it changed while it was being read.")
                write_record(draft, Record(findings, provenance, opened.key))
                self._outdate(folder)
            return Outcome(job, findings)
        except Exception as error:  # noqa: BLE001
            return self._failure(job, error)

    def _export(self, opened: Opened, draft: Path) -> tuple[Findings, TissueMap | None]:
        title = plain_name(opened.job.title)
        if slices := opened.job.slices:
            stack = opened.image
            markup_of = partial(opened.job.read_markup, stack.shape)
            volume = self.model.predict_volume(
                stack, planes=slices, markup_of=markup_of, resample=self._resample
            )
            return write_volume_exports(draft, title, stack, volume, self.model)
        if opened.prepared is None or opened.backdrop is None:
            video, frames = opened.image, opened.job.frames
            assert frames is not None
            return write_video_exports(draft, title, self.model, video, frames, self._resample)
        tissue = self.model.judge(opened.prepared.describe())
        write_exports(draft, title, opened.backdrop, tissue)
        if tissue.grades is None and (outlines := opened.prepared.markup.regions):
            write_areas(draft / "areas.csv", tissue, outlines)
        return Findings.of(tissue), tissue

    def _open(self, job: Job) -> Image:
        own = job.choices
        tiles = own.tiles if job.path.is_dir() or job.file else None
        options = {**vars(own), "tiles": tiles, "channel": None}
        return self._last_stack.read(job.path, **options).narrow(own.channel)

    def _key(self, job: Job, image: Image, markup: Markup) -> str:
        drawn: list[object] = [markup.digest, job.frames and list(job.frames), job.slices]
        if job.slices and job.file:
            drawn += [(row.plane, annotation_key(job.file.study, row)) for row in job.file.rows]
        model = self.model
        settings = model.block, model.stride, model.threshold_log_odds, self._resample
        release = versions()["napari-ocm-lbp"]
        parts = (
            self._given.hash,
            settings,
            image.fingerprint(),
            image.spacing_um,
            image.z_step_um,
            drawn,
            release,
        )
        return xxhash.xxh3_128_hexdigest(ascii(parts).encode())

    def _failure(self, job: Job, error: Exception) -> Outcome:
        if isinstance(error, Cancelled | ClusterError):
            raise error
        cause = " ".join(str(error).split())
        if isinstance(error, MemoryError):
            cause = f"{job.name}: there is not enough memory to map it."
        elif not isinstance(error, InputError):
            cause = f"{job.name}: failed unexpectedly ({type(error).__name__}: {cause})."
        elif job.path.name not in cause:
            cause = f"{job.name}: {cause}"
        # An old result would contradict the error row. But if the image cannot even be opened,
        # that result may be all that is left of it.
        if job.pixels:
            with suppress(InputError):
                self._outdate(folder := self._out / job.folder_name)
                withdraw(folder)
        return Outcome(job, error=cause)

    def _outdate(self, folder: Path) -> None:
        """An earlier summary must not outlive a result that it shows, if this run is stopped."""
        if self._has_stale_summary and own_files(folder):
            taken = InputError(f"{self._out}: its old summary could not be removed.")
            # If it has just been opened, the run goes on, and says so at its end.
            with locking(self._out / _SUMMARY_LOCK, taken, 60), suppress(FileInUseError):
                withdraw(self._out)
            self._has_stale_summary = False
