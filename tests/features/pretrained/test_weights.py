import json
import shutil
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from napari_ocm_lbp.cli.main import main
from napari_ocm_lbp.errors import Cancelled, InputError
from napari_ocm_lbp.features.pretrained import weights
from napari_ocm_lbp.progress import reporting_to
from tests.features.pretrained.networks import write_tiny_network

COMMIT = "c" * 40


class Hub(BaseHTTPRequestHandler):
    """Serves the files of ``server.folder`` as the hub would, or with ``server.fault``."""

    def do_HEAD(self):
        self.server.requests += 1
        if self.server.fault == "silent":
            return b""
        name = self.path.rpartition("/")[2]
        content = (self.server.folder / name).read_bytes()
        self.send_response(200)
        self.send_header("ETag", name.encode().hex())
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return b"" if self.server.fault == "cut" and name == weights.TENSORS else content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tiny_folder, tmp_path, monkeypatch):
    from huggingface_hub import constants

    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.folder, server.fault, server.requests = tiny_folder, None, 0
    address = f"http://127.0.0.1:{server.server_port}"
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    monkeypatch.setattr(weights, "_MEGABYTE", 1000)
    monkeypatch.setenv("OCM_LBP_CACHE", str(tmp_path / "cache"))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield server
    server.shutdown()
    server.server_close()


def test_the_default_is_the_revision_that_was_tested(dinov2):
    assert dinov2 == weights.DINOV2_SMALL
    size = (weights.locate(dinov2) / weights.TENSORS).stat().st_size
    assert round(size / 1e6) == weights.DINOV2_SMALL_MEGABYTES


def test_only_fetching_downloads_and_only_once(hub, tmp_path):
    assert weights.needs_download("lab/tiny", tmp_path)
    with pytest.raises(InputError, match=f"with: ocm-lbp network lab/tiny@{COMMIT}$"):
        weights.locate(weights.Weights("lab/tiny", COMMIT, "0" * 64, 24))
    assert hub.requests == 0
    found = weights.fetch("lab/tiny")
    assert (found.name, found.revision, found.width) == ("lab/tiny", COMMIT, 24)
    hub.requests = 0
    assert weights.fetch("lab/tiny") == weights.fetch(found.reference) == found
    assert hub.requests == 0


@pytest.mark.parametrize(
    ("fault", "message"),
    # Older releases of huggingface-hub take a server that hangs up for a download that is cut off.
    [("silent", "does not answer. Connect|cut off.*try again"), ("cut", "cut off.*try again")],
)
def test_a_failed_download_is_one_line_and_can_be_repeated(hub, fault, message):
    hub.fault = fault
    with pytest.raises(InputError, match=message) as caught:
        weights.fetch("lab/tiny")
    assert "\n" not in str(caught.value)
    hub.fault = None
    assert weights.fetch("lab/tiny").width == 24


def test_a_download_can_be_cancelled(hub, tmp_path):
    class Impatient:
        def advance(self, label, done, total):
            if total > 10:
                raise Cancelled

    with reporting_to(Impatient()), pytest.raises(Cancelled):
        weights.fetch("lab/tiny")
    assert weights.needs_download("lab/tiny", tmp_path)


def test_a_damaged_download_is_refused_and_can_be_replaced(hub):
    found = weights.fetch("lab/tiny")
    (weights.locate(found) / weights.TENSORS).write_bytes(b"half")
    with pytest.raises(InputError, match=r"--again$"):
        weights.locate(found)
    assert main(["network", found.reference, "--again"]) == 0
    assert weights.locate(found).name == COMMIT


def test_a_folder_is_found_by_its_hash_and_other_weights_are_refused(tmp_path):
    found = weights.fetch("mine", write_tiny_network(tmp_path / "mine", seed=1).parent)
    assert (found.name, found.revision) == ("mine", None)
    moved = (tmp_path / "mine").rename(tmp_path / "moved")
    with pytest.raises(InputError, match="ocm-lbp network FOLDER"):
        weights.locate(found)
    assert main(["network", str(moved)]) == 0
    assert weights.locate(found) == moved
    with pytest.raises(InputError, match="other weights"):
        weights.locate(replace(found, width=384))
    write_tiny_network(moved, seed=2)
    with pytest.raises(InputError, match="other weights"):
        weights.locate(found)


@pytest.mark.parametrize(
    "change",
    [{"auto_map": {"AutoModel": "own.Net"}}, {"transformers_weights": "x.bin"}, {"patch_size": ""}],
)
def test_only_a_plain_vision_transformer_is_taken(tiny_folder, tmp_path, change):
    config = shutil.copytree(tiny_folder, tmp_path / "copy") / weights.CONFIG
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(InputError, match="not a plain vision transformer"):
        weights.fetch(str(config.parent))


def test_a_pickle_is_not_opened(tiny_folder, tmp_path):
    folder = shutil.copytree(tiny_folder, tmp_path / "copy")
    (folder / weights.TENSORS).rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        weights.fetch(str(folder))


def test_a_missing_extra_is_one_line(monkeypatch):
    monkeypatch.setattr(weights, "LIBRARIES", {"a-library-that-is-absent": "1"})
    with pytest.raises(InputError, match=r'pip install "napari-ocm-lbp\[deep\]"'):
        weights.fetch()
