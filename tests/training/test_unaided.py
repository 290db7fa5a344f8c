"""A whole frame must not hide its lesion."""

from dataclasses import replace

import numpy as np
import pytest
import shapely

import napari_ocm_lbp as ocm
from napari_ocm_lbp.files.annotation import Region
from napari_ocm_lbp.files.geojson import write_regions
from napari_ocm_lbp.training.unaided import focus_threshold
from tests.frames import SHAPE, mucosa, study_of, with_lesion

pytestmark = pytest.mark.filterwarnings("ignore::napari_ocm_lbp.errors.Notice")

LESION = shapely.box(30, 40, 110, 120)


@pytest.fixture(scope="module")
def outlined(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outlined")
    study = study_of(folder, [(None, with_lesion(seed, LESION)) for seed in range(6)])
    regions = Region(LESION, "cancer"), Region(shapely.box(140, 20, *SHAPE[::-1]), "normal")
    write_regions(folder / "regions.geojson", regions, {"cancer": "#ff0000", "normal": "#00ff00"})
    rows = tuple(replace(row, annotation="regions.geojson") for row in study.rows)
    return replace(study, rows=rows)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    frames = [(name, mucosa(name, seed)) for seed in range(6) for name in ("normal", "cancer")]
    return study_of(tmp_path_factory.mktemp("whole"), frames)


@pytest.mark.parametrize(
    ("study", "detail"), [("outlined", None), ("outlined", "fine"), ("whole", None)]
)
def test_a_small_lesion_is_found_by_the_map(study, detail, request, tmp_path):
    trained = ocm.train(request.getfixturevalue(study), "robust", "lda", detail=detail)
    trained.save(tmp_path / "model.ocmlbp")
    model, frame = ocm.Model.load(tmp_path / "model.ocmlbp"), with_lesion(20, _elsewhere())
    assert model.detail == (detail or "blocks")
    assert replace(model, focus_offset=None).predict(frame).verdict != "malignant"

    tissue = model.predict(frame)
    assert (tissue.verdict, tissue.grades[0].label) == ("malignant", "cancer")
    assert tissue.score == trained.predict(frame).score
    assert np.asarray(tissue.pixel_foci)[120, 220] == 1
    assert [model.predict(mucosa("normal", seed)).verdict for seed in (21, 22)] == ["benign"] * 2
    beside = Region(shapely.box(10, 10, 140, 180))
    assert model.predict(frame, annotation=(beside,)).verdict == "benign"


def test_validation_finds_the_lesions_unaided(outlined):
    result = ocm.evaluate(outlined, "robust", "lda", folds=2, rounds=1)
    assert [frame.unaided for frame in result.trial.frames] == [("malignant",)] * 6


def test_the_papers_method_grades_the_whole_frame_alone(outlined):
    model = ocm.train(outlined, "ish", "lda")
    tissue = model.predict(with_lesion(20, _elsewhere()))
    assert not tissue.grades[0].is_focus
    assert tissue.score == pytest.approx(tissue.grades[0].probabilities["cancer"])


@pytest.mark.parametrize(
    ("lesions", "lesion_free", "expected"),
    [
        ([np.inf] * 4, [1, 2, 4], 5),
        ([3, np.inf], [1, 2, 4], 3),
        ([1] + [3] * 30, [1, 2, 4], 3),
        ([6], [-5, -4, -3], 0),
        ([6], [], 0),
    ],
    ids=["found whole", "needs the map", "one outlier", "clear", "nothing held out"],
)
def test_the_maps_threshold_clears_ordinary_tissue_if_lesions_allow(lesions, lesion_free, expected):
    assert focus_threshold(lesions, lesion_free) == expected


def _elsewhere():
    return shapely.box(175, 75, 265, 165)
