"""Binary patterns, and the bins that they are counted in."""

from dataclasses import dataclass
from enum import IntEnum

from napari_ocm_lbp.texture.sampling import ZERO, Value


class Coding(IntEnum):
    """How a pattern's bits choose its bin."""

    CODE = 0
    RIU2 = 1
    U2 = 2


@dataclass(frozen=True)
class Mean:
    """The mean of a value over the image, divided by ``parts``. It takes a first pass."""

    value: Value
    margin: int
    parts: int = 1


@dataclass(frozen=True)
class Pattern:
    """Bit p is set where ``scale * bits[p] >= against + threshold``."""

    bits: tuple[Value, ...]
    coding: Coding = Coding.RIU2
    scale: int = 1
    against: Value = ZERO
    threshold: float | Mean = 0
    weight: Value | None = None
    """If given, its size and its square are also summed by bin."""

    @property
    def values(self) -> tuple[Value, ...]:
        """All that it compares or weighs."""
        return *self.bits, self.against, self.weight or ZERO

    @property
    def bin_count(self) -> int:
        points = len(self.bits)
        if self.coding is Coding.U2:
            return points * (points - 1) + 3
        return points + 2 if self.coding is Coding.RIU2 else 1 << points

    def bins(self) -> list[int]:
        """The bin of each number that ``kernels._classify`` gives."""
        if self.coding is not Coding.U2:
            return list(range(self.bin_count))
        points = len(self.bits)
        full = (1 << points) - 1
        runs = [((1 << ones) - 1) << at for ones in range(1, points) for at in range(points)]
        codes = [0, *((run | run >> points) & full for run in runs), full]
        rank = {code: index for index, code in enumerate(sorted(codes))}
        return [*(rank[code] for code in codes), len(codes)]


@dataclass(frozen=True)
class Histogram:
    """Patterns whose counts are added bin by bin."""

    patterns: tuple[Pattern, ...]
    margin: int
    name: str = ""

    @property
    def bin_count(self) -> int:
        return self.patterns[0].bin_count
