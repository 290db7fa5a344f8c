"""Which specimen each row and each plane belongs to. One patient must never count as two.

A row's ``plane`` says where its samples are. A specimen's verdict covers the whole file, unless the
column ``planes`` chooses some, or the file's planes belong to several specimens.
"""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import name_key
from napari_ocm_lbp.properties import cached_property
from napari_ocm_lbp.study.rows import DIAGNOSES, Problem, Row, plane_ranges, planes_text

_File: TypeAlias = tuple[str, str | None]
"""An image and its dataset."""


class Specimens:
    """The specimens of some rows, each under the first spelling of its name."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows
        self._spellings: dict[str, str] = {}
        self._of_image: dict[str, set[str]] = {}
        self._unclaimed: dict[tuple[_File, int], tuple[set[int], bool]] = {}
        for row in rows:
            if row.specimen and (key := name_key(row.specimen)):
                name = self._spellings.setdefault(key, " ".join(row.specimen.split()))
                self._of_image.setdefault(row.image, set()).add(name)

    def name(self, row: Row) -> str | None:
        """The row's own specimen, or the only one that other rows give its image."""
        if row.specimen and (key := name_key(row.specimen)):
            return self._spellings.get(key, row.specimen)
        names = self._of_image.get(row.image, set())
        return next(iter(names)) if len(names) == 1 else None

    def of(self, row: Row) -> str:
        """The row's specimen; without a name, its image is its own."""
        return self.name(row) or row.image

    @cached_property
    def rows_by_file(self) -> dict[_File, dict[str, list[Row]]]:
        """The rows of each file, by specimen."""
        files: dict[_File, dict[str, list[Row]]] = {}
        for row in self._rows:
            files.setdefault((row.image, row.dataset), {}).setdefault(self.of(row), []).append(row)
        return files

    def verdict_planes(self, row: Row, count: int) -> list[int]:
        """Which of the ``count`` planes of the row's file its specimen's verdict covers."""
        file, specimen = (row.image, row.dataset), self.of(row)
        own = self.rows_by_file[file][specimen]
        named = _named_planes(own, count)
        if any(each.planes for each in own):
            return sorted(named)
        if len(self.rows_by_file[file]) == 1:
            return list(range(count))
        unclaimed, are_taken = self._unclaimed_planes(file, count)
        if _takes_the_rest(own):
            return sorted(named | unclaimed)
        if unclaimed and not are_taken:
            raise InputError(
                f"{row.image} holds several specimens, and no row says whose its planes "
                f"{planes_text(unclaimed)} are. Give all those of {specimen} in the column planes "
                "of study.csv, such as '0 to 4'."
            )
        return sorted(named)

    def _unclaimed_planes(self, file: _File, count: int) -> tuple[set[int], bool]:
        """The planes that no row names, and whether some specimen takes them."""
        if (file, count) not in self._unclaimed:
            specimens = self.rows_by_file[file].values()
            left = set(range(count)).difference(*(_named_planes(rows, count) for rows in specimens))
            self._unclaimed[file, count] = left, any(map(_takes_the_rest, specimens))
        return self._unclaimed[file, count]

    def labels_diagnosed_benign(self) -> set[str]:
        """The labels that are found in benign specimens only."""
        diagnosed = {self.of(row) for row in self._rows if row.diagnosis == "benign"}
        benign, others = set[str](), set[str]()
        for row in self._rows:
            if row.label:
                (benign if self.of(row) in diagnosed else others).add(row.label)
        return benign - others

    def conflicts(self) -> Iterator[Problem]:
        """Rows that contradict another row."""
        diagnosed: dict[str, Row] = {}
        for row in self._rows:
            if row.diagnosis and row.diagnosis not in DIAGNOSES:
                yield Problem(row, f"diagnosis is '{row.diagnosis}', not benign or malignant.")
            elif row.diagnosis:
                first = diagnosed.setdefault(self.of(row), row)
                if first.diagnosis != row.diagnosis:
                    cause = f"{self.of(row)} is {row.diagnosis} here, but {first.diagnosis}"
                    yield Problem(row, f"specimen {cause} in {first.place}.")
        for by_specimen in self.rows_by_file.values():
            if len(by_specimen) > 1:
                rows = (row for own in by_specimen.values() for row in own)
                yield from self._planes_of_two_specimens(list(filter(self.name, rows)))

    def _planes_of_two_specimens(self, rows: Sequence[Row]) -> Iterator[Problem]:
        """Sweep over the planes of one file, with the row that reaches farthest so far."""
        spans = [(span, row) for row in rows for span in _spans(row)]
        reach, farthest = 0, None
        for span, row in sorted(spans, key=lambda pair: pair[0].start):
            if farthest and span.start < reach and self.of(farthest) != self.of(row):
                cause = (
                    f"{row.image} is of specimen {self.of(row)} here, but of {self.of(farthest)}"
                )
                yield Problem(row, f"{cause} in {farthest.place}.")
            if span.stop > reach:
                reach, farthest = span.stop, row

    def gaps(self) -> Iterator[Problem]:
        """Rows without a specimen among rows with one, whose patient they might share."""
        for row in self._rows:
            if self._spellings and self.name(row) is None:
                yield Problem(row, "specimen is empty. Name it in every row, or in none.")


def _spans(row: Row) -> list[range]:
    """The planes that a row claims for its specimen. One that names none claims the first."""
    chosen = plane_ranges(row.planes or "") or []
    if chosen and (row.plane is None or any(row.plane in span for span in chosen)):
        return chosen
    return [*chosen, range(row.plane or 0, (row.plane or 0) + 1)]


def _takes_the_rest(rows: Sequence[Row]) -> bool:
    return any(row.plane is None for row in rows) and not any(row.planes for row in rows)


def _named_planes(rows: Sequence[Row], count: int) -> set[int]:
    """The planes that one specimen's rows choose or lie on. A plane with samples always counts."""
    named: set[int] = set()
    has_choice = any(row.planes for row in rows)
    for row in rows:
        for span in plane_ranges(row.planes or "") or ():
            if span.stop > count:
                raise InputError(
                    f"planes is '{row.planes}' in study.csv, but the last plane of {row.image} is "
                    f"{count - 1}. Planes count from 0."
                )
            named.update(span)
        if row.plane is not None and (row.has_samples or not has_choice):
            named.add(row.plane)
    return named
