"""The public functions take a path for a study, a model or an image."""

from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import napari_ocm_lbp as ocm
from tests.validation.studies import texture

FROZEN = Path(__file__).parent / "format_v2"
MODEL = FROZEN / "models/nbi-regions.ocmlbp"
FRAME = FROZEN / "synthetic-nbi/images/synthetic-patient-01-frame-01.png"
QUICK = "lbp(8,1)", "lda"


def test_a_study_by_its_path(tiles):
    study = ocm.Study.open(tiles.folder)
    assert ocm.train(str(study.folder), *QUICK).classes == ocm.train(study, *QUICK).classes
    accuracy = ocm.evaluate(study, *QUICK, rounds=1).accuracy
    assert ocm.evaluate(study.folder / "study.csv", *QUICK, rounds=1).accuracy == accuracy
    assert len(ocm.compare(study.folder, QUICK[:1], QUICK[1:], rounds=1).entries) == 1


def test_a_model_by_its_path(tmp_path):
    tissue = ocm.Model.load(MODEL).predict(FRAME)
    ocm.export_map(tmp_path / "one", FRAME, tissue, MODEL)
    assert (tmp_path / "one/result.json").exists()
    assert not ocm.predict_many(str(MODEL), FRAME, tmp_path / "many").failed
    assert len(ocm.predict_video(MODEL, FRAME).scores) == 1


def test_what_is_neither_is_refused():
    with pytest.raises(ocm.InputError, match="a study or its path, but got list"):
        ocm.train([FRAME])
    with pytest.raises(ocm.InputError, match="a model or its path, but got NoneType"):
        ocm.predict_video(None, FRAME)
    with pytest.raises(ocm.InputError, match=r"pass study\.annotation"):
        ocm.Model.load(MODEL).predict(FRAME, annotation="mask.png")


def test_features_of_a_path_leave_out_the_gaps_of_a_mosaic(tmp_path):
    for name in ("r1_c1", "r1_c2", "r2_c1"):
        PIL.Image.fromarray(texture(0, 0)).save(tmp_path / f"tile_{name}.png")
    image = ocm.read_image(tmp_path)
    expected = ocm.describe(np.asarray(image), "lbp(8,1)", np.asarray(image.valid))
    for given in (image, tmp_path, str(tmp_path)):
        assert np.array_equal(ocm.describe(given, "lbp(8,1)"), expected)
    assert (ocm.pattern_map(tmp_path, "lbp(8,1)")[-10:, -10:] == -1).all()
