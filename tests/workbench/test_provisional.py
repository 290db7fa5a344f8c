"""A large study shows a first map early, which is never taken for the study's own."""

import numpy as np
import pytest

from napari_ocm_lbp import InputError
from napari_ocm_lbp.workbench import provisional
from napari_ocm_lbp.workbench.guidance import next_step
from napari_ocm_lbp.workbench.session import Session
from tests.workbench.specimens import is_right


@pytest.fixture
def _all_is_large(monkeypatch):
    monkeypatch.setattr(provisional, "_QUICK", 0)
    monkeypatch.setattr(provisional, "_FOR_VARIETY", 1)


@pytest.mark.usefixtures("_all_is_large")
def test_a_provisional_map_comes_first_and_leaves_no_trace(session, folder, monkeypatch):
    seen = []

    def look():
        if session.learner.is_provisional and session.jobs.is_busy():
            seen.append((is_right(session.tissue), session.model, next_step(session)))

    session.changed.connect(look)
    session.open_study(folder)
    session.wait(60)
    is_mapped, model, step = seen[-1]
    assert (is_mapped, model, "first map rests on a few" in step) == (True, None, True)
    monkeypatch.undo()
    plain = Session()
    plain.open_study(folder)
    plain.wait(60)
    assert not session.learner.is_stale
    np.testing.assert_array_equal(session.tissue.probabilities, plain.tissue.probabilities)


@pytest.mark.usefixtures("_all_is_large")
def test_a_cancelled_study_keeps_a_map_that_cannot_be_exported(session, folder, tmp_path):
    def cancel_once():
        if session.learner.is_provisional and session.jobs.is_busy():
            session.jobs.cancel()

    session.changed.connect(cancel_once)
    session.open_study(folder)
    session.wait(60)
    assert session.learner.awaits_update
    with pytest.raises(InputError, match="out of date"):
        session.results.export(tmp_path / "map")
