import pickle
from dataclasses import replace

import numpy as np
import pytest
import shapely
from PIL import Image

from napari_ocm_lbp.errors import InputError, Notice
from napari_ocm_lbp.files.annotation import Mask, Region
from napari_ocm_lbp.files.geojson import write_regions
from napari_ocm_lbp.study.classes import NBI_CLASSES, OCM_CLASSES, with_classes
from napari_ocm_lbp.study.editing import remove_class, rename_class, save_as
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.saving import ChangedOnDiskError
from napari_ocm_lbp.study.settings import Settings
from napari_ocm_lbp.study.study import Study

LABELS = np.uint8([[0, 1], [2, 2]])
STROKES = Mask(LABELS, ("tumor", "fat", "unpainted"), (4, 4), strokes=True)
BOX = shapely.box(0, 0, 4, 4)
SHAPE = (8, 8)


@pytest.fixture
def make(tmp_path):
    """Write a study of four images and a mask, and return its folder."""

    def write(rows=None, classes=None, images=("a.png", "b.png", "a/scan.png", "b/scan.png")):
        folder = tmp_path / "study"
        for name in (*images, "mask.png") if rows else images:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(LABELS.repeat(4, 0).repeat(4, 1)).save(folder / name, "PNG")
        for name, text in ("study.csv", rows), ("classes.csv", classes):
            if text:
                (folder / name).write_text(text, "utf-8")
        return folder

    return write


def names(study):
    return [c.name for c in study.classes]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_messy_table_opens_and_keeps_its_layout(make):
    table = (
        "Our study\nNotes;Image;Patient;Pixel size (µm);Label\n=1+1;.\\a\\scan.png;007;0,5; FAT\n"
    )
    folder = make(table, "Name,Colour,Stain\nFat,red,H&E\n")
    study = Study.open(folder / "study.csv")
    row = Row("a/scan.png", "007", "Fat", pixel_size_um=0.5, extra={"Notes": "=1+1"})
    assert study.rows == (row,)
    assert study.image(row).pixel_size_um == 0.5
    assert study.save() == Study.open(folder) == pickle.loads(pickle.dumps(study))
    assert (folder / "study.csv").read_text("utf-8-sig").splitlines() == [
        *table.splitlines()[:2],
        "'=1+1;a/scan.png;007;0,5;Fat",
    ]
    assert (folder / "classes.csv").read_text() == "Name,Colour,Stain\nFat,#ff0000,H&E\n"


def test_all_problems_are_listed_at_once_by_row(make):
    rows = (
        "image,specimen,label,diagnosis,confidence\n"
        "a.png,P1,tumr,benign,2\n\nb.png,p 1,,Malignant,\ngone.png,,,maybe,\na.png,P2,,,0,5\n,P3\n"
    )
    with pytest.raises(InputError) as caught:
        Study.open(make(rows, "name,role,color\ntumor,bad,\nTumor,,rainbow\n"))
    expected = [
        "12 problems",
        "classes.csv, row 2: role",
        "classes.csv, row 3: color",
        "classes.csv, row 3: the class 'Tumor' is listed twice",
        "row 2: confidence",
        "row 2: the label 'tumr' is not in classes.csv. Did you mean",
        "row 4: specimen P1 is malignant here, but benign in study.csv, row 2",
        "row 5: diagnosis",
        "row 5: the image gone.png is missing",
        "row 5: specimen is empty",
        "row 6: it has more cells",
        "row 6: a.png is of specimen P2 here, but of P1",
        "row 7: image is empty",
    ]
    for part, line in zip(expected, str(caught.value).splitlines(), strict=True):
        assert part in line


def test_missing_values_as_r_writes_them(make):
    rows = '"","image","specimen","annotation","confidence"\n"1","a.png","NA",NA,NA'
    assert Study.open(make(rows)).rows == (Row("a.png", "NA", extra={"(column 1)": "1"}),)


