"""The small cells of a fine map, and the fields that its experts read."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.features.experts import (
    MEASURES,
    PATTERNS,
    SURROUNDINGS,
    TONE,
    WIDE_PATTERNS,
    ExpertSpec,
)
from napari_ocm_lbp.features.families.tone import COLUMNS, Tone
from napari_ocm_lbp.features.family import FeatureFamily, Features, field_families, tile_families
from napari_ocm_lbp.features.fields import Field
from napari_ocm_lbp.features.fine_counting import CellValues
from napari_ocm_lbp.features.grid import Windows
from napari_ocm_lbp.properties import cached_property

_WIDE_MARGIN = 8
_COLOR = ("brightness", "red share", "blue share")
_LOOK = (*_COLOR, "gray spread@1", "gray contrast@1", "gray contrast@4")
_SURROUNDING_SIGMAS = (0, 1, 2.5, 6, 14)
"""In cells."""
COLOR_COLUMNS = slice(2 * len(_LOOK), 2 * len(_LOOK) + len(_COLOR))
"""Where the surroundings hold brightness and color, in a window that evens out the texture."""


@dataclass(frozen=True, eq=False)
class FineCells:
    """Each cell is described by its own pixels. Experts average that over their windows."""

    windows: Windows
    """The map's cells, each of which is its own window."""
    cell: int
    """The side that was counted. In a very large image, the map's cells are multiples of it."""
    valid_pixels: Array
    known: Array
    """(rows, cols): the cells that get a label."""
    own_fields: Mapping[str, Field]

    @classmethod
    def of(
        cls, values: CellValues, features: Features, windows: Windows, cell: int, allowed: Array
    ) -> "FineCells":
        """Of the ``allowed`` cells that have a valid pixel. ``values`` is completed in place."""
        known = allowed & (values.valid > 0) & values.counted.any(axis=(0, 1)).all()
        nearest: dict[bytes, tuple[Array, ...]] = {}
        parts: dict[str, list[Array]] = {}
        for number, (family, columns) in enumerate(values.columns_by_family(features)):
            # Nothing is counted within a family's margin of an edge, so the cells there borrow.
            counted = np.ascontiguousarray(values.counted[..., number])
            if (key := counted.tobytes()) not in nearest:
                nearest[key] = _nearest_counted(counted, known)
            rows, cols, from_rows, from_cols = nearest[key]
            columns[rows, cols] = columns[from_rows, from_cols]
            for name in _fields_of(family, features):
                parts.setdefault(name, []).append(columns)
        arrays = {
            name: values.patterns if name == PATTERNS else np.concatenate(each, axis=-1)
            for name, each in parts.items()
        }
        step = windows.stride, windows.stride
        fields = {name: Field(array, step, known) for name, array in arrays.items()}
        return cls(windows, cell, values.valid, known, fields)

    @property
    def step(self) -> tuple[float, float]:
        return self.windows.stride, self.windows.stride

    @cached_property
    def look(self) -> Array | None:
        """(rows, cols, ``_LOOK``): the main columns of ``tone``, if that was counted."""
        if TONE not in self.own_fields:
            return None
        return self.own_fields[TONE].values.take([COLUMNS.index(name) for name in _LOOK], axis=-1)

    @cached_property
    def fields(self) -> Mapping[str, Field]:
        """With the surroundings: the look in ever wider windows, and the steps between them."""
        if self.look is None or SURROUNDINGS in self.own_fields:
            return self.own_fields
        look = Field(self.look, self.step, self.known)
        levels = np.concatenate(
            [look.blurred(sigma * self.cell).values for sigma in _SURROUNDING_SIGMAS], axis=-1
        )
        steps = levels[..., : -len(_LOOK)] - levels[..., len(_LOOK) :]
        surroundings = Field(np.concatenate([levels, steps], axis=-1), self.step, self.known)
        return {**self.own_fields, SURROUNDINGS: surroundings}

    @cached_property
    def edges(self) -> tuple[Array, Array]:
        """How much each cell differs in color from the next one down, and the next one across.

        1 is usual in this image. It is infinite beside a cell that is not known.
        """
        colors = np.zeros((1, *self.known.shape), np.float32)
        if self.look is not None:
            gray, red, blue = (np.square(self.look[..., k]) for k in range(len(_COLOR)))
            colors = np.stack([gray, 2 * gray * (2 * red - 1), 2 * gray * (2 * blue - 1)])
        squares = [np.square(np.diff(colors, axis=axis)).sum(axis=0) for axis in (1, 2)]
        pairs = self.known[1:] & self.known[:-1], self.known[:, 1:] & self.known[:, :-1]
        inner = np.concatenate([each[pair] for each, pair in zip(squares, pairs, strict=True)])
        usual = np.float32(inner.mean(dtype=np.float64) if inner.any() else 1)
        down, across = (
            np.where(pair, np.sqrt(each / usual), np.float32(np.inf))
            for each, pair in zip(squares, pairs, strict=True)
        )
        return down, across

    def coarsened(self, windows: Windows) -> "FineCells":
        """On larger cells, each a whole number of these. Their map is a quick sketch of ours."""
        factor = windows.stride // self.windows.stride
        step, known = (windows.stride, windows.stride), _pooled(self.known, factor) > 0
        counts = np.maximum(_pooled(self.known, factor), 1)[..., None]
        fields = dict(self.fields)
        for name, field in self.fields.items():
            if name == SURROUNDINGS:
                # Trees are not linear, so they get inputs like those that they have learned.
                fields[name] = Field(field.values[self.windows.holding(windows)], step, known)
            elif field.known is self.known:
                means = _pooled(field.values * self.known[..., None], factor) / counts
                means = means.round() if field.values.dtype == np.uint8 else means
                fields[name] = Field(means.astype(field.values.dtype), step, known)
        valid_pixels = _pooled(self.valid_pixels, factor).astype(np.int64)
        return FineCells(windows, self.cell, valid_pixels, known, fields)

    def fields_of(self, spec: ExpertSpec) -> list[Field]:
        return [self.fields[name] for name in spec.fields if name in self.fields]

    def inputs(self, spec: ExpertSpec, cells: Array) -> Array:
        """(cells, columns): what an expert sees at some cells, given by their flat indices."""
        centers = (np.column_stack(np.unravel_index(cells, self.known.shape)) + 0.5) * self.step
        sigma = spec.sigma * self.cell
        return np.hstack([field.sample(centers, sigma) for field in self.fields_of(spec)])


