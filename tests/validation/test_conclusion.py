from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
import tifffile

import napari_ocm_lbp as ocm
from napari_ocm_lbp.files.compression import compression_of
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.training.marks import seen_specimens
from napari_ocm_lbp.training.training import train_on_samples
from napari_ocm_lbp.validation.chance import accuracy_against_chance
from napari_ocm_lbp.validation.estimates import Resampling
from napari_ocm_lbp.validation.splits import honest_split
from tests.validation.simulations import METHOD, confounders_found, simulate
from tests.validation.studies import (
    CLASSES,
    DIAGNOSES,
    SETTINGS,
    described,
    made_up,
    texture,
    validated,
)


def test_random_diagnoses_are_seldom_believed():
    found = [simulate(12, 6, 0, seed, folds=4, rounds=1) for seed in range(30)]
    assert (np.sum(found, axis=0) <= 2).all()


def test_few_clean_studies_get_a_confounder_and_planted_ones_are_named():
    assert sum(bool(confounders_found(16, seed)) for seed in range(20)) <= 1
    assert all("site" in confounders_found(24, seed, agreement=0.9) for seed in range(3))


def test_the_permutation_test_is_exact_for_a_fixed_model():
    # Of the 20 ways to label three of six specimens, one is flawless.
    owners = np.repeat(np.arange(6), 5)
    labels = owners % 2
    found = accuracy_against_chance(labels[None], labels, owners, 0 * owners, Resampling())
    assert found.p == found.least_p == pytest.approx(1 / 20, abs=0.015)
    # Where each specimen has both classes, there are 2 ** 6 ways.
    labels = np.arange(30) % 2
    found = accuracy_against_chance(labels[None], labels, owners, 0 * owners, Resampling())
    assert found.p == pytest.approx(1 / 64, abs=0.01)


@pytest.mark.parametrize(
    ("labels", "signal", "outcome", "words"),
    [
        ([0, 1] * 10, 3, "better than chance", "finds 10 of the 10 malignant specimens"),
        ([0, 1] * 10, 0, "no better than chance", "Do not rely on it"),
        ([0, 1] * 2, 9, "unproven", "too few specimens"),
    ],
)
def test_the_conclusion_comes_first(labels, signal, outcome, words):
    samples = made_up(labels, signal, outlined=False)
    found = validated(samples, honest_split(samples, samples, 5, 1), METHOD)
    assert found.conclusion.outcome == outcome
    assert words in found.summary().splitlines()[0]


