"""Local binary patterns as a feature family: an operator with its arguments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache, partial
from typing import Self

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.features.family import TileCounter, TileFamily, reach_of
from napari_ocm_lbp.features.grid import Grid
from napari_ocm_lbp.features.patches import Reach, TilePixels
from napari_ocm_lbp.features.tiles import Source, Tile, cut_into_tiles, map_tiles
from napari_ocm_lbp.progress import track_stream
from napari_ocm_lbp.properties import cached_property
from napari_ocm_lbp.texture.definitions import DEFINITIONS
from napari_ocm_lbp.texture.patterns import Histogram, Mean
from napari_ocm_lbp.texture.program import Program, compile_program
from napari_ocm_lbp.texture.sampling import Center
from napari_ocm_lbp.texture.scanning import add_up, scan

Means = dict[int, dict[Mean, Fraction]]
"""Means over the whole image, by the factor that it is shrunk by."""

_MEAN_ROUNDING = Fraction(1, 2**40)
"""A float sum is lowered by this share, so that a flat image still ties with its mean."""

_FLOAT_GRAY_LEVEL = (1 - 2**-16) / 255
"""Just under 1 / 255, so that a step of t levels still reaches t after rounding to float32."""


@dataclass(frozen=True)
class Operator(TileFamily):
    """Such as ``lbp(8,2)``, or ``lbp(8,2)@4`` on a shrunk image."""

    name: str
    arguments: tuple[float, ...]
    shrink: int = 1

    is_histogram = True

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Operator, (self.name, self.arguments, self.shrink)

    @property
    def key(self) -> str:
        text = f"{self.name}({','.join(f'{value:.12g}' for value in self.arguments)})"
        return text if self.shrink == 1 else f"{text}@{self.shrink}"

    @cached_property
    def histograms(self) -> tuple[Histogram, ...]:
        return tuple(DEFINITIONS[self.name].build(*self.arguments))

    @cached_property
    def margin(self) -> int:
        return max(each.margin for each in self.histograms) * self.shrink + self.shrink // 2

    @property
    def coarsest(self) -> int:
        return self.shrink

    @property
    def depends_on_scale(self) -> bool:
        return DEFINITIONS[self.name].has_threshold

    @property
    def is_local(self) -> bool:
        return not (self.means or self.counts_gray_levels)

    @property
    def counts_gray_levels(self) -> bool:
        """Whether it has a threshold too large for an image that runs from 0 to 1."""
        return DEFINITIONS[self.name].has_threshold and self.arguments[-1] >= 1

    @cached_property
    def is_weighted(self) -> bool:
        """If so, its counts are the pixels, then the sums of the weights, then of their squares."""
        return self.histograms[0].patterns[0].weight is not None

    @cached_property
    def means(self) -> tuple[Mean, ...]:
        """The means over the whole image that it compares with."""
        patterns = (pattern for histogram in self.histograms for pattern in histogram.patterns)
        return tuple(each.threshold for each in patterns if isinstance(each.threshold, Mean))

    def with_threshold(self, threshold: float) -> Self:
        return replace(self, arguments=(*self.arguments[:-1], threshold))

    def column_names(self) -> list[str]:
        parts = [(histogram.name, histogram.bin_count) for histogram in self.histograms]
        if self.is_weighted:
            parts = [(name, parts[0][1]) for name in ("linear", "squared")]
        named = [(f"{self}.{name}" if name else self.key, bins) for name, bins in parts]
        return [f"{name}[{k}]" for name, bins in named for k in range(bins)]

    @classmethod
    def counter(cls, families: Sequence[Self], source: Source) -> TileCounter:
        return partial(_count_tile, *fit_to_image(families, source))

    def columns(self, sums: Array) -> Array:
        """Each histogram, divided by its own total."""
        if self.is_weighted:
            weights = np.maximum(sums[..., 1:], 0).reshape(*sums.shape[:-1], 2, -1)
            # Where all is flat, no pattern has any weight.
            shares = np.nan_to_num(_shares(weights)).reshape(*sums.shape[:-1], -1)
            return np.where(sums[..., :1] > 0, shares, np.nan)
        if len(self.histograms) == 1:
            return _shares(sums)
        ends = np.cumsum([histogram.bin_count for histogram in self.histograms])
        return np.concatenate([_shares(part) for part in np.split(sums, ends[:-1], -1)], -1)


def _shares(counts: Array) -> Array:
    if counts.ndim == 1:  # One region; with a thousand patches, every call counts.
        return counts / (sum(counts.tolist()) or np.nan)
    with np.errstate(invalid="ignore"):
        return np.asarray(counts / counts.sum(-1, keepdims=True))


def _count_tile(operators: tuple[Operator, ...], means: Means, pixels: TilePixels) -> list[Array]:
    found = {}
    for shrink, (program, places) in _plan(operators).items():
        result = scan(pixels.patch(shrink), program, means.get(shrink, {}))
        for operator, bins in places.items():
            found[operator] = counts = result.counts[..., bins]
            if operator.is_weighted:
                parts = counts.sum(-1, keepdims=True), *result.weighted[..., bins]
                found[operator] = np.concatenate(parts, -1, dtype=np.float64)
    return [found[operator] for operator in operators]


@lru_cache(maxsize=64)
def _plan(operators: tuple[Operator, ...]) -> dict[int, tuple[Program, dict[Operator, slice]]]:
    """One program for each scale, and where each operator's bins are among its counts."""
    plan = {}
    for shrink in sorted({operator.shrink for operator in operators}):
        histograms: list[Histogram] = []
        places = {}
        for operator in operators:
            if operator.shrink == shrink:
                first = sum(histogram.bin_count for histogram in histograms)
                histograms += operator.histograms
                places[operator] = slice(first, sum(each.bin_count for each in histograms))
        plan[shrink] = compile_program(tuple(histograms)), places
    return plan


