"""An operator with its arguments: what it counts, and how counts become columns."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.texture.definitions import DEFINITIONS
from napari_ocm_lbp.texture.patterns import Histogram, Mean


@dataclass(frozen=True)
class Operator:
    """One term of a feature text, such as ``lbp(8,2)``."""

    name: str
    arguments: tuple[float, ...]

    def __str__(self) -> str:
        return f"{self.name}({','.join(f'{value:.12g}' for value in self.arguments)})"

    @property
    def histograms(self) -> tuple[Histogram, ...]:
        return _histograms(self.name, self.arguments)

    @property
    def margin(self) -> int:
        """How far around a pixel the image must be valid for the pixel to count."""
        return max(histogram.margin for histogram in self.histograms)

    @property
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
        return False

    @property
    def column_count(self) -> int:
        return sum(histogram.bin_count for histogram in self.histograms)

    def column_names(self) -> list[str]:
        return [
            f"{self}{'.' if histogram.name else ''}{histogram.name}[{index}]"
            for histogram in self.histograms
            for index in range(histogram.bin_count)
        ]

    def columns(self, counts: Array) -> Array:
        """Divide each histogram by its own total; NaN where no pixel counted."""
        shares, first = np.empty(counts.shape), 0
        with np.errstate(invalid="ignore"):
            for histogram in self.histograms:
                bins = slice(first, first := first + histogram.bin_count)
                shares[..., bins] = counts[..., bins] / counts[..., bins].sum(-1, keepdims=True)
        return shares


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


@lru_cache(maxsize=1024)
def _histograms(name: str, arguments: tuple[float, ...]) -> tuple[Histogram, ...]:
    return tuple(DEFINITIONS[name].build(*arguments))
