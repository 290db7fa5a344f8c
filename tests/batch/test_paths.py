"""No export holds an absolute path that the user did not type."""

from dataclasses import replace

import pytest

import napari_ocm_lbp as ocm
from napari_ocm_lbp.batch.feature_tables import write_features
from tests.batch.reading import read_csv
from tests.validation.studies import write_tiles


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A study as the dock saves it, whose images lie elsewhere. One file beside them is broken."""
    home = tmp_path_factory.mktemp("home") / "dr smith"
    home.mkdir()
    study = write_tiles(home / "scans", specimens=4, each=1)
    ocm.train(study).save(home / "model.ocmlbp")
    (home / "scans" / "study.csv").unlink()
    (home / "scans" / "broken.png").write_text("no image")
    rows = [
        replace(row, image=study.path_of(row.image).as_posix(), specimen=None) for row in study.rows
    ]
    ocm.Study(home / "study", tuple(rows), study.classes, study.settings).save()
    return home


def leaks(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return [file.name for file in files if b"dr smith" in file.read_bytes()]


def test_a_batch_spells_its_inputs_as_they_were_typed(home, monkeypatch):
    monkeypatch.chdir(home)
    ocm.predict_many(ocm.Model.load("model.ocmlbp"), ["scans", "study", "gone.png"], "typed")
    assert not leaks(home / "typed")
    rows = read_csv(home / "typed" / "summary.csv")
    assert {row["study"] for row in rows} == {"", "study"}
    assert sum("broken.png" in row["error"] for row in rows) == 1


def test_picked_inputs_lose_the_folders_that_they_share(home):
    inputs = [home / "scans", ocm.Study.open(home / "study")]
    ocm.predict_many(
        ocm.Model.load(home / "model.ocmlbp"), inputs, home / "picked", short_paths=True
    )
    assert not leaks(home / "picked")


def test_an_error_does_not_tell_where_a_picked_folder_of_results_lies(home):
    model, image, out = home / "model.ocmlbp", home / "scans" / "0-0.png", home / "taken"
    ocm.predict_many(model, image, out, short_paths=True)
    (ledger,) = out.glob("*/.ocm-lbp.json")
    ledger.unlink()
    ocm.predict_many(model, image, out, short_paths=True)
    (row,) = read_csv(out / "summary.csv")
    assert "is not a result of ours" in row["error"]
    assert not leaks(out)


def test_a_report_and_a_feature_table_shorten_the_paths_that_the_dock_wrote(home):
    study = ocm.Study.open(home / "study")
    ocm.write_report(ocm.evaluate(study), home / "report")
    write_features(study, home / "report" / "features.csv", whole=True)
    assert not leaks(home / "report")
    assert read_csv(home / "report" / "key.csv")[0]["image"] == "0-0.png"


def test_absolute_paths_that_the_user_typed_stay(home, tmp_path):
    image = (home / "scans" / "0-0.png").as_posix()
    (tmp_path / "study.csv").write_text(f"image\n{image}\n")
    ocm.predict_many(ocm.Model.load(home / "model.ocmlbp"), tmp_path, tmp_path / "maps")
    (row,) = read_csv(tmp_path / "maps" / "summary.csv")
    assert (row["image"], row["study"]) == (image, str(tmp_path))
