"""Video, as a player shows it. Frame n is the nth that decoding from the start gives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile, islice
from pathlib import Path
from typing import IO, Any, TypeAlias

import av
import av.filter
import numpy as np
from av.video.reformatter import VideoReformatter

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.formats.frames import SequentialFrames
from napari_ocm_lbp.files.formats.raw import CUT_OFF, open_unheld
from napari_ocm_lbp.files.formats.stored import StoredImage, check_decoded_size

# The list keeps FFmpeg from taking the file for a playlist of other files or addresses.
_CONTAINERS = "mov,avi,matroska,mpeg,mpegts,mpegvideo,h264,hevc,mjpeg,jpeg_pipe,asf,flv,mxf"
_UNINDEXED = ("mpeg", "mpegts", "mpegvideo", "h264", "hevc", "mjpeg", "jpeg_pipe")
"""In these, a packet may be half a frame or lack its time, and the header has no duration."""
# Before version 19, PyAV has to be told to accept a title that is not UTF-8.
_LENIENT: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
)
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}
"""The EXIF orientation for (a, b, c, d) of a display matrix, where x' = ax + cy, y' = bx + dy."""

MISSING_SECONDS = 1.0
"""Headers round their duration; a larger shortfall means that the file is cut off."""

PROBED_FRAMES = 8

Opener: TypeAlias = Callable[[], IO[bytes]]


@dataclass(frozen=True)
class _Track:
    """One video stream of a file."""

    opener: Opener
    index: int


@dataclass(frozen=True)
class _Timeline:
    stamps: Array
    """Of every frame, ascending."""
    keys: Array
    """The frames at which decoding can begin; the first is 0."""
    is_ordered: bool
    """Whether the stamps tell the order of display."""
    frame_rate: float | None


def datasets(path: Path) -> list[str] | None:
    """A recorder with several inputs writes a stream for each."""
    with _open(partial(open_unheld, path)) as container:
        count = len(_video_streams(container))
    return [str(number) for number in range(count)] if count > 1 else None


def read(path: Path, dataset: str | None) -> StoredImage:
    return read_video(partial(open_unheld, path), int(dataset or 0))


def codec_name(path: Path) -> str:
    """FFmpeg's name for the compression of the first video, such as ``h264``."""
    with _open(partial(open_unheld, path)) as container:
        return str(_video_streams(container)[0].codec_context.name)


def read_video(opener: Opener, number: int = 0) -> StoredImage:
    """The ``number``-th video in the bytes that ``opener`` opens. ``opener`` must pickle."""
    with _open(opener) as container:
        if not (streams := _video_streams(container)):
            raise InputError("it holds no video")
        stream = streams[number]
        track, pixel_aspect = _Track(opener, stream.index), stream.sample_aspect_ratio
        check_decoded_size((stream.codec_context.height, stream.codec_context.width, 3), np.uint8)
        timeline = _scan(container, stream, track)
    first = next(_all_frames(track))
    depth = max(component.bits for component in first.format.components)
    # Players stretch the width of oblong pixels.
    shape = (len(timeline.stamps), first.height, round(first.width * (pixel_aspect or 1)), 3)
    frames = _Video(track, timeline, shape, np.uint16 if depth > 8 else np.uint8)
    return StoredImage(
        frames,
        "TYXS",
        orientation=_orientation(first),
        frame_rate=timeline.frame_rate,
        squeeze=False,
        unstretched_shape=None if shape[2] == first.width else (first.height, first.width),
    )


def _open(opener: Opener) -> Any:
    options = {"format_whitelist": _CONTAINERS}
    return av.open(opener(), "r", container_options=options, **_LENIENT)


def _video_streams(container: Any) -> list[Any]:
    """A cover picture is stored as a stream too."""
    cover = av.stream.Disposition.attached_pic
    return [stream for stream in container.streams.video if not stream.disposition & cover]


def _orientation(frame: Any) -> int:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    entries = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]]
    a, b, c, d = np.rint(entries / max(1, np.abs(entries).max())).astype(int).tolist()
    return _ORIENTATIONS.get((a, b, c, d), 1)


def _stamp(packet: Any, container: Any) -> int | None:
    """AVI and WMV store only the order of decoding."""
    stamp: int | None = packet.dts if container.format.name in ("avi", "asf") else packet.pts
    return stamp


