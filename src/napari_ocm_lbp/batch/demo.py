"""A small synthetic study, to try the product on."""

import os
from pathlib import Path

from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.synthetic.studies import (
    write_nbi_study,
    write_ocm_specimens,
    write_ocm_study,
    write_volume_study,
)

_SPECIMENS, _SIDE = 12, 2000


def make_demo(
    folder: str | os.PathLike[str], kind: str = "ocm", *, begin_only: bool = False
) -> Study:
    """Write a new study of the ``kind`` "ocm" (painted specimens), "nbi" or "volume".

    With ``begin_only``, the OCM study has just its first specimen; see ``rest_of_demo``.
    """
    if kind == "nbi":
        return write_nbi_study(folder, patients=6, frames=4)
    if kind == "volume":
        return write_volume_study(folder)
    specimens = 1 if begin_only else _SPECIMENS
    return write_ocm_study(folder, specimens, _SIDE, strokes=True, histology=True)


def rest_of_demo(folder: Path) -> tuple[Row, ...]:
    """Write the OCM specimens after the first. Every other one is malignant."""
    tumors = {index: index % 2 == 0 for index in range(1, _SPECIMENS)}
    return write_ocm_specimens(folder, tumors, _SIDE, strokes=True, histology=True)
