"""Map a video frame by frame."""

import os
from collections import deque
from collections.abc import Iterator, Sequence

from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.reading import read_image
from napari_ocm_lbp.mapping.model import Model, as_model
from napari_ocm_lbp.mapping.video_map import FrameResult, VideoMap
from napari_ocm_lbp.samples.videos import map_frames
from napari_ocm_lbp.workers import computing_on


def predict_video(
    model: Model | str | os.PathLike[str],
    video: Image | str | os.PathLike[str],
    *,
    frames: Sequence[int] | None = None,
    resample: bool = False,
    threads: int | None = None,
) -> VideoMap:
    """Grade every frame of a video, and judge it by its stretches of time.

    Parameters
    ----------
    model : Model or path
    video : Image or path
    frames : sequence of int, optional
        Judge only these frames, counted from 0.
    resample, threads
        As for `Model.predict`.
    """
    model, video = as_model(model), video if isinstance(video, Image) else read_image(video)
    numbers = range(video.plane_count) if frames is None else sorted(set(frames))
    mapped = VideoMap(model, numbers, video.frame_rate)
    with computing_on(threads):
        deque(mapped.watch(map_video(model, video, frames=numbers, resample=resample)), maxlen=0)
    return mapped


def map_video(
    model: Model, video: Image, *, frames: Sequence[int] | None = None, resample: bool = False
) -> Iterator[FrameResult]:
    """Yield a result for each frame, or for the chosen ``frames``, in order.

    With an NBI model, dark and blurred frames are marked and not graded.
    """

    def map_frame(number: int, frame: Image) -> FrameResult:
        prepared = model.prepare(frame, resample=resample)
        tissue = None if prepared.frame_problem else model.judge(prepared.describe())
        time_s = number / video.frame_rate if video.frame_rate else None
        return FrameResult(number, time_s, prepared.frame_problem, tissue)

    return map_frames(map_frame, video, range(video.plane_count) if frames is None else frames)
