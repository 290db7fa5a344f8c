"""A study's samples and folds, made once for any number of methods."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.extraction import block_and_stride
from napari_ocm_lbp.progress import tell
from napari_ocm_lbp.samples.samples import StudySamples, collect_samples
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.training.choosing import can_choose
from napari_ocm_lbp.training.groups import specimen_groups
from napari_ocm_lbp.training.methods import Method, collect_for
from napari_ocm_lbp.training.training import announce, check_classes
from napari_ocm_lbp.validation.caveats import caveats
from napari_ocm_lbp.validation.results import Evaluation
from napari_ocm_lbp.validation.splits import Split, honest_split, random_split
from napari_ocm_lbp.validation.trials import run_trial, trial_seconds
from napari_ocm_lbp.workers import thread_count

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

    def __post_init__(self) -> None:
        if self.split not in ("specimen", "random"):
            raise InputError(f"The split must be specimen or random, not {self.split!r}.")
        for name, least, most in (("folds", 2, MOST_FOLDS), ("rounds", 1, MOST_ROUNDS)):
            number = getattr(self, name)
            if not (isinstance(number, Integral) and least <= int(number) <= most):
                raise InputError(f"The {name} must be from {least} to {most:,}, not {number!r}.")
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
    notes: tuple[str, ...]

    @classmethod
    def of(cls, study: Study, choices: Sequence[Sequence[Method]], design: Design) -> "Protocol":
        """Read the pixels, deal the folds, and say how long the fits will take if that is long."""
        samples, choices = collect_for(study, choices)
        notes = check_classes(samples, specimen_groups(samples))
        for note in notes:
            tell(note)
        trained = windows = samples.extraction.block, samples.extraction.stride
        if design.test_block not in (None, trained[0]) or design.test_stride not in (
            None,
            trained[1],
        ):
            windows = block_and_stride(design.test_block, design.test_stride, trained[0])
        tested = samples
        if windows != trained:
            extraction = replace(samples.extraction, block=windows[0], stride=windows[1])
            tested = collect_samples(study, extraction, for_verdicts=True)
            notes.append(other_windows_note(trained, windows))
        is_random = design.split == "random"
        splits = [random_split(samples, design.folds, design.rounds)] if is_random else []
        try:
            splits.append(honest_split(samples, tested, design.folds, design.rounds))
        except InputError as error:
            if not is_random:
                raise
            notes.append(f"There is no honest figure to show beside it. {error}")
        seconds = sum(trial_seconds(samples, each, ms) for each in splits for ms in choices)
        announce([method for methods in choices for method in methods], seconds / thread_count())
        return cls(samples, choices, splits, windows, tuple(notes))

    def run(self, methods: Sequence[Method]) -> Evaluation:
        """Cross-validate one entry."""
        study, evaluations = self.samples.study, []
        for split in self.splits:
            can = any(can_choose(fold.training) for folds in split.rounds for fold in folds)
            tried = methods if can else methods[:1]
            trial = run_trial(self.samples, split, tried, self.windows)
            notes = (*caveats(study, study.classes, trial), *self.notes)
            if len(tried) < len(methods):
                notes += ("The folds hold too few specimens for auto, so this is its default.",)
            evaluations.append(Evaluation(study, study.classes, trial, self.windows, notes, tried))
        asked, *beside = evaluations
        if not beside:
            return asked
        notes = tuple(dict.fromkeys([*asked.trial.split.notes, *beside[0].notes]))
        return replace(asked, honest=beside[0], notes=notes)


def other_windows_note(trained: tuple[int, int], tested: tuple[int, int]) -> str:
    return (
        f"Trained with block {trained[0]} and stride {trained[1]}, and tested with block "
        f"{tested[0]} and stride {tested[1]}. The threshold and the bound on unfamiliar cells "
        "were set for the first, as in any model that predicts at another size."
    )
