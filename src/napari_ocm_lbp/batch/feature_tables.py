"""Feature vectors as a CSV table, for analysis elsewhere."""

import math
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.batch.jobs import Choices
from napari_ocm_lbp.features.extraction import Extraction
from napari_ocm_lbp.features.family import column_names
from napari_ocm_lbp.features.modality import MODALITIES
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.reading import read_image
from napari_ocm_lbp.files.tables import write_table
from napari_ocm_lbp.progress import tell, track, track_stream
from napari_ocm_lbp.samples.described import PreparedPlane, prepare_plane
from napari_ocm_lbp.samples.image_samples import sample_plane
from napari_ocm_lbp.samples.planes import Plane, files_of
from napari_ocm_lbp.samples.store import SampleStore, Survey, with_settings
from napari_ocm_lbp.study.exported_paths import ExportedPaths, picked_paths
from napari_ocm_lbp.study.folders import folder_contents
from napari_ocm_lbp.study.settings import Settings
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.workers import Client, computing_on, map_images

_PLACE = ("image", "plane", "specimen", "label", "top", "left", "bottom", "right")

_Lines = Iterator[list[object]]


def open_source(path: Path, choices: Choices) -> Image | Study:
    """The image or the study at ``path``. ``choices`` fill in what a study's rows leave open."""
    contents = folder_contents(path, choices.tiles, studies=True)
    if [(found.path, found.is_study) for found in contents] != [(path, False)]:
        study = Study.open(path)
        rows = tuple(replace(row, **vars(choices.under(row))) for row in study.rows)
        return replace(study, rows=rows)
    return read_image(path, **vars(replace(choices, tiles=choices.tiles or contents[0].tiles)))


def write_features(
    source: Image | Study,
    path: str | os.PathLike[str],
    features: str | None = None,
    block: int | None = None,
    stride: int | None = None,
    *,
    whole: bool = False,
    threads: int | None = None,
    client: Client | None = None,
) -> None:
    """Write a row for each cell of an image, or for each sample of a study.

    A study's image that has no sample gives all its cells. With ``whole``, each image or plane
    gives one row. The box in a row is that of the window or region that was described.
    """
    with computing_on(threads, client):
        if isinstance(source, Study):
            study = with_settings(source, features=features, block=block, stride=stride)
            survey = SampleStore(strict=True).survey(study)
            extraction = survey.with_network(survey.extraction())
            described = _of_study(survey, extraction, whole)
        else:
            settings = Settings(features=features, block=block, stride=stride)
            extraction = settings.extraction([source.shape])
            described = _of_planes(source, extraction, whole)
        header = [*_PLACE, *column_names(extraction.features)]
        write_table(Path(path), header, (line for lines in described for line in lines))


def _of_planes(image: Image, extraction: Extraction, whole: bool) -> Iterator[_Lines]:
    for plane in track(range(image.plane_count), "Describing planes"):
        prepared = prepare_plane(image.select(plane=plane), None, extraction, MODALITIES["ocm"])
        place: list[object] = [image.name, plane if image.plane_count > 1 else None, None]
        yield _of_image(place, None, prepared, whole)


def _of_study(survey: Survey, extraction: Extraction, whole: bool) -> Iterator[_Lines]:
    study, shapes = survey.study, dict[Plane, Shape]()
    for file in files_of(study):
        stack = study.image(file.source)
        marked = file.marked_planes(stack.plane_count)
        numbers = range(stack.plane_count) if stack.plane_count > 1 else [None]
        shapes |= dict.fromkeys(marked or map(file.plane, numbers), stack.shape)
    exported = ExportedPaths(others=picked_paths(study))
    describe = partial(_of_plane, extraction=extraction, whole=whole, exported=exported)
    parts = map_images(describe, shapes, lambda plane: math.prod(shapes[plane]))
    return track_stream(parts, "Describing images", len(shapes))


def _of_plane(plane: Plane, extraction: Extraction, whole: bool, exported: ExportedPaths) -> _Lines:
    study, image = plane.study, plane.read_image()
    modality = MODALITIES[study.settings.kind]
    prepared = prepare_plane(image, plane.read_markup(image.shape), extraction, modality)
    place: list[object] = [
        exported(plane.source.image),
        plane.number,
        exported(study.specimen_of(plane.source)),
    ]
    if whole:
        labels = dict.fromkeys(row.label for row in plane.rows if row.label) or [None]
        return chain(*(_of_image(place, label, prepared, whole) for label in labels))
    parts, found = [], sample_plane(plane, prepared, for_verdict=False, to_learn=False)
    if not any(samples.labels.size or samples.too_small for samples in found):
        return _of_image(place, None, prepared, whole)
    for samples in found:
        for name in samples.too_small:
            tell(f"{name}: too few valid pixels to describe.")
        names = [study.classes[label].name for label in samples.labels]
        parts.append(_lines(place, names, samples.boxes, samples.features))
    return chain(*parts)


def _of_image(
    place: list[object], label: str | None, prepared: PreparedPlane, whole: bool
) -> _Lines:
    if not whole:
        cells = prepared.cells
        boxes, vectors = prepared.boxes(cells.described), cells.features[cells.described]
    elif (vector := prepared.features_of(None)) is not None:
        boxes, vectors = np.array([[0, 0, *prepared.image.shape]]), vector[None]
    else:
        boxes = vectors = np.empty((0, 0))
    if not len(vectors):
        tell(f"{place[0]}: too few valid pixels to describe.")
    return _lines(place, [label] * len(vectors), boxes, vectors)


def _lines(
    place: list[object], labels: list[str] | list[str | None], boxes: Array, vectors: Array
) -> _Lines:
    for label, box, vector in zip(labels, boxes, vectors, strict=True):
        # Nine decimals hold a share to within one pixel of a billion.
        yield [*place, label, *box.tolist(), *vector.astype(float).round(9).tolist()]
