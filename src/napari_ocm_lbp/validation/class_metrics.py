"""How well the samples were classified."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.files.annotation import name_key
from napari_ocm_lbp.study.classes import TissueClass
from napari_ocm_lbp.validation.estimates import Estimate, auc, ratio


@dataclass(frozen=True, eq=False)
class ClassFigures:
    """One class against the rest."""

    name: str
    samples: int
    specimens: int
    sensitivity: Estimate
    specificity: Estimate
    precision: Estimate
    auc: Estimate


@dataclass(frozen=True, eq=False)
class ClassMetrics:
    """Pooled over the folds of a round, and averaged over the rounds."""

    confusion: Array
    """Samples in a round. Rows are the truth."""
    accuracy: Estimate
    balanced_accuracy: Estimate
    """The mean sensitivity of the classes that have samples."""
    per_class: tuple[ClassFigures, ...]


def class_metrics(
    names: Sequence[str], labels: Array, logs: Array, owners: Array, weights: Array
) -> ClassMetrics:
    """From (rounds, samples, classes) log probabilities; ``owners`` index ``weights``' columns."""
    return _metrics(names, labels, logs.argmax(axis=2), logs, owners, weights)


def merged_metrics(
    classes: Sequence[TissueClass], labels: Array, logs: Array, owners: Array, weights: Array
) -> ClassMetrics | None:
    """With the truth and the predicted class merged by ``merge_into``; None if no class is."""
    if not any(tissue.merge_into for tissue in classes):
        return None
    targets = [tissue.merge_into or tissue.name for tissue in classes]
    names = {name_key(target): target for target in targets}
    into = np.array([list(names).index(name_key(target)) for target in targets])
    merged = [np.logaddexp.reduce(logs[..., into == k], axis=2) for k in range(len(names))]
    predicted = into[logs.argmax(axis=2)]
    return _metrics(
        [*names.values()], into[labels], predicted, np.stack(merged, 2), owners, weights
    )


def _metrics(
    names: Sequence[str],
    labels: Array,
    predicted: Array,
    logs: Array,
    owners: Array,
    weights: Array,
) -> ClassMetrics:
    count, units = len(names), weights.shape[1]

    def tally(rounds: Sequence[Array] | Array, keep: Array | None = None) -> Array:
        """(units, classes) samples in a round."""
        places = (owners * count + np.asarray(rounds)).ravel()
        totals = np.bincount(places, None if keep is None else keep.ravel(), units * count)
        return totals.reshape(units, count) / len(rounds)

    held = tally([labels])
    truth, called = weights @ held, weights @ tally(predicted)
    hits = weights @ tally(predicted, predicted == labels)
    others = truth.sum(axis=1, keepdims=True) - truth
    sensitivity = ratio(hits, truth)
    per_class = tuple(
        ClassFigures(
            name,
            int(held[:, k].sum()),
            int(np.count_nonzero(held[:, k])),
            Estimate.of(sensitivity[:, k]),
            Estimate.of(1 - ratio(called[:, k] - hits[:, k], others[:, k])),
            Estimate.of(ratio(hits[:, k], called[:, k])),
            auc(logs[..., k], labels == k, owners, weights),
        )
        for k, name in enumerate(names)
    )
    pairs = np.bincount((labels * count + predicted).ravel(), minlength=count**2)
    return ClassMetrics(
        pairs.reshape(count, count) / len(predicted),
        Estimate.of(ratio(hits.sum(axis=1), truth.sum(axis=1))),
        Estimate.of(ratio(np.nansum(sensitivity, axis=1), np.count_nonzero(truth, axis=1))),
        per_class,
    )
