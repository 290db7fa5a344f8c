"""A study's samples as the classifiers take them: one batch for each specimen."""

import zlib
from collections.abc import Iterable, Sequence

import numpy as np

from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.samples.image_samples import ImageSamples

DENSE_SAMPLES = 500
"""The most windows of dense masks that one class of one specimen trains with."""


def by_specimen(images: Iterable[ImageSamples]) -> dict[str, list[ImageSamples]]:
    """The images of each specimen, in order of first appearance."""
    groups: dict[str, list[ImageSamples]] = {}
    for image in images:
        groups.setdefault(image.specimen, []).append(image)
    return groups


def specimen_batch(images: Sequence[ImageSamples], seed: int) -> Batch:
    """One specimen's trainable samples. The draw does not depend on any other specimen."""
    specimen = images[0].specimen
    labels = np.concatenate([image.labels for image in images])
    chosen = np.concatenate([image.trainable for image in images])
    dense = np.concatenate([image.trainable & image.is_dense for image in images])
    rng = np.random.default_rng([seed, zlib.crc32(specimen.encode())])
    for label in np.unique(labels[dense]):
        chosen[rng.permutation(np.flatnonzero(dense & (labels == label)))[DENSE_SAMPLES:]] = False
    parts = np.split(chosen, np.cumsum([len(image.labels) for image in images])[:-1])
    features = [image.vectors[image.index[part]] for image, part in zip(images, parts, strict=True)]
    weights = np.concatenate([image.weights for image in images])
    return Batch(np.concatenate(features), labels[chosen], specimen, weights[chosen])
