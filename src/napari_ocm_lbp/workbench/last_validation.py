"""What the dock shows of a validation. It is kept in the study's folder, for the next opening."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from napari_ocm_lbp.files.writing import write_text
from napari_ocm_lbp.study.rows import Row

if TYPE_CHECKING:
    from napari_ocm_lbp.validation.results import Evaluation

FILE = ".last-validation.json"
PLOT_WIDTH = 284
"""In the dock's pixels. The pictures have twice as many."""
_PLOT_INCHES = 3.8
_MISTAKES = 50
_NO_SCRIPTS = (
    '<!DOCTYPE html><meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">\n"
)


@dataclass(frozen=True)
class ListedMistake:
    text: str
    row: Row
    box: tuple[int, int, int, int]


@with_config(ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", defer_build=True))
@dataclass(frozen=True)
class LastValidation:
    """Text and pictures, so that the window never waits for a figure or for Matplotlib."""

    digest: str
    """Of the study as it was validated."""
    is_believable: bool
    """Whether the model beat chance, and no confounder could explain that."""
    headline: str
    warnings: tuple[str, ...]
    figures: tuple[str, ...]
    advice: str
    details: tuple[str, ...]
    plots: tuple[bytes, ...]
    """As PNG."""
    mistakes: tuple[ListedMistake, ...]
    page: str
    """``report.html``."""
    version: Literal[1] = 1

    @classmethod
    def of(cls, evaluation: Evaluation, digest: str) -> LastValidation:
        from napari_ocm_lbp.reports.report import report_page  # slow to import

        found = evaluation.conclusion
        mistakes = tuple(
            ListedMistake(
                f"{Path(each.row.image).stem}: {each.label} taken for {each.predicted}",
                each.row,
                each.box,
            )
            for each in evaluation.mistakes(_MISTAKES)
        )
        return cls(
            digest,
            found.outcome == "better than chance",
            *(found.lines[0], found.warnings, found.figures, found.advice),
            tuple(evaluation.details()),
            _plots(evaluation),
            mistakes,
            report_page(evaluation),
        )

    @classmethod
    def read(cls, folder: Path) -> LastValidation | None:
        """None if there is none that can be read: validating again replaces it."""
        try:
            return TypeAdapter(cls).validate_json((folder / FILE).read_bytes())
        except (OSError, ValidationError):
            return None

    def write(self, folder: Path) -> None:
        write_text(folder / FILE, TypeAdapter(LastValidation).dump_json(self).decode())

    def write_page(self, path: Path) -> None:
        """The study may be somebody else's, so the browser is told to run and fetch nothing."""
        write_text(path, _NO_SCRIPTS + self.page)


def _plots(evaluation: Evaluation) -> tuple[bytes, ...]:
    from matplotlib.figure import Figure

    from napari_ocm_lbp.reports.plots import draw_confusion, draw_roc

    drawings = [partial(draw_roc, evaluation=evaluation)]
    if len(evaluation.labels):
        drawings.insert(0, partial(draw_confusion, metrics=evaluation.metrics))
    plots = []
    for draw in drawings:
        figure, png = Figure((_PLOT_INCHES, _PLOT_INCHES), layout="constrained"), BytesIO()
        draw(figure.add_subplot())
        figure.savefig(png, format="png", dpi=2 * PLOT_WIDTH / _PLOT_INCHES)
        plots.append(png.getvalue())
    return tuple(plots)
