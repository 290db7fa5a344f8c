import json
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
import tifffile

import napari_ocm_lbp as ocm
from napari_ocm_lbp.features.coverage import Enlarged
from napari_ocm_lbp.files.annotation import Mask, regions_to_mask
from napari_ocm_lbp.files.geojson import read_geojson
from napari_ocm_lbp.study.rows import Row
from tests.batch.reading import contents, read_csv

SPACINGS = {"as trained": (1, 1), "resampled": (1.3, 1.3), "not square": (0.8, 1.45)}


def export(folder, model, path):
    image = ocm.read_image(path)
    tissue = model.predict(image, resample=True)
    ocm.export_map(folder, image, tissue, model)
    return tissue


def names_by_pixel(mask, shape):
    return np.array(["", *mask.classes])[Enlarged(mask.labels, mask.scale, shape)[:, :]]


@pytest.mark.parametrize("spacing", SPACINGS.values(), ids=SPACINGS)
def test_exports_read_back_as_annotations_in_the_same_place(tmp_path, save, model, pixels, spacing):
    shape = (651, 707)
    path = save("scan.tif", pixels[0][: shape[0], : shape[1]], spacing)
    tissue = export(tmp_path / "out", model, path)
    assert len(np.unique(tissue.labels)) > 2
    assert np.multiply(tissue.cell_size, spacing) == pytest.approx((40, 40))
    expected = names_by_pixel(Mask(tissue.labels, tissue.classes, tissue.cell_size), shape)

    rows = [Row("scan.tif", annotation=f"out/{n}") for n in ("labels.ome.tif", "classes.geojson")]
    ocm.Study(tmp_path, tuple(rows), model.tissue_classes).save()
    study = ocm.Study.open(tmp_path)
    mask, regions = (study.annotation(row, shape) for row in study.rows)
    np.testing.assert_array_equal(names_by_pixel(mask, shape), expected)
    np.testing.assert_array_equal(names_by_pixel(regions_to_mask(regions, shape), shape), expected)

    from_table = np.full(shape, "?", expected.dtype)
    for cell in read_csv(tmp_path / "out/cells.csv"):
        x, y, width, height = (int(cell[name]) for name in ("x", "y", "width", "height"))
        from_table[y : y + height, x : x + width] = cell["class"]
    np.testing.assert_array_equal(from_table, expected)

    for name in ("labels", "probabilities", "tumor-probability"):
        assert ocm.read_image(tmp_path / f"out/{name}.ome.tif").spacing_um == pytest.approx(
            (40, 40)
        )


def test_the_reader_of_napari_gets_the_values_of_the_map(tmp_path, study, model):
    from napari_builtins.io import magic_imread

    tissue = export(tmp_path, model, study.path_of(study.rows[0].image))
    for name, values in {
        "labels": tissue.labels,
        "probabilities": np.moveaxis(tissue.probabilities, -1, 0),
        "tumor-probability": tissue.tumor_probability,
    }.items():
        read = magic_imread([str(tmp_path / f"{name}.ome.tif")])
        np.testing.assert_allclose(read, values, atol=1e-7)
    assert ocm.read_image(tmp_path / "probabilities.ome.tif").channels == tuple(model.classes)


def test_foci_and_provenance_are_those_of_the_map(tmp_path, study, model):
    image = study.image(study.rows[0])
    tissue = model.predict(image, block=200).with_threshold(0.3)
    ocm.export_map(tmp_path, image, tissue, model)
    foci = read_geojson(tmp_path / "foci.geojson")
    assert [(f.name, f.label) for f in foci][:1] == [("Focus 1", "carcinoma")]
    assert foci[0].geometry.area / 1e6 == pytest.approx(tissue.area_of(tissue.foci == 1))
    record = json.loads((tmp_path / "result.json").read_text())
    provenance = record["provenance"]
    assert (provenance["model_hash"], provenance["image_hash"]) == (model.hash, image.fingerprint())
    assert provenance["settings"]["block"] == 200
    assert provenance["settings"]["threshold"] == pytest.approx(0.3)
    assert provenance["versions"]["numpy"] == np.__version__
    assert "hold only for block 120" in record["findings"]["notes"][0]


def test_unfamiliar_cells_are_in_every_export(tmp_path, save, model, pixels):
    spoiled = pixels[0].copy()
    spoiled[:, 400:] = np.indices((730, 410))[1] % 6 * 40
    tissue = export(tmp_path, replace(model, cell_bound=40.0), save("scan.tif", spoiled))
    assert 0.3 < tissue.unfamiliar.mean() < 0.8
    marked = tifffile.imread(tmp_path / "unfamiliar.ome.tif")
    np.testing.assert_array_equal(marked, tissue.unfamiliar)
    cells = read_csv(tmp_path / "cells.csv")
    assert [int(cell["unfamiliar"]) for cell in cells] == marked.ravel().tolist()
    (area,) = read_geojson(tmp_path / "unfamiliar.geojson")
    assert area.geometry.area / 1e6 == pytest.approx(tissue.area_of(tissue.unfamiliar))
    picture = np.asarray(PIL.Image.open(tmp_path / "overview.png"))
    assert (picture == (255, 149, 0)).all(-1).sum() > 10_000


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (200, 200)])
def test_an_image_without_tissue_is_exported_too(tmp_path, model, shape):
    image = ocm.read_image(_npy(tmp_path, np.full(shape, np.nan, np.float32)))
    ocm.export_map(tmp_path / "out", image, model.predict(image), model)
    findings = json.loads((tmp_path / "out/result.json").read_text())["findings"]
    assert (findings["verdict"], findings["score"]) == ("inconclusive", None)
    assert read_geojson(tmp_path / "out/classes.geojson") == ()


def _npy(folder, values):
    np.save(folder / "scan.npy", values)
    return folder / "scan.npy"


def test_an_export_replaces_only_what_it_wrote(tmp_path, study, model):
    path = study.path_of(study.rows[0].image)
    (tmp_path / "cells.csv").write_text("mine")
    with pytest.raises(ocm.InputError, match=r"cells\.csv: is not a result of ours"):
        export(tmp_path, model, path)
    assert contents(tmp_path) == {"cells.csv": b"mine"}

    (tmp_path / "cells.csv").rename(tmp_path / "notes.txt")
    export(tmp_path, model, path)
    (tmp_path / "classes.geojson").write_text("corrected")
    with pytest.warns(UserWarning, match="kept as classes-edited-1.geojson"):
        export(tmp_path, model, path)
    assert (tmp_path / "classes-edited-1.geojson").read_text() == "corrected"
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert read_geojson(tmp_path / "classes.geojson")


def test_scripts_may_give_paths_and_arrays(model, pixels, save, tmp_path, monkeypatch):
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path))
    save("scan.tif", pixels[0])
    model.save("~/model.ocmlbp")
    tissue = ocm.Model.load("~/model.ocmlbp").predict("~/scan.tif")
    np.testing.assert_array_equal(tissue.labels, model.predict(pixels[0]).labels)
    np.testing.assert_array_equal(ocm.read_image("~/scan.tif"), pixels[0])
    ocm.export_map("~/map", pixels[0], tissue, model)
    assert {"model.ocmlbp", "map"} <= {path.name for path in tmp_path.iterdir()}
    assert tissue.verdict in repr(tissue)
    assert len(repr(model) + repr(tissue)) < 300
