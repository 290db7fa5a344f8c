"""A stack is judged as one volume, and depth never makes a tumor benign."""

import csv
from dataclasses import replace

import numpy as np
import pytest
import tifffile

import napari_ocm_lbp as ocm
from napari_ocm_lbp.files.ome_tiff import write_stack
from napari_ocm_lbp.mapping.verdict import specimen_evidence
from napari_ocm_lbp.reports import overview_picture
from napari_ocm_lbp.reports.measurement_text import margin_sentence
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.synthetic.breast import BACKGROUND, CARCINOMA, make_tissues
from napari_ocm_lbp.synthetic.ocm import scan
from napari_ocm_lbp.synthetic.studies import write_volume_study
from napari_ocm_lbp.synthetic.volume import make_volume

SLICES, SIDE, Z_STEP_UM = 12, 600, 20


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_volume_study(tmp_path_factory.mktemp("volume"), SLICES, SIDE)


@pytest.fixture(scope="module")
def model(study):
    return ocm.train(study)


@pytest.fixture(scope="module")
def stack(study):
    return study.folder / study.rows[0].image


@pytest.fixture(scope="module")
def truth(study):
    return tifffile.imread(study.folder / "truth/synthetic-volume.tif") == CARCINOMA


@pytest.fixture(scope="module")
def volume(model, stack):
    return model.predict_volume(stack)


def saved(path, pixels):
    write_stack(path, pixels, len(pixels), (1, 1), (1.0, 1.0), Z_STEP_UM)
    return path


def verdicts(volume):
    return np.array([verdict for verdict, _ in volume.slice_verdicts.values()])


def test_the_tumor_is_one_focus_of_about_its_true_volume(volume, truth):
    assert (volume.verdict, volume.volume_unit) == ("malignant", "mm3")
    whole = SLICES * Z_STEP_UM * SIDE**2 / 1e9
    assert sum(volume.volumes.values()) == pytest.approx(whole)
    assert volume.focus_table[0].volume == pytest.approx(truth.mean() * whole, rel=0.3)
    assert "benign" not in verdicts(volume)[truth.any(axis=(1, 2))]


def test_a_slice_is_mapped_alike_by_itself_and_in_its_volume(model, stack, volume):
    alone = model.predict(ocm.read_image(stack, plane=7))
    assert np.array_equal(alone.labels, volume.labels[7])
    assert alone.score == volume.slice(7).score == volume.scores[7]


def test_compensation_is_saved_with_the_model(model, stack, volume, tmp_path):
    model.save(tmp_path / "model.ocmlbp")
    loaded = ocm.Model.load(tmp_path / "model.ocmlbp")
    assert np.array_equal(
        loaded.predict_volume(stack, planes=range(8, 10)).labels, volume.labels[8:10]
    )


@pytest.mark.parametrize("attenuation", [True, False])
def test_slices_fainter_than_the_painted_ones_are_never_benign(study, stack, tmp_path, attenuation):
    preparation = replace(study.settings.preparation, attenuation=attenuation)
    model = ocm.train(replace(study, settings=replace(study.settings, preparation=preparation)))
    light = 255.0 - tifffile.imread(stack)[0]
    faded = np.array([255 - light * share for share in (1, 0.8, 0.15, 0.1)]).astype(np.uint8)
    volume = model.predict_volume(saved(tmp_path / "faded.tif", faded))
    assert verdicts(volume)[2:].tolist() == ["inconclusive"] * 2
    assert volume.verdict != "benign"
    assert volume.slice_to_paint({0}) in (2, 3)
    assert volume.slice(3).with_threshold(0.99).reason.startswith("It has")


