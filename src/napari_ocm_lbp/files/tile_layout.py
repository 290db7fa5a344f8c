"""Work out where each tile of a folder belongs."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.opening import is_image_file
from napari_ocm_lbp.files.seams import do_seams_match
from napari_ocm_lbp.progress import tell

_SIZE = re.compile(r"(\d+)\s*[x\N{MULTIPLICATION SIGN}]\s*(\d+)")
_OVERLAP = re.compile(r"(\d+(?:[.,]\d+)?)\s*%(?:\s*overlap)?")
_FIRST = re.compile(r"from\s*(\d+)")


@dataclass(frozen=True)
class TileGrid:
    """Tiles in the order of their names, from the top left. As text: ``3x4 snake 10%``."""

    rows: int
    columns: int
    snake: bool = False
    """Every second line runs backward."""
    overlap_percent: float = 0.0
    by_columns: bool = False
    first: int | None = None
    """The number in the first tile's name; needed only if missing tiles leave it open."""

    def __post_init__(self) -> None:
        if min(self.rows, self.columns) < 1 or not 0 <= self.overlap_percent < 100:
            raise InputError(f"The grid {self} needs rows, columns and an overlap under 100%.")

    @classmethod
    def parse(cls, text: str) -> "TileGrid":
        """Read what ``str`` writes, in any letter case and order."""
        rest = text.casefold()
        found = []
        for pattern in (_SIZE, _OVERLAP, _FIRST, "snake", r"by\s+columns?"):
            found.append(re.search(pattern, rest))
            rest = re.sub(pattern, " ", rest, count=1)
        size, overlap, first, snake, by_columns = found
        if not size or rest.strip(" ,;"):
            raise InputError(f"{text!r} is not a grid of tiles, such as '3x4' or '3x4 snake 10%'.")
        percent = float(overlap[1].replace(",", ".")) if overlap else 0.0
        number = int(first[1]) if first else None
        return cls(int(size[1]), int(size[2]), bool(snake), percent, bool(by_columns), number)

    def __str__(self) -> str:
        words = [
            f"{self.rows}x{self.columns}",
            "snake" if self.snake else "",
            f"{self.overlap_percent:g}%" if self.overlap_percent else "",
            "by columns" if self.by_columns else "",
            "" if self.first is None else f"from {self.first}",
        ]
        return " ".join(filter(None, words))

    def place(self, index: int) -> tuple[int, int]:
        """The row and column of the tile that was scanned at ``index``, from 0."""
        length = self.rows if self.by_columns else self.columns
        line, along = divmod(index, length)
        if self.snake and line % 2:
            along = length - 1 - along
        return (along, line) if self.by_columns else (line, along)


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
    grid: TileGrid | None = None


@dataclass(frozen=True)
class Mosaic:
    """The files in a folder that form one image, and the ``tiles`` to read it with."""

    files: frozenset[Path]
    grid: str | None


def find_mosaic(folder: Path, tiles: str | None = None) -> Mosaic | None:
    """The tiles in a folder, if the user's grid, a configuration or their pixels say so.

    Names alone are not enough: ``C01_R2`` may well be case 1, region 2.
    """
    files = image_files(folder)
    if not tiles and (configuration := _configuration(folder)):
        try:
            return Mosaic(frozenset(_read_configuration(configuration).places), None)
        except InputError:
            return Mosaic(frozenset(files), None)  # Opening it reports the cause.
    named = _by_names(files)
    if tiles:
        return Mosaic(frozenset(named.places if named else files), tiles) if files else None
    if named and (_are_called_tiles(named) or do_seams_match(named.places)):
        return Mosaic(frozenset(named.places), str(named.grid))
    if named:
        tell(f"{folder}: {_unconfirmed(named)}. Until then, each is an image of its own.")
    return None


def grid_in_names(folder: Path) -> TileGrid | None:
    """The grid that the names in a folder spell out, unless a configuration overrules them."""
    named = None if _configuration(folder) else _by_names(image_files(folder))
    return named.grid if named else None


def _are_called_tiles(named: Layout) -> bool:
    """Whether the names have the word tile beside a row and a column, which is the user's word."""
    name = next(iter(named.places)).stem.casefold()
    return "tile" in name and any(pattern.search(name) for pattern in _NAMES[:2])


def _unconfirmed(named: Layout) -> str:
    return (
        f"names such as {next(iter(named.places)).name} could be a row and a column, but the "
        "edges of these images do not show one picture. If they are its tiles, give their grid, "
        f"'{named.grid}', with any overlap"
    )


def image_files(folder: Path) -> list[Path]:
    """The images in a folder, with tile 9 before tile 10."""
    return sorted(filter(is_image_file, folder.iterdir()), key=_parts)


def find_layout(path: Path, grid: TileGrid | None) -> Layout:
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
    if not _are_called_tiles(named) and do_seams_match(named.places) is False:
        raise InputError(_unconfirmed(named))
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
    """The layout of names that differ only in row and column, and fill half of their grid."""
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
    grid = TileGrid(max(rows) - top + 1, max(columns) - left + 1)
    is_distinct = len(set(cells.values())) == len(cells) > 1
    if not is_distinct or 2 * len(cells) < grid.rows * grid.columns:
        return None
    return Layout({file: (row - top, col - left) for file, (row, col) in cells.items()}, grid)


def _scan_order(files: list[Path], grid: TileGrid) -> list[int]:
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
