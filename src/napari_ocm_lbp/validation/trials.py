"""Run a split: train a model on each fold's training side, and score the other side."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, islice
from typing import TypeVar

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.learning.blas import one_thread
from napari_ocm_lbp.learning.fitting import fit
from napari_ocm_lbp.learning.table import classifier_named
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.mapping.verdict import Evidence, Verdict
from napari_ocm_lbp.progress import tell, track_stream
from napari_ocm_lbp.samples.described import DescribedPlane
from napari_ocm_lbp.samples.image_samples import ImageSamples, truth_lattice
from napari_ocm_lbp.samples.store import StudySamples
from napari_ocm_lbp.study.classes import TissueClass
from napari_ocm_lbp.training.groups import Fold, Group, assign_folds, batches_of, trained_classes
from napari_ocm_lbp.training.judging import UNTRAINED, classify, judge
from napari_ocm_lbp.training.methods import Method
from napari_ocm_lbp.training.tuning import fit_and_tune
from napari_ocm_lbp.validation.splits import Split
from napari_ocm_lbp.wording import counted
from napari_ocm_lbp.workers import map_on_threads, thread_count

T = TypeVar("T")

_LONG_SECONDS = 90
_CURVE_SHARES = (0.25, 0.5, 1.0)
"""Of the training specimens, at each point of the learning curve."""
_CURVE_ROUNDS = 3
_FEW_SAMPLES = 50_000
"""With more samples, or a slow classifier, the learning curve is from one round."""


@dataclass(frozen=True)
class Judgment:
    """A held-out specimen's evidence, and thresholds (in log-odds) that were set without it."""

    evidence: Evidence
    threshold: float = 0.0
    wan_threshold: float | None = None
    """For 100% sensitivity on the training specimens, if they were enough to set one."""


@dataclass(frozen=True, eq=False)
class HeldOutMap:
    """A map on the lattice of its image's ``truth``. Classes count from 1, and 0 is none."""

    image: ImageSamples
    truth: Array
    labels: Array

    def areas(self, class_count: int) -> Array:
        """(3, classes) points that are truly of a class, that are mapped as it, and both."""
        known = self.truth > 0
        true, mapped = self.truth[known], self.labels[known]
        parts = true, mapped, true[true == mapped]
        return np.array([np.bincount(part, minlength=1 + class_count)[1:] for part in parts])

    def mean_iou(self, class_count: int) -> float:
        """Over the classes that the image has."""
        true, mapped, both = self.areas(class_count)
        return float(np.mean(both[true > 0] / (true + mapped - both)[true > 0]))


@dataclass(frozen=True, eq=False)
class HeldOutFrame:
    """A labelled frame's verdict in each round, without its outlines and with them."""

    image: ImageSamples
    has_tumor: bool
    unaided: tuple[Verdict, ...]
    outlined: tuple[Verdict, ...]


@dataclass(frozen=True, eq=False)
class Scores:
    """What one model makes of the groups that it has not seen."""

    log_probabilities: Array
    judgments: Mapping[str, Judgment]
    unaided: Mapping[str, Judgment] = field(default_factory=dict)
    frames: Sequence[HeldOutFrame] = ()
    maps: Sequence[HeldOutMap] = ()
    method: Method | None = None
    curve: Sequence[tuple[int, Array]] = ()
    """For ever more training specimens: their number, and the classes that are called."""


