"""A study's samples and its problems. Only what has changed is read and described again."""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import PurePath
from typing import Any

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.extraction import Extraction
from napari_ocm_lbp.features.families.network import network_in, usual_patch, with_network_spec
from napari_ocm_lbp.features.family import Features
from napari_ocm_lbp.features.frames import field_of
from napari_ocm_lbp.features.modality import MODALITIES
from napari_ocm_lbp.features.pretrained.tokens import EIGHT_BIT_LEVELS, NetworkSpec, usual_levels
from napari_ocm_lbp.features.pretrained.weights import fetch
from napari_ocm_lbp.features.profile import Header, Profile, commonest_size, size_text
from napari_ocm_lbp.features.tiles import Source
from napari_ocm_lbp.files.fingerprint import Origin
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.progress import tell, track, track_stream
from napari_ocm_lbp.properties import cached_property
from napari_ocm_lbp.samples.content import annotation_key
from napari_ocm_lbp.samples.described import PreparedPlane, prepare_plane, with_channel
from napari_ocm_lbp.samples.image_samples import (
    CHOOSE_A_PLANE,
    ImageSamples,
    sample_plane,
    video_entry,
)
from napari_ocm_lbp.samples.markup import Markup
from napari_ocm_lbp.samples.planes import ImageFile, Plane, Video, files_of
from napari_ocm_lbp.samples.study_extraction import (
    has_field_of_view,
    resized_headers,
    study_extraction,
    with_detail,
)
from napari_ocm_lbp.samples.videos import DescribedVideo, describe_video
from napari_ocm_lbp.study.rows import Problem, Row
from napari_ocm_lbp.study.study import Study, refuse
from napari_ocm_lbp.wording import listing
from napari_ocm_lbp.workers import map_images

_KEPT_FRAMES = 1000
"""Of all a study's videos together, so that their features fit in memory."""
_KEPT_FINE_FRAMES = 250
_LEAST_FRAMES = 25
_MEASURED_FRAMES = 9
"""The field of view of so many stands for that of a study."""
_PLANES_FOR_LEVELS = 3


class UnusableRowsError(InputError):
    """Some rows of a study cannot be sampled. The rest of it may be sound."""

    def __init__(self, message: str, problems: Mapping[Row, str]) -> None:
        super().__init__(message)
        self.problems = problems


@dataclass(frozen=True, eq=False)
class StudySamples:
    """What training and validation need; no pixel is read again."""

    study: Study
    extraction: Extraction
    profile: Profile
    images: tuple[ImageSamples, ...]
    problems: Mapping[Row, str] = field(default_factory=dict)
    """Why a row cannot be used."""
    pending: int = 0
    """How many planes were left for later, and so have no samples here."""

    @property
    def grades_frames(self) -> bool:
        """Whether NBI regions or frames are labelled. A model of cells is judged by its foci."""
        has_regions = any(len(image.labels) and not image.are_cells for image in self.images)
        return MODALITIES[self.study.settings.kind].grades_regions and has_regions

    @cached_property
    def counts(self) -> dict[Row, Array]:
        """Each sampled row's trainable samples in each class."""
        classes = len(self.study.classes)
        return {e.row: np.bincount(e.labels[e.trainable], minlength=classes) for e in self.images}

    @cached_property
    def class_counts(self) -> Array:
        return sum(self.counts.values(), np.zeros(len(self.study.classes), int))

    @cached_property
    def too_small(self) -> dict[Row, tuple[str, ...]]:
        """The regions of a row that could not be described."""
        return {image.row: image.too_small for image in self.images if image.too_small}


@dataclass(frozen=True)
class OpenedFile:
    """What is known of a file without decoding it."""

    header: Header
    plane_count: int
    is_video: bool
    origin: Origin | None


