"""Where a study's classes come from, and finding a study again."""

from napari_ocm_lbp import Study
from napari_ocm_lbp.workbench.drafts import list_recent


def names(study):
    return [tissue.name for tissue in study.classes]


def test_new_classes_replace_all_but_those_in_use(opened, folder):
    opened.document.set_classes(["fat", " Stroma", ""])
    opened.wait(60)
    assert names(Study.open(folder)) == ["carcinoma", "stroma", "fat"]
    assert opened.view.canvas.used_classes() == ("carcinoma", "stroma")
    assert opened.view.canvas.classes == ("carcinoma", "stroma", "fat")


def test_classes_come_from_another_study_or_a_loaded_model(opened, folder, tmp_path):
    opened.document.set_classes(["fat"])
    opened.document.edit_class("fat", description="Large cells")
    opened.results.save_model(tmp_path / "m.ocmlbp")
    opened.new_study()
    opened.take_classes_from(folder)
    opened.wait(60)
    assert opened.study.classes == Study.open(folder).classes
    opened.new_study()
    opened.results.load_model(tmp_path / "m.ocmlbp")
    opened.wait(60)
    assert names(opened.study) == opened.model.classes
    assert not opened.study.folder.exists()


def test_opened_and_saved_studies_are_recent_and_drafts_are_not(opened, folder, tmp_path):
    opened.save_as(tmp_path / "copy")
    opened.new_study()
    opened.document.add_class("new")
    opened.open_study(folder)
    opened.wait(60)
    assert list_recent() == [folder, tmp_path / "copy"]
