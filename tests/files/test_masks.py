import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files import masks
from napari_ocm_lbp.files.annotation import EXCLUDED, Mask
from napari_ocm_lbp.files.annotation_reading import named_classes, read_annotation
from napari_ocm_lbp.files.imported_masks import LegendEntry
from napari_ocm_lbp.files.masks import write_mask
from napari_ocm_lbp.files.ome_tiff import write_mask_tiff
from napari_ocm_lbp.files.reading import read_image

LABELS = np.zeros((40, 60), np.uint8)
LABELS[8:24, 8:32], LABELS[24:, 40:] = 1, 2
COLORS = np.uint8([[0, 0, 0], [255, 0, 0], [0, 0, 255]])
LEGEND = (LegendEntry("tumor", 1, "#ff0000"), LegendEntry("fat", 2, "#0000ff"))
BY_COLOR = tuple(LegendEntry(entry.name, None, entry.color) for entry in LEGEND)


def saved(path, array, palette=None):
    picture = Image.fromarray(array)
    if palette is not None:
        picture.putpalette(palette.tobytes())
    picture.save(path)
    return path


def exported(path, mask):
    write_mask_tiff(path, mask, {"µ-tumor": "#ff0000"}, (2.0, 0.5))


@pytest.mark.parametrize(("name", "write"), [("m.png", write_mask), ("m.ome.tif", exported)])
def test_our_masks_read_back_in_the_same_place(tmp_path, name, write):
    labels = np.random.default_rng(0).choice(np.uint8([0, 1, 3, EXCLUDED]), (11, 6))
    write(tmp_path / name, Mask(labels, ("µ-tumor", "unused", "<b>"), (100, 100), strokes=True))
    mask = read_annotation(tmp_path / name, (1010, 520), LEGEND)
    assert np.array_equal(mask.labels, labels)
    assert mask.classes == ("µ-tumor", "unused", "<b>")
    assert (mask.scale, mask.strokes) == ((100, 100), True)
    assert named_classes(tmp_path / name) == ("µ-tumor", "<b>")
    with pytest.raises(InputError, match=r"1100 x 600 px, but the image is 2020 x 1040"):
        read_annotation(tmp_path / name, (2020, 1040))


def test_an_exported_map_is_an_image_with_its_own_pixel_size(tmp_path):
    exported(tmp_path / "m.ome.tif", Mask(LABELS, ("a", "b"), (100, 50)))
    image = read_image(tmp_path / "m.ome.tif")
    assert image.spacing_um == pytest.approx((200, 25))
    assert np.array_equal(image.pixels[:, :], LABELS)


def test_a_mask_of_a_newer_format_is_refused(tmp_path, monkeypatch):
    write_mask(tmp_path / "m.png", Mask(LABELS, ("a", "b")))
    monkeypatch.setattr(masks, "FORMAT_VERSION", 1)
    with pytest.raises(InputError, match="format version 2"):
        read_annotation(tmp_path / "m.png")


