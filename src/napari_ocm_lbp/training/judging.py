"""Score collected samples with the code that predicts, so that the rule cannot drift."""

from collections.abc import Sequence

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.mapping.stretches import Timeline
from napari_ocm_lbp.mapping.verdict import Evidence, specimen_evidence
from napari_ocm_lbp.mapping.video import predict_video
from napari_ocm_lbp.samples.described import DescribedPlane
from napari_ocm_lbp.samples.image_samples import ImageSamples
from napari_ocm_lbp.samples.videos import DescribedVideo

UNTRAINED = Evidence(None, "Without it, no tumor class and other class are left to learn.")


def judge(model: Model, images: Sequence[ImageSamples]) -> Evidence:
    """What the images of one specimen show."""
    if not model.has_verdict:
        return UNTRAINED
    videos = [_video_evidence(model, image.video) for image in images if image.video]
    return _evidence(model, [image.plane for image in images if image.plane], videos)


def scores_with_copies(model: Model, images: Sequence[ImageSamples]) -> list[float | None]:
    """A specimen's log-odds, and then those with its stills in each of their compressed copies."""
    planes = [image.plane for image in images if image.plane]
    count = max((len(plane.copies) for plane in planes), default=0) if model.grades_frames else 0
    versions = [
        [plane.copies[k] if plane.copies else plane for plane in planes] for k in range(count)
    ]
    videos = [_video_evidence(model, image.video) for image in images if image.video]
    return [_evidence(model, stills, videos).log_odds for stills in (planes, *versions)]


def _evidence(model: Model, stills: Sequence[DescribedPlane], videos: list[Evidence]) -> Evidence:
    maps = model.judge_lazily(stills)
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
    return Timeline(frames, described.frame_rate).evidence


def classify(model: Model, images: Sequence[ImageSamples]) -> Array:
    """(samples, classes) log probabilities of the images' labelled samples."""
    features = np.concatenate([image.features for image in images])
    return model.classifier.log_probabilities(features)
