from dataclasses import replace

import pytest

from napari_ocm_lbp.errors import Notice
from napari_ocm_lbp.study.classes import OCM_CLASSES, TissueClass, with_classes
from napari_ocm_lbp.study.editing import rename_class
from napari_ocm_lbp.study.roles import role_by_name
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.study import Study

NAMES = {
    "tumor": "Tumour, adenocarcinoma, Invasive_Ductal_Carcinoma, tumor cells, DCIS, cancer grade 2",
    "benign": "Normal, adipose tissue, Lobules, non-tumor, benign lesion, healthy skin",
    "background": "Background",
    None: "abnormal, not normal, normal?, non-benign, tumor stroma, benign tumor, pre-cancer, "
    "not DCIS, Gleason 4, lesion, polyp, tissue, cells, other, necrosis, class 1, ductal, 2, "
    "normal or invasive, Karzinom, high grade",
}


def roles(study):
    return {c.name: c.role for c in study.classes}


def opened(folder, classes, rows="image\na.png"):
    (folder / "study.csv").write_text(rows)
    (folder / "classes.csv").write_text(classes)
    return Study.open(folder, check_files=False)


@pytest.mark.parametrize("role", NAMES)
def test_only_a_plain_name_gives_a_role(role):
    assert [name for name in NAMES[role].split(", ") if role_by_name(name) != role] == []


def test_the_user_s_word_comes_first_and_an_empty_cell_is_none(tmp_path):
    study = opened(tmp_path, "name,role\ntumor,Normal\nmucosa,tumor\nfat,\nTumor 2,n/a\nodd,")
    expected = {"tumor": "benign", "mucosa": "tumor", "fat": "benign", "Tumor 2": "tumor"}
    assert roles(study) == {**expected, "odd": None}
    study.save()
    assert Study.open(tmp_path, check_files=False) == study


def test_derived_classes_follow_their_parent_even_after_saving(tmp_path):
    names = ["Tumor: Edge: Hot", "Stroma: Dense", "Stroma: Tumor", "Odd: Big"]
    study = opened(tmp_path, "\n".join(["name,role", *names, "odd,benign"])).save()
    assert [roles(study)[name] for name in names] == ["tumor", "benign", None, "benign"]
    study = Study.open(tmp_path, check_files=False)
    changed = (*study.classes[:-1], replace(study.classes[-1], role="tumor"))
    assert roles(replace(study, classes=changed))["Odd: Big"] == "tumor"


def test_a_label_of_benign_specimens_alone_is_benign(tmp_path):
    cells = [
        ("A", "cyst", "benign"),
        ("A", "odd", None),
        ("B", "odd", "malignant"),
        ("C", "x", None),
    ]
    rows = tuple(Row(f"{s}.png", s, label, diagnosis=diagnosis) for s, label, diagnosis in cells)
    study = Study(tmp_path, rows).save()
    assert roles(study) == {"cyst": "benign", "odd": None, "x": None}
    assert roles(study.with_row(0, replace(rows[0], diagnosis="malignant")))["cyst"] is None


def test_a_class_gets_one_role_however_it_joins_the_study(tmp_path):
    added = Study(tmp_path, (Row("a.png", label="Tumor"),), OCM_CLASSES).save()
    typed = Study(tmp_path, classes=with_classes(OCM_CLASSES, ["Tumor"]))
    assert roles(added)["Tumor"] == roles(typed)["Tumor"] == "tumor"


@pytest.mark.parametrize(
    ("old", "new", "role"),
    [("stroma", "Paget", None), ("stroma", "DCIS", "tumor"), ("carcinoma", "muscle", "benign")],
)
def test_a_renamed_class_leaves_the_old_tissue_behind(tmp_path, old, new, role):
    with pytest.warns(Notice, match="role.*description"):
        rename_class(Study(tmp_path, classes=OCM_CLASSES).save(), old, new)
    (tissue,) = (c for c in Study.open(tmp_path, check_files=False).classes if c.name == new)
    assert (tissue.role, tissue.description) == (role, "")


@pytest.mark.parametrize(("old", "new"), [("odd one", "Odd One"), ("class 1", "polyp")])
def test_a_respelled_or_first_name_keeps_the_role(tmp_path, old, new):
    tissue = TissueClass(old, "#123456", "tumor", description="Mine")
    study = rename_class(Study(tmp_path, classes=(tissue,)).save(), old, new)
    assert study.classes == (replace(tissue, name=new),)
