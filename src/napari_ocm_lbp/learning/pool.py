"""The batches of one fit, weighted so that every class counts the same."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.jit import kernel
from napari_ocm_lbp.learning.batch import Batch, ClassStatistics
from napari_ocm_lbp.learning.scaling import Scaling
from napari_ocm_lbp.properties import cached_property


@dataclass(frozen=True, eq=False)
class WeightedSamples:
    """Single samples. Every class has the same total weight, and the mean weight is 1."""

    points: Array
    labels: Array
    weights: Array


@dataclass(frozen=True, eq=False)
class Pool:
    """The points of several batches' summaries, in the chosen columns."""

    points: Array
    labels: Array
    weights: Array
    specimens: Array
    """Each point's specimen, as a number."""
    statistics_index: Array
    """Each point's index in ``statistics``, or -1 for a single sample."""
    statistics: Sequence[tuple[Batch, ClassStatistics]]
    columns: Array
    rooted: Array
    """Which of the columns are square roots."""
    most_samples: int | None = None
    """A lower cap on ``standardized`` than a classifier's own."""

    @classmethod
    def of(
        cls,
        batches: Sequence[Batch],
        class_count: int,
        columns: Sequence[int] | Array | None = None,
        equal_specimens: bool = False,
    ) -> "Pool":
        """Pool ``batches``, which must hold at least one sample."""
        batches = [batch for batch in batches if len(batch.summary.labels)]
        if not batches:
            raise InputError("There are no samples to train on: annotate at least two classes.")
        summaries = [batch.summary for batch in batches]
        if len({part.points.shape[1] for part in summaries}) > 1:
            raise InputError("The samples do not all have the same number of features.")
        labels = np.concatenate([part.labels for part in summaries])
        if labels.max() >= class_count:
            raise InputError(f"A sample has class index {labels.max()} of {class_count} classes.")
        sizes = [len(part.labels) for part in summaries]
        numbers: dict[str, int] = {}
        specimens = np.repeat(
            [numbers.setdefault(b.specimen, len(numbers)) for b in batches], sizes
        )
        weights = np.concatenate([part.weights for part in summaries])
        if equal_specimens:
            weights = _shares(weights, specimens * class_count + labels)
        statistics_index = np.full(len(labels), -1)
        statistics: list[tuple[Batch, ClassStatistics]] = []
        for batch, start in zip(batches, np.cumsum([0, *sizes[:-1]]), strict=True):
            for index, summary in batch.summary.statistics.items():
                statistics_index[start + index] = len(statistics)
                statistics.append((batch, summary))
        points = np.concatenate([part.points for part in summaries])
        width = points.shape[1]
        rooted = np.ones(width, bool) if batches[0].rooted is None else batches[0].rooted
        pool = cls(
            points,
            labels,
            weights,
            specimens,
            statistics_index,
            statistics,
            np.arange(width),
            rooted,
        )
        return pool if columns is None else pool.with_columns(np.asarray(columns, np.intp))

    def with_columns(self, columns: Array) -> "Pool":
        """Keep these of the pool's columns."""
        if not len(columns) or columns.min() < 0 or columns.max() >= len(self.columns):
            raise InputError(f"Choose one or more columns from 0 to {len(self.columns) - 1}.")
        if np.array_equal(columns, np.arange(len(self.columns))):
            return self
        return replace(
            self,
            points=self.points.take(columns, 1),
            columns=self.columns[columns],
            rooted=self.rooted[columns],
        )

    def where(self, keep: Array) -> "Pool":
        """Keep these of the pool's points."""
        return replace(
            self,
            points=self.points[keep],
            labels=self.labels[keep],
            weights=self.weights[keep],
            specimens=self.specimens[keep],
            statistics_index=self.statistics_index[keep],
        )

    @cached_property
    def classes(self) -> Array:
        """The classes that have samples, ascending."""
        return np.flatnonzero(np.bincount(self.labels))

    @cached_property
    def ranks(self) -> Array:
        """Each point's class, as an index into ``classes``."""
        return np.searchsorted(self.classes, self.labels)

    @cached_property
    def means(self) -> Array:
        """(classes, columns) means of the transformed features."""
        means = np.zeros((len(self.classes), self.points.shape[1]))
        _add_by_class(self.points, self.ranks, _shares(self.weights, self.labels), means)
        return means

    @cached_property
    def within(self) -> Array:
        """The mean of the classes' covariances."""
        shares = _shares(self.weights, self.labels) / len(self.classes)
        # Single precision halves the time of the product, and shrinkage swamps its error.
        offsets, roots = np.empty_like(self.points), np.sqrt(shares, dtype=np.float32)
        _scale_offsets(self.points, self.ranks, self.means.astype(np.float32), roots, offsets)
        covariance: Array = (offsets.T @ offsets).astype(np.float64)
        summarized = np.flatnonzero(self.statistics_index >= 0)
        if len(summarized):
            inner = np.zeros_like(self.statistics[0][1].covariance)
            for point in summarized:
                own = self.statistics[self.statistics_index[point]][1].covariance
                inner += np.float32(shares[point]) * own
            covariance += inner[np.ix_(self.columns, self.columns)]
        return covariance

    @cached_property
    def scaling(self) -> Scaling:
        """Standardizes the pool's columns."""
        variance = self.within.diagonal() + self.means.var(axis=0)
        return Scaling.of(self.means.mean(axis=0), variance, self.rooted)

    def draw(self, cap: int, seed: int) -> WeightedSamples:
        """At most ``cap`` transformed samples, spread evenly over classes, then specimens.

        The drawn samples of a specimen's class carry the weight of those left behind.
        """
        random = np.random.default_rng(seed)
        row_counts = np.array([*(len(summary.rows) for _, summary in self.statistics), 1])
        sizes = row_counts[self.statistics_index]
        keys = self.ranks * (self.specimens.max() + 1) + self.specimens
        _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
        order = np.argsort(groups, kind="stable")
        group_sizes = np.bincount(groups, sizes).astype(np.intp)
        picks = _pick(group_sizes, self.ranks[first], cap, random)

        # The picks number the samples as if a summarized class were laid out in place of its point.
        starts = np.cumsum(sizes[order]) - sizes[order]
        places = np.searchsorted(starts, picks, side="right") - 1
        chosen, offsets = order[places], picks - starts[places]
        points, weights = self.points[chosen], self.weights[chosen]
        for point in np.unique(chosen[self.statistics_index[chosen] >= 0]):
            batch, summary = self.statistics[self.statistics_index[point]]
            slots = np.flatnonzero(chosen == point)
            rows, own = summary.rows[offsets[slots]], batch.sample_weights()
            points[slots] = batch.transformed(rows)[:, self.columns]
            weights[slots] *= own[rows] / own[summary.rows].sum()
        weights = (
            _shares(weights, groups[chosen]) * np.bincount(groups, self.weights)[groups[chosen]]
        )
        weights = _shares(weights, self.ranks[chosen])
        return WeightedSamples(points, self.ranks[chosen], weights / weights.mean())

    def standardized(self, cap: int, seed: int) -> WeightedSamples:
        """Like ``draw``, as classifiers see the samples."""
        samples = self.draw(min(cap, self.most_samples or cap), seed)
        return replace(samples, points=self.scaling(samples.points))


