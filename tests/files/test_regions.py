import gzip
import json
import zipfile

import numpy as np
import pytest
import shapely
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi
from shapely.geometry import mapping

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import Region
from napari_ocm_lbp.files.annotation_reading import annotated_planes, named_classes, read_annotation
from napari_ocm_lbp.files.geojson import write_regions
from napari_ocm_lbp.files.image import Image

RING = shapely.box(0.1, 1 / 3, 20, 20) - shapely.box(5, 5, 10, 10)
SQUARE = mapping(shapely.box(0, 0, 4, 4))


def geojson(tmp_path, data, encoding="utf-8"):
    (tmp_path / "r.geojson").write_text(json.dumps(data), encoding)
    return tmp_path / "r.geojson"


def roi_set(path, rois):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("__MACOSX/._0.roi", b"junk")
        for index, (name, position) in enumerate(rois):
            roi = ImagejRoi.frompoints([[0, 0], [8, 0], [8, 8]], name=name, position=position)
            archive.writestr(f"{index}.roi", roi.tobytes())
    return path


@pytest.mark.parametrize(
    "regions",
    [
        (),
        (Region(RING, name="just a name"),),
        (Region(RING, "µ", 0.0, "first"), Region(RING | shapely.box(30, 0, 31, 1), "Exclude", 0.7)),
    ],
)
def test_regions_round_trip_exactly(tmp_path, regions):
    write_regions(tmp_path / "r.geojson", regions, {})
    assert read_annotation(tmp_path / "r.geojson") == regions


def test_what_we_write_has_the_properties_that_qupath_reads(tmp_path):
    bow_tie = shapely.Polygon([(0, 0), (4, 4), (4, 0), (0, 4)])
    write_regions(tmp_path / "r.geojson", [Region(bow_tie, "tumor", 0.5)], {"tumor": "#0000ff"})
    (feature,) = json.loads((tmp_path / "r.geojson").read_text())["features"]
    assert feature["properties"] == {
        "objectType": "annotation",
        "classification": {"name": "tumor", "color": [0, 0, 255]},
        "measurements": {"confidence": 0.5},
    }
    assert shapely.geometry.shape(feature["geometry"]).is_valid


@pytest.mark.parametrize(
    ("properties", "label"),
    [
        ({"classification": {"names": ["Tumor", "Positive"]}}, "Tumor: Positive"),
        ({"classification": "fat", "name": "first", "measurements": []}, "fat"),
        ({"name": "fat"}, "fat"),
        (None, None),
    ],
)
def test_where_the_class_may_be(tmp_path, properties, label):
    path = geojson(tmp_path, [{"geometry": SQUARE, "properties": properties}], "utf-8-sig")
    assert [region.label for region in read_annotation(path)] == [label]


def test_regions_stay_on_their_slice(tmp_path):
    features = [
        {"geometry": SQUARE, "properties": {"name": "a"}},
        {"geometry": {**SQUARE, "plane": {"c": -1, "z": 2, "t": 0}}, "properties": {"name": "b"}},
    ]
    for path in geojson(tmp_path, features), roi_set(tmp_path / "r.zip", [("a", 0), ("b", 2)]):
        found = [[r.label for r in read_annotation(path, plane=plane)] for plane in range(3)]
        assert found == [["a"], [], ["b"]]


def test_the_roi_manager_numbers_do_not_split_a_class(tmp_path):
    path = roi_set(tmp_path / "r.zip", [(name, None) for name in ("fat", "fat-1", "grade-2")])
    assert [region.label for region in read_annotation(path)] == ["fat", "fat", "grade-2"]


@pytest.mark.parametrize("name", ["r.geojson", "r.roi", "r.zip", "r.png", "r.docx"])
@pytest.mark.parametrize(
    "content", [b"", b'{"features": [{"geo', b'{"shapes": []}', b"[1]", b"Iout\0\xe4", None]
)
def test_a_broken_file_gets_one_line(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name) as caught:
        read_annotation(tmp_path / name)
    assert "\n" not in str(caught.value)


def test_files_from_qupath(shared):
    folder = shared / "formats" / "geojson"
    regions = read_annotation(folder / "TD_01_verysmall_mIF.geojson")
    assert sorted(r.label for r in regions) == ["class_1"] * 3 + ["class_2"] * 3
    areas = [25131.5, 13107.4, 29223.0, 55391.8, 15579.0, 10332.0]
    assert [r.geometry.area for r in regions] == pytest.approx(areas, abs=0.06)
    (bare,) = read_annotation(folder / "polygon.geojson")
    assert (bare.label, len(bare.geometry.geoms)) == (None, 3)
    assert sum(len(part.interiors) for part in bare.geometry.geoms) == 26
    assert bare.geometry.area == pytest.approx(54694789.6, abs=0.06)
    named = read_annotation(folder / "qupath05.geojson")
    assert [(r.label, r.geometry.area) for r in named] == [
        ("UT", 51687.5),
        ("I", 71159.0),
        ("I", 46151.5),
    ]


