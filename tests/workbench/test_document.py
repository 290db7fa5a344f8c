import pytest

from napari_ocm_lbp import InputError, Study
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.workbench.document import Document
from napari_ocm_lbp.workbench.drafts import move_study
from napari_ocm_lbp.workbench.jobs import Jobs
from napari_ocm_lbp.workbench.row_files import specimen_names
from tests.workbench.specimens import contents


@pytest.fixture
def document(folder):
    document = Document(Jobs())
    document.take(Study.open(folder))
    return document


@pytest.mark.parametrize(
    ("pattern", "image", "name"),
    [
        ("{specimen}_*", "a/P07_left_2.tif", "P07"),
        ("*_{specimen}", "SCAN_007.tif", "007"),
        ("{specimen}/*", "/data/P 7/scan.tif", "P 7"),
        ("{specimen} (*).JPG", "P001 (12).jpg", "P001"),
    ],
)
def test_specimens_come_from_file_names(pattern, image, name):
    assert specimen_names([Row(image)], pattern) == [name]


@pytest.mark.parametrize(
    "edit",
    [
        lambda document: document.name_specimens("{specimen}-*"),
        lambda document: document.name_specimens("*"),
        lambda document: document.configure(features="lbq(8,2)"),
        lambda document: document.configure(classifier_options={"trees": 3}),
        lambda document: document.edit_row(0, pixel_size_um=-1),
        lambda document: document.add_class("Stroma"),
        lambda document: document.add_class("exclude"),
    ],
)
def test_a_wrong_edit_changes_nothing(document, folder, edit):
    before = document.study, contents(folder)
    with pytest.raises(InputError):
        edit(document)
    assert (document.study, contents(folder)) == before


def test_a_diagnosis_goes_to_the_whole_specimen(document, folder):
    document.edit_row(1, specimen="P0")
    document.edit_row(0, diagnosis="benign")
    document.edit_row(1, diagnosis="malignant")
    assert [row.diagnosis for row in Study.open(folder).rows] == ["malignant", "malignant", None]


def test_an_image_is_added_once(document, folder):
    document.add_rows([Row(str(folder / "images" / "P0_scan.tif"))])
    assert len(document.study.rows) == 3


def test_a_folder_that_cannot_be_written_to_continues_as_a_draft(document, folder):
    warnings = []
    document.warned.connect(warnings.append)
    (folder / "annotations").rename(folder / "gone")
    (folder / "annotations").write_text("in the way")
    document.store_annotation(0, ())
    assert document.is_draft
    assert "cannot be written" in warnings[0]


def test_a_new_study_takes_the_classes_of_its_kind_and_a_painted_one_keeps_its_own(document):
    new = Document(Jobs())
    for each in (new, document):
        each.configure(kind="nbi")
    assert new.study.classes[0].name == "Group I"
    assert document.study.classes[0].name == "background"


def test_a_draft_is_not_saved_over_a_study(folder):
    with pytest.raises(InputError, match="already holds a study"):
        move_study(Document(Jobs()).study, folder)
