"""Work out where each tile of a folder belongs."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.formats.table import is_image_file
from napari_ocm_lbp.files.tile_grid import Grid

CONFIGURATIONS = ("tileconfiguration.registered.txt", "tileconfiguration.txt")

_GAP = r"[\W_]*"
_ROW = rf"(?:row|r|y){_GAP}(?P<row>\d+)"
_COLUMN = rf"(?:column|col|c|x){_GAP}(?P<column>\d+)"
_START = r"(?:(?<![a-z])|(?<=tile))"
_NAMES = (
    re.compile(f"{_START}{_ROW}{_GAP}{_COLUMN}"),
    re.compile(f"{_START}{_COLUMN}{_GAP}{_ROW}"),
    re.compile(rf"tile{_GAP}(?P<row>\d+)[_-](?P<column>\d+)$"),
)


@dataclass(frozen=True)
class Layout:
    """The (y, x) of each file: in pixels, or if there is a ``grid``, as its row and column."""

    places: dict[Path, tuple[float, float]]
    grid: Grid | None = None


def is_tile_folder(path: str | os.PathLike[str]) -> bool:
    """Whether a folder says by itself how its images form one mosaic."""
    folder = Path(path)
    return folder.is_dir() and bool(_configuration(folder) or _by_names(image_files(folder)))


def image_files(folder: Path) -> list[Path]:
    """The images in a folder, with tile 9 before tile 10."""
    return sorted(filter(is_image_file, folder.iterdir()), key=_parts)


def find_layout(path: Path, grid: Grid | None) -> Layout:
    """The layout of a folder, or of one configuration file. A given grid comes first."""
    folder = path if path.is_dir() else path.parent
    if grid is None and (configuration := _configuration(path) if path == folder else path):
        return _read_configuration(configuration)
    files = image_files(folder)
    if not files:
        raise InputError("the folder holds no images")
    named = _by_names(files)
    if named and named.grid and grid:
        if named.grid.rows > grid.rows or named.grid.columns > grid.columns:
            raise InputError(f"the names of its tiles make a grid of {named.grid}, not {grid}")
        return Layout(named.places, grid)
    if grid:
        scanned = zip(files, _scan_order(files, grid), strict=True)
        return Layout({file: grid.place(index) for file, index in scanned}, grid)
    if named is None:
        raise InputError(
            "no TileConfiguration.txt, and no row and column in the names. "
            "If these images are tiles, give their grid, such as '3x4 snake 10%'"
        )
    return named


def _parts(file: Path) -> list[str | int]:
    """A name as text and numbers in turn."""
    parts = re.split(r"(\d+)", file.stem.casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)]


def _configuration(folder: Path) -> Path | None:
    files = {file.name.casefold(): file for file in folder.iterdir()}
    return next((files[name] for name in CONFIGURATIONS if name in files), None)


def _read_configuration(path: Path) -> Layout:
    """Fiji writes a line ``name; series; (x, y)`` for each tile."""
    places, depths = {}, set()
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), start=1):
        if re.match(r"\s*(#|$|\w+\s*=)", line):
            continue
        try:
            name, _, position = line.split(";")
            x, y, *depth = map(float, position.strip().strip("()").split(","))
        except ValueError:
            raise InputError(f"line {number} of {path.name} is not 'name; ; (x, y)'") from None
        file = path.parent / name.strip().replace("\\", "/")
        if file in places:
            raise InputError(f"{path.name} names {file.name} twice")
        places[file] = (y, x)
        depths.add(round(sum(depth)))
    if len(depths) > 1:
        raise InputError(f"{path.name} shifts tiles in depth, which is not supported")
    return Layout(places)


def _by_names(files: list[Path]) -> Layout | None:
    """Names that differ only in row and column, and fill at least half of their grid."""
    groups: defaultdict[str, dict[Path, tuple[int, int]]] = defaultdict(dict)
    for file in files:
        stem = file.stem.casefold()
        if match := next(filter(None, (pattern.search(stem) for pattern in _NAMES)), None):
            rest = f"{stem[: match.start()]}*{stem[match.end() :]}"
            groups[rest][file] = int(match["row"]), int(match["column"])
    if len(groups) != 1:
        return None
    (cells,) = groups.values()
    rows, columns = zip(*cells.values(), strict=True)
    top, left = min(rows), min(columns)
    grid = Grid(max(rows) - top + 1, max(columns) - left + 1)
    is_distinct = len(set(cells.values())) == len(cells) > 1
    if not is_distinct or 2 * len(cells) < max(grid.rows * grid.columns, len(files) + 1):
        return None
    return Layout({file: (row - top, col - left) for file, (row, col) in cells.items()}, grid)


def _scan_order(files: list[Path], grid: Grid) -> list[int]:
    """Each file's turn in the scan. Where some are missing, the numbers in the names tell."""
    count = grid.rows * grid.columns
    mismatch = f"it holds {len(files)} images, but the grid {grid} has {count} tiles"
    if len(files) == count:
        return list(range(count))
    columns = zip(*(_parts(file) for file in files), strict=False)
    varying = [column for column in columns if len(set(column)) > 1]
    numbers = [part for column in varying for part in column if isinstance(part, int)]
    if len(varying) != 1 or len(set(numbers)) != len(files) or max(numbers) - min(numbers) >= count:
        raise InputError(mismatch)
    possible = range(max(0, max(numbers) - count + 1), min(numbers) + 1)
    if grid.first is None and len(possible) > 1:
        raise InputError(f"{mismatch}. Say where their numbers begin, as in '{grid} from 1'")
    first = possible[0] if grid.first is None else grid.first
    if first not in possible:
        raise InputError(f"{mismatch}, and they are numbered {min(numbers)} to {max(numbers)}")
    return [number - first for number in numbers]
