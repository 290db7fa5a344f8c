"""Small studies: of made-up features, and of pictures with two textures."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image
import shapely
from scipy.ndimage import gaussian_filter

from napari_ocm_lbp.features.grid import Windows
from napari_ocm_lbp.features.prepared import Cells
from napari_ocm_lbp.features.profile import Profile
from napari_ocm_lbp.files.annotation import Region
from napari_ocm_lbp.samples.described import DescribedPlane
from napari_ocm_lbp.samples.image_samples import ImageSamples
from napari_ocm_lbp.samples.store import StudySamples
from napari_ocm_lbp.study.classes import TissueClass
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.settings import Settings
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.validation.results import Evaluation
from napari_ocm_lbp.validation.trials import run_trial

CLASSES = (TissueClass("normal", "#00b000"), TissueClass("tumor", "#0000ff", "tumor"))
DIAGNOSES = ("benign", "malignant")
SETTINGS = Settings(features="lbp(8,1)+lbp(8,2)", classifier="lda")
COLUMNS = 20


def described(vectors, outlined=True):
    """A frame with a region for each vector, and one cell that cannot be described."""
    cells = Cells(Windows((64, 64), 64, 64), np.full((1, COLUMNS), np.nan), np.zeros((1, 1)))
    regions = (Region(shapely.box(0, 0, 64, 64)),) * len(vectors)
    whole = DescribedPlane(cells, (64, 64), frame_features=vectors.mean(axis=0))
    return replace(whole, regions=regions, region_features=tuple(vectors)) if outlined else whole


def made_up(labels, signal=0.0, look=1.0, each=8, seed=0, outlined=True):
    """A specimen for each label, with a look of its own. ``signal`` parts the classes."""
    rng, images = np.random.default_rng(seed), []
    for number, label in enumerate(labels):
        center = look * rng.normal(size=COLUMNS) + signal * label * (np.arange(COLUMNS) < 10)
        roots = 0.3 + 0.01 * (center + 0.3 * rng.normal(size=(each, COLUMNS)))
        vectors = (roots**2).astype(np.float32)
        row = Row(f"{number}.png", f"s{number:02}", diagnosis=DIAGNOSES[label])
        ones, boxes = np.ones(each), np.zeros((each, 4), int)
        parts = vectors, np.arange(each), np.full(each, label), ones, ones > 0, boxes
        images.append(ImageSamples(row, row.specimen, *parts, plane=described(vectors, outlined)))
    settings = Settings("nbi", SETTINGS.features)
    study = Study(Path("made-up"), tuple(image.row for image in images), CLASSES, settings)
    return StudySamples(study, settings.extraction([(64, 64)]), Profile(), tuple(images))


def validated(samples, split, *methods):
    windows = samples.extraction.block, samples.extraction.stride
    trial = run_trial(samples, split, methods, windows)
    return Evaluation(samples.study, samples.study.classes, trial, windows, methods=methods)


def texture(label, seed, side=64):
    rng = np.random.default_rng(seed)
    smooth = gaussian_filter(rng.normal(size=(side, side)), 1.2 + 1.3 * label)
    return (128 + 35 * smooth / smooth.std()).clip(0, 255).astype(np.uint8)


def write_tiles(folder, specimens=12, each=2, classes=CLASSES, seed=0, settings=SETTINGS, side=64):
    """Specimens take the classes in turn; the second class is the malignant one."""
    folder.mkdir(exist_ok=True)
    rows = []
    for specimen, number in np.ndindex(specimens, each):
        label, name = specimen % len(classes), f"{specimen}-{number}.png"
        PIL.Image.fromarray(texture(label, [seed, specimen, number], side)).save(folder / name)
        diagnosis = DIAGNOSES[label == 1]
        rows.append(Row(name, f"s{specimen:02}", classes[label].name, diagnosis=diagnosis))
    return Study(folder, tuple(rows), classes, settings).save()