def test_one_patient_is_never_split(make):
    rows = "image,specimen,diagnosis\na.png,P 01,\nb.png,p01, BENIGN\nb.png,,\na/scan.png,P1,\n"
    study = Study.open(make(rows))
    assert [study.specimen_of(row) for row in study.rows] == ["P 01", "P 01", "P 01", "P1"]
    assert (study.diagnoses, study.has_specimen_names) == ({"P 01": "benign"}, True)


def test_without_names_each_file_is_a_specimen(make):
    study = Study.open(make("image,plane\na/scan.png,0\n./a/scan.png,1\nb/scan.png,\n"))
    assert [study.specimen_of(row) for row in study.rows] == ["a/scan.png"] * 2 + ["b/scan.png"]
    assert not study.has_specimen_names


@pytest.mark.parametrize("rows", ["image\n", "image\ngone.png", "image,specimen\na.png,1\nb.png,"])
def test_unfinished_work_opens_only_for_editing(make, rows):
    folder = make(rows)
    with pytest.raises(InputError) as caught:
        Study.open(folder)
    study = Study.open(folder, check_files=False).save()
    with pytest.raises(InputError) as again:
        study.check()
    assert str(again.value) == str(caught.value)


def test_folders_are_studies(make):
    folder = make(images=["Tumour/10.png", "Tumour/2.PNG", "Tumour/._2.png", "stroma/p1/1.png"])
    before = contents(folder)
    study = Study.open(folder)
    assert [(r.image, r.label) for r in study.rows] == [
        ("stroma/p1/1.png", "stroma"),
        ("Tumour/2.PNG", "Tumour"),
        ("Tumour/10.png", "Tumour"),
    ]
    assert [c.role for c in study.classes] == ["benign", "tumor"]
    assert study.classes[0].color == OCM_CLASSES[3].color
    assert Study.open(folder / "Tumour").rows == (Row("2.PNG"), Row("10.png"))
    assert contents(folder) == before


def test_a_folder_of_tiles_is_one_image(make):
    tiles = [f"s1/tile_r{row}_c{col}.png" for row in (1, 2) for col in (1, 2)]
    folder = make(images=tiles)
    for study in Study.open(folder), Study.open(folder / "s1"):
        assert [study.image(row).shape for row in study.rows] == [(16, 16)]


def test_a_folder_of_masks_is_not_taken_for_a_class(make):
    with pytest.raises(InputError, match="look like masks"):
        Study.open(make(images=["images/1.png", "masks/2.png"]))


def test_other_headings_and_a_code_fence(make):
    study = Study.open(make("```csv\nPath,Subject,Class\na.png,7,fat\nb.png,7,#N/A\n```"))
    assert study.rows == (Row("a.png", "7", "fat"), Row("b.png", "7"))


def test_split_folders_are_no_classes(make):
    study = Study.open(make(images=["train/fat/1.png", "Test/fat/1.png", "train/tumor/2.png"]))
    assert [row.label for row in study.rows] == ["fat", "fat", "tumor"]


def test_folders_within_classes_are_specimens(make):
    folder = make(images=["fat/p1/1.png", "fat/p1/2.png", "fat/p2/1.png", "tumor/p1/1.png"])
    with pytest.warns(Notice, match="taken for specimens"):
        study = Study.open(folder)
    assert [row.specimen for row in study.rows] == ["p1", "p1", "p2", "p1"]


def test_default_colors_are_distinct_up_to_the_limit():
    classes = with_classes(OCM_CLASSES, map(str, range(245)))
    assert len({c.color for c in classes}) == 250
    with pytest.raises(InputError, match="over the limit"):
        with_classes(classes, ["one more"])


@pytest.mark.parametrize("classes", [OCM_CLASSES, NBI_CLASSES])
def test_a_new_study_from_a_template(tmp_path, classes):
    study = Study(tmp_path / "new", (), classes, Settings(kind="nbi")).save()
    assert Study.open(study.folder, check_files=False) == study


