import json
import zipfile

import numpy as np
import pytest

import napari_ocm_lbp as ocm
from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.features.pretrained import weights
from napari_ocm_lbp.reports.methods_text import methods_text
from tests.workbench.specimens import is_right, pixels, write_painted_study

pytestmark = pytest.mark.filterwarnings("ignore::napari_ocm_lbp.errors.Notice")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return ocm.Study.open(write_painted_study(tmp_path_factory.mktemp("painted")))


@pytest.fixture(scope="module")
def model(study, dinov2):
    return ocm.train(study, "deep")


def test_a_deep_model_maps_a_new_image_and_the_same_once_saved(model, tmp_path):
    tissue = model.predict(pixels(seed=9))
    assert is_right(tissue)
    assert {"small", "network_last"} <= {expert.name for expert in model.fine.experts}
    model.save(tmp_path / "deep.ocmlbp")
    loaded = ocm.Model.load(tmp_path / "deep.ocmlbp").predict(pixels(seed=9))
    np.testing.assert_array_equal(loaded.probabilities, tissue.probabilities)


def test_a_blank_image_is_unfamiliar_and_another_bit_depth_refused(model):
    assert model.predict(np.full((200, 200), 200, np.uint8)).unfamiliar.all()
    with pytest.raises(InputError, match="16-bit"):
        model.predict(pixels().astype(np.uint16))


def test_the_file_names_the_weights_and_opens_without_them(model, tmp_path, monkeypatch):
    model.save(path := tmp_path / "deep.ocmlbp")
    with zipfile.ZipFile(path) as archive:
        recorded = json.loads(archive.read("model.json"))["network"]
    assert vars(weights.DINOV2_SMALL).items() <= recorded.items()
    assert path.stat().st_size < 5e6
    monkeypatch.setattr(weights, "_downloaded", lambda *_: None)
    monkeypatch.setattr(weights, "_download", lambda *_: pytest.fail("It downloaded."))
    loaded = ocm.Model.load(path)
    with pytest.raises(InputError, match="ocm-lbp network facebook/dinov2-small@"):
        loaded.predict(pixels())


def test_a_folder_leaves_no_path_in_a_model_or_a_report(study, tiny_folder, tmp_path):
    method = {"features": "network", "network": str(tiny_folder)}
    ocm.train(study, **method).save(path := tmp_path / "tiny.ocmlbp")
    assert ocm.Model.load(path).predict(pixels()).labels.all()
    evaluation = ocm.evaluate(study, rounds=1, **method)
    assert f"tiny-vit (SHA-256 {weights.fetch(str(tiny_folder)).sha256})" in methods_text(
        evaluation
    )
    report = ocm.write_report(evaluation, tmp_path / "report")
    with zipfile.ZipFile(path) as archive:
        texts = archive.read("model.json"), report.with_name("metrics.json").read_bytes()
    assert not any(tiny_folder.parent.name.encode() in text for text in texts)
