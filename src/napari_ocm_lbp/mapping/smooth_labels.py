"""A map's cells at the resolution of its image, with borders that run between the cells."""

import math
from collections.abc import Sequence

import numpy as np
import shapely

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.features.fields import Field, neighbors
from napari_ocm_lbp.files.annotation import EXCLUDED, Mask
from napari_ocm_lbp.files.lazy import Box, LazyArray
from napari_ocm_lbp.files.outlines import outlines
from napari_ocm_lbp.jit import kernel
from napari_ocm_lbp.properties import cached_property

_LEADS = (1e-3, 4.0)
"""The least and the most that a cell's vote counts, so that no border hugs a cell's center."""
_RASTER_PIXELS = 4_000_000
"""That still leaves several entries to a fine cell, in an image of any size."""


class SmoothLabels(LazyArray):
    """(Y, X): each pixel takes the label that the four cells around it vote for.

    A vote counts by the cell's nearness and its lead: the log-odds of its label over the next
    likeliest. Between two classes, the border thus lies where the interpolated log-odds are 0.
    Without ``leads``, a pixel has the label of its own cell. ``overlays`` then replace the label
    wherever they have one, and by 0 where they are ``EXCLUDED``.
    """

    def __init__(
        self,
        labels: Array,
        leads: Array | None,
        cell_size: tuple[float, float],
        shape: Shape,
        overlays: Sequence[Mask] = (),
    ) -> None:
        super().__init__(shape, labels.dtype)
        self.cells, self._cell_size, self._overlays = labels, cell_size, tuple(overlays)
        self._leads = None if leads is None else np.clip(leads, *_LEADS).astype(np.float32)

    def read(self, box: Box) -> Array:
        ys, xs = (np.arange(axis.start, axis.stop, axis.step) + 0.5 for axis in box)
        return self.at(ys, xs)

    def at(self, ys: Array, xs: Array) -> Array:
        """(ys, xs) labels at positions in pixels from the image's corner."""
        if self._leads is None:
            found = _nearest(self.cells, self._cell_size, ys, xs)
        else:
            found = np.empty((len(ys), len(xs)), self.dtype)
            rows = neighbors(ys, self._cell_size[0], self.cells.shape[0])
            columns = neighbors(xs, self._cell_size[1], self.cells.shape[1])
            _vote(self.cells, self._leads, *rows, *columns, found)
        for overlay in self._overlays:
            painted = _nearest(overlay.labels, overlay.scale, ys, xs)
            np.copyto(found, painted, where=painted > 0)
            found[painted == EXCLUDED] = 0
        return found

    @property
    def margins(self) -> Array:
        """(rows, cols): the leads, negative at label 0. That area ends where they cross zero."""
        return np.where(self.cells > 0, 1, -1) * (1 if self._leads is None else self._leads)

    def outlines(self) -> dict[int, shapely.MultiPolygon]:
        """The area of each label above 0. Neighbors share their borders."""
        labels, scale = self.raster
        areas = outlines(labels, scale, (self.shape[0], self.shape[1]))
        if self._leads is None or not areas:
            return areas
        # The raster's stairs are one entry high.
        straightened = shapely.coverage_simplify([*areas.values()], 2 * max(scale))
        parts = (shapely.multipolygons(shapely.get_parts(area)) for area in straightened)
        return dict(zip(areas, parts, strict=True))

    @cached_property
    def raster(self) -> tuple[Array, tuple[float, float]]:
        """The labels as an array of a bounded size, and the image's pixels per entry."""
        if self._leads is None and not self._overlays:
            return self.cells, self._cell_size
        step = math.ceil(math.sqrt(math.prod(self.shape) / _RASTER_PIXELS))
        ys, xs = (np.minimum(np.arange(0, n, step) + step // 2, n - 1) + 0.5 for n in self.shape)
        return self.at(ys, xs), (float(step), float(step))


def interpolated(values: Array, cell_size: tuple[float, float], ys: Array, xs: Array) -> Array:
    """(ys, xs): the cells' values, bilinearly, at positions in pixels from the image's corner."""
    return Field(values[..., None], cell_size, np.ones(values.shape, bool)).at(ys, xs)[..., 0]


def _nearest(values: Array, scale: tuple[float, float], ys: Array, xs: Array) -> Array:
    rows, columns = (
        np.minimum((pixels / size).astype(np.intp), count - 1)
        for pixels, size, count in zip((ys, xs), scale, values.shape, strict=True)
    )
    used, repeats = np.unique(rows, return_inverse=True)
    return np.asarray(values[used].take(columns, axis=1)[repeats])


@kernel
def _vote(
    labels: Array,
    leads: Array,
    tops: Array,
    bottoms: Array,
    downs: Array,
    lefts: Array,
    rights: Array,
    acrosses: Array,
    found: Array,
) -> None:
    for y in range(tops.size):
        upper, lower, down = labels[tops[y]], labels[bottoms[y]], np.float64(downs[y])
        upper_leads, lower_leads = leads[tops[y]], leads[bottoms[y]]
        for x in range(lefts.size):
            left, right, across = lefts[x], rights[x], acrosses[x]
            voters = upper[left], upper[right], lower[left], lower[right]
            winner = voters[0]
            if voters[1] != winner or voters[2] != winner or voters[3] != winner:
                votes = (
                    upper_leads[left] * (1 - down) * (1 - across),
                    upper_leads[right] * (1 - down) * across,
                    lower_leads[left] * down * (1 - across),
                    lower_leads[right] * down * across,
                )
                most = 0.0
                for candidate in voters:
                    total = 0.0
                    for voter in range(4):
                        total += votes[voter] if voters[voter] == candidate else 0.0
                    if total > most:
                        winner, most = candidate, total
            found[y, x] = winner
