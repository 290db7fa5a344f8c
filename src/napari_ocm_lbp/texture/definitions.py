"""Each operator's one definition: its arguments, and the histograms that it counts."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from napari_ocm_lbp.texture.patterns import Coding, Histogram, Mean, Pattern
from napari_ocm_lbp.texture.sampling import UNIT, Center, Magnitude, Ray, Total, Value


@dataclass(frozen=True)
class Parameter:
    """An operator's argument. ``usual`` is a value to start from in an editor."""

    symbol: str
    meaning: str
    lowest: float
    highest: float
    usual: float
    whole: bool = False


@dataclass(frozen=True)
class Definition:
    """A row of the operator table. With ``repeats``, the last argument may come many times."""

    build: Callable[..., list[Histogram]]
    parameters: tuple[Parameter, ...]
    summary: str
    repeats: bool = False
    has_threshold: bool = False
    """The last argument is a threshold in gray levels."""


def _circle(points: int, radius: float) -> tuple[Value, ...]:
    return tuple(Ray(points, point, (radius,)) for point in range(points))


def _spokes(points: int, first: int, last: int) -> tuple[Value, ...]:
    return tuple(Ray(points, point, tuple(range(first, last + 1))) for point in range(points))


def _magnitudes(points: int, radius: float) -> tuple[Value, ...]:
    return tuple(map(Magnitude, _circle(points, radius)))


def _against_their_mean(values: tuple[Value, ...]) -> Pattern:
    return Pattern(values, scale=len(values), against=Total(values))


def _count(pattern: Pattern, reach: float, name: str = "") -> Histogram:
    return Histogram((pattern,), math.ceil(reach), name)


def _lbp(points: int, radius: float) -> list[Histogram]:
    return [_count(Pattern(_circle(points, radius)), radius)]


def _albp(points: int, radius: float) -> list[Histogram]:
    return [_count(_against_their_mean(_circle(points, radius)), radius)]


def _lmbp(points: int, radius: float) -> list[Histogram]:
    return [_count(_against_their_mean(_magnitudes(points, radius)), radius)]


def _wlbp(points: int, radius: float) -> list[Histogram]:
    return [_count(Pattern(_circle(points, radius), weight=Total(_circle(4, radius))), radius)]


def _sblbp(points: int, radius: int) -> list[Histogram]:
    return [_count(Pattern(_spokes(points, 1, radius)), radius)]


def _rblbp(points: int, width: int, count: int) -> list[Histogram]:
    rings = tuple(Total(_spokes(points, i * width + 1, (i + 1) * width)) for i in range(count))
    return [_count(Pattern(rings, Coding.CODE), count * width)]


def _ish(points: int, *radii: float) -> list[Histogram]:
    patterns = tuple(Pattern(_circle(points, radius), Coding.U2) for radius in radii)
    return [Histogram(patterns, math.ceil(max(radii)))]


def _ltp(points: int, radius: float, levels: float) -> list[Histogram]:
    circle, threshold = _circle(points, radius), levels * UNIT
    return [
        _count(Pattern(circle, threshold=threshold), radius, "upper"),
        _count(Pattern(circle, scale=-1, threshold=threshold), radius, "lower"),
    ]


def _clbp(points: int, radius: float) -> list[Histogram]:
    magnitudes = _magnitudes(points, radius)
    mean_magnitude = Mean(Total(magnitudes), math.ceil(radius), parts=points)
    return [
        _count(Pattern(_circle(points, radius)), radius, "sign"),
        _count(Pattern(magnitudes, threshold=mean_magnitude), radius, "magnitude"),
        _count(Pattern((Center(),), Coding.CODE, threshold=Mean(Center(), 0)), radius, "center"),
    ]


HIGHEST_THRESHOLD = 2**32

_P = Parameter("P", "number of neighbors", 2, 32, 8, whole=True)
_R = Parameter("R", "radius in pixels", 1 / 256, 64, 2)
_WHOLE_R = Parameter("R", "radius in pixels", 1, 64, 3, whole=True)
_N = Parameter("N", "number of rings", 1, 8, 3, whole=True)
_T = Parameter("t", "threshold in gray levels", 0, HIGHEST_THRESHOLD, 5)

DEFINITIONS = {
    "lbp": Definition(_lbp, (_P, _R), "Each neighbor against the center"),
    "albp": Definition(_albp, (_P, _R), "Each neighbor against the neighbors' mean"),
    "sblbp": Definition(_sblbp, (_P, _WHOLE_R), "Each spoke's mean against the center"),
    "rblbp": Definition(_rblbp, (_P, _WHOLE_R, _N), "Each ring's mean against the center"),
    "ish": Definition(_ish, (_P, _R), "Uniform patterns, added over radii", repeats=True),
    "ulbp": Definition(_ish, (_P, _R), "Uniform patterns, which tell directions apart"),
    "ltp": Definition(
        _ltp,
        (_P, _R, _T),
        "Neighbors clearly above, and clearly below, the center",
        has_threshold=True,
    ),
    "clbp": Definition(_clbp, (_P, _R), "Sign, magnitude and center, against the image's means"),
    "lmbp": Definition(_lmbp, (_P, _R), "Each difference's size against the mean size"),
    "wlbp": Definition(_wlbp, (_P, _R), "As lbp, but spots and ridges weigh more than flat areas"),
}
