"""Small images with fine noise on the left and smooth noise on the right."""

import numpy as np
import pytest
import tifffile
from scipy.ndimage import gaussian_filter

from napari_ocm_lbp import train
from napari_ocm_lbp.errors import Notice
from napari_ocm_lbp.files.annotation import Mask
from napari_ocm_lbp.study.classes import OCM_CLASSES
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.settings import Settings
from napari_ocm_lbp.study.study import Study

SIDE = 400
CLASSES = tuple(each.name for each in OCM_CLASSES)
FINE, SMOOTH = CLASSES.index("carcinoma") + 1, CLASSES.index("stroma") + 1


def pixels(seed=0, side=SIDE):
    noise = np.random.default_rng(seed).normal(size=(side, side))
    smooth = gaussian_filter(noise, 2)
    noise[:, side // 2 :] = smooth[:, side // 2 :] / smooth.std()
    return np.clip(128 + 30 * noise, 0, 255).astype(np.uint8)


def strokes(values=(FINE, SMOOTH)):
    labels = np.zeros((SIDE, SIDE), np.uint8)
    for value, left in zip(values, (50, 290), strict=False):
        labels[40:360, left : left + 50] = value
    return Mask(labels, CLASSES, strokes=True)


def write_image(path, seed=0, pixel_size_um=2.0):
    path.parent.mkdir(parents=True, exist_ok=True)
    resolution = (10_000 / pixel_size_um,) * 2
    tifffile.imwrite(path, pixels(seed), resolution=resolution, resolutionunit="CENTIMETER")
    return path


def write_painted_study(folder):
    rows = []
    for seed in range(3):
        write_image(folder / "images" / f"P{seed}_scan.tif", seed)
        rows.append(Row(f"images/P{seed}_scan.tif", f"P{seed}"))
    study = Study(folder, tuple(rows), OCM_CLASSES, Settings(features="mlbp", classifier="lda"))
    return study.save().store_annotations(dict.fromkeys(range(3), strokes())).folder


def trained(folder):
    with pytest.warns(Notice, match="never predicted"):
        return train(Study.open(folder))


def is_right(tissue):
    """Whether the left is mapped as the fine class and the right as the smooth one."""
    third = tissue.labels.shape[1] // 3
    return (tissue.labels[:, :third] == FINE).all() and (tissue.labels[:, -third:] == SMOOTH).all()


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".lock")
    return {file: file.read_bytes() for file in files}