def test_files_from_imagej(shared):
    def read(name):
        return read_annotation(shared / "formats" / "imagej-roi" / name)

    assert [(r.name, r.label) for r in read("RoiSet.zip")] == [
        ("0001-0058-0049", None),
        ("0001-0118-0086", None),
    ]
    assert sorted(r.name for r in read("ijzip.zip")) == ["oval", "rect"]
    (ring,) = read("composite-rect-in-rect.roi")
    assert ring.geometry.equals(shapely.box(40, 61, 101, 103) - shapely.box(53, 75, 84, 93))
    assert ring.rasterize((200, 200))[1].sum() == 2004
    assert read("oval-left.roi")[0].geometry.bounds == pytest.approx((-3, 1, 3, 7))
    assert read("subpixel_rectangle.roi")[0].geometry.bounds == (4, 5, 8, 10)
    (polygon,) = read("polygon.roi")
    assert (polygon.label, polygon.geometry.bounds) == ("polygon", (65, 49, 174, 138))
    assert len(polygon.geometry.exterior.coords) == 11 + 1


def qupath(name, kind="annotation", plane=None, **more):
    geometry = {**SQUARE, "plane": plane} if plane else SQUARE
    properties = {"objectType": kind, "classification": {"name": name}, **more}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def test_of_a_qupath_hierarchy_all_annotations_count_and_nothing_else(tmp_path):
    old_cell = {"id": "PathCellObject", "geometry": SQUARE, "properties": {"classification": "T"}}
    tumor = qupath("Tumor", childObjects=[qupath("Positive", "cell"), qupath("Ignore*"), old_cell])
    working_area = qupath("Region*", childObjects=[qupath("Stroma", childObjects=[tumor])])
    root = {"geometry": {}, "properties": {"objectType": "root", "childObjects": [working_area]}}
    regions = read_annotation(geojson(tmp_path, {"root": root}))
    assert [region.label for region in regions] == ["Stroma", "Tumor", "Ignore*"]
    with pytest.raises(InputError, match="detections, but no annotations"):
        read_annotation(geojson(tmp_path, [qupath("Tumor", "tile")]))


def test_compressed_geojson_under_any_name(tmp_path):
    text = json.dumps([qupath("Tumor")])
    (tmp_path / "a.geojson.gz").write_bytes(gzip.compress(text.encode()))
    (tmp_path / "a.txt").write_text(text, "utf-16")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("__MACOSX/._a.geojson", "junk")
        archive.writestr("a.geojson", text)
    for path in tmp_path.iterdir():
        assert named_classes(path) == ("Tumor",)


def test_regions_keep_their_planes(tmp_path):
    assert annotated_planes(geojson(tmp_path, [qupath("a")])) == (0,)
    assert annotated_planes(geojson(tmp_path, SQUARE)) is None
    stack = Image.from_array(np.zeros((2, 5, 20, 20)))
    path = geojson(tmp_path, [qupath("a", plane={"z": 2, "t": 1}), qupath("b", plane={"z": 2})])
    roi = ImagejRoi.frompoints([[0, 0], [8, 0], [8, 8]], name="a", z=2, t=1)
    roi.tofile(tmp_path / "a.roi")
    write_regions(tmp_path / "ours.geojson", read_annotation(path, stack=stack), {})
    for each in (path, tmp_path / "a.roi", tmp_path / "ours.geojson"):
        assert [r.label for r in read_annotation(each, plane=7, stack=stack)] == ["a"]
        assert annotated_planes(each, stack)[-1] == 7


def test_imagej_curves(tmp_path):
    turns = np.arange(6) * np.pi / 3
    spline = ImagejRoi.frompoints(100 + 80 * np.c_[np.cos(turns), np.sin(turns)])
    spline.roitype = ROI_TYPE.POLYGON
    spline.options |= ROI_OPTIONS.SPLINE_FIT
    spline.tofile(tmp_path / "spline.roi")
    (circle,) = read_annotation(tmp_path / "spline.roi")
    assert circle.geometry.area == pytest.approx(np.pi * 80**2, rel=0.01)
    # A parabola 30 high over a base of 60 holds two thirds of its box.
    path = np.float32([0, 0, 0, 2, 30, 60, 60, 0, 4])
    arch = ImagejRoi(roitype=ROI_TYPE.RECT, multi_coordinates=path, shape_roi_size=len(path))
    arch.tofile(tmp_path / "arch.roi")
    assert read_annotation(tmp_path / "arch.roi")[0].geometry.area == pytest.approx(1200, rel=0.01)


@pytest.mark.parametrize(
    ("name", "text", "program"),
    [
        ("a.json", '{"version": "5", "shapes": []}', "labelme"),
        ("a.json", '{"info": {}, "categories": []}', "COCO"),
        ("a.xml", '<?xml version="1.0"?><Annotations MicronsPerPixel="1">', "Aperio"),
        ("a.xml", "<ASAP_Annotations><Annotations>", "ASAP"),
        ("a.csv", "index,shape-type,vertex-index", "napari"),
        ("a.qpdata", "", "QuPath"),
        ("a.txt", "0 0.5 0.5 0.1 0.1", "no annotation that we know"),
    ],
)
def test_another_annotation_format_gets_its_name_and_ours(tmp_path, name, text, program):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{program}.*We read masks, GeoJSON"):
        named_classes(tmp_path / name)
