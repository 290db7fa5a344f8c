"""Take specimens, diagnoses and other columns from a lab's own CSV or Excel sheet.

A lab heads its columns as it likes, so the column of file names is found by what it holds.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import name_key
from napari_ocm_lbp.files.opening import SUFFIXES
from napari_ocm_lbp.files.tables import means_empty, read_cells
from napari_ocm_lbp.study.roles import role_by_name
from napari_ocm_lbp.study.rows import DIAGNOSES, Row, column_meant, parse_cells
from napari_ocm_lbp.study.study import Study

COLUMNS = ("specimen", "diagnosis", "label", "pixel_size_um", "z_step_um", "confidence")
"""The columns of a study that a sheet can fill."""
NOTE = "note"
"""The use of a column that is kept under its own heading."""

_ENDINGS = re.compile(f"({'|'.join(map(re.escape, (*SUFFIXES, '.ome')))})+$")


@dataclass(frozen=True)
class Line:
    """A row of the sheet: its number, its cells by heading, and the images that it is about."""

    number: int
    cells: Mapping[str, str]
    images: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class SheetPlan:
    path: Path
    key: str
    """The heading of the column that names the images, or else their specimens."""
    lines: tuple[Line, ...]
    uses: Mapping[str, str]
    """The likely use of each other column, by heading: one of ``COLUMNS``, or ``NOTE``."""
    left_out: tuple[str, ...]
    """Why each of the other rows is not taken."""
    missing: tuple[str, ...]
    """The images that the sheet does not name."""

    def values(self, heading: str) -> list[str]:
        """The distinct texts of a column, each in its first spelling."""
        texts = (line.cells.get(heading, "") for line in reversed(self.lines))
        return sorted({name_key(text): text for text in texts if not means_empty(text)}.values())


def suggested_diagnosis(text: str) -> str | None:
    """Only for plain words, such as "Benign" or "invasive ductal carcinoma"."""
    return {"tumor": "malignant", "benign": "benign"}.get(role_by_name(text) or "")


def plan_sheet(study: Study, path: Path) -> SheetPlan:
    """Match the sheet's rows with images by file name or, failing that, by specimen."""
    table = read_cells(path)
    for find in (_by_file_name(study), _by_specimen(study)):
        if (column := _key_column(table, find)) is not None:
            break
    else:
        example = Path(study.rows[0].image).name if study.rows else "scan.tif"
        raise InputError(f"{path}: no column holds the names of the images, such as {example}.")
    start = _header_row(path, table, column, find)
    headings = _headings(table[start])
    lines, left_out = [], []
    for number, cells in enumerate(table[start + 1 :], start + 2):
        name = cells[column] if column < len(cells) else ""
        if images := find(name):
            if any(cells[len(table[start]) :]):
                raise InputError(
                    f"{path.name}, row {number}: has more cells than the header. "
                    "Put quotes around a cell with a comma."
                )
            lines.append(Line(number, dict(zip(headings, cells, strict=False)), images))
        elif name and cells != table[start]:
            left_out.append(f"Row {number}: '{name}' does not name one image of the study.")
    named = {image for line in lines for image in line.images}
    missing = tuple(dict.fromkeys(row.image for row in study.rows if row.image not in named))
    plan = SheetPlan(path, headings[column], tuple(lines), {}, tuple(left_out), missing)
    filled = [heading for heading in headings if heading != plan.key and plan.values(heading)]
    if not filled:
        raise InputError(f"{path}: has nothing beside the column '{plan.key}'.")
    return replace(plan, uses=_likely_uses(plan, filled))


def import_sheet(
    study: Study,
    plan: SheetPlan,
    uses: Mapping[str, str | None] | None = None,
    diagnoses: Mapping[str, str | None] | None = None,
) -> Study:
    """Fill the rows from the sheet, and save the study. An empty cell changes nothing.

    Parameters
    ----------
    uses
        By heading, where the plan's guess is not wanted: one of ``COLUMNS``, ``NOTE``, or None to
        pass the column by.
    diagnoses
        What the sheet's own words mean: ``benign``, ``malignant``, or None for no diagnosis.
    """
    targets = _targets(plan, uses or {})
    meanings = {name_key(text): meaning for text, meaning in (diagnoses or {}).items()}
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    for line in plan.lines:
        place = f"{plan.path.name}, row {line.number}"
        for column, value in _values(place, line, targets, meanings).items():
            for image in line.images:
                earlier = found[image].setdefault(column, value)
                if name_key(str(earlier)) != name_key(str(value)):
                    raise InputError(
                        f"{place}: gives {Path(image).name} the {column} '{value}', "
                        f"but an earlier row gives it '{earlier}'."
                    )

    def filled(row: Row) -> Row:
        values = found.get(row.image, {})
        notes = {column: text for column, text in values.items() if column not in COLUMNS}
        own = {column: value for column, value in values.items() if column in COLUMNS}
        return replace(row, extra={**row.extra, **notes}, **own)

    return replace(study, rows=tuple(map(filled, study.rows))).save()


_Finder = Callable[[str], tuple[str, ...]]
"""Gives the images that a cell names."""


def _by_file_name(study: Study) -> _Finder:
    """A cell names an image if it fits that one best: by its name, its folders and its ending."""
    names: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for row in study.rows:
        *folders, name = _parts(study.path_of(row.image).absolute().as_posix())
        for start in range(len(folders) + 1):
            names[(*folders[start:], _stem(name))][row.image] = name

    @cache
    def find(cell: str) -> tuple[str, ...]:
        *folders, name = _parts(cell)
        keys = ((*folders[start:], _stem(name)) for start in range(len(folders) + 1))
        fitting = next((names[key] for key in keys if key in names), {})
        best = [image for image, own in fitting.items() if own == name] or [*fitting]
        return tuple(best) if len(best) == 1 else ()

    return find


