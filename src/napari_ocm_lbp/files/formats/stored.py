"""What the module of a format hands back, and the parts that several of them share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from napari_ocm_lbp import limits
from napari_ocm_lbp.arrays import Array, Shape, Sliceable
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.array_cache import ArrayCache
from napari_ocm_lbp.files.axes import NARROWEST, guess_axes
from napari_ocm_lbp.files.lazy import Box, LazyArray, Pointwise, slices
from napari_ocm_lbp.files.pixel_size import Spacing

COMPLEX = "holds complex numbers; save their magnitude"
SLICES_OR_COLOR = ["slices", "color"]
"""The datasets of a file that could hold a few gray slices, or the colors of one picture."""


@dataclass(frozen=True)
class StoredImage:
    """An array in the file's own order of axes, and what the file says about it."""

    pixels: Sliceable
    axes: str
    spacing_um: Spacing | None = None
    orientation: int = 1
    channel_names: tuple[str, ...] = ()
    levels: tuple[Sliceable, ...] = ()
    frame_rate: float | None = None
    files: tuple[Path, ...] = ()
    """Those that hold the pixels, if they are not just the one that was opened."""
    squeeze: bool = True
    """Whether to drop the axes of length 1."""
    z_step_um: float | None = None
    unstretched_shape: Shape | None = None


class DecodedWhole(LazyArray):
    """An array that cannot be read in part: decoded on first use, then kept."""

    def __init__(self, decode: Callable[[], Array], shape: Sequence[int], dtype: DTypeLike) -> None:
        super().__init__(shape, dtype)
        check_decoded_size(self.shape, self.dtype)
        self._decode, self._kept = decode, ArrayCache()

    def read(self, box: Box) -> Array:
        values = self._kept.get(None, self._decode)
        if values.shape != self.shape:
            raise InputError("the file has changed since it was opened")
        return values[slices(box)]


def check_decoded_size(shape: Sequence[int], dtype: DTypeLike) -> None:
    """Refuse a piece that is too large to decode at once."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    advice = "Save it as a tiled TIFF."
    limits.check(size, limits.DECODED_BYTES, "bytes to decode at once", advice)


def apply_palette(indices: Sliceable, palette: Array) -> tuple[LazyArray, str]:
    """Look up an (N, 3) palette. Returns the pixels and their new axis: none if it is gray."""
    is_gray = bool((palette == palette[:, :1]).all())
    table = palette[:, 0] if is_gray else palette
    return Pointwise(indices, partial(np.take, table, axis=0, mode="clip")), "" if is_gray else "S"


def could_be_image(shape: Sequence[int]) -> bool:
    """False for the scalars, vectors and empty arrays that are saved beside images."""
    return sum(size > 1 for size in shape) >= 2 and 0 not in shape


def with_guessed_axes(array: Sliceable, is_matlab: bool = False) -> StoredImage:
    """An array from a format that does not name its axes."""
    shape = array.shape
    # A fourth value is alpha only in the types that pictures have, and MATLAB keeps alpha apart.
    could_be_color = shape[-1:] != (4,) or (array.dtype.kind == "u" and not is_matlab)
    axes = guess_axes(shape, None if could_be_color else False)
    if not is_matlab or len(shape) < 3:
        return StoredImage(array, axes)
    if min(shape[:2]) < NARROWEST:
        return StoredImage(array, axes, squeeze=sum(size > 1 for size in shape) < 3 or "S" in axes)
    # MATLAB puts rows and columns first, then color, then slices or frames.
    if axes != "YXS":
        axes = ("YXST" if shape[2] == 3 else "YXZT")[: len(shape)] + "Q" * (len(shape) - 4)
    return StoredImage(array, axes)


def with_named_axes(array: Sliceable, names: Sequence[str]) -> StoredImage:
    """An array whose axes may be named t, z, c, y and x. With other names, its shape decides."""
    axes = "".join(name.upper() if len(name) == 1 else "?" for name in names)
    if not {"Y", "X"} <= set(axes) <= set("TZCYX") or len(set(axes)) != len(array.shape):
        return with_guessed_axes(array)
    is_color = axes.endswith("C") and array.shape[-1] == 3 and array.dtype == np.uint8
    return StoredImage(array, axes.replace("C", "S") if is_color else axes)


def invert(values: Array, bits: int) -> Array:
    """Values of so many bits whose minimum is white, as they are shown."""
    if values.dtype.kind == "u":
        return np.asarray(2**bits - 1 - values)
    return -values if values.dtype.kind == "f" else ~values
