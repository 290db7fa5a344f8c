"""Small synthetic frames of two textures that differ only in their scale."""

import numpy as np
import PIL.Image
from scipy import ndimage

from napari_ocm_lbp.study.classes import TissueClass
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.settings import Settings
from napari_ocm_lbp.study.study import Study

SHAPE = (208, 320)
CLASSES = TissueClass("normal", "#00ff00", "benign"), TissueClass("cancer", "#ff0000", "tumor")
_SIGMAS = {"normal": 2.0, "cancer": 4.0}


def mucosa(name, seed, zoom=1, contrast=25):
    """Cancer at half its size looks like normal tissue."""
    rng, shape = np.random.default_rng([seed, len(name), ord(name[0])]), np.multiply(SHAPE, zoom)
    texture = ndimage.gaussian_filter(rng.normal(size=shape), _SIGMAS[name] * zoom)
    gray = 120 + contrast * texture / texture.std() + rng.normal(0, 1.5, shape)
    return (gray[..., None] * (1.2, 0.9, 0.8)).clip(30, 255).astype(np.uint8)


def with_lesion(seed, box):
    pixels, (left, top, right, bottom) = mucosa("normal", seed), map(int, box.bounds)
    pixels[top:bottom, left:right] = mucosa("cancer", seed)[top:bottom, left:right]
    return pixels


def resized(pixels, factor):
    size = round(pixels.shape[1] * factor), round(pixels.shape[0] * factor)
    return np.asarray(PIL.Image.fromarray(pixels).resize(size, PIL.Image.Resampling.LANCZOS))


def study_of(folder, frames):
    """From pairs of a label and pixels, each of another patient."""
    rows = []
    for number, (label, pixels) in enumerate(frames):
        PIL.Image.fromarray(pixels).save(folder / f"{number}.png", compress_level=1)
        rows.append(Row(f"{number}.png", f"patient {number}", label=label))
    return Study(folder, tuple(rows), CLASSES, Settings(kind="nbi"))
