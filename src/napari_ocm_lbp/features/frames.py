"""Make the features of an endoscopy frame depend little on how it was recorded.

A frame states no pixel size, so its scale is taken from the width of its field of view, and it is
resized to the model's width. Compression changes fine patterns in ways that nothing can undo, so
a model also learns from compressed copies of its frames.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import median_low
from weakref import WeakKeyDictionary

import numpy as np
import PIL.Image

from napari_ocm_lbp import limits
from napari_ocm_lbp.arrays import Array, Shape, Sliceable
from napari_ocm_lbp.endoscopy.artifacts import Artifacts, find_artifacts
from napari_ocm_lbp.endoscopy.compression import through_h264
from napari_ocm_lbp.endoscopy.levels import to_8_bit, white_level
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.lazy import Box, LazyArray, read_only, slices
from napari_ocm_lbp.properties import Deferred

WIDEST_FIELD = 640
"""In pixels. Finer detail is mostly noise, which differs by recorder and tells patients apart."""
_WIDTH_TOLERANCE = 1.12
"""A field within this factor of the model's is left as it is. One endoscope varies so much."""
_MOST_MISMATCH = 1.25
"""Past this factor in scale, a frame that is not resized gets no verdict."""
_MOST_ENLARGEMENT = 1.7
"""Past this, a frame lacks more detail than the small copies that the model has learned from."""

# These were chosen with benchmarks/verdicts.py. The quantizers are H.264's QP at the model's size.
_STRONG_QUANTIZER = 30
_SMALL_COPY_QUANTIZER = 24
_SMALL_COPY_SIZE = 2 / 3
_QUANTIZERS_PER_DOUBLING = 6
_LARGEST_COPY_SIZE = 3
_LONGEST_RECORDED_SIDE = 4096
"""No endoscope records more, so a larger image has no copies."""


@dataclass(frozen=True, eq=False)
class FieldOfView:
    """The field of view of one frame."""

    artifacts: Artifacts
    width: int
    """Its longer extent in pixels, which the frame's edge and shadows cut the least."""


_fields: WeakKeyDictionary[Image, FieldOfView] = WeakKeyDictionary()
"""The dock prepares the frame on show anew after each edit."""


def field_of(frame: Image) -> FieldOfView:
    """Find the field of view, once for each image."""
    if (field := _fields.get(frame)) is None:
        limits.check(
            math.prod(frame.shape), limits.FRAME_PIXELS, f"{frame.name}: pixels in a frame"
        )
        artifacts = find_artifacts(frame.pixels[:, :])
        width = max(np.count_nonzero(~artifacts.surround.all(axis)) for axis in (0, 1))
        field = _fields[frame] = FieldOfView(artifacts, int(width))
    return field


def usual_field_width(widths: Sequence[int], is_adapted: bool) -> int:
    """The width that suits a study's fields. It is rounded, so that a new frame seldom moves it."""
    width = median_low(widths)
    step = max(1, 2 ** (width.bit_length() - 5))  # 3% to 6% of the width
    width = round(width / step) * step
    return min(width, WIDEST_FIELD) if is_adapted else width


def fitted_shape(shape: Shape, own_width: int, field_width: int) -> Shape:
    """The shape that gives a frame, whose field has ``own_width``, the ``field_width``."""
    factor = field_width / own_width
    if 1 / _WIDTH_TOLERANCE <= factor <= _WIDTH_TOLERANCE:
        return shape
    return _scaled(shape, factor)


def scale_doubt(own_width: int, field_width: int, is_resized: bool) -> str | None:
    """Why a frame's size rules out a verdict, if it does."""
    sizes = f"Its field of view is {own_width} px wide, and the model's {field_width} px."
    if is_resized:
        is_too_small = field_width > _MOST_ENLARGEMENT * own_width
        return f"{sizes} So small a frame lacks the detail." if is_too_small else None
    is_near = 1 / _MOST_MISMATCH <= field_width / own_width <= _MOST_MISMATCH
    return None if is_near else f"{sizes} Ask for resampling, or train with the default features."


def resized(frame: Image, shape: Shape) -> Image:
    """The frame in another shape. Its pixels are computed when they are first read."""
    if shape == frame.shape:
        return frame
    return _derived(frame, shape, "resize", partial(_resize, shape=shape))


