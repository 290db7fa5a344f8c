"""The labelled samples that the rows of one plane give."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import shapely

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.coverage import Enlarged
from napari_ocm_lbp.features.extraction import Extraction
from napari_ocm_lbp.features.family import column_count, rooted_columns
from napari_ocm_lbp.features.profile import Header
from napari_ocm_lbp.files.annotation import Annotation, Mask, Region, regions_to_mask
from napari_ocm_lbp.progress import tell
from napari_ocm_lbp.properties import Deferred
from napari_ocm_lbp.samples.described import DescribedPlane, PreparedPlane, on_counted_pixels
from napari_ocm_lbp.samples.fine_samples import FineSamples, cells_under, sample_fine
from napari_ocm_lbp.samples.labelled_cells import cells_in, label_cells
from napari_ocm_lbp.samples.planes import Plane
from napari_ocm_lbp.samples.videos import DescribedVideo
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.study import Study

TRUTH_SIDE = 384
"""Maps are compared with dense masks on a lattice of at most so many pixels a side."""
CHOOSE_A_PLANE = "Say in the column plane which one the row marks."
_COPIED_CELLS_STEP = 3
"""A compressed copy keeps every third cell, and each copy other ones."""
_WINDOWS_PER_REGION = 16
"""Neighboring windows share most of their pixels, so some of them are enough."""
_LARGEST_FRAME = 2**22
"""In pixels. A larger image is a specimen, whose black parts are no surround."""
_SURROUND_SIDE = 64
_BLACK = 0.01
"""Of the brightest pixel. Glass and fat are dark, but their noise lies above this."""


@dataclass(frozen=True, eq=False)
class ImageSamples:
    """One row's labelled cells or regions."""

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
    too_small: tuple[str, ...] = ()
    """The regions that could not be described."""
    plane: DescribedPlane | None = None
    """What a verdict is judged on, if one is wanted. Only the first row of a plane has it."""
    video: DescribedVideo | None = None
    """In the place of a plane, for the entry that stands for a whole video."""
    fingerprint: str | None = None
    """If a verdict is wanted: see ``Image.fingerprint``."""
    signal: float = 1.0
    """Of its plane, as a share of the strongest in its stack."""
    header: Header | None = None
    surround: float = 0.0
    """If a verdict is wanted: the share of the frame that is a black border."""
    truth: Array | None = None
    """Beside ``plane``: its dense masks on ``truth_lattice``, as classes from 1, or 0 for none."""
    fine: Callable[[], FineSamples] | None = None
    """Gives the small cells that the row labels, if maps are fine."""
    windows: "ImageSamples | None" = None
    """Some of the windows inside its regions, from which a frame's map is learned."""
    copies: "tuple[ImageSamples, ...]" = ()
    """Its samples after compression. They are learned from, and never scored."""
    rooted: Array | None = None
    """See ``Batch.rooted``."""

    @property
    def features(self) -> Array:
        """(samples, columns)."""
        return np.asarray(self.vectors[self.index])

    def subset(self, keep: Array | slice) -> "ImageSamples":
        """Some of the samples. A part has no verdict."""
        alike = [copy for copy in self.copies if len(copy.labels) == len(self.labels)]
        return replace(
            self,
            index=self.index[keep],
            labels=self.labels[keep],
            weights=self.weights[keep],
            trainable=self.trainable[keep],
            boxes=self.boxes[keep],
            plane=None,
            video=None,
            fine=None,
            truth=None,
            windows=None,
            copies=tuple(copy.subset(keep) for copy in alike),
        )


def sample_plane(
    plane: Plane, prepared: PreparedPlane, *, for_verdict: bool, to_learn: bool = True
) -> list[ImageSamples]:
    """The samples of each of a plane's rows. A plane without rows has one entry, and no sample.

    Samples ``to_learn`` from come with their compressed copies.
    """
    study, annotations = plane.study, prepared.markup.annotations or ((plane.source, None),)
    described = prepared.describe(for_study=True) if for_verdict else None
    copies = prepared.copies if to_learn else ()
    found = [
        _with_copies(partial(_row_samples, study, number, row, annotation), prepared, copies)
        for number, (row, annotation) in enumerate(annotations)
    ]
    for row, samples in zip(plane.rows, found, strict=False):
        is_in_stack = plane.number is not None
        if is_in_stack and len(samples.labels) and study.annotated_planes(row) is None:
            raise InputError(f"{row.image} has several planes. {CHOOSE_A_PLANE}")
    found = [replace(each, signal=prepared.depth.signal) for each in found]
    if described is None:
        # The cells that no row labels would only fill the memory.
        return [replace(_own_vectors(each), truth=None) for each in found]
    truths = [each.truth for each in found if each.truth is not None]
    image, surround = prepared.image, _surround(prepared)
    fingerprint, header = image.fingerprint(), Header.of(image)
    first, *others = (
        replace(e, fingerprint=fingerprint, header=header, surround=surround, truth=None)
        for e in found
    )
    first = replace(first, plane=described, truth=_merged(truths, prepared))
    if described.frame_features is not None and copies and plane.is_marked:
        # The copies share the plane's cells, as their own would fill the memory.
        graded = tuple(_graded_as(described, copy) for copy in copies)
        first = replace(first, plane=replace(described, copies=graded))
    return [first, *others]


