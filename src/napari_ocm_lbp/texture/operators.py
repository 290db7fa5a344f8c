"""An operator with its arguments: what it counts, and how counts become columns."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.properties import cached_property
from napari_ocm_lbp.texture import tone
from napari_ocm_lbp.texture.definitions import DEFINITIONS
from napari_ocm_lbp.texture.patterns import Histogram, Mean


@dataclass(frozen=True)
class Operator:
    """One term of a feature text, such as ``lbp(8,2)``, or ``lbp(8,2)@4`` on a shrunk image."""

    name: str
    arguments: tuple[float, ...]
    shrink: int = 1

    def __str__(self) -> str:
        listed = ",".join(f"{value:.12g}" for value in self.arguments)
        return self.name + (listed and f"({listed})") + f"@{self.shrink}" * (self.shrink > 1)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Operator, (self.name, self.arguments, self.shrink)

    @cached_property
    def histograms(self) -> tuple[Histogram, ...]:
        return tuple(DEFINITIONS[self.name].build(*self.arguments))

    @cached_property
    def is_tone(self) -> bool:
        return not self.histograms

    @cached_property
    def is_weighted(self) -> bool:
        """If so, its counts are the pixels, then the sums of the weights, then of their squares."""
        return not self.is_tone and self.histograms[0].patterns[0].weight is not None

    @cached_property
    def coarsest(self) -> int:
        """The side, in the image's pixels, of the largest pixels that it looks at."""
        return tone.SCALES[-1] if self.is_tone else self.shrink

    @cached_property
    def margin(self) -> int:
        """How far around a pixel the image must be valid for the pixel to count."""
        own = max((histogram.margin for histogram in self.histograms), default=1)
        return own * self.coarsest + self.coarsest // 2

    @cached_property
    def means(self) -> tuple[Mean, ...]:
        """The means over the whole image that it compares with."""
        patterns = (pattern for histogram in self.histograms for pattern in histogram.patterns)
        return tuple(each.threshold for each in patterns if isinstance(each.threshold, Mean))

    @property
    def depends_on_scale(self) -> bool:
        """Whether the same picture gives other columns in 8 bits than in 16."""
        return DEFINITIONS[self.name].depends_on_scale

    @property
    def uses_color(self) -> bool:
        return self.is_tone

    @cached_property
    def column_count(self) -> int:
        return len(self.column_names())

    def column_names(self) -> list[str]:
        if self.is_tone:
            return [f"{self}[{name}]" for name in tone.COLUMNS]
        parts = [(histogram.name, histogram.bin_count) for histogram in self.histograms]
        if self.is_weighted:
            parts = [(name, parts[0][1]) for name in ("linear", "squared")]
        return [f"{self}{name and '.'}{name}[{k}]" for name, bins in parts for k in range(bins)]

    def columns(self, counts: Array) -> Array:
        """Divide each histogram by its own total; NaN where no pixel counted."""
        if self.is_tone:
            return tone.tone_columns(counts)
        if self.is_weighted:
            weights = np.maximum(counts[..., 1:], 0).reshape(*counts.shape[:-1], 2, -1)
            # Where all is flat, no pattern has any weight.
            shares = np.nan_to_num(_shares(weights)).reshape(*counts.shape[:-1], -1)
            return np.where(counts[..., :1] > 0, shares, np.nan)
        if len(self.histograms) == 1:
            return _shares(counts)
        ends = np.cumsum([histogram.bin_count for histogram in self.histograms])
        return np.concatenate([_shares(part) for part in np.split(counts, ends[:-1], -1)], -1)


def _shares(counts: Array) -> Array:
    if counts.ndim == 1:  # One region; with a thousand patches, every call counts.
        return counts / (sum(counts.tolist()) or np.nan)
    with np.errstate(invalid="ignore"):
        return np.asarray(counts / counts.sum(-1, keepdims=True))


Features = tuple[Operator, ...]


def column_count(features: Iterable[Operator]) -> int:
    return sum(operator.column_count for operator in features)


def column_names(features: Iterable[Operator]) -> list[str]:
    return [name for operator in features for name in operator.column_names()]


def columns_of(part: Iterable[Operator], whole: Features) -> Array:
    """Where the columns of the operators in ``part`` sit among those of ``whole``."""
    starts = np.cumsum([0, *(operator.column_count for operator in whole)])
    places = [whole.index(operator) for operator in part]
    return np.concatenate([np.arange(starts[place], starts[place + 1]) for place in places])


def keep_used(features: Features, columns: Array) -> tuple[Features, Array]:
    """The operators that own any of ``columns``, and where those columns sit among theirs."""
    owners = np.repeat(np.arange(len(features)), [each.column_count for each in features])
    used = np.unique(owners[columns])
    kept = np.flatnonzero(np.isin(owners, used))
    return tuple(features[index] for index in used), np.searchsorted(kept, columns)
