"""From pixels to binary codes: the sums that patterns compare, each computed once.

These functions are traced, so they run once for a set of patterns and not for each pixel.
"""

import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby
from typing import Any

from numba import types

from napari_ocm_lbp.texture.lanes import WIDTH
from napari_ocm_lbp.texture.patterns import Pattern
from napari_ocm_lbp.texture.sampling import (
    UNIT,
    ZERO,
    Center,
    Magnitude,
    Ray,
    Total,
    Value,
    rays_in,
    sample_count,
)
from napari_ocm_lbp.texture.tracing import Traced, Tracer

_ROUNDOFF = 1.01 * 2.0**-24
"""The unit roundoff of float32, with room for the errors of errors, which the bound omits."""

_MOST_WRITTEN_OUT = 512
"""With more samples than this, long rays are summed in loops, which compile sooner."""

_POWERS_OF_TWO = (2, 4, 8, 16, 32)
"""Dividing the one bar by such a scale is as exact as multiplying all values by it."""

_LOW_BITS = 2**32 - 1


@dataclass(frozen=True)
class Arithmetic:
    """The Numba types that pixels are stored and summed in."""

    stored: Any
    summed: Any
    is_whole: bool = False
    """The pixels are known to be whole numbers of at most 16 bits."""

    @property
    def is_approximate(self) -> bool:
        return bool(self.summed == types.float32)

    @property
    def subtracts_first(self) -> bool:
        """Weighted 64-bit pixels would round or overflow, so their differences are weighted."""
        return bool(self.stored.bitwidth == 64)

    @property
    def gray_level(self) -> int:
        """What a difference of 1 counts for in a sum. Floats can take fractions as weights."""
        return 1 if isinstance(self.summed, types.Float) else UNIT


def trace_codes(
    patterns: tuple[Pattern, ...],
    arithmetic: Arithmetic,
    pitch: int,
    tracer: Tracer,
    pixels: Any,
    thresholds: Any,
    codes: Any,
    weights: Any,
    largest: Any,
) -> Any:
    """Store each pattern's code and weight for the centers at ``pixels``, in rows of ``pitch``.

    Approximate arithmetic returns whether any comparison was so near to a tie that rounding could
    have decided it. For that it needs the ``largest`` absolute value among the pixels.
    """
    # In this order few sums wait at a time, so most of them stay in registers.
    ordered = sorted(
        enumerate(patterns), key=lambda each: (not _is_circle(each[1]), _outward(*each[1].values))
    )
    sums = _Sums([pattern for _, pattern in ordered], arithmetic, pitch, tracer, pixels)
    rough = _RoughComparer(tracer, largest) if arithmetic.is_approximate else None
    for index, pattern in ordered:
        threshold = None
        if pattern.threshold:
            stored = types.float64 if arithmetic.gray_level == 1 else types.int64
            threshold = tracer.load_one(thresholds, stored, index, arithmetic.summed)
        bits = []
        for bar, values in sums.sides(pattern, threshold):
            bits += rough.compare(values, bar) if rough else [value >= bar for value in values]
        tracer.store(codes, index * WIDTH, _code(bits, tracer, arithmetic))
        if rough:
            # Unless it is stored, LLVM leaves this work to the end, and spills all its inputs.
            tracer.store(weights, 2 * index * WIDTH, rough.nearest)
        elif pattern.weight is not None:
            for part, weight in enumerate(_as_float64(sums.whole_value(pattern.weight))):
                tracer.store(weights, (2 * index + part) * WIDTH, weight)
    return rough.saw_near_tie() if rough else None


class _RoughComparer:
    """Compares rounded sums, and tells whether rounding could have decided any comparison.

    The bar is lowered by a bound of the rounding error. A value at or below that has truly
    failed. A value that passes it by twice the bound has truly passed. Between them is a near tie.
    """

    def __init__(self, tracer: Tracer, largest: Any) -> None:
        self._largest = tracer.repeat(largest, types.float32, types.float32)
        self.nearest = self._largest
        """The least that a value passed a lowered bar by; twice its bound counts as ``largest``."""

    def compare(self, values: list[Traced], bar: Traced) -> list[Traced]:
        """``value >= bar`` for each."""
        errors = [value.error + bar.error for value in values]
        if not any(errors):
            return [value >= bar for value in values]
        bound = (max(errors) + bar.size) * _ROUNDOFF  # Lowering the bar rounds once more.
        low_bar = bar - self._largest * bound
        gaps = (value - low_bar for value, error in zip(values, errors, strict=True) if error)
        self.nearest = _least_gap(self.nearest, reduce(_least_gap, gaps) * (0.5 / bound))
        pairs = zip(values, errors, strict=True)
        return [value > low_bar if error else value >= bar for value, error in pairs]

    def saw_near_tie(self) -> Any:
        return (self._largest.view(types.uint32) > self.nearest.view(types.uint32)).any()


