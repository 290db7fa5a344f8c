"""From a plane's small cells, its blocks' scores and its strokes to the scores of a fine map."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.features.fields import Field
from napari_ocm_lbp.features.fine_cells import FineCells
from napari_ocm_lbp.features.grid import Windows
from napari_ocm_lbp.files.annotation import Mask
from napari_ocm_lbp.mapping.cell_map import CellScores
from napari_ocm_lbp.mapping.fine_model import FineModel
from napari_ocm_lbp.samples.described import DescribedPlane
from napari_ocm_lbp.samples.fine_samples import cells_under
from napari_ocm_lbp.study.classes import TissueClass

_UNLIKELY = -30.0
"""Stands for a logarithm of -inf where that is interpolated or raised."""


def score_fine_cells(
    model: FineModel, tissues: Sequence[TissueClass], plane: DescribedPlane, blocks: CellScores
) -> CellScores:
    """``blocks`` are the scores of the plane's blocks."""
    classes = [tissue.name for tissue in tissues]
    assert plane.fine is not None
    cells, windows = plane.fine(), plane.cells.windows
    block_logs = np.maximum(np.nan_to_num(blocks.log_probabilities[..., model.classes]), _UNLIKELY)
    block_field = _block_field(block_logs, windows) if model.block_weight else None
    evidence = model.evidence(cells, block_field)
    smoothed = model.smoothed(evidence, cells)
    unfamiliar = np.zeros(cells.known.shape, bool)
    if blocks.unfamiliar.any():
        is_background = np.array([tissues[k].role == "background" for k in model.classes])
        background = is_background[smoothed.argmax(axis=0)]
        unfamiliar = _unfamiliar(blocks.unfamiliar, windows, background, cells)
    logs = _log_probabilities(smoothed, model.classes, len(classes), cells.known)
    scores = CellScores(logs, unfamiliar, cells.valid_pixels)
    strokes = tuple(_in_model_classes(mask, classes) for mask in plane.strokes)
    painted = _painted_cells(strokes, plane.zoom, cells)
    if not (painted >= 0).any():
        return replace(scores, strokes=strokes)
    # A class may be painted that the model has, but never had samples of.
    present = np.union1d(model.classes, painted[painted >= 0])
    own = np.searchsorted(present, model.classes)
    widened = np.full((len(present), *painted.shape), _UNLIKELY, np.float32)
    widened[own] = evidence
    ranks = np.where(painted >= 0, np.searchsorted(present, painted), -1)
    corrected = model.corrected(widened, own[smoothed.argmax(axis=0)], ranks, cells)
    logs = _log_probabilities(corrected, present, len(classes), cells.known)
    return CellScores(logs, unfamiliar & (painted < 0), cells.valid_pixels, strokes, scores)


def _unfamiliar(of_blocks: Array, blocks: Windows, background: Array, cells: FineCells) -> Array:
    """A small cell is unfamiliar where its block is: its own few pixels are too noisy to tell.

    But a block across the specimen's edge is unlike any stroke, whatever its tissue. It takes
    after the nearest block that lies on one side.
    """
    outside, inside = (
        _near_blocks(s & cells.known, cells, blocks) for s in (background, ~background)
    )
    if (at_edge := outside & inside).any() and not at_edge.all():
        nearest = ndimage.distance_transform_edt(
            at_edge, return_distances=False, return_indices=True
        )
        of_blocks = of_blocks & of_blocks[tuple(nearest)]
    shares = _block_field(of_blocks[..., None], blocks).on_grid(cells.known.shape, cells.step)
    return np.asarray((shares[..., 0] >= 0.5) & cells.known)


def _near_blocks(marked: Array, cells: FineCells, blocks: Windows) -> Array:
    """Whether a block, or the stride around it that its patterns reach into, has a marked cell."""
    for axis in (0, 1):
        starts = blocks.starts(axis) - blocks.stride
        edges = np.array([starts, starts + blocks.size[axis] + 2 * blocks.stride])
        first, stop = np.clip(edges // cells.windows.stride, 0, marked.shape[axis])
        running = np.insert(np.cumsum(marked, axis), 0, 0, axis)
        marked = running.take(stop, axis) > running.take(first, axis)
    return marked


def _block_field(values: Array, windows: Windows) -> Field:
    step = windows.stride, windows.stride
    return Field(values.astype(np.float32), step, np.ones(windows.shape, bool))


def _in_model_classes(mask: Mask, classes: Sequence[str]) -> Mask:
    """Numbered like a map's labels. Classes that the model lacks, and exclusions, become 0."""
    return Mask(mask.numbers_in(classes)[mask.labels], tuple(classes), mask.scale, strokes=True)


def _painted_cells(strokes: Sequence[Mask], zoom: tuple[float, float], cells: FineCells) -> Array:
    """Each cell's painted class, or -1."""
    painted = np.full(cells.known.shape, -1)
    for mask in strokes:
        values = cells_under(mask, cells.windows, zoom).astype(int)
        np.copyto(painted, values - 1, where=(values > 0) & cells.known)
    return painted


def _log_probabilities(scores: Array, classes: Array, class_count: int, known: Array) -> Array:
    """(rows, cols, ``class_count``) from (``classes``, rows, cols)."""
    shifted = (scores - scores.max(axis=0)).astype(np.float64)
    logs = np.full((class_count, *known.shape), -np.inf)
    logs[classes] = shifted - np.log(np.exp(shifted).sum(axis=0))
    logs[:, ~known] = np.nan
    # Each class stays one block of memory, so that sums over the classes run along whole rows.
    return np.moveaxis(logs, 0, -1)
