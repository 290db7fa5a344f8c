"""What version 0.1.0 stored must open, whole, in every later release."""

from pathlib import Path

import numpy as np
import pytest

import napari_ocm_lbp as ocm
from napari_ocm_lbp.files.annotation import EXCLUDED
from napari_ocm_lbp.samples.store import collect_samples

FROZEN = Path(__file__).parent / "format_v1"
MODELS = ["lda", "mlp", "svm", "knn", "bayes", "c45", "logistic", "forest"]


@pytest.fixture(scope="module")
def expected():
    with np.load(FROZEN / "expected.npz") as arrays:
        return dict(arrays)


@pytest.mark.parametrize("name", [*(f"ocm-{each}" for each in MODELS), "nbi-lda"])
def test_a_model_predicts_what_it_did(name, expected):
    study = ocm.Study.open(FROZEN / f"synthetic-{name[:3]}")
    model = ocm.Model.load(FROZEN / f"models/{name}.ocmlbp")
    tissue = model.predict(study.image(study.rows[0]))
    np.testing.assert_allclose(tissue.probabilities, expected[name], atol=1e-3)
    assert tissue.score == pytest.approx(expected[f"{name}-score"], abs=1e-3)
    assert tissue.verdict == expected[f"{name}-verdict"]
    assert {each.name: each.color for each in model.tissue_classes} == study.colors


@pytest.mark.parametrize("kind", ["ocm", "nbi"])
def test_a_study_gives_the_samples_that_it_did(kind, expected):
    images = collect_samples(ocm.Study.open(FROZEN / f"synthetic-{kind}")).images
    for part in ("labels", "boxes", "weights"):
        found = np.concatenate([getattr(image, part) for image in images])
        np.testing.assert_array_equal(found, expected[f"{kind}-{part}"])


def test_a_study_keeps_its_settings_columns_and_exclusions():
    study = ocm.Study.open(FROZEN / "synthetic-ocm")
    settings, row = study.settings, study.rows[0]
    assert (settings.features, settings.block, settings.stride) == ("mlbp", 60, 20)
    assert settings.preparation.invert
    assert (row.specimen, row.diagnosis, row.extra) == ("synthetic-01", "malignant", {"site": "A"})
    assert [tissue.role for tissue in study.classes] == ["background", "tumor", *["benign"] * 3]
    assert np.count_nonzero(study.annotation(row, (320, 320)).labels == EXCLUDED) == 24
