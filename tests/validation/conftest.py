import pytest

from napari_ocm_lbp.study.synthetic_studies import write_ocm_study
from tests.validation.studies import write_tiles


@pytest.fixture(scope="session")
def tiles(tmp_path_factory):
    return write_tiles(tmp_path_factory.mktemp("tiles"))


@pytest.fixture(scope="session")
def dense(tmp_path_factory):
    """Four synthetic OCM specimens with their true masks."""
    return write_ocm_study(tmp_path_factory.mktemp("dense"), 4, 1000)