def _by_specimen(study: Study) -> _Finder:
    images: dict[str, dict[str, None]] = defaultdict(dict)
    for row in study.rows:
        if row.specimen:
            images[name_key(row.specimen)][row.image] = None
    return lambda cell: tuple(images.get(name_key(cell), ()))


def _parts(path: str) -> list[str]:
    return [name_key(part) for part in re.split(r"[/\\]", path.strip('"'))]


def _stem(name: str) -> str:
    """Without its endings, and without the zeros that a spreadsheet drops from a number."""
    stem = _ENDINGS.sub("", name)
    return (stem.lstrip("0") or "0") if stem.isdecimal() else stem


def _key_column(table: Sequence[Sequence[str]], find: _Finder) -> int | None:
    """The column that names the most images. Numbered images may fit several equally."""
    images: dict[int, set[str]] = defaultdict(set)
    headed: set[int] = set()
    for cells in table:
        for column, cell in enumerate(cells):
            if found := find(cell):
                images[column].update(found)
            elif column not in images and column_meant(cell) == "image":
                headed.add(column)
    ranks = {column: (column in headed, len(found)) for column, found in images.items()}
    best = [column for column, rank in ranks.items() if rank == max(ranks.values())]
    named = [{find(cells[c]) for c in best if c < len(cells)} - {()} for cells in table]
    if any(len(each) > 1 for each in named):
        raise InputError("Several columns could name the images. Head the right one 'image'.")
    return best[0] if best else None


def _header_row(path: Path, table: Sequence[Sequence[str]], column: int, find: _Finder) -> int:
    """The first of the fullest rows above the first image. Those above it are a title."""
    first = next(at for at, cells in enumerate(table) if any(map(find, cells[column:][:1])))
    above = [at for at in range(first) if any(table[at][column:][:1])]
    if not above:
        raise InputError(f"{path}: needs a row of headings above row {first + 1}.")
    return max(
        above, key=lambda at: (any(map(column_meant, table[at])), sum(map(bool, table[at])), -at)
    )


def _headings(cells: Sequence[str]) -> list[str]:
    headings: list[str] = []
    for at, cell in enumerate(cells):
        heading = " ".join(cell.split())
        is_clear = heading and heading not in headings
        headings.append(heading if is_clear else f"{heading} (column {at + 1})".strip())
    return headings


def _likely_uses(plan: SheetPlan, headings: Sequence[str]) -> dict[str, str]:
    """Where two headings fit a column of ours, the coarser one is taken for the specimen.

    With "Patient" and "Specimen", it is the patient that validation must hold out.
    """
    uses = dict.fromkeys(headings, NOTE)
    for column in COLUMNS:
        fitting = [h for h in headings if uses[h] == NOTE and column_meant(h) == column]
        if column == "diagnosis" and not fitting:
            fitting = [h for h in headings if _holds_diagnoses(h, plan.values(h))]
        if fitting:
            uses[min(fitting, key=lambda heading: len(plan.values(heading)))] = column
    return uses


def _holds_diagnoses(heading: str, values: Sequence[str]) -> bool:
    if re.search("diagnos|patholog(?!ist)|histolog", heading, re.IGNORECASE):
        return any(map(suggested_diagnosis, values))
    return all(name_key(value) in DIAGNOSES for value in values)


def _targets(plan: SheetPlan, uses: Mapping[str, str | None]) -> dict[str, str]:
    """The column of ``study.csv`` that each heading goes to."""
    for heading, use in uses.items():
        if heading not in plan.uses:
            raise InputError(f"{plan.path}: has no column '{heading}' to take.")
        if use not in (*COLUMNS, NOTE, None):
            raise InputError(f"'{use}' must be one of {', '.join(COLUMNS)} and {NOTE}.")
    guessed = {h: NOTE if use in uses.values() else use for h, use in plan.uses.items()}
    targets = {heading: use for heading, use in {**guessed, **uses}.items() if use}
    for column in COLUMNS:
        if len(same := [heading for heading, use in targets.items() if use == column]) > 1:
            raise InputError(f"Only one of '{same[0]}' and '{same[1]}' can be the {column}.")
    # Under a heading like ours, a note would be misread or refused when the study is next opened.
    return {
        heading: use if use != NOTE else f"my {heading}" if column_meant(heading) else heading
        for heading, use in targets.items()
    }


def _values(
    place: str, line: Line, targets: Mapping[str, str], meanings: Mapping[str, str | None]
) -> dict[str, Any]:
    texts = {column: line.cells.get(heading, "") for heading, column in targets.items()}
    texts = {column: text for column, text in texts.items() if text}
    if not means_empty(text := texts.get("diagnosis", "")):
        meaning = meanings.get(name_key(text), suggested_diagnosis(text) or text)
        texts["diagnosis"] = meaning or ""
    own = {c: text for c, text in texts.items() if c in COLUMNS and not means_empty(text)}
    values, faults = parse_cells({"image": line.images[0], **own})
    if faults:
        raise InputError(f"{place}: {faults[0]}")
    notes = {column: text for column, text in texts.items() if column not in COLUMNS}
    return {column: values[column] for column in own} | notes
