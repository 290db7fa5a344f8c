"""Seeded synthetic samples: one cloud of features for each class."""

import numpy as np

from napari_ocm_lbp.learning.batch import Batch


def clouds(counts=(15, 15, 15), *, specimens=4, columns=6, apart=3.0, look=0.0, seed=0):
    """A batch per specimen, with ``counts`` samples of each class.

    Class k is raised in column k by ``apart`` standard deviations of the square roots, and each
    specimen is shifted by about ``look``.
    """
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(counts)), counts)
    batches = []
    for specimen in range(specimens):
        points = random.normal(size=(len(labels), columns)) + look * random.normal(size=columns)
        points[np.arange(len(labels)), labels] += apart
        batches.append(Batch(as_features(points), labels, f"S{specimen}"))
    return batches


def as_features(points):
    return np.square(0.5 + 0.01 * points).astype(np.float32)


def stacked(batches):
    return (
        np.concatenate([batch.features for batch in batches]),
        np.concatenate([batch.labels for batch in batches]),
    )


def recalls(classifier, batches):
    features, labels = stacked(batches)
    predicted = classifier.log_probabilities(features).argmax(axis=1)
    return np.array([(predicted[labels == label] == label).mean() for label in np.unique(labels)])
