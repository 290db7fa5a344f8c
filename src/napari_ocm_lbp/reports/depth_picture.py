"""A volume's score by depth, as a picture."""

from pathlib import Path

import numpy as np

from napari_ocm_lbp.files.writing import replacing
from napari_ocm_lbp.mapping.volume_map import VolumeMap
from napari_ocm_lbp.reports.measurement_text import VERDICT_COLORS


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
