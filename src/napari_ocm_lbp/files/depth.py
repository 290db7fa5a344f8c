"""How a stack's signal fades with depth, and the compensation for that."""

from dataclasses import dataclass, field
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
from boltons.cacheutils import LRU

from napari_ocm_lbp.arrays import Array, Sliceable
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.lazy import Box, LazyArray, as_lazy
from napari_ocm_lbp.files.overview import shrink

_PROBED_SLICES = 24
_PROBED_SIDE = 256
_RANGE = (0.005, 0.995)
"""Quantiles so far out depend little on how much of a slice is tissue."""
_HIGHEST_GAIN = 10.0
"""Beyond it there is only noise to amplify."""
_LAYOUT_SIDE = 16
"""So coarse a picture has no speckle left, and shows tissue that is fainter than the noise."""
_SAME_LAYOUT = 0.65
"""A correlation. In synthetic stacks, air has up to 0.6 from the lighting that all slices share,
and tissue with 3% of its signal has over 0.7."""

_of_files = LRU(64)
_of_arrays: WeakKeyDictionary[Image, dict[object, "DepthProfile"]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class DepthProfile:
    """The darkest and the brightest level of each slice.

    Attenuation narrows that range, whether the gray is inverted or not.
    """

    lows: Array
    highs: Array
    layouts: dict[int, Array] = field(default_factory=dict, repr=False)
    """The slices that have been asked for, averaged down to ``_LAYOUT_SIDE``."""

    @property
    def signal(self) -> Array:
        """Each slice's range, as a share of the widest."""
        spans = self.highs - self.lows
        return np.asarray(spans / spans.max() if spans.max() > 0 else np.ones_like(spans))

    def compensation(self) -> tuple[Array, Array]:
        """The gains and offsets that give all deeper slices the range of the strongest one."""
        top = int(self.signal.argmax())
        gains = 1 / np.maximum(self.signal, 1 / _HIGHEST_GAIN)
        middles = (self.lows + self.highs) / 2
        offsets = middles[top] - gains * middles
        gains[:top], offsets[:top] = 1, 0
        return gains, offsets


@dataclass(frozen=True)
class Depth:
    """Where a plane lies in its stack's fading signal. The defaults are a plane on its own."""

    signal: float = 1.0
    """As a share of the strongest slice's."""
    may_be_air: bool = False
    """It lies above the strongest slice, and shows nothing of that slice's layout."""
    slice_number: int | None = None
    z_step_um: float | None = None


def depth_of(plane: Image) -> Depth:
    if plane.slice_of is None:
        return Depth()
    stack, number = plane.slice_of
    profile = _profile(stack, plane.channel)
    strongest = int(profile.signal.argmax())

    def layout(at: int) -> Array:
        if at not in profile.layouts:
            values = _probe(_in_channel(stack, plane.channel), at)
            with np.errstate(invalid="ignore"):
                profile.layouts[at] = shrink(values, _LAYOUT_SIDE)
        return profile.layouts[at]

    may_be_air = number < strongest and not _are_alike(layout(number), layout(strongest))
    return Depth(float(profile.signal[number]), may_be_air, number, stack.z_step_um)


def _are_alike(first: Array, second: Array) -> bool:
    known = np.isfinite(first) & np.isfinite(second)
    first, second = first[known], second[known]
    if not (first.size and np.ptp(first) and np.ptp(second)):
        return False
    return bool(np.corrcoef(first, second)[0, 1] >= _SAME_LAYOUT)


def compensate(image: Image) -> Image:
    """Undo the attenuation of a stack or of one of its slices, lazily. Others stay as they are."""
    if image.slice_of:
        stack, number = image.slice_of
        gains, offsets = _profile(stack, image.channel).compensation()
        gains, offsets = gains[number], offsets[number]
    elif image.is_volume and "C" not in image.axes:
        gains, offsets = _profile(image, image.channel).compensation()
    else:
        return image
    step = f"compensate {gains.tolist()} {offsets.tolist()}"
    return image.derive(step, partial(_Rescaled, gains=gains, offsets=offsets))


def _profile(stack: Image, channel: str | None) -> DepthProfile:
    known = _of_files if stack.origin else _of_arrays.setdefault(stack, {})
    if (profile := known.get((stack.origin, channel))) is None:
        profile = known[stack.origin, channel] = _measure(_in_channel(stack, channel))
    return profile


def _in_channel(stack: Image, channel: str | None) -> Image:
    return stack if stack.channel else stack.narrow(channel)


def _probe(stack: Image, number: int) -> Array:
    """Evenly spaced pixels of a slice, with NaN where there is no data."""
    step = max(1, max(stack.shape) // _PROBED_SIDE)
    values = np.array(stack.narrow(plane=number).pixels[::step, ::step], float)
    if stack.valid is not None:
        values[~np.asarray(stack.valid[::step, ::step])] = np.nan
    return values


def _measure(stack: Image) -> DepthProfile:
    count = stack.plane_count
    probed = np.unique(np.linspace(0, count - 1, _PROBED_SLICES).round().astype(int))
    ranges = []
    for number in probed.tolist():
        values = _probe(stack, number)
        usable = np.isfinite(values)
        ranges.append(np.quantile(values[usable], _RANGE) if usable.any() else np.zeros(2))
    return DepthProfile(*(np.interp(np.arange(count), probed, end) for end in np.transpose(ranges)))


class _Rescaled(LazyArray):
    """Another array times a gain, plus an offset: one of each, or one for each first index."""

    def __init__(self, source: Sliceable, gains: Array, offsets: Array) -> None:
        super().__init__(source.shape, source.dtype)
        self._source, self._gains, self._offsets = as_lazy(source), gains, offsets

    def read(self, box: Box) -> Array:
        precision = np.result_type(self.dtype, np.float32)
        gain, offset = (
            np.asarray(each[box[0]] if each.ndim else each, precision).reshape(
                -1, *[1] * (self.ndim - 1)
            )
            for each in (self._gains, self._offsets)
        )
        values: Array = self._source.read(box) * gain + offset
        if self.dtype.kind in "ui":
            values = np.rint(values).clip(np.iinfo(self.dtype).min, np.iinfo(self.dtype).max)
        return values.astype(self.dtype)
