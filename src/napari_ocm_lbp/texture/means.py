"""The first pass, for operators that compare with a mean over the whole image."""

from fractions import Fraction
from functools import partial

from napari_ocm_lbp.progress import track_stream
from napari_ocm_lbp.texture.grid import Grid
from napari_ocm_lbp.texture.operators import Features
from napari_ocm_lbp.texture.patches import read_patch
from napari_ocm_lbp.texture.patterns import Coding, Histogram, Mean, Pattern
from napari_ocm_lbp.texture.scanning import scan
from napari_ocm_lbp.texture.tiles import Source, Tile, cut_into_tiles
from napari_ocm_lbp.workers import map_anywhere

_ROUNDING = Fraction(1, 2**40)
"""A float sum is lowered by this share, so that a flat image still ties with its mean."""


def find_means(source: Source, operators: Features) -> dict[Mean, Fraction]:
    """The means that ``operators`` need, exact on integer images."""
    wanted = list(dict.fromkeys(mean for operator in operators for mean in operator.means))
    if not wanted:
        return {}
    tiles = cut_into_tiles(source, Grid((0, source.shape[0]), (0, source.shape[1])))
    results = map_anywhere(partial(_sum_tile, wanted), tiles)
    by_mean = zip(*track_stream(results, "Finding the image's means", len(tiles)), strict=True)
    means = {}
    for mean, parts in zip(wanted, by_mean, strict=True):
        total = sum((total for total, _ in parts), Fraction())
        if source.pixels.dtype.kind == "f":
            total -= abs(total) * _ROUNDING
        means[mean] = total / max(1, sum(pixels for _, pixels in parts)) / mean.parts
    return means


def _sum_tile(wanted: list[Mean], tile: Tile) -> list[tuple[Fraction, int]]:
    patch = read_patch(tile, max(mean.margin for mean in wanted))
    sums = []
    for mean in wanted:
        histogram = Histogram((Pattern((), Coding.CODE, against=mean.value),), mean.margin)
        result = scan(patch, (histogram,), {}, sums=True)
        total = sum(map(Fraction, result.sums.tolist()), Fraction())
        sums.append((total, int(result.counts.sum())))
    return sums
