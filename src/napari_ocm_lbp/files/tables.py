"""CSV tables and workbooks, as spreadsheets save and open them."""

import codecs
import csv
import io
import locale
import math
import re
import shutil
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from tempfile import SpooledTemporaryFile

import charset_normalizer
import numpy as np

from napari_ocm_lbp import limits
from napari_ocm_lbp.errors import InputError, reading_from
from napari_ocm_lbp.files.writing import replacing

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 50
_HEADER_CHARACTERS = 100_000
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_FOOTER = re.compile(r"```|(grand )?totals?:?|sum:?", re.IGNORECASE)
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Any bytes can be read as Windows-1252. These are what other code pages then look like.
_NOT_WESTERN = re.compile(
    r"""
    [ƒ†‡ˆ‰Š‹ŽšžŸ›˜¤¦¨¬¯¸¹ÐÝÞðýþ]          # signs that Western text hardly uses
    | [^\0-\x7f]{3}                        # a word of another script
    | (?<![A-Za-z])[^\0-\x7f]{2}(?![A-Za-z])
    | [£¥³¼¾ìò][a-z] | [a-z][¿¡À-Þ]         # a sign, or a capital, within a word
    """,  # noqa: RUF001
    re.VERBOSE,
)


@dataclass(frozen=True)
class TableRow:
    """A row's cells by column, without stray spaces, and its number in a spreadsheet."""

    line: int
    known: Mapping[str, str]
    extra: Mapping[str, str]
    overflows: bool = False
    """It has more cells than the header, so they may lie under the wrong columns."""


@dataclass(frozen=True)
class Spreadsheet:
    """The rows of a file, with what is needed to save it again as it was laid out."""

    records: tuple[TableRow, ...] = ()
    headings: Mapping[str, str] = field(default_factory=dict)
    """Each column's name, and the user's own spelling of it."""
    title: tuple[Sequence[str], ...] = ()
    separator: str = ","


def read_text(path: Path) -> str:
    """The text of a table or a settings file."""
    return _decode(path, _read_bytes(path))


def _read_bytes(path: Path) -> bytes:
    try:
        limits.check(path.stat().st_size, limits.TABLE_BYTES, f"{path}: bytes")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from error


def _decode(path: Path, data: bytes) -> str:
    readings = charset_normalizer.from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10, enable_fallback=False
    )
    text = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if b"\0" in data and (text is None or "\0" in str(text)):
        raise InputError(f"{path}: is not a text file. Save a table as CSV UTF-8.")
    if text is None or (text.encoding == "cp1252" and not _is_western(data, str(text))):
        raise InputError(f"{path}: its letters cannot be read for sure. Save it as CSV UTF-8.")
    return str(text)


def _is_western(data: bytes, text: str) -> bool:
    """Whether to trust ``text``, which is ``data`` read as Windows-1252.

    Czech or Hungarian words look just like French or Danish ones. But Excel saves in the code page
    of its computer, so on Windows that has to read the same letters.
    """
    own = locale.getencoding()
    if own.startswith("cp125") and data.decode(own, "replace") != text:
        return False
    return not _NOT_WESTERN.search(text)


def read_cells(path: Path) -> list[list[str]]:
    """The rows of a CSV file, or of a workbook's first visible sheet that has any, as text.

    For a table whose columns are not known beforehand.
    """
    data = _read_bytes(path)
    if data.startswith(_WORKBOOK_SIGNATURES):
        return next(filter(None, _sheets(path, data)), [])
    text = _decode(path, data)
    start = text[:_HEADER_CHARACTERS]
    return _csv_rows(path, text, max(_SEPARATORS, key=start.count))


