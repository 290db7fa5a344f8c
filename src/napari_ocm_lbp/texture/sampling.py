"""Where neighbors lie, and the values that operators compare."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import TypeAlias

STEPS = 256
"""Positions are rounded to this fraction of a pixel."""

UNIT = STEPS * STEPS
"""What the four weights of a sample add up to: differences are in 1 / UNIT gray levels."""


@dataclass(frozen=True)
class Ray:
    """The sum of d(p, r), a neighbor minus the center pixel, over radii r in one direction."""

    points: int
    point: int
    radii: tuple[float, ...]

    def positions(self) -> list[tuple[int, int]]:
        """Each sample's (dy, dx), in 1 / STEPS px."""
        angle = 2 * math.pi * self.point / self.points
        return [
            (_to_steps(-r * math.sin(angle)), _to_steps(r * math.cos(angle))) for r in self.radii
        ]

    def taps(self) -> dict[tuple[int, int], int]:
        """The bilinear weight of each pixel (dy, dx), merged over the samples."""
        weights: Counter[tuple[int, int]] = Counter()
        for y_steps, x_steps in self.positions():
            (y, down), (x, right) = divmod(y_steps, STEPS), divmod(x_steps, STEPS)
            for dy, y_weight in ((y, STEPS - down), (y + 1, down)):
                for dx, x_weight in ((x, STEPS - right), (x + 1, right)):
                    weights[dy, dx] += y_weight * x_weight
        return dict(+weights)


@dataclass(frozen=True)
class Total:
    """The sum of other values."""

    parts: tuple["Value", ...]


@dataclass(frozen=True)
class Magnitude:
    """The absolute value of another."""

    of: "Value"


@dataclass(frozen=True)
class Center:
    """The center pixel itself, in gray levels."""


Value: TypeAlias = Ray | Total | Magnitude | Center

ZERO = Total(())


def rays_in(value: Value) -> list[Ray]:
    """The rays that a value is made of."""
    if isinstance(value, Total):
        return [ray for part in value.parts for ray in rays_in(part)]
    if isinstance(value, Magnitude):
        return rays_in(value.of)
    return [value] if isinstance(value, Ray) else []


def sample_count(value: Value) -> int:
    return sum(len(ray.radii) for ray in rays_in(value))


def _to_steps(offset: float) -> int:
    # Rounding first keeps sin(30 degrees) = 0.49999... from breaking the circle's symmetry.
    steps = round(offset * STEPS, 6)
    return int(math.copysign(math.floor(abs(steps) + 0.5), steps))