def test_good_samples_do_not_excuse_verdicts_at_chance():
    samples = made_up([0, 1] * 10, 3, outlined=False)
    rows = [replace(r, diagnosis=DIAGNOSES[k // 2 % 2]) for k, r in enumerate(samples.study.rows)]
    samples = replace(samples, study=replace(samples.study, rows=tuple(rows)))
    found = validated(samples, honest_split(samples, samples, 5, 1), METHOD)
    assert (found.accuracy > 0.9, found.conclusion.outcome) == (True, "no better than chance")


def test_a_model_that_needs_the_outlines_is_unproven():
    samples = made_up([0, 1] * 10, 3)
    # Each whole frame looks normal, as when a small lesion lies in it.
    normal = samples.images[0].plane.frame_features
    images = [replace(e, plane=replace(e.plane, frame_features=normal)) for e in samples.images]
    rows = [replace(row, diagnosis=None) for row in samples.study.rows]
    samples = replace(samples, images=tuple(images), study=replace(samples.study, rows=tuple(rows)))
    found = validated(samples, honest_split(samples, samples, 5, 1), METHOD)
    assert (found.accuracy > 0.9, found.conclusion.outcome) == (True, "unproven")
    assert "finds 0 of the 10 frames with tumor" in found.conclusion.headline


def planted(folder, kind, marked, telling=False):
    """The odd specimens are malignant, and the ``marked`` ones differ in ``kind``."""
    rows = []
    for number, is_marked in enumerate(marked):
        label, name, options, cells = number % 2, f"{number}.png", {}, {}
        pixels = texture(label * telling, number, 80 if is_marked and kind == "frame size" else 64)
        if kind == "compression":
            name, options = f"{number}.jpg", {"quality": 30 if is_marked else 95}
        elif kind == "pixel size":
            cells = {"pixel_size_um": 1.03 if is_marked else 1.0}
        elif kind == "site":
            cells = {"extra": {"site": "North" if is_marked else "South", "note": f"n{number}"}}
        elif kind == "day":
            cells = {"extra": {"day": f"{2020 + is_marked}-03-{number + 1:02}"}}
        elif kind == "file format" and is_marked:
            name = f"{number}.tif"
        elif kind == "bit depth" and is_marked:
            pixels = pixels * np.uint16(257)
        elif kind == "surround" and is_marked:
            pixels[:, :12] = 0
        PIL.Image.fromarray(pixels).save(folder / name, **options)
        rows.append(
            Row(name, f"s{number}", CLASSES[label].name, diagnosis=DIAGNOSES[label], **cells)
        )
    return ocm.Study(folder, tuple(rows), CLASSES, SETTINGS)


@pytest.mark.parametrize(
    "kind",
    [
        "frame size",
        "file format",
        "compression",
        "bit depth",
        "pixel size",
        "surround",
        "site",
        "day",
    ],
)
def test_each_kind_of_confounder_is_named(tmp_path, kind):
    found = ocm.evaluate(planted(tmp_path, kind, [0, 1] * 6), folds=2, rounds=1)
    assert [each.name for each in found.confounders] == [kind]
    assert found.conclusion.outcome != "better than chance"
    assert "cannot tell the two apart" in found.conclusion.warnings[0]


@pytest.mark.parametrize(
    ("telling", "outcome"), [(True, "better than chance"), (False, "unproven")]
)
def test_figures_within_the_groups_tell_tissue_from_compression(tmp_path, telling, outcome):
    marked = [1, 0] * 5 + [0, 1] * 25
    found = ocm.evaluate(planted(tmp_path, "compression", marked, telling), folds=3, rounds=1)
    (confounder,) = found.confounders
    assert {group.name for group in confounder.subgroups} == {"JPEG quality 30", "JPEG quality 95"}
    assert [group.auc.value > 0.9 for group in confounder.subgroups] == [telling] * 2
    assert found.conclusion.outcome == outcome


def test_compression_is_read_from_a_tiff(tmp_path):
    pixels = texture(0, 0)
    tifffile.imwrite(tmp_path / "a.tif", pixels, compression="jpeg", compressionargs={"level": 60})
    tifffile.imwrite(tmp_path / "b.tif", pixels, compression="zlib")
    found = [str(compression_of(tmp_path / name)) for name in ("a.tif", "b.tif")]
    assert found == ["JPEG quality 60", "lossless"]


def test_each_site_is_held_out_in_turn(tmp_path):
    study = planted(tmp_path, "site", [0, 0, 1, 1] * 3, telling=True)
    found = ocm.evaluate(study, hold_out="Site")
    for fold in found.trial.split.rounds[0]:
        sites = [
            {g.images[0].row.extra["site"] for g in side} for side in (fold.training, fold.held_out)
        ]
        assert sorted(map(sorted, sites)) == [["North"], ["South"]]
    assert "North, held out (6 specimens): specimen AUC 1.000" in found.summary()
    with pytest.raises(ocm.InputError, match="Choose from: site, note"):
        ocm.evaluate(study, hold_out="scope")
    moved = replace(study.rows[2], specimen="s0")
    with pytest.raises(ocm.InputError, match="s0 is both North and South"):
        ocm.evaluate(study.with_row(2, moved), hold_out="site")


def test_a_model_knows_its_patients_by_name_and_looks():
    samples = made_up([0, 1] * 10, signal=2)

    def frames(part):
        return [image.subset(np.arange(8)[part]) for image in samples.images]

    first = [replace(e, plane=described(e.features)) for e in frames(slice(4))]
    model = train_on_samples(replace(samples, images=tuple(first)))
    assert "s00" not in str(model.training)
    again = frames(slice(4, None))
    assert len(seen_specimens(model, again).names) == 20
    assert seen_specimens(model, again[:3]).look_alike
    namesakes = made_up([0, 1] * 10, signal=2, seed=1).images
    assert not seen_specimens(model, namesakes).look_alike
    others = [replace(image, specimen=f"other {image.specimen}") for image in namesakes]
    assert seen_specimens(model, others) is None
