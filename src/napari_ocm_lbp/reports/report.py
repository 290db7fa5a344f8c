"""Write a validation or a comparison to a folder."""

import os
from collections.abc import Sequence
from pathlib import Path

from napari_ocm_lbp.files.owned_folder import REPORT_LEDGER, publishing
from napari_ocm_lbp.files.writing import write_text
from napari_ocm_lbp.reports.comparison_sections import comparison_sections
from napari_ocm_lbp.reports.methods_text import methods_text
from napari_ocm_lbp.reports.metrics_file import write_metrics
from napari_ocm_lbp.reports.pages import render
from napari_ocm_lbp.reports.parts import ReportSection
from napari_ocm_lbp.reports.sections import cards, evaluation_sections
from napari_ocm_lbp.reports.source_tables import write_key, write_source_tables
from napari_ocm_lbp.validation.comparison import Comparison
from napari_ocm_lbp.validation.results import Evaluation


def write_report(result: Evaluation | Comparison, folder: str | os.PathLike[str]) -> Path:
    """Write ``report.html``, and beside it its tables as CSV and its plots as SVG.

    Parameters
    ----------
    result : Evaluation or Comparison
        From `evaluate` or `compare`.
    folder : path
        It also gets ``metrics.json`` and, for an evaluation, ``predictions.csv``.
        An earlier report in it is replaced as a whole; nothing else there is.

    Returns
    -------
    Path
        Of ``report.html``, which needs no other file, and names no specimen or file.
    """
    folder = Path(folder).expanduser()
    with publishing(folder, ledger=REPORT_LEDGER) as draft:
        _write_files(result, draft)
    return folder / "report.html"


def report_page(evaluation: Evaluation) -> str:
    """``report.html`` alone, without links to the tables."""
    return _page(evaluation, list(evaluation_sections(evaluation)), has_files=False)


def _write_files(result: Evaluation | Comparison, folder: Path) -> None:
    if isinstance(result, Comparison):
        sections = comparison_sections(result)
        write_key(folder, result.reference)
    else:
        sections = list(evaluation_sections(result))
        write_key(folder, result)
        write_source_tables(folder, result)
    for section in sections:
        for plot in section.plots:
            plot.write(folder)
        for table in section.tables:
            table.write(folder)
    write_metrics(folder / "metrics.json", result)
    write_text(folder / "report.html", _page(result, sections, has_files=True))


def _page(
    result: Evaluation | Comparison, sections: Sequence[ReportSection], has_files: bool
) -> str:
    if isinstance(result, Comparison):
        evaluation, title = result.reference, result.title or "Comparison of methods"
    else:
        evaluation = result
        title = "Test of a saved model" if result.split == "external" else "Validation"
    return render(
        "report.html",
        title=title,
        subtitle=f"{evaluation.extent}; {evaluation.design}.",
        conclusion=evaluation.conclusion if result is evaluation else None,
        cards=cards(evaluation) if result is evaluation else {},
        notes=[each.numbered(evaluation.specimen_numbers) for each in result.caveats],
        sections=sections,
        methods=methods_text(result),
        has_files=has_files,
    )