@dataclass(frozen=True, eq=False)
class Trial:
    """What the held-out side of every fold was found to be."""

    split: Split
    log_probabilities: Array
    """(rounds, samples, classes) float32."""
    judgments: Sequence[Mapping[str, Judgment]]
    """In each round, by specimen."""
    unaided: Sequence[Mapping[str, Judgment]]
    """The same without the outlines, where regions were outlined."""
    frames: Sequence[HeldOutFrame]
    maps: Sequence[HeldOutMap]
    chosen: Sequence[Method | None]
    """In each fold; None where fewer than two classes were left to learn."""
    curve: Sequence[tuple[float, Array]]
    """The mean number of training specimens, and the (rounds, samples) classes that are called."""

    @classmethod
    def of(cls, split: Split, class_count: int, folds: Iterable[Scores]) -> "Trial":
        """From the scores of each fold of each round, in order."""
        logs = np.empty((*split.numbers.shape, class_count), np.float32)
        judgments: list[dict[str, Judgment]] = [{} for _ in split.rounds]
        unaided: list[dict[str, Judgment]] = [{} for _ in split.rounds]
        frames: dict[ImageSamples, HeldOutFrame] = {}
        maps: list[HeldOutMap] = []
        called = np.zeros((len(_CURVE_SHARES), *split.numbers.shape), np.int16)
        chosen, sizes, curve_rounds = [], [], 0
        places = [(r, f) for r, each in enumerate(split.rounds) for f in range(len(each))]
        for scores, (r, f) in zip(folds, places, strict=True):
            held_out = split.numbers[r] == f
            logs[r, held_out] = scores.log_probabilities
            judgments[r] |= scores.judgments
            unaided[r] |= scores.unaided
            for frame in scores.frames:
                frames[frame.image] = _followed_by(frames.get(frame.image), frame)
            maps += scores.maps
            chosen.append(scores.method)
            if scores.curve:
                sizes.append([size for size, _ in scores.curve])
                called[:, r, held_out] = [classes for _, classes in scores.curve]
                curve_rounds = r + 1
        means = np.mean(sizes, axis=0).tolist() if sizes else []
        curve = list(zip(means, called[:, :curve_rounds], strict=False))
        return cls(split, logs, judgments, unaided, [*frames.values()], maps, chosen, curve)


def run_trial(
    samples: StudySamples,
    split: Split,
    methods: Sequence[Method],
    windows: tuple[int, int],
    in_full: bool = False,
) -> Trial:
    """Cross-validate; ``in_full``, with maps and a learning curve.

    ``windows`` are the block and stride of the held-out groups.
    """
    classes = samples.study.classes
    has_verdict = len({classes[k].role == "tumor" for k in trained_classes(split.groups)}) == 2
    is_outlined = has_verdict and has_outlines(split.groups)
    curve_rounds = _curve_rounds(split, methods) if in_full else 0

    def run(place: tuple[int, Fold]) -> Scores:
        number, fold = place
        has_truth = any(image.truth is not None for g in fold.held_out for image in g.images)
        maps = in_full and number == 0 and has_truth
        if len(trained_classes(fold.training)) < 2:
            scores = _score_without_model(classes, fold, has_verdict, is_outlined, maps)
        else:
            verdicts = is_outlined or (has_verdict and any(g.diagnoses for g in fold.held_out))
            tuned = fit_and_tune(samples, fold.training, methods, verdicts=verdicts, maps=maps)
            wan = tuned.threshold(1.0) if tuned.is_tuned else None
            model = tuned.model.at(*windows)
            scores = score_groups(model, fold.held_out, has_verdict, is_outlined, maps, wan)
            scores = replace(scores, method=tuned.choice.method)
        if number < curve_rounds:
            scores = replace(scores, curve=_curve(samples, fold, scores, number))
        return scores

    folds = [(number, fold) for number, each in enumerate(split.rounds) for fold in each]
    results = _with_forecast(map_on_threads(run, folds), len(folds))
    with one_thread():  # Once, and not at each of many thousand small products.
        return Trial.of(split, len(classes), track_stream(results, "Validating", len(folds)))


def has_outlines(groups: Sequence[Group]) -> bool:
    """Whether any plane is judged by the regions that somebody drew on it."""
    return any(image.plane and image.plane.regions for group in groups for image in group.images)


def score_groups(
    model: Model,
    groups: Sequence[Group],
    verdicts: bool,
    unaided: bool,
    maps: bool,
    wan_threshold: float | None = None,
) -> Scores:
    """Class every sample. The flags ask for more: of specimens, of frames, and of dense masks."""
    images = [image for group in groups for image in group.images]
    threshold = model.threshold_log_odds
    bare = {image: _without_outlines(image) for image in images} if unaided else {}

    def judged(shown: Mapping[ImageSamples, ImageSamples]) -> dict[str, Judgment]:
        return {
            name: Judgment(judge(model, [shown.get(e, e) for e in own]), threshold, wan_threshold)
            for group in groups
            for name, own in group.specimens.items()
            if verdicts and name in group.diagnoses
        }

    frames = [
        HeldOutFrame(
            e, has_tumor, *((judge(model, [each]).verdict(threshold),) for each in (bare[e], e))
        )
        for e, has_tumor in _labelled_frames(model.tissue_classes, [*bare]).items()
    ]
    mapped = [
        HeldOutMap(image, image.truth, _lattice_labels(model, image.plane))
        for image in images
        if maps and image.plane and image.truth is not None
    ]
    logs = np.concatenate([classify(model, group.images) for group in groups])
    return Scores(logs, judged({}), judged(bare) if unaided else {}, frames, mapped)


