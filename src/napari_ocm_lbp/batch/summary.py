"""The outcome of a batch: ``summary.csv`` and the overview page."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from napari_ocm_lbp.batch.exports import PICTURE
from napari_ocm_lbp.batch.jobs import Job
from napari_ocm_lbp.batch.measurement_tables import rounded
from napari_ocm_lbp.batch.records import Findings
from napari_ocm_lbp.files.owned_folder import publishing
from napari_ocm_lbp.files.tables import write_table
from napari_ocm_lbp.files.writing import write_text
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.mapping.verdict import Evidence, Verdict, specimen_evidence
from napari_ocm_lbp.reports.measurement_text import VERDICT_COLORS, amount_text
from napari_ocm_lbp.reports.software import versions
from napari_ocm_lbp.study.exported_paths import ExportedPaths

TABLE, PAGE = "summary.csv", "overview.html"


@dataclass(frozen=True)
class Outcome:
    """A job's findings, or the error that it ended in."""

    job: Job
    findings: Findings | None = None
    error: str | None = None
    reused: bool = False


@dataclass(frozen=True)
class SummaryRow:
    """One image, plane or video."""

    image: str
    plane: int | None
    study: Path | None
    specimen: str
    diagnosis: str | None
    specimen_verdict: Verdict | None
    specimen_score: float | None
    findings: Findings | None
    folder: Path | None
    error: str | None
    reused: bool
    """An earlier run had made it."""

    @property
    def status(self) -> str:
        return "ok" if self.findings else "error"

    @property
    def verdict(self) -> Verdict | None:
        return self.findings.verdict if self.findings else None

    @property
    def score(self) -> float | None:
        return self.findings.score if self.findings else None


@dataclass(frozen=True)
class Summary:
    """What a batch came to. ``rows`` run from the highest score down; errors come last."""

    rows: tuple[SummaryRow, ...]
    table: Path
    page: Path

    @property
    def failed(self) -> tuple[SummaryRow, ...]:
        return tuple(row for row in self.rows if row.error)

    @property
    def counts(self) -> dict[str, int]:
        """How many rows have each verdict, or else are ``mapped`` or ``failed``."""
        found = Counter("failed" if row.error else row.verdict or "mapped" for row in self.rows)
        return {name: found[name] for name in (*VERDICT_COLORS, "mapped", "failed") if found[name]}


def write_summary(
    out: Path, outcomes: Sequence[Outcome], model: Model, model_hash: str, exported: ExportedPaths
) -> Summary:
    """``model`` has the run's windows and threshold; ``model_hash`` is that of the model given."""
    from napari_ocm_lbp.reports.pages import render

    whole = Summary(_rows(out, outcomes, model), out / TABLE, out / PAGE)
    summary = replace(whole, rows=tuple(_for_export(row, exported) for row in whole.rows))
    shared = {
        "threshold": model.threshold if model.has_verdict else None,
        "block": model.block,
        "stride": model.stride,
        "model_hash": model_hash,
        "version": versions()["napari-ocm-lbp"],
    }
    table = [_cells(row, model) | shared for row in summary.rows]
    if any(row.findings and row.findings.volumes for row in summary.rows):
        for cells, row in zip(table, summary.rows, strict=True):
            cells |= _volume_cells(row, model.classes)
    by_specimen = defaultdict(list)
    for row in summary.rows:
        by_specimen[row.study, row.specimen].append(row)
    notes = Counter(note for row in summary.rows if row.findings for note in row.findings.notes)
    mapped = len(summary.rows) - len(summary.failed)
    page = render(
        "overview.html",
        title="Overview of the predictions",
        summary=summary,
        specimens=sorted(by_specimen.values(), key=lambda rows: -(rows[0].specimen_score or 0)),
        shared_notes=[note for note, count in notes.items() if count == mapped > 1],
        model=model,
        model_hash=model_hash,
        versions=versions(),
        picture=PICTURE,
        verdict_colors=VERDICT_COLORS,
        amount_text=amount_text,
    )
    with publishing(out) as draft:
        write_table(draft / TABLE, list(table[0]), (cells.values() for cells in table))
        write_text(draft / PAGE, page.encode(errors="replace").decode())
    return whole


