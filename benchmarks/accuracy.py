"""Score the papers' methods, a Gabor baseline and ours on the same folds of real studies."""

import argparse
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from tables import publish

import napari_ocm_lbp as ocm
from napari_ocm_lbp.errors import Notice
from napari_ocm_lbp.samples.store import with_settings
from napari_ocm_lbp.training.methods import open_methods
from napari_ocm_lbp.validation.evaluation import Design, Protocol

STUDIES = ("larynx-nbi", "ce-nbi", "kather2016", "octdl")
METHODS = {
    "Gabor filters: `gabor`, `svm`": ("gabor", "svm"),
    "Riaz: `ish`, `svm`": ("ish", "svm"),
    "Wan: `integrated`, `mlp`": ("integrated", "mlp"),
    "`integrated`, `lda`": ("integrated", "lda"),
    "`robust`, `lda`": ("robust", "lda"),
    "`robust`, `auto`": ("robust", "auto"),
    "`robust+tone`, `auto`": ("robust+tone", "auto"),
    "`coarse`, `auto`": ("coarse", "auto"),
    "**Default: `auto`, `auto`**": ("auto", "auto"),
}


def protocol_for(study, pairs, rounds):
    settings = [with_settings(study, features=f, classifier=c).settings for f, c in pairs]
    return Protocol.of(study, list(map(open_methods, settings)), Design(rounds=rounds))


def scores(study, rounds):
    protocol = protocol_for(study, METHODS.values(), rounds)
    return [protocol.run(methods).balanced_accuracy for methods in protocol.choices]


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
    seconds, confounders = [], []
    for study in studies:
        start = time.perf_counter()
        found = ocm.evaluate(study)
        seconds.append(f"{time.perf_counter() - start:.0f} s")
        confounders.append(", ".join(each.name for each in found.confounders) or "none")
    rows = [("`evaluate` with defaults", *seconds), ("Confounders that it names", *confounders)]
    publish("evaluate", ("", *STUDIES), rows)
    framed = studies[STUDIES.index("ce-nbi")]
    unmasked = replace(framed, settings=replace(framed.settings, mask_artifacts=False))
    table = np.transpose([scores(study, options.rounds) for study in (*studies, unmasked)])
    table = np.insert(table, len(STUDIES), table[:, : len(STUDIES)].mean(axis=1), axis=1)
    rows = [
        (name, *(f"{100 * score:.1f}" for score in row))
        for name, row in zip(METHODS, table, strict=True)
    ]
    publish("accuracy", ("Method", *STUDIES, "Mean", "ce-nbi, surround left in"), rows)
    polyps = polyp_rows(ocm.Study.open(options.data / "kvasir-seg"))
    publish("polyps", ("Method", "AUC by cell", "Balanced accuracy"), polyps)


if __name__ == "__main__":
    warnings.simplefilter("ignore", Notice)
    main()
