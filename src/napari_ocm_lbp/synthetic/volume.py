"""A synthetic OCM volume that fades with depth, with its true labels."""

from dataclasses import dataclass

import numpy as np

from napari_ocm_lbp import limits, progress
from napari_ocm_lbp.arrays import Array, Shape
from napari_ocm_lbp.files.annotation import Mask
from napari_ocm_lbp.synthetic.breast import CARCINOMA, STROMA, lay_out, make_tissues
from napari_ocm_lbp.synthetic.ocm import Specimen, label_scale, scan
from napari_ocm_lbp.synthetic.patterns import drift
from napari_ocm_lbp.synthetic.strokes import make_strokes

Z_STEP_UM = 20.0
_DEEPEST_SIGNAL = 0.3
"""The share of the light that still comes back from the last slice."""
_TUMOR_RADIUS, _TUMOR_HALF_DEPTH = 0.2, 0.36
"""As shares of the shorter side, and of the stack's depth."""


@dataclass(frozen=True, eq=False)
class Volume:
    """A synthetic stack. Its slices share their tissues, and each has its own speckle."""

    slices: tuple[Specimen, ...]
    z_step_um: float = Z_STEP_UM

    @property
    def pixels(self) -> Array:
        """(Z, Y, X) uint8, in inverted gray."""
        return np.stack([each.pixels for each in self.slices])

    @property
    def labels(self) -> Array:
        """(Z, rows, cols), as those of a ``Specimen``."""
        return np.stack([each.labels for each in self.slices])

    def strokes(self) -> dict[int, Mask]:
        """On the middle slice, which comes first as it shows the tumor, and on two others."""
        count, first = len(self.slices), self.slices[0]
        scale = (first.label_scale,) * 2
        return {
            k: Mask(make_strokes(self.slices[k], k), first.classes, scale, True)
            for k in (count // 2, count // 4, count * 3 // 4)
        }


def make_volume(
    count: int = 24, shape: Shape = (1000, 1000), seed: int = 0, malignant: bool = True
) -> Volume:
    """Make a specimen of ``count`` slices. Its tumor is a lumpy ball, wholly below the surface."""
    limits.check(count * shape[0] * shape[1], limits.DECODED_BYTES, "Synthetic volume: voxels")
    rng, scale = np.random.default_rng(seed), label_scale(shape)
    size = -(-shape[0] // scale), -(-shape[1] // scale)
    healthy, tissues = lay_out(rng, size, malignant=False), make_tissues(rng)
    distance = _distance_from_center(healthy == STROMA) / (_TUMOR_RADIUS * min(size))
    lumps = [0.07 * drift(rng, size, min(size) / 9) for _ in range(2)]
    slices = []
    for number in progress.track(range(count), "Making a synthetic volume"):
        depth, labels = (number + 0.5) / count, healthy.copy()
        if malignant:
            bumpy = distance + np.cos(3 * depth) * lumps[0] + np.sin(3 * depth) * lumps[1]
            in_ball = np.hypot(bumpy, (depth - 0.5) / _TUMOR_HALF_DEPTH) < 1
            labels[in_ball & (healthy == STROMA)] = CARCINOMA
        light = _DEEPEST_SIGNAL ** (number / max(1, count - 1))
        # The same seed gives every slice the same instrument, and a roll its own patch of tissue.
        moved = np.roll(tissues, 53 * number, axis=(1, 2)) * np.float32(light)
        pixels = scan(np.random.default_rng([seed, 1]), shape, labels, scale, moved, number)
        has_tumor = (labels == CARCINOMA).any()
        slices.append(Specimen(pixels, labels, scale, "malignant" if has_tumor else "benign"))
    return Volume(tuple(slices))


def _distance_from_center(region: Array) -> Array:
    """From the point that lies deepest inside a region."""
    from scipy.ndimage import distance_transform_edt

    center = np.unravel_index(distance_transform_edt(region).argmax(), region.shape)
    rows, columns = np.indices(region.shape)
    return np.asarray(np.hypot(rows - center[0], columns - center[1]))
