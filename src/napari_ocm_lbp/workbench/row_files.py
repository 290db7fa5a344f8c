"""Which file a row stands for, what its name says, and where it has gone."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.study import Study


def source_of(row: Row) -> tuple[object, ...]:
    """What tells one plane of one file from another."""
    return *row.file_key, row.plane


def reading_of(row: Row) -> tuple[object, ...]:
    """What decides how a row's file is read, whichever its plane."""
    return *row.file_key, *row.sizes.values()


def place_among(rows: Sequence[Row], new: Row) -> int:
    """Where a new row goes: a plane in order among those of its file, and all else last."""
    if new.plane is None:
        return len(rows)
    own = [at for at, row in enumerate(rows) if row.file_key == new.file_key]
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


def specimen_names(rows: Sequence[Row], pattern: str) -> list[str]:
    """Each row's specimen by a pattern such as ``{specimen}_*``, where ``*`` is any text.

    It is matched with the file's name less its extension; ``{specimen}/*`` takes the folder's.
    """
    if pattern.count("{specimen}") != 1 or pattern.count("*") > 4:
        raise InputError("The pattern needs {specimen} once and at most four *: {specimen}_*")
    parts = {"{specimen}": "([^/]+?)", "*": "[^/]*?"}
    pieces = re.split(r"(\{specimen\}|\*)", pattern.strip().replace("\\", "/"))
    rule = re.compile("".join(parts.get(piece) or re.escape(piece) for piece in pieces), re.I)
    names = []
    for row in rows:
        path = PurePosixPath(*PurePosixPath(row.image).parts[-1 - pattern.count("/") :])
        match = rule.fullmatch(str(path.parent / path.stem)) or rule.fullmatch(str(path))
        if not match:
            raise InputError(f"{path}: does not fit the pattern {pattern}.")
        names.append(match[1])
    return names
