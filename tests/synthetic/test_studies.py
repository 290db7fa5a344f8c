import numpy as np
import pytest

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.study.classes import NBI_CLASSES, OCM_CLASSES
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.synthetic.breast import CLASSES
from napari_ocm_lbp.synthetic.mucosa import GROUPS
from napari_ocm_lbp.synthetic.studies import write_nbi_study, write_ocm_study


def test_synthetic_classes_are_the_templates():
    assert tuple(tissue.name for tissue in OCM_CLASSES) == CLASSES
    assert tuple(tissue.name for tissue in NBI_CLASSES) == GROUPS


@pytest.mark.parametrize(("strokes", "compression"), [(False, None), (True, "zlib")])
def test_an_ocm_study_opens_again(tmp_path, strokes, compression):
    written = write_ocm_study(tmp_path, 3, (300, 401), strokes=strokes, compression=compression)
    study = Study.open(tmp_path)
    assert study.rows == written.rows
    assert list(study.diagnoses.values()).count("malignant") == 2
    for row in study.rows:
        image = study.image(row)
        assert (image.shape, image.pixel_size_um) == ((300, 401), pytest.approx(1))
        assert "synthetic" in image.name
        mask = study.annotation(row, image.shape)
        assert mask.strokes == strokes == (mask.labels == 0).any()
        assert ("carcinoma" in mask.used_classes()) == (row.diagnosis == "malignant")


def test_other_seeds_share_no_specimen(tmp_path):
    studies = [write_ocm_study(tmp_path / str(s), 2, 100, s, malignant=0) for s in (0, 1)]
    images = {np.asarray(s.image(row).pixels[:, :]).tobytes() for s in studies for row in s.rows}
    assert len(images) == 4


def test_histology_is_linked(tmp_path):
    study = write_ocm_study(tmp_path, 1, 200, histology=True)
    assert study.path_of(study.rows[0].histology).is_file()


def test_an_nbi_study_opens_again(tmp_path):
    write_nbi_study(tmp_path, patients=2, frames=2, size=(120, 160))
    study = Study.open(tmp_path)
    assert study.settings.kind == "nbi"
    assert len({study.specimen_of(row) for row in study.rows}) == 2
    regions = [region for row in study.rows for region in study.annotation(row, (120, 160))]
    assert tuple(region.label for region in regions) == GROUPS
    assert all(0 < region.confidence <= 1 for region in regions)
    assert study.image(study.rows[0]).is_color


@pytest.mark.parametrize("write", [write_ocm_study, write_nbi_study])
def test_a_study_is_never_written_over(tmp_path, write):
    (tmp_path / "Study.csv").write_text("image\nmine.tif\n")
    with pytest.raises(InputError, match="already holds a study"):
        write(tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["Study.csv"]
    with pytest.raises(InputError, match="cannot make 0"):
        write(tmp_path / "new", 0)
