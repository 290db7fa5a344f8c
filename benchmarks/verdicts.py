"""Whether verdicts hold at other sizes, through H.264 and unaided, and how many are withheld.

    python benchmarks/verdicts.py DATA [--runs recordings unaided patients inconclusive]

DATA holds the public sets as studies. All models are trained with the default settings.
"""

import argparse
import io
import tempfile
import warnings
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import av
import numpy as np
import PIL.Image
import shapely
from tables import publish
from unfamiliar import is_inconclusive

import napari_ocm_lbp as ocm
from napari_ocm_lbp.errors import Notice
from napari_ocm_lbp.files.annotation import EXCLUDE, Region
from napari_ocm_lbp.files.geojson import write_regions
from napari_ocm_lbp.files.outlines import outlines
from napari_ocm_lbp.mapping.verdict import specimen_evidence
from napari_ocm_lbp.training.groups import assign_folds, folds_of, whole_specimens
from napari_ocm_lbp.training.methods import collect_for, open_methods
from napari_ocm_lbp.training.tuning import fit_and_tune
from napari_ocm_lbp.workers import map_on_threads

SETS = ("ce-nbi", "kather2016", "kvasir-seg", "larynx-nbi", "octdl")
FOLDS = 5
TRAINING_FRAMES = 60
CLEARANCE = 15
"""Pixels around a polyp that do not count as polyp-free."""
PATCH_RADIUS = 70


def resized(factor, frames):
    sizes = ((round(frame.width * factor), round(frame.height * factor)) for frame in frames)
    pairs = zip(frames, sizes, strict=True)
    return [frame.resize(size, PIL.Image.Resampling.LANCZOS) for frame, size in pairs]


def through_h264(crf, frames):
    """As one clip. Its frames have little in common, which is harder on the codec than video."""
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as video:
        stream = video.add_stream("libx264", 25, {"crf": str(crf), "threads": "1"})
        stream.width, stream.height = frames[0].size
        for frame in [*map(av.VideoFrame.from_image, frames), None]:
            video.mux(stream.encode(frame))
    file.seek(0)
    with av.open(file, "r") as video:
        return [frame.to_image() for frame in video.decode(video=0)]


RECORDINGS = {
    "As they are": list,
    "50% of the size": partial(resized, 0.5),
    "75%": partial(resized, 0.75),
    "150%": partial(resized, 1.5),
    "H.264, CRF 23 (its default)": partial(through_h264, 23),
    "H.264, CRF 28": partial(through_h264, 28),
}


def share(found, of="benign"):
    return f"{sum(each == of for each in found)} of {len(found)}"


def fold_models(study):
    """For each fold, the model that ``train`` makes of the other specimens, and its own."""
    samples, (methods,) = collect_for(study, [open_methods(study.settings)])
    groups, _ = whole_specimens(samples)
    folds = folds_of(groups, assign_folds(groups, FOLDS, np.random.default_rng(0)))
    models = map_on_threads(lambda fold: fit_and_tune(samples, fold.training, methods).model, folds)
    return [(model, fold.held_out) for model, fold in zip(models, folds, strict=True)]


def judge_recordings(study, model, patient):
    """The evidence of each of a patient's frames, in each recording."""
    originals = [PIL.Image.open(study.path_of(each.row.image)) for each in patient.images]
    return {
        name: [model.predict(np.asarray(frame)).evidence for frame in record(originals)]
        for name, record in RECORDINGS.items()
    }


def recordings(data):
    """Each patient is judged by a model that was trained on the other folds' frames as they are."""
    study = ocm.Study.open(data / "ce-nbi")
    frames, patients = defaultdict(list), defaultdict(list)
    for model, held_out in fold_models(study):
        judged = map_on_threads(partial(judge_recordings, study, model.pruned()), held_out)
        for group, by_name in zip(held_out, judged, strict=True):
            diagnosis = group.diagnoses[group.name]
            for name, found in by_name.items():
                verdicts = [each.verdict(model.threshold_log_odds) for each in found]
                frames[name, diagnosis] += verdicts
                evidence = specimen_evidence(found)
                patients[name, diagnosis].append(evidence.verdict(model.threshold_log_odds))
    found, rows = np.array(frames["As they are", "malignant"]) == "malignant", []
    for name in RECORDINGS:
        cancers, benign = np.array(frames[name, "malignant"])[found], patients[name, "benign"]
        rows.append(
            [
                name,
                f"{share(cancers)} ({np.mean(cancers == 'benign'):.0%})",
                share(cancers, "inconclusive"),
                share(patients[name, "malignant"], "malignant"),
                share(benign),
                share(benign, "inconclusive"),
            ]
        )
    header = ["ce-nbi frames", "Found cancer frames that turn benign", "That turn inconclusive"]
    header += ["Cancer patients found", "Benign patients cleared", "Benign patients inconclusive"]
    publish("recordings", header, rows)


