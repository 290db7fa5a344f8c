"""Bring a frame of any number type to the 8-bit levels that the thresholds here are set for."""

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError

_WHITE_LEVELS = (255, 1023, 4095, 65535)
"""Of cameras with 8, 10, 12 and 16 bits."""


def to_8_bit(pixels: Array) -> Array:
    """The frame as contiguous, read-only uint8 (Y, X, 1 or 3), with white at 255."""
    pixels = np.asarray(pixels)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or pixels.size == 0:
        raise InputError(f"An array of shape {pixels.shape} is not one gray or color frame.")
    pixels = pixels[..., :3]
    if pixels.dtype != np.uint8:
        scaled = pixels.astype(np.float32)
        scaled *= 255 / white_level(pixels)
        scaled += 0.5
        # Unlike clip, fmax turns NaN into black.
        pixels = np.fmin(np.fmax(scaled, 0, out=scaled), 255, out=scaled).astype(np.uint8)
    # Numba compiles anew for read-only arrays, so give it one kind only.
    frame = np.ascontiguousarray(pixels).view()
    frame.flags.writeable = False
    return frame


def white_level(pixels: Array) -> float:
    """The value of white, judged from the middle of the frame, where nothing is printed."""
    height, width = pixels.shape[:2]
    middle = pixels[height // 3 : height - height // 3, 2 * width // 5 : width - 2 * width // 5]
    peak = float(middle.max(initial=0, where=np.isfinite(middle)))
    if pixels.dtype.kind in "fb" and peak <= 2:  # From 0 to 1, with room for overshoot.
        return 1
    return next((white for white in _WHITE_LEVELS if peak <= white), peak)
