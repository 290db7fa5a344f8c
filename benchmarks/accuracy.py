"""Score the papers' methods, a Gabor baseline and ours on the same folds of real studies."""

import argparse
import time
import warnings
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
    "`robust`, `lda`": ("robust", "lda"),
    "**Default: `auto`, `auto`**": ("auto", "auto"),
}


def protocol_for(study, pairs, rounds):
    settings = [with_settings(study, features=f, classifier=c).settings for f, c in pairs]
    return Protocol.of(study, list(map(open_methods, settings)), Design(rounds=rounds))


def scores(study, rounds):
    protocol = protocol_for(study, METHODS.values(), rounds)
    return [protocol.run(methods).balanced_accuracy for methods in protocol.choices]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"holds {', '.join(STUDIES)}")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--times-only", action="store_true", help="leave out the methods' scores")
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
    if options.times_only:
        return
    table = np.transpose([scores(study, options.rounds) for study in studies])
    table = np.column_stack([table, table.mean(axis=1)])
    rows = [
        (name, *(f"{100 * score:.1f}" for score in row))
        for name, row in zip(METHODS, table, strict=True)
    ]
    publish("accuracy", ("Method", *STUDIES, "Mean"), rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", Notice)
    main()
