"""How well samples were classified and specimens judged. Inconclusive is never right."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.files.annotation import name_key
from napari_ocm_lbp.mapping.verdict import Verdict, to_probability
from napari_ocm_lbp.study.classes import TissueClass
from napari_ocm_lbp.training.groups import Group
from napari_ocm_lbp.validation.estimates import Estimate, auc, ratio, resampling_weights
from napari_ocm_lbp.validation.trials import Judgment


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


@dataclass(frozen=True, eq=False)
class SpecimenResult:
    """One specimen, as it was judged in each round."""

    name: str
    diagnosis: str
    judgments: tuple[Judgment, ...]

    @property
    def score(self) -> float | None:
        """The median over the rounds."""
        scores = [j.evidence.log_odds for j in self.judgments if j.evidence.log_odds is not None]
        return to_probability(float(np.median(scores))) if scores else None

    @property
    def verdicts(self) -> list[Verdict]:
        return [each.evidence.verdict(each.threshold) for each in self.judgments]

    @property
    def verdict(self) -> Verdict:
        """The most frequent; among equals, one that is not right."""
        counts = Counter(self.verdicts)
        return max(counts, key=lambda verdict: (counts[verdict], verdict != self.diagnosis))

    @property
    def reason(self) -> str | None:
        """Why it was inconclusive in some round."""
        pairs = zip(self.judgments, self.verdicts, strict=True)
        return next((j.evidence.doubt for j, verdict in pairs if verdict == "inconclusive"), None)


@dataclass(frozen=True, eq=False)
class OperatingPoint:
    """Right verdicts among all the malignant, and among all the benign, specimens."""

    sensitivity: Estimate
    specificity: Estimate


@dataclass(frozen=True, eq=False)
class SpecimenMetrics:
    """Averaged over the rounds."""

    results: tuple[SpecimenResult, ...]
    log_odds: Array
    """(rounds, specimens). A specimen without a score ranks at the wrong end."""
    malignant: Array
    auc: Estimate
    point: OperatingPoint
    inconclusive: Estimate
    wan_point: OperatingPoint | None
    """With the threshold set for 100% sensitivity inside the training folds."""
    wan_specificity: float | None
    """At 100% sensitivity, read off the ROC curve as Wan did, which is optimistic."""


def specimen_metrics(
    groups: Sequence[Group], judgments: Sequence[Mapping[str, Judgment]], seed: int
) -> SpecimenMetrics | None:
    """None if no specimen was judged."""
    if not judgments[0]:
        return None
    groups = [group for group in groups if group.diagnoses]
    results = tuple(
        SpecimenResult(name, diagnosis, tuple(found[name] for found in judgments))
        for group in groups
        for name, diagnosis in group.diagnoses.items()
    )
    owners = np.repeat(np.arange(len(groups)), [len(group.diagnoses) for group in groups])
    weights = resampling_weights(np.ones(len(groups), bool), seed)
    malignant = np.array([result.diagnosis == "malignant" for result in results])

    def share(hits: Array, among: Array) -> Estimate:
        counted = weights[:, owners] * among
        rates = ratio(counted @ hits.mean(axis=1), counted.sum(axis=1))
        return replace(Estimate.of(rates), trials=len(np.unique(owners[among])))

    def point(verdicts: Array) -> OperatingPoint:
        sensitivity = share(verdicts == "malignant", malignant)
        return OperatingPoint(sensitivity, share(verdicts == "benign", ~malignant))

    verdicts = np.array([result.verdicts for result in results])
    at_wan = np.array([[_wan_verdict(each) for each in result.judgments] for result in results])
    log_odds = np.array([[j.evidence.log_odds for j in r.judgments] for r in results], float).T
    log_odds = np.where(np.isnan(log_odds), np.where(malignant, -np.inf, np.inf), log_odds)
    wan_specificity = None
    if malignant.any() and not malignant.all():
        lowest = log_odds[:, malignant].min(axis=1, keepdims=True)
        wan_specificity = float((log_odds[:, ~malignant] < lowest).mean())
    area = auc(log_odds, malignant, owners, weights)
    if area.value == 1:
        # Every resample is perfect too. An AUC varies no more than a share of the rarer diagnosis.
        area = replace(area, trials=int(min(malignant.sum(), (~malignant).sum())))
    return SpecimenMetrics(
        results,
        log_odds,
        malignant,
        area,
        point(verdicts),
        share(verdicts == "inconclusive", np.ones(len(results), bool)),
        point(at_wan) if (at_wan != "").all() else None,
        wan_specificity,
    )


def _wan_verdict(judgment: Judgment) -> str:
    threshold = judgment.wan_threshold
    return "" if threshold is None else judgment.evidence.verdict(threshold)
