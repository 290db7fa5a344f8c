"""Strokes and outlines of ours that ``study.csv`` no longer names.

They come about when a spreadsheet saves an older copy of the table. A hidden index remembers the
row of each of our files, and which files the user let go.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

from pydantic import BaseModel, TypeAdapter, ValidationError

from napari_ocm_lbp.files.pixel_size import PixelSize
from napari_ocm_lbp.files.writing import replacing
from napari_ocm_lbp.study.annotations import is_own_file, named_after
from napari_ocm_lbp.study.file_names import ANNOTATIONS
from napari_ocm_lbp.study.rows import Row, nearest_first
from napari_ocm_lbp.wording import listing

INDEX = f"{ANNOTATIONS}/.index.json"


class _Place(BaseModel):
    """The cells that put an annotation on its image. A specimen's name is not kept here."""

    image: str
    dataset: str | None = None
    channel: str | None = None
    tiles: str | None = None
    plane: int | None = None
    pixel_size_um: PixelSize | None = None
    label: str | None = None
    z_step_um: float | None = None
    reslice: str | None = None


Index: TypeAlias = dict[str, _Place | None]
"""By file. None marks one that was let go on purpose."""
_INDEX_JSON: TypeAdapter[Index] = TypeAdapter(Index)


@dataclass(frozen=True)
class Unlisted:
    """One of our annotation files, and the row that would bring it back, if that can be told."""

    file: str
    row: Row | None


def find_unlisted(folder: Path, rows: Sequence[Row]) -> list[Unlisted]:
    """Our annotation files that no row names, and that were not let go on purpose."""
    present = {f"{ANNOTATIONS}/{path.name}" for path in folder.glob(f"{ANNOTATIONS}/*.ocm-*")}
    files = [f for f in present - _named(rows).keys() if is_own_file(f) and not f.endswith(".csv")]
    index, found = _read_index(folder) if files else {}, []
    for file in sorted(files):
        if file not in index:
            found.append(Unlisted(file, named_after(file, rows)))
        elif place := index[file]:
            found.append(Unlisted(file, Row(**place.model_dump(), annotation=file)))
    return found


def unlisted_notice(folder: Path, unlisted: Sequence[Unlisted]) -> str:
    files = (f"{each.file} (of {each.row.image})" if each.row else each.file for each in unlisted)
    return (
        f"{folder}: study.csv no longer names these strokes or outlines, so they are not used: "
        f"{listing(files)}. An older copy of the table may have been saved over it. Restore them "
        "in the dock, or put each file in the column annotation of its image's row."
    )


def with_restored(rows: Sequence[Row], lost: Row) -> tuple[Row, ...]:
    """``rows`` with a lost annotation back in its row, or in a new one if that has newer work."""
    same_file = [i for i, row in enumerate(rows) if row.file_key == lost.file_key]
    for at in same_file:
        row = rows[at]
        if (row.plane or 0) == (lost.plane or 0) and not is_own_file(row.annotation):
            row = replace(row, annotation=lost.annotation, label=lost.label, plane=lost.plane)
            return (*rows[:at], row, *rows[at + 1 :])
    if not same_file:
        return (*rows, lost)
    near = nearest_first((rows[i] for i in same_file), lost.plane)[0]
    row = replace(lost, specimen=near.specimen, **near.sizes)
    return (*rows[: same_file[-1] + 1], row, *rows[same_file[-1] + 1 :])


def updated_index(
    folder: Path, rows: Sequence[Row], seen: Collection[str], dismissed: Collection[str]
) -> Index:
    """The index for a table that is about to be saved.

    A file that this study has ``seen`` in its rows was let go if its row is gone, or has a new one.
    """
    index, named = _read_index(folder), _named(rows)
    unpainted = {(row.file_key, row.plane) for row in rows if not is_own_file(row.annotation)}
    for file in (file for file in seen if file not in named):
        place = index.get(file)
        if not place or (Row(**place.model_dump()).file_key, place.plane) not in unpainted:
            index[file] = None
    index |= dict.fromkeys(dismissed)
    return index | {file: _Place(**vars(row)) for file, row in named.items()}


def write_index(path: Path, index: Index) -> None:
    with replacing(path) as file:
        file.write(_INDEX_JSON.dump_json(index, exclude_defaults=True))


def _read_index(folder: Path) -> Index:
    """Without an index, as in format 1, the files' names tell their rows."""
    try:
        return _INDEX_JSON.validate_json((folder / INDEX).read_bytes())
    except (OSError, ValidationError):
        return {}


def _named(rows: Sequence[Row]) -> Mapping[str, Row]:
    return {row.annotation: row for row in rows if row.annotation and is_own_file(row.annotation)}
