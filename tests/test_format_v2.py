"""What version 0.2.0 stored must open, whole, in every later release."""

from pathlib import Path

import numpy as np
import pytest

import napari_ocm_lbp as ocm
from napari_ocm_lbp.samples.store import collect_samples

FROZEN = Path(__file__).parent / "format_v2"


@pytest.fixture(scope="module")
def expected():
    with np.load(FROZEN / "expected.npz") as arrays:
        return dict(arrays)


@pytest.mark.parametrize("name", ["ocm-fine", "ocm-blocks", "nbi-regions"])
def test_a_model_predicts_what_it_did(name, expected):
    study = ocm.Study.open(FROZEN / f"synthetic-{name[:3]}")
    tissue = ocm.Model.load(FROZEN / f"models/{name}.ocmlbp").predict(study.image(study.rows[0]))
    # On another CPU, a rounding may send the odd cell down another branch of a tree.
    assert np.nanquantile(np.abs(tissue.probabilities - expected[name]), 0.99) < 2e-3
    assert tissue.score == pytest.approx(expected[f"{name}-score"], abs=1e-2)
    assert tissue.verdict == expected[f"{name}-verdict"]


@pytest.mark.parametrize("kind", ["ocm", "nbi"])
def test_a_study_gives_the_samples_that_it_did(kind, expected):
    images = collect_samples(ocm.Study.open(FROZEN / f"synthetic-{kind}")).images
    for part in ("labels", "boxes", "weights"):
        found = np.concatenate([getattr(image, part) for image in images])
        np.testing.assert_array_equal(found, expected[f"{kind}-{part}"])


def test_a_study_keeps_its_planes_and_its_preparation():
    study = ocm.Study.open(FROZEN / "synthetic-ocm")
    row = study.rows[0]
    assert (row.plane, row.planes, row.z_step_um, row.extra) == (2, "1 to 4", 25, {"site": "A"})
    assert study.settings.preparation.attenuation
