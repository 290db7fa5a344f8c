"""The synthetic images in File > Open Sample."""

from typing import Any

import numpy as np

from napari_ocm_lbp.files.annotation import Mask, Region
from napari_ocm_lbp.plugin.layer_set import SAMPLE


def ocm_sample() -> list[tuple[Any, ...]]:
    """A specimen whose strokes the workbench takes up, so that it gives a map at once."""
    from napari_ocm_lbp.synthetic.ocm import make_specimen
    from napari_ocm_lbp.synthetic.strokes import make_strokes

    specimen = make_specimen((2000, 2000))
    strokes = Mask(make_strokes(specimen), specimen.classes, (specimen.label_scale,) * 2, True)
    options = {
        "name": "Synthetic OCM specimen",
        "scale": (specimen.pixel_size_um,) * 2,
        "units": ("um", "um"),
        "metadata": {SAMPLE: ("ocm", {0: strokes})},
    }
    return [(specimen.pixels, options, "image")]


def volume_sample() -> list[tuple[Any, ...]]:
    """A stack that fades with depth, with strokes on three slices."""
    from napari_ocm_lbp.synthetic.volume import make_volume

    volume = make_volume()
    options = {
        "name": "Synthetic OCM volume",
        "scale": (volume.z_step_um, *(volume.slices[0].pixel_size_um,) * 2),
        "units": ("um",) * 3,
        "metadata": {SAMPLE: ("ocm", volume.strokes())},
    }
    return [(volume.pixels, options, "image")]


def nbi_sample() -> list[tuple[Any, ...]]:
    """Frames of the four groups, whose graded regions the workbench takes up."""
    from napari_ocm_lbp.study.classes import NBI_CLASSES
    from napari_ocm_lbp.synthetic.nbi import make_frame

    groups = [group.name for group in NBI_CLASSES] * 3
    frames = [make_frame((360, 480), seed, group) for seed, group in enumerate(groups)]
    regions = {plane: (Region(each.outline, each.group),) for plane, each in enumerate(frames)}
    options = {"name": "Synthetic NBI frames", "rgb": True, "metadata": {SAMPLE: ("nbi", regions)}}
    return [(np.stack([frame.pixels for frame in frames]), options, "image")]
