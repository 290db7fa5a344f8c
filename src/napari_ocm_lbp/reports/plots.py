"""Plots on given Matplotlib axes. Text and guide lines take the color of the axes' labels."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.validation.comparison import Comparison
from napari_ocm_lbp.validation.estimates import ratio, roc_curve
from napari_ocm_lbp.validation.figures import CurvePoint
from napari_ocm_lbp.validation.metrics import Calibration, ClassMetrics, SpecimenMetrics
from napari_ocm_lbp.validation.results import Evaluation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BLUE, _ORANGE, _GREEN = "#2f7fc1", "#d55e00", "#009e73"
_RATES = np.linspace(0, 1, 1001)
_MOST_WRITTEN_CLASSES = 14


def draw_confusion(axes: "Axes", metrics: ClassMetrics) -> None:
    """Of the classes in use: the cell at (x, y) holds true class y, predicted as class x."""
    if not len(metrics.used):
        return
    counts = metrics.confusion[np.ix_(metrics.used, metrics.used)]
    names = [_short(metrics.per_class[k].name) for k in metrics.used]
    shares = np.nan_to_num(ratio(counts, counts.sum(axis=1, keepdims=True)))
    edges = np.arange(len(names) + 1) - 0.5
    axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(xlim=edges[[0, -1]], ylim=edges[[-1, 0]], aspect="equal")
    places = range(len(names))
    slanted: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(places, names, parse_math=False, **slanted)
    axes.set_yticks(places, names, parse_math=False)
    axes.tick_params(length=0)
    axes.set_xlabel("Predicted class")
    axes.set_ylabel("True class")
    if len(names) <= _MOST_WRITTEN_CLASSES:
        for row, column in zip(*np.nonzero(counts), strict=True):
            count, share = counts[row, column], shares[row, column]
            text = _count_text(count)
            axes.text(
                column,
                row,
                f"{share:.0%}\n{text}" if len(names) <= 6 else text,
                ha="center",
                va="center",
                fontsize="small" if len(names) <= 8 else "xx-small",
                color="white" if share > 0.55 else "black",
            )


def draw_roc(axes: "Axes", evaluation: Evaluation) -> None:
    """The specimens' ROC curve or, where there is none, that of each class."""
    if (found := evaluation.held_out.leading) and found.has_both_diagnoses:
        draw_specimen_roc(axes, found)
    else:
        draw_class_rocs(axes, evaluation)


def draw_class_rocs(axes: "Axes", evaluation: Evaluation) -> None:
    """Each class against the rest, averaged over the rounds."""
    lines, names = [], []
    metrics: ClassMetrics = evaluation.metrics
    for k, figures in enumerate(metrics.per_class):
        if not np.isnan(figures.auc.value):
            logs = evaluation.trial.log_probabilities[..., k]
            color = _visible(axes, evaluation.tissue_classes[k].color)
            lines += axes.plot(*_mean_curve(logs, evaluation.labels == k), color=color)
            names.append(f"{_short(figures.name)} ({figures.auc.value:.3f})")
    _finish_roc(axes, lines, names)


def draw_scores(axes: "Axes", found: SpecimenMetrics) -> None:
    """Each specimen's median score, in order, against the thresholds of the folds."""
    scores = np.median(found.log_odds, axis=0)
    places = np.argsort(np.argsort(scores)) + 1
    doubtful = np.array([result.verdict == "inconclusive" for result in found.results])
    lines, names = [], []
    for name, members, style in (
        ("Malignant", found.malignant, {"color": _ORANGE, "marker": "^"}),
        ("Benign", ~found.malignant, {"color": _BLUE, "marker": "o"}),
        ("Inconclusive", doubtful, {"color": _ink(axes), "marker": "x", "markersize": 9}),
    ):
        if members.any():
            lines += axes.plot(places[members], scores[members], linestyle="", **style)
            names.append(name)
    thresholds = [each.threshold for result in found.results for each in result.judgments]
    axes.axhspan(min(thresholds), max(thresholds), color=_ink(axes), alpha=0.08, linewidth=0)
    lines.append(axes.axhline(float(np.median(thresholds)), color=_ink(axes), linewidth=0.8))
    axes.set_xticks([])
    axes.set_xlabel("Specimens, by score")
    axes.set_ylabel("Score (log-odds of tumor)")
    _legend(axes, lines, [*names, "Threshold"], columns=2)


def draw_class_means(axes: "Axes", evaluation: Evaluation) -> None:
    """Wan's Fig. 13: a line of column means for each class, and the selected columns in red."""
    if (selection := evaluation.selection) is None:
        return
    lines, names = [], []
    for tissue, means in zip(evaluation.tissue_classes, selection.means, strict=True):
        if not np.isnan(means).all():
            lines += axes.plot(means, color=_visible(axes, tissue.color), linewidth=0.9)
            names.append(_short(tissue.name))
    if not selection.selected.all():
        chosen, along = np.flatnonzero(selection.selected), axes.get_xaxis_transform()
        lines += axes.plot(chosen, 0 * chosen, "rs", markersize=3.5, transform=along, clip_on=False)
        names.append("Selected")
    edges = np.cumsum([0, *(each.column_count for each in selection.features)]) - 0.5
    for edge in edges[1:-1]:
        axes.axvline(edge, color=_ink(axes), alpha=0.12, linewidth=0.6)
    operators = [_short(str(each)) for each in selection.features]
    axes.set_xticks((edges[:-1] + edges[1:]) / 2, operators, rotation=90, fontsize="small")
    axes.tick_params(axis="x", length=0, pad=5)
    axes.set_xlim(edges[0], edges[-1])
    axes.set_ylabel("Mean value")
    _legend(axes, lines, names, is_beside=True)