def _for_export(row: SummaryRow, exported: ExportedPaths) -> SummaryRow:
    return replace(
        row,
        image=exported(row.image),
        study=row.study and Path(exported(str(row.study))),
        specimen=exported(row.specimen),
        error=row.error and exported(row.error),
    )


def _rows(out: Path, outcomes: Sequence[Outcome], model: Model) -> tuple[SummaryRow, ...]:
    images: defaultdict[tuple[Path | None, str], list[Evidence]] = defaultdict(list)
    for outcome in outcomes:
        images[_specimen(outcome.job)].append(_evidence(outcome))
    specimens = {key: specimen_evidence(each) for key, each in images.items()}
    mapped = {_specimen(outcome.job) for outcome in outcomes if outcome.findings}
    rows = []
    for outcome in sorted(outcomes, key=_rank):
        job = outcome.job
        study, specimen = key = _specimen(job)
        evidence = specimens[key] if model.has_verdict and key in mapped else None
        rows.append(
            SummaryRow(
                job.name,
                job.choices.plane,
                study,
                specimen,
                job.study.diagnoses.get(specimen) if job.study else None,
                evidence.verdict(model.threshold_log_odds) if evidence else None,
                evidence.score if evidence else None,
                outcome.findings,
                out / job.folder_name if outcome.findings else None,
                outcome.error,
                outcome.reused,
            )
        )
    return tuple(rows)


def _specimen(job: Job) -> tuple[Path | None, str]:
    return job.study.folder if job.study else None, job.specimen


def _evidence(outcome: Outcome) -> Evidence:
    """An image that failed may be the one that holds the tumor."""
    found = outcome.findings and outcome.findings.evidence
    return found or Evidence(None, "An image could not be mapped.")


def _rank(outcome: Outcome) -> tuple[bool, bool, float]:
    log_odds = _evidence(outcome).log_odds
    return outcome.findings is None, log_odds is None, -(log_odds or 0)


def _volume_cells(row: SummaryRow, classes: Sequence[str]) -> dict[str, object]:
    volumes = row.findings.volumes if row.findings else {}
    cells: dict[str, object] = {f"volume_{name}": rounded(volumes.get(name)) for name in classes}
    return cells | {"volume_unit": row.findings and row.findings.volume_unit}


def _cells(row: SummaryRow, model: Model) -> dict[str, object]:
    found, classes = row.findings, model.classes
    tissues = [each.name for each in model.tissue_classes if each.role != "background"]
    is_bound = found.margin_is_bound if found else None
    return {
        "image": row.image,
        "status": row.status,
        "verdict": row.verdict,
        "score": row.score,
        **{f"area_{name}": found and found.areas.get(name) for name in classes},
        "tissue_area": found and found.tissue_area,
        "unit": found and found.area_unit,
        "class": found and found.label,
        "foci": found and found.foci,
        "unfamiliar_share": found and round(found.unfamiliar_share, 4),
        "reason": found and found.reason,
        "error": row.error,
        "notes": found and " ".join(found.notes),
        "plane": row.plane,
        "specimen": row.specimen,
        "specimen_verdict": row.specimen_verdict,
        "specimen_score": row.specimen_score,
        "diagnosis": row.diagnosis,
        "study": row.study and str(row.study),
        "folder": row.folder and row.folder.name,
        "closest_margin": rounded(found.closest_margin) if found else None,
        "margin_is_bound": None if is_bound is None else int(is_bound),
        "patch_margin": rounded(found.patch_margin) if found else None,
        "margin_unit": found and found.length_unit,
        **{f"share_{name}": rounded(found.shares.get(name)) if found else None for name in tissues},
    }