def _least_gap(gap: Traced, other: Traced) -> Traced:
    """As unsigned integers, positive floats keep their order and negative ones come last."""
    first, second = gap.view(types.uint32), other.view(types.uint32)
    return (second > first).choose(first, second).view(types.float32)


def _code(bits: list[Traced], tracer: Tracer, arithmetic: Arithmetic) -> Traced:
    # Lanes as wide as the compared ones spare the CPU from narrowing every bit.
    scalar = types.uint32 if arithmetic.summed.bitwidth == 32 else types.float64
    zero = tracer.constant(0, scalar)
    powers = [bit.choose(tracer.constant(1 << p, scalar), zero) for p, bit in enumerate(bits)]
    return _total(powers or [zero]).astype(types.uint32)


def _as_float64(value: Traced) -> list[Traced]:
    """One or two parts that add up to a value exactly, in 1 / UNIT gray levels."""
    if value.is_float:
        return [value * UNIT]
    if value.scalar.bitwidth == 32:
        return [value.astype(types.float64)]
    low = value & value.tracer.constant(_LOW_BITS, value.scalar)
    return [(value - low).astype(types.float64), low.astype(types.float64)]


def _total(vectors: Iterable[Traced]) -> Traced:
    return reduce(operator.add, vectors)


def _is_circle(pattern: Pattern) -> bool:
    """Whether each bit looks at one sample."""
    return all(sample_count(bit) == 1 for bit in pattern.bits)


def _outward(*values: Value) -> tuple[float, int]:
    """The radius and direction of the last sample that some values need."""
    ends = ((ray.radii[-1], ray.point) for value in values for ray in rays_in(value))
    return max(ends, default=(0, 0))


