"""The frames of a video, one after another."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.progress import track_stream
from napari_ocm_lbp.samples.described import DescribedPlane, PreparedPlane
from napari_ocm_lbp.samples.planes import Video
from napari_ocm_lbp.workers import computing_here, map_on_threads

R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class DescribedVideo:
    """Evenly spaced frames of a video, which stand for it while many models are tried."""

    video: Video
    frames: Mapping[int, DescribedPlane | None] = field(default_factory=dict)
    """By number; None for a dark or blurred one. Without any, the video is read when judged."""
    frame_rate: float | None = None


def map_frames(
    function: Callable[[int, Image], R], video: Image, numbers: Sequence[int]
) -> Iterator[R]:
    """Yield ``function(number, frame)`` in order. Only a few frames are in memory at once."""
    # Decoded here and in order, because a step back in a video costs a seek.
    decoded = ((number, _in_memory(video.narrow(plane=number))) for number in numbers)
    with computing_here():
        results = map_on_threads(lambda numbered: function(*numbered), decoded)
    return track_stream(results, "Reading frames", len(numbers))


def describe_video(
    video: Video, prepare: Callable[[Image], PreparedPlane], most_frames: int
) -> DescribedVideo:
    """Describe every frame, or evenly spaced ones if there are more than ``most_frames``."""
    image, step = video.study.image(video.source), math.ceil(len(video.frames) / most_frames)

    def describe(_number: int, frame: Image) -> DescribedPlane | None:
        prepared = prepare(frame)
        described = None if prepared.frame_problem else prepared.describe()
        if described and described.fine:
            described.fine()  # Now, so that the frame's pixels can go.
        return described

    numbers = video.frames[::step]
    frames = dict(zip(numbers, map_frames(describe, image, numbers), strict=True))
    return DescribedVideo(video, frames, image.frame_rate)


def _in_memory(frame: Image) -> Image:
    return replace(frame, pixels=np.asarray(frame.pixels[...]), levels=(), origin=None)
