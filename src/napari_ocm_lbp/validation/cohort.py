"""What a study's images differ in besides tissue: how they were made, and the extra columns."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, partial

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.profile import size_text
from napari_ocm_lbp.files.compression import Compression, compression_of
from napari_ocm_lbp.files.opening import is_image_file
from napari_ocm_lbp.files.tables import parse_number
from napari_ocm_lbp.samples.image_samples import ImageSamples
from napari_ocm_lbp.study.study import Study

OTHER, UNKNOWN = "other", "not given"
_MOST_GROUPS = 40
_FEW_VALUES = 4
"""With more values than these, numbers are also tested as a trend."""
_FEWEST_TO_NAME = 3
"""A column's value that fewer specimens share could identify them, so a report numbers it."""


@dataclass(frozen=True, eq=False)
class Factor:
    """A property of the files, or a column of ``study.csv``, that parts the images into groups."""

    name: str
    names: tuple[str, ...]
    """Of the groups, as a shared report may show them."""
    groups: Array
    """For each image, an index into ``names``."""
    numbers: Array | None = None
    """For each image, where the values are many and have an order; NaN if it has none."""
    number_text: Callable[[float], str] = "{:g}".format
    is_column: bool = False

    @classmethod
    def of(
        cls,
        name: str,
        values: Sequence[str],
        owners: Array,
        numbers: Sequence[float | None] | None = None,
        number_text: Callable[[float], str] = "{:g}".format,
        is_column: bool = False,
    ) -> "Factor":
        """From each image's value and specimen. Many rare values make one group together."""
        holders = Counter(value for value, _ in dict.fromkeys(zip(values, owners, strict=True)))
        kept = [value for value, _ in holders.most_common(_MOST_GROUPS)]
        if len(holders) > _FEW_VALUES:
            kept = [value for value in kept if holders[value] > 1]
        places = {value: place for place, value in enumerate(kept)}
        names = [
            f"group {place + 1}" if is_column and _could_identify(value, holders[value]) else value
            for value, place in places.items()
        ]
        if len(kept) < len(holders):
            names.append(OTHER)
        groups = np.array([places.get(value, len(kept)) for value in values])
        ordered = np.array(numbers, float) if len(set(numbers or ())) > _FEW_VALUES else None
        return cls(name, tuple(names), groups, ordered, number_text, is_column)

    def codings(self) -> list[Array]:
        """Its (images, columns) for each test: a column a group, then the ranks of its numbers."""
        codings = [np.eye(len(self.names))[self.groups]] if len(self.names) > 1 else []
        if self.numbers is not None:
            ranks = np.searchsorted(np.sort(self.numbers), self.numbers)
            codings.append(np.where(np.isnan(self.numbers), np.nan, ranks)[:, None])
        return codings

    def cut_to_part(self, truth: Array) -> "Factor":
        """Cut in two where that best parts the centered (images, columns) ``truth``."""
        assert self.numbers is not None
        known = np.flatnonzero(~np.isnan(self.numbers))
        order = known[np.argsort(self.numbers[known])]
        below = np.arange(1, len(order))
        sums = np.cumsum(truth[order] - truth[order].mean(axis=0), axis=0)[:-1]
        explained = (sums**2).sum(axis=1) / (below * (len(order) - below))
        return self._cut(explained)

    def summarized(self) -> "Factor":
        """In few groups: numbers are cut at their median."""
        if self.numbers is None:
            return self
        count = np.count_nonzero(~np.isnan(self.numbers))
        return self._cut(-np.abs(np.arange(1, count) - count / 2))

    def _cut(self, merits: Array) -> "Factor":
        """``merits`` are those of the gaps between the sorted numbers."""
        assert self.numbers is not None
        ordered = np.sort(self.numbers)[: len(merits) + 1]
        gap = int(np.where(np.diff(ordered) > 0, merits, -np.inf).argmax())
        cut = _roundest_between(ordered[gap], ordered[gap + 1])
        groups = np.where(np.isnan(self.numbers), 2, self.numbers >= cut)
        names = f"under {self.number_text(cut)}", f"{self.number_text(cut)} and up", UNKNOWN
        return replace(self, names=names[: groups.max() + 1], groups=groups, numbers=None)


