import os
from pathlib import Path

import pytest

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
