"""Validate a method on a study, or a saved model on a new one."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.extraction import Detail, block_and_stride
from napari_ocm_lbp.features.families.network import network_spec_in
from napari_ocm_lbp.mapping.model import Model, as_model
from napari_ocm_lbp.progress import tell
from napari_ocm_lbp.samples.store import StudySamples, collect_samples, with_settings
from napari_ocm_lbp.study.study import Study, as_study
from napari_ocm_lbp.training.groups import batches_of, specimen_groups, whole_specimens
from napari_ocm_lbp.training.methods import Method, collect_for, open_methods
from napari_ocm_lbp.training.training import check_classes, with_record
from napari_ocm_lbp.training.tuning import can_choose, fit_and_tune
from napari_ocm_lbp.validation.caveats import Caveat, caveats
from napari_ocm_lbp.validation.external import evaluate_model
from napari_ocm_lbp.validation.results import Evaluation, Selection
from napari_ocm_lbp.validation.splits import Split, column_named, honest_split, random_split
from napari_ocm_lbp.validation.trials import run_trial
from napari_ocm_lbp.workers import Client, computing_on

MOST_FOLDS = 10_000
MOST_ROUNDS = 100


@dataclass(frozen=True)
class Design:
    """How to hold out. A mistake in it raises ``InputError`` at once."""

    split: str = "specimen"
    folds: int = 10
    rounds: int = 10
    test_block: int | None = None
    test_stride: int | None = None
    hold_out: str | None = None

    def __post_init__(self) -> None:
        if self.split not in ("specimen", "random"):
            raise InputError(f"The split must be specimen or random, not {self.split!r}.")
        for name, least, most in (("folds", 2, MOST_FOLDS), ("rounds", 1, MOST_ROUNDS)):
            number = getattr(self, name)
            if not (isinstance(number, Integral) and least <= int(number) <= most):
                raise InputError(f"The {name} must be from {least} to {most:,}, not {number!r}.")
        if self.split == "random" and self.hold_out:
            raise InputError("Either split at random or hold out a column, not both.")
        if self.split == "random" and (self.test_block or self.test_stride):
            raise InputError(
                "Random folds cannot be tested at another block or stride, as those windows "
                "would overlap the ones in training. Split by specimen."
            )


@dataclass(frozen=True, eq=False)
class Protocol:
    """Every method that is run on it meets the same folds."""

    samples: StudySamples
    choices: Sequence[Sequence[Method]]
    """For each entry to be validated, the methods that ``auto`` may choose among."""
    splits: Sequence[Split]
    """The one that was asked for; after a random one, the honest one if the study allows it."""
    windows: tuple[int, int]
    notes: tuple[Caveat, ...]

    @classmethod
    def of(cls, study: Study, choices: Sequence[Sequence[Method]], design: Design) -> "Protocol":
        """Read the pixels and assign the folds."""
        column = column_named(study, design.hold_out) if design.hold_out else None
        samples, choices = collect_for(study, choices)
        notes = [*map(Caveat, check_classes(samples, specimen_groups(samples)))]
        for note in notes:
            tell(note.text)
        trained = windows = samples.extraction.block, samples.extraction.stride
        asked = design.test_block, design.test_stride
        if any(size not in (None, own) for size, own in zip(asked, trained, strict=True)):
            windows = block_and_stride(*asked, trained[0])
        tested = samples
        if windows != trained:
            extraction = replace(samples.extraction, block=windows[0], stride=windows[1], cell=None)
            tested = collect_samples(study, extraction)
            notes.append(other_windows_note(trained, windows))
        is_random = design.split == "random"
        splits = [random_split(samples, design.folds, design.rounds)] if is_random else []
        try:
            splits.append(honest_split(samples, tested, design.folds, design.rounds, column))
        except InputError as error:
            if not is_random:
                raise
            notes.append(Caveat("There is no honest figure to show beside it.", detail=str(error)))
        return cls(samples, choices, splits, windows, tuple(notes))

    def run(self, methods: Sequence[Method], *, in_full: bool = False) -> Evaluation:
        """Cross-validate one entry; ``in_full``, with its maps and learning curve."""
        study, evaluations = self.samples.study, []
        network = network_spec_in(self.samples.extraction.features)
        for split in self.splits:
            can = any(can_choose(fold.training) for folds in split.rounds for fold in folds)
            tried = methods if can else methods[:1]
            trial = run_trial(
                self.samples, split, tried, self.windows, in_full and split.unit != "random"
            )
            notes = (*caveats(study, study.classes, trial), *self.notes)
            if len(tried) < len(methods):
                notes += (
                    Caveat("The folds hold too few specimens for auto, so this is its default."),
                )
            evaluations.append(
                Evaluation(study, study.classes, trial, self.windows, notes, tried, network=network)
            )
        asked, *beside = evaluations
        if not beside:
            return asked
        notes = tuple(dict.fromkeys([*map(Caveat, asked.trial.split.notes), *beside[0].caveats]))
        return replace(asked, honest=beside[0], caveats=notes)


def evaluate(
    study: Study | str | os.PathLike[str],
    features: str | None = None,
    classifier: str | None = None,
    block: int | None = None,
    stride: int | None = None,
    *,
    detail: Detail | None = None,
    smoothing: float | None = None,
    split: str = "specimen",
    folds: int = 10,
    rounds: int = 10,
    hold_out: str | None = None,
    model: Model | str | os.PathLike[str] | None = None,
    test_block: int | None = None,
    test_stride: int | None = None,
    network: str | None = None,
    select: int | None = None,
    sensitivity: float | None = None,
    seed: int | None = None,
    threads: int | None = None,
    client: Client | None = None,
) -> Evaluation:
    """Find out how `train` does on specimens that it has not seen.

    All that `train` fits or chooses is fitted and chosen anew inside each training fold.

    Parameters
    ----------
    study, features, classifier, block, stride, detail, smoothing
        As for `train`.
    network, select, sensitivity, seed, threads, client
        Likewise.
    split : {"specimen", "random"}
        Random folds are the papers' own. They are optimistic, so the other split is run too.
    folds, rounds : int
        With no more specimens than folds, each is held out once, in one round.
    hold_out : str, optional
        An extra column of ``study.csv``, such as ``site``. Each of its values is held out in turn.
    model : Model or path, optional
        Test this model on the study instead, with nothing refitted.
    test_block, test_stride : int, optional
        Score with other windows than those of the training.

    Returns
    -------
    Evaluation
        Pass it to `write_report`.
    """
    design = Design(split, folds, rounds, test_block, test_stride, hold_out)
    fitted = {
        "features": features,
        "classifier": classifier,
        "detail": detail,
        "smoothing": smoothing,
        "network": network,
        "select": select,
        "sensitivity": sensitivity,
    }
    study = with_settings(as_study(study), **fitted, block=block, stride=stride, seed=seed)
    with computing_on(threads, client):
        if model is None:
            return _cross_validate(study, design)
        given = [name for name, value in fitted.items() if value is not None]
        if split == "random":
            given.append("split")
        if hold_out:
            given.append("hold_out")
        if given:
            raise InputError(f"A saved model is tested as it is: leave out {' and '.join(given)}.")
        return _test_saved(study, as_model(model), test_block or block, test_stride or stride)


def _cross_validate(study: Study, design: Design) -> Evaluation:
    protocol = Protocol.of(study, [open_methods(study.settings)], design)
    samples, (methods,) = protocol.samples, protocol.choices
    evaluation = protocol.run(methods, in_full=True)
    groups, _ = whole_specimens(samples)
    tuned = fit_and_tune(samples, groups, methods)
    families, seed = tuned.choice.method.families, study.settings.seed
    return replace(
        evaluation,
        model=with_record(samples, groups, methods, tuned),
        selection=Selection.of(tuned.model, families, batches_of(groups), seed),
    )


def _test_saved(study: Study, model: Model, block: int | None, stride: int | None) -> Evaluation:
    tested = model.at(block, stride)
    evaluation = evaluate_model(study, tested)
    if tested.fitted_windows not in (None, evaluation.windows):
        note = other_windows_note(tested.fitted_windows, evaluation.windows)
        evaluation = replace(evaluation, caveats=(*evaluation.caveats, note))
    return replace(evaluation, model=model)


def other_windows_note(trained: tuple[int, int], tested: tuple[int, int]) -> Caveat:
    return Caveat(
        f"Trained with block {trained[0]} and stride {trained[1]}, and tested with block "
        f"{tested[0]} and stride {tested[1]}. The threshold and the bound on unfamiliar cells "
        "were set for the first, as in any model that predicts at another size."
    )
