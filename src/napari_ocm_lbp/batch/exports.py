"""A map as the files that other tools read."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.batch.backdrop import read_backdrop
from napari_ocm_lbp.batch.measurement_tables import write_foci, write_slices
from napari_ocm_lbp.batch.records import Findings, Provenance, Record, plain_name, write_record
from napari_ocm_lbp.files.annotation import Mask, Region
from napari_ocm_lbp.files.geojson import write_regions
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.ome_tiff import write_mask_tiff, write_ome_tiff, write_stack
from napari_ocm_lbp.files.outlines import cell_edges
from napari_ocm_lbp.files.owned_folder import publishing
from napari_ocm_lbp.files.reading import as_image
from napari_ocm_lbp.files.tables import row_bytes, write_lines, write_table
from napari_ocm_lbp.mapping.grades import Grade
from napari_ocm_lbp.mapping.model import Model, as_model
from napari_ocm_lbp.mapping.smooth_labels import SmoothLabels
from napari_ocm_lbp.mapping.tissue_map import TissueMap
from napari_ocm_lbp.mapping.volume_map import VolumeMap
from napari_ocm_lbp.reports.batch_plots import write_depth_plot
from napari_ocm_lbp.reports.overview_picture import UNFAMILIAR_COLOR, write_overview
from napari_ocm_lbp.samples.described import with_channel

PICTURE = "overview.png"

_UNFAMILIAR = "Unfamiliar"
_DECIMALS = 6


def export_map(
    folder: str | os.PathLike[str],
    image: Image | Any,
    tissue: TissueMap | VolumeMap,
    model: Model | str | os.PathLike[str],
) -> None:
    """Write a map's OME-TIFFs, table of cells, outlines, overview picture and ``result.json``.

    ``image`` is the plane, or the stack, that was mapped. An earlier export in ``folder`` is
    replaced; nothing else there is.
    """
    image, model = as_image(image), as_model(model)
    title = plain_name(image.name)
    with publishing(Path(folder).expanduser()) as draft:
        if isinstance(tissue, VolumeMap):
            findings, shown = write_volume_exports(draft, title, image, tissue, model)
        else:
            image, findings, shown = with_channel(image, model.profile), Findings.of(tissue), tissue
            write_exports(draft, title, read_backdrop(image, model), tissue)
        write_record(draft, Record(findings, Provenance.of(image, shown, model)))


def write_volume_exports(
    folder: Path, title: str, stack: Image, volume: VolumeMap, model: Model
) -> tuple[Findings, TissueMap]:
    """Write a volume's stacks, tables and pictures. Also returns the slice that is pictured."""
    place = len(volume.planes), volume.cell_size, stack.spacing_um, volume.z_step_um
    write_stack(folder / "labels.tif", volume.each_slice("labels"), *place, colors=volume.colors)
    if volume.has_verdict:
        write_stack(folder / "tumor-probability.tif", volume.each_slice("probability"), *place)
        write_foci(folder / "foci.csv", volume)
        write_depth_plot(folder / "depth.png", title, volume)
    else:
        logs = volume.each_slice("log_probabilities")
        planes = (np.moveaxis(np.exp(each), -1, 0).astype(np.float32) for each in logs)
        write_stack(folder / "probabilities.tif", planes, *place, channels=volume.classes)
    write_slices(folder / "slices.csv", volume)
    number = volume.most_telling_slice
    backdrop = read_backdrop(with_channel(stack.narrow(plane=number), model.profile), model)
    shown = volume.slice(number)
    write_overview(folder / PICTURE, f"{title}, slice {number}", backdrop, shown, volume=volume)
    return Findings.of_volume(volume), shown


def write_exports(folder: Path, title: str, backdrop: Array, tissue: TissueMap) -> None:
    """All of ``export_map`` but the record, into an empty folder."""
    colors = tissue.colors
    place = tissue.cell_size, tissue.spacing_um
    files = folder / "labels.ome.tif", folder / "classes.geojson"
    _write_areas(*files, tissue.pixel_labels, colors, tissue)
    if tissue.detail == "fine":
        values, scale = tissue.pixel_labels.raster
        smooth = Mask(values, tuple(colors), scale)
        write_mask_tiff(folder / "pixel-labels.ome.tif", smooth, colors, tissue.spacing_um)
    if tissue.unfamiliar.any():
        files = folder / "unfamiliar.ome.tif", folder / "unfamiliar.geojson"
        _write_areas(*files, tissue.pixel_unfamiliar, {_UNFAMILIAR: UNFAMILIAR_COLOR}, tissue)
    by_class = np.moveaxis(tissue.probabilities, -1, 0).astype(np.float32)
    write_ome_tiff(folder / "probabilities.ome.tif", by_class, *place, tissue.classes)
    if (tumor := tissue.tumor_probability) is not None:
        write_ome_tiff(folder / "tumor-probability.ome.tif", tumor.astype(np.float32), *place)
        write_regions(folder / "foci.geojson", _foci(tissue), colors)
    if tissue.has_verdict and tissue.grades is None:
        write_foci(folder / "foci.csv", tissue)
    _write_cells(folder / "cells.csv", tissue)
    graded = _graded(tissue)
    if tissue.grades is not None:
        _write_grades(folder / "regions.csv", tissue, graded)
    if graded:
        write_regions(folder / "regions.geojson", graded, colors)
    write_overview(folder / PICTURE, title, backdrop, tissue, graded)