def factors_of(study: Study, images: Sequence[ImageSamples], owners: Array) -> list[Factor]:
    """All that is known of the ``images``, whose specimens are numbered by ``owners``."""
    columns = dict.fromkeys(name for image in images for name in image.row.extra)
    return [
        *_file_factors(study, images, owners),
        *(column_factor(name, images, owners) for name in columns),
    ]


def column_factor(name: str, images: Sequence[ImageSamples], owners: Array) -> Factor:
    """Numbers and dates keep their order."""
    values = column_values(name, images)
    given = [value for value in values if value != UNKNOWN]
    for parse, text in ((parse_number, "{:g}".format), (_day_number, _day_text)):
        if all(parse(value) is not None for value in given):
            return Factor.of(name, values, owners, [*map(parse, values)], text, is_column=True)
    return Factor.of(name, values, owners, is_column=True)


def column_values(name: str, images: Sequence[ImageSamples]) -> list[str]:
    """Each image's value, in one spelling. An empty cell takes its specimen's only value."""
    spellings: dict[str, str] = {}
    cells = [image.row.extra.get(name, "").strip() for image in images]
    cells = [cell and spellings.setdefault(cell.casefold(), cell) for cell in cells]
    held: dict[str, set[str]] = {}
    for image, cell in zip(images, cells, strict=True):
        held.setdefault(image.specimen, set()).update([cell] if cell else [])
    only = {specimen: min(found) for specimen, found in held.items() if len(found) == 1}
    return [cell or only.get(e.specimen, UNKNOWN) for e, cell in zip(images, cells, strict=True)]


def _file_factors(study: Study, images: Sequence[ImageSamples], owners: Array) -> list[Factor]:
    if not (headers := [image.header for image in images if image.header]):
        return []
    files = list(map(cache(partial(_compression, study)), (image.row.image for image in images)))
    sizes = [f"{header.shape[1]} x {header.shape[0]} px" for header in headers]
    sides = [math.sqrt(math.prod(header.shape)) for header in headers]
    spacings = [header.spacing_um for header in headers]
    spacing_texts = [size_text(spacing) if spacing else UNKNOWN for spacing in spacings]
    widths = [spacing[1] if spacing else None for spacing in spacings]
    qualities = [file.quality for file in files]
    factors = [
        Factor.of("frame size", sizes, owners, sides, "{:g} px a side".format),
        Factor.of("bit depth", [header.pixel_type for header in headers], owners),
        Factor.of("color", ["color" if each.is_color else "gray" for each in headers], owners),
        Factor.of("pixel size", spacing_texts, owners, widths, "{:g} um".format),
        Factor.of("file format", [file.format for file in files], owners),
        Factor.of("compression", [*map(str, files)], owners, qualities, "quality {:g}".format),
    ]
    percents = [round(100 * image.surround) for image in images]
    kinds = ["with a surround" if percent else "no surround" for percent in percents]
    return [*factors, Factor.of("surround", kinds, owners, percents, "{:g}%".format)]


def _compression(study: Study, image: str) -> Compression:
    """A folder of tiles goes by its first."""
    path = study.path_of(image)
    try:
        if path.is_dir() and not is_image_file(path):
            path = min(filter(is_image_file, path.iterdir()), default=path)
        return compression_of(path)
    except (InputError, OSError):  # Such as a raw file, which has no header.
        return Compression(UNKNOWN, UNKNOWN)


def _could_identify(value: str, specimens: int) -> bool:
    is_path = "/" in value or "\\" in value
    return value != UNKNOWN and (is_path or specimens < _FEWEST_TO_NAME)


def _day_number(text: str) -> float | None:
    with suppress(ValueError):
        return date.fromisoformat(text[:10]).toordinal()
    return None


def _day_text(number: float) -> str:
    return date.fromordinal(math.ceil(number)).isoformat()


def _roundest_between(low: float, high: float) -> float:
    """Above ``low``, and at most ``high``."""
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 17))
    return next((each for each in rounded if low < each <= high), high)