def _graded_as(described: DescribedPlane, copy: PreparedPlane) -> DescribedPlane:
    regions = tuple(map(copy.features_of, described.regions))
    return replace(described, region_features=regions, frame_features=copy.features_of(None))


def _with_copies(
    sample: Callable[[PreparedPlane], ImageSamples],
    prepared: PreparedPlane,
    copies: Sequence[PreparedPlane],
) -> ImageSamples:
    own = sample(prepared)
    if not len(own.labels):
        return own
    copied = [sample(copy) for copy in copies]
    if own.are_cells:
        parts = (e.subset(slice(first, None, _COPIED_CELLS_STEP)) for first, e in enumerate(copied))
        copied = list(map(_own_vectors, parts))
    return replace(own, copies=tuple(copied))


def _own_vectors(samples: ImageSamples) -> ImageSamples:
    return replace(samples, vectors=samples.features, index=np.arange(len(samples.index)))


def truth_lattice(shape: Shape) -> tuple[slice, slice]:
    """Evenly spaced pixels of an image."""
    step = math.ceil(max(shape) / TRUTH_SIDE)
    return np.s_[min(step, shape[0]) // 2 :: step, min(step, shape[1]) // 2 :: step]


def _merged(truths: Sequence[Array], prepared: PreparedPlane) -> Array | None:
    if not truths:
        return None
    truth, shape = np.maximum.reduce(truths), prepared.image.shape
    if excluded := prepared.markup.excluded:
        truth[Enlarged(excluded.labels, excluded.scale, shape)[truth_lattice(shape)] > 0] = 0
    if artifacts := prepared.prepared.artifacts:
        truth[Enlarged(artifacts.surround, prepared.zoom, shape)[truth_lattice(shape)]] = 0
    return truth if truth.any() else None


def _surround(prepared: PreparedPlane) -> float:
    if artifacts := prepared.prepared.artifacts:
        return np.count_nonzero(artifacts.surround) / artifacts.surround.size
    if math.prod(prepared.image.shape) > _LARGEST_FRAME:
        return 0.0
    # A folder of frames is an OCM study until the user says otherwise, and its borders count too.
    step = math.ceil(max(prepared.image.shape) / _SURROUND_SIDE)
    pixels = np.atleast_3d(prepared.image.pixels[::step, ::step]).max(axis=2).astype(float)
    is_black = np.abs(pixels) <= _BLACK * np.nanmax(pixels, initial=0)
    if not is_black[[0, 0, -1, -1], [0, -1, 0, -1]].any() or is_black.all():
        return 0.0
    from_left, from_right = (np.cumprod(is_black[:, ::way], axis=1)[:, ::way] for way in (1, -1))
    return float((from_left | from_right).mean())


def video_entry(described: DescribedVideo, extraction: Extraction) -> ImageSamples:
    """A video has a verdict, and no sample of its own."""
    study, row, none = described.video.study, described.video.source, np.zeros(0, np.intp)
    vectors = np.zeros((0, column_count(extraction.features)), np.float32)
    parts = vectors, none, none, *_by_confidence(study, []), none.reshape(0, 4)
    header = Header.of(study.image(row).narrow(plane=0))
    return ImageSamples(
        row,
        study.specimen_of(row),
        *parts,
        video=described,
        header=header,
        rooted=rooted_columns(extraction.features),
    )


def _row_samples(
    study: Study, number: int, row: Row, annotation: Annotation | None, prepared: PreparedPlane
) -> ImageSamples:
    if not row.label and isinstance(annotation, Mask):
        return _cell_samples(study, row, prepared, annotation)
    if not row.label and isinstance(annotation, tuple) and not prepared.modality.grades_regions:
        mask = _outlines_as_mask(row, annotation, prepared.image.shape)
        return _cell_samples(study, row, prepared, mask)
    regions: Sequence[Region | None] = prepared.markup.regions_by_row[number] if annotation else ()
    return _region_samples(study, row, prepared, [None] if row.label and not regions else regions)


def _outlines_as_mask(row: Row, regions: Sequence[Region], shape: Shape) -> Mask:
    image = shapely.box(0, 0, shape[1], shape[0])
    if outside := sum(not region.geometry.intersects(image) for region in regions):
        tell(
            f"{row.place}: {outside} of {len(regions)} outlines in {row.annotation} lie outside "
            f"the image of {shape[0]} x {shape[1]} px. Were they drawn on another image or scale?"
        )
    return regions_to_mask(regions, shape)


def _cell_samples(study: Study, row: Row, prepared: PreparedPlane, mask: Mask) -> ImageSamples:
    cells = prepared.cells
    labelled = label_cells(on_counted_pixels(mask, prepared.zoom), cells.windows)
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
        prepared.boxes(index),
        are_cells=True,
        rooted=rooted_columns(prepared.prepared.extraction.features),
        is_dense=not mask.strokes,
        truth=None if mask.strokes else _true_labels(study, mask, prepared.image.shape),
        fine=_fine_samples(study, row, prepared, lambda: mask, at_once=True),
    )


