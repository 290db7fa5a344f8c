"""Turn histograms into what a pass needs: compiled comparisons, and tables of their bins."""

import hashlib
import threading
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import accumulate
from typing import Any

import numpy as np

from napari_ocm_lbp.texture.comparing import Arithmetic, trace_codes
from napari_ocm_lbp.texture.kernels import ENGINE_DIGEST, PATTERN, Comparator, Tables, row_bytes
from napari_ocm_lbp.texture.patterns import Histogram, Pattern
from napari_ocm_lbp.texture.sampling import UNIT, Value, sample_count
from napari_ocm_lbp.texture.tracing import compile_traced, vector_bytes

_compiling = threading.Lock()


@dataclass(frozen=True, eq=False)
class Program:
    """All that is needed to count some histograms in one pass."""

    patterns: tuple[Pattern, ...]
    tables: Tables
    column_count: int
    most_added: int
    """The most patterns whose counts are added in one histogram."""
    is_weighted: bool
    gain: int
    """No side of a comparison passes this many times the largest pixel."""
    _compiled: dict[Arithmetic, tuple[Any, Comparator]] = field(default_factory=dict)

    def comparator(self, arithmetic: Arithmetic) -> Comparator:
        """The patterns' comparisons in one arithmetic, compiled on first use."""
        if arithmetic not in self._compiled:
            with _compiling:
                if arithmetic not in self._compiled:
                    self._compiled[arithmetic] = self._compile(arithmetic)
        return self._compiled[arithmetic][1]

    def _compile(self, arithmetic: Arithmetic) -> tuple[Any, Comparator]:
        pixel_bytes = arithmetic.stored.bitwidth // 8
        pitch = row_bytes(self.tables.margin, pixel_bytes) // pixel_bytes
        lanes = vector_bytes() * 8 // arithmetic.summed.bitwidth
        recipe = repr((ENGINE_DIGEST, self.patterns, arithmetic, pitch, lanes))
        compiled = compile_traced(
            partial(trace_codes, self.patterns, arithmetic, pitch),
            f"codes_{hashlib.sha256(recipe.encode()).hexdigest()[:20]}",
            lanes,
            # Fusing would break ties between products that round, and only on some CPUs.
            may_fuse=not arithmetic.subtracts_first,
        )
        return compiled, Comparator(compiled.address, lanes)


@lru_cache(maxsize=64)
def compile_program(histograms: tuple[Histogram, ...]) -> Program:
    """Lay out the counting of ``histograms``, whose bins become columns in this order."""
    first_columns = list(accumulate((each.bin_count for each in histograms), initial=0))
    patterns: list[Pattern] = []
    rows: list[tuple[int, ...]] = []
    columns: list[int] = []
    for histogram, first in zip(histograms, first_columns, strict=False):
        for pattern in histogram.patterns:
            patterns.append(pattern)
            rule = len(pattern.bits), pattern.coding, pattern.weight is not None
            rows.append((*rule, histogram.margin, len(columns), pattern.bin_count))
            columns += (first + index for index in pattern.bins())
    margin = max(histogram.margin for histogram in histograms)
    return Program(
        tuple(patterns),
        Tables(margin, np.array(rows, PATTERN), np.array(columns, np.uint32)),
        first_columns[-1],
        max(len(histogram.patterns) for histogram in histograms),
        any(pattern.weight is not None for pattern in patterns),
        max(map(_pattern_gain, patterns)),
    )


def _pattern_gain(pattern: Pattern) -> int:
    gains = [abs(pattern.scale) * _gain(bit) for bit in pattern.bits]
    gain = max(_gain(pattern.against), _gain(pattern.weight or pattern.against), *gains)
    # A threshold, which is cut off at the largest value, is added to one side.
    return 2 * gain if pattern.threshold else gain


def _gain(value: Value) -> int:
    return max(1, UNIT * sample_count(value))
