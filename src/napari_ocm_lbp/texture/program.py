"""Turn histograms into the tables that the kernels walk, computing each shared sum once."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.texture.lanes import WIDTH
from napari_ocm_lbp.texture.patterns import Histogram, Mean
from napari_ocm_lbp.texture.sampling import UNIT, Center, Magnitude, Ray, Total, Value

STEP = np.dtype([("taps_end", "i4"), ("parts_end", "i4"), ("absolute", "i4")])
_RULE = ("points", "coding", "scale", "against", "weight")
PATTERN = np.dtype([(name, "i4") for name in ("first_bit", *_RULE, "margin", "counter", "bins")])


class Tables(NamedTuple):
    """A program as arrays. A slot is where a value's lanes start; slot 0 is the center pixel."""

    margin: int
    pitch: int
    """The length of a row in the strip of pixels that the taps point into."""
    steps: Array
    """Step i fills slot (i + 1) * WIDTH: its taps, plus the slots of its parts."""
    tap_offsets: Array
    parts: Array
    patterns: Array
    bits: Array
    columns: Array
    """The column of the counts that each counter adds to."""


@dataclass(frozen=True, eq=False)
class Program:
    """All that is needed to count some histograms in one pass."""

    tables: Tables
    tap_weights: Array
    thresholds: tuple[float | Mean, ...]
    column_count: int
    is_weighted: bool
    gain: int
    """No compared value passes this many times the span of the pixels."""


@lru_cache(maxsize=64)
def compile_program(histograms: tuple[Histogram, ...]) -> Program:
    """Lay out the counting of ``histograms``, whose bins become columns in this order."""
    first_columns = list(accumulate((each.bin_count for each in histograms), initial=0))
    counted = [
        (pattern, histogram.margin, first)
        for histogram, first in zip(histograms, first_columns, strict=False)
        for pattern in histogram.patterns
    ]
    compared = [value for pattern, _, _ in counted for value in (*pattern.bits, pattern.against)]
    margin = max(histogram.margin for histogram in histograms)
    pitch = -(-(WIDTH + 2 * margin) // WIDTH) * WIDTH
    steps = _Steps(compared, pitch)
    patterns: list[tuple[int, ...]] = []
    bits: list[int] = []
    columns: list[int] = []
    for pattern, own_margin, first in counted:
        rule = len(pattern.bits), pattern.coding, pattern.scale, steps.slot(pattern.against)
        weight = -1 if pattern.weight is None else steps.slot(pattern.weight)
        patterns.append((len(bits), *rule, weight, own_margin, len(columns), pattern.bin_count))
        bits += map(steps.slot, pattern.bits)
        columns += (first + index for index in pattern.bins())
    tables = Tables(
        margin,
        pitch,
        np.array(steps.rows, STEP),
        np.array(steps.tap_offsets, np.int32),
        np.array(steps.parts, np.int32),
        np.array(patterns, PATTERN),
        np.array(bits, np.int32),
        np.array(columns, np.int32),
    )
    gain = max(
        max(
            [
                _gain(pattern.against),
                _gain(pattern.weight or pattern.against),
                *(abs(pattern.scale) * _gain(bit) for bit in pattern.bits),
            ]
        )
        for pattern, _, _ in counted
    )
    is_weighted = any(pattern.weight for pattern, _, _ in counted)
    thresholds = tuple(pattern.threshold for pattern, _, _ in counted)
    return Program(
        tables, np.array(steps.tap_weights), thresholds, first_columns[-1], is_weighted, gain
    )


class _Steps:
    """The sums in the order of their computing. Rays are cut where any of them starts or ends."""

    def __init__(self, values: Iterable[Value], pitch: int) -> None:
        self.rows: list[tuple[int, int, bool]] = []
        self.tap_offsets: list[int] = []
        self.tap_weights: list[int] = []
        self.parts: list[int] = []
        self._pitch = pitch
        self._slots: dict[Value, int] = {Center(): 0}
        self._users: dict[tuple[int, int, float], set[Ray]] = defaultdict(set)
        for ray in (ray for value in values for ray in _rays(value)):
            if len(ray.radii) > 1:
                for radius in ray.radii:
                    self._users[ray.points, ray.point, radius].add(ray)

    def slot(self, value: Value) -> int:
        if value not in self._slots:
            self._slots[value] = self._add(value)
        return self._slots[value]

    def _add(self, value: Value) -> int:
        if isinstance(value, Magnitude):
            return self._step(parts=[value.of], absolute=True)
        if isinstance(value, Total):
            return self._step(parts=self._regrouped(value))
        assert isinstance(value, Ray)
        *inner, last = self._segments(value)
        if not inner:
            return self._step(taps=value.taps())
        nearer = Ray(value.points, value.point, value.radii[: -len(last.radii)])
        return self._step(parts=[nearer, last])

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

    def _step(
        self,
        taps: dict[tuple[int, int], int] | None = None,
        parts: Iterable[Value] = (),
        absolute: bool = False,
    ) -> int:
        slots = [self.slot(part) for part in parts]
        self.parts += slots
        for (dy, dx), weight in (taps or {}).items():
            self.tap_offsets.append(dy * self._pitch + dx)
            self.tap_weights.append(weight)
        self.rows.append((len(self.tap_offsets), len(self.parts), absolute))
        return len(self.rows) * WIDTH


def _rays(value: Value) -> list[Ray]:
    if isinstance(value, Total):
        return [ray for part in value.parts for ray in _rays(part)]
    if isinstance(value, Magnitude):
        return _rays(value.of)
    return [value] if isinstance(value, Ray) else []


def _gain(value: Value) -> int:
    return max(1, UNIT * sum(len(ray.radii) for ray in _rays(value)))
