import shutil

import pytest

from napari_ocm_lbp.workbench.session import Session


@pytest.fixture(autouse=True)
def _own_drafts(tmp_path, monkeypatch):
    monkeypatch.setenv("OCM_LBP_DRAFTS", str(tmp_path / "drafts"))


@pytest.fixture(scope="session")
def painted_study(tmp_path_factory):
    from tests.workbench.specimens import write_painted_study

    return write_painted_study(tmp_path_factory.mktemp("painted"))


@pytest.fixture
def folder(painted_study, tmp_path):
    """A study of three painted specimens that a test may change."""
    return shutil.copytree(painted_study, tmp_path / "study")


@pytest.fixture
def session():
    session = Session()
    yield session
    session.jobs.cancel()


@pytest.fixture
def opened(session, folder):
    session.open_study(folder)
    session.wait(60)
    return session
