"""Map many images, unattended."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from napari_ocm_lbp.batch.jobs import Choices, Input, Job, find_jobs
from napari_ocm_lbp.batch.run import Run
from napari_ocm_lbp.batch.summary import PAGE, TABLE, Summary, write_summary
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.locking import locking
from napari_ocm_lbp.files.owned_folder import refuse_foreign, refuse_open, remove_drafts
from napari_ocm_lbp.files.pixel_size import PixelSize
from napari_ocm_lbp.mapping.model import Model, as_model
from napari_ocm_lbp.progress import track, track_stream
from napari_ocm_lbp.samples.planes import Plane
from napari_ocm_lbp.study.exported_paths import ExportedPaths, picked_paths
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.workers import Client, computing_on


def predict_many(
    model: Model | str | os.PathLike[str],
    inputs: Sequence[Input] | Input,
    out: str | os.PathLike[str],
    *,
    block: int | None = None,
    stride: int | None = None,
    threshold: float | None = None,
    resample: bool = False,
    dataset: str | None = None,
    channel: str | None = None,
    plane: int | None = None,
    pixel_size_um: PixelSize | None = None,
    z_step_um: float | None = None,
    tiles: str | None = None,
    reslice: str | None = None,
    short_paths: bool = False,
    threads: int | None = None,
    client: Client | None = None,
) -> Summary:
    """Write a folder of exports for each image, ``summary.csv`` and ``overview.html``.

    An image that fails becomes an error row. A result that is up to date is kept.

    Parameters
    ----------
    model : Model or path
    inputs
        Files, folders of tiles, folders of images, and studies.
    block, stride, resample, threads, client
        As for `Model.predict`.
    threshold : float, optional
        The tumor probability from which a score is malignant; by default the model's own.
    dataset, channel, plane, pixel_size_um, z_step_um, tiles, reslice
        As for `read_image`. They hold for every image whose study does not say otherwise.
    short_paths : bool
        Name the inputs from the last folder that they share, and not as they are given.
    """
    model = as_model(model)
    given_out, out = out, Path(out).expanduser().absolute()
    if isinstance(inputs, str) or not isinstance(inputs, Sequence):
        inputs = [inputs]
    if not inputs:
        raise InputError("There is nothing to map. Give images, folders or studies.")
    choices = Choices(dataset, channel, plane, pixel_size_um, tiles, z_step_um, reslice)
    run = Run(model, model.at(block, stride).with_threshold(threshold), out, resample)
    refuse_foreign(out, [TABLE, PAGE])
    found = list(find_jobs(inputs, choices))
    with computing_on(threads, client), _taking(out):
        jobs = _distinct([part for job in track(found, "Opening images") for part in run.plan(job)])
        _refuse_inputs_among_results(jobs, out)
        with closing(run.outcomes(jobs)) as outcomes:
            done = list(track_stream(outcomes, "Mapping images", len(jobs)))
        exported = _exported_paths(inputs, given_out, jobs, short_paths)
        return write_summary(out, done, run.model, model.hash, exported)


def _exported_paths(
    inputs: Sequence[Input], out: str | os.PathLike[str], jobs: Sequence[Job], are_picked: bool
) -> ExportedPaths:
    studies = {job.study.folder: job.study for job in jobs if job.study}
    others: list[str | Path] = [path for each in studies.values() for path in picked_paths(each)]
    others += [each.folder for each in inputs if isinstance(each, Study)]
    given = [os.fspath(each) for each in inputs if not isinstance(each, Study)]
    if are_picked:
        return ExportedPaths(others=[*others, *given], out=Path(out).expanduser().absolute())
    return ExportedPaths([*given, os.fspath(out)], others)


@contextmanager
def _taking(out: Path) -> Iterator[None]:
    """Keep other runs out of a folder, and clear away what a killed one left."""
    taken = InputError(f"{out}: another run is writing to this folder.")
    with locking(out / ".ocm-lbp.lock", taken):
        remove_drafts(out)
        refuse_open(out)
        yield


def _distinct(jobs: Sequence[Job]) -> list[Job]:
    """An image that is reached twice is mapped once, with the study's rows of both."""
    by_folder: dict[str, Job] = {}
    for job in jobs:
        first = by_folder.setdefault(name := job.folder_name, job)
        if isinstance(first.part, Plane) and isinstance(job.part, Plane):
            rows = tuple(dict.fromkeys([*first.part.rows, *job.part.rows]))
            by_folder[name] = replace(first, part=replace(first.part, rows=rows))
    return list(by_folder.values())


def _refuse_inputs_among_results(jobs: Sequence[Job], out: Path) -> None:
    results = {out.resolve() / job.folder_name for job in jobs}
    for job in jobs:
        rows = job.part.rows if isinstance(job.part, Plane) else ()
        drawn = [job.study.path_of(r.annotation) for r in rows if job.study and r.annotation]
        for path in (job.path, *drawn):
            if Path(os.path.realpath(path)).parent in results:
                raise InputError(
                    f"{path}: is an input, and also a result that this run may replace. "
                    "Copy it into the study, or choose another output folder."
                )
