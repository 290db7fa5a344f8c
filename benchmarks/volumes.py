"""Measure synthetic shapes of known size, score the synthetic volume, and time large stacks."""

import argparse
import os
import tempfile
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import tifffile
from commands import measure
from tables import publish

import napari_ocm_lbp as ocm
from napari_ocm_lbp.files.annotation import Mask
from napari_ocm_lbp.files.ome_tiff import write_stack
from napari_ocm_lbp.study.classes import OCM_CLASSES
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.synthetic.breast import BACKGROUND, CARCINOMA, CLASSES, STROMA, make_tissues
from napari_ocm_lbp.synthetic.ocm import Specimen, scan
from napari_ocm_lbp.synthetic.strokes import make_strokes
from napari_ocm_lbp.synthetic.studies import write_volume_study
from napari_ocm_lbp.synthetic.volume import Z_STEP_UM, make_volume

SEEDS = range(10, 15)
"""None of them was looked at while the sample or the maps were tuned."""
SHAPE, SCALE = (2000, 2000), 4
SPECIMEN_UM, TUMOR_UM, MARGIN_UM = 800, 400, 200
"""The radii of two balls, and the gap between their surfaces."""


def ball_in_a_ball(depth_um: float, spacing_um: tuple[float, float], seed: int) -> Specimen:
    """A slice through a round tumor in round stroma, ``depth_um`` from their middles."""
    sides = zip(SHAPE, spacing_um, strict=True)
    y, x = np.meshgrid(*((np.arange(SCALE / 2, n, SCALE) - n / 2) * um for n, um in sides))
    labels, shift = np.full(y.shape, BACKGROUND, np.uint8), SPECIMEN_UM - TUMOR_UM - MARGIN_UM
    labels[y**2 + x**2 + depth_um**2 < SPECIMEN_UM**2] = STROMA
    labels[(y - 0.6 * shift) ** 2 + (x - 0.8 * shift) ** 2 + depth_um**2 < TUMOR_UM**2] = CARCINOMA
    tissues = np.roll(make_tissues(np.random.default_rng(0)), 53 * seed, axis=(1, 2))
    pixels = scan(np.random.default_rng(1), SHAPE, labels.T, SCALE, tissues, seed)
    return Specimen(pixels, labels.T, SCALE, "malignant")


def measure_shapes(folder: Path) -> None:
    rows = []
    for spacing, z_step in (((1.0, 1.0), 25.0), ((1.5, 1.0), 60.0)):
        study_folder = folder / f"shapes-{z_step}"
        study_folder.mkdir()
        depths = np.arange(-720, 721, z_step)
        slices = [ball_in_a_ball(depth, spacing, k) for k, depth in enumerate(depths)]
        stack = study_folder / "stack.tif"
        write_stack(stack, (each.pixels for each in slices), len(slices), (1, 1), spacing, z_step)
        painted = [int(np.abs(depths - at).argmin()) for at in (-200, 100, 250)]
        strokes = [Mask(make_strokes(slices[k], k), CLASSES, (SCALE,) * 2, True) for k in painted]
        planes = tuple(Row(stack.name, "balls", plane=k) for k in painted)
        study = ocm.Study(study_folder, planes, OCM_CLASSES).save(dict(enumerate(strokes)))
        volume = ocm.train(study).predict_volume(stack)
        middle = int(np.abs(depths).argmin())
        area = np.pi * (TUMOR_UM**2 - depths[middle] ** 2) / 1e6
        cell_um = np.multiply(volume.cell_size, spacing).min()
        rows.append(
            [
                f"{spacing[0]:g} x {spacing[1]:g} x {z_step:g} um",
                f"{volume.slice(middle).focus_table[0].area / area - 1:+.1%}",
                f"{volume.focus_table[0].volume / (4 / 3 * np.pi * TUMOR_UM**3 / 1e9) - 1:+.1%}",
                *(
                    f"{(1000 * found.closest_margin - MARGIN_UM) / cell_um:+.1f} cells"
                    for found in (volume.slice(middle), volume)
                ),
            ]
        )
    header = ["Voxel", "Area", "Volume", "Margin in a slice", "Margin in the volume"]
    publish("shapes", header, rows)


def score_volumes(folder: Path) -> None:
    found: dict[bool, list[list[float]]] = {True: [], False: []}
    for seed in SEEDS:
        study = write_volume_study(folder / f"volume-{seed}", seed=seed)
        truth = tifffile.imread(study.folder / "truth/synthetic-volume.tif")
        for is_on, scores in found.items():
            preparation = replace(study.settings.preparation, attenuation=is_on)
            settings = replace(study.settings, preparation=preparation)
            model = ocm.train(replace(study, settings=settings))
            volume = model.predict_volume(study.folder / study.rows[0].image)
            labels = np.stack([volume.slice(k).pixel_labels[2::4, 2::4] for k in volume.planes])
            pairs = [(labels == k, truth == k) for k in range(1, len(CLASSES) + 1)]
            iou = np.mean([(ours & true).sum() / (ours | true).sum() for ours, true in pairs])
            verdicts = np.array([verdict for verdict, _ in volume.slice_verdicts.values()])
            has_tumor = (truth == CARCINOMA).any(axis=(1, 2))
            wrong = verdicts[has_tumor] == "benign", verdicts[~has_tumor] == "malignant"
            counts = [n for each in wrong for n in (each.sum(), each.size)]
            scores.append([100 * iou, *counts, (verdicts == "inconclusive").sum()])
    rows = []
    for is_on, scores in found.items():
        ious, (missed, tumors, alarms, clean, doubts) = (
            np.array(scores)[:, 0],
            np.sum(scores, 0)[1:],
        )
        iou_text = f"{ious.mean():.1f} ({ious.min():.1f} to {ious.max():.1f})"
        counted = f"{missed:.0f} of {tumors:.0f}", f"{alarms:.0f} of {clean:.0f}", f"{doubts:.0f}"
        rows.append(["On" if is_on else "Off", iou_text, *counted])
    header = ["Compensation", "IoU", "Tumor called benign", "Clean called malignant"]
    publish("volume", [*header, "Inconclusive"], rows)


def time_stacks(folder: Path) -> None:
    model = folder / "volume.ocmlbp"
    ocm.train(write_volume_study(folder / "large", size=SHAPE, slices=8)).save(model)
    slices, rows = make_volume(20, SHAPE, seed=1).pixels, []
    for count in (20, 200):
        stack = folder / f"{count}.tif"
        write_stack(stack, islice(cycle(slices), count), count, (1, 1), (1.0, 1.0), Z_STEP_UM)
        cost = measure("predict", model, stack, "--out", folder / "maps", cache=folder / f"{count}")
        rows.append(
            [
                count,
                f"{cost.seconds:.1f} s",
                f"{cost.cpu_seconds:.1f} s",
                f"{cost.megabytes:.0f} MB",
            ]
        )
    publish("stacks", ["Slices", "Time", "CPU", "Memory"], rows)


def main() -> None:
    parts = {"shapes": measure_shapes, "volume": score_volumes, "stacks": time_stacks}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as name:
        os.environ["OCM_LBP_CACHE"] = str(Path(name) / "cache")
        for part in [parts[only]] if only else parts.values():
            part(Path(name))


if __name__ == "__main__":
    main()
