"""Scripts in a napari session, the readers and the manifest. None needs a window."""

from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from napari.components import ViewerModel
from npe2 import PluginManager, PluginManifest

import napari_ocm_lbp as ocm
from napari_ocm_lbp.batch.exports import export_map
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.plugin.layer_set import LayerSet
from napari_ocm_lbp.plugin.map_layers import show_lines
from napari_ocm_lbp.plugin.placement import Placement
from napari_ocm_lbp.plugin.reader import get_reader
from napari_ocm_lbp.workbench.cells import outline
from tests.workbench.specimens import is_right, pixels, trained


@pytest.fixture(scope="module", autouse=True)
def _discovered():
    PluginManager.instance().discover()


@pytest.fixture(scope="module")
def model(painted_study):
    return trained(painted_study)


@pytest.mark.parametrize(
    "form",
    [
        lambda gray: [gray, gray[::2, ::2]],
        lambda gray: np.stack([gray] * 3 + [gray * 0], -1),
        lambda gray: gray[None],
        lambda gray: gray[..., None],
    ],
    ids=["multiscale", "rgba", "leading", "trailing"],
)
def test_any_form_of_a_layer_gives_the_plain_result(model, form):
    viewer = ViewerModel()
    layer = viewer.add_image(form(pixels()))
    tissue = model.predict(ocm.from_layer(layer))
    np.testing.assert_array_equal(tissue.probabilities, model.predict(pixels()).probabilities)
    shown = ocm.add_to_viewer(viewer, tissue, over=layer)[0]
    np.testing.assert_allclose(shown._extent_world_augmented, layer._extent_world_augmented)


@pytest.mark.parametrize(
    "turn", [{}, {"rotate": 30, "affine": [[0, 1, 5], [1, 0, 7], [0, 0, 1]]}], ids=["", "turned"]
)
def test_the_map_lies_exactly_over_its_layer(model, turn):
    viewer = ViewerModel()
    layer = viewer.add_image(
        pixels(), scale=(0.002, 0.00204), translate=(3, -1), units=("mm", "mm"), **turn
    )
    image = ocm.from_layer(layer)
    assert image.spacing_um == (2, 2.04)
    tissue = model.predict(image)
    assert is_right(tissue)
    for _ in range(2):
        ocm.add_to_viewer(viewer, tissue, over=layer)
    assert [each.name for each in viewer.layers[1:3]] == ["Tissue", "Tumor probability"]
    assert viewer.layers.units is not None
    for shown in viewer.layers[1:]:
        for cell in ((0, 0), (3, 17)):
            pixel = np.multiply(cell, model.stride) - 0.5
            np.testing.assert_allclose(
                shown.data_to_world(np.subtract(cell, 0.5)), layer.data_to_world(pixel)
            )


def test_a_map_is_not_put_on_the_wrong_image_or_slice(model):
    viewer = ViewerModel()
    stack = viewer.add_image(np.stack([pixels()] * 3))
    with pytest.raises(ocm.InputError, match="Choose a plane"):
        model.predict(ocm.from_layer(stack))
    tissue = model.predict(ocm.from_layer(stack, plane=2))
    with pytest.raises(ocm.InputError, match="3 slices"):
        ocm.add_to_viewer(viewer, tissue, over=stack)
    with pytest.raises(ocm.InputError, match="the map is of"):
        ocm.add_to_viewer(viewer, tissue, over=viewer.add_image(pixels()[:300]))
    assert ocm.add_to_viewer(viewer, tissue, over=stack, plane=2)[0].translate[0] == 2


def test_each_array_of_a_matlab_file_becomes_a_layer(tmp_path):
    scipy.io.savemat(tmp_path / "scan.mat", {"a": pixels(0), "b": pixels(1)})
    layers = ViewerModel().open(tmp_path / "scan.mat", plugin=None)
    assert [layer.name for layer in layers] == ["scan.mat a", "scan.mat b"]
    np.testing.assert_array_equal(layers[1].data, pixels(1))
    assert get_reader("points.csv") is None


def test_the_manifest_is_sound_and_the_same_in_both_places():
    packaged = files("napari_ocm_lbp") / "napari.yaml"
    assert packaged.read_text() == (Path(__file__).parents[2] / "napari.yaml").read_text()
    manifest = PluginManifest.from_distribution("napari-ocm-lbp")
    manifest.validate_imports()
    assert manifest.contributions.menus["napari/layers/classify"]
    assert ViewerModel().open_sample("napari-ocm-lbp", "nbi")[0].rgb


@pytest.mark.parametrize("folder", ["/data/", "C:\\data\\", "C:/data/"])
def test_our_reader_is_offered_our_files_on_any_system(folder):
    def is_offered(name):
        readers = PluginManager.instance().iter_compatible_readers([folder + name])
        return any(reader.plugin_name == "napari-ocm-lbp" for reader in readers)

    assert all(map(is_offered, ["study.csv", "labels.ome.tif", "m.ocmlbp"]))
    assert not any(map(is_offered, ["my-study.csv", "scan.ome.tif"]))


@pytest.mark.parametrize("size", [None, 2.5])
def test_exported_maps_lie_exactly_over_their_image(model, size, tmp_path, monkeypatch):
    image = Image.from_array(pixels()[:390], pixel_size_um=size)
    tissue = model.predict(image, resample=True)
    export_map(tmp_path / "map", image, tissue, model)
    viewer = ViewerModel()
    (alone,) = viewer.open(tmp_path / "map/labels.ome.tif", plugin="napari-ocm-lbp")
    np.testing.assert_array_equal(alone.data, tissue.labels)
    np.testing.assert_allclose(alone.scale, np.multiply(tissue.cell_size, size or 1))
    viewer.layers.clear()
    under = viewer.add_image(pixels()[:390], scale=(3, 2), translate=(40, -7))
    monkeypatch.setattr("napari.current_viewer", lambda: viewer)
    for file in (tmp_path / "map").glob("*.ome.tif"):
        viewer.open(file, plugin="napari-ocm-lbp")
    assert len(viewer.layers) >= 3 + len(model.classes)
    for layer in viewer.layers[1:]:
        corner = under.data_to_world(np.multiply((3, 7), tissue.cell_size) - 0.5)
        np.testing.assert_allclose(layer.data_to_world((2.5, 6.5)), corner)


def test_an_outline_that_overhangs_the_image_runs_along_its_edge():
    layers = LayerSet(ViewerModel())
    place = Placement.of(layers.viewer.add_image(pixels(side=50)))
    show_lines(layers, "Foci", place, outline(np.ones((3, 3), bool)) * 20, 0, "yellow")
    starts, steps = layers.get("Foci").data.transpose(1, 0, 2)
    assert not steps.prod(axis=1).any()
    assert ((starts + steps).max(), np.abs(steps).sum()) == (49.5, 200)