def _score_without_model(
    classes: Sequence[TissueClass], fold: Fold, verdicts: bool, unaided: bool, maps: bool
) -> Scores:
    """The one class that is left to learn is the answer, so that the fold's mistakes count."""
    (label,) = trained_classes(fold.training)
    images = [image for group in fold.held_out for image in group.images]
    logs = np.full((sum(len(image.labels) for image in images), len(classes)), -np.inf)
    logs[:, label] = 0
    judged = {name: Judgment(UNTRAINED) for g in fold.held_out for name in g.diagnoses if verdicts}
    frames = [
        HeldOutFrame(image, has_tumor, ("inconclusive",), ("inconclusive",))
        for image, has_tumor in _labelled_frames(classes, images if unaided else ()).items()
    ]
    mapped = [
        HeldOutMap(image, image.truth, np.full_like(image.truth, label + 1))
        for image in images
        if maps and image.truth is not None
    ]
    return Scores(logs, judged, judged if unaided else {}, frames, mapped)


def _without_outlines(image: ImageSamples) -> ImageSamples:
    plane = image.plane and replace(image.plane, regions=(), region_features=())
    return replace(image, plane=plane)


def _labelled_frames(
    classes: Sequence[TissueClass], images: Sequence[ImageSamples]
) -> dict[ImageSamples, bool]:
    """The entry that stands for each labelled plane, and whether any of its rows marks tumor."""
    tumors = [label for label, tissue in enumerate(classes) if tissue.role == "tumor"]
    frames: dict[ImageSamples, bool] = {}
    first = None
    for image in images:
        first = image if image.plane else first
        if first and len(image.labels):
            frames[first] = frames.get(first, False) or bool(np.isin(image.labels, tumors).any())
    return frames


def _followed_by(earlier: HeldOutFrame | None, later: HeldOutFrame) -> HeldOutFrame:
    if earlier is None:
        return later
    unaided, outlined = earlier.unaided + later.unaided, earlier.outlined + later.outlined
    return replace(later, unaided=unaided, outlined=outlined)


def _lattice_labels(model: Model, plane: DescribedPlane) -> Array:
    (tissue,) = model.judge_lazily([plane])
    return np.asarray(tissue.pixel_labels[truth_lattice(plane.image_shape)], np.uint8)


def _curve_rounds(split: Split, methods: Sequence[Method]) -> int:
    """In how many rounds to fit the smaller models of a learning curve."""
    fewest = min(len(batches_of(fold.training)) for folds in split.rounds for fold in folds)
    if split.unit != "specimen" or fewest * _CURVE_SHARES[0] < 1:
        return 0
    is_quick = classifier_named(methods[0].recipe.classifier).live
    return _CURVE_ROUNDS if is_quick and split.numbers.shape[1] <= _FEW_SAMPLES else 1


def _curve(samples: StudySamples, fold: Fold, scores: Scores, seed: int) -> list[tuple[int, Array]]:
    """Class the held-out samples again, by the fold's method on some of its specimens."""
    groups = [group for group in fold.training if len(group.batch.labels)]
    quarters = assign_folds(groups, 4, np.random.default_rng([samples.study.settings.seed, seed]))
    features = np.concatenate([image.features for g in fold.held_out for image in g.images])
    points = []
    for share in _CURVE_SHARES[:-1]:
        part = list(compress(groups, quarters < 4 * share))
        if scores.method and len(trained_classes(part)) > 1:
            recipe = scores.method.recipe_for(samples.extraction.features)
            fitted = fit(recipe, batches_of(part), len(samples.study.classes), calibrate=False)
            called = fitted.log_probabilities(features).argmax(axis=1)
        else:
            called = np.full(len(features), trained_classes(part)[0])
        points.append((len(part), called))
    return [*points, (len(groups), scores.log_probabilities.argmax(axis=1))]


def _with_forecast(folds: Iterator[T], count: int) -> Iterator[T]:
    """Say how long a long run will take, going by the time of its first folds.

    The very first also load libraries and sum the samples, so those after them are timed.
    The first round also draws maps and a learning curve, so the others tend to be quicker.
    """
    threads = thread_count()
    yield from islice(folds, threads)
    start = time.monotonic()
    yield from islice(folds, threads)
    seconds = (time.monotonic() - start) * math.ceil(count / threads)
    if seconds > _LONG_SECONDS:
        tell(f"This validation may take up to {counted(round(seconds / 60), 'minute')}.")
    yield from folds
