"""A video's tumor probability over time, as a picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.files.writing import replacing
from napari_ocm_lbp.reports.overview_picture import UNFAMILIAR_COLOR, VERDICT_COLORS

_SHADES = {"dark": "#30363d", "blurred": "#79a8d8", "unfamiliar": UNFAMILIAR_COLOR}


def write_curve(
    path: Path,
    title: str,
    times: Array,
    scores: Array,
    problems: Sequence[str | None],
    threshold: float | None,
) -> None:
    """Write a PNG. ``scores`` are NaN for the frames that have none."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 4), dpi=100, layout="constrained")
    axes = figure.subplots()
    axes.plot(times, scores, ".-", color=VERDICT_COLORS["malignant"], linewidth=1, markersize=2)
    if threshold is not None:
        axes.axhline(threshold, color="black", linestyle="--", linewidth=1, label="threshold")
    half = (times[-1] - times[0]) / max(1, len(times) - 1) / 2
    for problem, color in _SHADES.items():
        marked = np.array([each == problem for each in problems])
        runs = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
        if spans := [(times[a] - half, times[b - 1] - times[a] + 2 * half) for a, b in runs]:
            axes.broken_barh(spans, (-1, 3), color=color, alpha=0.3, linewidth=0, label=problem)
    axes.set(xlabel="Time (s)", ylabel="Tumor probability", ylim=(-0.03, 1.03), xmargin=0)
    axes.set_title(title, loc="left", parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside right upper", frameon=False)
    with replacing(path) as file:
        figure.savefig(file, format="png")
