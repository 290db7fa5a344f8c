"""The first pass, for operators that compare with a mean over the whole image."""

import math
from fractions import Fraction
from functools import partial

from napari_ocm_lbp.features.grid import Grid
from napari_ocm_lbp.features.patches import TilePixels, reach_of
from napari_ocm_lbp.features.tiles import Source, Tile, cut_into_tiles, map_tiles
from napari_ocm_lbp.progress import track_stream
from napari_ocm_lbp.texture.operators import Features
from napari_ocm_lbp.texture.patterns import Coding, Histogram, Mean, Pattern
from napari_ocm_lbp.texture.program import compile_program
from napari_ocm_lbp.texture.scanning import scan

_ROUNDING = Fraction(1, 2**40)
"""A float sum is lowered by this share, so that a flat image still ties with its mean."""


Means = dict[int, dict[Mean, Fraction]]
"""By the factor that the image is shrunk by."""


def find_means(source: Source, operators: Features) -> Means:
    """The means that ``operators`` need, exact on integer images."""
    if not (needy := tuple(operator for operator in operators if operator.means)):
        return {}
    wanted = list(dict.fromkeys((each.shrink, mean) for each in needy for mean in each.means))
    tiles = cut_into_tiles(source, Grid.whole(source.shape))
    results = map_tiles(partial(_sum_tile, needy, wanted), tiles, reach_of(needy))
    by_mean = zip(*track_stream(results, "Finding the image's means", len(tiles)), strict=True)
    means: Means = {}
    for (shrink, mean), parts in zip(wanted, by_mean, strict=True):
        total = sum((total for total, _ in parts), Fraction())
        if source.pixels.dtype.kind == "f":
            total -= abs(total) * _ROUNDING
        pixels = max(1, sum(pixels for _, pixels in parts))
        means.setdefault(shrink, {})[mean] = total / pixels / mean.parts
    return means


def _sum_tile(
    operators: Features, wanted: list[tuple[int, Mean]], tile: Tile
) -> list[tuple[Fraction, int]]:
    pixels, sums = TilePixels(tile, operators), []
    for shrink, mean in wanted:
        histogram = Histogram((Pattern((), Coding.CODE, against=mean.value),), mean.margin)
        result = scan(pixels.patch(shrink), compile_program((histogram,)), {}, sums=True)
        values = result.sums.tolist()
        total = math.fsum(values) if result.sums.dtype.kind == "f" else sum(values)
        sums.append((Fraction(total), int(result.counts.sum())))
    return sums
