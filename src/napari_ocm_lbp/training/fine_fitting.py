"""Fit the experts of a fine map, and weigh them by how they do on samples that were held out."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.features.experts import (
    EXPERTS,
    PATTERNS,
    SURROUNDINGS,
    WIDE_PATTERNS,
    ExpertSpec,
)
from napari_ocm_lbp.features.fine_cells import COLOR_COLUMNS, FineCells
from napari_ocm_lbp.learning.algorithms.linear import Linear
from napari_ocm_lbp.learning.algorithms.trees import Trees
from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.learning.blas import one_thread
from napari_ocm_lbp.learning.extra_trees import grow_trees
from napari_ocm_lbp.learning.fitting import Recipe, fit
from napari_ocm_lbp.mapping.fine_model import Expert, FineModel, belief
from napari_ocm_lbp.mapping.smoothing import softmax
from napari_ocm_lbp.samples.fine_samples import FineSamples
from napari_ocm_lbp.workers import map_on_threads

FOLDS = 3
_MOST_SAMPLES = 4500
"""So that a fit takes the same time for any number of specimens."""
_TREES, _HELD_OUT_TREES = 24, 12
_TREES_SIGMA = 2.5
"""In cells: about the window that trees rely on, as they read several."""
_SMOOTHINGS = (1.0, 0.5, 2.0)
"""The first is the default. More would erase strands of tumor, on which strokes seldom lie."""
_LEAST_GAIN = 0.005
"""Another smoothing must map this share more of the held-out samples right."""
_MOST_MAPS, _MOST_MAPPED_CELLS = 12, 100_000
_BORDER_DISTANCES = (0.5, 8.0)
"""In cells."""
_FEW_SPECIMENS, _MOST_STRETCH = 6, 5.0
"""The spread between so many specimens is doubled. That of three gained most when fivefold."""
_UNSEEN_WEIGHT = 0.01
"""Of the points that stand for specimens still unseen, over that of the real samples."""
_PULL_TO_PRIOR = 0.02
"""The strength of the penalty that draws the experts' weights toward their prior shares."""
_LEAST_WEIGHT = 0.02
"""Of an expert on texture, which has to take over where tone is of no use."""
_SHARE_OF_SMALLEST, _SHARE_OF_TREES = 0.11, 0.35
"""The least shares of the total weight; see ``_least_shares``."""
_CLOSE_ACCURACY = 0.1
"""Trees get their least share only within so much of the best expert's accuracy."""
_TOTAL_WEIGHTS = (0.7, 2.0)
"""Held-out samples without a mistake would drive the total up forever, and ones at chance to 0."""


@dataclass(frozen=True, eq=False)
class SampledMask:
    """The samples of one mask."""

    specimen: str
    samples: FineSamples
    cells: Callable[[], FineCells] | None = None
    """Gives all the cells of its image, if the smoothing may be chosen on that."""