FORMS = {
    "gray.png": lambda path: saved(path, LABELS),
    "deep.png": lambda path: saved(path, LABELS.astype(np.uint16)),
    "gray-as-rgb.png": lambda path: saved(path, np.dstack([LABELS] * 3)),
    "palette.png": lambda path: saved(path, LABELS, COLORS[::-1]),
    "palette.bmp": lambda path: saved(path, LABELS, COLORS),
    "palette.tif": lambda path: saved(path, LABELS, COLORS),
    "color.png": lambda path: saved(path, COLORS[LABELS]),
    "color.tif": lambda path: saved(path, COLORS[LABELS]),
    "transparent.png": lambda path: saved(
        path, np.uint8([[9, 9, 9, 0], [255, 0, 0, 128], [0, 0, 255, 255]])[LABELS]
    ),
    "int32.tif": lambda path: tifffile.imwrite(path, LABELS.astype(np.int32)),
    "float.tif": lambda path: tifffile.imwrite(path, LABELS.astype(np.float32)),
    "array.npy": lambda path: np.save(path, LABELS.astype(np.int64)),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_mask_reads_alike(tmp_path, name):
    FORMS[name](tmp_path / name)
    mask = read_annotation(tmp_path / name, (80, 120), LEGEND)
    names = np.array(["", *mask.classes])[mask.labels]
    assert np.array_equal(names, np.array(["", "tumor", "fat"])[LABELS])
    assert (mask.scale, mask.strokes) == ((2, 2), False)


def test_a_palette_names_classes_by_color_where_they_have_no_values(tmp_path):
    path = saved(tmp_path / "m.png", LABELS, COLORS[[0, 2, 1]])
    assert read_annotation(path, None, BY_COLOR).classes == ("fat", "tumor")


@pytest.mark.parametrize(
    ("array", "legend"),
    [
        (COLORS[LABELS], BY_COLOR),
        (np.uint8([0, 120, 255])[LABELS], (LegendEntry("tumor", 120), LegendEntry("fat", 255))),
    ],
)
def test_a_lossy_mask_snaps_to_its_classes(tmp_path, array, legend):
    array = np.roll(array.repeat(4, 0).repeat(4, 1), 3, (0, 1))
    mask = read_annotation(saved(tmp_path / "m.jpg", array), None, legend)
    expected = np.array(["", "tumor", "fat"])[np.roll(LABELS.repeat(4, 0).repeat(4, 1), 3, (0, 1))]
    assert (np.array(["", *mask.classes])[mask.labels] == expected).mean() > 0.98


@pytest.mark.parametrize(
    ("array", "legend", "classes"),
    [
        (LABELS, (), ("class 1", "class 2")),
        (LABELS > 0, (), ("foreground",)),
        (np.uint8(LABELS > 0) * 255, (), ("foreground",)),
        (np.uint8(LABELS > 0) * 255, LEGEND[:1], ("tumor",)),
        (LABELS > 0, LEGEND, ("tumor",)),
        (LABELS > 0, (LegendEntry("mucosa", 0), LegendEntry("polyp", 255)), ("mucosa", "polyp")),
        (COLORS[LABELS], (), ("color #0000ff", "color #ff0000")),
    ],
)
def test_class_names(tmp_path, array, legend, classes):
    mask = read_annotation(saved(tmp_path / "m.png", array), None, legend)
    assert mask.classes == mask.used_classes() == classes


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("m.png", LABELS * 2, "no class has the value 4"),
        ("m.png", np.uint8(LABELS > 0) * 255, "no class has the value 255"),
        ("m.png", COLORS[LABELS] // 2, "no class has the color #00007f"),
        ("m.jpg", LABELS * 60, "lossy mask"),
        ("m.tif", np.float32(LABELS) / 3, "fractions"),
        ("m.png", LABELS.T, "60 x 40 px and its image 40 x 60"),
    ],
)
def test_what_cannot_be_interpreted_is_reported(tmp_path, name, array, message):
    with pytest.raises(InputError, match=message):
        read_annotation(saved(tmp_path / name, array), (40, 60), LEGEND)


def test_a_shrunk_mask_may_be_rounded_either_way(tmp_path):
    path = saved(tmp_path / "m.png", LABELS)
    assert read_annotation(path, (395, 609)).scale == (395 / 40, 609 / 60)


@pytest.mark.parametrize("name", ["m.png", "m.tif", "m.jpg", "m.bmp", "own.png", "own.tif"])
@pytest.mark.parametrize("share", [0, 0.02, 0.6])
def test_a_cut_off_mask_gets_one_line(tmp_path, name, share):
    path = tmp_path / name
    noise = np.random.default_rng(0).integers(0, 3, (90, 90), np.uint8)
    writers = {"own.png": write_mask, "own.tif": exported}
    writers.get(name, lambda *_: saved(path, noise))(path, Mask(noise, ("a", "b")))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=name) as caught:
        read_annotation(path)
    assert "\n" not in str(caught.value)
    assert str(caught.value).count(name) == 1


@pytest.mark.parametrize(
    ("name", "shape", "areas", "ignored"),
    [
        ("DS_small_pixel_11_Slice11_mask.png", (1024, 100), {"foreground": 33104}, 0),
        (
            "apc2016_obj3_label.png",
            (907, 1210),
            {"class 1": 70975, "class 2": 23017, "class 3": 35925, "class 4": 490724},
            0,
        ),
        ("voc_2011_000003.png", (338, 500), {"class 5": 873, "class 15": 32900}, 9460),
    ],
)
def test_masks_from_other_programs(shared, name, shape, areas, ignored):
    mask = read_annotation(shared / "formats" / "mask" / name, shape)
    counts = np.bincount(mask.labels.ravel(), minlength=256)
    assert mask.labels.shape == shape
    assert dict(zip(mask.classes, counts[1:], strict=False)) == areas
    assert counts[EXCLUDED] == ignored


@pytest.mark.parametrize(
    ("marked", "software", "column"),
    [(True, None, 1), (np.uint8(255), "ImageJ", 1), (True, "A paint program", 0)],
)
def test_min_is_white_masks_are_not_turned_inside_out(tmp_path, marked, software, column):
    values = np.array([[False, True]] * 2) * marked
    tifffile.imwrite(tmp_path / "mask.tif", values, photometric="miniswhite", software=software)
    labels = read_annotation(tmp_path / "mask.tif").labels
    assert np.flatnonzero(labels[0]).tolist() == [column]
