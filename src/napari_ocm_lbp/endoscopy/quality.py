"""Tell dark and blurred frames from those that are worth grading.

Both are judged on a thumbnail, so that a frame's size matters little. Blur removes fine detail
before coarse detail, and detail is measured as curvature: the second difference of the pixels.
"""

from typing import Literal, TypeAlias

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.endoscopy.artifacts import find_artifacts
from napari_ocm_lbp.endoscopy.levels import to_8_bit
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.jit import kernel

FrameProblem: TypeAlias = Literal["dark", "blurred"]

_THUMBNAIL_SIDE = 96
_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
"""Two pairs, each at right angles."""
_COARSE_STEP = 4
"""In thumbnail pixels. Fine detail has a step of 1."""
_MOST_NOISE = 5  # gray levels of curvature; more than that is fine texture
_NOISE_AFTER_SMOOTHING = 0.153  # the share of white noise's curvature that is left

# These limits were set on public frames and on spoiled copies of them.
_DARK_LEVEL = 45  # of 255, which a quarter of the valid pixels must pass
_LEAST_SHARPNESS = 0.085  # fine over coarse detail, which is 1/16 in a perfectly smooth image
_LEAST_ISOTROPIC_SHARPNESS = 0.062  # sharpness times the isotropy of sharpness
_LEAST_ISOTROPIC_DETAIL = 0.027  # sharpness times the isotropy of fine detail
_LEAST_CONTRAST = 0.002  # fine detail over the mean brightness


def frame_problem(pixels: Array, valid: Array | None = None) -> FrameProblem | None:
    """Say why a frame is not worth grading, judging by its ``valid`` pixels alone.

    Without ``valid``, the artifacts are found here. A frame with no valid pixel is dark.
    """
    frame = to_8_bit(pixels)
    valid = find_artifacts(frame).valid if valid is None else np.ascontiguousarray(valid, bool)
    if valid.shape != frame.shape[:2]:
        raise InputError(
            f"A mask of shape {valid.shape} does not fit a frame of {frame.shape[:2]}."
        )
    # Small frames are shrunk too, which averages out their noise.
    side = min(max(min(valid.shape) * 2 // 3, _THUMBNAIL_SIDE // 2), _THUMBNAIL_SIDE)
    green, light = make_thumbnail(frame, valid, side)
    if np.count_nonzero(light > _DARK_LEVEL) <= np.count_nonzero(~np.isnan(light)) / 4:
        return "dark"
    return "blurred" if _is_blurred(green, is_whole_frame=side == _THUMBNAIL_SIDE) else None


def _is_blurred(thumbnail: Array, is_whole_frame: bool) -> bool:
    """Whether it is out of focus or smeared by motion, in the direction with least detail."""
    smooth = (thumbnail[:-2] + 2 * thumbnail[1:-1] + thumbnail[2:]) / 4
    smooth = (smooth[:, :-2] + 2 * smooth[:, 1:-1] + smooth[:, 2:]) / 4
    fine, coarse = _curvatures(smooth).T
    if np.isnan(fine).any():
        return False  # Too few pixels are valid to tell.
    # Sensor noise is as sharp in a blurred frame as in any other.
    noise = _NOISE_AFTER_SMOOTHING * min(_curvatures(thumbnail)[:, 0].min(), _MOST_NOISE)
    fine = np.sqrt(np.maximum(fine**2 - noise**2, 0))
    sharpness = fine / np.maximum(coarse, 1e-3)
    if sharpness.min() < _LEAST_SHARPNESS:
        return True
    # A small patch may well be all stripes, or all smooth; a whole frame is not.
    return is_whole_frame and bool(
        sharpness.min() * _isotropy(sharpness) < _LEAST_ISOTROPIC_SHARPNESS
        or sharpness.min() * _isotropy(fine) < _LEAST_ISOTROPIC_DETAIL
        or fine.min() / max(float(np.nanmean(smooth)), 1) < _LEAST_CONTRAST
    )


def _isotropy(by_direction: Array) -> float:
    """The lowest ratio of two directions at right angles. Motion blurs only one of them."""
    pairs = by_direction.reshape(2, 2)
    return float((pairs.min(axis=1) / np.maximum(pairs.max(axis=1), 1e-3)).min())


@kernel
def make_thumbnail(pixels: Array, valid: Array, side: int) -> tuple[Array, Array]:
    """Shrink uint8 (rows, cols, 1 or 3) to ``side`` pixels on its shorter side, or leave it.

    Returns the mean of green, where vessels show best, and a sample of the brightest channel.
    Both are NaN where they touch invalid pixels.
    """
    height, width, channels = pixels.shape
    factor = max(1.0, min(height, width) / side)
    shape = (int(height / factor), int(width / factor))
    green, light = np.empty(shape, np.float32), np.empty(shape, np.float32)
    rows = pixels.reshape(height, width * channels)
    sums, all_valid = np.empty(width * channels, np.float32), np.empty(width, np.uint8)
    for i in range(shape[0]):
        top, bottom = i * factor, min((i + 1) * factor, height)
        sums[:], all_valid[:] = 0, 1
        for y in range(int(top), int(np.ceil(bottom))):
            weight = np.float32(min(y + 1, bottom) - max(y, top))
            row, usable = rows[y], valid[y]
            for x in range(len(sums)):
                sums[x] += weight * np.float32(row[x])
            for x in range(width):
                all_valid[x] &= usable[x]
        for j in range(shape[1]):
            left, right = j * factor, min((j + 1) * factor, width)
            total, is_valid = 0.0, 1
            for x in range(int(left), int(np.ceil(right))):
                total += (min(x + 1, right) - max(x, left)) * sums[x * channels + channels // 2]
                is_valid &= all_valid[x]
            at = int(left) * channels
            brightest = max(sums[at], sums[at + channels // 2], sums[at + channels - 1])
            green[i, j] = total / factor**2 if is_valid else np.nan
            light[i, j] = brightest / factor if is_valid else np.nan
    return green, light


@kernel
def _curvatures(thumbnail: Array) -> Array:
    """The root mean square second difference, (direction, fine or coarse); NaN without pixels."""
    height, width = thumbnail.shape
    found = np.full((len(_DIRECTIONS), 2), np.nan)
    for direction, (dy, dx) in enumerate(_DIRECTIONS):
        fine = coarse = 0.0
        count = 0
        far_y, far_x = _COARSE_STEP * dy, _COARSE_STEP * dx
        for y in range(_COARSE_STEP, height - _COARSE_STEP):
            for x in range(_COARSE_STEP, width - _COARSE_STEP):
                twice = 2 * thumbnail[y, x]
                near = thumbnail[y - dy, x - dx] + thumbnail[y + dy, x + dx] - twice
                far = thumbnail[y - far_y, x - far_x] + thumbnail[y + far_y, x + far_x] - twice
                if not np.isnan(near + far):
                    fine += near * near
                    coarse += far * far
                    count += 1
        if count:
            found[direction, 0] = np.sqrt(fine / count)
            found[direction, 1] = np.sqrt(coarse / count)
    return found