def _scan(container: Any, stream: Any, track: _Track) -> _Timeline:
    """List the frames without decoding them. The counts in headers are often wrong."""
    stamps: list[int] = []
    keys: list[int] = []
    end, kind, lacks_stamps = 0.0, container.format.name, False
    for packet in container.demux():
        if packet.is_corrupt:
            raise InputError(CUT_OFF)
        if not packet.size:
            continue
        if (stamp := _stamp(packet, container)) is None:
            lacks_stamps |= packet.stream is stream
            continue
        end = max(end, (stamp + (packet.duration or 0)) * float(packet.time_base))
        if packet.stream is stream:
            if packet.is_keyframe:
                lacks_stamps |= kind in _UNINDEXED and bool(keys) and stamp <= keys[-1]
                keys.append(stamp)
            if keys and stamp >= keys[0] and not packet.is_discard:
                stamps.append(stamp)
    times = np.sort(stamps)
    if kind in _UNINDEXED and (lacks_stamps or not _are_frames(times, track)):
        return _count_frames(track, stream)
    has_duration = kind != "avi" and kind not in _UNINDEXED
    if not stamps or (has_duration and end < (container.duration or 0) / 1e6 - MISSING_SECONDS):
        raise InputError(CUT_OFF)
    is_reordered = kind in ("avi", "asf") and stream.codec_context.has_b_frames
    is_ordered = bool(np.diff(times).all()) and not is_reordered
    starts = np.flatnonzero(np.isin(times, keys) & is_ordered)
    seconds = float(int(times[-1] - times[0]) * stream.time_base)
    rate = (len(times) - 1) / seconds if seconds else float(stream.average_rate or 0) or None
    return _Timeline(times, np.union1d([0], starts).astype(int), is_ordered, rate)


def _are_frames(stamps: Array, track: _Track) -> bool:
    """Whether the first packets are one frame each. Some cameras send each field by itself."""
    decoded = [frame.pts for frame in islice(_all_frames(track), PROBED_FRAMES)]
    return bool(decoded == stamps[:PROBED_FRAMES].tolist())


def _count_frames(track: _Track, stream: Any) -> _Timeline:
    """Where the packets do not tell, only decoding them all does."""
    count = sum(1 for _ in _all_frames(track))
    if not count:
        raise InputError(CUT_OFF)
    rate = float(stream.codec_context.framerate or stream.guessed_rate or 0) or None
    return _Timeline(np.arange(count), np.zeros(1, int), is_ordered=False, frame_rate=rate)


class _Video(SequentialFrames):
    def __init__(
        self, track: _Track, timeline: _Timeline, shape: tuple[int, ...], dtype: Any
    ) -> None:
        super().__init__(shape, dtype)
        self._track, self._timeline = track, timeline
        self._reformatter: VideoReformatter | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_reformatter": None}

    def start_for(self, index: int) -> int:
        keys = self._timeline.keys
        return int(keys[np.searchsorted(keys, index, side="right") - 1])

    def decode_towards(self, index: int) -> Iterator[tuple[int, Any]]:
        if not self._timeline.is_ordered:
            return enumerate(_all_frames(self._track))
        return _decode_from(self._track, self._timeline, self.start_for(index))

    def to_array(self, index: int) -> Array:
        frame = self.decoded(index)
        if frame.is_corrupt:
            raise InputError("a frame is damaged")
        if frame.interlaced_frame:
            before = self.decoded(max(0, index - 1))
            frame = _deinterlace(before, frame, self.decoded(min(index + 1, self.shape[0] - 1)))
        self._reformatter = self._reformatter or VideoReformatter()
        layout = "rgb24" if self.dtype == np.uint8 else "rgb48le"
        return self._reformatter.reformat(frame, self.shape[2], self.shape[1], layout).to_ndarray()


def _deinterlace(before: Any, frame: Any, after: Any) -> Any:
    """Rebuild the second field where the picture moves, with FFmpeg's yadif.

    Each frame gets a new filter, so that it does not depend on the order of reading.
    """
    graph = av.filter.Graph()
    graph.threads = 1  # Starting threads would take longer than the filter.
    source = graph.add_buffer(
        width=frame.width, height=frame.height, format=frame.format, time_base=frame.time_base
    )
    graph.link_nodes(source, graph.add("yadif"), graph.add("buffersink")).configure()
    for each in (before, frame, after):
        graph.push(each)
    graph.pull()
    return graph.pull()


def _all_frames(track: _Track) -> Iterator[Any]:
    """The frames from the first key frame on. A recording may begin between two."""
    with _open(track.opener) as container:
        stream = container.streams[track.index]
        stream.codec_context.thread_type = "AUTO"
        for packet in dropwhile(lambda each: not each.is_keyframe, container.demux(stream)):
            yield from packet.decode()


def _decode_from(track: _Track, timeline: _Timeline, start: int) -> Iterator[tuple[int, Any]]:
    """Numbered frames from the key frame ``start`` on."""
    with _open(track.opener) as container:
        stream = container.streams[track.index]
        stream.codec_context.thread_type = "AUTO"
        stamps = timeline.stamps
        earlier = int(timeline.keys[timeline.keys < start].max(initial=0))
        # Without an index, a seek may land within a frame, whose time the next one then gets.
        if goal := earlier if container.format.name in _UNINDEXED else start:
            container.seek(int(stamps[goal]), stream=stream)
        has_begun = False
        for packet in container.demux(stream):
            packet.pts = _stamp(packet, container)
            is_start = packet.pts == stamps[start] if start else packet.is_keyframe
            if not has_begun and not is_start:
                if packet.is_keyframe and (packet.pts or 0) > stamps[start]:
                    break
                continue
            has_begun = True
            for frame in packet.decode():
                # Frames shown before their key frame lean on pictures that were not decoded.
                if frame.pts >= stamps[start]:
                    yield int(np.searchsorted(stamps, frame.pts)), frame
    if start and not has_begun:  # The seek went too far.
        yield from _decode_from(track, timeline, earlier)