class _Sums:
    """The values of some patterns. Rays are cut where any of them starts or ends.

    A sum of n differences is a sum of samples less n centers. The centers are left to the end,
    where they move to the other side of the comparison.
    """

    def __init__(
        self,
        patterns: list[Pattern],
        arithmetic: Arithmetic,
        pitch: int,
        tracer: Tracer,
        pixels: Any,
    ) -> None:
        self._arithmetic, self._pitch = arithmetic, pitch
        self._tracer, self._pixels = tracer, pixels
        self._center = self._pixel(0)
        self._known: dict[Value, Traced] = {}
        values = [value for pattern in patterns for value in pattern.values]
        self._users: dict[tuple[int, int, float], set[Ray]] = defaultdict(set)
        for ray in {ray for value in values for ray in rays_in(value) if len(ray.radii) > 1}:
            for radius in ray.radii:
                self._users[ray.points, ray.point, radius].add(ray)
        self._uses_loops = len(self._users) > _MOST_WRITTEN_OUT
        self._parts: dict[Value, list[Value]] = {}
        self._steps = self._order_steps(patterns)

    def sides(
        self, pattern: Pattern, threshold: Traced | None
    ) -> list[tuple[Traced, list[Traced]]]:
        """A pattern's bits in runs that share a bar: a bit is set where its value reaches it."""
        sides = []
        for centers, bits in groupby(pattern.bits, self._centers_in):
            values = [self._samples(bit) for bit in bits]
            terms = [] if pattern.against == ZERO else [self._samples(pattern.against)]
            if moved := pattern.scale * centers - self._centers_in(pattern.against):
                terms.append(self._center * (moved * self._arithmetic.gray_level))
            if threshold is not None:
                # A threshold beyond twice what it is compared with is never near a tie.
                size = 2 * (
                    abs(pattern.scale) * max(each.size for each in values)
                    + sum(each.size for each in terms)
                )
                terms.append(replace(threshold, size=size, error=size))
            bar = _total(terms or [self._zero()])
            if bar.is_float and pattern.scale in _POWERS_OF_TWO:
                sides.append((bar * (1 / pattern.scale), values))
            else:
                sides.append((bar, [value * pattern.scale for value in values]))
        return sides

    def whole_value(self, value: Value) -> Traced:
        """A value with its centers subtracted."""
        if centers := self._centers_in(value):
            return self._samples(value) - self._center * (centers * self._arithmetic.gray_level)
        return self._samples(value)

    def _centers_in(self, value: Value) -> int:
        """How many centers ``_samples`` leaves to subtract."""
        if isinstance(value, Total):
            return sum(map(self._centers_in, value.parts))
        if isinstance(value, Ray) and not self._arithmetic.subtracts_first:
            return len(value.radii)
        return 0

    def _samples(self, value: Value) -> Traced:
        while value not in self._known:
            step = next(self._steps)
            self._known[step] = self._add_up(step)
        return self._known[value]

    def _add_up(self, value: Value) -> Traced:
        if isinstance(value, Center):
            return self._center * (self._arithmetic.gray_level / UNIT)
        if isinstance(value, Magnitude):
            return abs(self.whole_value(value.of))
        if parts := self._parts[value]:
            return _total(self._known[part] for part in parts)
        return self._interpolate(value) if isinstance(value, Ray) else self._zero()

    def _order_steps(self, patterns: list[Pattern]) -> Iterator[Value]:
        """Each circle is finished by itself. Spokes and rings then grow outward together."""
        circles = [[pattern] for pattern in patterns if _is_circle(pattern)]
        for group in (*circles, patterns):
            planned = len(self._parts)
            for value in (value for pattern in group for value in pattern.values):
                self._plan(value)
            yield from sorted(list(self._parts)[planned:], key=_outward)

    def _plan(self, value: Value) -> None:
        """Enter a value in ``_parts``, after the one or two values that it is made of."""
        if value in self._parts:
            return
        parts: list[Value] = []
        if isinstance(value, Magnitude):
            parts = [value.of]
        elif isinstance(value, Total):
            parts = self._regrouped(value)
            if len(parts) > 2:
                parts = [Total(tuple(parts[:-1])), parts[-1]]
        elif isinstance(value, Ray) and (last := self._segments(value)[-1]) != value:
            parts = [replace(value, radii=value.radii[: -len(last.radii)]), last]
        for part in parts:
            self._plan(part)
        self._parts[value] = parts

    def _interpolate(self, ray: Ray) -> Traced:
        taps = ray.taps()
        if self._arithmetic.subtracts_first:
            taps.pop((0, 0), None)
        weights = {
            dy * self._pitch + dx: weight if self._arithmetic.gray_level == UNIT else weight / UNIT
            for (dy, dx), weight in taps.items()
        }
        if not weights:
            return self._zero()
        if self._uses_loops and len(ray.radii) > 2:
            return self._tracer.sum_in_loop(weights, self._tap, self._arithmetic.summed)
        if self._arithmetic.summed == types.float64:
            # A float32 pixel times its weight is exact, so it is the same whether or not the CPU
            # fuses it with the sum. A sum of two such pixels times a weight may not be.
            return _total(self._tap(offset) * weight for offset, weight in weights.items())
        by_weight = defaultdict(list)
        for offset, weight in weights.items():
            by_weight[weight].append(offset)
        return _total(
            _total(map(self._tap, by_weight[weight])) * weight for weight in sorted(by_weight)
        )

    def _tap(self, offset: Any) -> Traced:
        pixel = self._pixel(offset)
        return pixel - self._center if self._arithmetic.subtracts_first else pixel

    def _pixel(self, offset: Any) -> Traced:
        pixel = self._tracer.load(self._pixels, self._arithmetic.stored, offset)
        return replace(pixel.astype(self._arithmetic.summed), is_whole=self._arithmetic.is_whole)

    def _zero(self) -> Traced:
        return replace(self._tracer.constant(0, self._arithmetic.summed), size=0)

    def _segments(self, ray: Ray) -> list[Ray]:
        runs = groupby(ray.radii, lambda radius: self._users[ray.points, ray.point, radius])
        return [Ray(ray.points, ray.point, tuple(radii)) for _, radii in runs]

    def _regrouped(self, total: Total) -> list[Value]:
        """Add a wide ring up from narrow rings, which other rings can use too."""
        rays = [part for part in total.parts if isinstance(part, Ray)]
        rings: dict[tuple[float, ...], list[Ray]] = defaultdict(list)
        for segment in (segment for ray in rays for segment in self._segments(ray)):
            rings[segment.radii].append(segment)
        if len(rays) < len(total.parts) or len(rings) < 2:
            return list(total.parts)
        return [Total(tuple(ring)) for ring in rings.values()]
