"""A small synthetic study, to try the product on."""

import os

from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.synthetic.studies import write_nbi_study, write_ocm_study


def make_demo(folder: str | os.PathLike[str], nbi: bool = False) -> Study:
    """Write a new study: OCM specimens with strokes and diagnoses, or outlined NBI frames."""
    if nbi:
        return write_nbi_study(folder, patients=6, frames=4)
    return write_ocm_study(folder, specimens=12, size=2000, strokes=True, histology=True)
