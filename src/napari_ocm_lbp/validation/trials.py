"""Run a split: train a model on each fold's training side, and score the other side."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.mapping.verdict import Evidence
from napari_ocm_lbp.progress import tell, track_stream
from napari_ocm_lbp.samples.store import StudySamples
from napari_ocm_lbp.training.groups import Fold, Group, trained_classes
from napari_ocm_lbp.training.judging import UNTRAINED, classify, judge
from napari_ocm_lbp.training.methods import Method
from napari_ocm_lbp.training.tuning import fit_and_tune
from napari_ocm_lbp.validation.splits import Split
from napari_ocm_lbp.wording import counted
from napari_ocm_lbp.workers import map_on_threads, thread_count

T = TypeVar("T")

_LONG_SECONDS = 90


@dataclass(frozen=True)
class Judgment:
    """A held-out specimen's evidence, and thresholds (in log-odds) that were set without it."""

    evidence: Evidence
    threshold: float = 0.0
    wan_threshold: float | None = None
    """For 100% sensitivity on the training specimens, if they were enough to set one."""


@dataclass(frozen=True, eq=False)
class Trial:
    """What the held-out side of every fold was found to be."""

    split: Split
    log_probabilities: Array
    """(rounds, samples, classes) float32."""
    judgments: Sequence[Mapping[str, Judgment]]
    """In each round, by specimen."""
    chosen: Sequence[Method | None] = ()
    """In each fold; None where fewer than two classes were left to learn."""


def run_trial(
    samples: StudySamples, split: Split, methods: Sequence[Method], windows: tuple[int, int]
) -> Trial:
    """Cross-validate. ``windows`` are the block and stride of the held-out groups."""
    classes = samples.study.classes
    roles = {classes[k].role == "tumor" for k in trained_classes(split.groups)}
    has_verdict = len(roles) == 2

    def run(fold: Fold) -> tuple[Array, dict[str, Judgment], Method | None]:
        judged = [group for group in fold.held_out if group.diagnoses and has_verdict]
        if len(trained := trained_classes(fold.training)) < 2:
            # Such a fold is answered with the class that is left, so its mistakes still count.
            logs = np.full((sum(len(g.labels) for g in fold.held_out), len(classes)), -np.inf)
            logs[:, trained] = 0
            return logs, {name: Judgment(UNTRAINED) for g in judged for name in g.diagnoses}, None
        tuned = fit_and_tune(samples, fold.training, methods, verdicts=bool(judged), maps=False)
        model = tuned.model.at(*windows)
        logs = np.concatenate([classify(model, group.images) for group in fold.held_out])
        wan = tuned.threshold(1.0) if tuned.is_tuned else None
        return logs, judge_groups(model, judged, wan), tuned.choice.method

    places = [(r, f) for r, folds in enumerate(split.rounds) for f in range(len(folds))]
    results = map_on_threads(run, [split.rounds[r][f] for r, f in places])
    results = _with_forecast(results, len(places))
    all_logs = np.empty((*split.numbers.shape, len(classes)), np.float32)
    judgments: list[dict[str, Judgment]] = [{} for _ in split.rounds]
    chosen = []
    for (logs, judged, method), (r, f) in zip(
        track_stream(results, "Validating", len(places)), places, strict=True
    ):
        all_logs[r, split.numbers[r] == f] = logs
        judgments[r] |= judged
        chosen.append(method)
    return Trial(split, all_logs, judgments, chosen)


def judge_groups(
    model: Model, groups: Sequence[Group], wan_threshold: float | None = None
) -> dict[str, Judgment]:
    """Judge every specimen that has a diagnosis."""
    return {
        name: Judgment(judge(model, group.specimens[name]), model.threshold_log_odds, wan_threshold)
        for group in groups
        for name in group.diagnoses
    }


def _with_forecast(folds: Iterator[T], count: int) -> Iterator[T]:
    """Say how long a long run will take, going by the time of its first folds.

    The very first also load libraries and sum the samples, so those after them are timed.
    """
    threads = thread_count()
    yield from islice(folds, threads)
    start = time.monotonic()
    yield from islice(folds, threads)
    remaining = (time.monotonic() - start) * (math.ceil(count / threads) - 2)
    if remaining > _LONG_SECONDS:
        tell(f"The remaining folds will take about {counted(round(remaining / 60), 'minute')}.")
    yield from folds