@dataclass(frozen=True, eq=False)
class _Draw:
    """The samples that are fitted on, and their folds."""

    samples: FineSamples
    classes: Array
    ranks: Array
    """Each sample's class, as an index into ``classes``."""
    folds: Array
    masks: Sequence[SampledMask]
    owners: Array
    """Each sample's index into ``masks``."""
    specimens: Array
    """Each sample's specimen, as a number from 0."""
    seed: int

    @classmethod
    def of(cls, masks: Sequence[SampledMask], seed: int) -> "_Draw | None":
        masks = [mask for mask in masks if len(mask.samples.labels)]
        classes = np.unique([label for mask in masks for label in np.unique(mask.samples.labels)])
        if len(classes) < 2:
            return None
        drawn = _draw([mask.samples for mask in masks], classes, seed)
        samples = FineSamples.joined(drawn)
        ranks = np.searchsorted(classes, samples.labels)
        owners = np.repeat(np.arange(len(drawn)), [len(each.labels) for each in drawn])
        specimens = np.unique([mask.specimen for mask in masks], return_inverse=True)[1][owners]
        folds = assign_fine_folds(ranks, specimens, owners, samples.points)
        return cls(samples, classes, ranks, folds, masks, owners, specimens, seed)

    def fit(self, spec: ExpertSpec, left_out: Sequence[int | None]) -> list[Linear | Trees]:
        """The expert without each of these folds in turn. None leaves out nothing."""
        points, labels = self.samples.inputs[spec.name].astype(np.float32), self.ranks
        weights = self.samples.weights
        if spec.is_linear:
            plain = np.zeros(points.shape[1], bool)
            parts = {fold: self.folds == fold for fold in np.unique(self.folds)}
            batches = {
                k: Batch(points[p], labels[p], "", weights[p], plain) for k, p in parts.items()
            }
            linear: list[Linear | Trees] = []
            for out in left_out:
                kept = [batch for fold, batch in batches.items() if fold != out]
                if self.specimens.any() and {PATTERNS, WIDE_PATTERNS} & {*spec.fields}:
                    kept.append(self._unseen_specimens(points, self.folds != out))
                linear.append(_discriminant(kept, len(self.classes), spec.shrinkage))
            return linear
        forests: list[Linear | Trees] = []
        for out in left_out:
            rows, count = self.folds != out, _TREES if out is None else _HELD_OUT_TREES
            balanced = weights[rows] / np.bincount(labels[rows], weights[rows])[labels[rows]]
            forests.append(grow_trees(points[rows], labels[rows], balanced, count, self.seed))
        return forests

    def _unseen_specimens(self, points: Array, rows: Array) -> Batch:
        """Light, distant points that widen each class in the directions where its specimens differ.

        A few specimens understate how far the next will lie. The points come in opposite pairs,
        so that no class's mean moves.
        """
        stretch = min(_MOST_STRETCH, 1 + (_FEW_SPECIMENS / (self.specimens.max() + 1)) ** 2)
        reach = np.sqrt((stretch**2 - 1) / _UNSEEN_WEIGHT)
        far, labels, weights = [], [], []
        for label in range(len(self.classes)):
            members = np.flatnonzero(rows & (self.ranks == label))
            specimens = self.specimens[members]
            shares = (specimens == np.unique(specimens)[:, None]) * self.samples.weights[members]
            totals = shares.sum(axis=1)
            means = shares @ points[members] / totals[:, None]
            center = totals @ means / totals.sum()
            for sign in (1, -1):
                far.append(center + sign * reach * (means - center))
                labels.append(np.full(len(totals), label))
                weights.append(totals * _UNSEEN_WEIGHT / 2)
        plain = np.zeros(points.shape[1], bool)
        return Batch(np.vstack(far), np.hstack(labels), "", np.hstack(weights), plain)


def fit_fine(
    masks: Sequence[SampledMask], seed: int, smoothing: float | None = None
) -> FineModel | None:
    """None if the samples hold fewer than two classes."""
    if (draw := _Draw.of(masks, seed)) is None:
        return None
    samples, specs = draw.samples, [EXPERTS[name] for name in draw.samples.inputs]
    # A fold can be held out only if the others have every class.
    folds = [
        int(fold)
        for fold in np.unique(draw.folds)
        if len(np.unique(draw.ranks[draw.folds != fold])) == len(draw.classes)
    ]
    places = [np.flatnonzero(draw.folds == fold) for fold in folds]

    def fitted(spec: ExpertSpec) -> list[Linear | Trees]:
        return draw.fit(spec, [None, *folds])

    def held_out(spec: ExpertSpec, scorers: Sequence[Linear | Trees]) -> Array:
        points = (samples.inputs[spec.name][rows].astype(np.float32) for rows in places)
        return np.vstack([one.scores(each) for one, each in zip(scorers, points, strict=True)]).T

    with one_thread():
        # Trees take longest, so they start first.
        in_order = sorted(specs, key=lambda spec: spec.is_linear)
        scorers = dict(zip(in_order, map_on_threads(fitted, in_order), strict=True))
        weights = _prior(specs)
        if folds:
            scores = [held_out(spec, scorers[spec][1:]) for spec in specs]
            weights = _choose_weights(specs, scores, draw.ranks[np.concatenate(places)], seed)
    weighted = [(spec, float(w)) for spec, w in zip(specs, weights, strict=True) if w > 0]
    whole, *others = (
        FineModel(
            draw.classes,
            tuple(Expert(spec.name, weight, scorers[spec][k]) for spec, weight in weighted),
            colors=_color_range(samples),
        )
        for k in range(1 + len(folds))
    )
    if smoothing is None:
        smoothing = _choose_smoothing(draw, dict(zip(folds, others, strict=True)))
    return replace(whole, smoothing=smoothing)


