import pytest

import napari_ocm_lbp
from tests.workbench.conftest import _own_drafts, folder, painted_study  # noqa: F401


@pytest.fixture(autouse=True)
def _no_warm_up(monkeypatch):
    """Its thread would run into what a test has patched."""
    for name in ("warm_up", "start_compilers", "start_shapes_compiler"):
        monkeypatch.setattr(f"napari_ocm_lbp.plugin.dock.{name}", lambda: None)


@pytest.fixture
def user(qtbot, monkeypatch, tmp_path):
    """A napari window of 1366 x 768, with the hands that work it."""
    import napari
    from napari import settings

    from tests.plugin.user import User

    monkeypatch.setattr(settings, "_SETTINGS", settings.NapariSettings(tmp_path / "napari.yaml"))
    settings.get_settings().application.first_time = False
    viewer = napari.Viewer()
    viewer.window.set_geometry(0, 0, 1366, 768)
    yield User(viewer, qtbot, monkeypatch)
    napari_ocm_lbp.session_of(viewer).jobs.cancel()
    viewer.close()
