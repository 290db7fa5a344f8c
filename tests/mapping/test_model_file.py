import io
import json
import zipfile

import numpy as np
import pytest

from napari_ocm_lbp import limits
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.learning.table import CLASSIFIERS
from napari_ocm_lbp.mapping.model import Model
from napari_ocm_lbp.samples.store import collect_samples, with_settings
from napari_ocm_lbp.training.groups import batches_of, specimen_groups
from napari_ocm_lbp.training.methods import recipe_of
from napari_ocm_lbp.training.tuning import fit_model


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "breast.ocmlbp")
    return tmp_path / "breast.ocmlbp"


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, changed):
    contents = members(path) | changed
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_a_saved_model_predicts_as_it_did_when_fitted(study, specimen, classifier, tmp_path):
    study = with_settings(
        study, features="mlbp", classifier=classifier, block=100, stride=100, select=6
    )
    samples = collect_samples(study)
    whole = fit_model(samples, batches_of(specimen_groups(samples)), recipe_of(study.settings))
    whole.pruned().save(tmp_path / "m.ocmlbp")
    loaded = Model.load(tmp_path / "m.ocmlbp")
    assert loaded.hash == whole.pruned().hash
    assert len(loaded.extraction.features) == len(set(whole.classifier.columns // 10))
    np.testing.assert_array_equal(
        loaded.predict(specimen.pixels).probabilities, whole.predict(specimen.pixels).probabilities
    )


def test_it_keeps_colors_and_holds_no_paths_or_specimen_names(path, study):
    assert {c.name: c.color for c in Model.load(path).tissue_classes} == study.colors
    content = b"".join(members(path).values())
    for private in (study.folder.name, *(row.specimen for row in study.rows), ".tif"):
        assert private.encode() not in content


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "format version 3"),
        ({"stride": 0}, "stride"),
        ({"block": 40}, "odd multiple"),
        ({"features": "mlbp"}, "columns"),
        ({"features": "lbp(99,1)"}, ">>99<<"),
        ({"classifier": "os.system"}, "no classifier"),
        ({"threshold_log_odds": "high"}, "threshold_log_odds"),
        ({"classes": []}, "classes"),
    ],
)
def test_a_wrong_description_is_one_clear_line(path, change, message):
    rewrite(path, {"model.json": json.dumps(json.loads(members(path)["model.json"]) | change)})
    with pytest.raises(InputError, match=f"breast.ocmlbp: .*{message}") as caught:
        Model.load(path)
    assert "\n" not in str(caught.value)


def test_a_pickle_is_not_opened(path):
    content = io.BytesIO()
    np.save(content, np.array([{}], object))
    rewrite(path, {"classifier/columns.npy": content.getvalue()})
    with pytest.raises(InputError, match="damaged"):
        Model.load(path)


@pytest.mark.parametrize("seed", range(20))
def test_a_damaged_file_is_refused_or_unharmed(path, model, seed):
    rng, content = np.random.default_rng(seed), bytearray(path.read_bytes())
    at = len(content) - 1 - rng.integers(900 if seed % 2 else len(content))
    content[at] ^= 0xFF
    path.write_bytes(content if seed % 5 else content[:at])
    try:
        outcome = Model.load(path).hash
    except InputError as error:
        outcome = str(error)
    assert outcome == model.hash or outcome.startswith(str(path))


def test_a_missing_or_oversized_file_is_refused(path, monkeypatch):
    with pytest.raises(InputError, match="cannot be read"):
        Model.load(path.with_name("absent.ocmlbp"))
    monkeypatch.setattr(limits, "MODEL_BYTES", 1000)
    with pytest.raises(InputError, match="over the limit"):
        Model.load(path)
