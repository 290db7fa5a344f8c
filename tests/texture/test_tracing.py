import errno

import numpy as np
from numba.core.caching import FunctionCache

from napari_ocm_lbp.features.describing import describe


def test_a_new_operator_counts_on_a_full_disk(monkeypatch):
    flat, refused = np.zeros((9, 9), np.uint8), []
    describe(flat, "lbp(8,1)")

    def refuse(*_):
        refused.append(True)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(FunctionCache, "save_overload", refuse)
    assert describe(flat, "lbp(3,1.234)").tolist() == [0, 0, 0, 1, 0]
    assert refused