def test_classes_inside_annotations_are_the_study_s(make):
    folder = make("image,annotation\na.png,r.geojson\nb.png,mask.png", "name\nFat\nstroma")
    regions = [Region(BOX, label) for label in ("FAT ", "duct", "Ignore*", None)]
    write_regions(folder / "r.geojson", regions, {})
    with pytest.warns(Notice, match="'duct'"):
        study = Study.open(folder)
    assert names(study) == ["Fat", "stroma", "class 1", "class 2", "duct"]
    labels = [r.label for r in study.annotation(study.rows[0], SHAPE)]
    assert labels == ["Fat", "duct", "Ignore*", None]
    renamed = rename_class(study, "class 2", "lobule")
    assert renamed.annotation(renamed.rows[1], SHAPE).classes == ("class 1", "lobule")


def test_shapes_without_a_class_are_not_dropped_in_silence(make):
    folder = make("image,annotation\na.png,r.geojson")
    write_regions(folder / "r.geojson", [Region(BOX)], {})
    with pytest.warns(Notice, match="name no class"):
        Study.open(folder)


def test_a_label_takes_its_own_area_or_all_that_is_marked(make):
    rows = "image,annotation,label\na.png,mask.png,fat\nb.png,mask.png,duct"
    study = Study.open(make(rows))
    mask = study.annotation(study.rows[1], SHAPE)
    assert (mask.classes, mask.labels[::4, ::4].tolist()) == (("duct",), [[0, 1], [1, 1]])
    study = Study.open(make(rows, "name,value\ntumor,1\nfat,2\nduct,3"))
    assert study.annotation(study.rows[0], SHAPE).labels[::4, ::4].tolist() == [[0, 0], [1, 1]]
    with pytest.raises(InputError, match="marks fat and tumor, but not duct"):
        study.annotation(study.rows[1], SHAPE)


def test_stored_annotations_get_files_of_their_own_and_move_with_the_study(make):
    rows = "image,plane,annotation\na/scan.png,,mask.png\nb/scan.png,0,\nb/scan.png,1,"
    folder = make(rows, "name,value\nx,1\ny,2")
    imported = (folder / "mask.png").read_bytes()
    study = first = Study.open(folder)
    for row in first.rows + first.rows:
        study = study.store_annotation(row, STROKES)
    assert len(list((folder / "annotations").glob("*.png"))) == 3
    assert (folder / "mask.png").read_bytes() == imported
    moved = Study.open(folder.rename(folder.with_name("moved")))
    assert names(moved) == ["x", "y", "tumor", "fat"]
    mask = moved.annotation(moved.rows[2], SHAPE)
    assert (mask.classes, mask.strokes) == (("tumor", "fat"), True)
    assert np.array_equal(mask.labels, LABELS)


@pytest.mark.parametrize("name", ["study.csv", "classes.csv", "settings.toml"])
def test_someone_else_s_tables_are_not_overwritten(make, name):
    study = Study.open(make("image\na.png"))
    (study.folder / name).write_text("theirs")
    before = contents(study.folder)
    for edit in study.save, lambda: study.store_annotation(0, STROKES):
        with pytest.raises(ChangedOnDiskError, match=name):
            edit()
    assert contents(study.folder) == before


def test_someone_else_s_annotation_is_not_overwritten(make):
    ours = Study.open(make("image\na.png")).store_annotation(0, (Region(BOX, "fat"),))
    theirs = (Region(BOX, "fat", 0.5),)
    Study.open(ours.folder).store_annotation(0, theirs)
    with pytest.raises(ChangedOnDiskError, match="geojson"):
        ours.store_annotation(0, ())
    assert ours.annotation(ours.rows[0], SHAPE) == theirs


@pytest.mark.parametrize(
    "row", [Row("b.png", "P1", diagnosis="malignant"), Row("b.png", confidence=7.0), Row("")]
)
def test_what_would_not_open_again_is_not_saved(make, row):
    study = Study.open(make("image,specimen,diagnosis\na.png,P1,benign"))
    with pytest.raises(InputError):
        replace(study, rows=(*study.rows, row)).save()
    assert Study.open(study.folder) == study


