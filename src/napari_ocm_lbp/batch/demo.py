"""A small synthetic study, to try the product on."""

import os

from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.synthetic.studies import write_nbi_study, write_ocm_study, write_volume_study


def make_demo(folder: str | os.PathLike[str], kind: str = "ocm") -> Study:
    """Write a new study of the ``kind`` "ocm" (painted specimens), "nbi" or "volume"."""
    if kind == "nbi":
        return write_nbi_study(folder, patients=6, frames=4)
    if kind == "volume":
        return write_volume_study(folder)
    return write_ocm_study(folder, specimens=12, size=2000, strokes=True, histology=True)
