"""The commands that describe and map images."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import napari_ocm_lbp as ocm
from napari_ocm_lbp.cli import options
from napari_ocm_lbp.cli.computing import working
from napari_ocm_lbp.cli.outputs import output_file, output_folder
from napari_ocm_lbp.cli.terminal import complain, say

if TYPE_CHECKING:
    from napari_ocm_lbp.batch.summary import Summary

_ROWS_SHOWN = 10


def features(
    source: Annotated[Path, Argument(metavar="IMAGE|STUDY", help="An image, or a study.")],
    out: Annotated[Path, Option(metavar="TABLE.csv", help="The table to write.")],
    features: options.Features = None,
    block: options.Block = None,
    stride: options.Stride = None,
    whole: Annotated[bool, Option("--whole", help="One row for each whole image.")] = False,
    dataset: options.Dataset = None,
    channel: options.Channel = None,
    plane: options.Plane = None,
    pixel_size: options.PixelSize = None,
    z_step: options.ZStep = None,
    tiles: options.Tiles = None,
    reslice: options.Reslice = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Write the features of an image's cells, or of a study's samples, as a table."""
    from napari_ocm_lbp.batch.feature_tables import open_source, write_features
    from napari_ocm_lbp.batch.jobs import Choices
    from napari_ocm_lbp.files.pixel_size import typed_pixel_size

    out = output_file(out, ".csv")
    with working(threads, scheduler):
        size = typed_pixel_size(pixel_size)
        choices = Choices(dataset, channel, plane, size, tiles, z_step, reslice)
        opened = open_source(source.expanduser(), choices)
        write_features(opened, out, features, block, stride, whole=whole)
    say(f"Table: {out}")


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="An .ocmlbp file.")],
    inputs: Annotated[
        list[Path],
        Argument(metavar="IMAGE|FOLDER|STUDY...", help="Images, videos, folders and studies."),
    ],
    out: options.OutFolder,
    block: options.Block = None,
    stride: options.Stride = None,
    threshold: options.Threshold = None,
    resample: options.Resample = False,
    dataset: options.Dataset = None,
    channel: options.Channel = None,
    plane: options.Plane = None,
    pixel_size: options.PixelSize = None,
    z_step: options.ZStep = None,
    tiles: options.Tiles = None,
    reslice: options.Reslice = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Map images, and write their exports, summary.csv and an overview page."""
    from napari_ocm_lbp.files.pixel_size import typed_pixel_size

    out = output_folder(out)
    with working(threads, scheduler):
        summary = ocm.predict_many(
            ocm.Model.load(model.expanduser()),
            inputs,
            out,
            block=block,
            stride=stride,
            threshold=threshold,
            resample=resample,
            dataset=dataset,
            channel=channel,
            plane=plane,
            pixel_size_um=typed_pixel_size(pixel_size),
            z_step_um=z_step,
            tiles=tiles,
            reslice=reslice,
        )
    show_summary(summary)
    if summary.failed:
        raise Exit(1)


def show_summary(summary: "Summary") -> None:
    """The highest scores, each distinct note and error, and where the rest is."""
    mapped = [(row, row.findings) for row in summary.rows if row.findings]
    for row, found in mapped[:_ROWS_SHOWN]:
        plane = "" if row.plane is None else f", plane {row.plane}"
        score = "" if found.score is None else f", score {found.score:.3f}"
        outcome = found.verdict or f"mostly {found.label or 'left out'}"
        say(f"{row.image}{plane}: {outcome}{score}. {found.reason or found.margin}".strip())
    if len(mapped) > _ROWS_SHOWN:
        say(f"... and {len(mapped) - _ROWS_SHOWN:,} more.")
    notes = Counter(note for _, found in mapped for note in found.notes)
    for note, count in notes.most_common(_ROWS_SHOWN):
        say(f"Note on {count:,} of {len(mapped):,}: {note}" if len(mapped) > 1 else f"Note: {note}")
    for error in dict.fromkeys(row.error for row in summary.failed if row.error):
        complain(error)
    counts = ", ".join(f"{count:,} {name}" for name, count in summary.counts.items())
    reused = sum(row.reused for row in summary.rows)
    say(f"In all: {counts}." + (f" Already up to date: {reused:,}." if reused else ""))
    say(f"Table: {summary.table}\nOverview: {summary.page}")
