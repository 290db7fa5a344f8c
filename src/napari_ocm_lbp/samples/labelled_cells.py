"""Which cells a mask labels, and which of them are fit to train on."""

from dataclasses import dataclass

import numpy as np
import shapely

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.features.coverage import coverage
from napari_ocm_lbp.features.grid import Windows
from napari_ocm_lbp.files.annotation import EXCLUDED, Area, Mask

PURITY = 0.75


@dataclass(frozen=True, eq=False)
class LabelledCells:
    """Cells by their flat index."""

    cells: Array
    classes: Array
    """Indices into the mask's classes, from 0."""
    trainable: Array


def cells_in(area: Area, windows: Windows, zoom: tuple[float, float]) -> Array:
    """(rows, cols): the cells whose centers lie in an area of the image's own pixels."""
    rows, columns = (np.indices(windows.shape) + 0.5) * windows.stride
    return np.asarray(shapely.contains_xy(area, columns * zoom[1], rows * zoom[0]))


def label_cells(mask: Mask, windows: Windows) -> LabelledCells:
    """A stroke labels the cells that it touches; a dense mask, those that it mostly covers.

    Every touched cell is trainable, but of a dense mask only windows that are mostly one class.
    """
    areas = coverage(mask, [EXCLUDED, *range(1, len(mask.classes) + 1)], windows.grid)
    in_cells = windows.cell_sums(areas)[..., 1:].reshape(np.prod(windows.shape), -1)
    touched = np.flatnonzero(in_cells.any(axis=1))
    classes = in_cells[touched].argmax(axis=1) if touched.size else touched
    if mask.strokes:
        return LabelledCells(touched, classes, np.ones(touched.size, bool))
    in_windows = windows.window_sums(areas).reshape(len(in_cells), -1)[touched]
    room = np.prod(windows.size) - in_windows[:, 0]
    pure = in_windows[np.arange(touched.size), classes + 1] >= PURITY * room
    if 2 * areas.sum() < np.prod(windows.image_shape):
        # Scribbles or small outlines from another program fill no window, and count as strokes.
        pure |= ~np.isin(classes, classes[pure])
    kept = pure | (2 * in_cells[touched].sum(axis=1) >= windows.cell_areas().flat[touched])
    return LabelledCells(touched[kept], classes[kept], pure[kept])
