"""An image whose pixels are read when they are needed."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_ocm_lbp import limits
from napari_ocm_lbp.arrays import Array, Shape, Sliceable
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.axes import Resliced, arrange, guess_axes
from napari_ocm_lbp.files.fingerprint import Origin
from napari_ocm_lbp.files.lazy import Subarray
from napari_ocm_lbp.files.overview import OVERVIEW_SIDE, Overview, shrink, to_dask
from napari_ocm_lbp.files.pixel_size import (
    PixelSize,
    Spacing,
    check_sizes,
    known_spacing,
    spacing_of,
)
from napari_ocm_lbp.properties import cached_property

COLORS = ("red", "green", "blue")
RESLICINGS = ("top", "left")


@dataclass(frozen=True, eq=False)
class Image:
    """A picture, stack or video, as a person would see it."""

    pixels: Sliceable
    """Lazy, (..., Y, X) or (..., Y, X, 3). Any thread may slice it, and it pickles as a path."""
    valid: Sliceable | None = None
    """Lazy, (Y, X); False where there is no data. ``None`` if all of it is valid."""
    name: str = "image"
    path: Path | None = None
    axes: str = ""
    """A letter for each leading axis: T time, Z depth, C channel; others are unnamed."""
    is_color: bool = False
    spacing_um: Spacing | None = None
    """The height and width of a pixel."""
    z_step_um: float | None = None
    """The distance from one slice of a stack to the next."""
    resliced: str | None = None
    """The side from which the stack was resliced, if it was."""
    orientation: int = 1
    """The EXIF orientation that has been applied to the pixels; 1 if they are as stored."""
    unstretched_shape: Shape | None = None
    """Of an upright frame, before its oblong pixels were stretched; ``None`` if they were not."""
    frame_rate: float | None = None
    """The mean number of frames a second, for a video."""
    channel_names: tuple[str, ...] = ()
    channel: str | None = None
    """The name of the channel that was chosen, if one was."""
    levels: tuple[Sliceable, ...] = ()
    """The file's own coarser copies of ``pixels``, finest first."""
    origin: Origin | None = None
    slice_of: "tuple[Image, int] | None" = None
    """The volume that this plane was taken from, and its number there."""

    def __post_init__(self) -> None:
        limits.check(math.prod(self.shape), limits.PIXELS, f"{self.name}: pixels")

    @classmethod
    def from_array(
        cls,
        array: Any,
        *,
        pixel_size_um: PixelSize | None = None,
        z_step_um: float | None = None,
        is_color: bool | None = None,
        name: str = "image",
    ) -> "Image":
        """Wrap a NumPy, Dask or Zarr array, less its alpha and singleton axes."""
        array = array if hasattr(array, "dtype") else np.asarray(array)
        try:
            pixels, axes = arrange(array, guess_axes(array.shape, is_color))
        except InputError as error:
            raise InputError(f"{name}: {error}.") from None
        image = cls(pixels, name=name, axes=axes.partition("Y")[0], is_color="S" in axes)
        return image.with_pixel_size(pixel_size_um, z_step_um)

    @property
    def shape(self) -> Shape:
        """The rows and columns of one plane."""
        return self.pixels.shape[len(self.axes)], self.pixels.shape[len(self.axes) + 1]

    @property
    def pixel_size_um(self) -> float | None:
        """The side of a square with a pixel's area, so that areas are right."""
        if self.spacing_um is None:
            return None
        height, width = self.spacing_um
        return height if height == width else math.sqrt(height * width)

    @property
    def has_square_pixels(self) -> bool:
        """True to within 1%, and where the pixel size is unknown."""
        return self.spacing_um is None or math.isclose(*self.spacing_um, rel_tol=0.01)

    @property
    def plane_count(self) -> int:
        """The number of slices or frames."""
        return math.prod(self._plane_axes.values())

    @property
    def is_video(self) -> bool:
        """Whether the planes follow each other in time. One frame of a video is no video."""
        return "T" in self.axes

    @property
    def is_volume(self) -> bool:
        """Whether the planes are slices of one block of tissue, along one axis."""
        return len(self._plane_axes) == 1 and not self.is_video

    @property
    def channels(self) -> tuple[str, ...]:
        """What ``select`` offers as a channel; empty for a plain gray image."""
        if "C" not in self.axes:
            return COLORS if self.is_color else ()
        count = self.pixels.shape[self.axes.index("C")]
        named = len(self.channel_names) == len(set(self.channel_names) - {""}) == count
        return self.channel_names if named else tuple(map(str, range(count)))

    @property
    def data(self) -> Any:
        """The pixels as a Dask array."""
        return to_dask(self.pixels, len(self.axes))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.pixels[...], dtype)

    def pyramid(self) -> list[Any]:
        """Dask arrays for display, full resolution first. A small image has one level.

        Call ``thumbnail`` on a worker thread first, and the coarse levels need no more reading.
        """
        if max(self.shape) <= OVERVIEW_SIDE:
            return [self.data]
        return [to_dask(level, len(self.axes)) for level in self._overview.levels()]

    def thumbnail(self, longest_side: int = 256) -> Array:
        """The first plane and channel, averaged down; in the image's own type, never enlarged."""
        return shrink(self.sample(), longest_side)

    def sample(self) -> Array:
        """Evenly spaced pixels of the first plane and channel, at most 2,560 a side."""
        source = self.pixels if max(self.shape) <= OVERVIEW_SIDE else self._overview
        return np.asarray(source[(0,) * len(self.axes)])

    def select(self, channel: str | int | None = None, plane: int | None = None) -> "Image":
        """One (Y, X) or (Y, X, 3) image. Where there is a choice, it has to be made."""
        if channel is None and "C" in self.axes:
            raise InputError(f"{self.name} has several channels. {self._channel_choices}")
        if plane is None and self.plane_count > 1:
            raise InputError(f"{self.name} has several planes. {self._plane_choices}")
        return self.narrow(channel, plane or 0)

    def narrow(self, channel: str | int | None = None, plane: int | None = None) -> "Image":
        """Like ``select``, but what is not chosen stays: one channel of every plane, say."""
        picks: dict[int, int] = {}
        if plane is not None:
            if not 0 <= plane < self.plane_count:
                raise InputError(f"{self.name} has no plane {plane}. {self._plane_choices}")
            at = np.unravel_index(plane, tuple(self._plane_axes.values()))
            picks.update(zip(self._plane_axes, map(int, at), strict=True))
        color_axis, chosen = len(self.axes) + 2, self.channel
        if channel is not None and (self.channels or str(channel) != "0"):
            axis = self.axes.index("C") if "C" in self.axes else color_axis
            picks[axis] = self._channel_number(str(channel))
            chosen = self.channels[picks[axis]]
        if not picks:
            return self
        return self.derive(
            f"select {sorted(picks.items())}",
            lambda pixels: Subarray(pixels, picks),
            axes="".join(letter for axis, letter in enumerate(self.axes) if axis not in picks),
            is_color=self.is_color and color_axis not in picks,
            channel=chosen,
            slice_of=(self, plane) if plane is not None and self.is_volume else self.slice_of,
        )

    def with_pixel_size(
        self, pixel_size_um: PixelSize | None, z_step_um: float | None = None
    ) -> "Image":
        """The same pixels, said to be of this size and so far apart. ``None`` changes nothing."""
        if pixel_size_um is None and z_step_um is None:
            return self
        check_sizes(pixel_size_um, z_step_um)
        spacing = self.spacing_um if pixel_size_um is None else spacing_of(pixel_size_um)
        return replace(self, spacing_um=spacing, z_step_um=z_step_um or self.z_step_um)

    def reslice(self, side: str | None) -> "Image":
        """A volume cut into other planes, lazily. ``None`` changes nothing.

        From the ``"top"`` there is a plane for each row, whose own rows are the slices: B-scans
        are then seen en face. From the ``"left"`` there is a plane for each column, whose own
        columns are the slices.
        """
        if side is None:
            return self
        if side not in RESLICINGS:
            raise InputError(f"A stack is resliced from the top or the left, not {side!r}.")
        if not self.is_volume:
            raise InputError(f"{self.name} is not a stack of slices, so it cannot be resliced.")
        if self.valid is not None:
            raise InputError(f"{self.name} has gaps between its tiles, so it cannot be resliced.")
        (depth_axis,) = self._plane_axes
        at = RESLICINGS.index(side)
        sides: list[float | None] = [*(self.spacing_um or (None, None))]
        z_step_um, sides[at] = sides[at], self.z_step_um
        return self.derive(
            f"reslice {side}",
            lambda pixels: Resliced(pixels, depth_axis, len(self.axes) + at, len(self.axes)),
            spacing_um=known_spacing(*sides),
            z_step_um=z_step_um,
            resliced=side,
            levels=(),
        )

    def derive(
        self, step: str, transform: Callable[[Sliceable], Sliceable], **changes: Any
    ) -> "Image":
        """Apply a lazy ``transform`` to every level. ``step`` names it in the fingerprint."""
        if "levels" not in changes:
            changes["levels"] = tuple(map(transform, self.levels))
        origin = self.origin and self.origin.then(step)
        return replace(self, pixels=transform(self.pixels), origin=origin, **changes)

    def fingerprint(self) -> str | None:
        """A hash of the files' content and of every step since, whatever their path.

        ``None`` for an array, and for a file that has changed since it was opened.
        """
        return None if self.origin is None else self.origin.fingerprint()

    @cached_property
    def _overview(self) -> Overview:
        return Overview((self.pixels, *self.levels), len(self.axes))

    @property
    def _plane_axes(self) -> dict[int, int]:
        return {at: self.pixels.shape[at] for at, letter in enumerate(self.axes) if letter != "C"}

    @property
    def _plane_choices(self) -> str:
        if self.plane_count == 1:
            return "It has only plane 0."
        return f"Choose a plane from 0 to {self.plane_count - 1}."

    @property
    def _channel_choices(self) -> str:
        return f"Choose a channel: {', '.join(self.channels)}." if self.channels else "It is gray."

    def _channel_number(self, channel: str) -> int:
        if channel in self.channels:
            return self.channels.index(channel)
        wanted = channel.strip().casefold()
        names = [name.strip().casefold() for name in self.channels]
        if wanted in names:
            return names.index(wanted)
        if wanted.isdecimal() and int(wanted) < len(names):
            return int(wanted)
        raise InputError(f"{self.name} has no channel {channel!r}. {self._channel_choices}")
