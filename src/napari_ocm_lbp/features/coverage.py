"""How a mask lies on an image's pixels, and on its grid."""

import numpy as np

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.features.grid import Grid
from napari_ocm_lbp.files.annotation import Mask
from napari_ocm_lbp.files.lazy import Box, LazyArray
from napari_ocm_lbp.jit import kernel


class Enlarged(LazyArray):
    """A coarse array, such as a mask's labels, at the resolution of its image."""

    def __init__(self, values: Array, scale: tuple[float, float], shape: Shape) -> None:
        super().__init__(shape, values.dtype)
        self._values, self._scale = values, scale

    def read(self, box: Box) -> Array:
        rows, columns = (
            _coarse(np.array(box[axis]), self._scale[axis], self._values.shape[axis])
            for axis in (0, 1)
        )
        first = rows[0]
        wide: Array = self._values[first : rows[-1] + 1].take(columns, axis=1)
        return np.asarray(wide[rows - first])


def coverage(mask: Mask, values: list[int], grid: Grid) -> Array:
    """(rows, columns, values): how many image pixels have each mask value in each grid entry."""
    place = np.full(256, -1)
    place[values] = np.arange(len(values))
    areas = np.zeros((*grid.shape, len(values)), np.int64)
    rows = _runs(grid.rows, mask.scale[0], mask.labels.shape[0])
    columns = _runs(grid.columns, mask.scale[1], mask.labels.shape[1])
    _add_areas(np.require(mask.labels, np.uint8, ["C", "W"]), place, rows, columns, areas)
    return areas


def _coarse(pixels: Array, scale: float, length: int) -> Array:
    return np.minimum(((pixels + 0.5) / scale).astype(np.intp), length - 1)


def _runs(edges: tuple[int, ...], scale: float, length: int) -> Array:
    """(mask index, grid index, pixels) of each run of pixels that share both."""
    pixels = np.arange(edges[0], edges[-1])
    pairs = np.stack([_coarse(pixels, scale, length), np.searchsorted(edges, pixels, "right") - 1])
    starts = np.flatnonzero(np.diff(pairs, prepend=-1).any(axis=0))
    return np.ascontiguousarray(
        np.vstack([pairs[:, starts], np.diff(starts, append=pixels.size)]).T
    )


@kernel
def _add_areas(labels: Array, place: Array, rows: Array, columns: Array, areas: Array) -> None:
    for y in range(len(rows)):
        line = labels[rows[y, 0]]
        for x in range(len(columns)):
            at = place[line[columns[x, 0]]]
            if at >= 0:
                areas[rows[y, 1], columns[x, 1], at] += rows[y, 2] * columns[x, 2]
