"""Until a threshold is fitted, a verdict follows its class."""

from dataclasses import replace

import numpy as np
import pytest

import napari_ocm_lbp as ocm
from napari_ocm_lbp.files.annotation import Region
from napari_ocm_lbp.study.classes import TissueClass
from napari_ocm_lbp.synthetic.nbi import make_frame
from napari_ocm_lbp.synthetic.studies import write_nbi_study
from tests.frames import mucosa, study_of

pytestmark = pytest.mark.filterwarnings("ignore::napari_ocm_lbp.errors.Notice")


@pytest.fixture(scope="module")
def unsure(tmp_path_factory):
    """A model of four classes whose probabilities are all near a quarter, as with few patients."""
    model = ocm.train(
        write_nbi_study(tmp_path_factory.mktemp("nbi") / "s", 2, 4, 200), "ish", "lda"
    )
    classifier = replace(model.classifier, temperature=model.classifier.temperature * 100)
    return replace(model, classifier=classifier, region_bound=None, cell_bound=None)


def test_a_region_that_is_classed_as_tumor_is_malignant(unsure):
    frames = [make_frame((200, 200), 3, group) for group in unsure.classes]
    maps = [unsure.predict(f.pixels, annotation=(Region(f.outline),)) for f in frames]
    assert max(tissue.grades[0].tumor_probability for tissue in maps) < 0.4
    assert {tissue.verdict for tissue in maps} == {"malignant", "benign"}
    for tissue in maps:
        assert (tissue.verdict == "malignant") == (tissue.grades[0].label == "Group IV")
        assert (tissue.verdict == "malignant") == (tissue.score >= tissue.threshold)


def test_a_focus_is_of_the_cells_that_are_classed_as_tumor(unsure):
    model = replace(unsure, grades_frames=False, min_focus=300)
    tissue = model.predict(make_frame((200, 200), 3, "Group IV").pixels)
    assert np.nanmax(tissue.tumor_probability) < 0.4
    assert tissue.verdict == "malignant"
    assert set(tissue.labels[tissue.foci > 0]) == {4}


def test_a_fitted_threshold_is_on_the_tumor_probability(tmp_path):
    labels = ["normal", "other", "cancer", "cancer"] * 3
    frames = [(name, mucosa(name.replace("other", "normal"), k)) for k, name in enumerate(labels)]
    study = study_of(tmp_path, frames)
    diagnoses = ("malignant" if row.label == "cancer" else "benign" for row in study.rows)
    rows = tuple(replace(r, diagnosis=d) for r, d in zip(study.rows, diagnoses, strict=True))
    classes = *study.classes, TissueClass("other", "#0000ff", "benign")
    model = ocm.train(replace(study, rows=rows, classes=classes), "ish", "lda")
    tissue = model.predict(mucosa("normal", 30))
    assert model.threshold != 0.5
    assert tissue.score == pytest.approx(tissue.grades[0].probabilities["cancer"], rel=1e-4)
