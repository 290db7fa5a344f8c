import json
import signal
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

import napari_ocm_lbp as ocm
from napari_ocm_lbp.cli.terminal import showing_progress
from napari_ocm_lbp.files.owned_folder import own_files
from napari_ocm_lbp.progress import tell, track
from tests.batch.reading import contents, read_csv

QUICK = ["--features", "mlbp", "--classifier", "lda"]


@pytest.mark.parametrize("words", [["--help"], ["predict", "--help"], ["--version"], []])
def test_help_loads_nothing_heavy(words):
    command = [sys.executable, "-X", "importtime", "-m", "napari_ocm_lbp", *words]
    done = subprocess.run(command, capture_output=True, text=True, check=True, errors="replace")
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.split("\n")}
    assert "ocm-lbp" in done.stdout
    assert {"napari_ocm_lbp", "typer"} <= loaded
    assert not loaded & {"numba", "sklearn", "qtpy", "PyQt6", "PySide6", "napari", "numpy"}


def test_a_study_goes_from_features_to_maps_and_is_not_written_to(run, study, tmp_path):
    before, folder = contents(study.folder), study.folder
    assert run("features", folder, "--features", "blbp", "--out", "table.csv")[0] == 0
    assert {line["label"] for line in read_csv(tmp_path / "table.csv")} >= {"carcinoma", "stroma"}

    options = [*QUICK, "--block", 120, "--stride", 40]
    status, said, _ = run("train", folder, *options, "--select", 12, "--out", "m.ocmlbp")
    model = ocm.Model.load("m.ocmlbp")
    assert (status, model.block, len(model.classifier.columns)) == (0, 120, 12)
    assert model.training["summary"] in said

    for name, more in {
        "own": [*options, "--test-block", 200],
        "saved": ["--model", "m.ocmlbp"],
    }.items():
        assert run("evaluate", folder, *more, "--out", name)[0] == 0
        assert json.loads((tmp_path / name / "metrics.json").read_text())["accuracy"] > 0.4

    sets = ["--features", "lbp(8,2),lbp(8,4)", "--features", "blbp", "--classifier", "lda,bayes"]
    status, said, _ = run("compare", folder, *sets, "--out", "compared")
    assert status == 0
    assert all(word in said for word in ("lbp(8,2)", "lbp(8,4)", "blbp", "bayes"))

    assert run("predict", "m.ocmlbp", folder, "--threshold", 0, "--out", "maps")[0] == 0
    assert {line["verdict"] for line in read_csv(tmp_path / "maps/summary.csv")} == {"malignant"}
    assert contents(folder) == before


def test_the_demo_needs_no_window_and_can_be_run_again(run, tmp_path):
    assert run("demo", "--nbi", "--out", "demo")[0] == 0
    status, said, _ = run("demo", "--nbi", "--out", "demo")
    assert status == 0
    assert "Already up to date: 24" in said
    assert (tmp_path / "demo/synthetic-nbi-report/report.html").is_file()


def test_the_demo_opens_the_window_of_the_plugin(run, monkeypatch):
    shown = []
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    plugin = SimpleNamespace(show_demo=shown.append)
    monkeypatch.setitem(sys.modules, "napari_ocm_lbp.plugin.dock", plugin)
    assert (run("demo")[0], run("demo", "--nbi")[0], shown) == (0, 0, ["ocm", "nbi"])


def test_a_broken_file_fails_the_command_but_not_the_rest(run, save, model_file, pixels, tmp_path):
    save("in/[bold]good.tif", pixels[0], (2, 2))
    (tmp_path / "in/[red]empty.tif").touch()
    status, said, errors = run("predict", model_file, "in", "--resample", "--out", "maps")
    assert status == 1
    assert "[bold]good.tif: " in said
    assert "Resampled from 2 um" in said
    assert errors.endswith("[red]empty.tif: the file is empty.\n")


