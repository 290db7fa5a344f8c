"""No route says benign of a class that is not known to be harmless."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest

import napari_ocm_lbp as ocm
from napari_ocm_lbp.errors import Notice
from napari_ocm_lbp.mapping.stretches import Timeline
from napari_ocm_lbp.study.settings import Settings
from tests.validation.studies import texture

SMOOTHNESS = {"carcinoma": -0.5, "Paget": 0.2, "normal": 1.5}
SIDE = 120


def make_study(folder, kind):
    for seed, (name, number) in enumerate((n, k) for n in SMOOTHNESS for k in range(4)):
        (folder / name).mkdir(exist_ok=True)
        pixels = texture(SMOOTHNESS[name], seed, SIDE)
        PIL.Image.fromarray(pixels).save(folder / name / f"{number}.png")
    settings = Settings(kind, "mlbp", "lda", block=60, mask_artifacts=False)
    return replace(ocm.Study.open(folder), settings=settings)


def verdicts(model):
    return [model.predict(texture(each, 99, SIDE)).verdict for each in SMOOTHNESS.values()]


def trained(study):
    with pytest.warns(Notice, match="never called benign: Paget"):
        model = ocm.train(study)
    return replace(model, cell_bound=None, region_bound=None)


@pytest.mark.parametrize("kind", ["ocm", "nbi"])
def test_a_class_without_a_role_is_inconclusive_until_it_has_one(tmp_path, kind):
    study = make_study(tmp_path, kind)
    model = trained(study)
    assert "carcinoma (tumor); normal (benign); Paget (no role)" in model.training["summary"]
    assert verdicts(model) == ["malignant", "inconclusive", "benign"]
    summary = ocm.predict_many(model, [tmp_path / "Paget"], tmp_path.parent / f"maps-{kind}")
    assert {row.verdict for row in summary.rows} == {"inconclusive"}
    frame = model.predict(texture(SMOOTHNESS["Paget"], 99, SIDE))
    assert "'Paget'" in frame.reason
    assert "'Paget'" in Timeline(dict.fromkeys(range(30), frame.evidence), 25).evidence.doubt
    for role, verdict in ("tumor", "malignant"), ("benign", "benign"):
        classes = tuple(c if c.role else replace(c, role=role) for c in model.tissue_classes)
        assert verdicts(replace(model, tissue_classes=classes))[1] == verdict


def test_a_tumor_beside_a_class_without_a_role_is_still_malignant(tmp_path):
    halves = [texture(SMOOTHNESS[name], 99, SIDE) for name in ("carcinoma", "Paget")]
    assert trained(make_study(tmp_path, "ocm")).predict(np.hstack(halves)).verdict == "malignant"


def test_a_model_of_format_1_trusts_only_plain_names(tmp_path, request):
    old = request.config.rootpath / "tests/format_v1/models/ocm-lda.ocmlbp"
    with zipfile.ZipFile(old) as source, zipfile.ZipFile(tmp_path / "m.ocmlbp", "w") as copy:
        description = json.loads(source.read("model.json"))
        description["classes"][2]["name"] = "Tumor"
        copy.writestr("model.json", json.dumps(description))
        for name in set(source.namelist()) - {"model.json"}:
            copy.writestr(name, source.read(name))
    roles = [tissue.role for tissue in ocm.Model.load(tmp_path / "m.ocmlbp").tissue_classes]
    assert roles == ["background", "tumor", None, "benign", "benign"]
