import tempfile

from napari_ocm_lbp.features.cache import cache_folder
from napari_ocm_lbp.workbench.rehearsal import rehearse


def test_a_rehearsal_makes_a_fine_map_and_leaves_nothing_behind(tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setenv("OCM_LBP_CACHE", str(tmp_path / "cache"))
    tissue = rehearse()
    assert max(tissue.cell_size) < tissue.blocks.stride
    assert not any(scratch.iterdir())
    assert not cache_folder().exists()


def test_a_rehearsal_gives_up_quietly_where_it_cannot_write(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    assert rehearse() is None
