"""The synthetic images in File > Open Sample."""

from typing import Any

from napari_ocm_lbp.files.annotation import Mask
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
        "metadata": {SAMPLE: ("ocm", strokes)},
    }
    return [(specimen.pixels, options, "image")]


def nbi_sample() -> list[tuple[Any, ...]]:
    from napari_ocm_lbp.synthetic.nbi import make_frame

    options = {"name": "Synthetic NBI frame", "rgb": True, "metadata": {SAMPLE: ("nbi", None)}}
    return [(make_frame().pixels, options, "image")]
