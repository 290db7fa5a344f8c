"""Map a video frame by frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.mapping.tissue_map import TissueMap
from napari_ocm_lbp.mapping.verdict import Evidence
from napari_ocm_lbp.samples.videos import map_frames


@dataclass(frozen=True, eq=False)
class FrameResult:
    """One frame: its map, or the problem for which it has none."""

    frame: int
    time_s: float | None
    """By the mean frame rate; None for a series that states none."""
    problem: Literal["dark", "blurred"] | None
    tissue: TissueMap | None

    @property
    def evidence(self) -> Evidence | None:
        return self.tissue.evidence if self.tissue else None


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
