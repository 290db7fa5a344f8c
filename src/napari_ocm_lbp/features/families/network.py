"""A pretrained vision transformer as a feature family."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.features.experts import NETWORK_LAST, NETWORK_MIDDLE
from napari_ocm_lbp.features.family import Features, FieldFamily
from napari_ocm_lbp.features.fields import Field
from napari_ocm_lbp.features.grid import Grid
from napari_ocm_lbp.features.pretrained.tokens import (
    TILE_PATCHES,
    NetworkSpec,
    Tokens,
    find_tokens,
    usual_levels,
)
from napari_ocm_lbp.features.pretrained.weights import DINOV2_SMALL, fetch
from napari_ocm_lbp.features.tiles import Source

_PARTS = ("middle mean", "middle spread", "last mean")
_FOLDED = 128
"""Columns of each part. All 384 scored only 0.5 points more on public sets, and slow strokes."""

PATCH_SIDES = (8, 10, 12, 16, 20, 24, 32, 40, 48, 64)
"""Few, so that one more image seldom changes the choice, which would run the network again."""
_PATCHES_IN_A_BLOCK = 4

_tokens_of: WeakKeyDictionary[Source, dict[NetworkSpec | None, Tokens]] = WeakKeyDictionary()
"""An image's cells and all its regions share one run."""


@dataclass(frozen=True)
class Network(FieldFamily):
    """The mean and the spread of the network's tokens."""

    spec: NetworkSpec | None = None
    """A study chooses one for all its images. Without it, each is shown as suits it alone."""

    key = "network"
    margin = 0
    depends_on_scale = True
    uses_color = True
    is_local = False

    def column_names(self) -> list[str]:
        return [f"{self}[{part} {k}]" for part in _PARTS for k in range(_FOLDED)]

    def fields(self, source: Source) -> dict[str, Field]:
        tokens = self._tokens(source)
        layers = {NETWORK_MIDDLE: tokens.middle, NETWORK_LAST: tokens.last}
        return {name: Field(each, tokens.step, tokens.valid > 0) for name, each in layers.items()}

    def columns_by_field(self) -> dict[str, int]:
        weights = self.spec.weights if self.spec else DINOV2_SMALL
        return dict.fromkeys((NETWORK_MIDDLE, NETWORK_LAST), weights.width)

    def sums(self, source: Source, grid: Grid, region: Array | None) -> Array:
        """Valid pixels; then their sums of the middle layer, of its squares, and of the last."""
        tokens = self._tokens(source)
        middle, last = tokens.middle, tokens.last
        ones = np.ones((*tokens.valid.shape, 1), np.float32)
        moments = np.concatenate([ones, middle, _folded(middle**2), _folded(last)], axis=-1)
        moments *= tokens.valid[..., None]
        if region is None:
            return _sums_on(grid, moments, tokens.step)
        return _sums_within(region, grid, moments, tokens.step)

    def columns(self, sums: Array) -> Array:
        means = sums[..., 1:] / np.where(sums[..., :1] > 0, sums[..., :1], np.nan)
        middle, squares, last = np.split(means, [-2 * _FOLDED, -_FOLDED], axis=-1)
        spread = np.sqrt(np.maximum(squares - _folded(middle**2), 0))
        return np.concatenate([_folded(middle), spread, last], axis=-1)

    def _tokens(self, source: Source) -> Tokens:
        known = _tokens_of.setdefault(source, {})
        if self.spec not in known:
            spec = self.spec or NetworkSpec(
                fetch(), usual_patch([source.shape]), usual_levels([source])
            )
            known[self.spec] = find_tokens(source, spec)
        return known[self.spec]


def network_in(features: Features) -> Network | None:
    return next((family for family in features if isinstance(family, Network)), None)


def network_spec_in(features: Features) -> NetworkSpec | None:
    return network.spec if (network := network_in(features)) else None


def with_network_spec(features: Features, spec: NetworkSpec | None) -> Features:
    return tuple(Network(spec) if isinstance(each, Network) else each for each in features)


def usual_patch(shapes: Sequence[Shape], block: float = math.inf) -> int:
    """The patch that shows such images in about one tile, but is well within a block."""
    side = math.sqrt(median_low(map(math.prod, shapes)))
    wanted = min(side / TILE_PATCHES, block / _PATCHES_IN_A_BLOCK)
    return min(PATCH_SIDES, key=lambda patch: abs(math.log(patch / wanted)))


def _folded(values: Array) -> Array:
    """Column k is the sum of columns k, k + 128 and so on: a projection with nothing to store."""
    folded = np.zeros((*values.shape[:-1], _FOLDED), values.dtype)
    for start in range(0, values.shape[-1], _FOLDED):
        part = values[..., start : start + _FOLDED]
        folded[..., : part.shape[-1]] += part
    return folded


def _sums_on(grid: Grid, moments: Array, step: tuple[float, float]) -> Array:
    """Each grid entry's sum, over its pixels, of the values of the patch that they lie in."""
    for axis, edges in enumerate((grid.rows, grid.columns)):
        lines = np.moveaxis(moments, axis, 0)
        pixels = np.arange(edges[0], edges[-1])
        entries = np.searchsorted(edges, pixels, "right") - 1
        sums = _overlaps(entries, pixels, step[axis], len(lines)) @ lines.reshape(len(lines), -1)
        moments = np.moveaxis(sums.reshape(-1, *lines.shape[1:]), 0, axis)
    return np.ascontiguousarray(moments)


def _overlaps(entries: Array, pixels: Array, step: float, patches: int) -> Any:
    from scipy.sparse import csr_array

    places = entries, _patch_of(pixels, step)
    return csr_array((np.ones(len(pixels), np.float32), places), (entries[-1] + 1, patches))


def _sums_within(region: Array, grid: Grid, moments: Array, step: tuple[float, float]) -> Array:
    """As ``_sums_on``, over the pixels that ``region`` chooses."""
    sums = np.zeros((*grid.shape, moments.shape[-1]))
    for row, (top, bottom) in enumerate(pairwise(grid.rows)):
        for column, (left, right) in enumerate(pairwise(grid.columns)):
            ys, xs = np.arange(top, bottom), np.arange(left, right)
            rows, tops = np.unique(_patch_of(ys, step[0]), return_index=True)
            columns, lefts = np.unique(_patch_of(xs, step[1]), return_index=True)
            chosen = region[top - grid.rows[0] :, left - grid.columns[0] :][: ys.size, : xs.size]
            areas = np.add.reduceat(np.add.reduceat(chosen, lefts, 1, np.int64), tops, 0)
            sums[row, column] = np.einsum("ij,ijk", areas, moments[np.ix_(rows, columns)])
    return sums


def _patch_of(pixels: Array, step: float) -> Array:
    return ((pixels + 0.5) / step).astype(np.intp)