@kernel
def _add_by_class(points: Array, ranks: Array, shares: Array, sums: Array) -> None:
    """Validation fits thousands of pools, and NumPy would copy each class twice."""
    for row in range(len(points)):
        rank, share = ranks[row], shares[row]
        for column in range(points.shape[1]):
            sums[rank, column] += share * points[row, column]


@kernel
def _scale_offsets(points: Array, ranks: Array, means: Array, scales: Array, out: Array) -> None:
    """Each point's offset from the mean of its class, times its scale."""
    for row in range(len(points)):
        rank, scale = ranks[row], scales[row]
        for column in range(points.shape[1]):
            out[row, column] = (points[row, column] - means[rank, column]) * scale


def _shares(weights: Array, groups: Array) -> Array:
    """Weights that add up to 1 in each group."""
    return np.asarray(weights / np.bincount(groups, weights)[groups])


def _pick(sizes: Array, classes: Array, cap: int, random: np.random.Generator) -> Array:
    """Positions in groups of ``sizes`` laid end to end, which are sorted by their ``classes``."""
    if sizes.sum() <= cap:
        return np.arange(sizes.sum())
    class_quotas = _even_quotas(np.bincount(classes, sizes).astype(np.intp), cap, random)
    quotas = np.concatenate(
        [_even_quotas(sizes[classes == c], quota, random) for c, quota in enumerate(class_quotas)]
    )
    starts = np.cumsum(sizes) - sizes
    whole = np.flatnonzero(np.repeat(quotas == sizes, sizes))
    partial = [
        starts[group] + random.choice(sizes[group], quotas[group], replace=False)
        for group in np.flatnonzero((quotas > 0) & (quotas < sizes))
    ]
    return np.sort(np.concatenate([whole, *partial]))


def _even_quotas(sizes: Array, total: int, random: np.random.Generator) -> Array:
    """Share out ``total`` as evenly as ``sizes`` allow."""
    quotas = np.zeros_like(sizes)
    while (left := total - quotas.sum()) and len(unfilled := np.flatnonzero(quotas < sizes)):
        if left < len(unfilled):
            quotas[random.choice(unfilled, left, replace=False)] += 1
        else:
            quotas = np.minimum(sizes, quotas + left // len(unfilled))
    return quotas
