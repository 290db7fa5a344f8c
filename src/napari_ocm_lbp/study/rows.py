"""The rows of a study, and ``study.csv``."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from napari_ocm_lbp.files.annotation import name_key
from napari_ocm_lbp.files.tables import (
    Spreadsheet,
    TableRow,
    means_empty,
    parse_number,
    read_table,
    rewrite_table,
)

DIAGNOSES = ("benign", "malignant")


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
    pixel_size_um: float | None = None
    confidence: float | None = None
    plane: int | None = None
    extra: Mapping[str, str] = field(default_factory=dict, hash=False)
    line: int | None = field(default=None, compare=False)

    @property
    def place(self) -> str:
        """Where a message sends the user to find this row."""
        return f"study.csv, row {self.line}" if self.line else self.image or "A row"

    def problems(self) -> list["Problem"]:
        """The values that would be refused if they were saved and read again."""
        cells = {name: str(v) for name in _PARSERS if (v := getattr(self, name)) is not None}
        return [Problem(self, cause) for cause in _parse_cells(cells)[1]]


_COLUMNS = tuple(f.name for f in fields(Row) if f.name not in ("extra", "line"))
# A patient column that went unnoticed would put one patient on both sides of a validation.
_SYNONYMS = {
    **dict.fromkeys(("specimen id", "specimens", "patient", "patient id"), "specimen"),
    **dict.fromkeys(("subject", "subject id", "participant", "case", "case id"), "specimen"),
    **dict.fromkeys(("images", "image path", "image file", "image name"), "image"),
    **dict.fromkeys(("file", "file name", "file path", "path"), "image"),
    **dict.fromkeys(("labels", "class"), "label"),
    **dict.fromkeys(("annotations", "mask"), "annotation"),
}


def _path(text: str) -> str:
    return posixpath.normpath(text.strip('"').replace("\\", "/"))


def _diagnosis(text: str) -> str | None:
    return name_key(text) if name_key(text) in DIAGNOSES else None


def _pixel_size(text: str) -> float | None:
    number = parse_number(text)
    return number if number is not None and 0 < number < 1e9 and "%" not in text else None


def _confidence(text: str) -> float | None:
    number = parse_number(text)
    return number if number is not None and 0 <= number <= 1 else None


def _plane(text: str) -> int | None:
    number = parse_number(text)
    # 1,000 is a thousand in one spreadsheet and one in another.
    ambiguous = text[-4:] in (",000", ".000")
    whole = number is not None and number >= 0 and number.is_integer()
    return int(number or 0) if whole and not ambiguous else None


_PARSERS: dict[str, tuple[Callable[[str], object], str]] = {
    "image": (_path, "a path"),
    "annotation": (_path, "a path"),
    "histology": (_path, "a path"),
    "histology_points": (_path, "a path"),
    "diagnosis": (_diagnosis, "benign, malignant or empty"),
    "pixel_size_um": (_pixel_size, "a number above 0"),
    "confidence": (_confidence, "a number from 0 to 1"),
    "plane": (_plane, "a whole number from 0, in digits only"),
}


@dataclass(frozen=True)
class Problem:
    """What is wrong with a row."""

    row: Row
    cause: str

    def __str__(self) -> str:
        return f"{self.row.place}: {self.cause}"


def read_rows(path: Path, problems: list[Problem]) -> tuple[Row, ...]:
    """Read ``study.csv``, and add what is wrong with single cells to ``problems``."""
    rows = [_parse(record, problems) for record in read_table(path, _COLUMNS, _SYNONYMS).records]
    return tuple(row for row in rows if row.image)


def _parse(record: TableRow, problems: list[Problem]) -> Row:
    values, causes = _parse_cells(record.known)
    if record.overflows:
        causes.append("it has more cells than the header. Put quotes around a cell with a comma.")
    row = Row(**values, extra=record.extra, line=record.line)
    problems += [Problem(row, cause) for cause in causes]
    return row


def _parse_cells(cells: Mapping[str, str]) -> tuple[dict[str, Any], list[str]]:
    values: dict[str, Any] = {"image": "", **cells}
    causes = [] if values["image"] else ["image is empty."]
    for name, (parse, rule) in _PARSERS.items():
        if name != "image" and means_empty(cells.get(name, "")):
            values[name] = None
        elif text := cells.get(name):
            values[name] = parse(text)
            if values[name] is None:
                causes.append(f"{name} is '{text}', but must be {rule}.")
    # Taken as a name, it would make one specimen of all the unknown ones, or a class.
    for name in ("specimen", "label"):
        if cells.get(name, "").lower() in ("n/a", "#n/a", "nan"):
            values[name] = None
    return values, causes


def write_rows(path: Path, rows: Sequence[Row]) -> tuple[Row, ...]:
    """Write ``study.csv``, in the layout of the file that is there; return the rows, numbered."""
    old = (
        read_table(path, _COLUMNS, _SYNONYMS)
        if path.exists()
        else Spreadsheet((), {"image": "image"})
    )
    records = [{**{name: getattr(row, name) for name in _COLUMNS}, **row.extra} for row in rows]
    rewrite_table(path, old, records)
    numbered = enumerate(rows, len(old.title) + 2)
    return tuple(row if row.line == line else replace(row, line=line) for line, row in numbered)
