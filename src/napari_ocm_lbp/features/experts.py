"""What each expert of a fine map looks at. An expert is a classifier on windows of one size."""

from collections.abc import Collection
from dataclasses import dataclass

PATTERNS, MEASURES, TONE, SURROUNDINGS = "patterns", "measures", "tone", "surroundings"
WIDE_PATTERNS = "wide patterns"
NETWORK_MIDDLE, NETWORK_LAST = "network middle", "network last"
"""The names of the fields of ``FineCells``."""


@dataclass(frozen=True)
class ExpertSpec:
    """One row of the table of experts."""

    name: str
    fields: tuple[str, ...]
    """It reads those of them that the features give, side by side."""
    sigma: float
    """Of its Gaussian window, in cells."""
    prior_weight: float
    """Its say in the map, until held-out samples tell otherwise."""
    is_linear: bool = True
    """A linear discriminant, whose window can be applied to its scores. Otherwise, trees."""
    shrinkage: float = 0.25
    """Of a linear discriminant."""

    @property
    def reads_tone(self) -> bool:
        """Whether it depends on the gain, the bit depth and the colors of an image."""
        return TONE in self.fields or SURROUNDINGS in self.fields


EXPERTS = {
    spec.name: spec
    for spec in (
        # Small windows alone are noisy on real tissue, and large ones alone lose the borders.
        ExpertSpec("small", (PATTERNS, MEASURES), 0.7, 1),
        ExpertSpec("medium", (PATTERNS, MEASURES), 2.3, 1),
        # The narrowest patterns are often noise, which tells specimens apart and not tissues.
        ExpertSpec("large", (WIDE_PATTERNS, MEASURES), 6, 1),
        ExpertSpec("tone", (PATTERNS, MEASURES, TONE), 1, 1),
        ExpertSpec("surroundings", (SURROUNDINGS,), 0, 2, is_linear=False),
        # Tokens have seen their surroundings already, so their window is small.
        ExpertSpec("network_middle", (NETWORK_MIDDLE,), 0.7, 6, shrinkage=0.5),
        ExpertSpec("network_last", (NETWORK_LAST,), 0.7, 10, shrinkage=0.5),
    )
}


def experts_for(fields: Collection[str]) -> list[ExpertSpec]:
    """Those that have something to read."""
    return [
        spec
        for spec in EXPERTS.values()
        if any(name in fields for name in spec.fields) and (TONE in fields or not spec.reads_tone)
    ]
