"""What is not tissue in an endoscopy frame, and which frames are not worth grading."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.endoscopy.field_of_view import find_field
from napari_ocm_lbp.endoscopy.glare import mark_glare
from napari_ocm_lbp.endoscopy.sharpness import make_thumbnail, measure_detail
from napari_ocm_lbp.errors import InputError

_WHITES = (255, 1023, 4095, 65535)
_THUMBNAIL = 96
_DARK = 45  # of 255, which a quarter of the valid pixels must pass
_DEFOCUSED = 0.085
_SMEARED = 0.062
_STREAKED = 0.027
_FEATURELESS = 0.002


@dataclass(frozen=True, eq=False)
class Artifacts:
    """Three bool masks of a frame's shape. Each pixel is in exactly one."""

    surround: Array
    glare: Array
    valid: Array


def find_artifacts(pixels: Array) -> Artifacts:
    """Find the black surround, with all that is printed on it, and the glare.

    ``pixels`` is one gray (Y, X) or color (Y, X, 3) frame of any number type.
    """
    frame = _as_bytes(pixels)
    spans = find_field(frame)
    glare = np.zeros(frame.shape[:2], bool)
    if not spans.any():
        # Without light, nothing shows where a surround would begin.
        return Artifacts(glare.copy(), glare, ~glare)
    mark_glare(frame, spans, glare)
    lengths = np.diff(spans, prepend=0, append=frame.shape[1])
    is_outside = np.tile([True, False, True], len(spans))
    surround = np.repeat(is_outside, lengths.ravel()).reshape(glare.shape)
    return Artifacts(surround, glare, surround == glare)


def frame_problem(pixels: Array, valid: Array | None = None) -> Literal["dark", "blurred"] | None:
    """Say why a frame is not worth grading, judging by its ``valid`` pixels alone.

    Without ``valid``, the artifacts are found here. A frame with no valid pixel is dark.
    """
    frame = _as_bytes(pixels)
    valid = find_artifacts(frame).valid if valid is None else np.ascontiguousarray(valid, bool)
    if valid.shape != frame.shape[:2]:
        raise InputError(
            f"A mask of shape {valid.shape} does not fit a frame of {frame.shape[:2]}."
        )
    # Small frames are shrunk too, which averages out their noise.
    side = min(max(min(valid.shape) * 2 // 3, _THUMBNAIL // 2), _THUMBNAIL)
    green, light = make_thumbnail(frame, valid, side)
    if np.count_nonzero(light > _DARK) <= np.count_nonzero(light >= 0) / 4:
        return "dark"
    detail = measure_detail(green)
    if detail is None:
        return None
    is_defocused = detail.sharpness < _DEFOCUSED
    is_smeared = (
        detail.sharpness * detail.evenness < _SMEARED
        or detail.sharpness * detail.balance < _STREAKED
        or detail.amount < _FEATURELESS
    )
    # A small patch may well be all smooth, or all stripes; a whole frame is not.
    return "blurred" if is_defocused or (is_smeared and side == _THUMBNAIL) else None


def _as_bytes(pixels: Array) -> Array:
    """The frame as contiguous uint8 (Y, X, 1 or 3), with white at 255."""
    pixels = np.asarray(pixels)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or pixels.size == 0:
        raise InputError(f"An array of shape {pixels.shape} is not one gray or color frame.")
    pixels = pixels[..., :3]
    if pixels.dtype != np.uint8:
        scaled = pixels.astype(np.float32)
        scaled *= 255 / _white(pixels)
        scaled += 0.5
        # Unlike clip, fmax turns NaN into black.
        pixels = np.fmin(np.fmax(scaled, 0, out=scaled), 255, out=scaled).astype(np.uint8)
    # Numba compiles anew for read-only arrays, so give it one kind only.
    frame = np.ascontiguousarray(pixels).view()
    frame.flags.writeable = False
    return frame


def _white(pixels: Array) -> float:
    """The level of white, judged from the middle of the frame, where nothing is printed."""
    height, width = pixels.shape[:2]
    middle = pixels[height // 3 : height - height // 3, 2 * width // 5 : width - 2 * width // 5]
    peak = float(middle.max(initial=0, where=np.isfinite(middle)))
    if pixels.dtype.kind in "fb" and peak <= 2:
        return 1
    return next((white for white in _WHITES if peak <= white), peak)
