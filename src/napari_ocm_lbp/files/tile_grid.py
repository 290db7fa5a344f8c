"""The order in which a microscope scanned its tiles, as the user states it."""

import re
from dataclasses import dataclass

from napari_ocm_lbp.errors import InputError

_SIZE = re.compile(r"(\d+)\s*[x\N{MULTIPLICATION SIGN}]\s*(\d+)")
_OVERLAP = re.compile(r"(\d+(?:[.,]\d+)?)\s*%(?:\s*overlap)?")
_FIRST = re.compile(r"from\s*(\d+)")


@dataclass(frozen=True)
class Grid:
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
    def parse(cls, text: str) -> "Grid":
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
