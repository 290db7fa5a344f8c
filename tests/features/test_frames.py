"""A frame's verdict must not depend on how it was recorded."""

from dataclasses import replace

import numpy as np
import pytest
import shapely

import napari_ocm_lbp as ocm
from napari_ocm_lbp.endoscopy.compression import through_h264
from napari_ocm_lbp.files.annotation import EXCLUDE, Mask, Region
from napari_ocm_lbp.files.masks import write_mask
from napari_ocm_lbp.samples.store import collect_samples
from tests.frames import mucosa, resized, study_of

pytestmark = pytest.mark.filterwarnings("ignore::napari_ocm_lbp.errors.Notice")

VERDICTS = {"normal": "benign", "cancer": "malignant"}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Its frames are counted at half their size."""
    frames = [(name, mucosa(name, seed, 2, contrast=8)) for seed in range(4) for name in VERDICTS]
    study = study_of(tmp_path_factory.mktemp("frames"), frames)
    return replace(study, settings=replace(study.settings, field_width=320))


@pytest.fixture(scope="module")
def model(study, tmp_path_factory):
    ocm.train(study, "robust", "lda").save(path := tmp_path_factory.mktemp("model") / "m.ocmlbp")
    return ocm.Model.load(path)


@pytest.fixture(scope="module")
def frames():
    return {name: mucosa(name, 9, 2, contrast=8) for name in VERDICTS}


RECORDINGS = {
    "half": lambda pixels: resized(pixels, 0.5),
    "three quarters": lambda pixels: resized(pixels, 0.75),
    "larger": lambda pixels: resized(pixels, 1.5),
    "on a wide screen": lambda pixels: np.pad(pixels, ((20, 20), (400, 60), (0, 0))),
    "compressed": lambda pixels: through_h264(pixels, 33),
    "16-bit": lambda pixels: pixels.astype(np.uint16) * 257,
}


@pytest.mark.parametrize("recording", RECORDINGS)
def test_another_recording_gets_the_same_verdict(model, frames, recording):
    assert _verdicts(model, frames, RECORDINGS[recording]) == VERDICTS


def _verdicts(model, frames, record):
    return {name: model.predict(record(pixels)).verdict for name, pixels in frames.items()}


def test_without_the_copies_compression_loses_the_verdict(study, frames, monkeypatch):
    monkeypatch.setattr("napari_ocm_lbp.features.frames.compressed_copies", lambda *_: [])
    model = ocm.train(study, "robust", "lda")
    assert _verdicts(model, frames, np.asarray) == VERDICTS
    assert _verdicts(model, frames, RECORDINGS["compressed"]) != VERDICTS


def test_a_frame_that_lacks_the_detail_is_inconclusive(model, frames):
    tissue = model.predict(resized(frames["cancer"], 0.25))
    assert tissue.verdict == "inconclusive"
    assert "160 px wide, and the model's 320 px" in tissue.reason


def test_the_papers_features_see_the_pixels_as_they_are(study, frames):
    study = replace(study, settings=replace(study.settings, field_width=None, features="ish"))
    first = collect_samples(study).images[0]
    np.testing.assert_allclose(
        first.features[0], ocm.describe(study.image(first.row).pixels, "ish")
    )
    assert not first.copies
    model, half = ocm.train(study, classifier="lda"), resized(frames["cancer"], 0.5)
    assert model.predict(frames["cancer"]).verdict == "malignant"
    assert "320 px wide" in model.predict(half).reason
    assert model.predict(half, resample=True).zoom == (0.5, 0.5)


def test_print_in_the_surround_changes_no_sample(study, frames, tmp_path):
    plain = np.pad(frames["cancer"], ((9, 9), (120, 9), (0, 0)))
    printed = plain.copy()
    printed[100:300:3, 20:118] = 255
    both = study_of(tmp_path, [("cancer", plain), ("cancer", printed)])
    found = collect_samples(replace(both, settings=study.settings)).images
    first, second = ([each.features for each in (image, *image.copies)] for image in found)
    assert len(first) == 3
    np.testing.assert_array_equal(first, second)


def test_annotations_and_maps_stay_on_the_frames_own_pixels(study, frames, tmp_path):
    pixels = np.hstack([frames["normal"][:, :320], frames["cancer"][:, 320:]])
    halves = study_of(tmp_path, [(None, pixels)])
    labels = np.array([[1, 2]], np.uint8)
    mask = Mask(labels.repeat(416, 0).repeat(320, 1), ("normal", "cancer"), (1, 1))
    write_mask(tmp_path / "mask.png", mask, {"normal": "#00ff00", "cancer": "#ff0000"})
    rows = (replace(halves.rows[0], annotation="mask.png"),)
    halves = replace(halves, rows=rows, settings=replace(study.settings, detail="blocks"))
    (samples,) = collect_samples(halves).images
    centers = (samples.boxes[:, 1] + samples.boxes[:, 3]) / 2
    assert np.array_equal(
        (samples.labels == 1)[samples.trainable], (centers > 320)[samples.trainable]
    )

    left_out = Region(shapely.box(0, 0, 640, 100), EXCLUDE)
    tissue = ocm.train(halves).predict(pixels, annotation=(left_out,))
    mapped = np.asarray(tissue.pixel_labels)
    assert mapped.shape == (416, 640)
    assert (mapped[40, 100], mapped[300, 100], mapped[300, 540]) == (0, 1, 2)


def test_cut_out_patches_have_no_field_of_view(frames, tmp_path):
    patches = [(name, pixels[:100, :100]) for name, pixels in frames.items()]
    assert collect_samples(study_of(tmp_path, patches)).extraction.field_width is None
