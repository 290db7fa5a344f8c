"""Score collected samples with the code that predicts, so that the rule cannot drift."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.mapping.strands import doubted_for_a_strand, find_strands
from napari_ocm_lbp.mapping.stretches import Timeline
from napari_ocm_lbp.mapping.tissue_map import TissueMap
from napari_ocm_lbp.mapping.verdict import Evidence, specimen_evidence
from napari_ocm_lbp.mapping.video import predict_video
from napari_ocm_lbp.samples.described import DescribedPlane
from napari_ocm_lbp.samples.image_samples import ImageSamples
from napari_ocm_lbp.samples.videos import DescribedVideo
from napari_ocm_lbp.study.rows import plane_runs

UNTRAINED = Evidence(None, "Without it, no tumor class and other class are left to learn.")


def judge(model: Model, images: Sequence[ImageSamples]) -> Evidence:
    """What the images of one specimen show."""
    if not model.has_verdict:
        return UNTRAINED
    videos = [_video_evidence(model, image.video) for image in images if image.video]
    stills = {image: image.plane for image in images if image.plane}
    maps = dict(zip(stills, model.judge_lazily([*stills.values()]), strict=True))
    found = _evidence(maps.values(), videos)
    if found.verdict(model.threshold_log_odds) == "benign" and _has_strand(maps):
        return doubted_for_a_strand(found)
    return found


def _has_strand(maps: Mapping[ImageSamples, TissueMap]) -> bool:
    """Slices of one file that follow each other are a volume, as they are in a batch."""
    stacks: dict[tuple[object, float | None], dict[int, TissueMap]] = {}
    for image, tissue in maps.items():
        if image.plane and (depth := image.plane.depth).slice_number is not None:
            slices = stacks.setdefault((image.row.file_key, depth.z_step_um), {})
            slices[depth.slice_number] = tissue
    return any(
        find_strands((slices[number].section for number in run), slices[run[0]], z_step_um)
        for (_, z_step_um), slices in stacks.items()
        for run in plane_runs(slices)
    )


def scores_with_copies(
    model: Model, specimens: Sequence[Sequence[ImageSamples]]
) -> list[list[float | None]]:
    """Each specimen's log-odds, and then those with its stills in each compressed copy."""
    versions = [_versions(model, images) for images in specimens]
    # One call grades all the frames. Each map is dropped once read, with the cells that it scored.
    maps = deque(
        model.judge_lazily([plane for own in versions for stills in own for plane in stills])
    )
    scores = []
    for images, own in zip(specimens, versions, strict=True):
        videos = [_video_evidence(model, image.video) for image in images if image.video]
        scores.append(
            [_evidence((maps.popleft() for _ in stills), videos).log_odds for stills in own]
        )
    return scores


def _versions(model: Model, images: Sequence[ImageSamples]) -> list[list[DescribedPlane]]:
    planes = [image.plane for image in images if image.plane]
    count = max((len(plane.copies) for plane in planes), default=0) if model.grades_frames else 0
    copies = (
        [plane.copies[k] if plane.copies else plane for plane in planes] for k in range(count)
    )
    return [planes, *copies]


def _evidence(maps: Iterable[TissueMap], videos: list[Evidence]) -> Evidence:
    return specimen_evidence([*(tissue.evidence for tissue in maps if tissue.evidence), *videos])


def _video_evidence(model: Model, described: DescribedVideo) -> Evidence:
    if not described.frames:
        video = described.video
        image = video.study.image(video.source)
        return predict_video(model, image, frames=video.frames).evidence or UNTRAINED
    frames = {
        number: model.judge_lazily([frame])[0].evidence if frame else None
        for number, frame in described.frames.items()
    }
    return Timeline(frames, described.frame_rate, model.modality.is_endoscopy).evidence


def classify(model: Model, images: Sequence[ImageSamples]) -> Array:
    """(samples, classes) log probabilities of the images' labelled samples."""
    features = np.concatenate([image.features for image in images])
    return model.classifier.log_probabilities(features)