def read_table(
    path: Path, columns: Sequence[str], synonyms: Mapping[str, str] | None = None
) -> Spreadsheet:
    """Read a table whose header has ``columns[0]`` and may have the other ``columns``.

    ``synonyms`` gives other headings for a column; they count where its own is absent. Of a
    workbook, the visible sheet that has most of the columns is read.
    """
    data, separator = _read_bytes(path), ","
    if data.startswith(_WORKBOOK_SIGNATURES):
        sheets = _sheets(path, data)
        best, start = _find_header(path, sheets, columns, synonyms or {})
        rows = sheets[best]
    else:
        text = _decode(path, data)
        readings = [_split(text[:_HEADER_CHARACTERS], each) for each in _SEPARATORS]
        best, start = _find_header(path, readings, columns, synonyms or {})
        separator = _SEPARATORS[best]
        rows = _csv_rows(path, text, separator)
    header = [_unescape(cell) for cell in rows[start]]
    names = _column_names(header, columns, synonyms or {})
    if repeated := [column for column in columns if names.count(column) > 1]:
        raise InputError(f"{path}: the column '{repeated[0]}' is there twice.")
    for index, name in enumerate(names):
        if not name or name in names[:index]:
            names[index] = f"{name} (column {index + 1})".strip()
    records = []
    for line, row in enumerate(rows[start + 1 :], start + 2):
        cells = [_unescape(cell) for cell in row]
        if any(cells) and cells != header and not _is_footer(cells):
            filled = {name: cell for name, cell in zip(names, cells, strict=False) if cell}
            known = {name: filled.pop(name) for name in columns if name in filled}
            records.append(TableRow(line, known, filled, any(cells[len(names) :])))
    used = {name for record in records for name in record.extra}
    headings = {n: h for n, h in zip(names, header, strict=True) if h or n in used}
    title = tuple([_unescape(cell) for cell in row] for row in rows[:start])
    return Spreadsheet(tuple(records), headings, title, separator)


def _sheets(path: Path, data: bytes) -> list[list[list[str]]]:
    """The cells of each visible sheet of an Excel or OpenDocument workbook."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    sheets, is_excel = [], b"opendocument" not in data[:100]
    with reading_from(path), CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
        for about in workbook.sheets_metadata:
            if (about.typ, about.visible) != (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible):
                continue
            sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=is_excel)
            limits.check(math.prod(sheet.end or ()), limits.TABLE_BYTES, "cells")
            rows = [list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
            # A cell that is merged down, such as one patient's beside three scans, is in each row.
            for (top, left), (bottom, _) in sheet.merged_cell_ranges if is_excel else ():
                for row in rows[top + 1 : bottom + 1]:
                    if left < len(row):
                        row[left] = rows[top][left]
            sheets.append(rows)
    return sheets


def _cell_text(value: object) -> str:
    """A workbook holds patient 7 as 7.0, and Excel shows 15 digits."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _csv_rows(path: Path, text: str, separator: str) -> list[list[str]]:
    try:
        rows = list(_split(text, separator))
    except csv.Error as error:
        raise InputError(f"{path}: is not a CSV table ({error}).") from error
    if any("\n" in cell or "\r" in cell for row in rows for cell in row):
        _check_quotes(path, text, separator)
    return rows


def _is_footer(cells: Sequence[str]) -> bool:
    """The end of a code block that the table was pasted from, or a row of totals."""
    first, *rest = filter(None, cells)
    return bool(_FOOTER.fullmatch(first)) and None not in map(parse_number, rest)


def _split(text: str, separator: str, strict: bool = False) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _check_quotes(path: Path, text: str, separator: str) -> None:
    """Tell a cell of several lines from a stray quotation mark that swallows the next rows."""
    line = 1
    try:
        for _ in _split(text, separator, strict=True):
            line += 1
    except csv.Error as error:
        raise InputError(f"{path}, row {line}: a quotation mark is never closed.") from error


def _find_header(
    path: Path,
    readings: Sequence[Iterable[list[str]]],
    columns: Sequence[str],
    synonyms: Mapping[str, str],
) -> tuple[int, int]:
    """Which of several readings of a file, and which row of it, gives the most known columns."""
    known_columns = {}
    for reading, rows in enumerate(readings):
        for index, row in enumerate(islice(rows, _TITLE_ROWS)):
            names = _column_names(row, columns, synonyms)
            if columns[0] in names:
                known_columns[reading, index] = len(set(names) & set(columns))
    if not known_columns:
        raise InputError(f"{path}: has no column named '{columns[0]}'.")
    return max(known_columns, key=known_columns.__getitem__)