def _fine_samples(
    study: Study, row: Row, prepared: PreparedPlane, mask: Callable[[], Mask], *, at_once: bool
) -> Callable[[], FineSamples] | None:
    """Unless they are wanted ``at_once``, the small cells are counted on the first call."""
    (weight,), (is_trusted,) = _by_confidence(study, [row.confidence])
    if prepared.prepared.extraction.cell is None or not is_trusted:
        return None
    get_cells = prepared.fine_cells_on_call(keep=at_once)
    zoom = prepared.zoom

    def sample() -> FineSamples:
        drawn, cells = mask(), get_cells()
        classes = np.full(256, -1)
        for name in drawn.used_classes():
            classes[drawn.classes.index(name) + 1] = _class_index(study, row, name)
        labels = classes[cells_under(drawn, cells.windows, zoom)]
        return sample_fine(cells, labels, weight, study.settings.seed)

    samples = Deferred(sample)
    if at_once:
        samples()
    return samples


def _true_labels(study: Study, mask: Mask, shape: Shape) -> Array:
    table = mask.numbers_in([tissue.name for tissue in study.classes])
    return np.asarray(table[Enlarged(mask.labels, mask.scale, shape)[truth_lattice(shape)]])


def _region_samples(
    study: Study, row: Row, prepared: PreparedPlane, regions: Sequence[Region | None]
) -> ImageSamples:
    """A sample for each region that has a class. None is the whole plane."""
    vectors, labels, boxes, confidences, too_small = [], [], [], [], []
    graded: list[Region] = []
    shape = prepared.image.shape
    whole = slice(0, shape[0]), slice(0, shape[1])
    for number, region in enumerate(regions, 1):
        area = region or Region(shapely.Polygon())
        if (vector := prepared.features_of(region)) is None:
            too_small.append(f"{row.image}, region {area.name or number}" if region else row.image)
        elif label := row.label or area.label:
            rows, columns = region.rasterize(shape)[0] if region else whole
            vectors.append(vector)
            labels.append(_class_index(study, row, label))
            boxes.append((rows.start, columns.start, rows.stop, columns.stop))
            confidences.append(row.confidence if area.confidence is None else area.confidence)
            outline = area.geometry if region else shapely.box(0, 0, shape[1], shape[0])
            graded.append(Region(outline, label, confidence=confidences[-1]))
    fine = None
    if graded:
        mask = partial(_labelled_areas, graded, regions[0] is None, shape)
        fine = _fine_samples(study, row, prepared, mask, at_once=False)
    width = column_count(prepared.prepared.extraction.features)
    learns_windows = graded and prepared.prepared.extraction.learns_windows
    return ImageSamples(
        row,
        study.specimen_of(row),
        np.array(vectors, np.float32).reshape(-1, width),
        np.arange(len(vectors)),
        np.array(labels, np.intp),
        *_by_confidence(study, confidences),
        np.array(boxes, np.intp).reshape(-1, 4),
        too_small=tuple(too_small),
        fine=fine,
        rooted=rooted_columns(prepared.prepared.extraction.features),
        windows=_windows_in(study, row, prepared, graded) if learns_windows else None,
    )


def _windows_in(
    study: Study, row: Row, prepared: PreparedPlane, regions: Sequence[Region]
) -> ImageSamples:
    """Evenly spaced cells whose centers lie in each region, and in no smaller one."""
    cells, stride = prepared.cells, prepared.cells.windows.stride
    free = cells.described[2 * cells.valid_pixels.flat[cells.described] >= stride**2]
    drawn = []
    for region in sorted(regions, key=lambda each: each.geometry.area):
        inside = cells_in(region.geometry, cells.windows, prepared.zoom).flat[free]
        own, free = free[inside], free[~inside]
        drawn += [(cell, region) for cell in own[:: 1 + len(own) // _WINDOWS_PER_REGION]]
    index = np.array([cell for cell, _ in drawn], np.intp)
    return ImageSamples(
        row,
        study.specimen_of(row),
        cells.features[index],
        np.arange(len(index)),
        np.array([_class_index(study, row, str(region.label)) for _, region in drawn], np.intp),
        *_by_confidence(study, [region.confidence for _, region in drawn]),
        prepared.boxes(index),
        are_cells=True,
        rooted=rooted_columns(prepared.prepared.extraction.features),
    )


def _labelled_areas(regions: Sequence[Region], is_whole: bool, shape: Shape) -> Mask:
    if is_whole:
        return Mask(np.ones((1, 1), np.uint8), (str(regions[0].label),), shape)
    return regions_to_mask(regions, shape)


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
