"""What the report of one validation shows."""

from functools import partial

import numpy as np

from napari_ocm_lbp.features.family import column_names
from napari_ocm_lbp.reports import plots
from napari_ocm_lbp.reports.parts import Column, Plot, Section, Shown, Table
from napari_ocm_lbp.validation.metrics import ClassMetrics, SpecimenMetrics
from napari_ocm_lbp.validation.results import Evaluation, Selection

SHARE, AUC, COUNT = ".1%", ".3f", ",d"
_CONFUSION = "Each true class's share, and its samples in a round, by the class predicted."


def headline(evaluation: Evaluation) -> list[Shown]:
    """The figures for the top of the page."""
    metrics, mark = evaluation.metrics, " (optimistic)" if evaluation.split == "random" else ""
    cards = [
        (f"Accuracy{mark}", SHARE, metrics.accuracy),
        (f"Balanced accuracy{mark}", SHARE, metrics.balanced_accuracy),
    ]
    if honest := evaluation.honest:
        held_out = f"{honest.split}s held out"
        cards.append((f"Accuracy, {held_out}", SHARE, honest.metrics.accuracy))
        cards.append((f"Balanced accuracy, {held_out}", SHARE, honest.metrics.balanced_accuracy))
    if found := evaluation.specimens:
        cards += [
            ("Specimen AUC", AUC, found.auc),
            ("Sensitivity", SHARE, found.point.sensitivity),
            ("Specificity", SHARE, found.point.specificity),
            ("Inconclusive", SHARE, found.inconclusive),
        ]
    return [Column(name, form).show(it) for name, form, it in cards if not np.isnan(it.value)]


def evaluation_sections(evaluation: Evaluation) -> list[Section]:
    sections = []
    if len(evaluation.labels):
        sections.append(_classes(evaluation))
        sections += [_merged(evaluation, evaluation.merged)] if evaluation.merged else []
    if evaluation.specimens:
        sections.append(_specimens(evaluation, evaluation.specimens))
    if evaluation.selection:
        sections.append(_features(evaluation, evaluation.selection))
    return sections


def _classes(evaluation: Evaluation) -> Section:
    confusion = Plot.of(
        "confusion", _CONFUSION, lambda axes: plots.draw_confusion(axes, evaluation)
    )
    caption = "ROC curve of each class against the rest, with its AUC."
    curves = Plot.of("class_roc", caption, partial(plots.draw_class_rocs, evaluation=evaluation))
    tables, title = _class_tables(evaluation.metrics, "", "Each class against the rest"), "Classes"
    if evaluation.split == "random":
        title = "Classes, with random folds (optimistic)"
    if honest := evaluation.honest:
        tables += _class_tables(honest.metrics, "held_out_", f"The same, with {honest.design}")
    return Section(title, [confusion, curves], tables)


def _merged(evaluation: Evaluation, merged: ClassMetrics) -> Section:
    draw = partial(plots.draw_confusion, evaluation=evaluation, merged=True)
    text = (
        "The same predictions, with the classes joined as in merge_into. Accuracy is "
        f"{merged.accuracy.text()}, and balanced accuracy {merged.balanced_accuracy.text()}."
    )
    tables = _class_tables(merged, "merged_", "Each merged class against the rest")
    return Section("Merged classes", [Plot.of("merged_confusion", _CONFUSION, draw)], tables, text)


def _class_tables(metrics: ClassMetrics, prefix: str, title: str) -> list[Table]:
    columns = [Column("Class"), Column("Samples", COUNT), Column("Specimens", COUNT)]
    columns += [Column(name, SHARE) for name in ("Sensitivity", "Specificity", "Precision")]
    rows = [
        (c.name, c.samples, c.specimens, c.sensitivity, c.specificity, c.precision, c.auc)
        for c in metrics.per_class
    ]
    names = [each.name for each in metrics.per_class]
    matrix = [(name, *row) for name, row in zip(names, metrics.confusion.tolist(), strict=True)]
    heads = [Column("Label"), *(Column(name, key=name) for name in names)]
    caption = _interval_caption(metrics.accuracy.interval is not None)
    return [
        # Not classes.csv, which would overwrite the study's own if the report went beside it.
        Table(f"{prefix}per_class", title, caption, [*columns, Column("AUC", AUC)], rows),
        Table(f"{prefix}confusion", "", "", heads, matrix),
    ]