def fit_to_image(
    operators: Sequence[Operator], source: Source
) -> tuple[tuple[Operator, ...], Means]:
    """The operators with thresholds in the image's own units, and the means that they need.

    A gray level is 1, except in a float image that runs from 0 to 1, where it is 1 / 255. The mean
    tells such an image from one that runs to 255, and a few bright pixels do not sway it.
    """
    wanted = [(operator.shrink, mean) for operator in operators for mean in operator.means]
    if source.pixels.dtype.kind != "f" or not any(each.counts_gray_levels for each in operators):
        return tuple(operators), _find_means(source, operators, wanted)
    level = Mean(Center(), 0)
    means = _find_means(source, operators, [*wanted, (1, level)])
    if abs(means[1][level]) > 1:
        return tuple(operators), means
    scaled = (
        each.with_threshold(each.arguments[-1] * _FLOAT_GRAY_LEVEL)
        if each.counts_gray_levels
        else each
        for each in operators
    )
    return tuple(scaled), means


def _find_means(
    source: Source, operators: Sequence[Operator], wanted: list[tuple[int, Mean]]
) -> Means:
    """A first pass over the image, if any mean is ``wanted``. It is exact on integers."""
    if not (wanted := list(dict.fromkeys(wanted))):
        return {}
    reach = reach_of([operator for operator in operators if not operator.is_local])
    tiles = cut_into_tiles(source, Grid.whole(source.shape))
    results = map_tiles(partial(_sum_tile, reach, wanted), tiles, reach.pixels)
    by_mean = zip(*track_stream(results, "Finding the image's means", len(tiles)), strict=True)
    means: Means = {}
    for (shrink, mean), parts in zip(wanted, by_mean, strict=True):
        total = sum((total for total, _ in parts), Fraction())
        if source.pixels.dtype.kind == "f":
            total -= abs(total) * _MEAN_ROUNDING
        pixels = max(1, sum(pixels for _, pixels in parts))
        means.setdefault(shrink, {})[mean] = total / pixels / mean.parts
    return means


def _sum_tile(
    reach: Reach, wanted: list[tuple[int, Mean]], tile: Tile
) -> list[tuple[Fraction, int]]:
    pixels = TilePixels(tile, reach)
    return [add_up(pixels.patch(shrink), mean) for shrink, mean in wanted]
