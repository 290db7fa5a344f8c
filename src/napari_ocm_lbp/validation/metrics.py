"""How well samples were classified, pixels mapped and specimens judged."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.files.annotation import name_key
from napari_ocm_lbp.mapping.verdict import Verdict, to_probability
from napari_ocm_lbp.properties import cached_property
from napari_ocm_lbp.study.classes import TissueClass
from napari_ocm_lbp.training.groups import Group
from napari_ocm_lbp.validation.chance import ChanceTest, auc_against_chance
from napari_ocm_lbp.validation.estimates import Estimate, Resampling, auc, mean_of, ratio, share
from napari_ocm_lbp.validation.trials import HeldOutMap, Judgment

VERDICTS: tuple[Verdict, ...] = ("malignant", "benign", "inconclusive")
RANKED_LOGS = (-225.0, -4e-8)
"""Log probabilities beyond these are tied, as they are in ``predictions.csv``."""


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

    @property
    def used(self) -> Array:
        """The classes that some sample has, or was given."""
        return np.flatnonzero(self.confusion.any(axis=0) | self.confusion.any(axis=1))


def class_metrics(
    names: Sequence[str],
    labels: Array,
    logs: Array,
    owners: Array,
    resampling: Resampling,
    called: Array | None = None,
) -> ClassMetrics:
    """From (rounds, samples, classes) log probabilities. ``owners`` number the specimens.

    The classes that were ``called`` are the most probable ones, unless they are given.
    """
    called = logs.argmax(axis=2) if called is None else called
    weights, count = resampling.weights(owners), len(names)
    held, given, hits = _tallies(labels, called, owners, count)
    others = held.sum(axis=1, keepdims=True) - held
    per_class = tuple(
        ClassFigures(
            name,
            int(held[:, k].sum()),
            int(np.count_nonzero(held[:, k])),
            share(hits[:, k], held[:, k], weights),
            share(others[:, k] - given[:, k] + hits[:, k], others[:, k], weights),
            share(hits[:, k], given[:, k], weights),
            resampling.reaching(
                0.5, auc(logs[..., k].clip(*RANKED_LOGS), labels == k, owners, weights)
            ),
        )
        for k, name in enumerate(names)
    )
    pairs = np.bincount((labels * count + called).ravel(), minlength=count**2)
    return ClassMetrics(
        pairs.reshape(count, count) / len(called),
        share(hits.sum(axis=1), held.sum(axis=1), weights),
        _mean_sensitivity([each.sensitivity for each in per_class], resampling),
        per_class,
    )


def merged_metrics(
    classes: Sequence[TissueClass],
    labels: Array,
    logs: Array,
    owners: Array,
    resampling: Resampling,
) -> ClassMetrics | None:
    """With the truth and the predicted class merged by ``merge_into``; None if no class is."""
    if not any(tissue.merge_into for tissue in classes):
        return None
    targets = [tissue.merge_into or tissue.name for tissue in classes]
    names = {name_key(target): target for target in targets}
    into = np.array([list(names).index(name_key(target)) for target in targets])
    merged = [np.logaddexp.reduce(logs[..., into == k], axis=2) for k in range(len(names))]
    called = into[logs.argmax(axis=2)]
    return class_metrics(
        [*names.values()], into[labels], np.stack(merged, 2), owners, resampling, called
    )


def balanced_accuracy(
    labels: Array, called: Array, owners: Array, resampling: Resampling
) -> Estimate:
    """Of the (rounds, samples) classes that were ``called``."""
    held, _, hits = _tallies(labels, called, owners, 1 + max(labels.max(), called.max()))
    weights = resampling.weights(owners)
    sensitivities = [share(*pair, weights) for pair in zip(hits.T, held.T, strict=True)]
    return _mean_sensitivity(sensitivities, resampling)


def _mean_sensitivity(sensitivities: list[Estimate], resampling: Resampling) -> Estimate:
    classes = sum(not np.isnan(each.value) for each in sensitivities)
    return resampling.reaching(1 / max(classes, 2), mean_of(sensitivities))


def _tallies(labels: Array, called: Array, owners: Array, count: int) -> list[Array]:
    """(specimens, classes) samples in a round: those held, those called, and those called right."""
    units = 1 + owners.max(initial=0)
    places = (owners * count + called).ravel()
    tallies = (
        np.bincount(owners * count + labels, minlength=units * count),
        np.bincount(places, minlength=units * count) / len(called),
        np.bincount(places, (called == labels).ravel(), units * count) / len(called),
    )
    return [tally.reshape(units, count) for tally in tallies]


@dataclass(frozen=True, eq=False)
class Overlap:
    """One class in the held-out maps, against the dense masks."""

    name: str
    iou: Estimate
    dice: Estimate
    area_error: Estimate
    """The mapped area over the true one, less 1."""
    typical_area_error: float
    """The median size of that error, over the images that have the class."""


@dataclass(frozen=True, eq=False)
class PixelMetrics:
    """Pooled over the pixels that have a true class. One that the map leaves out is a miss."""

    mean_iou: Estimate
    per_class: tuple[Overlap, ...]


def pixel_metrics(
    names: Sequence[str], maps: Sequence[HeldOutMap], owners: Array, resampling: Resampling
) -> PixelMetrics:
    """``owners`` number the specimen of each map."""
    areas = np.array([each.areas(len(names)) for each in maps])
    by_specimen = np.zeros((1 + owners.max(), *areas.shape[1:]))
    np.add.at(by_specimen, owners, areas)
    weights, per_class = resampling.weights(owners), []
    for k in np.flatnonzero(areas[:, 0].any(axis=0)).tolist():
        true, mapped, both = by_specimen[..., k].T
        having = areas[areas[:, 0, k] > 0, :, k]
        per_class.append(
            Overlap(
                names[k],
                share(both, true + mapped - both, weights),
                share(2 * both, true + mapped, weights),
                Estimate.of(ratio(weights @ mapped, weights @ true) - 1),
                float(np.median(np.abs(having[:, 1] / having[:, 0] - 1))),
            )
        )
    return PixelMetrics(mean_of([each.iou for each in per_class]), tuple(per_class))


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
    """The verdicts at one threshold. An inconclusive one is never right."""

    verdicts: Array
    """(rounds, cases)."""
    counts: Array
    """In a round: the malignant and the benign cases, by each of ``VERDICTS``."""
    sensitivity: Estimate
    specificity: Estimate
    ppv: Estimate
    npv: Estimate
    """The positive and negative predictive values, at this study's share of malignant cases."""
    inconclusive: Estimate


