"""Frames that are cheapest to decode in order."""

import threading
from abc import abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from numpy.typing import DTypeLike

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.array_cache import ArrayCache
from napari_ocm_lbp.files.formats.stored import check_decoded_size
from napari_ocm_lbp.files.lazy import Box, PlanewiseArray, slices

KEPT_FRAMES = 8
"""Threads ask for frames slightly out of order, which should not cost a seek."""


class SequentialFrames(PlanewiseArray):
    """(T, ...) from a decoder that carries on from its last frame where it can."""

    def __init__(self, shape: Sequence[int], dtype: DTypeLike) -> None:
        super().__init__(shape, dtype, leading=1)
        check_decoded_size(shape[1:], dtype)
        self._arrays = ArrayCache(at_least=KEPT_FRAMES // 2)
        self._decoder = _Decoder()

    @abstractmethod
    def decode_towards(self, index: int) -> Iterator[tuple[int, Any]]:
        """Numbered frames in order, beginning at or before ``index``."""

    @abstractmethod
    def start_for(self, index: int) -> int:
        """The frame at which ``decode_towards(index)`` would begin."""

    @abstractmethod
    def to_array(self, index: int) -> Array:
        """The pixels of a frame, from ``decoded``. One thread calls it at a time."""

    def read_plane(self, plane: int, box: Box) -> Array:
        return self._arrays.get(plane, partial(self._to_array_in_turn, plane))[slices(box)]

    def _to_array_in_turn(self, index: int) -> Array:
        with self._decoder.lock:
            return self.to_array(index)

    def decoded(self, index: int) -> Any:
        """A frame as the decoder gives it."""
        decoder = self._decoder
        if index in (passed := dict(decoder.passed)):
            return passed[index]
        # Taken out, so that a decoder that fails is not used again.
        frames, decoder.frames = decoder.frames, None
        if frames is None or not self.start_for(index) <= decoder.passed[-1][0] + 1 <= index:
            frames = self.decode_towards(index)
        for number, frame in frames:
            decoder.passed.append((number, frame))
            if number == index:
                decoder.frames = frames
                return frame
            if number > index:
                break
        raise InputError(f"frame {index} is damaged or cut off")


class _Decoder:
    """Where decoding stands. A pickled copy starts afresh."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.frames: Iterator[tuple[int, Any]] | None = None
        self.passed: deque[tuple[int, Any]] = deque(maxlen=KEPT_FRAMES)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Decoder, ()