def _specimens(evaluation: Evaluation, found: SpecimenMetrics) -> Section:
    caption = "Each specimen's median score. The band spans the thresholds that it was judged by."
    figures = [Plot.of("scores", caption, partial(plots.draw_scores, evaluation=evaluation))]
    if evaluation.specimen_auc is not None:
        caption = "ROC curve over specimens."
        caption += " Faint lines are single rounds." if len(found.log_odds) > 1 else ""
        figures.insert(0, Plot.of("roc", caption, partial(plots.draw_roc, evaluation=evaluation)))
    is_saved = evaluation.split == "external"
    text = f"{found.malignant.sum()} malignant and {(~found.malignant).sum()} benign specimens."
    if model := evaluation.model:
        whose = "The model's threshold is" if is_saved else "Trained on all, a model gets threshold"
        text += f" {whose} {model.threshold:.4g} (log-odds {model.threshold_log_odds:.2f})."
    return Section("Specimens", figures, [_points(found, is_saved), _verdicts(found)], text)


def _points(found: SpecimenMetrics, is_saved: bool) -> Table:
    name = "The model's own" if is_saved else "As train sets it, inside the training folds"
    rows: list[tuple[object, ...]] = [(name, found.point.sensitivity, found.point.specificity)]
    if wan := found.wan_point:
        name = "For 100% sensitivity, inside the training folds"
        rows.append((name, wan.sensitivity, wan.specificity))
    if found.wan_specificity is not None:
        name = "For 100% sensitivity, read off this curve as Wan et al. did (optimistic)"
        rows.append((name, 1.0, found.wan_specificity))
    columns = [Column("Threshold"), Column("Sensitivity", SHARE), Column("Specificity", SHARE)]
    caption = "An inconclusive verdict counts as wrong. "
    caption += _interval_caption(found.inconclusive.interval is not None)
    return Table("thresholds", "Sensitivity and specificity", caption, columns, rows)


def _verdicts(found: SpecimenMetrics) -> Table:
    results = sorted(found.results, key=lambda result: -(result.score or 0))
    rows = [
        (r.name, r.diagnosis, r.score, r.verdict, r.verdicts.count(r.diagnosis), r.reason)  # type: ignore[arg-type]
        for r in results
    ]
    columns = [Column("Specimen"), Column("Diagnosis"), Column("Score", ".4f"), Column("Verdict")]
    columns += [Column(f"Rounds right, of {len(found.log_odds)}", COUNT, "rounds_right")]
    columns += [Column("Reason")]
    caption = "The median score and the most frequent verdict. Wrong verdicts are shaded."
    wrong = {index for index, each in enumerate(results) if each.verdict != each.diagnosis}
    return Table("specimens", "Each specimen", caption, columns, rows, wrong)


def _features(evaluation: Evaluation, selection: Selection) -> Section:
    is_selected = not selection.selected.all()
    caption = "The mean of each column in each class, over the whole study."
    if is_selected:
        caption += " Red squares mark the final model's columns; each fold selects its own."
    draw = partial(plots.draw_class_means, evaluation=evaluation)
    columns = [Column("Column"), Column("Information gain"), Column("Selected")]
    columns += [Column(name, key=f"mean_{name}") for name in evaluation.classes]
    found = selection.gains.tolist(), selection.selected.tolist(), *selection.means.tolist()
    rows = list(zip(column_names(selection.features), *found, strict=True))
    tables = [Table("columns", "", "", columns, rows)]
    if chosen := dict(evaluation.choices):
        times = [(str(method), chosen.get(method, 0)) for method in evaluation.methods]
        about = "Chosen anew in each training fold. The first is the default."
        columns = [Column("Method"), Column("Folds", COUNT)]
        tables.append(Table("auto", "What auto chose", about, columns, times))
    return Section("Features", [Plot.of("class_means", caption, draw, height=3.8)], tables)


def _interval_caption(has_intervals: bool) -> str:
    return "95% confidence intervals are in parentheses." if has_intervals else ""
