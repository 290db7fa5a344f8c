"""Features that mean something else since format 1, in models that format 1 stored."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import tifffile

import napari_ocm_lbp as ocm
from napari_ocm_lbp.features.families import lbp
from napari_ocm_lbp.features.families.tone import Tone
from napari_ocm_lbp.features.family import rooted_columns
from tests.workbench.specimens import pixels, trained, write_painted_study


def test_constant_ltp_and_rooted_tone_predict_as_they_did(tmp_path, monkeypatch):
    study = ocm.Study.open(write_painted_study(tmp_path / "study"))
    settings = replace(study.settings, features="ltp(8,1,5)+tone", detail="blocks")
    replace(study, settings=settings).save()
    for seed, row in enumerate(study.rows):
        tifffile.imwrite(study.path_of(row.image), pixels(seed) / np.float32(255))
    image = pixels(9) / np.float32(255)
    with monkeypatch.context() as format_1:
        format_1.setattr(lbp, "_FLOAT_GRAY_LEVEL", 1)
        format_1.setattr(Tone, "is_histogram", True)
        rooted_columns.cache_clear()
        model = trained(study.folder)
        expected = model.predict(image)
        _ = expected.labels
    rooted_columns.cache_clear()
    model.save(tmp_path / "new.ocmlbp")
    with (
        zipfile.ZipFile(tmp_path / "new.ocmlbp") as new,
        zipfile.ZipFile(tmp_path / "old.ocmlbp", "w") as old,
    ):
        old.writestr("model.json", json.dumps(json.loads(new.read("model.json")) | {"version": 1}))
        for name in new.namelist():
            if name.endswith(".npy") and "rooted" not in name:
                old.writestr(name, new.read(name))
    found = ocm.Model.load(tmp_path / "old.ocmlbp").predict(image)
    np.testing.assert_allclose(found.probabilities, expected.probabilities, atol=1e-6)
    np.testing.assert_array_equal(found.unfamiliar, expected.unfamiliar)