def _choose_smoothing(draw: _Draw, models: Mapping[int, FineModel]) -> float:
    """The default, unless another maps clearly more of the held-out samples right.

    ``models`` were each fitted without a fold. A few images are mapped, those with most samples.
    """
    pairs = Counter(zip(draw.folds.tolist(), draw.owners.tolist(), strict=True))
    right, total, maps, mapped_cells = np.zeros(len(_SMOOTHINGS)), 0, 0, 0
    for (fold, owner), count in pairs.most_common():
        if fold not in models or (get_cells := draw.masks[owner].cells) is None:
            continue
        cells, rows = get_cells(), (draw.folds == fold) & (draw.owners == owner)
        ys, xs = (draw.samples.points[rows] // cells.step).astype(np.intp).T
        evidence = models[fold].evidence(cells)
        for k, smoothing in enumerate(_SMOOTHINGS):
            scores = replace(models[fold], smoothing=smoothing).smoothed(evidence, cells)
            right[k] += np.count_nonzero(scores[:, ys, xs].argmax(axis=0) == draw.ranks[rows])
        total, maps, mapped_cells = total + count, maps + 1, mapped_cells + cells.known.size
        if maps >= _MOST_MAPS or mapped_cells >= _MOST_MAPPED_CELLS:
            break
    right[0] += _LEAST_GAIN * total
    return _SMOOTHINGS[right.argmax()]


def refit_fine(model: FineModel, masks: Sequence[SampledMask], seed: int) -> FineModel | None:
    """The model's experts on other samples, with the weights and the smoothing that it has."""
    if (draw := _Draw.of(masks, seed)) is None:
        return None
    with one_thread():
        experts = [replace(each, scorer=draw.fit(each.spec, [None])[0]) for each in model.experts]
    colors = _color_range(draw.samples)
    return replace(model, classes=draw.classes, experts=tuple(experts), colors=colors)


def _color_range(samples: FineSamples) -> Array | None:
    if (surroundings := samples.inputs.get(SURROUNDINGS)) is None:
        return None
    colors = surroundings[:, COLOR_COLUMNS].astype(np.float64)
    return np.array([colors.min(axis=0), colors.max(axis=0)])


def _draw(masks: Sequence[FineSamples], classes: Array, seed: int) -> list[FineSamples]:
    """At most an equal share of ``_MOST_SAMPLES`` for each class."""
    labels = np.concatenate([samples.labels for samples in masks])
    keep, random = np.zeros(len(labels), bool), np.random.default_rng(seed)
    for label in classes:
        members = random.permutation(np.flatnonzero(labels == label))
        keep[members[: _MOST_SAMPLES // len(classes)]] = True
    ends = np.cumsum([len(samples.labels) for samples in masks])
    return [each.where(part) for each, part in zip(masks, np.split(keep, ends[:-1]), strict=True)]


def assign_fine_folds(labels: Array, specimens: Array, images: Array, points: Array) -> Array:
    """Each sample's fold: by specimen.

    A class that would lie in one fold is split by specimen anew, or else by image, or else into
    runs of its strokes.
    """
    folds: Array = specimens % FOLDS
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        if np.ptp(folds[members]):
            continue
        if owners := [each[members] for each in (specimens, images) if np.ptp(each[members])]:
            folds[members] = np.unique(owners[0], return_inverse=True)[1] % FOLDS
        else:
            along = points[members, np.ptp(points[members], axis=0).argmax()]
            folds[members[np.argsort(along, kind="stable")]] = (
                np.arange(len(members)) * FOLDS // len(members)
            )
    return folds


def _discriminant(batches: Sequence[Batch], class_count: int, shrinkage: float) -> Linear:
    """With the standardizing and the temperature folded into its weights."""
    classifier = fit(Recipe("lda", {"shrinkage": shrinkage}), batches, class_count, calibrate=False)
    scorer, scaling = classifier.scorer, classifier.scaling
    assert isinstance(scorer, Linear)
    weights = scorer.weights * scaling.gain[:, None]
    biases = scorer.biases - scaling.center @ weights
    return Linear(weights / classifier.temperature, biases / classifier.temperature)


def _prior(specs: Sequence[ExpertSpec]) -> Array:
    weights = np.array([spec.prior_weight for spec in specs], float)
    return np.asarray(weights / weights.sum())


def _choose_weights(
    specs: Sequence[ExpertSpec], held_out: Sequence[Array], labels: Array, seed: int
) -> Array:
    """The weights with the least held-out log loss, drawn a little toward the prior shares."""
    from scipy.optimize import minimize

    prior = _prior(specs)
    if len(np.unique(labels)) < 2:
        return prior
    scores = _with_borders(specs, held_out, labels, seed)
    beliefs, labels = np.array([belief(each) for each in scores], float), np.tile(labels, 2)
    shares = 1 / np.bincount(labels)[labels] / len(np.unique(labels))
    is_right = labels == np.arange(beliefs.shape[1])[:, None]

    def loss(weights: Array) -> tuple[float, Array]:
        chances = softmax(np.tensordot(weights, beliefs, 1))
        offset = weights - prior * weights.sum()
        value = -np.sum(np.log(chances) * is_right * shares) + _PULL_TO_PRIOR * offset @ offset
        slope = np.tensordot(beliefs, (chances - is_right) * shares, 2)
        return float(value), slope + 2 * _PULL_TO_PRIOR * (offset - prior @ offset)

    bounds = [(0 if spec.reads_tone else _LEAST_WEIGHT, _TOTAL_WEIGHTS[1]) for spec in specs]
    weights = minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x
    accuracies = (beliefs.argmax(axis=1) == labels) @ shares
    for k, least in enumerate(_least_shares(specs, accuracies)):
        weights[k] = max(weights[k], least / (1 - least) * (weights.sum() - weights[k]))
    if not weights.any():
        weights = prior
    return np.asarray(weights * np.clip(weights.sum(), *_TOTAL_WEIGHTS) / weights.sum()).round(2)


def _least_shares(specs: Sequence[ExpertSpec], accuracies: Array) -> Array:
    """Of the total weight, for what held-out strokes cannot show."""
    shares = np.zeros(len(specs))
    # They show no true border, which only the smallest window can place.
    smallest = min(range(len(specs)), key=lambda k: (specs[k].reads_tone, specs[k].sigma))
    shares[smallest] = _SHARE_OF_SMALLEST
    # They flatter the patterns, whose many columns also learn the speckle of a few specimens.
    for k, spec in enumerate(specs):
        if not spec.is_linear and accuracies[k] >= accuracies.max() - _CLOSE_ACCURACY:
            shares[k] = _SHARE_OF_TREES
    return shares


def _with_borders(
    specs: Sequence[ExpertSpec], scores: Sequence[Array], labels: Array, seed: int
) -> list[Array]:
    """Each expert's scores, followed by those that the same samples would get near a border.

    Strokes lie deep inside their tissue, where the largest window always looks best. A window
    across a straight border scores as the mix of both sides, by its share on each.
    """
    from scipy.special import ndtr

    random, others = np.random.default_rng(seed), np.zeros(len(labels), np.intp)
    for label in np.unique(labels):
        own = labels == label
        others[own] = random.choice(np.flatnonzero(~own), own.sum())
    distances = random.uniform(*_BORDER_DISTANCES, len(labels))
    mixed = []
    for spec, own in zip(specs, scores, strict=True):
        beyond = ndtr(-distances / (spec.sigma or _TREES_SIGMA))
        mixed.append(np.hstack([own, own + beyond * (own[:, others] - own)]))
    return mixed