@dataclass(frozen=True, eq=False)
class Survey:
    """The planes and videos of a study that are to be described, and their files."""

    study: Study
    files: Mapping[Plane | Video, OpenedFile]
    problems: Mapping[Row, str]
    field_widths: Sequence[int] = ()
    """Of some of the frames, if an endoscope's field of view gives their scale."""

    @property
    def headers(self) -> list[Header]:
        return [opened.header for opened in self.files.values()]

    @property
    def training_headers(self) -> list[Header]:
        """Of the planes that are learned from; of all, if there is none."""
        pairs = self.files.items()
        marked = [each.header for part, each in pairs if isinstance(part, Plane) and part.is_marked]
        return marked or self.headers

    def extraction(self, features: Features | None = None) -> Extraction:
        """The study's settings, with a block and stride that suit its images if it names none."""
        return study_extraction(self.study, self.training_headers, self.field_widths, features)

    def counted_headers(self, extraction: Extraction) -> list[Header]:
        """``training_headers``, with the shapes that frames are resized to."""
        return resized_headers(self.training_headers, self.field_widths, extraction)

    def map_extraction(self, features: Features | None = None) -> Extraction:
        """``extraction``, with what the detail of the study's maps needs."""
        extraction = self.extraction(features)
        return with_detail(extraction, self.study, self.counted_headers(extraction))

    def with_network(self, extraction: Extraction) -> Extraction:
        """Choose the network's weights, scale and levels for the study, if they are still open."""
        network, study = network_in(extraction.features), self.study
        if network is None or network.spec or not self.files:
            return extraction
        weights = fetch(study.settings.network, study.folder)
        headers = self.counted_headers(extraction)
        patch = usual_patch([header.shape for header in headers], extraction.block)
        levels = EIGHT_BIT_LEVELS
        if headers[0].pixel_type != "8-bit":
            levels = usual_levels(list(islice(self._sources(extraction), _PLANES_FOR_LEVELS)))
        spec = NetworkSpec(weights, patch, levels)
        return replace(extraction, features=with_network_spec(extraction.features, spec))

    def _sources(self, extraction: Extraction) -> Iterator[Source]:
        """Of the planes that are learned from; of all, if there is none."""
        modality = MODALITIES[self.study.settings.kind]
        planes = [part for part in self.files if isinstance(part, Plane)]
        for plane in [plane for plane in planes if plane.is_marked] or planes:
            image = plane.read_image()
            markup = plane.read_markup(image.shape)
            yield prepare_plane(image, markup, extraction, modality).prepared.source


