import shutil
import sys
import threading
import time

import pytest

from napari_ocm_lbp.errors import Cancelled, InputError
from napari_ocm_lbp.features.families.network import network_in
from napari_ocm_lbp.features.pretrained import tokens, weights
from napari_ocm_lbp.progress import reporting_to
from napari_ocm_lbp.study.settings import Settings
from napari_ocm_lbp.workbench import network
from tests.workbench.specimens import is_right


def has_network(session):
    return network_in(session.learner.mapped.model.extraction.features) is not None


def deliver_until(session, condition):
    end = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < end
        session.jobs.deliver()
        time.sleep(0.001)


@pytest.fixture
def gate(opened, tiny_folder, tmp_path, monkeypatch):
    """The study names a tiny network, which runs only while this is set."""
    from napari_ocm_lbp.features.pretrained.inference import Transformer

    gate, run = threading.Event(), Transformer.tokens
    monkeypatch.setattr(Transformer, "tokens", lambda *given: gate.wait(60) and run(*given))
    monkeypatch.setattr(tokens, "_QUICK_TILES", 0)
    monkeypatch.setenv("OCM_LBP_CACHE", str(tmp_path / "cache"))
    shutil.copytree(tiny_folder, opened.study.folder / "tiny")
    opened.document.configure(network="tiny")
    yield gate
    gate.set()


def test_the_patterns_map_and_stay_live_until_the_network_is_done(opened, gate):
    opened.use_network()
    deliver_until(opened, lambda: opened.jobs.is_running("network"))
    assert not has_network(opened)
    opened.document.configure(seed=1)
    assert opened.learner.is_stale
    deliver_until(opened, lambda: not opened.learner.is_stale)
    assert not has_network(opened)
    gate.set()
    opened.wait(60)
    assert has_network(opened)
    assert is_right(opened.tissue)
    gate.clear()
    opened.document.configure(seed=2)
    opened.wait(20)
    assert has_network(opened)
    opened.use_network(False)
    opened.wait(60)
    assert (opened.study.settings.features, has_network(opened)) == ("mlbp", False)


def test_a_study_that_names_the_network_downloads_nothing_by_itself(opened, monkeypatch):
    monkeypatch.setattr(weights, "_download", lambda *_: pytest.fail("It downloaded."))
    opened.document.configure(features="mlbp+network", network="lab/not-on-this-computer")
    opened.wait(60)
    assert not has_network(opened)
    assert "lab/not-on-this-computer will be downloaded" in network.what_is_missing(opened.study)
    for command in (opened.results.train, opened.results.validate):
        with pytest.raises(InputError, match="not on this computer"):
            command()


def test_what_is_missing_is_named_with_its_size(opened, monkeypatch):
    monkeypatch.setattr(weights, "LIBRARIES", {"a-library-that-is-absent": "1"})
    missing = network.what_is_missing(opened.study)
    assert "installed with pip: about" in missing
    assert "dinov2-small will be downloaded from huggingface.co: 88 MB" in missing


@pytest.mark.parametrize(("off", "on"), [(None, "deep"), ("ish", "ish+network")])
def test_the_network_is_added_to_the_features_and_taken_out(off, on):
    assert network.features_with_network(Settings(features=off)) == on
    assert network.features_without_network(Settings(features=on)) == off


@pytest.fixture
def offline_pip(monkeypatch):
    """The network lacks a library, and pip has nowhere to look for it."""
    monkeypatch.setattr(weights, "LIBRARIES", {"a-library-that-is-absent": "1"})
    monkeypatch.setenv("PIP_NO_INDEX", "1")


def test_pip_understands_the_command(offline_pip, dense, monkeypatch):
    pytest.importorskip("pip", minversion="24.1")
    monkeypatch.setattr(weights, "check_installable", lambda: None)
    with pytest.raises(InputError, match="No matching distribution found for a-library"):
        network.set_up(dense)


def test_an_intel_mac_is_told_why_it_cannot_have_the_network(offline_pip, dense, monkeypatch):
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    with pytest.raises(InputError, match="Intel Macs"):
        network.set_up(dense)
    with pytest.raises(InputError, match="Intel Macs"):
        weights.require_libraries()


def test_pip_reports_its_progress_can_be_cancelled_and_fails_in_one_line():
    class Listener:
        def advance(self, label, done, total):
            if (done, total) == (1, 5):
                raise Cancelled

    slow = "import time; print('Progress 1000000 of 5000000', flush=True); time.sleep(600)"
    with reporting_to(Listener()), pytest.raises(Cancelled):
        network._run_pip([sys.executable, "-c", slow])
    with pytest.raises(InputError, match=r"\(No route\)\. Check the connection"):
        network._run_pip([sys.executable, "-c", "raise SystemExit('No route')"])
