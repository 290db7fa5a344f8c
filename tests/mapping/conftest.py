import pytest

from napari_ocm_lbp.synthetic.ocm import make_specimen
from napari_ocm_lbp.synthetic.studies import write_ocm_study
from napari_ocm_lbp.training.training import train


@pytest.fixture(scope="package")
def study(tmp_path_factory):
    return write_ocm_study(tmp_path_factory.mktemp("study"), 4, 800)


@pytest.fixture(scope="package")
def model(study):
    return train(study, "integrated", "lda")


@pytest.fixture(scope="package")
def specimen():
    return make_specimen((800, 810), seed=99, malignant=True)
