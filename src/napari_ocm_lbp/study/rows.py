"""The rows of a study, and ``study.csv``."""

import posixpath
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from napari_ocm_lbp.files.annotation import name_key
from napari_ocm_lbp.files.image import RESLICINGS
from napari_ocm_lbp.files.pixel_size import (
    PIXEL_SIZE_RULE,
    PixelSize,
    format_pixel_size,
    parse_length,
    parse_pixel_size,
)
from napari_ocm_lbp.files.tables import (
    Spreadsheet,
    TableRow,
    means_empty,
    parse_number,
    read_table,
    rewrite_table,
)
from napari_ocm_lbp.study.near_misses import check_headings, near_column

DIAGNOSES = ("benign", "malignant")
PATH_COLUMNS = ("image", "annotation", "histology", "histology_points")


@dataclass(frozen=True)
class Row:
    """An image, or a labelled region of one. Paths are relative to the study's folder.

    ``extra`` holds the columns that we do not know; ``line`` is the row's number in the file.
    """

    image: str
    specimen: str | None = None
    label: str | None = None
    annotation: str | None = None
    diagnosis: str | None = None
    dataset: str | None = None
    channel: str | None = None
    histology: str | None = None
    histology_points: str | None = None
    tiles: str | None = None
    pixel_size_um: PixelSize | None = None
    confidence: float | None = None
    plane: int | None = None
    """Where the row's samples are."""
    extra: Mapping[str, str] = field(default_factory=dict, hash=False)
    line: int | None = field(default=None, compare=False)
    planes: str | None = None
    """The planes that the specimen's verdict covers, such as ``3 to 10``; by default, all."""
    drawn_on: str | None = None
    """Whether an imported annotation lies on the ``stored`` pixels or on those ``shown``."""
    z_step_um: float | None = None
    reslice: str | None = None
    """``top`` or ``left``: see ``Image.reslice``. Planes are then those of the resliced stack."""

    @property
    def file_key(self) -> tuple[str | None, ...]:
        """The cells that say which pixels the row reads, whichever its plane."""
        return self.image, self.dataset, self.channel, self.tiles, self.reslice

    @property
    def sizes(self) -> dict[str, Any]:
        """The cells that override the file's own sizes."""
        return {"pixel_size_um": self.pixel_size_um, "z_step_um": self.z_step_um}

    @property
    def has_samples(self) -> bool:
        return bool(self.label or self.annotation)

    @property
    def place(self) -> str:
        """Where a message sends the user to find this row."""
        return f"study.csv, row {self.line}" if self.line else self.image or "A row"

    def problems(self) -> list["Problem"]:
        """The values that would be refused if they were saved and read again."""
        cells = {name: str(cell) for name, cell in _filled_cells(self).items()}
        return [Problem(self, cause) for cause in parse_cells(cells)[1]]


_COLUMNS = tuple(f.name for f in fields(Row) if f.name not in ("extra", "line"))
_PERSON = "(specimen|patient|pat|pt|subject|participant|case|donor|animal|mouse)s?"
_NUMBERED = "(id|no|nr|num|number|code|name|index|identifier)?"
# A patient column that went unnoticed would put one patient on both sides of a validation.
_SYNONYMS = {
    **dict.fromkeys(("specimen id", "specimens", "patient", "patient id"), "specimen"),
    **dict.fromkeys(("subject", "subject id", "participant", "case", "case id"), "specimen"),
    **dict.fromkeys(("images", "image path", "image file", "image name"), "image"),
    **dict.fromkeys(("file", "file name", "file path", "path"), "image"),
    **dict.fromkeys(("labels", "class"), "label"),
    **dict.fromkeys(("annotations", "mask"), "annotation"),
}
_LOOKALIKES = {
    "specimen": rf"{_PERSON}{_NUMBERED}|{_NUMBERED}(of)?{_PERSON}|pid|mrn|sample(id|no|name)",
    "pixel_size_um": r"(pixel|px|voxel)(size|spacing|width).*|(um|microns?)(per)?(pixel|px)|mpp",
    "z_step_um": r"(z|slice|depth)(step|spacing|distance|thickness|size).*|voxeldepth.*|dz",
    "plane": rf"(plane|slice|frame|z){_NUMBERED}",
    "planes": r"slices|frames|(plane|slice|frame)range",
    "annotation": r"(annotation|mask|roi)s?(file|path|name|filename)?",
    "label": r"(label|class)(name|es)?",
    "diagnosis": r"dx|(final|patient|specimen)diagnosis",
}
"""Headings that may mean one of our columns, or something else, so that the user must say."""


def nearest_first(rows: Iterable[Row], plane: int | None) -> list[Row]:
    """The rows of one file, by how far their planes are from ``plane``."""
    return sorted(rows, key=lambda row: abs((row.plane or 0) - (plane or 0)))


def column_meant(heading: str) -> str | None:
    """The column of ``study.csv`` that a heading is, or may stand for."""
    return near_column(heading, _COLUMNS, _SYNONYMS, _LOOKALIKES)


def _path(text: str) -> str:
    return posixpath.normpath(text.strip('"').replace("\\", "/"))


def _one_of(words: Sequence[str], text: str) -> str | None:
    return name_key(text) if name_key(text) in words else None


def _filled_cells(row: Row) -> dict[str, object]:
    """Those of our own columns, as they are written."""
    values = vars(row)
    cells = {name: values[name] for name in _COLUMNS if values[name] is not None}
    if isinstance(row.pixel_size_um, tuple):
        cells["pixel_size_um"] = format_pixel_size(row.pixel_size_um)
    return cells


