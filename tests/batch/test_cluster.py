"""Real ``dask scheduler`` and ``dask worker`` processes, on loopback."""

import json
import os
import pickle
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import dask.array
import numpy as np
import pytest

import napari_ocm_lbp as ocm
from napari_ocm_lbp.cli.main import main
from napari_ocm_lbp.features import tiles
from napari_ocm_lbp.files.annotation import EXCLUDED, Mask
from napari_ocm_lbp.progress import reporting_to
from napari_ocm_lbp.workers import ClusterError
from tests.batch.reading import contents

distributed = pytest.importorskip("distributed")

# The tests share one cluster, and the last ones kill it piece by piece.
pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder, processes = tmp_path_factory.mktemp("cluster"), []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1"]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command += ["--scheduler-file", "scheduler.json"]
        processes.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", ".")
        file, deadline = folder / "scheduler.json", time.monotonic() + 60
        while not (file.exists() and file.read_text().endswith("}")):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        with distributed.Client(address, set_as_default=False, timeout=2) as client:
            client.wait_for_workers(2, timeout=60)
            yield SimpleNamespace(client=client, address=address, processes=processes)
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(autouse=True)
def _no_cache(monkeypatch):
    monkeypatch.setattr("napari_ocm_lbp.features.prepared._WORTH_CACHING", 10**12)


class Recording:
    """A client that notes the size of what it sends. It waits for ``together`` tiles at a time."""

    def __init__(self, client, together=1):
        self.client, self.nthreads = client, client.nthreads
        self.sizes, self.barrier = [], threading.Barrier(together, timeout=20)

    def submit(self, function, tile, **options):
        self.sizes.append(len(pickle.dumps(tile)))
        self.barrier.wait()
        return self.client.submit(function, tile, **options)


class Killing:
    """A listener that kills a process once the first tile is back."""

    def __init__(self, process):
        self.process = process

    def advance(self, label, done, total):
        if label == "Counting patterns" and done == 1:
            self.process.kill()
            self.process.wait()


def tiles_counted(cluster):
    counted = cluster.client.run(lambda dask_worker: dask_worker.state.executed_count)
    return sum(counted.values())


@pytest.mark.parametrize(
    ("command", "output", "compared"),
    [
        ("features {study} --features robust+clbp(8,1)", "table.csv", "table.csv"),
        ("train {study} --features mlbp+tone --detail fine", "model.ocmlbp", "model.ocmlbp"),
        ("evaluate {study} --features mlbp --classifier lda", ".", "predictions.csv"),
        ("predict {model} {study}", ".", "summary.csv"),
    ],
)
def test_commands_give_the_local_result(
    cluster, study, model_file, tmp_path, command, output, compared
):
    words = [word.format(study=study.folder, model=model_file) for word in command.split()]
    assert main([*words, "--out", str(tmp_path / "here" / output)]) == 0
    before, scheduler = tiles_counted(cluster), ["--scheduler", cluster.address]
    assert main([*words, "--out", str(tmp_path / "away" / output), *scheduler]) == 0
    assert tiles_counted(cluster) > before
    assert contents(tmp_path / "here")[compared] == contents(tmp_path / "away")[compared]


@pytest.mark.parametrize("kind", ["file", "numpy", "dask"])
def test_a_tile_travels_with_no_more_than_its_share(cluster, save, model, pixels, kind):
    large = np.tile(pixels[0], (3, 2))
    image = {
        "file": ocm.read_image(save("large.tif", large, tile=(256, 256), compression="zstd")),
        "numpy": large,
        "dask": dask.array.from_array(large, 500),
    }[kind]
    excluded = Mask((np.indices(large.shape)[1] < 99) * np.uint8(EXCLUDED), ())
    client = Recording(cluster.client)
    away = model.predict(image, annotation=excluded, client=client)
    here = model.predict(large, annotation=excluded)
    np.testing.assert_array_equal(away.log_probabilities, here.log_probabilities)
    assert len(client.sizes) > 4
    assert sum(client.sizes) < large.nbytes * (0.2 if kind == "file" else 1.4)


def test_small_images_keep_several_workers_busy(cluster, tmp_path, save, model, pixels):
    for index in range(8):
        save(f"in/{index}.tif", pixels[0][index : index + 400, :400])
    client = Recording(cluster.client, together=2)
    summary = ocm.predict_many(model, tmp_path / "in", tmp_path / "out", threads=1, client=client)
    assert not summary.failed
    assert len(client.sizes) == 8


def test_a_killed_worker_changes_nothing(cluster, save, model, pixels, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_ROWS", 20)
    image, worker = ocm.read_image(save("scan.tif", pixels[0])), cluster.processes[1]
    with reporting_to(Killing(worker)):
        away = model.predict(image, client=cluster.client)
    assert worker.pid not in cluster.client.run(os.getpid).values()
    np.testing.assert_array_equal(away.log_probabilities, model.predict(image).log_probabilities)


def test_a_lost_scheduler_stops_the_batch(cluster, tmp_path, study, model, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_ROWS", 20)
    with reporting_to(Killing(cluster.processes[0])), pytest.raises(ClusterError, match="was lost"):
        ocm.predict_many(model, study, tmp_path, client=cluster.client)
    assert not (tmp_path / "summary.csv").exists()