def resized_artifacts(artifacts: Artifacts, shape: Shape) -> Artifacts:
    """The rim and the halos are wider than the reach of resizing, so the nearest pixel will do."""
    if shape == artifacts.valid.shape:
        return artifacts
    surround, glare = (_nearest(mask, shape) for mask in (artifacts.surround, artifacts.glare))
    return Artifacts(surround, glare, ~(surround | glare))


def compressed_copies(frame: Image, shape: Shape, surround: Array | None) -> list[Image]:
    """The frame in ``shape``, as two poor recorders would give it: one of them at a small size.

    The surround becomes black first, or compression would carry its print into the tissue.
    """
    if max(shape) > _LONGEST_RECORDED_SIDE:
        return []
    zoom = min(frame.shape[0] / shape[0], _LARGEST_COPY_SIZE)
    # Shrinking averages errors away, so a larger frame is compressed harder to end up alike.
    harder = _QUANTIZERS_PER_DOUBLING * math.log2(max(1, zoom))
    size = frame.shape if zoom < _LARGEST_COPY_SIZE else _scaled(shape, zoom)
    recordings = [
        (size, round(_STRONG_QUANTIZER + harder)),
        (_scaled(shape, _SMALL_COPY_SIZE), _SMALL_COPY_QUANTIZER),
    ]
    return [
        _derived(frame, shape, f"record {each}", partial(_record, *each, shape, surround))
        for each in recordings
    ]


def _record(
    size: Shape, quantizer: int, shape: Shape, surround: Array | None, pixels: Array
) -> Array:
    if surround is not None and surround.any():
        # Repeating the mask for each channel is several times as fast as broadcasting it.
        pixels = pixels * np.repeat(~surround, pixels.size // surround.size).reshape(pixels.shape)
    return _resize(through_h264(_resize(pixels, size), quantizer), shape)


def _scaled(shape: Shape, factor: float) -> Shape:
    return max(1, round(shape[0] * factor)), max(1, round(shape[1] * factor))


def _derived(frame: Image, shape: Shape, step: str, compute: Callable[[Array], Array]) -> Image:
    valid = None if frame.valid is None else frame.valid[:, :]
    if frame.pixels.dtype.kind == "f":
        is_finite = np.isfinite(np.atleast_3d(frame.pixels[:, :])).all(axis=2)
        valid = is_finite if valid is None else valid & is_finite
    return replace(
        frame,
        pixels=_Computed(frame, shape, compute),
        valid=None if valid is None else _nearest(valid, shape),
        spacing_um=None,
        levels=(),
        origin=frame.origin and frame.origin.then(f"{step} to {shape}"),
    )


def _resize(pixels: Array, shape: Shape) -> Array:
    """Pillow is about ten times as fast as the lazy resampling of images that may be huge."""
    if pixels.shape[:2] == shape:
        return pixels
    is_shrunk = shape[0] < pixels.shape[0]
    method = PIL.Image.Resampling.BILINEAR if is_shrunk else PIL.Image.Resampling.BICUBIC
    return np.asarray(PIL.Image.fromarray(pixels).resize(shape[::-1], method))


def _nearest(mask: Array, shape: Shape) -> Array:
    for axis, side in enumerate(shape):
        mask = mask.take(((np.arange(side) + 0.5) * mask.shape[axis] / side).astype(int), axis)
    return mask


class _Computed(LazyArray):
    """A function of a frame's pixels. Where the counts are cached, it is never called."""

    def __init__(self, frame: Image, shape: Shape, compute: Callable[[Array], Array]) -> None:
        self._values = Deferred(partial(_in_8_bits, compute, frame.pixels))
        super().__init__((*shape, *frame.pixels.shape[2:]), frame.pixels.dtype)

    def read(self, box: Box) -> Array:
        return self._values()[slices(box)]


def _in_8_bits(compute: Callable[[Array], Array], pixels: Sliceable) -> Array:
    """Rounding decides which neighbors tie, so it must not depend on the number type."""
    values = pixels[:, :]
    levels = compute(to_8_bit(values).reshape(values.shape))
    if values.dtype != np.uint8:
        levels = (levels * (white_level(values) / 255)).astype(values.dtype)
    return read_only(levels)
