"""Which planes of a stack or video a specimen's verdict covers.

A row's ``plane`` says where its samples are. The verdict covers the whole file, unless the column
``planes`` chooses some, or the file's planes belong to several specimens.
"""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.study.rows import Row, plane_ranges, planes_text

RowsBySpecimen: TypeAlias = Mapping[str, Sequence[Row]]
"""The rows of one file."""


def verdict_planes(specimen: str, rows: RowsBySpecimen, count: int) -> list[int]:
    """The planes that the verdict of ``specimen`` covers, in a file of ``count`` planes."""
    own, everything = rows[specimen], set(range(count))
    named = _named(own, count)
    if any(row.planes for row in own):
        return sorted(named)
    others = [row for name, theirs in rows.items() if name != specimen for row in theirs]
    if not others:
        return sorted(everything)
    unclaimed = everything - named - _named(others, count)
    if any(row.plane is None for row in own):
        return sorted(named | unclaimed)
    if unclaimed and not any(row.plane is None and not row.planes for row in others):
        raise InputError(
            f"{own[0].place}: {own[0].image} holds several specimens, and no row says whose its "
            f"planes {planes_text(unclaimed)} are. Give all those of {specimen} in the column "
            "planes, such as '0 to 4'."
        )
    return sorted(named)


def _named(rows: Sequence[Row], count: int) -> set[int]:
    """The planes that some rows choose or lie on. A plane with samples always counts."""
    named: set[int] = set()
    has_choice = any(row.planes for row in rows)
    for row in rows:
        for span in plane_ranges(row.planes or "") or ():
            if span.stop > count:
                raise InputError(
                    f"{row.place}: planes is '{row.planes}', but the last plane of {row.image} is "
                    f"{count - 1}. Planes count from 0."
                )
            named.update(span)
        if row.plane is not None and (row.has_samples or not has_choice):
            named.add(row.plane)
    return named
