"""What the report of a validation shows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from napari_ocm_lbp.features.family import column_names
from napari_ocm_lbp.mapping.verdict import to_probabilities
from napari_ocm_lbp.reports import plots
from napari_ocm_lbp.reports.parts import (
    AUC,
    COUNT,
    SHARE,
    Column,
    Plot,
    ReportSection,
    ReportTable,
    Shown,
)
from napari_ocm_lbp.reports.pictures import maps_beside_truth, worst_mistakes
from napari_ocm_lbp.validation.conclusion import learning_text, sample_kind
from napari_ocm_lbp.validation.estimates import Estimate
from napari_ocm_lbp.validation.figures import Subgroup
from napari_ocm_lbp.validation.metrics import (
    VERDICTS,
    Calibration,
    ClassMetrics,
    OperatingPoint,
    PixelMetrics,
    SpecimenMetrics,
)
from napari_ocm_lbp.validation.results import Evaluation, Selection

_CONFUSION = "Each true class's share, and its samples in a round, by the class predicted."
_SPECIMEN_BINS, _SAMPLE_BINS = 5, 10
_MOST_COHORT_GROUPS = 8
_POINT_COLUMNS = [
    *(Column(name, SHARE) for name in ("Sensitivity", "Specificity")),
    *(Column(name, SHARE) for name in ("PPV", "NPV", "Inconclusive")),
]


def cards(evaluation: Evaluation) -> dict[str, list[Shown]]:
    """The figures for the top of the page, under headings that say what they count."""
    held_out, rows = evaluation.held_out, {}
    if specimens := held_out.leading:
        title = "Specimens, unaided" if held_out.unaided else "Specimens"
        rows[title] = {"AUC": specimens.auc, **_rates(specimens.point)}
    elif held_out.frames:
        rows["Frames, unaided"] = _rates(held_out.frames[0])
    if held_out.unaided and held_out.specimens:
        rows["Specimens, with outlines"] = {"AUC": held_out.specimens.auc}
    elif held_out.frames:
        rows["Frames, with outlines"] = {"Sensitivity": held_out.frames[1].sensitivity}
    if held_out.pixels:
        rows["Maps, by pixel"] = {"Mean IoU": held_out.pixels.mean_iou}
    for each in dict.fromkeys([held_out, evaluation]):
        title = (
            "Samples, random folds (optimistic)" if each.split == "random" else sample_kind(each)
        )
        rows[title] = {"Balanced accuracy": each.metrics.balanced_accuracy}
    shown = {
        title: [
            Column(name, AUC if name == "AUC" else SHARE).show(figure)
            for name, figure in figures.items()
            if not np.isnan(figure.value)
        ]
        for title, figures in rows.items()
    }
    return {title: row for title, row in shown.items() if row}


def evaluation_sections(evaluation: Evaluation) -> Iterator[ReportSection]:
    held_out = evaluation.held_out
    if held_out.confounders:
        yield _confounders(held_out)
    if column := held_out.trial.split.column:
        table = _subgroup_table("held_out_groups", [(column, held_out.sites)])
        yield ReportSection(f"Each {column}, held out", tables=[table])
    if held_out.unaided:
        yield _specimens(evaluation, held_out.unaided, "Specimens, unaided", "unaided_")
    if held_out.specimens:
        title = "Specimens, with the outlines given" if held_out.unaided else "Specimens"
        yield _specimens(evaluation, held_out.specimens, title, "")
    if held_out.frames:
        yield _frames(*held_out.frames)
    if held_out.pixels:
        yield _maps(held_out, held_out.pixels)
    if len(evaluation.labels):
        yield _samples(evaluation)
    if evaluation.merged:
        yield _merged(evaluation, evaluation.merged)
    if mistakes := worst_mistakes(evaluation):
        text = (
            "The most confident wrong answers, spread over the specimens. Look for wrong labels "
            "and for artifacts. Each picture's contrast is stretched."
        )
        yield ReportSection("Worst mistakes", text=text, pictures=mistakes)
    if held_out.learning_curve:
        yield _learning_curve(held_out)
    yield _cohort(held_out)
    if evaluation.selection:
        yield _features(evaluation, evaluation.selection)


def _rates(point: OperatingPoint) -> dict[str, Estimate]:
    rates = {"Sensitivity": point.sensitivity, "Specificity": point.specificity}
    return rates | {"Inconclusive": point.inconclusive} if point.inconclusive.value else rates


def _point_cells(point: OperatingPoint) -> tuple[Estimate, ...]:
    return point.sensitivity, point.specificity, point.ppv, point.npv, point.inconclusive


def _confounders(evaluation: Evaluation) -> ReportSection:
    text = (
        "The labels or diagnoses follow something that is not tissue, so a model can be right for "
        "the wrong reason. Within one group it cannot. A group with one class or one diagnosis "
        "has no figure."
    )
    groups = [(each.name, each.subgroups) for each in evaluation.confounders]
    return ReportSection("Confounders", tables=[_subgroup_table("confounders", groups)], text=text)


def _subgroup_table(name: str, factors: Sequence[tuple[str, Sequence[Subgroup]]]) -> ReportTable:
    columns = [Column("Factor"), Column("Group"), Column("Specimens", COUNT)]
    columns += [
        Column("Samples", COUNT),
        Column("Samples' balanced accuracy", SHARE, "balanced_accuracy"),
    ]
    columns += [Column("Malignant", COUNT), Column("Benign", COUNT), Column("Specimen AUC", AUC)]
    rows = []
    for factor, subgroups in factors:
        for group in subgroups:
            malignant = group.verdicts.malignant.tolist() if group.verdicts else []
            counts = malignant.count(True), malignant.count(False)
            sizes = group.specimens, group.samples
            rows.append((factor, group.name, *sizes, group.balanced_accuracy, *counts, group.auc))
    caption = "For verdicts, a specimen counts in the group that has most of its images."
    return ReportTable(name, "Within each group", caption, columns, rows)


def _specimens(
    evaluation: Evaluation, found: SpecimenMetrics, title: str, prefix: str
) -> ReportSection:
    caption = "Each specimen's median score. The band spans the thresholds that it was judged by."
    figures = [Plot.of(f"{prefix}scores", caption, partial(plots.draw_scores, found=found))]
    tables = [
        _counts_table(f"{prefix}verdict_counts", "Specimens", {"": found.point}),
        _thresholds_table(prefix, found, is_saved=evaluation.split == "external"),
        _specimens_table(prefix, found, evaluation),
    ]
    if found.has_both_diagnoses:
        caption = (
            "ROC curve over specimens. An inconclusive one is ranked by its score, or at the wrong "
            "end if it has none."
        )
        if len(found.log_odds) > 1:
            caption += " Faint lines are single rounds."
        draw = partial(plots.draw_specimen_roc, found=found)
        figures.insert(0, Plot.of(f"{prefix}roc", caption, draw))
        scores = to_probabilities(found.log_odds)
        plot, table = _calibration(
            f"{prefix}specimen_calibration",
            Calibration.of(scores, found.malignant, _SPECIMEN_BINS),
            ("Score", "Share that is malignant"),
            "A score ranks specimens; it is a risk only where the points lie on the diagonal.",
        )
        figures.append(plot)
        tables.append(table)
    text = f"{found.malignant.sum()} malignant and {(~found.malignant).sum()} benign specimens."
    if model := evaluation.model:
        whose = "The model's threshold is"
        if evaluation.split != "external":
            whose = "Trained on all, a model gets threshold"
        text += f" {whose} {model.threshold:.4g} (log-odds {model.threshold_log_odds:.2f})."
    return ReportSection(title, figures, tables, text)


def _counts_table(name: str, cases: str, points: dict[str, OperatingPoint]) -> ReportTable:
    truths = ("malignant", "benign") if cases == "Specimens" else ("with tumor", "without")
    columns = [Column("Truth"), *(Column(f"Called {verdict}", ".4g") for verdict in VERDICTS)]
    rows = [
        (f"{truth}{how}", *counts)
        for how, point in points.items()
        for truth, counts in zip(truths, point.counts.round(6).tolist(), strict=True)
    ]
    return ReportTable(
        name, f"{cases} by truth and verdict", "The mean of the rounds.", columns, rows
    )


def _thresholds_table(prefix: str, found: SpecimenMetrics, is_saved: bool) -> ReportTable:
    own = "The model's own" if is_saved else "As train sets it, inside the training folds"
    points = {
        own: found.point,
        "For 100% sensitivity, inside the training folds": found.wan_point,
        "For 100% sensitivity, read off the curve as Wan did (optimistic)": found.curve_point,
    }
    rows = [(name, *_point_cells(point)) for name, point in points.items() if point]
    caption = (
        "An inconclusive verdict counts as wrong. The predictive values hold only where as many "
        f"specimens are malignant as here ({found.malignant.mean():.0%})."
    )
    columns = [Column("Threshold"), *_POINT_COLUMNS]
    return ReportTable(f"{prefix}thresholds", "At each threshold", caption, columns, rows)


def _specimens_table(prefix: str, found: SpecimenMetrics, evaluation: Evaluation) -> ReportTable:
    numbers, exported = evaluation.specimen_numbers, evaluation.exported
    results = sorted(found.results, key=lambda result: -(result.score or 0))
    rounds_right = [sum(verdict == r.diagnosis for verdict in r.verdicts) for r in results]
    rows = [
        (exported(r.name), numbers[r.name], r.diagnosis, r.score, r.verdict, right, r.reason)
        for r, right in zip(results, rounds_right, strict=True)
    ]
    columns = [Column("Specimen", is_private=True), Column("Specimen", "d", "number")]
    columns += [Column("Diagnosis"), Column("Score", ".4f"), Column("Verdict")]
    columns += [Column(f"Rounds right, of {len(found.log_odds)}", COUNT, "rounds_right")]
    columns += [Column("Reason")]
    caption = "The median score and the most frequent verdict. Wrong verdicts are shaded."
    wrong = {index for index, each in enumerate(results) if each.verdict != each.diagnosis}
    return ReportTable(f"{prefix}specimens", "Each specimen", caption, columns, rows, wrong)


def _calibration(
    name: str, found: Calibration, axes: tuple[str, str], remark: str
) -> tuple[Plot, ReportTable]:
    caption = (
        f"Calibration, with the cases in each bin. Brier score {found.brier_score:.3f}. {remark}"
    )
    plot = Plot.of(name, caption, partial(plots.draw_calibration, found=found, labels=axes))
    columns = [Column(key) for key in ("from", "to", "cases", "predicted", "observed")]
    rows = np.column_stack([found.edges, found.counts, found.predicted, found.observed]).tolist()
    return plot, ReportTable(name, "", "", columns, rows)


def _frames(unaided: OperatingPoint, outlined: OperatingPoint) -> ReportSection:
    text = (
        "A new frame has no outlines, so the unaided figures are those to expect. A frame has "
        "tumor if one of its regions is of a tumor class."
    )
    rows = [("Unaided", *_point_cells(unaided)), ("With outlines", *_point_cells(outlined))]
    columns = [Column("Judged"), *_POINT_COLUMNS]
    caption = "An inconclusive verdict counts as wrong."
    tables = [
        ReportTable("frame_rates", "Labelled frames", caption, columns, rows),
        _counts_table("frame_counts", "Frames", {", unaided": unaided, ", outlined": outlined}),
    ]
    return ReportSection("Frames, with and without their outlines", tables=tables, text=text)


def _maps(evaluation: Evaluation, found: PixelMetrics) -> ReportSection:
    columns = [Column("Class"), Column("IoU", SHARE), Column("Dice", SHARE)]
    columns += [Column("Area error, in all", f"+{SHARE}", "area_error")]
    columns += [Column("Area error of an image, median size", SHARE, "typical_area_error")]
    rows = [(c.name, c.iou, c.dice, c.area_error, c.typical_area_error) for c in found.per_class]
    caption = (
        "The held-out maps of the first round, wherever a dense mask gives a class within the "
        "field of view. A pixel that the map leaves out, such as glare, counts as missed."
    )
    table = ReportTable("iou", "Each class", caption, columns, rows)
    return ReportSection("Maps, by pixel", tables=[table], pictures=maps_beside_truth(evaluation))


def _samples(evaluation: Evaluation) -> ReportSection:
    caption = "ROC curve of each class against the rest, with its AUC."
    confidences = np.exp(evaluation.trial.log_probabilities.max(axis=2))
    calibration, calibration_table = _calibration(
        "sample_calibration",
        Calibration.of(confidences, evaluation.called == evaluation.labels, _SAMPLE_BINS),
        ("Probability of the predicted class", "Share that is right"),
        "Points below the diagonal are overconfident.",
    )
    figures = [
        Plot.of("confusion", _CONFUSION, partial(plots.draw_confusion, metrics=evaluation.metrics)),
        Plot.of("class_roc", caption, partial(plots.draw_class_rocs, evaluation=evaluation)),
        calibration,
    ]
    tables = _class_tables(evaluation.metrics, "", "Each class against the rest")
    title = sample_kind(evaluation)
    if evaluation.split == "random":
        title += ", with random folds (optimistic)"
    if honest := evaluation.honest:
        tables += _class_tables(honest.metrics, "held_out_", f"The same, with {honest.design}")
    return ReportSection(
        title, figures, [*tables, calibration_table], _accuracies(evaluation.metrics)
    )


def _merged(evaluation: Evaluation, merged: ClassMetrics) -> ReportSection:
    plot = Plot.of("merged_confusion", _CONFUSION, partial(plots.draw_confusion, metrics=merged))
    text = f"The same predictions, with the classes joined as in merge_into. {_accuracies(merged)}"
    tables = _class_tables(merged, "merged_", "Each merged class against the rest")
    return ReportSection(f"{sample_kind(evaluation)}, in merged classes", [plot], tables, text)


def _accuracies(metrics: ClassMetrics) -> str:
    return (
        f"Balanced accuracy, the mean of the classes' sensitivities, is "
        f"{metrics.balanced_accuracy.text()}. Accuracy is {metrics.accuracy.text()}."
    )


def _class_tables(metrics: ClassMetrics, prefix: str, title: str) -> list[ReportTable]:
    used = [metrics.per_class[k] for k in metrics.used]
    columns = [Column("Class"), Column("Samples", COUNT), Column("Specimens", COUNT)]
    columns += [Column(name, SHARE) for name in ("Sensitivity", "Specificity", "Precision")]
    rows = [
        (c.name, c.samples, c.specimens, c.sensitivity, c.specificity, c.precision, c.auc)
        for c in used
    ]
    counts = metrics.confusion[np.ix_(metrics.used, metrics.used)].tolist()
    matrix = [(each.name, *row) for each, row in zip(used, counts, strict=True)]
    heads = [Column("Label"), *(Column(each.name, key=each.name) for each in used)]
    return [
        # Not classes.csv, which would overwrite the study's own if the report went beside it.
        ReportTable(f"{prefix}per_class", title, "", [*columns, Column("AUC", AUC)], rows),
        ReportTable(f"{prefix}confusion", "", "", heads, matrix),
    ]


def _learning_curve(evaluation: Evaluation) -> ReportSection:
    curve, labels = evaluation.learning_curve, evaluation.labels
    caption = "The same held-out samples, classed by models of fewer training specimens."
    plot = Plot.of("learning_curve", caption, partial(plots.draw_learning_curve, curve=curve))
    used = np.unique(labels)
    columns = [Column("Training specimens"), Column("Balanced accuracy")]
    columns += [Column("", key=f"sensitivity_{evaluation.classes[k]}") for k in used]
    rows = [
        (p.specimens, p.balanced_accuracy, *((p.called[:, labels == k] == k).mean() for k in used))
        for p in curve
    ]
    table = ReportTable("learning_curve", "", "", columns, rows)
    return ReportSection("Would more specimens help?", [plot], [table], learning_text(evaluation))


def _cohort(evaluation: Evaluation) -> ReportSection:
    images, diagnoses = evaluation.images, evaluation.study.diagnoses
    kinds = [kind for kind in ("malignant", "benign") if kind in diagnoses.values()]

    def row(what: str, group: str, counts: Counter[str]) -> tuple[object, ...]:
        """From a count for each specimen."""
        parts = [sum(n for name, n in counts.items() if diagnoses.get(name) == k) for k in kinds]
        return what, group, counts.total(), *parts

    planes = {(e.specimen, e.row.image, e.row.dataset, e.row.plane) for e in images}
    rows = [
        row("Specimens", "", Counter({image.specimen for image in images})),
        row("Images", "", Counter(specimen for specimen, *_ in planes)),
    ]
    for label in np.unique(evaluation.labels):
        samples = Counter[str]()
        for image in images:
            samples[image.specimen] += int(np.count_nonzero(image.labels == label))
        rows.append(row("Samples", evaluation.classes[label], samples))
    for factor in evaluation.cohort:
        usual = evaluation.usual_groups(factor)
        if len(factor.names) <= _MOST_COHORT_GROUPS:
            for number in sorted(set(usual.values())):
                members = Counter(name for name, group in usual.items() if group == number)
                rows.append(row(f"Specimens by {factor.name}", factor.names[number], members))
    columns = [Column("Count"), Column("Group"), Column("All", COUNT)]
    columns += [Column(kind.capitalize(), COUNT) for kind in kinds]
    caption = "A specimen counts in the group that has most of its images."
    tested = ", ".join(factor.name for factor in evaluation.factors if factor.codings())
    text = f"These vary, and were tested as confounders: {tested}." if tested else ""
    return ReportSection(
        "Cohort", tables=[ReportTable("cohort", "The study", caption, columns, rows)], text=text
    )


def _features(evaluation: Evaluation, selection: Selection) -> ReportSection:
    caption = "The mean of each column in each class, over the whole study."
    if not selection.selected.all():
        caption += " Red squares mark the final model's columns; each fold selects its own."
    draw = partial(plots.draw_class_means, evaluation=evaluation)
    columns = [Column("Column"), Column("Information gain"), Column("Selected")]
    columns += [Column(name, key=f"mean_{name}") for name in evaluation.classes]
    found = selection.gains.tolist(), selection.selected.tolist(), *selection.means.tolist()
    rows = list(zip(column_names(selection.features), *found, strict=True))
    tables = [ReportTable("columns", "", "", columns, rows)]
    if chosen := dict(evaluation.choices):
        times = [(str(method), chosen.get(method, 0)) for method in evaluation.methods]
        about = "Chosen anew in each training fold. The first is the default."
        columns = [Column("Method"), Column("Folds", COUNT)]
        tables.append(ReportTable("auto", "What auto chose", about, columns, times))
    return ReportSection("Features", [Plot.of("class_means", caption, draw, height=3.8)], tables)