def test_the_air_above_a_specimen_raises_no_doubt(model, stack, tmp_path):
    pixels = tifffile.imread(stack)[[0, 0, 0]]
    nothing, rng = np.full((SIDE // 2,) * 2, BACKGROUND, np.uint8), np.random.default_rng([0, 1])
    pixels[0] = scan(rng, (SIDE, SIDE), nothing, 2, make_tissues(np.random.default_rng(0)))
    volume = model.predict_volume(saved(tmp_path / "air.tif", pixels))
    assert volume.slices[0].evidence.is_air
    assert volume.verdict == model.predict_volume(tmp_path / "air.tif", planes=range(1, 3)).verdict


def test_a_time_series_is_no_volume(model, stack, tmp_path):
    path = tmp_path / "time.tif"
    tifffile.imwrite(path, tifffile.imread(stack)[:2], imagej=True, metadata={"axes": "TYX"})
    with pytest.raises(ocm.InputError, match="time series"):
        model.predict_volume(path)


def test_without_a_z_step_volumes_are_in_voxels(model, stack):
    volume = model.predict_volume(tifffile.imread(stack)[:2])
    assert (volume.volume_unit, sum(volume.volumes.values())) == ("voxels", 2 * SIDE**2)


def test_a_batch_gives_a_stack_one_row_and_stacks_at_their_scale(model, stack, volume, tmp_path):
    ocm.predict_many(model, [stack], tmp_path)
    (row,) = csv.DictReader((tmp_path / "summary.csv").read_text("utf-8-sig").splitlines())
    assert float(row["closest_margin"]) == pytest.approx(volume.closest_margin, abs=1e-5)
    assert float(row["volume_carcinoma"]) == pytest.approx(volume.volumes["carcinoma"], rel=1e-4)
    folder = tmp_path / row["folder"]
    assert len(list(folder.iterdir())) < 10
    assert np.array_equal(tifffile.imread(folder / "labels.tif"), volume.labels)
    for name in ("labels.tif", "tumor-probability.tif"):
        written = ocm.read_image(folder / name)
        assert (written.plane_count, written.z_step_um) == (SLICES, Z_STEP_UM)
        assert written.pixel_size_um == pytest.approx(volume.cell_size[0])
    assert len((folder / "slices.csv").read_text("utf-8").splitlines()) == SLICES + 1


def test_a_volumes_picture_states_its_own_margin(model, stack, volume, tmp_path, monkeypatch):
    lines = []
    monkeypatch.setattr(overview_picture, "_write", lambda _, at, text, *a, **k: lines.append(text))
    ocm.export_map(tmp_path, stack, volume, model)
    assert "The whole volume is malignant" in " ".join(lines)
    assert margin_sentence(volume) in " ".join(lines)


def test_no_image_is_not_benign():
    assert specimen_evidence([]).verdict(0) == "inconclusive"


def test_slices_may_be_listed_if_they_follow_each_other(model, stack):
    assert model.predict_volume(stack, planes=[2, 1]).planes == range(1, 3)
    for planes in ([], [0, 2]):
        with pytest.raises(ocm.InputError, match="follow each other"):
            model.predict_volume(stack, planes=planes)


def test_each_run_of_a_studys_planes_is_a_volume(model, stack, tmp_path):
    (tmp_path / "study.csv").write_text(f"image,planes\n{stack},0 to 1 and 3 to 4\n")
    (tmp_path / "settings.toml").write_text("version = 2\n")
    rows = ocm.predict_many(model, tmp_path, tmp_path / "maps").rows
    assert [row.findings.volume_unit for row in rows] == ["mm3", "mm3"]


def test_a_thin_duct_through_many_slices_is_never_benign(study, model, stack, truth, tmp_path):
    pixels, center = (
        tifffile.imread(stack),
        np.argwhere(truth[6]).mean(axis=0) * SIDE / len(truth[6]),
    )
    healthy = make_volume(SLICES, (SIDE, SIDE), malignant=False).pixels
    in_duct = np.hypot(*(np.indices((SIDE, SIDE)).T - center).T) < 40
    ducts = np.array([healthy[0], *[np.where(in_duct, pixels[6], healthy[6])] * 9])
    path = saved(tmp_path / "duct.tif", ducts)  # The first slice only sets the compensation.
    assert model.predict_volume(path, planes=range(1, 3)).verdict == "benign"
    volume = model.predict_volume(path, planes=range(1, 10))
    assert (volume.verdict, "strand" in volume.reason) == ("inconclusive", True)
    assert set(verdicts(volume)) == {"inconclusive"}
    rows = (Row(path.name, "duct", diagnosis="malignant", planes="1 to 9"),)
    tested = ocm.evaluate(ocm.Study(tmp_path, rows, study.classes), model=model)
    assert "strand" in tested.specimens.results[0].reason


def test_tissue_too_faint_to_be_mapped_is_no_air(model, stack, tmp_path):
    pixels = tifffile.imread(stack)[[0, 0, 0]]
    labels = make_volume(SLICES, (SIDE, SIDE)).labels[SLICES // 2]
    faint = make_tissues(np.random.default_rng(0)) * np.float32(0.04)
    pixels[0] = scan(np.random.default_rng([0, 1]), (SIDE, SIDE), labels, 2, faint)
    volume = model.predict_volume(saved(tmp_path / "faint.tif", pixels))
    assert not volume.slice(0).is_tissue.any()
    assert not volume.slices[0].evidence.is_air
    assert volume.verdict != "benign"
