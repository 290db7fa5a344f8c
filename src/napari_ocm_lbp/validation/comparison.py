"""Compare feature sets and classifiers on the same folds."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.feature_text import DEFAULT_FEATURES
from napari_ocm_lbp.progress import track
from napari_ocm_lbp.samples.store import with_settings
from napari_ocm_lbp.study.study import Study, as_study
from napari_ocm_lbp.training.methods import Method, open_methods
from napari_ocm_lbp.validation.caveats import Caveat
from napari_ocm_lbp.validation.estimates import Estimate
from napari_ocm_lbp.validation.evaluation import Design, Protocol
from napari_ocm_lbp.validation.metrics import ClassMetrics, SpecimenMetrics
from napari_ocm_lbp.validation.results import Evaluation
from napari_ocm_lbp.workers import Client, computing_on

_USUAL_FEATURES = ("integrated", "ish", DEFAULT_FEATURES)


@dataclass(frozen=True)
class PaperTable:
    """A comparison that a paper prints, with the paper's own method first."""

    title: str
    features: tuple[str, ...]
    classifiers: tuple[str, ...]


TABLES = {
    "wan1": PaperTable("Wan et al., Table 1", ("lbp(8,8)",), ("mlp", "knn", "bayes", "c45")),
    "wan4": PaperTable(
        "Wan et al., Table 4",
        (
            *("integrated", "lbp(2,8)", "lbp(4,8)", "lbp(8,2)", "lbp(8,4)", "lbp(8,8)"),
            *("lbp(8,16)", "lbp(8,8)+albp(8,8)", "mlbp+malbp", "blbp", "mblbp", "ltp(8,8,5)"),
            "clbp(8,8)",
        ),
        ("mlp",),
    ),
    "wan6": PaperTable(
        "Wan et al., Table 6", ("integrated", "mblbp", "malbp", "lbp(8,8)", "clbp(8,8)"), ("mlp",)
    ),
    "riaz2": PaperTable(
        "Riaz et al., Table II", ("ish", "rigabor", "gabor", "ulbp(8,1)", "lbp(8,1)"), ("svm",)
    ),
}


def table_named(name: str) -> PaperTable:
    """Look up a table that a user named, such as ``wan4`` or ``Wan-4``."""
    if (table := TABLES.get(re.sub(r"[\W_]|table", "", name.lower()))) is None:
        raise InputError(f"There is no table '{name}'. Choose from: {', '.join(TABLES)}.")
    return table


@dataclass(frozen=True, eq=False)
class Entry:
    """The figures of one feature set with one classifier."""

    features: str
    classifier: str
    methods: Sequence[Method]
    metrics: ClassMetrics
    merged: ClassMetrics | None
    specimens: SpecimenMetrics | None
    honest: ClassMetrics | None
    """Beside random folds: with specimens held out."""
    choices: Sequence[tuple[Method, int]]

    @classmethod
    def of(cls, features: str, classifier: str, found: Evaluation) -> "Entry":
        """Without the predictions, which would fill memory over many entries."""
        honest = found.honest.metrics if found.honest else None
        figures = found.metrics, found.merged, found.held_out.leading, honest
        return cls(features, classifier, found.methods, *figures, found.choices)

    @property
    def name(self) -> str:
        return f"{self.features} with {self.classifier}"

    @property
    def accuracy(self) -> float:
        return self.metrics.accuracy.value

    @property
    def balanced_accuracy(self) -> float:
        return self.metrics.balanced_accuracy.value


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare` found. Differences are from the first entry, which is fixed beforehand."""

    entries: tuple[Entry, ...]
    reference: Evaluation
    """The first entry in full."""
    caveats: tuple[Caveat, ...]
    title: str | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(map(str, self.caveats))

    def difference(self, entry: Entry) -> Estimate:
        """In balanced accuracy from the first entry, with a paired interval."""
        return entry.metrics.balanced_accuracy - self.entries[0].metrics.balanced_accuracy

    def summary(self) -> str:
        """A line for each entry, with 95% intervals in parentheses."""
        lines = [f"{self.reference.extent}; {self.reference.design}."]
        for entry in self.entries:
            parts = [f"samples' balanced accuracy {entry.metrics.balanced_accuracy.text()}"]
            if entry is not self.entries[0]:
                parts.append(f"against the first {self.difference(entry).text('+.1%')}")
            if entry.honest:
                parts.append(f"held out honestly {entry.honest.balanced_accuracy.value:.1%}")
            if entry.specimens:
                parts.append(f"specimen AUC {entry.specimens.auc.text('.3f')}")
            lines.append(f"{entry.name}: {', '.join(parts)}.")
        return "\n".join([*lines, *self.notes])


def compare(
    study: Study | str | os.PathLike[str],
    features: Sequence[str] | None = None,
    classifiers: Sequence[str] | None = None,
    *,
    table: str | None = None,
    block: int | None = None,
    stride: int | None = None,
    split: str = "specimen",
    folds: int = 10,
    rounds: int = 10,
    hold_out: str | None = None,
    test_block: int | None = None,
    test_stride: int | None = None,
    network: str | None = None,
    select: int | None = None,
    sensitivity: float | None = None,
    seed: int | None = None,
    threads: int | None = None,
    client: Client | None = None,
) -> Comparison:
    """Validate every feature set with every classifier, on the same folds and from one pass.

    All maps are of blocks, as in the papers.

    Parameters
    ----------
    study : Study or path
    features, classifiers : list of str, optional
        By default the papers' features and ours, with ``lda``. The first of each is the reference.
    table : {"wan1", "wan4", "wan6", "riaz2"}, optional
        Take those of a paper's table, where they are not given.

    Other parameters are as for `evaluate`.
    """
    design = Design(split, folds, rounds, test_block, test_stride, hold_out)
    paper = table_named(table) if table else None
    features = _texts(features) or (paper.features if paper else _texts(_USUAL_FEATURES))
    classifiers = _texts(classifiers) or (paper.classifiers if paper else ["lda"])
    study = with_settings(
        as_study(study),
        block=block,
        stride=stride,
        select=select,
        sensitivity=sensitivity,
        seed=seed,
    )
    # Each entry is one classifier on one feature set, which a fine map would mix with others.
    study = with_settings(study, detail="blocks", network=network)
    pairs = [(text, name) for text in features for name in classifiers]
    choices = [
        open_methods(with_settings(study, features=text, classifier=name).settings)
        for text, name in pairs
    ]
    entries: list[Entry] = []
    notes: list[Caveat] = []
    with computing_on(threads, client):
        protocol = Protocol.of(study, choices, design)
        for number in track(range(len(pairs)), "Comparing"):
            found = protocol.run(protocol.choices[number])
            if not number:
                reference = found
                notes += map(Caveat, found.conclusion.warnings)
            entries.append(Entry.of(*pairs[number], found))
            notes += found.caveats
    if len(entries) > 2:
        notes.append(
            Caveat(
                "The best of many entries is flattered by having been picked, and the intervals "
                "are not corrected for that. Confirm it on new specimens, or let auto choose."
            )
        )
    title = paper.title if paper else None
    return Comparison(tuple(entries), reference, tuple(dict.fromkeys(notes)), title)


def _texts(given: Sequence[str] | None) -> list[str]:
    texts = list(dict.fromkeys([given] if isinstance(given, str) else given or ()))
    if not all(text.strip() for text in texts):
        raise InputError("A feature set or classifier to compare is empty.")
    return texts
