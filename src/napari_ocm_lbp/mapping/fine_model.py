"""A fine map: the weighted product of several experts' probabilities, smoothed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.features.experts import EXPERTS, SURROUNDINGS, ExpertSpec, experts_for
from napari_ocm_lbp.features.fields import Field
from napari_ocm_lbp.features.fine_cells import COLOR_COLUMNS, FineCells
from napari_ocm_lbp.learning.algorithms.linear import Linear
from napari_ocm_lbp.learning.algorithms.trees import Trees
from napari_ocm_lbp.learning.blas import one_thread
from napari_ocm_lbp.learning.checked_arrays import CheckedArrays, require
from napari_ocm_lbp.mapping.smoothing import smooth, spread_corrections
from napari_ocm_lbp.workers import map_on_threads

_LEAST_BELIEF = 0.02
"""Added to each probability, so that no expert alone can rule a class out."""
_TIE_BREAK = 0.02
"""The share of an expert's plain log-odds, which still rank the cells that all are sure of."""
_LOWEST_LOG = -200.0
_TRUSTED_SPANS = 0.4
"""Tone has its full say so far outside its range in training, and none from twice as far."""
_LEAST_SPAN = 0.02
"""Of a range, over its upper end. Gray images have no range of color."""
_SHIFT = 0.7
"""How far a window may be moved off its cell, in its standard deviations."""
_CHUNK_CELLS = 2048


@dataclass(frozen=True, eq=False)
class Expert:
    """A fitted row of ``EXPERTS``."""

    name: str
    weight: float
    scorer: Linear | Trees
    """From the expert's inputs to a score for each of the model's ``classes``."""

    @property
    def spec(self) -> ExpertSpec:
        return EXPERTS[self.name]


@dataclass(frozen=True, eq=False)
class FineModel:
    """Plain arrays that turn small cells into a map."""

    classes: Array
    """The classes that had samples, ascending."""
    experts: tuple[Expert, ...]
    smoothing: float = 1.0
    colors: Array | None = None
    """(2, ``COLOR_COLUMNS``): the least and the most in training, if tone was counted."""
    block_weight: float = 0.0
    """The say of the classifier that reads the blocks."""
    learned_tiles: bool = False
    """If so, an image of a tile's size is classed whole, as the tiles were in validation."""

    def to_arrays(self) -> dict[str, Array]:
        """All but the weights and the smoothing."""
        arrays = {"classes": self.classes}
        if self.colors is not None:
            arrays["colors"] = self.colors
        for expert in self.experts:
            arrays |= {f"{expert.name}-{name}": each for name, each in vars(expert.scorer).items()}
        return arrays

    @classmethod
    def from_arrays(
        cls,
        weights: Mapping[str, float],
        arrays: Mapping[str, Array],
        widths: Mapping[str, int],
        class_count: int,
    ) -> "FineModel":
        """Undo ``to_arrays``, for fields of these ``widths``. Damage raises ``InputError``."""
        checked, specs = CheckedArrays(arrays), {spec.name: spec for spec in experts_for(widths)}
        classes = checked.indices("classes", None, below=class_count)
        require(len(classes) > 1 and (np.diff(classes) > 0).all(), "'classes' is not a rising list")
        experts = []
        for name, weight in weights.items():
            require(name in specs, f"its features give no expert '{name}'")
            own = CheckedArrays({key.removeprefix(f"{name}-"): a for key, a in arrays.items()})
            width = sum(widths.get(field, 0) for field in specs[name].fields)
            scorer = (Linear if specs[name].is_linear else Trees).load(own, width, len(classes))
            experts.append(Expert(name, weight, scorer))
        colors = None
        if SURROUNDINGS in widths:
            colors = checked.numbers("colors", 2, COLOR_COLUMNS.stop - COLOR_COLUMNS.start)
        return cls(classes, tuple(experts), colors=colors)

    def evidence(self, cells: FineCells, blocks: Field | None = None) -> Array:
        """(classes, rows, cols) before smoothing. ``blocks`` has the blocks' log probabilities."""
        linear = [expert for expert in self.experts if isinstance(expert.scorer, Linear)]
        scores = dict(zip(linear, _linear_scores(linear, cells), strict=True))
        weights = self._weights(cells)
        total = np.zeros((len(self.classes), *cells.known.shape), np.float32)
        for expert in self.experts:
            found = scores[expert] if expert in scores else _tree_scores(expert, cells)
            shift = int(_SHIFT * expert.spec.sigma / _pooling(cells))
            total += weights[expert] * _best_nearby(belief(_by_class(found)), shift)
        if blocks is not None:
            found = blocks.on_grid(cells.known.shape, cells.step)
            total += self.block_weight * belief(_by_class(found))
        return total

    def _weights(self, cells: FineCells) -> dict[Expert, Array | float]:
        """Where brightness or color lie far from all in training, texture gets the say of tone.

        So another gain, bit depth or stain is mapped by what does not depend on it.
        """
        of_tone = sum(expert.weight for expert in self.experts if expert.spec.reads_tone)
        of_texture = sum(expert.weight for expert in self.experts if not expert.spec.reads_tone)
        if self.colors is None or not (of_tone and of_texture):
            return {expert: expert.weight for expert in self.experts}
        colors = np.moveaxis(cells.fields[SURROUNDINGS].values[..., COLOR_COLUMNS], -1, 0)
        least, most = self.colors.astype(np.float32)[..., None, None]
        span = np.maximum(most - least, _LEAST_SPAN * np.abs(most) + np.float32(1e-6))
        beyond = (np.maximum(least - colors, colors - most) / span).max(axis=0)
        doubt = np.clip((beyond - _TRUSTED_SPANS) / _TRUSTED_SPANS, 0, 1)
        shares = {True: 1 - doubt, False: 1 + doubt * (of_tone / of_texture)}
        return {expert: expert.weight * shares[expert.spec.reads_tone] for expert in self.experts}

    def smoothed(self, evidence: Array, cells: FineCells) -> Array:
        return smooth(evidence, cells.edges, self.smoothing, _pooling(cells))

    def corrected(self, evidence: Array, labels: Array, painted: Array, cells: FineCells) -> Array:
        """``smoothed``, but true to the ``painted`` classes, which correct the map's ``labels``."""
        raised = spread_corrections(evidence, labels, painted, cells.edges, _pooling(cells))
        return smooth(raised, cells.edges, self.smoothing, _pooling(cells), painted)


