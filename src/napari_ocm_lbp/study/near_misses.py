"""Tell a mistyped name from one that is the user's own."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path

from napari_ocm_lbp.files.tables import Spreadsheet, heading_key

_SIMILARITY = 0.8
"""Of difflib. One wrong, missing or swapped letter in a name of five letters reaches it."""
_NO_TYPOS = ("files", "titles", "times", "place", "plate", "plan", "lane", "valve", "rule", "date")
"""Ordinary words that are that close to a name of ours."""


def near_miss(name: str, known: Iterable[str]) -> str | None:
    """The known name that ``name`` most likely stands for, if there is one."""
    spellings = {heading_key(each): each for each in known}
    close = get_close_matches(heading_key(name), spellings, 1, _SIMILARITY)
    return spellings[close[0]] if close and heading_key(name) not in _NO_TYPOS else None


def near_column(
    heading: str, columns: Sequence[str], synonyms: Mapping[str, str], lookalikes: Mapping[str, str]
) -> str | None:
    """The column that a heading is, or may stand for.

    ``lookalikes`` has a pattern, of ``heading_key``, for the columns that go by other names.
    """
    alike = (
        name for name, pattern in lookalikes.items() if re.fullmatch(pattern, heading_key(heading))
    )
    meant = next(alike, None) or near_miss(heading, [*columns, *synonyms])
    return synonyms.get(meant, meant) if meant else None


def check_headings(
    path: Path, table: Spreadsheet, column_meant: Callable[[str], str | None]
) -> list[str]:
    """A fault for each unknown heading that may be meant as a column that the table lacks."""
    present = {column for row in table.records for column in row.known}
    filled = {heading for row in table.records for heading in row.extra}
    faults = []
    for heading in (heading for heading in table.headings if heading in filled):
        meant = column_meant(heading)
        if meant and meant not in present and not heading.lower().startswith("my "):
            faults.append(
                f"{path.name}: the column '{heading}' is not read. If it means {meant}, head it "
                f"'{meant}'. If it is a note of your own, head it 'my {heading}'."
            )
    return faults


def check_doubled_suffix(path: Path) -> list[str]:
    """A fault if a missing file is there with a second suffix, which Windows would hide."""
    if path.exists():
        return []
    doubled = (path.with_name(path.name + suffix) for suffix in (".csv", ".txt", ".xlsx"))
    return [
        f"{file.name} is not read. Save it as {path.name}, without the ending {file.suffix}, "
        "which Windows may hide."
        for file in doubled
        if file.exists()
    ]
