"""The small cells that a mask labels, as the experts of a fine map see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.features.coverage import coverage
from napari_ocm_lbp.features.experts import experts_for
from napari_ocm_lbp.features.fine_cells import FineCells
from napari_ocm_lbp.features.grid import Grid, Windows
from napari_ocm_lbp.files.annotation import Mask
from napari_ocm_lbp.samples.described import on_counted_pixels

_CELLS_PER_CLASS = 300
"""In one mask. Neighboring cells share most of their windows, so more would add little."""


@dataclass(frozen=True, eq=False)
class FineSamples:
    """A draw of one mask's labelled cells."""

    inputs: Mapping[str, Array]
    """For each expert, (samples, columns) float16."""
    labels: Array
    """Indices into the study's classes."""
    weights: Array
    points: Array
    """(y, x) of each cell's center, in pixels."""

    def where(self, keep: Array) -> "FineSamples":
        inputs = {name: values[keep] for name, values in self.inputs.items()}
        return FineSamples(inputs, self.labels[keep], self.weights[keep], self.points[keep])

    @classmethod
    def joined(cls, parts: Sequence["FineSamples"]) -> "FineSamples":
        return cls(
            {name: np.concatenate([p.inputs[name] for p in parts]) for name in parts[0].inputs},
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.weights for part in parts]),
            np.concatenate([part.points for part in parts]),
        )


def cells_under(mask: Mask, windows: Windows, zoom: tuple[float, float] = (1, 1)) -> Array:
    """(rows, cols): the value of the mask that lies on each cell, or 0.

    A cell counts where its class covers a third as much of it as of any cell around. So a stroke
    of any width labels the cells along it, and none that it only grazes. ``zoom`` is the image's
    pixels per counted pixel.
    """
    from scipy.ndimage import maximum_filter

    mask = on_counted_pixels(mask, zoom)
    values = [mask.classes.index(name) + 1 for name in mask.used_classes()]
    found, most = np.zeros(windows.shape, np.uint8), np.zeros(windows.shape, np.int64)
    covered = coverage(mask, values, Grid.whole(windows.image_shape).in_cells(windows.stride))
    for value, areas in zip(values, np.moveaxis(covered, -1, 0), strict=True):
        is_ours = (areas > most) & (3 * areas >= maximum_filter(areas, 3))
        found[is_ours], most[is_ours] = value, areas[is_ours]
    return found


def sample_fine(cells: FineCells, labels: Array, weight: float, seed: int) -> FineSamples:
    """``labels`` has each cell's class in the study, or -1."""
    labels = np.where(cells.known, labels, -1).ravel()
    labelled = np.flatnonzero(labels >= 0)
    # Each cell has its own lot, so that one more stroke leaves most of the draw as it was.
    lots = np.random.default_rng(seed).random(labels.size, np.float32)
    labelled = labelled[np.argsort(lots[labelled], kind="stable")]
    by_class = (labelled[labels[labelled] == k] for k in np.unique(labels[labelled]))
    drawn = np.concatenate([labelled[:0], *(each[:_CELLS_PER_CLASS] for each in by_class)])
    specs = experts_for(cells.fields)
    return FineSamples(
        {spec.name: cells.inputs(spec, drawn).astype(np.float16) for spec in specs},
        labels[drawn].astype(np.intp),
        np.full(len(drawn), weight),
        (np.column_stack(np.unravel_index(drawn, cells.known.shape)) + 0.5) * cells.step,
    )