def belief(scores: Array) -> Array:
    """What an expert adds to each class, for scores whose first axis is the classes."""
    logs = np.maximum(scores - scores.max(axis=0), _LOWEST_LOG)
    odds = np.exp(logs)
    return np.asarray(np.log(odds / odds.sum(axis=0) + _LEAST_BELIEF) + _TIE_BREAK * logs)


def _by_class(scores: Array) -> Array:
    return np.ascontiguousarray(np.moveaxis(scores, -1, 0), np.float32)


def _best_nearby(beliefs: Array, shift: int) -> Array:
    """Each class's belief in the window, of those up to ``shift`` cells away, that suits it best.

    A window across a border may look like a third tissue, as glass and stroma look like fat. So
    it speaks for both sides there, and leaves the border to the smaller windows.
    """
    for axis in (1, 2):
        lines = beliefs.swapaxes(0, axis)
        for _ in range(shift):
            pairs = np.maximum(lines[1:], lines[:-1])
            lines[1:] = pairs
            np.maximum(lines[:-1], pairs, out=lines[:-1])
    return beliefs


def _pooling(cells: FineCells) -> float:
    return cells.windows.stride / cells.cell


def _linear_scores(experts: Sequence[Expert], cells: FineCells) -> list[Array]:
    """The mean of scores is the score of the mean. So each field is read once for all windows."""
    weights: dict[Field, dict[Expert, Array]] = {}
    for expert in experts:
        assert isinstance(expert.scorer, Linear)
        fields = cells.fields_of(expert.spec)
        ends = np.cumsum([field.values.shape[2] for field in fields])
        for field, part in zip(fields, np.split(expert.scorer.weights, ends[:-1]), strict=True):
            weights.setdefault(field, {})[expert] = part
    sums: dict[Expert, Array] = {}
    for field, by_expert in weights.items():
        joint = np.hstack([*by_expert.values()], dtype=np.float32)
        own = Field(_by_chunks(partial(_product, joint), field.values), field.step, field.known)
        parts = np.split(own.on_grid(cells.known.shape, cells.step), len(by_expert), axis=-1)
        for expert, part in zip(by_expert, parts, strict=True):
            sums[expert] = sums.get(expert, 0) + part

    def windowed(expert: Expert) -> Array:
        assert isinstance(expert.scorer, Linear)
        scores = sums[expert] + expert.scorer.biases.astype(np.float32)
        return Field(scores, cells.step, cells.known).blurred(expert.spec.sigma * cells.cell).values

    return list(map_on_threads(windowed, experts))


def _tree_scores(expert: Expert, cells: FineCells) -> Array:
    (field,) = cells.fields_of(expert.spec)
    scores = Field(_by_chunks(expert.scorer.scores, field.values), field.step, field.known)
    return scores.on_grid(cells.known.shape, cells.step)


def _product(weights: Array, points: Array) -> Array:
    return np.asarray(points.astype(np.float32, copy=False) @ weights)


def _by_chunks(function: Callable[[Array], Array], values: Array) -> Array:
    """The chunks do not depend on the threads, so neither does any bit of the result."""
    points = values.reshape(-1, values.shape[2])
    chunks = [points[at : at + _CHUNK_CELLS] for at in range(0, len(points), _CHUNK_CELLS)]
    with one_thread():
        found = np.concatenate(list(map_on_threads(function, chunks)), dtype=np.float32)
    return found.reshape(*values.shape[:2], -1)
