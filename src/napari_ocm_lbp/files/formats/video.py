"""MP4, MOV, AVI and WebM. Frame n is the nth that decoding from the start gives."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.formats.frames import SequentialFrames
from napari_ocm_lbp.files.formats.raw import CUT_OFF, open_unheld
from napari_ocm_lbp.files.formats.stored import StoredImage, check_decoded_size

_ORIENTATION_OF_ANGLE = {90: 8, 180: 3, 270: 6}
# Before version 19, PyAV has to be told to accept a title that is not UTF-8.
_LENIENT: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
)
MISSING_SECONDS = 1.0
"""Headers round their duration; a larger shortfall means that the file is cut off."""


@dataclass(frozen=True)
class _Timeline:
    stamps: Array
    """Of every frame, ascending."""
    keys: Array
    """The frames at which decoding can begin; the first is 0."""
    is_ordered: bool
    """Whether the stamps tell the order of display."""
    frame_rate: float | None


def read(path: Path, dataset: str | None) -> StoredImage:
    with _open(path) as container:
        if not container.streams.video:
            raise InputError("it holds no video")
        stream = container.streams.video[0]
        check_decoded_size((stream.codec_context.height, stream.codec_context.width, 3), np.uint8)
        timeline = _scan(container, stream)
    with _open(path) as container:
        first = next(container.decode(video=0))
    depth = max(component.bits for component in first.format.components)
    shape = (len(timeline.stamps), first.height, first.width, 3)
    frames = _Video(path, timeline, shape, np.uint16 if depth > 8 else np.uint8)
    orientation = _ORIENTATION_OF_ANGLE.get(round(first.rotation) % 360, 1)
    return StoredImage(
        frames, "TYXS", None, orientation, frame_rate=timeline.frame_rate, squeeze=False
    )


def _open(path: Path) -> Any:
    # The list keeps FFmpeg from taking the file for a playlist of other files or addresses.
    options = {"format_whitelist": "mov,avi,matroska"}
    return av.open(open_unheld(path), "r", container_options=options, **_LENIENT)


def _stamp(packet: Any, container: Any) -> int | None:
    """AVI stores only the order of decoding."""
    stamp: int | None = packet.dts if container.format.name == "avi" else packet.pts
    return stamp


def _scan(container: Any, stream: Any) -> _Timeline:
    """List the frames without decoding them. The counts in headers are often wrong."""
    stamps: list[int] = []
    keys: list[int] = []
    end = 0.0
    for packet in container.demux():
        if packet.is_corrupt:
            raise InputError(CUT_OFF)
        if (stamp := _stamp(packet, container)) is None or not packet.size:
            continue
        end = max(end, (stamp + (packet.duration or 0)) * float(packet.time_base))
        if packet.stream is stream:
            if packet.is_keyframe:
                keys.append(stamp)
            if keys and stamp >= keys[0] and not packet.is_discard:
                stamps.append(stamp)
    is_avi = container.format.name == "avi"
    if not stamps or (not is_avi and end < (container.duration or 0) / 1e6 - MISSING_SECONDS):
        raise InputError(CUT_OFF)
    times = np.sort(stamps)
    is_ordered = bool(np.diff(times).all()) and not (is_avi and stream.codec_context.has_b_frames)
    starts = np.flatnonzero(np.isin(times, keys) & is_ordered)
    seconds = float(int(times[-1] - times[0]) * stream.time_base)
    rate = (len(times) - 1) / seconds if seconds else float(stream.average_rate or 0) or None
    return _Timeline(times, np.union1d([0], starts).astype(int), is_ordered, rate)


class _Video(SequentialFrames):
    def __init__(self, path: Path, timeline: _Timeline, shape: tuple[int, ...], dtype: Any) -> None:
        super().__init__(shape, dtype)
        self._path, self._timeline = path, timeline
        self._reformatter: VideoReformatter | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_reformatter": None}

    def start_for(self, index: int) -> int:
        keys = self._timeline.keys
        return int(keys[np.searchsorted(keys, index, side="right") - 1])

    def decode_towards(self, index: int) -> Iterator[tuple[int, Any]]:
        return _decode_from(self._path, self._timeline, self.start_for(index))

    def to_array(self, frame: Any) -> Array:
        if frame.is_corrupt:
            raise InputError("a frame is damaged")
        self._reformatter = self._reformatter or VideoReformatter()
        layout = "rgb24" if self.dtype == np.uint8 else "rgb48le"
        return self._reformatter.reformat(frame, self.shape[2], self.shape[1], layout).to_ndarray()


def _decode_from(path: Path, timeline: _Timeline, start: int) -> Iterator[tuple[int, Any]]:
    """Numbered frames from the key frame ``start`` on."""
    with _open(path) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_type = "AUTO"
        if not timeline.is_ordered:
            yield from enumerate(container.decode(stream))
            return
        stamps = timeline.stamps
        if start:
            container.seek(int(stamps[start]), stream=stream)
        has_begun = not start
        for packet in container.demux(stream):
            packet.pts = _stamp(packet, container)
            if not has_begun and packet.pts != stamps[start]:
                if packet.is_keyframe and packet.pts > stamps[start]:
                    break
                continue
            has_begun = True
            for frame in packet.decode():
                # Frames shown before their key frame lean on pictures that were not decoded.
                if frame.pts >= stamps[start]:
                    yield int(np.searchsorted(stamps, frame.pts)), frame
    if not has_begun:  # The seek went too far.
        yield from _decode_from(path, timeline, int(timeline.keys[timeline.keys < start][-1]))
