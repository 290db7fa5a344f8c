"""Score collected samples with the code that predicts, so that the rule cannot drift."""

from collections.abc import Sequence

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.mapping.grades import Grade, frame_evidence
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.mapping.verdict import Evidence, specimen_evidence
from napari_ocm_lbp.samples.image_samples import ImageSamples

UNTRAINED = Evidence(None, "Without it, no tumor class and other class are left to learn.")


def judge(model: Model, images: Sequence[ImageSamples]) -> Evidence:
    """What the images of one specimen show."""
    if not model.has_verdict:
        return UNTRAINED
    if not model.grades_frames:
        found = (model.map_cells(image.cells).evidence for image in images if image.cells)
        return specimen_evidence(evidence for evidence in found if evidence)
    regions = [image.regions for image in images if image.regions is not None]
    graded = iter(model.grade_all(np.concatenate(regions)) if regions else ())
    frames = []
    for image in images:
        grades: list[Grade | None] = [None] * len(image.too_small)
        grades += [next(graded) for _ in range(0 if image.regions is None else len(image.regions))]
        frames.append(frame_evidence(grades))
    return specimen_evidence(frames)


def classify(model: Model, images: Sequence[ImageSamples]) -> Array:
    """(samples, classes) log probabilities of the images' labelled samples."""
    features = np.concatenate([image.features for image in images])
    return model.classifier.log_probabilities(features)
