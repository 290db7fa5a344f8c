"""The samples that one row of a study gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.family import column_count
from napari_ocm_lbp.features.prepared import Cells, PreparedImage
from napari_ocm_lbp.files.annotation import Annotation, Mask, Region, regions_to_mask
from napari_ocm_lbp.progress import tell
from napari_ocm_lbp.samples.labelled_cells import label_cells
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.study import Study


@dataclass(frozen=True, eq=False)
class ImageSamples:
    """A row's labelled cells or regions, and what its verdict is judged on."""

    row: Row
    specimen: str
    vectors: Array
    """(vectors, columns) float32: the features that ``index`` points into."""
    index: Array
    labels: Array
    """Indices into the study's classes."""
    weights: Array
    trainable: Array
    """False for cells at a border, and for samples of too low a confidence. All are scored."""
    boxes: Array
    """(top, left, bottom, right) of each sample's window or region."""
    are_cells: bool = False
    is_dense: bool = False
    cells: Cells | None = None
    """For a verdict, if asked for: every cell of the image."""
    regions: Array | None = None
    """For an NBI verdict, if asked for: the features of every region, or of the whole frame."""
    too_small: tuple[str, ...] = ()
    """The regions that could not be described."""
    frame: Array | None = None
    """For an NBI verdict, if asked for: the features of the whole frame."""
    fingerprint: str | None = None
    """For a verdict, if asked for: see ``Image.fingerprint``."""

    @property
    def features(self) -> Array:
        """(samples, columns)."""
        return np.asarray(self.vectors[self.index])


def sample_image(
    study: Study,
    row: Row,
    prepared: PreparedImage,
    annotation: Annotation | None,
    *,
    for_verdict: bool = False,
    cells: Cells | None = None,
) -> ImageSamples:
    """Describe what ``annotation`` and the row's label mark. Pass ``cells`` if they are at hand."""
    is_nbi = study.settings.kind == "nbi"
    drawn = None if row.label else annotation
    if isinstance(drawn, tuple):
        drawn = None if is_nbi else _outlines_as_mask(row, drawn, prepared.image.shape)
    if drawn is not None or for_verdict:
        cells = cells or prepared.cells()
    if drawn is not None and cells:
        samples = _cell_samples(study, row, cells, drawn)
    else:
        samples = _region_samples(study, row, prepared, annotation)
    if not for_verdict:
        return replace(
            samples, vectors=samples.features, index=np.arange(len(samples.index)), regions=None
        )
    samples = replace(samples, cells=cells, fingerprint=prepared.image.fingerprint())
    if not is_nbi:
        return replace(samples, regions=None)
    frame = _stacked([prepared.describe()], prepared)
    regions = frame if samples.regions is None else samples.regions
    return replace(samples, regions=regions, frame=frame)


def _outlines_as_mask(row: Row, regions: Sequence[Region], shape: Shape) -> Mask:
    image = shapely.box(0, 0, shape[1], shape[0])
    if outside := sum(not region.geometry.intersects(image) for region in regions):
        tell(
            f"{row.place}: {outside} of {len(regions)} outlines in {row.annotation} lie outside "
            f"the image of {shape[0]} x {shape[1]} px. Were they drawn on another image or scale?"
        )
    return regions_to_mask(regions, shape)


def _cell_samples(study: Study, row: Row, cells: Cells, mask: Mask) -> ImageSamples:
    labelled = label_cells(mask, cells.windows)
    kept = ~np.isnan(cells.features[labelled.cells, 0])
    index, classes = labelled.cells[kept], labelled.classes[kept]
    used, inverse = np.unique(classes, return_inverse=True)
    labels = np.array([_class_index(study, row, mask.classes[k]) for k in used], np.intp)[inverse]
    weights, trusted = _by_confidence(study, [row.confidence] * len(index))
    return ImageSamples(
        row,
        study.specimen_of(row),
        cells.features,
        index,
        labels,
        weights,
        labelled.trainable[kept] & trusted,
        cells.windows.boxes(index),
        are_cells=True,
        is_dense=not mask.strokes,
    )


def _region_samples(
    study: Study, row: Row, prepared: PreparedImage, annotation: Annotation | None
) -> ImageSamples:
    vectors: list[Array] = []
    index, labels, boxes, confidences, too_small = [], [], [], [], []
    areas = regions_of(row, annotation)
    for number, area in enumerate(areas, 1):
        own = area if isinstance(area, Region) else Region(shapely.Polygon())
        if (vector := prepared.describe(area)) is None:
            too_small.append(row.image + (f", region {own.name or number}" if area else ""))
            continue
        if label := row.label or own.label:
            grid, _ = prepared.pixels_of(area)
            index.append(len(vectors))
            labels.append(_class_index(study, row, label))
            boxes.append((grid.rows[0], grid.columns[0], grid.rows[1], grid.columns[1]))
            confidences.append(row.confidence if own.confidence is None else own.confidence)
        vectors.append(vector)
    stacked = _stacked(vectors, prepared)
    return ImageSamples(
        row,
        study.specimen_of(row),
        stacked,
        np.array(index, np.intp),
        np.array(labels, np.intp),
        *_by_confidence(study, confidences),
        np.array(boxes, np.intp).reshape(-1, 4),
        regions=stacked if areas else None,
        too_small=tuple(too_small),
    )


def regions_of(row: Row, annotation: Annotation | None) -> list[Region | Mask | None]:
    """The areas that each get one feature vector. None is the whole image."""
    if isinstance(annotation, Mask):
        return [annotation] if row.label else []
    shapes = [region for region in annotation or () if not region.is_excluded]
    if not row.label:
        return [*shapes]
    if len(shapes) > 1:
        return [Region(shapely.union_all([shape.geometry for shape in shapes]))]
    return [shapes[0] if shapes else None]


def _by_confidence(study: Study, confidences: list[float | None]) -> tuple[Array, Array]:
    """The samples' weights, and which are trusted. One with no confidence is certain."""
    known = np.nan_to_num(np.array(confidences, float), nan=1)
    weights = known if study.settings.weight_by_confidence else np.ones_like(known)
    return weights, (known >= study.settings.min_confidence) & (weights > 0)


def _class_index(study: Study, row: Row, name: str) -> int:
    names = [tissue.name for tissue in study.classes]
    if name not in names:
        raise InputError(f"{row.place}: the study has no class '{name}'.")
    return names.index(name)


def _stacked(vectors: Sequence[Array | None], prepared: PreparedImage) -> Array:
    found = [vector for vector in vectors if vector is not None]
    return np.array(found, np.float32).reshape(-1, column_count(prepared.extraction.features))
