"""The result of a validation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.family import Features, columns_of
from napari_ocm_lbp.features.pretrained.tokens import NetworkSpec
from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.learning.selection import information_gain
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.properties import cached_property
from napari_ocm_lbp.study.classes import find_class
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.training.methods import Method
from napari_ocm_lbp.validation.caveats import Caveat
from napari_ocm_lbp.validation.conclusion import Conclusion, conclude
from napari_ocm_lbp.validation.figures import Figures
from napari_ocm_lbp.validation.metrics import ClassMetrics
from napari_ocm_lbp.wording import counted


@dataclass(frozen=True)
class Mistake:
    """A held-out sample that was given the wrong class."""

    row: Row
    box: tuple[int, int, int, int]
    """(top, left, bottom, right) of its window or region."""
    label: str
    predicted: str
    probability: float
    """Of the predicted class."""


@dataclass(frozen=True, eq=False)
class Selection:
    """The class means and information gain of every column, for Wan's Fig. 13.

    It describes the final model: each fold selects for itself.
    """

    features: Features
    means: Array
    """(classes, columns); NaN for a class without samples."""
    gains: Array
    """In bits."""
    selected: Array
    """Whether the model reads each column."""

    @classmethod
    def of(
        cls, model: Model, features: Features, batches: Sequence[Batch], seed: int
    ) -> "Selection":
        """For a model that still reads the columns of ``batches``, among which are ``features``."""
        columns, count = columns_of(features, model.extraction.features), len(model.classes)
        members = [batch.labels == np.arange(count)[:, None] for batch in batches]
        sums = np.sum([m @ b.features for m, b in zip(members, batches, strict=True)], axis=0)
        sizes = np.sum([m.sum(axis=1) for m in members], axis=0)
        means = sums[:, columns] / np.where(sizes > 0, sizes, np.nan)[:, None]
        gains = information_gain(batches, count, seed)[columns]
        return cls(features, means, gains, np.isin(columns, model.classifier.columns))


@dataclass(frozen=True, eq=False)
class Evaluation(Figures):
    """What `evaluate` found, and how."""

    windows: tuple[int, int]
    """The block and stride of the scored samples."""
    caveats: tuple[Caveat, ...] = ()
    methods: Sequence[Method] = ()
    """What ``auto`` chose among; none for a saved model."""
    model: Model | None = None
    """The saved model, or the one that `train` gives for the whole study."""
    honest: "Evaluation | None" = None
    """Beside random folds: the same method, with specimens held out."""
    selection: Selection | None = None
    network: NetworkSpec | None = None
    """The pretrained network and how it saw the images, if there was one."""

    @property
    def held_out(self) -> "Evaluation":
        """Where to read all but the samples' own figures, even beside random folds."""
        return self.honest or self

    @cached_property
    def conclusion(self) -> Conclusion:
        return conclude(self.held_out)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(map(str, self.caveats))

    @property
    def chance_p(self) -> float | None:
        """How often permuted labels or diagnoses would do as well; None if it cannot be tested."""
        return test.p if (test := self.held_out.chance) else None

    @property
    def accuracy(self) -> float:
        return self.metrics.accuracy.value

    @property
    def balanced_accuracy(self) -> float:
        return self.metrics.balanced_accuracy.value

    @property
    def confusion(self) -> Array:
        """The samples in one round, on average. Rows are the truth."""
        return self.metrics.confusion

    @property
    def specimen_auc(self) -> float | None:
        """None without specimens of both diagnoses."""
        found = self.held_out.specimens
        return None if found is None or np.isnan(found.auc.value) else found.auc.value

    @property
    def choices(self) -> list[tuple[Method, int]]:
        """What ``auto`` chose, and in how many folds; nothing if there was no choice to make."""
        chosen = Counter(method for method in self.trial.chosen if method)
        return chosen.most_common() if len(self.methods) > 1 else []

    @property
    def design(self) -> str:
        """How the samples were held out, as a phrase."""
        rounds, unit = self.trial.split.rounds, self.split
        if unit == "external":
            return "a saved model, with nothing refitted"
        if column := self.trial.split.column:
            return f"one {column} held out at a time"
        folds = f"{len(rounds[0])} folds x {counted(len(rounds), 'round')}"
        if unit == "random":
            return f"random folds (optimistic), {folds}"
        if unit == "specimen" and not self.study.has_specimen_names:
            unit = "image"
        if len(rounds[0]) == len(self.trial.split.groups):
            return f"one {unit} held out at a time"
        return f"{unit}s held out, {folds}"

    @property
    def extent(self) -> str:
        """How much was scored, as a phrase."""
        images = {(e.row.image, e.row.dataset, e.row.plane) for e in self.images}
        specimens = counted(len({image.specimen for image in self.images}), "specimen")
        samples = counted(len(self.labels), "sample")
        return f"{samples} in {counted(len(images), 'image')} of {specimens}"

    def summary(self) -> str:
        """The conclusion and then the details, as plain text with 95% intervals in parentheses."""
        return "\n".join([*self.conclusion.lines, *self.details()])

    def details(self) -> list[str]:
        """The lines of ``summary`` that follow the conclusion."""
        lines = [f"{self.extent}; {self.design}."]
        if self.honest:
            lines.append(
                f"The figures above are with {self.honest.design}. With random folds, the samples' "
                f"accuracy is {_accuracies(self.metrics)}."
            )
        if self.merged:
            lines.append(f"Samples in merged classes: accuracy {_accuracies(self.merged)}.")
        for site in self.sites:
            figures = [f"specimen AUC {site.auc.text('.3f')}"] if site.auc else []
            if site.balanced_accuracy:
                figures.append(f"samples' balanced accuracy {site.balanced_accuracy.text()}")
            held_out = f"{site.name}, held out ({counted(site.specimens, 'specimen')})"
            lines.append(f"{held_out}: {', '.join(figures) or 'one class only'}.")
        if self.choices:
            chosen = "; ".join(f"{how} in {counted(n, 'fold')}" for how, n in self.choices)
            lines.append(f"auto chose {chosen}.")
        elif self.methods:
            lines.append(f"Method: {self.methods[0]}.")
        return [*lines, *self.notes]

    def mistakes(
        self,
        limit: int = 12,
        label: str | int | None = None,
        predicted: str | int | None = None,
    ) -> list[Mistake]:
        """The most confident mistakes first, of which no two overlap.

        ``label`` and ``predicted`` keep those of one true, and one predicted, class.
        """
        logs, called = self.trial.log_probabilities, self.called
        wrong = called != self.labels
        if label is not None:
            wrong &= self.labels == self._index(label)
        if predicted is not None:
            wrong &= called == self._index(predicted)
        confidence = np.where(wrong, logs.max(axis=2), -np.inf)
        found, worst_round = np.flatnonzero(wrong.any(axis=0)), confidence.argmax(axis=0)
        starts = np.cumsum([0, *(len(image.labels) for image in self.images)])
        mistakes: list[Mistake] = []
        shown: dict[int, list[Array]] = {}
        for sample in found[np.argsort(-confidence.max(axis=0)[found], kind="stable")]:
            if len(mistakes) >= limit:
                break
            number = int(np.searchsorted(starts, sample, side="right")) - 1
            image, at = self.images[number], (worst_round[sample], sample)
            box, others = image.boxes[sample - starts[number]], shown.setdefault(number, [])
            if image.are_cells and any(_overlap(box, other) for other in others):
                continue
            others.append(box)
            names = self.classes[self.labels[sample]], self.classes[called[at]]
            mistakes.append(
                Mistake(image.row, tuple(box.tolist()), *names, float(np.exp(confidence[at])))
            )
        return mistakes

    def _index(self, wanted: str | int) -> int:
        if not isinstance(wanted, str):
            return wanted
        if (tissue := find_class(self.tissue_classes, wanted)) is None:
            raise InputError(
                f"There is no class '{wanted}'. Choose from: {', '.join(self.classes)}."
            )
        return self.tissue_classes.index(tissue)


def _accuracies(metrics: ClassMetrics) -> str:
    return f"{metrics.accuracy.text()}, balanced accuracy {metrics.balanced_accuracy.text()}"


def _overlap(box: Array, other: Array) -> bool:
    return bool((box[:2] < other[2:]).all() and (other[:2] < box[2:]).all())