MISTAKES = {
    "train {study} --out {study}/study.csv": "belongs to a study",
    "features {study} --out {study}/Classes.csv": "belongs to a study",
    "features {image} --out {image}": "must end in .csv",
    "train {study} --out {image}": "must end in .ocmlbp",
    "train {study} --out .": "is a folder",
    "train {study} --out {image}/new/m.ocmlbp": "cannot be written",
    "evaluate {study} --out {study}": "holds a study",
    "predict {model} {image} --out {image}": "is a file",
    "train nowhere --out m.ocmlbp": "nowhere: there is no such study",
    "train {study} --features lbp(8 --out m.ocmlbp": "lbp(8",
    "train {study} --classifier [/x] --out m.ocmlbp": "[/x]",
    "train {study} --sensitivity 95 --out m.ocmlbp": "sensitivity",
    "train {study} --block 0 --out m.ocmlbp": "--block",
    "train {study} --blok 3 --out m.ocmlbp": "--blok",
    "train {study}": "--out",
    "evaluate {study} --split patients --out new": "patients",
    "evaluate {study} --model gone.ocmlbp --out new": "gone.ocmlbp",
    "compare {study} --table nine --out new": "nine",
    "features {image} --channel green --out t.csv": "no channel 'green'",
    "predict {image} {image} --out new": "synthetic-01.tif",
    "predict {model} {image} --threshold 50 --out new": "from 0 to 1",
    "predict {model} {image} --pixel-size 0 --out new": "above 0",
    "predict {model} {image} --tiles many --out new": "many",
    "predict {model} {image} --scheduler 127.0.0.1 --out new": "looks like tcp://",
}


@pytest.mark.parametrize(("command", "cause"), MISTAKES.items())
def test_a_mistake_gets_one_line_before_any_work(
    run, study, model_file, tmp_path, monkeypatch, command, cause
):
    monkeypatch.setattr("napari_ocm_lbp.features.prepared.PreparedImage._cached", None)
    paths = {"study": study.folder, "image": study.path_of(study.rows[0].image)}
    status, said, errors = run(*(w.format(model=model_file, **paths) for w in command.split()))
    assert status in (1, 2)
    assert (said, errors.count("\n")) == ("", 1)
    assert cause in errors
    assert not list(tmp_path.iterdir())


def test_an_unreachable_scheduler_is_one_line(run, study, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("napari_ocm_lbp.cli.computing._CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        result = run("train", study.folder, "--scheduler", address, "--out", "m.ocmlbp")
    assert result == (1, "", f"Error: {address}: no Dask scheduler answers at this address.\n")


def test_a_terminal_shows_bars_and_each_notice_once(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    with showing_progress():
        for _ in track(range(3), "Counting [/odd]"):
            tell("Mind [/this].")
    shown = capsys.readouterr().err
    assert "Counting [/odd]" in shown
    assert shown.count("Mind [/this].") == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_stopped_run_leaves_whole_results_and_carries_on(
    run, save, model_file, pixels, tmp_path, name
):
    for index in range(24):
        save(f"in/{index}.tif", pixels[0][index : index + 200, :200])
    words, out = ["predict", model_file, "in", "--out", "maps", "--threads", "2"], tmp_path / "maps"
    command = [sys.executable, "-m", "napari_ocm_lbp", *words]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not list(out.glob("[!.]*")) and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(getattr(signal, name))
        errors = process.communicate()[1]
    assert process.returncode == (130 if name == "SIGINT" else -9)
    assert "Traceback" not in errors
    finished = list(out.glob("[!.]*"))
    assert 0 < len(finished) < 24
    for folder in finished:
        assert {file.name for file in folder.glob("[!.]*")} == set(own_files(folder))
        assert "result.json" in own_files(folder)
    status, said, _ = run(*words)
    assert status == 0
    assert f"Already up to date: {len(finished)}." in said
    assert not list(out.glob(".*draft*"))
