"""Which specimen each row belongs to. One patient must never count as two."""

from collections.abc import Iterator, Sequence

from napari_ocm_lbp.files.annotation import name_key
from napari_ocm_lbp.study.rows import DIAGNOSES, Problem, Row, plane_ranges


class Specimens:
    """The specimens of some rows, each under the first spelling of its name."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows
        self._spellings: dict[str, str] = {}
        self._of_image: dict[str, set[str]] = {}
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

    def conflicts(self) -> Iterator[Problem]:
        """Rows that contradict an earlier row."""
        diagnosed: dict[str, Row] = {}
        pictured: dict[tuple[str, str | None, int], Row] = {}
        choosing: dict[tuple[str, str | None], list[Row]] = {}
        for row in self._rows:
            if row.planes:
                choosing.setdefault((row.image, row.dataset), []).append(row)
        for row in self._rows:
            specimen = self.of(row)
            if row.diagnosis and row.diagnosis not in DIAGNOSES:
                yield Problem(row, f"diagnosis is '{row.diagnosis}', not benign or malignant.")
            elif row.diagnosis:
                first = diagnosed.setdefault(specimen, row)
                if first.diagnosis != row.diagnosis:
                    cause = f"{specimen} is {row.diagnosis} here, but {first.diagnosis}"
                    yield Problem(row, f"specimen {cause} in {first.place}.")
            if self.name(row):
                rivals = list(choosing.get((row.image, row.dataset), ()))
                if row.plane is not None or not row.planes:
                    key = row.image, row.dataset, row.plane or 0
                    rivals.append(pictured.setdefault(key, row))
                rivals = [r for r in rivals if self.of(r) != specimen and _share_a_plane(row, r)]
                for other in rivals[:1]:
                    cause = f"{row.image} is of specimen {specimen} here, but of {self.of(other)}"
                    yield Problem(row, f"{cause} in {other.place}.")

    def gaps(self) -> Iterator[Problem]:
        """Rows without a specimen among rows with one, whose patient they might share."""
        for row in self._rows:
            if self._spellings and self.name(row) is None:
                yield Problem(row, "specimen is empty. Name it in every row, or in none.")

    def rows_by_file(self) -> dict[tuple[str, str | None], dict[str, list[Row]]]:
        """The rows of each image and dataset, by specimen."""
        files: dict[tuple[str, str | None], dict[str, list[Row]]] = {}
        for row in self._rows:
            files.setdefault((row.image, row.dataset), {}).setdefault(self.of(row), []).append(row)
        return files


def _share_a_plane(first: Row, second: Row) -> bool:
    def spans(row: Row) -> list[range]:
        chosen = plane_ranges(row.planes or "") or []
        if chosen and row.plane is None:
            return chosen
        return [*chosen, range(row.plane or 0, (row.plane or 0) + 1)]

    return any(a.start < b.stop and b.start < a.stop for a in spans(first) for b in spans(second))
