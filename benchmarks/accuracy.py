"""Score the papers' methods, a Gabor baseline and ours on the same folds of real studies."""

import argparse
import time
import warnings
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from scipy import fft
from skimage.filters import gabor_kernel
from tables import publish

import napari_ocm_lbp as ocm
from napari_ocm_lbp.errors import Notice
from napari_ocm_lbp.features.prepared import PreparedImage
from napari_ocm_lbp.learning.batch import Batch
from napari_ocm_lbp.learning.fitting import Recipe, fit
from napari_ocm_lbp.samples.store import with_settings
from napari_ocm_lbp.texture.gray import to_gray
from napari_ocm_lbp.training.methods import open_methods
from napari_ocm_lbp.validation.evaluation import Design, Protocol
from napari_ocm_lbp.workers import map_on_threads

STUDIES = ("larynx-nbi", "ce-nbi", "kather2016", "octdl")
GABOR = "Gabor filters, `svm`"
METHODS = {
    "Riaz: `ish`, `svm`": ("ish", "svm"),
    "Wan: `integrated`, `mlp`": ("integrated", "mlp"),
    "`integrated`, `lda`": ("integrated", "lda"),
    "`robust`, `lda`": ("robust", "lda"),
    "`robust`, `auto`": ("robust", "auto"),
    "`robust+tone`, `auto`": ("robust+tone", "auto"),
    "`coarse`, `auto`": ("coarse", "auto"),
    "**Default: `auto`, `auto`**": ("auto", "auto"),
}


@lru_cache(maxsize=2)
def gabor_bank(shape):
    """Manjunath and Ma's four scales and six directions, as spectra."""
    kernels = [
        gabor_kernel(frequency, theta).astype(np.complex64)
        for frequency in (0.4, 0.2, 0.1, 0.05)
        for theta in np.arange(6) * np.pi / 6
    ]
    return [(fft.fft2(kernel, shape), max(kernel.shape)) for kernel in kernels]


def gabor_features(samples, row):
    """The mean and spread of each filter's magnitude, over the same valid pixels as ours."""
    prepared = PreparedImage(samples.study.image(row), samples.extraction)
    gray = to_gray(prepared.image.pixels[:, :]).astype(np.float32)
    valid = prepared.artifacts.valid if prepared.artifacts else np.ones(gray.shape, bool)
    shape = tuple(fft.next_fast_len(-(-side // 16) * 16) for side in gray.shape)
    spectrum = fft.fft2(np.where(valid, gray - gray[valid].mean(), 0), shape)
    features = []
    for kernel, size in gabor_bank(shape):
        response = np.abs(fft.ifft2(spectrum * kernel)[size : gray.shape[0], size : gray.shape[1]])
        centers = valid[size - size // 2 :, size - size // 2 :]
        response = response[centers[: response.shape[0], : response.shape[1]]]
        features += [response.mean(), response.std()]
    return features


def gabor_score(protocol):
    samples, (split,) = protocol.samples, protocol.splits
    rows = [image.row for image in samples.images if len(image.labels)]
    features = dict(zip(rows, map_on_threads(partial(gabor_features, samples), rows), strict=True))
    batches = {
        group: Batch(
            np.array([features[i.row] for i in group.images if len(i.labels)], np.float32),
            group.labels,
            group.name,
        )
        for group in split.groups
    }
    scores = []
    for folds in split.rounds:
        truth, found = [], []
        for fold in folds:
            training = [batches[group] for group in fold.training]
            svm = fit(Recipe("svm"), training, len(samples.study.classes), calibrate=False)
            for group in fold.held_out:
                truth += [*group.labels]
                found += [*svm.log_probabilities(batches[group].features).argmax(axis=1)]
        hits = np.equal(truth, found)
        scores.append(np.mean([hits[np.equal(truth, k)].mean() for k in set(truth)]))
    return np.mean(scores)


def protocol_for(study, pairs, rounds):
    settings = [with_settings(study, features=f, classifier=c).settings for f, c in pairs]
    return Protocol.of(study, list(map(open_methods, settings)), Design(rounds=rounds))


def scores(study, rounds):
    protocol = protocol_for(study, METHODS.values(), rounds)
    found = [protocol.run(methods).balanced_accuracy for methods in protocol.choices]
    return [gabor_score(protocol), *found]


def polyp_rows(study):
    pairs = [("integrated", "lda"), ("robust", "lda"), ("auto", "auto")]
    protocol = protocol_for(study, pairs, rounds=1)
    for (features, classifier), methods in zip(pairs, protocol.choices, strict=True):
        metrics = protocol.run(methods).metrics
        auc, accuracy = metrics.per_class[-1].auc.text(".3f"), metrics.balanced_accuracy.text()
        yield f"`{features}`, `{classifier}`", auc, accuracy


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"holds {', '.join(STUDIES)} and kvasir-seg")
    parser.add_argument("--rounds", type=int, default=10)
    options = parser.parse_args()
    studies = [ocm.Study.open(options.data / name) for name in STUDIES]
    seconds = []
    for study in studies:
        start = time.perf_counter()
        ocm.evaluate(study)
        seconds.append(f"{time.perf_counter() - start:.0f} s")
    publish("evaluate", ("", *STUDIES), [("`evaluate` with defaults", *seconds)])
    framed = studies[STUDIES.index("ce-nbi")]
    unmasked = replace(framed, settings=replace(framed.settings, mask_artifacts=False))
    table = np.transpose([scores(study, options.rounds) for study in (*studies, unmasked)])
    table = np.insert(table, len(STUDIES), table[:, : len(STUDIES)].mean(axis=1), axis=1)
    rows = [
        (name, *(f"{100 * score:.1f}" for score in row))
        for name, row in zip((GABOR, *METHODS), table, strict=True)
    ]
    publish("accuracy", ("Method", *STUDIES, "Mean", "ce-nbi, surround left in"), rows)
    polyps = polyp_rows(ocm.Study.open(options.data / "kvasir-seg"))
    publish("polyps", ("Method", "AUC by cell", "Balanced accuracy"), polyps)


if __name__ == "__main__":
    warnings.simplefilter("ignore", Notice)
    main()
