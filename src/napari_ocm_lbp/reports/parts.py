"""The parts of a report: tables and plots, each for the page and for a file of its own."""

import base64
import io
import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from napari_ocm_lbp.files.tables import write_table
from napari_ocm_lbp.files.writing import write_text
from napari_ocm_lbp.study.classes import TissueClass
from napari_ocm_lbp.validation.estimates import Estimate

SHARE, AUC, COUNT = ".1%", ".3f", ",d"
_PLOT_INCHES = 4.0


@dataclass(frozen=True)
class Shown:
    """A value as the page shows it."""

    name: str
    text: str
    interval: str = ""


@dataclass(frozen=True)
class Column:
    """``form`` is the format of its numbers on the page; without one it holds text."""

    title: str
    form: str = ""
    key: str = ""
    """Its heading in the CSV file, if that is not the title in lower case."""
    is_private: bool = False
    """It names specimens, so the page leaves it out."""

    def show(self, cell: Any) -> Shown:
        value = cell.value if isinstance(cell, Estimate) else cell
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return Shown(self.title, "\N{EN DASH}" if self.form else "")
        ends = cell.interval if isinstance(cell, Estimate) else None
        interval = " to ".join(format(end, self.form).rstrip("%") for end in ends or ())
        return Shown(self.title, format(value, self.form), interval)


@dataclass(frozen=True)
class ReportTable:
    """One without a title is only written as CSV."""

    name: str
    title: str
    caption: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]
    marked: Collection[int] = ()
    """The rows to highlight."""

    @property
    def has_intervals(self) -> bool:
        return any(
            isinstance(cell, Estimate) and cell.interval for row in self.rows for cell in row
        )

    def write(self, folder: Path) -> None:
        """As CSV, with shares from 0 to 1 and the ends of each interval in columns of their own."""
        header: list[str] = []
        columns: list[tuple[Any, ...]] = []
        for index, column in enumerate(self.columns):
            key = column.key or re.sub(r"\W+", "_", column.title.lower()).strip("_")
            cells = [row[index] for row in self.rows]
            if any(isinstance(cell, Estimate) for cell in cells):
                header += [key, f"{key}_low", f"{key}_high"]
                columns += zip(*map(_with_ends, cells), strict=True)
            else:
                header.append(key)
                columns.append(tuple(cells))
        write_table(folder / f"{self.name}.csv", header, zip(*columns, strict=True))


@dataclass(frozen=True)
class Plot:
    """An SVG picture."""

    name: str
    caption: str
    svg: str
    is_wide: bool

    @classmethod
    def of(
        cls, name: str, caption: str, draw: Callable[[Any], None], height: float | None = None
    ) -> "Plot":
        """Draw on new axes, a third of a page wide or, with a ``height`` in inches, a whole page.

        This uses no pyplot and sets no global style, so any thread may call it.
        """
        from matplotlib.figure import Figure

        size = (2.5 * _PLOT_INCHES, height) if height else (_PLOT_INCHES, _PLOT_INCHES)
        figure = Figure(size, layout="constrained")
        axes = figure.add_subplot()
        axes.spines[["top", "right"]].set_visible(False)
        # The page is white, whatever style napari has given Matplotlib.
        axes.set_facecolor("white")
        axes.spines[:].set_color("black")
        axes.tick_params(colors="black")
        axes.xaxis.label.set_color("black")
        axes.yaxis.label.set_color("black")
        draw(axes)
        text = io.StringIO()
        metadata = {"Date": None, "Creator": None}
        figure.savefig(
            text, format="svg", facecolor="white", metadata=metadata, bbox_inches="tight"
        )
        return cls(name, caption, text.getvalue(), height is not None)

    @property
    def uri(self) -> str:
        return data_uri("image/svg+xml", self.svg.encode())

    def write(self, folder: Path) -> None:
        write_text(folder / f"{self.name}.svg", self.svg)


@dataclass(frozen=True)
class ReportPicture:
    """Images side by side, as data URIs."""

    uris: Sequence[str]
    caption: str
    legend: Sequence[TissueClass] = ()


@dataclass(frozen=True)
class ReportSection:
    title: str
    plots: Sequence[Plot] = ()
    tables: Sequence[ReportTable] = ()
    text: str = ""
    pictures: Sequence[ReportPicture] = ()


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _with_ends(cell: Estimate | float | None) -> tuple[float | None, ...]:
    if isinstance(cell, Estimate):
        return cell.value, *(cell.interval or (None, None))
    return cell, None, None