def draw_comparison(axes: "Axes", comparison: Comparison) -> None:
    """Each entry's balanced accuracy, with its interval."""
    lines = []
    for place, entry in enumerate(comparison.entries):
        found = entry.metrics.balanced_accuracy
        if found.interval:
            axes.plot(100 * np.array(found.interval), [place, place], color=_BLUE)
        lines = axes.plot(100 * found.value, place, "o", color=_BLUE)
        if entry.honest:
            lines += axes.plot(
                100 * entry.honest.balanced_accuracy.value, place, "D", color=_ORANGE
            )
    names = [_short(entry.name, 48) for entry in comparison.entries]
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.set_xlabel("Balanced accuracy (%)")
    axes.grid(axis="x", alpha=0.3)
    if honest := comparison.reference.honest:
        labels = ["Random folds (optimistic)", f"{honest.split.capitalize()}s held out"]
        _legend(axes, lines, labels, is_beside=True)


def draw_calibration(axes: "Axes", found: Calibration, labels: tuple[str, str]) -> None:
    """What came true against what was predicted. ``labels`` are those of the two axes."""
    axes.plot([0, 1], [0, 1], ":", color=_ink(axes), alpha=0.4, linewidth=0.8)
    axes.plot(found.predicted, found.observed, "o-", color=_BLUE)
    for x, y, count in zip(found.predicted, found.observed, found.counts, strict=True):
        style: dict[str, Any] = {"ha": "right", "fontsize": "x-small", "color": _ink(axes)}
        axes.annotate(_count_text(count), (x, y), (-2, 5), textcoords="offset points", **style)
    axes.set(xlim=(-0.08, 1.03), ylim=(-0.03, 1.08), aspect="equal")
    axes.set_xlabel(labels[0])
    axes.set_ylabel(labels[1])


def draw_learning_curve(axes: "Axes", curve: Sequence[CurvePoint]) -> None:
    """The balanced accuracy at each size of the training, with its interval."""
    sizes, figures = [each.specimens for each in curve], [each.balanced_accuracy for each in curve]
    axes.plot(sizes, [100 * each.value for each in figures], "o-", color=_BLUE)
    if ends := [each.interval for each in figures if each.interval]:
        axes.fill_between(sizes, *100 * np.transpose(ends), color=_BLUE, alpha=0.12, linewidth=0)
    axes.set_xlim(left=0)
    axes.set_xlabel("Training specimens")
    axes.set_ylabel("Samples' balanced accuracy (%)")


def draw_specimen_roc(axes: "Axes", found: SpecimenMetrics) -> None:
    """The mean curve over the rounds, and the verdicts at each threshold."""
    for scores in found.log_odds if len(found.log_odds) > 1 else ():
        axes.plot(*roc_curve(scores, found.malignant), color=_BLUE, alpha=0.15, linewidth=0.8)
    lines = axes.plot(*_mean_curve(found.log_odds, found.malignant), color=_BLUE, linewidth=2)
    names = [f"Specimens, AUC {found.auc.value:.3f}"]
    for name, point, marker, color, size in (
        ("Threshold, held out", found.point, "o", _ORANGE, 9),
        ("For 100% sensitivity, held out", found.wan_point, "s", _GREEN, 4.5),
        ("For 100% sensitivity, read off the curve", found.curve_point, "x", _GREEN, 8),
    ):
        if point:
            at = 1 - point.specificity.value, point.sensitivity.value
            lines += axes.plot(*at, marker, color=color, markersize=size)
            names.append(name)
    _finish_roc(axes, lines, names)


def _mean_curve(scores: Array, positive: Array) -> tuple[Array, Array]:
    """The mean over rounds of the sensitivity at each false positive rate."""
    curves = [np.interp(_RATES, *roc_curve(row, positive)) for row in scores]
    return np.append(0, _RATES), np.append(0, np.mean(curves, axis=0))


def _finish_roc(axes: "Axes", lines: Sequence[Any], names: Sequence[str]) -> None:
    axes.plot([0, 1], [0, 1], ":", color=_ink(axes), alpha=0.4, linewidth=0.8)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), aspect="equal")
    axes.set_xlabel("1 - specificity")
    axes.set_ylabel("Sensitivity")
    _legend(axes, lines, names, columns=1 if len(names) <= 4 else 2)


def _legend(
    axes: "Axes",
    lines: Sequence[Any],
    names: Sequence[str],
    columns: int = 1,
    is_beside: bool = False,
) -> None:
    """Above the axes or beside them, so that it covers nothing."""
    if 0 < len(lines) <= _MOST_WRITTEN_CLASSES + 1:
        place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
        if is_beside:
            place = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        legend = axes.legend(lines, names, ncols=columns, frameon=False, fontsize="small", **place)
        for text in legend.get_texts():
            text.set(color=_ink(axes), parse_math=False)


def _ink(axes: "Axes") -> Any:
    return axes.xaxis.label.get_color()


def _visible(axes: "Axes", color: str) -> Any:
    """A class's color, unless it is lost against the page, as white background is."""
    from matplotlib.colors import to_rgb

    page = 1 - np.round(to_rgb(_ink(axes)))
    return _ink(axes) if np.abs(to_rgb(color) - page).max() < 0.15 else color


def _count_text(count: float) -> str:
    """A mean over rounds need not be whole."""
    return f"{count:,.0f}" if count >= 10 else f"{count:.2g}"


def _short(name: str, most: int = 24) -> str:
    return name if len(name) <= most else f"{name[: most - 1]}\N{HORIZONTAL ELLIPSIS}"
