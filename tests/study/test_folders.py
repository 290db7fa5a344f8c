"""Studies, batches and the dock agree on what a folder holds, and pass over no scan."""

import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import shapely

from napari_ocm_lbp.batch.jobs import Choices, find_jobs
from napari_ocm_lbp.errors import InputError, Notice
from napari_ocm_lbp.files.annotation import Region
from napari_ocm_lbp.files.geojson import write_regions
from napari_ocm_lbp.files.reading import read_image
from napari_ocm_lbp.study.pairing import pair_annotations
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.workbench.sources import rows_for
from tests.validation.studies import texture

WHOLE = texture(0.5, 0, 256)
MASK = np.uint8(np.arange(64) > 30)[None].repeat(64, 0) * 255


def save(path, pixels=None, kind=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = texture(0, list(path.name.encode())) if pixels is None else pixels
    PIL.Image.fromarray(pixels).save(path, kind)


def cut(folder, name):
    for row, column in np.ndindex(2, 2):
        save(
            folder / name.format(row + 1, column + 1),
            WHOLE[128 * row :, 128 * column :][:128, :128],
        )


def held(folder, tiles=None):
    """The images in a folder, which must be the same by every route."""
    study = Study.open(folder)
    batch = {job.path for job in find_jobs([folder], Choices(tiles=tiles))}
    assert batch == {Path(row.image) for row in rows_for(study, [folder], tiles=tiles)}
    assert tiles or batch == {study.path_of(row.image) for row in study.rows}
    return sorted(path.relative_to(folder).as_posix() for path in batch)


def test_content_decides_what_could_be_a_scan(tmp_path):
    save(tmp_path / "a.png")
    save(tmp_path / "deep/er/b.scan01", kind="TIFF")
    (tmp_path / "c.vendor").write_bytes(np.random.default_rng(0).bytes(9000))
    (tmp_path / "notes.txt").write_text("A day's scans. " * 999)
    (tmp_path / "a.json").write_text('{"exposure": 3}')
    with pytest.warns(Notice, match="1 of 3 images do not open"):
        assert held(tmp_path) == ["a.png", "c.vendor", "deep/er/b.scan01"]


@pytest.mark.parametrize("tiles", [None, "2x2"])
def test_what_lies_beside_tiles_is_kept(tmp_path, tiles):
    cut(tmp_path, "s_r{}_c{}.png")
    others = [f"other{number}.png" for number in range(5)]
    for name in others:
        save(tmp_path / name)
    cut(tmp_path / "then", "x{1}y{0}.png")
    assert held(tmp_path, tiles) == [".", *others, "then"]
    assert np.array_equal(read_image(tmp_path).pixels[:, :], WHOLE)


def test_what_lies_beside_a_configuration_is_kept(tmp_path):
    for name in "abc":
        save(tmp_path / f"{name}.png")
    (tmp_path / "TileConfiguration.txt").write_text("a.png; ; (0, 0)\nb.png; ; (64, 0)")
    assert held(tmp_path) == [".", "c.png"]


@pytest.mark.parametrize("halves_of_one", [False, True])
def test_names_alone_make_no_mosaic(tmp_path, halves_of_one):
    folder = tmp_path / "cases"
    for case, region in np.ndindex(3, 2):
        pixels = texture(0, case if halves_of_one else 10 * case + region, 256)
        save(folder / f"C{case}_R{region}.png", pixels[128 * region :][:128])
    with pytest.warns(Notice, match="give their grid, '2x3'"):
        assert len(held(folder)) == 6
    with pytest.raises(InputError, match="do not show one picture"):
        read_image(folder)
    assert read_image(folder, tiles="2x3").shape == (256, 768)
    (tmp_path / "study.csv").write_text("image\ncases")
    study = Study.open(tmp_path)
    assert study.image(study.rows[0]).shape == (256, 768)


@pytest.mark.parametrize(
    ("image", "annotation"),
    [
        ("Scan 1.ome.tif", "scan 1_Mask.png"),
        ("images/s.jpg", "masks/s.jpg"),
        ("ocm/s.v2.tif", "ground truth/s.v2.png"),
        ("s.tif", "qupath/s.tif.geojson"),
        ("s.tif", "s-RoiSet.zip"),
        ("01_image.png", "01_seg.png"),
        ("img01.png", "mask01.png"),
    ],
)
def test_names_that_pair(image, annotation):
    pairing = pair_annotations([Path(image), Path("s2.tif")], [Path(annotation), Path("t.roi")])
    assert (pairing.pairs, pairing.unpaired) == ({Path(image): Path(annotation)}, [Path("t.roi")])


def test_equal_names_are_told_apart_by_their_folders_or_not_at_all():
    images = [Path(name) for name in ("A/images/s.tif", "B/images/s.tif", "C/s.tif", "t.tif")]
    files = [Path(name) for name in ("B/masks/s.png", "A/s_mask.png", "s.roi", "t.roi", "t_gt.png")]
    pairing = pair_annotations(images, files)
    assert pairing.pairs == {images[0]: files[1], images[1]: files[0]}
    assert pairing.ambiguous == {files[2]: images[:3], files[3]: images[3:], files[4]: images[3:]}


def test_a_folder_pairs_its_images_with_their_annotations(tmp_path):
    for name in ("a", "b", "b_roi", "c"):
        save(tmp_path / "scans" / f"{name}.png")
    save(tmp_path / "masks/a.png", MASK)
    (tmp_path / "annotations").mkdir()
    write_regions(tmp_path / "annotations/c.geojson", [Region(shapely.box(0, 0, 9, 9), "fat")], {})
    with pytest.warns(Notice, match="are not mapped: a.png, c.geojson"):
        assert len(held(tmp_path)) == 4
    rows = Study.open(tmp_path).rows
    assert [row.annotation for row in rows] == ["masks/a.png", None, None, "annotations/c.geojson"]
    assert not any(row.label for row in rows)


def test_bare_real_images_and_masks_are_a_study(shared, tmp_path):
    listed = Study.open(shared / "data/kvasir-seg").rows[:6]
    for file in (file for row in listed for file in (row.image, row.annotation)):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        shutil.copy(shared / "data/kvasir-seg" / file, tmp_path / file)
    study = Study.open(tmp_path)
    assert {(r.image, r.annotation) for r in study.rows} == {
        (r.image, r.annotation) for r in listed
    }
    assert [(c.name, c.value) for c in study.classes] == [("class 0", 0), ("foreground", 255)]


@pytest.mark.parametrize("name", ["annotations", "Labels", "tumor/annotations"])
def test_scans_in_a_folder_named_for_annotations_are_kept(tmp_path, name):
    save(tmp_path / name / "a.png")
    save(tmp_path / name / "b.jpg")
    with pytest.warns(Notice, match="taken for scans"):
        assert held(tmp_path) == [f"{name}/a.png", f"{name}/b.jpg"]
    with pytest.warns(Notice, match="taken for scans"):
        assert Study.open(tmp_path).rows[0].label == ("tumor" if "tumor" in name else None)
    save(tmp_path / name / "c.png", MASK)
    with pytest.warns(Notice), pytest.raises(InputError, match=rf"fit no image: {name}/c.png\."):
        Study.open(tmp_path)
