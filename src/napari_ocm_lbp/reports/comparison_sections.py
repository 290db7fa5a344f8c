"""What the report of a comparison shows."""

from collections.abc import Sequence
from functools import partial

from napari_ocm_lbp.reports import plots
from napari_ocm_lbp.reports.parts import (
    AUC,
    COUNT,
    SHARE,
    Column,
    Plot,
    ReportSection,
    ReportTable,
)
from napari_ocm_lbp.validation.comparison import Comparison, Entry

_NAMES = (Column("Features"), Column("Classifier"))
_PAIRED = "Differences are from the first row; their intervals resample both rows alike."


def comparison_sections(comparison: Comparison) -> list[ReportSection]:
    entries, is_random = comparison.entries, comparison.reference.split == "random"
    draw = partial(plots.draw_comparison, comparison=comparison)
    caption = "Balanced accuracy, with its 95% confidence interval where there is one."
    plot = Plot.of("comparison", caption, draw, height=1 + 0.3 * len(entries))
    tables = [_compared_accuracies(comparison), _compared_sensitivities(entries)]
    if choices := [(e.name, str(how), count) for e in entries for how, count in e.choices]:
        columns = [Column("Entry"), Column("Method"), Column("Folds", COUNT)]
        tables.append(ReportTable("auto", "What auto chose", "", columns, choices))
    title = "Samples, with random folds (optimistic)" if is_random else "Samples"
    return [ReportSection(title, [plot], tables), *_compared_specimens(entries)]


def _compared_accuracies(comparison: Comparison) -> ReportTable:
    first = comparison.entries[0]
    columns = [*_NAMES, Column("Accuracy", SHARE), Column("Balanced accuracy", SHARE)]
    columns += [Column("Difference", f"+{SHARE}", "balanced_accuracy_difference")]
    columns += [Column("Balanced accuracy, held out", SHARE)] if first.honest else []
    columns += [Column("Merged accuracy", SHARE)] if first.merged else []
    rows = [
        (
            entry.features,
            entry.classifier,
            entry.metrics.accuracy,
            entry.metrics.balanced_accuracy,
            None if entry is first else comparison.difference(entry),
            *([entry.honest.balanced_accuracy] if entry.honest else []),
            *([entry.merged.accuracy] if entry.merged else []),
        )
        for entry in comparison.entries
    ]
    return ReportTable("comparison", "Accuracy", _PAIRED, columns, rows)


def _compared_sensitivities(entries: Sequence[Entry]) -> ReportTable:
    names = [each.name for each in entries[0].metrics.per_class]
    columns = [*_NAMES, *(Column(name, SHARE, f"sensitivity_{name}") for name in names)]
    rows = [
        (entry.features, entry.classifier, *(c.sensitivity for c in entry.metrics.per_class))
        for entry in entries
    ]
    return ReportTable("comparison_per_class", "Sensitivity of each class", "", columns, rows)


def _compared_specimens(entries: Sequence[Entry]) -> list[ReportSection]:
    if (first := entries[0].specimens) is None:
        return []
    columns = [*_NAMES, Column("AUC", AUC), Column("Difference", f"+{AUC}", "auc_difference")]
    columns += [Column(name, SHARE) for name in ("Sensitivity", "Specificity", "Inconclusive")]
    columns += [Column("Specificity at 100% sensitivity (optimistic)", SHARE, "wan_specificity")]
    rows = [
        (
            entry.features,
            entry.classifier,
            found.auc,
            None if found is first else found.auc - first.auc,
            found.point.sensitivity,
            found.point.specificity,
            found.point.inconclusive,
            found.curve_point.specificity.value if found.curve_point else None,
        )
        for entry in entries
        if (found := entry.specimens)
    ]
    caption = f"With specimens held out. An inconclusive verdict counts as wrong. {_PAIRED}"
    table = ReportTable("comparison_specimens", "Verdicts", caption, columns, rows)
    return [ReportSection("Specimens", tables=[table])]
