"""What every kind of feature provides, and the columns of several together."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, Self

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.features.fields import Field
from napari_ocm_lbp.features.grid import Grid
from napari_ocm_lbp.features.patches import Reach, TilePixels
from napari_ocm_lbp.features.tiles import Source
from napari_ocm_lbp.properties import cached_property

TileCounter = Callable[[TilePixels], list[Array]]
"""A tile's (rows, columns, sums) for each of some families. It is pure, and can be pickled."""


@dataclass(frozen=True)
class FeatureFamily(ABC):
    """One term of a feature text, such as ``lbp(8,2)`` or ``tone``.

    A family leaves sums on a grid. Added up over a cell's window or over a region, they become its
    columns.
    """

    is_histogram: ClassVar[bool] = False
    """Classifiers see the square roots of a histogram, and other columns as they are."""
    uses_color: ClassVar[bool] = False

    def __str__(self) -> str:
        return self.key

    @property
    @abstractmethod
    def key(self) -> str:
        """Its text, which also names it in the cache and in a model file."""

    @property
    @abstractmethod
    def margin(self) -> int:
        """How far around a pixel the image must be valid for the pixel to count."""

    @property
    def coarsest(self) -> int:
        """The side, in the image's pixels, of the largest pixels that it looks at."""
        return 1

    @property
    def depends_on_scale(self) -> bool:
        """Whether the same picture gives other columns in 8 bits than in 16."""
        return False

    @property
    def is_local(self) -> bool:
        """Whether a pixel has no effect beyond the margin."""
        return True

    @abstractmethod
    def column_names(self) -> list[str]: ...

    @cached_property
    def column_count(self) -> int:
        return len(self.column_names())

    @abstractmethod
    def columns(self, sums: Array) -> Array:
        """(..., columns) from (..., sums); NaN where no pixel counted."""


class TileFamily(FeatureFamily):
    """A family whose sums add up over tiles. All such families share one pass."""

    @classmethod
    @abstractmethod
    def counter(cls, families: Sequence[Self], source: Source) -> TileCounter:
        """What counts ``families``, which are all of this class, in a tile of ``source``."""


class FieldFamily(FeatureFamily):
    """A family that describes an image on a grid of its own, and caches that itself."""

    @abstractmethod
    def fields(self, source: Source) -> dict[str, Field]:
        """What the experts of a fine map read, by name."""

    @abstractmethod
    def columns_by_field(self) -> dict[str, int]:
        """The columns of each of ``fields``."""

    @abstractmethod
    def sums(self, source: Source, grid: Grid, region: Array | None) -> Array:
        """(rows, columns, sums) on ``grid``, of the pixels that ``region`` chooses, or of all."""


Features = tuple[FeatureFamily, ...]


def tile_families(features: Iterable[FeatureFamily]) -> tuple[TileFamily, ...]:
    return tuple(family for family in features if isinstance(family, TileFamily))


def field_families(features: Iterable[FeatureFamily]) -> tuple[FieldFamily, ...]:
    return tuple(family for family in features if isinstance(family, FieldFamily))


def reach_of(features: Sequence[FeatureFamily]) -> Reach:
    """What a tile must be read with to serve all of ``features``."""
    margin = max((family.margin for family in features), default=0)
    return Reach(margin, max((family.coarsest for family in features), default=1))


def column_count(features: Iterable[FeatureFamily]) -> int:
    return sum(family.column_count for family in features)


def column_names(features: Iterable[FeatureFamily]) -> list[str]:
    return [name for family in features for name in family.column_names()]


@lru_cache(maxsize=16)
def rooted_columns(features: Features) -> Array:
    """For each column, whether classifiers see its square root."""
    counts = [family.column_count for family in features]
    return np.repeat([family.is_histogram for family in features], counts)


def columns_of(part: Iterable[FeatureFamily], whole: Features) -> Array:
    """Where the columns of the families in ``part`` sit among those of ``whole``."""
    starts = np.cumsum([0, *(family.column_count for family in whole)])
    keys = [family.key for family in whole]
    places = [keys.index(family.key) for family in part]
    return np.concatenate([np.arange(starts[place], starts[place + 1]) for place in places])


def keep_used(features: Features, columns: Array) -> tuple[Features, Array]:
    """The families that own any of ``columns``, and where those columns sit among theirs."""
    owners = np.repeat(np.arange(len(features)), [each.column_count for each in features])
    used = np.unique(owners[columns])
    kept = np.flatnonzero(np.isin(owners, used))
    return tuple(features[index] for index in used), np.searchsorted(kept, columns)
