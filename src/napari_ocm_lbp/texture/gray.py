"""Pixels of any type, gray or color, as one of the few kinds of gray array that kernels take."""

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.jit import kernel


def to_gray(pixels: Array) -> Array:
    """A contiguous uint8, uint16, int64, float32 or float64 array with the same differences."""
    pixels = _plain(pixels)
    if pixels.ndim == 2:
        return pixels
    gray = np.empty(pixels.shape[:2], np.float64 if pixels.dtype.kind == "f" else pixels.dtype)
    (_mix_floats if pixels.dtype.kind == "f" else _mix_integers)(pixels.ravel(), gray.ravel())
    return gray


def _plain(pixels: Array) -> Array:
    kind, size = pixels.dtype.kind, pixels.dtype.itemsize
    if kind not in "buif":
        raise InputError(f"Pixels of type {pixels.dtype} have no gray level to compare.")
    narrow, wide = ("f4", "f8") if kind == "f" else (f"u{min(size, 2)}", "i8")
    wanted = narrow if size <= np.dtype(narrow).itemsize else wide
    # Kernels are compiled anew for a read-only array, so that is copied too.
    plain = np.require(pixels, wanted, ["C_CONTIGUOUS", "ALIGNED", "WRITEABLE", "ENSUREARRAY"])
    if kind != "b" and kind != plain.dtype.kind and size == plain.dtype.itemsize:
        plain = plain ^ (plain.dtype.type(1) << (8 * size - 1))  # The sign bit keeps the order.
    return plain


@kernel
def _mix_integers(rgb: Array, gray: Array) -> None:
    for at in range(gray.size):
        gray[at] = (77 * rgb[3 * at] + 150 * rgb[3 * at + 1] + 29 * rgb[3 * at + 2] + 128) >> 8


@kernel
def _mix_floats(rgb: Array, gray: Array) -> None:
    for at in range(gray.size):
        gray[at] = (77.0 * rgb[3 * at] + 150.0 * rgb[3 * at + 1] + 29.0 * rgb[3 * at + 2]) / 256