def _confidence(text: str) -> float | None:
    number = parse_number(text)
    return number if number is not None and 0 <= number <= 1 else None


def _plane(text: str) -> int | None:
    number = parse_number(text)
    # 1,000 is a thousand in one spreadsheet and one in another.
    ambiguous = text[-4:] in (",000", ".000")
    whole = number is not None and number >= 0 and number.is_integer()
    return int(number or 0) if whole and not ambiguous else None


def plane_ranges(text: str) -> list[range] | None:
    """The planes in a text such as ``0, 3-10`` or ``0 and 3 to 10``; None if it is no such list."""
    spans = []
    # A comma needs its space, as a spreadsheet may have taken 3,10 for a number and saved 3,1.
    for part in re.split(r", |;|\band\b", text.lower()):
        match = re.fullmatch(
            r"(\d{1,9})(?:\s*(?:-|\N{EN DASH}|to|\.\.)\s*(\d{1,9}))?", part.strip()
        )
        if not match or not (span := range(int(match[1]), int(match[2] or match[1]) + 1)):
            return None
        spans.append(span)
    return spans


def planes_text(planes: Iterable[int]) -> str:
    """Planes as the column ``planes`` holds them."""
    return _ranges_text(plane_runs(planes))


def plane_runs(planes: Iterable[int]) -> list[range]:
    """The planes in order, parted wherever one does not follow the other."""
    runs = groupby(enumerate(sorted(planes)), lambda pair: pair[1] - pair[0])
    neighbors = ([plane for _, plane in run] for _, run in runs)
    return [range(run[0], run[-1] + 1) for run in neighbors]


def _ranges_text(spans: Iterable[range]) -> str:
    """In words, because a spreadsheet turns 3-10 into a date."""
    return " and ".join(f"{s[0]} to {s[-1]}" if len(s) > 1 else str(s[0]) for s in spans)


def _planes(text: str) -> str | None:
    return _ranges_text(plane_ranges(text) or ()) or None


_PARSERS: dict[str, tuple[Callable[[str], object], str]] = {
    **dict.fromkeys(PATH_COLUMNS, (_path, "a path")),
    "diagnosis": (partial(_one_of, DIAGNOSES), "benign, malignant or empty"),
    "drawn_on": (partial(_one_of, ("shown", "stored")), "shown, stored or empty"),
    "pixel_size_um": (parse_pixel_size, PIXEL_SIZE_RULE),
    "z_step_um": (parse_length, "a number above 0"),
    "reslice": (partial(_one_of, RESLICINGS), "top, left or empty"),
    "confidence": (_confidence, "a number from 0 to 1"),
    "plane": (_plane, "a whole number from 0, in digits only; a range goes in the column planes"),
    "planes": (_planes, "like '5', '3 to 10' or '0 and 3 to 10'"),
}


@dataclass(frozen=True)
class Problem:
    """What is wrong with a row."""

    row: Row
    cause: str

    def __str__(self) -> str:
        return f"{self.row.place}: {self.cause}"


def read_rows(path: Path, faults: list[str], problems: list[Problem]) -> tuple[Row, ...]:
    """Read ``study.csv``. What is wrong goes to ``faults``, or for one row to ``problems``."""
    table = read_table(path, _COLUMNS, _SYNONYMS)
    faults += check_headings(path, table, column_meant)
    rows = [_parse(cells, problems) for cells in table.records]
    return tuple(row for row in rows if row.image)


def _parse(record: TableRow, problems: list[Problem]) -> Row:
    values, causes = parse_cells(record.known)
    if record.overflows:
        causes.append("it has more cells than the header. Put quotes around a cell with a comma.")
    row = Row(**values, extra=record.extra, line=record.line)
    problems += [Problem(row, cause) for cause in causes]
    return row


def parse_cells(cells: Mapping[str, str]) -> tuple[dict[str, Any], list[str]]:
    """A row's values from the text of its cells, and what is wrong with them."""
    values: dict[str, Any] = {"image": "", **cells}
    causes = [] if values["image"] else ["image is empty."]
    for name, (parse, rule) in _PARSERS.items():
        text = cells.get(name, "")
        if name != "image" and (not text or _means_default(name, text)):
            values[name] = None
        elif text:
            values[name] = parse(text)
            if values[name] is None:
                causes.append(f"{name} is '{text}', but must be {rule}.")
    # Taken as a name, it would make one specimen of all the unknown ones, or a class.
    for name in ("specimen", "label"):
        if cells.get(name, "").lower() in ("n/a", "#n/a", "nan"):
            values[name] = None
    return values, causes


def _means_default(column: str, text: str) -> bool:
    return means_empty(text) or (column, text.lower()) == ("planes", "all")


def read_layout(path: Path) -> Spreadsheet:
    """The title, headings and separator that saving keeps."""
    if not path.exists():
        return Spreadsheet((), {"image": "image"})
    return read_table(path, _COLUMNS, _SYNONYMS)


def write_rows(path: Path, rows: Sequence[Row], layout: Spreadsheet) -> None:
    rewrite_table(path, layout, [{**_filled_cells(row), **row.extra} for row in rows])


def numbered(rows: Sequence[Row], layout: Spreadsheet) -> tuple[Row, ...]:
    """The rows with the numbers that they have once they are written."""
    lines = enumerate(rows, len(layout.title) + 2)
    return tuple(row if row.line == line else replace(row, line=line) for line, row in lines)
