"""Score fine maps and maps of blocks against true masks, on real and on synthetic images.

Each folder under ``--data`` is a study of strokes with a ``truth.csv``, whose columns ``image``,
``truth`` and ``part`` give each image's mask, and whether it is ``painted`` or ``new``.
"""

import argparse
import csv
import tempfile
import warnings
from pathlib import Path

import numpy as np
import PIL.Image
from sklearn.metrics import roc_auc_score
from tables import publish

import napari_ocm_lbp as ocm
from napari_ocm_lbp.synthetic.ocm import make_specimen
from napari_ocm_lbp.synthetic.studies import write_ocm_study

DETAILS = ("blocks", "fine")
SIDE, PAINTED, NEW, STUDIES = 2000, 3, 8, 3
FIRST_NEW_SEED = 1000


def confusion(truth, found, classes):
    """Row and column 0 stand for no label."""
    pairs = truth.astype(np.intp) * (classes + 1) + found
    return np.bincount(pairs.ravel(), minlength=(classes + 1) ** 2).reshape(classes + 1, -1)


def mean_iou(counts):
    """Unlabelled truth is left out, and an unlabelled prediction is wrong."""
    counts = counts[1:]
    right = np.diag(counts, 1)
    return 100 * np.mean(right / (counts.sum(axis=1) + counts.sum(axis=0)[1:] - right))


def score_real(folder, detail, features=None):
    """On the painted images and on the new ones. No map sees its image's strokes."""
    model = ocm.train(ocm.Study.open(folder), features, detail=detail)
    counts = {"painted": 0, "new": 0}
    with (folder / "truth.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            truth = np.array(PIL.Image.open(folder / row["truth"]))
            found = np.asarray(model.predict(folder / row["image"]).pixel_labels)
            counts[row["part"]] += confusion(truth, found, len(model.classes))
    return [mean_iou(each) for each in counts.values()]


def score_synthetic(study, specimens, detail):
    """The IoU and the AUC of new specimens."""
    model, counts, scores = ocm.train(study, detail=detail), 0, []
    for specimen in specimens:
        tissue, step = model.predict(specimen.pixels), specimen.label_scale
        found = tissue.pixel_labels[step // 2 :: step, step // 2 :: step]
        counts += confusion(specimen.labels, found, len(model.classes))
        scores.append(tissue.evidence.log_odds)
    malignant = [specimen.diagnosis == "malignant" for specimen in specimens]
    return mean_iou(counts), roc_auc_score(malignant, scores)


def real_table(data):
    folders = sorted(path.parent for path in data.glob("*/truth.csv"))
    rows = []
    for detail in DETAILS:
        scores = [score_real(folder, detail) for folder in folders]
        pairs = (f"{painted:.1f} / {new:.1f}" for painted, new in [*scores, np.mean(scores, 0)])
        rows.append([f"`{detail}`", *pairs])
    publish("maps", ["Detail", *(folder.name for folder in folders), "Mean"], rows)


def synthetic_table(scratch):
    found = {detail: [] for detail in DETAILS}
    for seed in range(STUDIES):
        study = write_ocm_study(scratch / str(seed), PAINTED, SIDE, seed, strokes=True)
        first = FIRST_NEW_SEED + seed * NEW
        specimens = [make_specimen((SIDE, SIDE), first + k, k % 2 == 0) for k in range(NEW)]
        for detail in DETAILS:
            found[detail].append(score_synthetic(study, specimens, detail))
    rows = [
        [
            f"`{detail}`",
            ", ".join(f"{iou:.1f}" for iou, _ in scores),
            ", ".join(f"{auc:.2f}" for _, auc in scores),
        ]
        for detail, scores in found.items()
    ]
    publish("maps-synthetic", ["Detail", "IoU in each study", "Specimen AUC in each study"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the real sets; without it, they are left out")
    data = parser.parse_args().data
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        synthetic_table(Path(scratch))
    if data:
        real_table(data)


if __name__ == "__main__":
    main()