def _write_areas(
    tiff: Path, geojson: Path, labels: SmoothLabels, colors: dict[str, str], tissue: TissueMap
) -> None:
    """``colors`` names the labels in their order."""
    names = tuple(colors)
    write_mask_tiff(tiff, Mask(labels.cells, names, tissue.cell_size), colors, tissue.spacing_um)
    areas = labels.outlines().items()
    write_regions(geojson, (Region(area, names[k - 1]) for k, area in areas), colors)


def _foci(tissue: TissueMap) -> Iterator[Region]:
    """Each under the tumor class that is most probable in it."""
    tumors = [k for k, each in enumerate(tissue.tissue_classes) if each.role == "tumor"]
    inside = tissue.foci > 0
    sums = [np.bincount(tissue.foci[inside], tissue.probabilities[inside, k]) for k in tumors]
    for number, area in tissue.pixel_foci.outlines().items():
        likeliest = tumors[np.argmax([total[number] for total in sums])]
        yield Region(area, tissue.classes[likeliest], name=f"Focus {number}")


def probability_headings(classes: Sequence[str]) -> list[str]:
    return [f"probability_{name}" for name in classes]


def _write_cells(path: Path, tissue: TissueMap) -> None:
    rows, columns = np.indices(tissue.labels.shape).reshape(2, -1)
    tops, lefts = cell_edges(tissue.windows.shape, tissue.cell_size, tissue.image_shape)
    table = {
        "row": rows,
        "column": columns,
        "x": lefts[columns],
        "y": tops[rows],
        "width": np.diff(lefts)[columns],
        "height": np.diff(tops)[rows],
    }
    scores: dict[str, Array] = {"unfamiliar": tissue.unfamiliar.astype(np.uint8)}
    if (tumor := tissue.tumor_probability) is not None:
        scores |= {"focus": tissue.foci, "tumor_probability": tumor}
    by_class = np.moveaxis(tissue.probabilities, -1, 0)
    scores |= zip(probability_headings(tissue.classes), by_class, strict=True)
    names = np.array([b"", *(row_bytes([name]) for name in tissue.classes)], object)
    parts = zip(_as_text(table), names[tissue.labels.ravel()], _as_text(scores), strict=True)
    write_lines(path, [*table, "class", *scores], (b"%b,%b,%b\r\n" % each for each in parts))


def _as_text(table: Mapping[str, Array]) -> Iterator[bytes]:
    """Each row of a table of numbers, of which only a few exist at once. NaN is left empty."""
    columns = [values.ravel() for values in table.values()]
    form = b",".join(b"%%.%df" % _DECIMALS if c.dtype.kind == "f" else b"%d" for c in columns)
    for first in range(0, len(columns[0]), 1000):
        rows = zip(*(column[first : first + 1000].tolist() for column in columns), strict=True)
        yield from b"\n".join([form % row for row in rows]).replace(b"nan", b"").split(b"\n")


def _graded(tissue: TissueMap) -> list[Region]:
    pairs = zip(tissue.regions, tissue.grades or (), strict=False)
    return [
        Region(each.geometry, grade.label if grade else None, name=each.name or f"Region {number}")
        for number, (each, grade) in enumerate(pairs, 1)
    ]


def grade_headings(classes: Sequence[str]) -> list[str]:
    return ["class", "unfamiliar", "tumor_probability", *probability_headings(classes), "score"]


def grade_cells(grade: Grade, has_verdict: bool) -> list[object]:
    """The cells under ``grade_headings``."""
    tumor, score = (grade.tumor_probability, grade.evidence.score) if has_verdict else (None, None)
    numbers = [tumor, *grade.probabilities.values(), score]
    return [grade.label, int(grade.unfamiliar), *(n and round(n, _DECIMALS) for n in numbers)]


def _write_grades(path: Path, tissue: TissueMap, regions: Sequence[Region]) -> None:
    grades, headings = tissue.grades or (), grade_headings(tissue.classes)
    names = [region.name for region in regions] or range(1, len(grades) + 1)
    rows = (
        [name, "graded", *grade_cells(grade, tissue.has_verdict)]
        if grade
        else [name, "too small", *[None] * len(headings)]
        for name, grade in zip(names, grades, strict=True)
    )
    write_table(path, ["region", "status", *headings], rows)
