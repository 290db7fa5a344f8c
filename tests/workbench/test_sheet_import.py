"""A lab's own sheet fills the study's rows, or is refused with its cause."""

import pytest

from napari_ocm_lbp import InputError, Study
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.workbench.sheet_import import import_sheet, plan_sheet
from tests.files.test_tables import workbook


@pytest.fixture
def take(tmp_path):
    def take(text, images=("a.tif", "b.ome.tif"), specimen=None, **choices):
        study = Study(tmp_path / "study", tuple(Row(image, specimen) for image in images))
        (tmp_path / "sheet.csv").write_text(text, encoding="utf-8")
        import_sheet(study, plan_sheet(study, tmp_path / "sheet.csv"), **choices)
        return Study.open(study.folder, check_files=False).rows

    return take


@pytest.mark.parametrize(
    "text",
    [
        "File,Patient,Diagnosis\na.tif,P1,benign\nb.ome.tif,P2,malignant\n",
        "Our scans\n\nPatient ID;Scan;Pathology\nP2;B;invasive carcinoma\nP1;A;Normal\n;c;\n",
        "Where,Case no.,x\nD:\\scans\\a.png,P1,Benign\n/data/b.tif,P2,MALIGNANT\nTotal,2,\n",
    ],
)
def test_rows_are_matched_by_file_name_under_any_heading(take, text):
    assert [(r.specimen, r.diagnosis) for r in take(text)] == [
        ("P1", "benign"),
        ("P2", "malignant"),
    ]


def test_other_columns_are_kept_and_the_study_opens_again(take):
    first, _ = take('scan,Age,Slice,um/px,Secret\na,61,3,"2,5",x\n', uses={"Secret": None})
    assert (first.extra, first.pixel_size_um) == ({"Age": "61", "my Slice": "3"}, 2.5)


def test_the_patient_and_not_the_finer_specimen_is_held_out(take):
    rows = take("scan,Specimen,Patient\na,S1,P1\nb,S2,P1\n")
    assert [row.specimen for row in rows] == ["P1", "P1"]


def test_numbered_images_are_found_without_their_zeros(take):
    rows = take("Patient,File\n1,2\n2,1\n", ["001.tif", "002.tif"])
    assert [row.specimen for row in rows] == ["2", "1"]
    with pytest.raises(InputError, match="Several columns"):
        take("Patient,Scan\n1,2\n2,1\n", ["001.tif", "002.tif"])


def test_equal_names_are_told_apart_by_folder_and_never_guessed(take):
    rows = take("scan,case\nx/a.tif,P1\na.tif,P2\n", ["x/a.tif", "y/a.tif"])
    assert [row.specimen for row in rows] == ["P1", None]


def test_a_sheet_of_patients_is_matched_by_specimen(take):
    rows = take("Patient,Dx\np 1,malignant\n", specimen="P1")
    assert [row.diagnosis for row in rows] == ["malignant"] * 2


def test_the_labs_own_words_need_a_meaning(take):
    text = "scan,diagnosis\na,B2\nb,pending\n"
    with pytest.raises(InputError, match="row 2: diagnosis is 'B2'"):
        take(text)
    rows = take(text, diagnoses={"b2": "benign", "pending": None})
    assert [row.diagnosis for row in rows] == ["benign", None]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("scan,case\na,P1\na.tif,P2\n", "row 3: gives a.tif the specimen 'P2'"),
        ("scan,case,dx\na,P1,benign\nb,P1,malignant\n", "P1 is malignant here"),
        ("scan,um/px\na,2,5\n", "row 2: has more cells"),
        ("scan,case\nq,P1\n", "no column holds the names"),
        ("a.tif,P1\n", "needs a row of headings"),
    ],
)
def test_a_contradiction_or_a_wrong_sheet_is_refused(take, tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        take(text)
    assert not (tmp_path / "study/study.csv").exists()


def test_an_excel_sheet_gives_its_numbers_as_shown_and_fills_merged_cells(tmp_path):
    rows = [["Scan", "Patient", "Age"], ["a", 7, 61], ["b", None, 61]]
    workbook(tmp_path / "lab.xlsx", [rows], merged="B2:B3")
    study = Study(tmp_path / "study", (Row("a.tif"), Row("b.tif")))
    study = import_sheet(study, plan_sheet(study, tmp_path / "lab.xlsx"))
    assert [(row.specimen, row.extra) for row in study.rows] == [("7", {"Age": "61"})] * 2