def operating_point(
    verdicts: Array, malignant: Array, owners: Array, resampling: Resampling
) -> OperatingPoint:
    """From the (rounds, cases) verdicts of specimens or frames."""
    weights = resampling.weights(owners)
    alarms, clears, doubts = ((verdicts == verdict).mean(axis=0) for verdict in VERDICTS)

    def rate(part: Array, whole: Array) -> Estimate:
        return share(np.bincount(owners, part), np.bincount(owners, whole), weights)

    return OperatingPoint(
        verdicts,
        np.array([malignant, ~malignant]) @ np.column_stack([alarms, clears, doubts]),
        rate(alarms * malignant, malignant),
        rate(clears * ~malignant, ~malignant),
        rate(alarms * malignant, alarms),
        rate(clears * ~malignant, clears),
        rate(doubts, np.ones(len(owners))),
    )


@dataclass(frozen=True, eq=False)
class SpecimenMetrics:
    """Averaged over the rounds."""

    results: tuple[SpecimenResult, ...]
    owners: Array
    """Specimens that were held out together have one number."""
    resampling: Resampling

    @classmethod
    def of(
        cls,
        groups: Sequence[Group],
        judgments: Sequence[Mapping[str, Judgment]],
        resampling: Resampling,
    ) -> "SpecimenMetrics | None":
        """None if no specimen was judged."""
        if not (judgments and judgments[0]):
            return None
        results = tuple(
            SpecimenResult(name, diagnosis, tuple(found[name] for found in judgments))
            for group in groups
            for name, diagnosis in group.diagnoses.items()
        )
        owners = np.repeat(np.arange(len(groups)), [len(group.diagnoses) for group in groups])
        return cls(results, owners, resampling)

    def among(self, keep: Array) -> "SpecimenMetrics":
        """For some of the specimens."""
        results = tuple(self.results[index] for index in np.flatnonzero(keep))
        return SpecimenMetrics(results, self.owners[keep], self.resampling)

    @cached_property
    def malignant(self) -> Array:
        return np.array([result.diagnosis == "malignant" for result in self.results], bool)

    @property
    def has_both_diagnoses(self) -> bool:
        return bool(self.malignant.any() and not self.malignant.all())

    @cached_property
    def log_odds(self) -> Array:
        """(rounds, specimens). A specimen without a score ranks at the wrong end."""
        scores = [[each.evidence.log_odds for each in result.judgments] for result in self.results]
        found = np.array(scores, float).T
        return np.where(np.isnan(found), np.where(self.malignant, -np.inf, np.inf), found)

    @cached_property
    def auc(self) -> Estimate:
        area = auc(self.log_odds, self.malignant, self.owners, self.resampling.weights(self.owners))
        return self.resampling.reaching(0.5, area)

    def against_chance(self, strata: Array | None = None) -> ChanceTest | None:
        """The AUC's test, within each specimen's stratum; None without both diagnoses."""
        if not self.has_both_diagnoses:
            return None
        # Copies of one specimen are one piece of evidence.
        _, first = np.unique(2 * self.owners + self.malignant, return_index=True)
        strata = np.zeros(len(first), np.intp) if strata is None else strata[first]
        scores, malignant = self.log_odds[:, first], self.malignant[first]
        return auc_against_chance(scores, malignant, strata, self.resampling)

    @cached_property
    def point(self) -> OperatingPoint:
        """At the thresholds that `train` sets, or the saved model's."""
        return self._at([[each.threshold for each in r.judgments] for r in self.results])

    @cached_property
    def wan_point(self) -> OperatingPoint | None:
        """With the threshold set for 100% sensitivity inside the training folds."""
        found = np.array([[j.wan_threshold for j in r.judgments] for r in self.results], float)
        return None if np.isnan(found).any() else self._at(found)

    @cached_property
    def curve_thresholds(self) -> Array:
        """Each round's lowest score of a malignant specimen."""
        return np.asarray(self.log_odds[:, self.malignant].min(axis=1, initial=np.inf))

    @cached_property
    def curve_point(self) -> OperatingPoint | None:
        """With the threshold read off the ROC curve as Wan did, which is optimistic."""
        if not self.has_both_diagnoses:
            return None
        return self._at([self.curve_thresholds] * len(self.results))

    def _at(self, thresholds: Sequence[Sequence[float] | Array] | Array) -> OperatingPoint:
        """``thresholds`` are (specimens, rounds) log-odds."""
        verdicts = [
            [each.evidence.verdict(at) for each, at in zip(result.judgments, own, strict=True)]
            for result, own in zip(self.results, thresholds, strict=True)
        ]
        return operating_point(np.array(verdicts).T, self.malignant, self.owners, self.resampling)


@dataclass(frozen=True, eq=False)
class Calibration:
    """Whether probabilities come true as often as they say, in the bins that hold any."""

    edges: Array
    """(bins, 2)."""
    counts: Array
    """In a round."""
    predicted: Array
    observed: Array
    brier_score: float

    @classmethod
    def of(cls, probabilities: Array, outcomes: Array, bins: int) -> "Calibration":
        """From (rounds, cases) probabilities, and whether each came true."""
        stated = probabilities.ravel().astype(float)
        came_true = np.broadcast_to(outcomes, probabilities.shape).ravel()
        places = np.minimum((stated * bins).astype(np.intp), bins - 1)
        counts = np.bincount(places)
        used = np.flatnonzero(counts)
        return cls(
            np.column_stack([used, used + 1]) / bins,
            counts[used] / len(probabilities),
            np.bincount(places, stated)[used] / counts[used],
            np.bincount(places, came_true)[used] / counts[used],
            float(np.mean((stated - came_true) ** 2)),
        )
