"""Questions about the cells of a map: where one is, how sure it is, and how it compares."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.features.family import columns_of

if TYPE_CHECKING:
    from napari_ocm_lbp.features.family import FeatureFamily
    from napari_ocm_lbp.mapping.tissue_map import TissueMap
    from napari_ocm_lbp.samples.store import StudySamples
    from napari_ocm_lbp.workbench.live import Mapped

Cell = tuple[int, int]
Box = tuple[float, float, float, float]
"""(top, left, bottom, right) in the image's pixels, from the first pixel's corner."""


def cell_at(tissue: TissueMap, y: float, x: float) -> Cell | None:
    if not (0 <= y < tissue.image_shape[0] and 0 <= x < tissue.image_shape[1]):
        return None
    row, column = np.minimum(np.divide((y, x), tissue.cell_size), np.array(tissue.labels.shape) - 1)
    return int(row), int(column)


def window_of(tissue: TissueMap, cell: Cell) -> Box:
    """The block that describes a cell."""
    box = tissue.blocks.boxes(np.array([_block_of(tissue, cell)]))[0]
    top, left, bottom, right = box * np.tile(tissue.zoom, 2)
    return top, left, bottom, right


def _block_of(tissue: TissueMap, cell: Cell) -> int:
    """Its flat index."""
    rows, columns = tissue.blocks.holding(tissue.windows)
    return int(rows.flat[cell[0]] * tissue.blocks.shape[1] + columns.flat[cell[1]])


def uncertainty(tissue: TissueMap) -> Array:
    """1 where the two likeliest classes tie, and 0 where one is certain or there is no label."""
    ranked = np.sort(np.nan_to_num(tissue.probabilities), axis=-1)
    return np.where(tissue.labels > 0, 1 - (ranked[..., -1] - ranked[..., -2]), 0).astype(
        np.float32
    )


def most_uncertain(
    tissue: TissueMap, avoid: list[Cell], painted: Array | None = None
) -> Cell | None:
    """The center of the least certain block, away from ``avoid`` and from ``painted`` labels.

    A whole block, because single cells are uncertain along every border between two tissues.
    """
    from scipy.ndimage import uniform_filter

    span = tissue.blocks.block // tissue.windows.stride
    doubt = np.where(tissue.labels > 0, uniform_filter(uncertainty(tissue), span), -1)
    if painted is not None:
        lengths = zip(doubt.shape, painted.shape, strict=True)
        centers = [
            ((np.arange(ours) + 0.5) * theirs / ours).astype(int) for ours, theirs in lengths
        ]
        doubt[painted[np.ix_(*centers)] > 0] = -1
    for row, column in avoid:
        doubt[max(0, row - span) : row + span + 1, max(0, column - span) : column + span + 1] = -1
    row, column = divmod(int(doubt.argmax()), doubt.shape[1])
    return (row, column) if doubt[row, column] >= 0 else None


def outline(marked: Array) -> Array:
    """(edges, 2, 2): the start and the step of each edge between a marked cell and another."""
    padded, edges = np.pad(marked, 1), []
    for axis in (0, 1):
        starts = np.argwhere(np.diff(padded, axis=axis)) - np.eye(2)[1 - axis]
        edges.append(np.stack([starts, np.broadcast_to(np.eye(2)[1 - axis], starts.shape)], 1))
    return np.concatenate(edges)


@dataclass(frozen=True, eq=False)
class Histograms:
    """One operator's columns in a cell, and their means in each class."""

    cell: Array
    means: dict[str, Array]


def histograms(
    mapped: Mapped, samples: StudySamples | None, cell: Cell, operator: FeatureFamily
) -> Histograms | None:
    """None for a cell without features. Class means come from the study, where it has them."""
    if mapped.cells is None or mapped.tissue is None:
        return None
    features = mapped.cells.features[_block_of(mapped.tissue, cell)]
    if np.isnan(features[0]):
        return None
    means = {}
    if samples and samples.images and operator in samples.extraction.features:
        columns = columns_of([operator], samples.extraction.features)
        vectors = np.concatenate([image.features[:, columns] for image in samples.images])
        labels = np.concatenate([image.labels for image in samples.images])
        for label in np.unique(labels):
            means[samples.study.classes[label].name] = vectors[labels == label].mean(axis=0)
    return Histograms(features[columns_of([operator], mapped.model.extraction.features)], means)
