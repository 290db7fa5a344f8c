import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import shapely
import tifffile

from napari_ocm_lbp.errors import InputError, Notice
from napari_ocm_lbp.features.describing import describe
from napari_ocm_lbp.files.annotation import EXCLUDE, Mask, Region
from napari_ocm_lbp.samples.store import collect_samples, with_settings
from napari_ocm_lbp.study.classes import NBI_CLASSES
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.settings import Settings
from napari_ocm_lbp.study.study import Study
from napari_ocm_lbp.workers import computing_on

PIXELS = np.random.default_rng(0).integers(40, 160, (200, 300), np.uint8)


def study_of(folder, *rows, pixels=PIXELS, **settings):
    for row in rows:
        tifffile.imwrite(folder / row.image, pixels)
    return Study(folder, rows, NBI_CLASSES, Settings(**{"features": "blbp", **settings})).save()


def box(*bounds, label="Group II", **more):
    return Region(shapely.box(*bounds), label, **more)


def inside(left, top, right, bottom):
    chosen = np.zeros(PIXELS.shape, bool)
    chosen[top:bottom, left:right] = True
    return chosen


@pytest.mark.parametrize(
    ("settings", "side", "tiles", "expected"),
    [
        ({}, 10_000, False, (500, 100)),
        ({}, 10_000, True, (500, 100)),
        ({}, 1000, False, (200, 40)),
        ({}, 150, True, (150, 30)),
        ({}, 101, True, (100, 20)),
        ({"kind": "nbi"}, 540, True, (100, 20)),
        ({"block": 400}, 10_000, False, (400, 80)),
        ({"stride": 500}, 10_000, False, (500, 500)),
        ({"block": 400, "stride": 400}, 10_000, False, (400, 400)),
    ],
)
def test_block_and_stride_suit_the_images(settings, side, tiles, expected):
    extraction = Settings(**settings).extraction([(side, 2 * side)], tiles)
    assert (extraction.block, extraction.stride) == expected


def test_a_label_makes_one_sample_of_the_image_or_of_its_annotation(tmp_path):
    study = study_of(tmp_path, *(Row(f"{name}.tif", label="Group II") for name in "abc"))
    labels = inside(5, 3, 20, 12)[:20, :30].astype(np.uint8)
    study = study.store_annotation(1, Mask(labels, ("Group II",), (10, 10)))
    study = study.store_annotation(2, (box(50, 30, 100, 120), box(100, 30, 200, 120)))
    whole, masked, outlined = collect_samples(study).images
    np.testing.assert_allclose(whole.features, [describe(PIXELS, "blbp")], 1e-6)
    for image in (masked, outlined):
        expected = describe(PIXELS, "blbp", region=inside(50, 30, 200, 120))
        np.testing.assert_allclose(image.features, [expected], 1e-6)
        assert (image.labels.tolist(), image.boxes.tolist()) == ([1], [[30, 50, 120, 200]])


def test_nbi_shapes_are_regions_with_confidences_and_tiny_ones_are_named(tmp_path):
    study = study_of(
        tmp_path, Row("a.tif"), kind="nbi", min_confidence=0.5, weight_by_confidence=True
    )
    shapes = (
        box(20, 20, 120, 120, confidence=0.8),
        box(150, 20, 250, 120, label="Group IV", confidence=0.4),
        box(150, 130, 250, 190, label=None),
        box(10, 150, 14, 154, name="speck"),
        box(60, 60, 70, 70, label=EXCLUDE),
    )
    with pytest.warns(Notice, match="a.tif, region speck"):
        (image,) = collect_samples(study.store_annotation(0, shapes)).images
    assert image.labels.tolist() == [1, 3]
    assert (image.weights.tolist(), image.trainable.tolist()) == ([0.8, 0.4], [True, False])
    assert [each is None for each in image.plane.region_features] == [False, False, False, True]
    expected = describe(PIXELS, "blbp", ~inside(60, 60, 70, 70), region=inside(20, 20, 120, 120))
    np.testing.assert_allclose(image.features[0], expected, 1e-6)


def test_ocm_outlines_give_cells(tmp_path):
    study = study_of(tmp_path, Row("a.tif"), block=30, stride=10)
    (image,) = collect_samples(study.store_annotation(0, (box(0, 0, 100, 200),))).images
    assert (len(image.labels), image.trainable.sum()) == (200, 180)


def test_every_unreadable_image_is_listed_before_any_work(tmp_path):
    study = study_of(tmp_path, *(Row(f"{name}.tif", label="Group I") for name in "abc"))
    (tmp_path / "a.tif").write_text("not an image")
    tifffile.imwrite(tmp_path / "c.tif", np.stack([PIXELS] * 5), photometric="minisblack")
    with pytest.raises(InputError, match=r"(?s)2 problems.*row 2.*a\.tif.*row 4.*several planes"):
        collect_samples(study)


def test_images_at_another_scale_are_refused(tmp_path):
    rows = [Row(f"{k}.tif", label="Group I", pixel_size_um=v) for k, v in enumerate([1, 1.04, 2])]
    study = study_of(tmp_path, *rows)
    with pytest.raises(InputError, match=r"2\.tif: its pixels are 2 um.* 1 um"):
        collect_samples(study)
    study = replace(study, rows=study.rows[:2])
    tifffile.imwrite(tmp_path / "1.tif", PIXELS.astype(np.uint16) * 257)
    first, second = collect_samples(study).images
    np.testing.assert_array_equal(first.features, second.features)
    with pytest.raises(InputError, match=r"16-bit.*8-bit"):
        collect_samples(with_settings(study, features="tone"))


def test_memory_holds_one_large_image_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_ocm_lbp.workers.SMALL_IMAGE", 0)
    pixels = np.tile(PIXELS, (5, 4))
    study = study_of(
        tmp_path, *(Row(f"{k}.tif", label="Group I") for k in range(20)), pixels=pixels
    )
    collect_samples(replace(study, rows=study.rows[:1]))
    tracemalloc.start()
    with computing_on(8):
        collect_samples(with_settings(study, features="lbp(8,3)"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * pixels.nbytes