def columns_by_field(features: Features) -> dict[str, int]:
    """The columns of each field that ``features`` give."""
    widths: dict[str, int] = {}
    for family in tile_families(features):
        for name in _fields_of(family, tile_families(features)):
            widths[name] = widths.get(name, 0) + family.column_count
    for each in field_families(features):
        widths |= each.columns_by_field()
    if TONE in widths:
        widths[SURROUNDINGS] = (2 * len(_SURROUNDING_SIGMAS) - 1) * len(_LOOK)
    return widths


def _fields_of(family: FeatureFamily, features: Features) -> tuple[str, ...]:
    if not family.is_histogram:
        return (TONE if isinstance(family, Tone) else MEASURES,)
    widest = max(each.margin for each in features if each.is_histogram)
    # Where no pattern is wide, the large window reads them all.
    is_wide = family.margin >= _WIDE_MARGIN or family.coarsest > 1 or widest < _WIDE_MARGIN
    return (PATTERNS, WIDE_PATTERNS) if is_wide else (PATTERNS,)


def _pooled(values: Array, factor: int) -> Array:
    """Sums over squares of cells."""
    sums = np.zeros_like(values[::factor, ::factor], np.float32)
    for down, across in np.ndindex(factor, factor):
        part = values[down::factor, across::factor]
        sums[: part.shape[0], : part.shape[1]] += part
    return sums


def _nearest_counted(counted: Array, known: Array) -> tuple[Array, ...]:
    """Rows and columns: of the known cells that were not counted, and of the nearest that was."""
    from scipy.ndimage import distance_transform_edt

    rows, columns = np.nonzero(known & ~counted)
    if not rows.size:
        return rows, columns, rows, columns
    nearest = distance_transform_edt(~counted, return_distances=False, return_indices=True)
    return rows, columns, *nearest[:, rows, columns]
