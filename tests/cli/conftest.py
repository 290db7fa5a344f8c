import pytest

from napari_ocm_lbp.cli.main import main
from tests.batch.conftest import model, model_file, pixels, save, study

__all__ = ["model", "model_file", "pixels", "save", "study"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in the test's folder. Gives its status, its output and its errors."""
    monkeypatch.chdir(tmp_path)

    def run_command(*words):
        capsys.readouterr()
        return main([str(word) for word in words]), *capsys.readouterr()

    return run_command
