"""Load, and on a first start compile, the code of a map before the user asks for one."""

from tempfile import TemporaryDirectory

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.mapping.tissue_map import TissueMap
from napari_ocm_lbp.synthetic.studies import write_ocm_study
from napari_ocm_lbp.workbench.live import LiveLoop
from napari_ocm_lbp.workbench.view import load_view
from napari_ocm_lbp.workers import computing_on

_SIDE = 400
"""Enough for a fine map, and too little for its counts to enter the cache."""


def rehearse() -> TissueMap | None:
    """Map a small synthetic specimen from its strokes. None if there is no room to write it."""
    try:
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder, computing_on(threads=1):
            study = write_ocm_study(folder, specimens=1, size=_SIDE, strokes=True)
            view = load_view(study, study.rows[0], 0)
            turn = LiveLoop().take_turn(study, view, None, sample=True, refit=True, resample=False)
            tissue = turn.mapped.tissue if turn.mapped else None
            if tissue:
                _ = tissue.pixel_labels[:, :]
            return tissue
    except (InputError, OSError):
        return None