def polyp_of(study, row):
    """Its outline, and the frame's."""
    mask = np.asarray(PIL.Image.open(study.path_of(row.annotation)).convert("L")) > 127
    return outlines(mask, (1, 1), mask.shape)[1], shapely.box(0, 0, *mask.shape[::-1])


def rest_of_frame(polyp, frame):
    return frame - polyp.buffer(CLEARANCE)


def one_patch(polyp, frame):
    """A disc in the largest clear space, away from the black corners."""
    clear = rest_of_frame(polyp, frame) & frame.centroid.buffer(frame.bounds[3] / 2)
    center = shapely.get_point(shapely.maximum_inscribed_circle(clear), 0)
    return center.buffer(PATCH_RADIUS) & clear


def unaided(data):
    """Train on outlines of some frames; judge the others whole, and with their polyps left out."""
    study, rows = ocm.Study.open(data / "kvasir-seg"), []
    shapes = {row: polyp_of(study, row) for row in study.rows}
    seen, unseen = study.rows[:TRAINING_FRAMES], study.rows[TRAINING_FRAMES:]
    for name, mucosa in {"The rest of the frame": rest_of_frame, "One patch": one_patch}.items():
        with tempfile.TemporaryDirectory() as folder:
            outlined = []
            for number, row in enumerate(seen):
                path, (polyp, frame) = Path(folder, f"{number}.geojson"), shapes[row]
                regions = Region(polyp, "polyp"), Region(mucosa(polyp, frame), "mucosa")
                write_regions(path, regions, {each.name: each.color for each in study.classes})
                outlined.append(replace(row, annotation=str(path)))
            model = ocm.train(replace(study, rows=tuple(outlined)))
        found = defaultdict(list)
        for row in unseen:
            image, polyp = study.image(row), shapes[row][0]
            (compressed,) = through_h264(23, [PIL.Image.fromarray(_even(np.asarray(image)))])
            without = (Region(polyp.buffer(CLEARANCE), EXCLUDE),)
            found["outlined"].append(model.predict(image, annotation=(Region(polyp),)).verdict)
            found["unaided"].append(model.predict(image).verdict)
            found["compressed"].append(model.predict(np.asarray(compressed)).verdict)
            found["polyp-free"].append(model.predict(image, annotation=without).verdict)
        counts = (share(verdicts, "malignant") for verdicts in found.values())
        rows.append([name, *counts, share(found["polyp-free"], "inconclusive")])
    header = ["Mucosa outlined in training", "Found with the outline", "Found unaided"]
    header += ["Unaided, through H.264", "False alarms without the polyp", "Inconclusive there"]
    publish("unaided", header, rows)


def _even(pixels):
    return pixels[: pixels.shape[0] // 2 * 2, : pixels.shape[1] // 2 * 2]


def patients(data):
    found = ocm.evaluate(ocm.Study.open(data / "ce-nbi")).specimens
    point = found.point
    rates = point.sensitivity, point.specificity, point.inconclusive
    row = ["ce-nbi", f"{found.auc.value:.3f}", *(f"{rate.value:.1%}" for rate in rates)]
    publish("patients", ["Patients of", "AUC", "Sensitivity", "Specificity", "Inconclusive"], [row])


def inconclusive(data):
    """Each specimen of each set, by a model that has not seen it."""
    found = {}
    for name in SETS:
        found[name] = [
            is_inconclusive(model, group)
            for model, held_out in fold_models(ocm.Study.open(data / name))
            for group in held_out
        ]
    found["Together"] = [each for own in found.values() for each in own]
    rows = [[name, f"{share(own, True)} ({np.mean(own):.1%})"] for name, own in found.items()]
    publish("inconclusive", ["Set", "New specimens that are inconclusive"], rows)


def main():
    runs = {run.__name__: run for run in (recordings, unaided, patients, inconclusive)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", nargs="+", choices=runs, default=list(runs))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", Notice)
    for name in arguments.runs:
        runs[name](arguments.data)


if __name__ == "__main__":
    main()
