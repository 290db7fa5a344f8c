"""A study's samples, kept so that a stroke redoes one row and one specimen."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.extraction import Extraction
from napari_ocm_lbp.features.prepared import Cells, PreparedImage, exclusion_of
from napari_ocm_lbp.features.profile import Header, Profile
from napari_ocm_lbp.files.annotation import Mask
from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.progress import tell, track, track_stream
from napari_ocm_lbp.samples.image_samples import ImageSamples, sample_image
from napari_ocm_lbp.samples.samples import SMALL_IMAGE, StudySamples, extraction_for, sample_row
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.training.groups import specimen_batch
from napari_ocm_lbp.workbench.row_files import source_of
from napari_ocm_lbp.workbench.view import View
from napari_ocm_lbp.workers import map_on_threads


@dataclass(frozen=True, eq=False)
class Gathered:
    """What a study offers for training."""

    extraction: Extraction
    samples: StudySamples | None
    batches: tuple[Batch, ...]
    counts: Mapping[Row, Array]
    """Each annotated row's samples in each class."""
    problems: Mapping[Row, str]
    """Why a row cannot be used."""
    too_small: Mapping[Row, tuple[str, ...]]
    """The regions of a row that could not be described."""

    @property
    def class_counts(self) -> Array:
        return np.sum([*self.counts.values()], axis=0, dtype=int) if self.counts else np.zeros(0)


class Sampler:
    """Remembers samples, batches, and the cells of the image on show. For one thread at a time."""

    def __init__(self) -> None:
        self._headers: dict[object, Header | InputError] = {}
        self._samples: dict[object, ImageSamples | InputError] = {}
        self._batches: dict[object, Batch] = {}
        self._counted: tuple[PreparedImage, Cells] | None = None

    def count(self, prepared: PreparedImage) -> tuple[PreparedImage, Cells]:
        """An equal image that has been counted, and its cells."""
        if self._counted is None or not are_alike(self._counted[0], prepared):
            self._counted = None
            self._counted = prepared, prepared.cells()
        return self._counted

    def count_view(self, view: View, extraction: Extraction) -> tuple[PreparedImage, Cells]:
        excluded = exclusion_of(view.annotation, view.image.shape)
        return self.count(PreparedImage(view.image, extraction, excluded))

    def gather(self, study: Study, edits: Mapping[str | None, int], view: View | None) -> Gathered:
        """Sample what has changed. ``edits`` counts the saves of each annotation file."""
        problems = {
            row: f"{row.image} is missing."
            for row in study.rows
            if not study.path_of(row.image).exists()
        }
        marked = [row for row in study.rows if row.label or row.annotation]
        headers = self._read_headers(study, [r for r in marked if r not in problems], problems)
        if headers:
            extraction = extraction_for(replace(study, rows=tuple(headers)), [*headers.values()])
            problems |= _misfits(headers, extraction)
            headers = {row: header for row, header in headers.items() if row not in problems}
        else:
            extraction = study.settings.extraction([view.image.shape if view else (2500, 2500)])
        settings = study.settings
        trust = settings.min_confidence, settings.weight_by_confidence
        shared = extraction, settings.kind, settings.seed, trust
        keys = {
            row: (
                shared,
                source_of(row),
                row.label,
                row.confidence,
                row.annotation,
                edits.get(row.annotation),
            )
            for row in headers
        }
        self._sample(study, extraction, keys, headers, view)
        images, members = [], dict[str, list[tuple[object, ImageSamples]]]()
        for row, key in keys.items():
            if isinstance(found := self._samples[key], InputError):
                problems[row] = str(found)
                continue
            images.append(replace(found, row=row, specimen=study.specimen_of(row)))
            members.setdefault(images[-1].specimen, []).append((key, images[-1]))
        counts = {
            image.row: np.bincount(image.labels[image.trainable], minlength=len(study.classes))
            for image in images
        }
        samples = None
        if images:
            profile = Profile.of([headers[image.row] for image in images], extraction)
            samples = StudySamples(study, extraction, profile, tuple(images))
        too_small = {image.row: image.too_small for image in images if image.too_small}
        batches = self._batch(members, settings.seed)
        return Gathered(extraction, samples, batches, counts, problems, too_small)

    def _read_headers(
        self, study: Study, rows: list[Row], problems: dict[Row, str]
    ) -> dict[Row, Header]:
        headers = {}
        for row in track(rows, "Opening images"):
            if (key := (source_of(row), row.pixel_size_um)) not in self._headers:
                try:
                    self._headers[key] = Header.of(study.image(row).select(), row.image)
                except InputError as error:
                    self._headers[key] = InputError(str(error))
            if isinstance(header := self._headers[key], InputError):
                problems[row] = str(header)
            else:
                headers[row] = header
        return headers

    def _sample(
        self,
        study: Study,
        extraction: Extraction,
        keys: Mapping[Row, object],
        headers: Mapping[Row, Header],
        view: View | None,
    ) -> None:
        def sample(row: Row) -> ImageSamples | InputError:
            try:
                if view and view.row == row and view.annotation is not None:
                    prepared, cells = self.count_view(view, extraction)
                    found = sample_image(study, row, prepared, view.annotation, cells=cells)
                else:
                    found = sample_row(study, extraction, row)
                return _thinned(found, study.settings.seed) if found.is_dense else found
            except InputError as error:
                # Without its traceback, which would keep the image in memory.
                return InputError(str(error))

        self._samples = {key: self._samples[key] for key in keys.values() if key in self._samples}
        rows = [row for row, key in keys.items() if key not in self._samples]
        are_small = all(np.prod(headers[row].shape) <= SMALL_IMAGE for row in rows)
        found = map_on_threads(sample, rows) if are_small else map(sample, rows)
        for samples, row in zip(
            track_stream(found, "Describing images", len(rows)), rows, strict=True
        ):
            self._samples[keys[row]] = samples
            is_named = view and view.row == row and view.takes_regions  # On the region itself.
            if isinstance(samples, ImageSamples) and samples.too_small and not is_named:
                tell(f"Too small to describe, and so left out: {'; '.join(samples.too_small)}.")

    def _batch(
        self, members: Mapping[str, list[tuple[object, ImageSamples]]], seed: int
    ) -> tuple[Batch, ...]:
        old, self._batches = self._batches, {}
        for specimen, pairs in members.items():
            key = specimen, seed, *(key for key, _ in pairs)
            self._batches[key] = old.get(key) or specimen_batch([s for _, s in pairs], seed)
        return tuple(batch for batch in self._batches.values() if len(batch.labels))


