import os
from pathlib import Path

import pytest

from napari_ocm_lbp.synthetic.studies import write_ocm_study
from tests.features.pretrained.networks import dinov2, tiny, tiny_folder  # noqa: F401
from tests.validation.studies import write_tiles

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real images and expected counts, which is not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("../shared is absent")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def _private_folders(tmp_path_factory):
    """Keep the tests out of the user's own cache and recovered work."""
    os.environ["OCM_LBP_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["OCM_LBP_DRAFTS"] = str(tmp_path_factory.mktemp("drafts"))


@pytest.fixture(scope="session")
def tiles(tmp_path_factory):
    return write_tiles(tmp_path_factory.mktemp("tiles"))


@pytest.fixture(scope="session")
def dense(tmp_path_factory):
    """Four synthetic OCM specimens with their true masks."""
    return write_ocm_study(tmp_path_factory.mktemp("dense"), 4, 1000)