class SampleStore:
    """Keeps each plane's samples under its content: the image, the annotations, the extraction.

    The dock keeps one and shows the problems. A command makes a ``strict`` one, which raises
    them, and also describes all that a verdict needs. It is for one thread at a time.
    """

    def __init__(
        self,
        *,
        strict: bool = False,
        model_profile: Profile | None = None,
        keep: Callable[[ImageSamples, int], ImageSamples] = lambda samples, _seed: samples,
    ) -> None:
        """Images must fit ``model_profile``, if given. ``keep`` may thin out what is stored."""
        self._is_strict, self._model_profile, self._keep = strict, model_profile, keep
        self._files: dict[object, OpenedFile] = {}
        self._field_widths: dict[object, int] = {}
        self._samples: dict[object, list[ImageSamples] | str] = {}

    def survey(self, study: Study) -> Survey:
        """Open the study's files."""
        if self._is_strict:
            study.check()
        files: dict[Plane | Video, OpenedFile] = {}
        problems: dict[Row, str] = {}
        for file in track(files_of(study), "Opening images"):
            try:
                files |= {part: self._open(study, part.source) for part in self._parts_of(file)}
            except InputError as error:
                problems |= dict.fromkeys(file.rows, str(error))
        self._raise_if_strict(study, problems)
        survey = Survey(study, files, problems)
        if self._model_profile is None and has_field_of_view(study, survey.training_headers):
            return replace(survey, field_widths=self._measure_fields(survey))
        return survey

    def collect(
        self,
        survey: Survey,
        extraction: Extraction,
        reuse: Callable[[PreparedPlane], PreparedPlane] = lambda prepared: prepared,
        choose: Callable[[list[Plane | Video]], list[Plane | Video]] = lambda parts: parts,
    ) -> StudySamples:
        """Describe what is new, or those of it that ``choose`` returns.

        ``reuse`` may hand a plane what the caller has counted of it.
        """
        study, problems, keys = survey.study, dict(survey.problems), {}
        extraction = survey.with_network(extraction)
        profile = self._model_profile or Profile.of(survey.training_headers, extraction)
        whose = "the model's images" if self._model_profile else "the study's other images"
        # Too few images may state a size for it to be the study's, but those must still agree.
        stated = self._model_profile or replace(
            profile, spacing_um=commonest_size(survey.training_headers)
        )
        for part, opened in survey.files.items():
            try:
                stated.check(opened.header, whose)
                keys[part] = _content_key(part, opened.origin, extraction)
            except InputError as error:
                problems |= dict.fromkeys(_rows_of(part), str(error))
        self._raise_if_strict(study, problems)

        def sample(part: Plane | Video) -> list[ImageSamples] | str:
            try:
                found = self._sample(survey, part, extraction, reuse)
            except InputError as error:
                return str(error)  # Its traceback would keep the image in memory.
            return [self._keep(each, study.settings.seed) for each in found]

        self._samples = {key: self._samples[key] for key in keys.values() if key in self._samples}
        unknown = [part for part, key in keys.items() if key not in self._samples]
        new = choose(unknown)
        # The live loop is for one thread at a time, and a network needs the memory itself.
        in_pairs = self._is_strict and not network_in(extraction.features)
        results = map_images(
            sample, new, lambda part: _pixels(part, survey.files[part].header), in_pairs=in_pairs
        )
        tracked = track_stream(results, "Describing images", len(new))
        for result, part in zip(tracked, new, strict=True):
            self._samples[keys[part]] = result
        images, keys = [], {part: key for part, key in keys.items() if key in self._samples}
        for part, key in keys.items():
            if isinstance(found := self._samples[key], str):
                problems |= dict.fromkeys(_rows_of(part), found)
            else:
                self._samples[key] = current = list(_with_current_rows(found, part))
                images += current
        self._raise_if_strict(study, problems)
        if self._is_strict and (too_small := [name for e in images for name in e.too_small]):
            tell(f"Too few valid pixels to describe, and so left out: {listing(too_small, '; ')}.")
        if self._is_strict and stated.spacing_um and not profile.spacing_um:
            tell(
                f"Most images have no pixel size, so the model will not take the "
                f"{size_text(stated.spacing_um)} of the others for its own, nor check new images "
                "against it. Give it in the column pixel_size_um."
            )
        pending = len(unknown) - len(new)
        return StudySamples(study, extraction, profile, tuple(images), problems, pending)

    def _measure_fields(self, survey: Survey) -> list[int]:
        """Of a draw of the marked frames, which one more frame seldom changes."""

        def lot(plane: Plane) -> int:
            return zlib.crc32(ascii((PurePath(plane.source.image).name, plane.number)).encode())

        planes = [part for part in survey.files if isinstance(part, Plane) and part.is_marked]
        known, self._field_widths = self._field_widths, {}
        for plane in sorted(planes, key=lot)[:_MEASURED_FRAMES]:
            key = survey.files[plane].origin, *plane.source.file_key, plane.number
            with suppress(InputError):  # Describing the plane will report it.
                self._field_widths[key] = known.get(key) or field_of(plane.read_image()).width
        return list(self._field_widths.values())

    def _parts_of(self, file: ImageFile) -> Sequence[Plane | Video]:
        """What has samples and, in a strict store, what a diagnosis will be compared with."""
        study = file.study
        if not study.path_of(name := file.rows[0].image).exists():
            raise InputError(f"{name} is missing.")
        if not (self._is_strict or any(row.has_samples for row in file.rows)):
            return []
        opened = self._open(study, file.source)
        labelled = (row for row in file.rows if row.label)
        if opened.plane_count > 1 and None in map(study.annotated_planes, labelled):
            raise InputError(f"{name} has several planes. {CHOOSE_A_PLANE}")
        is_diagnosed = any(study.specimen_of(row) in study.diagnoses for row in file.rows)
        if self._is_strict and (is_diagnosed or opened.plane_count == 1):
            return file.judged_parts(opened.plane_count, opened.is_video)
        return file.marked_planes(opened.plane_count)

    def _open(self, study: Study, row: Row) -> OpenedFile:
        """Open a row's file, unless that was done and the file has not changed since."""
        key = study.folder, *row.file_key, *row.sizes.values()
        known = self._files.get(key)
        if not (known and known.origin and known.origin.is_current()):
            stack = study.image(replace(row, plane=None))
            header = Header.of(with_channel(stack.narrow(plane=0), self._model_profile), row.image)
            self._files[key] = OpenedFile(header, stack.plane_count, stack.is_video, stack.origin)
        return self._files[key]

    def _sample(
        self,
        survey: Survey,
        part: Plane | Video,
        extraction: Extraction,
        reuse: Callable[[PreparedPlane], PreparedPlane],
    ) -> list[ImageSamples]:
        def prepare(image: Image, markup: Markup | None = None) -> PreparedPlane:
            modality = MODALITIES[survey.study.settings.kind]
            return reuse(prepare_plane(image, markup, extraction, modality, self._model_profile))

        if isinstance(part, Plane):
            image = part.read_image()
            prepared = prepare(image, part.read_markup(image.shape))
            return sample_plane(
                part, prepared, for_verdict=self._is_strict, to_learn=self._model_profile is None
            )
        described = DescribedVideo(part)  # One saved model can judge every frame as it is read.
        if self._model_profile is None:
            videos = sum(isinstance(each, Video) for each in survey.files)
            kept = _KEPT_FINE_FRAMES if extraction.cell else _KEPT_FRAMES
            described = describe_video(part, prepare, max(_LEAST_FRAMES, kept // videos))
        return [video_entry(described, extraction)]

    def _raise_if_strict(self, study: Study, problems: Mapping[Row, str]) -> None:
        if self._is_strict:
            try:
                refuse(study.folder, [], [Problem(*pair) for pair in problems.items()])
            except InputError as error:
                raise UnusableRowsError(str(error), problems) from None


def collect_samples(study: Study, extraction: Extraction | None = None) -> StudySamples:
    """Describe all of a study, or raise one error that lists the rows that cannot be."""
    store = SampleStore(strict=True)
    survey = store.survey(study)
    return store.collect(survey, extraction or survey.map_extraction())


def with_settings(study: Study, **choices: Any) -> Study:
    """The study with other settings, which are not saved. None keeps the study's own."""
    given = {name: value for name, value in choices.items() if value is not None}
    if isinstance(given.get("classifier"), str):
        given["classifier"] = given["classifier"].strip().lower()
    if given.get("classifier", study.settings.classifier) != study.settings.classifier:
        given.setdefault("classifier_options", {})
    if "block" in given and "stride" not in given:
        given["stride"] = None
    return replace(study, settings=replace(study.settings, **given))


def _content_key(part: Plane | Video, origin: Origin | None, extraction: Extraction) -> object:
    study, settings, source = part.study, part.study.settings, part.source
    return (
        (origin, *source.file_key, *source.sizes.values()),
        part.frames if isinstance(part, Video) else part.number,
        tuple((r.plane, r.label, r.confidence, annotation_key(study, r)) for r in _rows_of(part)),
        tuple(tissue.name for tissue in study.classes),
        (settings.kind, settings.seed, settings.min_confidence, settings.weight_by_confidence),
        extraction,
    )


def _pixels(part: Plane | Video, header: Header) -> int:
    return math.prod(header.shape) * (len(part.frames) if isinstance(part, Video) else 1)


def _rows_of(part: Plane | Video) -> tuple[Row, ...]:
    return part.rows if isinstance(part, Plane) and part.rows else (part.source,)


def _with_current_rows(
    stored: Iterable[ImageSamples], part: Plane | Video
) -> Iterable[ImageSamples]:
    """The same objects, unless a cell that changes no sample has been edited since."""
    for samples, row in zip(stored, _rows_of(part), strict=True):
        row = row if part.source.plane is None else replace(row, plane=part.source.plane)
        specimen = part.study.specimen_of(row)
        is_same = (samples.row, samples.specimen) == (row, specimen)
        yield samples if is_same else replace(samples, row=row, specimen=specimen)
