"""Run each kernel of a fine map on a few made-up values, which compiles or loads it.

Run as a program with the name of a part, it leaves that machine code on disk for other processes.
"""

import gc
import sys

import numpy as np

from napari_ocm_lbp.workers import computing_on

_SIDE = 96


def rehearse_counting() -> None:
    """The default features of an 8-bit gray image."""
    from napari_ocm_lbp.features.feature_text import DEFAULT_FEATURES, parse_features
    from napari_ocm_lbp.features.fine_counting import count_fine
    from napari_ocm_lbp.features.grid import Grid
    from napari_ocm_lbp.features.tiles import Source

    pixels = np.random.default_rng(0).integers(256, size=(_SIDE, _SIDE), dtype=np.uint8)
    features = parse_features(f"{DEFAULT_FEATURES}+tone")
    with computing_on(threads=1):
        count_fine(Source(pixels), features, 8, 8, Grid.whole(pixels.shape))


def rehearse_mapping() -> None:
    """All that comes after counting, in the order in which a map needs it."""
    from napari_ocm_lbp.features.coverage import coverage
    from napari_ocm_lbp.features.fields import Field
    from napari_ocm_lbp.features.grid import Grid
    from napari_ocm_lbp.files.annotation import Mask
    from napari_ocm_lbp.learning.batch import Batch
    from napari_ocm_lbp.learning.extra_trees import grow_trees
    from napari_ocm_lbp.learning.pool import Pool
    from napari_ocm_lbp.mapping.foci import focus_score
    from napari_ocm_lbp.mapping.smooth_labels import SmoothLabels
    from napari_ocm_lbp.mapping.smoothing import smooth

    shape = _SIDE, _SIDE
    labels, values = np.eye(_SIDE, dtype=np.uint8), np.eye(_SIDE, dtype=np.float32)
    coverage(Mask(labels, ("any",), (1, 1)), [1], Grid.whole(shape))
    for each in (labels, values):
        field = Field(each[..., None].copy(), (1, 1), np.ones(shape, bool))
        field.sample(np.ones((1, 2)), 1)
        field.blurred(1)
    _ = Pool.of([Batch(values, labels[0], "any")], 2).within
    grow_trees(values, labels[0], np.ones(_SIDE), count=1, seed=0).scores(values)
    smooth(values[None], (values[1:], values[:, 1:]), 1)
    focus_score(values, values, 1)
    SmoothLabels(labels, values, (1, 1), shape).at(np.ones(1), np.ones(1))


PARTS = {"counting": rehearse_counting, "mapping": rehearse_mapping}

if __name__ == "__main__":
    # Collecting garbage, now and at the exit, would add a fifth to the user's wait.
    gc.disable()
    PARTS[sys.argv[1]]()
    gc.freeze()