def _misfits(headers: Mapping[Row, Header], extraction: Extraction) -> dict[Row, str]:
    """The rows that cannot train together with the first, as with another pixel size."""

    def conflict(*together: Header) -> str | None:
        try:
            Profile.of(together, extraction)
        except InputError as error:
            return str(error)
        return None

    if conflict(*headers.values()) is None:
        return {}
    first = next(iter(headers.values()))
    found = {row: conflict(first, header) for row, header in [*headers.items()][1:]}
    return {row: text for row, text in found.items() if text}


def _thinned(samples: ImageSamples, seed: int) -> ImageSamples:
    """Only the cells that training draws from a dense mask. All of them would fill the memory."""
    drawn = specimen_batch([samples], seed)
    count = len(drawn.labels)
    return replace(
        samples,
        vectors=drawn.features,
        index=np.arange(count),
        labels=drawn.labels,
        weights=drawn.sample_weights(),
        trainable=np.ones(count, bool),
        boxes=samples.boxes[:0].copy(),
    )


def are_alike(first: PreparedImage, second: PreparedImage) -> bool:
    """Whether they give the same features."""
    return (
        first.image is second.image
        and first.extraction == second.extraction
        and _same_mask(first.excluded, second.excluded)
    )


def _same_mask(first: Mask | None, second: Mask | None) -> bool:
    if first is None or second is None:
        return first is second
    return first.scale == second.scale and np.array_equal(first.labels, second.labels)