def _column_names(
    header: Sequence[str], columns: Collection[str], synonyms: Mapping[str, str]
) -> list[str]:
    own = {heading_key(column): column for column in columns}
    names = [own.get(heading_key(heading), heading) for heading in header]
    keys = [heading_key(heading) for heading in header]
    for synonym, column in synonyms.items():
        if column not in names and (key := heading_key(synonym)) in keys:
            names[keys.index(key)] = column
    return names


@lru_cache(maxsize=4096)
def heading_key(heading: str) -> str:
    """A heading or a key without its letter case, spaces and punctuation."""
    plain = unicodedata.normalize("NFKC", heading).casefold()
    return re.sub(r"[\W_]", "", plain.replace("\N{GREEK SMALL LETTER MU}", "u"))


def means_empty(text: str) -> bool:
    """Whether a cell says that there is no value."""
    return text.lower() in ("", "na", "n/a", "#n/a", "nan", "none", "-")


def parse_number(text: str) -> float | None:
    """A cell's number, with a decimal point or comma, or as a percentage; None if it is none."""
    digits = text.removesuffix("%").strip()
    if not _NUMBER.fullmatch(digits):
        return None
    return float(digits.replace(",", ".")) / (100 if text.endswith("%") else 1)


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NUMBER.fullmatch(text)


@lru_cache(maxsize=4096)
def _escape(text: str) -> str:
    return f"'{text}" if _is_formula(text) else text


def _unescape(cell: str) -> str:
    text = cell.strip()
    return text[1:] if text.startswith("'") and _is_formula(text[1:]) else text


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a CSV file row by row. None and NaN are empty cells.

    Text that a spreadsheet would run as a formula gets an apostrophe, which ``read_table`` drops.
    """
    _write_rows(path, chain([header], rows), ",")


def rewrite_table(path: Path, old: Spreadsheet, records: Sequence[Mapping[str, object]]) -> None:
    """Write ``records`` with the title, headings, column order and separator of ``old``."""

    def spelled(cell: object) -> object:
        comma = old.separator == ";" and isinstance(cell, float)
        return str(cell).replace(".", ",") if comma else cell

    filled = (name for record in records for name, cell in record.items() if cell not in (None, ""))
    names = list(dict.fromkeys(chain(old.headings, filled)))
    header = [old.headings.get(name, name) for name in names]
    rows = ([spelled(record.get(name)) for name in names] for record in records)
    _write_rows(path, chain(old.title, [header], rows), old.separator)


def row_bytes(cells: Sequence[object]) -> bytes:
    """Cells as ``write_table`` writes them, without the line's end."""
    return _encoded([cells], ",").removesuffix(b"\r\n")


def write_lines(path: Path, header: Sequence[str], lines: Iterable[bytes]) -> None:
    """Write a table too long for ``write_table``, whose text cells come from ``row_bytes``."""
    _write_bytes(path, chain([_encoded([header], ",")], lines))


def _write_rows(path: Path, rows: Iterable[Iterable[object]], separator: str) -> None:
    rows = iter(rows)
    _write_bytes(path, iter(lambda: _encoded(islice(rows, 500), separator), b""))


def _encoded(rows: Iterable[Iterable[object]], separator: str) -> bytes:
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator).writerows(map(_as_cell, row) for row in rows)
    return buffer.getvalue().encode(errors="replace")


_FLOATS = float, np.floating


def _as_cell(value: object) -> object:
    if isinstance(value, str):
        return _escape(value)
    return None if isinstance(value, _FLOATS) and math.isnan(value) else value


def _write_bytes(path: Path, chunks: Iterable[bytes]) -> None:
    is_ascii = True
    with replacing(path) as file, SpooledTemporaryFile(16_000_000, dir=str(path.parent)) as body:
        for chunk in chunks:
            is_ascii &= chunk.isascii()
            body.write(chunk)
        # Excel needs the mark to read UTF-8; plain tables are spared it, as it trips up scripts.
        file.write(b"" if is_ascii else codecs.BOM_UTF8)
        body.seek(0)
        shutil.copyfileobj(body, file)
