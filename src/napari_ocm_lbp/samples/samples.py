"""All the samples of a study, from one pass over its images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.extraction import Extraction
from napari_ocm_lbp.features.prepared import PreparedImage, exclusion_of
from napari_ocm_lbp.features.profile import Header, Profile
from napari_ocm_lbp.progress import tell, track, track_stream
from napari_ocm_lbp.samples.image_samples import ImageSamples, sample_image
from napari_ocm_lbp.study.rows import Problem, Row
from napari_ocm_lbp.study.study import Study, refuse
from napari_ocm_lbp.workers import map_small_images

SMALL_IMAGE = 4_000_000
"""Such images get a thread each. Larger ones take turns, so that memory holds one at a time."""

_MOST_NAMED = 30


@dataclass(frozen=True, eq=False)
class StudySamples:
    """What training and validation need; no pixel is read again."""

    study: Study
    extraction: Extraction
    profile: Profile
    images: tuple[ImageSamples, ...]

    @property
    def grades_frames(self) -> bool:
        """Whether NBI regions or frames are labelled. A model of cells is judged by its foci."""
        has_regions = any(len(image.labels) and not image.are_cells for image in self.images)
        return self.study.settings.kind == "nbi" and has_regions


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


def read_headers(study: Study) -> list[Header]:
    """Open each row's image without decoding it. One ``InputError`` lists all that fail."""
    study.check()
    headers, problems = [], []
    for row in track(study.rows, "Opening images"):
        try:
            headers.append(Header.of(study.image(row).select(), row.image))
        except InputError as error:
            problems.append(Problem(row, str(error)))
    refuse(study.folder, [], problems)
    return headers


def extraction_for(study: Study, headers: list[Header]) -> Extraction:
    """The study's settings, with a block and stride that suit its images where it names none."""
    pairs = list(zip(study.rows, headers, strict=True))
    labelled = [(row, header) for row, header in pairs if row.label or row.annotation]
    tiles = bool(labelled) and not any(row.annotation for row, _ in labelled)
    return study.settings.extraction([header.shape for _, header in labelled or pairs], tiles)


def collect_samples(
    study: Study,
    extraction: Extraction | None = None,
    *,
    for_verdicts: bool = False,
    headers: list[Header] | None = None,
) -> StudySamples:
    """Describe what every row marks and, ``for_verdicts``, all that a prediction would look at."""
    headers = headers or read_headers(study)
    extraction = extraction or extraction_for(study, headers)
    profile = Profile.of(headers, extraction)
    sample = partial(sample_row, study, extraction, for_verdict=for_verdicts)
    images = map_rows(sample, study.rows, headers)
    if too_small := [name for image in images for name in image.too_small]:
        more = f"; and {len(too_small) - _MOST_NAMED:,} more" * (len(too_small) > _MOST_NAMED)
        names = "; ".join(too_small[:_MOST_NAMED]) + more
        tell(f"Too few valid pixels to describe, and so left out: {names}.")
    return StudySamples(study, extraction, profile, images)


def map_rows(
    sample: Callable[[Row], ImageSamples], rows: Sequence[Row], headers: Sequence[Header]
) -> tuple[ImageSamples, ...]:
    """Sample every row: large images in turn, and small ones side by side."""
    is_small = [header.shape[0] * header.shape[1] <= SMALL_IMAGE for header in headers]
    order = sorted(range(len(headers)), key=is_small.__getitem__)
    rows, large = [rows[index] for index in order], is_small.count(False)
    found = chain(map(sample, rows[:large]), map_small_images(sample, rows[large:]))
    by_index = dict(zip(order, track_stream(found, "Describing images", len(rows)), strict=True))
    return tuple(by_index[index] for index in range(len(rows)))


def sample_row(
    study: Study, extraction: Extraction, row: Row, *, for_verdict: bool = False
) -> ImageSamples:
    """Read one row's image and annotation, and describe them."""
    image = study.image(row).select()
    annotation = study.annotation(row, image.shape)
    prepared = PreparedImage(image, extraction, exclusion_of(annotation, image.shape))
    return sample_image(study, row, prepared, annotation, for_verdict=for_verdict)