def test_renaming_and_removing_reach_every_annotation(make):
    study = Study.open(make("image,label\na.png,\nb.png,\na/scan.png,fat"))
    study = study.store_annotations({0: STROKES, 1: (Region(BOX, "fat"),)})
    with pytest.raises(InputError, match="listed twice"):
        rename_class(study, "fat", "Tumor")
    remove_class(rename_class(study, "fat", "adipose"), "tumor")
    study = Study.open(study.folder)
    assert names(study) == ["adipose"] == [study.rows[2].label]
    assert study.annotation(study.rows[0], SHAPE).labels.tolist() == [[0, 0], [1, 1]]
    assert study.annotation(study.rows[1], SHAPE) == (Region(BOX, "adipose"),)


def test_save_as_takes_the_annotations_along(make, tmp_path):
    draft = Study.open(make("image\na.png")).store_annotation(0, STROKES)
    save_as(draft, tmp_path).store_annotation(0, STROKES)
    assert Study.open(tmp_path).rows == (replace(draft.rows[0], image="study/a.png"),)
    with pytest.raises(InputError, match="already exists"):
        save_as(draft, tmp_path)


@pytest.mark.parametrize(
    ("name", "rows", "classes", "specimens"),
    [
        ("larynx-nbi", 1320, 4, 3),
        ("ce-nbi", 311, 3, 44),
        ("kather2016", 1200, 8, 10),
        ("kvasir-seg", 100, 2, 100),
    ],
)
def test_real_studies_open(shared, name, rows, classes, specimens):
    study = Study.open(shared / "data" / name)
    assert (len(study.rows), len(study.classes)) == (rows, classes)
    assert len(set(map(study.specimen_of, study.rows))) == specimens


def test_real_labels_and_lossy_masks(shared):
    assert names(Study.open(shared / "data" / "octdl")) == ["epiretinal membrane", "normal"]
    study = Study.open(shared / "data" / "kvasir-seg")
    for row in study.rows[::10]:
        gray = np.array(Image.open(study.path_of(row.annotation)).convert("L"))
        mask = study.annotation(row, gray.shape)
        assert mask.classes == ("mucosa", "polyp")
        assert np.array_equal(mask.labels, 1 + (gray > 127))


@pytest.mark.parametrize(
    ("heading", "meant"),
    [
        ("Patient No.", "specimen"),
        ("Pat-ID", "specimen"),
        ("Sample ID", "specimen"),
        ("mouse", "specimen"),
        ("specimin", "specimen"),
        ("patinet", "specimen"),
        ("Pixel size (mm)", "pixel_size_um"),
        ("µm/px", "pixel_size_um"),
        ("Slice", "plane"),
        ("mask_path", "annotation"),
        ("diagnose", "diagnosis"),
        ("lable", "label"),
    ],
)
def test_a_heading_that_may_mean_one_of_ours_is_asked_about(make, heading, meant):
    with pytest.raises(InputError, match=f"If it means {meant}, head it '{meant}'"):
        Study.open(make(f"image,{heading}\na.png,1"))
    assert Study.open(make(f"image,my {heading}\na.png,1")).rows[0].extra == {f"my {heading}": "1"}


@pytest.mark.parametrize("name", ["classes.csv.csv", "settings.toml.txt"])
def test_a_file_of_ours_with_a_second_suffix_is_asked_about(make, name):
    folder = make("image\na.png")
    (folder / name).touch()
    with pytest.raises(InputError, match=f"{name} is not read"):
        Study.open(folder)


def test_the_user_s_own_columns_are_left_alone(make):
    own = ["Patient No", "site", "notes", "age", "date", "scanner", "patient age", "place", "files"]
    study = Study.open(make(f"image,specimen,{','.join(own)}\na.png,P1" + ",x" * len(own)))
    assert list(study.rows[0].extra) == own
