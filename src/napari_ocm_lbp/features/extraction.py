"""How images become feature vectors, and the block and stride that suit a study."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import Literal, TypeAlias

from napari_ocm_lbp.arrays import Shape
from napari_ocm_lbp.features.family import Features
from napari_ocm_lbp.features.grid import Windows, nearest_block, odd_multiple
from napari_ocm_lbp.features.modality import MODALITIES, StudyKind
from napari_ocm_lbp.files.preparation import Preparation

Detail: TypeAlias = Literal["fine", "blocks"]

MOST_SMOOTHING = 4

_BLOCK_FROM_SIDE = {2500: 500, 1500: 300, 1000: 200, 300: 100, 0: 60}
"""The block for images from each shorter side up, all in pixels."""
_CELL_FROM_SIDE = {6000: 25, 4000: 20, 1500: 12, 1000: 10, 200: 8, 0: 6}
"""Fine cells grow more slowly than images, but enough for a map to follow the brush."""
_MOST_FINE_CELLS = 700_000
"""Their features take 0.5 GB. In a larger image, each cell of the map is the mean of several."""


@dataclass(frozen=True)
class Extraction:
    """All that decides an image's feature vectors."""

    features: Features
    block: int
    stride: int
    preparation: Preparation
    mask_artifacts: bool
    """Leave out an endoscope's surround and glare."""
    cell: int | None = None
    """The side of the small cells of a fine map. None is for a map of blocks."""
    field_width: int | None = None
    """In pixels: the width of an endoscope's field of view, where that gives the scale."""
    adapts_frames: bool = False
    """Resize frames to ``field_width``, and learn from compressed copies too."""
    learns_windows: bool = False
    """In training: also sample the windows inside regions that are graded whole."""

    def windows(self, shape: Shape) -> Windows:
        return Windows(shape, self.block, self.stride)

    def map_cells(self, shape: Shape) -> Windows:
        """The cells of an image's map. A fine cell is its own window."""
        if self.cell is None:
            return self.windows(shape)
        cells = math.ceil(shape[0] / self.cell) * math.ceil(shape[1] / self.cell)
        step = self.cell * math.ceil(math.sqrt(cells / _MOST_FINE_CELLS))
        return Windows(shape, step, step)


def usual_block(shapes: Sequence[Shape], kind: StudyKind, tiles: bool) -> int:
    """The block that suits images of these shapes. ``tiles`` says that each has one label."""
    side = median_low(min(shape) for shape in shapes)
    if tiles and side <= MODALITIES[kind].largest_tile:
        return side if _divisor(side) else max(1, round(side / 5)) * 5
    return next(block for least, block in _BLOCK_FROM_SIDE.items() if side >= least)


def usual_cell(shapes: Sequence[Shape], stride: int) -> int:
    """The fine cell that suits images of these shapes."""
    side = median_low(math.isqrt(math.prod(shape)) for shape in shapes)
    return min(stride, next(cell for least, cell in _CELL_FROM_SIDE.items() if side >= least))


def block_and_stride(block: int | None, stride: int | None, usual_block: int) -> tuple[int, int]:
    """Complete a user's choice, so that the block is an odd multiple of the stride."""
    if block is None and stride is not None and stride > 0:
        return odd_multiple(usual_block, stride), stride
    block = usual_block if block is None else block
    if stride is None:
        stride = max(1, round(block / (_divisor(block) or 5)))
    return nearest_block(block, stride), stride


def _divisor(block: int) -> int | None:
    """An odd number of strides that make up a block exactly, if there is a usual one."""
    return next((cells for cells in (5, 7, 3) if block % cells == 0), None)
