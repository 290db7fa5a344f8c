"""Annotations from other programs arrive under the user's class names, and cost nothing."""

import json

import numpy as np
import PIL.Image
import pytest
import roifile
import shapely
import tifffile

from napari_ocm_lbp import InputError, Study
from napari_ocm_lbp.files.annotation import EXCLUDED
from tests.workbench.specimens import SIDE, contents, pixels, write_image


def write_mask(path, left=255, right=0):
    values = np.full((SIDE, SIDE), right, np.uint8)
    values[:, : SIDE // 2] = left
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(values).save(path)
    return path


def write_outlines(path, name, **properties):
    geometry = shapely.geometry.mapping(shapely.box(0, 0, 200, 400))
    properties = {"objectType": "annotation", "classification": {"name": name}, **properties}
    path.write_text(json.dumps({"type": "Feature", "geometry": geometry, "properties": properties}))
    return path


def saved(session, index):
    study = Study.open(session.study.folder)
    return study.annotation(study.rows[index], (SIDE, SIDE))


def sides(mask):
    return tuple(mask.classes[k - 1] if k else None for k in mask.labels[0, [0, -1]])


@pytest.fixture
def bare(session, tmp_path):
    session.add_images([write_image(tmp_path / f"scans/{name}.tif") for name in "ab"])
    session.wait(60)
    return session


@pytest.mark.parametrize("route", ["add", "open"])
def test_a_folder_of_images_and_masks_needs_only_names(session, tmp_path, route):
    for seed in range(2):
        write_image(tmp_path / f"lab/images/{seed}.tif", seed)
        write_mask(tmp_path / f"lab/masks/{seed}.jpg")
    before = contents(tmp_path / "lab")
    if route == "add":
        session.add_images([tmp_path / "lab"])
    else:
        session.open_study(tmp_path / "lab")
    session.wait(60)
    offer = session.imports.offer
    assert [(m.key, round(m.share, 2), m.suggestion) for m in offer.marks] == [
        ("value 0", 0.5, None),
        ("value 255", 0.5, None),
    ]
    assert (len(session.study.rows), offer.taken) == (2, 0)
    session.imports.accept(names={0: "mucosa", 255: "polyp"}, roles={"polyp": "tumor"})
    session.wait(60)
    roles = [(c.name, c.role) for c in Study.open(session.study.folder).classes]
    assert roles == [("mucosa", "benign"), ("polyp", "tumor")]
    assert sides(saved(session, 1)) == ("polyp", "mucosa")
    assert (session.imports.offer, session.tissue.verdict) == (None, "malignant")
    assert before.items() <= contents(tmp_path / "lab").items()


def test_values_merge_exclude_or_stay_unlabelled(bare, tmp_path):
    write_mask(tmp_path / "m/a_mask.png", 1, 2)
    write_mask(tmp_path / "m/b_mask.png", 3, 255)
    write_mask(tmp_path / "m/c_mask.png")
    bare.imports.offer_annotations([tmp_path / "m"])
    bare.imports.accept(names={1: "Stroma", 3: "stroma"})
    bare.wait(60)
    assert sides(saved(bare, 0)) == ("stroma", None)
    assert (saved(bare, 1).used_classes(), saved(bare, 1).labels[0, -1]) == (("stroma",), EXCLUDED)
    assert len(bare.study.classes) == 5


def test_outlines_and_rois_are_renamed_and_may_name_the_rest(bare, tmp_path):
    roi = roifile.ImagejRoi.frompoints([[0, 0], [100, 0], [100, 400], [0, 400]])
    roi.roitype, roi.name = roifile.ROI_TYPE.POLYGON, ""
    roi.tofile(tmp_path / "b.roi")
    bare.imports.offer_annotations(
        [write_outlines(tmp_path / "a.geojson", "Tumor"), tmp_path / "b.roi"]
    )
    bare.wait(60)
    names = {mark.key: "carcinoma" for mark in bare.imports.offer.marks}
    bare.imports.accept(names=names | {"outside the outlines": "stroma"})
    bare.wait(60)
    areas = [[(r.label, round(r.geometry.area, -3)) for r in saved(bare, k)] for k in (0, 1)]
    assert areas == [
        [("carcinoma", 80_000), ("stroma", 80_000)],
        [("carcinoma", 40_000), ("stroma", 120_000)],
    ]


def test_what_does_not_pair_or_fit_is_named(bare, tmp_path):
    write_mask(tmp_path / "m/a_mask.png")
    write_mask(tmp_path / "m/z_mask.png")
    PIL.Image.new("L", (90, 10), 255).save(tmp_path / "m/b_mask.png")
    bare.imports.offer_annotations([tmp_path / "m"])
    bare.wait(60)
    first, second = bare.imports.offer.left_out
    assert "z_mask.png: no image" in first
    assert "proportions" in second
    bare.imports.accept()
    with pytest.raises(InputError, match="Give a class"):
        bare.wait(60)
    assert bare.imports.offer is not None


def test_strokes_are_replaced_only_on_request(opened, folder, tmp_path):
    before = contents(folder)
    opened.imports.offer_annotations([write_mask(tmp_path / "any name.png")])
    opened.imports.accept(names={255: "lobule"})
    with pytest.raises(InputError, match="are kept"):
        opened.wait(60)
    assert (opened.imports.offer.taken, contents(folder)) == (1, before)
    opened.imports.accept(names={255: "lobule"}, overwrite=True)
    opened.wait(60)
    assert sides(opened.view.annotation) == ("lobule", None)


def test_a_stack_of_labels_gives_a_row_for_each_marked_slice(session, tmp_path):
    labels = np.zeros((3, SIDE, SIDE), np.uint8)
    labels[2, :, :200] = 4
    for name, data in (("v.tif", np.stack([pixels()] * 3)), ("v_labels.tif", labels)):
        tifffile.imwrite(tmp_path / name, data, photometric="minisblack", metadata={"axes": "ZYX"})
    session.add_images([tmp_path / "v.tif"])
    session.document.edit_row(0, specimen="P1")
    session.imports.offer_annotations([tmp_path / "v_labels.tif"])
    session.imports.accept(names={4: "carcinoma"})
    session.wait(60)
    marked = [(row.plane, row.specimen) for row in session.study.rows if row.annotation]
    assert marked == [(2, "P1")]


def test_a_flat_mask_goes_only_to_a_slice_that_the_user_shows(session, tmp_path):
    stack, mask = np.stack([pixels()] * 3), write_mask(tmp_path / "masks/v.png")
    tifffile.imwrite(tmp_path / "v.tif", stack, photometric="minisblack", metadata={"axes": "ZYX"})
    session.add_images([tmp_path / "v.tif"])
    session.imports.offer_annotations([mask.parent])
    with pytest.raises(InputError, match="names no slice"):
        session.wait(60)
    session.show_plane(1)
    session.imports.offer_annotations([mask])
    session.imports.accept(names={255: "carcinoma"})
    session.wait(60)
    assert [row.plane for row in session.study.rows if row.annotation] == [1]
    assert sides(session.view.annotation) == ("carcinoma", None)
