"""The plots in a batch's exports: a video's score over time, and a volume's by depth."""

from pathlib import Path

import numpy as np

from napari_ocm_lbp.files.writing import replacing
from napari_ocm_lbp.mapping.video_map import STATUSES, VideoMap
from napari_ocm_lbp.mapping.volume_map import VolumeMap
from napari_ocm_lbp.reports.measurement_text import VERDICT_COLORS
from napari_ocm_lbp.reports.overview_picture import UNFAMILIAR_COLOR

_SHADES = {"dark": "#30363d", "blurred": "#79a8d8", "unfamiliar": UNFAMILIAR_COLOR}


def write_curve(path: Path, title: str, video: VideoMap) -> None:
    """Write a PNG, with a bar above the curve for each stretch."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 4), dpi=100, layout="constrained")
    axes, rate = figure.subplots(), video.frame_rate or 1
    times, half = np.array(video.frames) / rate, 0.5 / rate
    axes.plot(times, video.scores, ".-", color="#8c00cc", linewidth=1, markersize=2)
    if video.model.has_verdict:
        axes.axhline(video.model.threshold, color="black", ls="--", linewidth=1, label="threshold")
    for status, color in _SHADES.items():
        marked = video.statuses == STATUSES.index(status)
        runs = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
        if spans := [(times[a] - half, times[b - 1] - times[a] + 2 * half) for a, b in runs]:
            axes.broken_barh(spans, (-1, 2.03), color=color, alpha=0.3, linewidth=0, label=status)
    for verdict, color in VERDICT_COLORS.items():
        ends = [(s.first_frame, s.last_frame + 1) for s in video.stretches if s.verdict == verdict]
        if spans := [(first / rate - half, (stop - first) / rate) for first, stop in ends]:
            axes.broken_barh(spans, (1.05, 0.04), color=color, label=f"{verdict} stretch")
    axes.set_xlabel("Time (s)" if video.frame_rate else "Frame")
    axes.set_ylabel("Score" if video.model.has_verdict else "Probability of the class")
    axes.set(ylim=(-0.03, 1.1), xmargin=0)
    axes.set_title(title, loc="left", parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside right upper", frameon=False)
    with replacing(path) as file:
        figure.savefig(file, format="png")


def write_depth_plot(path: Path, title: str, volume: VolumeMap) -> None:
    """Write a PNG, with a dot for each slice in the color of its verdict."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6), dpi=100, layout="constrained")
    axes, step = figure.subplots(), volume.z_step_um
    depths, scores = np.array(volume.planes) * (step or 1), volume.scores
    axes.plot(depths, scores, color="#b6bec7", linewidth=1, zorder=1)
    axes.axhline(volume.threshold, color="black", ls="--", linewidth=1, label="threshold")
    verdicts = np.array([verdict for verdict, _ in volume.slice_verdicts.values()])
    for verdict, color in VERDICT_COLORS.items():
        if (chosen := verdicts == verdict).any():
            axes.scatter(depths[chosen], np.nan_to_num(scores[chosen]), 18, color, label=verdict)
    axes.set(xlabel="Depth (µm)" if step else "Slice", ylabel="Score", ylim=(-0.03, 1.03))
    axes.set_title(title, loc="left", parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    with replacing(path) as file:
        figure.savefig(file, format="png")
