"""Which file a row stands for, and where that file has gone."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.study import Study


def source_of(row: Row) -> tuple[object, ...]:
    """What tells one plane of one file from another."""
    return row.image, row.dataset, row.channel, row.tiles, row.plane


def file_of(row: Row) -> tuple[object, ...]:
    """What decides how a row's file is read, whichever its plane."""
    return *source_of(row)[:-1], row.pixel_size_um


def place_among(rows: Sequence[Row], new: Row) -> int:
    """Where a new row goes: a plane in order among those of its file, and all else last."""
    if new.plane is None:
        return len(rows)
    own = [at for at, row in enumerate(rows) if source_of(row)[:-1] == source_of(new)[:-1]]
    later = (at for at in own if (rows[at].plane or 0) > new.plane)
    return next(later, own[-1] + 1 if own else len(rows))


def relocated(study: Study, old: Path, new: Path) -> Study:
    """The study with an image in its new place, and so too the missing ones that moved with it."""
    moves = [(old, new), (old.parent, new.parent)]
    while moves[-1][0].name and moves[-1][0].name == moves[-1][1].name:
        moves.append((moves[-1][0].parent, moves[-1][1].parent))

    def found(was: Path) -> Path:
        for before, after in moves if was == old or not was.exists() else ():
            if was.is_relative_to(before) and (now := after / was.relative_to(before)).exists():
                return now
        return was

    rows = (replace(r, image=study.relative(found(study.path_of(r.image)))) for r in study.rows)
    return replace(study, rows=tuple(rows))
