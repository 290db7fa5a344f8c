"""Which planes of a stack a row without a plane trains on."""

import json

import numpy as np
import pytest
import shapely
import tifffile

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.samples.store import collect_samples
from napari_ocm_lbp.study.classes import TissueClass
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.settings import Settings
from napari_ocm_lbp.study.study import Study

CLASSES = (TissueClass("tumor", "#0000ff", value=1), TissueClass("stroma", "#00ff00", value=2))


def labels_by_plane(folder, planes=(None,), **cells):
    tifffile.imwrite(
        folder / "a.tif", np.random.default_rng(0).integers(256, size=(5, 90, 90), dtype="u1")
    )
    settings = Settings(features="blbp", block=30, stride=30, detail="blocks")
    rows = tuple(Row("a.tif", plane=plane, **cells) for plane in planes)
    found = collect_samples(Study(folder, rows, CLASSES, settings)).images
    return {each.row.plane: set(each.labels.tolist()) for each in found if len(each.labels)}


@pytest.mark.parametrize("diagnosis", [None, "malignant"])
def test_a_label_stack_trains_each_plane_by_its_own_mask(tmp_path, diagnosis):
    labels = np.zeros((5, 90, 90), np.uint8)
    labels[1], labels[3] = 1, 2
    np.save(tmp_path / "m.npy", labels)
    assert labels_by_plane(tmp_path, annotation="m.npy", diagnosis=diagnosis) == {1: {0}, 3: {1}}
    np.save(tmp_path / "m.npy", labels[1])
    with pytest.raises(InputError, match="which one the row marks"):
        labels_by_plane(tmp_path, annotation="m.npy", diagnosis=diagnosis)


@pytest.mark.parametrize("diagnosis", [None, "malignant"])
def test_a_label_holds_only_on_the_plane_of_its_outline(tmp_path, diagnosis):
    outline = {**shapely.geometry.mapping(shapely.box(0, 0, 80, 80)), "plane": {"z": 2}}
    (tmp_path / "a.geojson").write_text(json.dumps(outline))
    cells = {"annotation": "a.geojson", "label": "stroma", "diagnosis": diagnosis}
    assert labels_by_plane(tmp_path, **cells) == {2: {1}}


@pytest.mark.parametrize(("planes", "trained"), [([None], [0]), ([0, 1, 2], [0]), ([3], [3])])
def test_qupath_outlines_without_a_plane(tmp_path, planes, trained):
    """They lie on the first, unless the user says that they were drawn on a copy of another."""
    outline = shapely.geometry.mapping(shapely.box(0, 0, 80, 80))
    properties = {"objectType": "annotation", "classification": {"name": "tumor"}}
    (tmp_path / "a.geojson").write_text(json.dumps({"geometry": outline, "properties": properties}))
    assert list(labels_by_plane(tmp_path, planes, annotation="a.geojson")) == trained
