from dataclasses import replace

import numpy as np
import pytest

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.files.annotation import EXCLUDED, Mask
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.preparation import Preparation
from napari_ocm_lbp.samples.store import with_settings
from napari_ocm_lbp.training.training import train


def sized(pixels, size=1.0):
    return Image.from_array(pixels, pixel_size_um=size)


def truth_of(specimen, tissue):
    rows, columns = (
        np.minimum((np.arange(cells) + 0.5) * size, side - 1).astype(int) // specimen.label_scale
        for cells, size, side in zip(
            tissue.labels.shape, tissue.cell_size, specimen.pixels.shape, strict=True
        )
    )
    return specimen.labels[np.ix_(rows, columns)]


def test_a_new_specimen_is_mapped(model, specimen):
    tissue = model.predict(sized(specimen.pixels))
    assert tissue.labels.shape == (40, 41)
    assert tissue.classes == list(specimen.classes)
    assert np.mean(tissue.labels == truth_of(specimen, tissue)) > 0.7
    np.testing.assert_allclose(tissue.probabilities.sum(-1), 1)
    np.testing.assert_allclose(tissue.tumor_probability, tissue.probabilities[..., 1])
    assert sum(tissue.areas.values()) == pytest.approx(0.8 * 0.81)
    assert (tissue.area_unit, tissue.notes) == ("mm2", ())


def test_the_verdict_and_the_foci_turn_at_the_score(model, specimen):
    tissue = replace(model, cell_bound=None).predict(specimen.pixels)
    below, above = (tissue.with_threshold(tissue.score + step) for step in (-1e-9, 1e-9))
    assert (below.verdict, below.foci.max()) == ("malignant", 1)
    assert (above.verdict, above.foci.max()) == ("benign", 0)


def test_another_pixel_size_is_refused_or_resampled_and_an_unknown_one_is_stated(model, specimen):
    fine = sized(specimen.pixels.repeat(2, 0).repeat(2, 1), 0.5)
    with pytest.raises(InputError, match=r"0\.5 um.*1 um.*resampling"):
        model.predict(fine)
    tissue = model.predict(fine, resample=True)
    assert (tissue.cell_size, tissue.image_shape) == ((40, 40), (1600, 1620))
    assert sum(tissue.areas.values()) == pytest.approx(0.8 * 0.81)
    assert "Resampled" in tissue.notes[0]
    assert model.predict(sized(specimen.pixels, 1.05)).notes == ()
    assert "pixel size is unknown" in model.predict(specimen.pixels).notes[0]


def test_the_models_channel_is_chosen_and_its_absence_refused(model, specimen):
    green = replace(model, profile=replace(model.profile, channel="green"))
    color = np.dstack([specimen.pixels[::-1], specimen.pixels, 0 * specimen.pixels])
    np.testing.assert_array_equal(
        green.predict(color).labels, model.predict(specimen.pixels).labels
    )
    with pytest.raises(InputError, match="channel green"):
        green.predict(specimen.pixels)
    with pytest.raises(InputError, match="several planes"):
        model.predict(np.stack([specimen.pixels] * 2))


def test_16_bits_give_the_same_map_or_with_tone_a_refusal(study, model, specimen):
    deep = specimen.pixels.astype(np.uint16) * 257
    np.testing.assert_array_equal(
        model.predict(deep).probabilities, model.predict(specimen.pixels).probabilities
    )
    with pytest.raises(InputError, match=r"16-bit.*8-bit"):
        train(study, "blbp+tone", "lda").predict(deep)


def test_the_preparation_is_applied_again(study, specimen):
    model = train(with_settings(study, preparation=Preparation(invert=True)), "integrated", "lda")
    tissue = model.predict(specimen.pixels)
    assert np.mean(tissue.labels == truth_of(specimen, tissue)) > 0.7


def test_another_block_is_said_not_to_be_the_fitted_one(model, specimen):
    tissue = model.predict(sized(specimen.pixels), block=80, stride=80)
    assert tissue.labels.shape == (10, 11)
    assert "hold only for block 100 and stride 20" in tissue.notes[0]


def test_what_is_excluded_or_nan_has_no_label_and_no_tissue_is_inconclusive(model, specimen):
    labels = np.zeros((80, 81), np.uint8)
    labels[:40] = EXCLUDED
    tissue = model.predict(specimen.pixels, annotation=Mask(labels, (), (10, 10)))
    assert not tissue.labels[:20].any()
    assert tissue.labels[20:].all()
    assert np.isnan(tissue.probabilities[:20]).all()
    for nothing in (np.full((300, 300), np.nan), specimen.pixels[:60, :60]):
        assert model.predict(nothing).verdict == "inconclusive"


def test_without_a_tumor_class_there_is_no_verdict(model, specimen):
    classes = tuple(replace(tissue, role=None) for tissue in model.tissue_classes)
    tissue = replace(model, tissue_classes=classes).predict(specimen.pixels)
    assert (tissue.verdict, tissue.score, tissue.tumor_probability) == (None, None, None)


@pytest.mark.filterwarnings("ignore::napari_ocm_lbp.errors.Notice")
def test_a_tumor_class_that_was_never_trained_gives_no_benign_verdict(study, specimen):
    benign = replace(study, rows=tuple(row for row in study.rows if row.diagnosis == "benign"))
    model = train(benign, "blbp", "lda")
    assert model.predict(specimen.pixels).verdict is None


def test_an_nbi_model_of_masks_is_judged_by_foci_so_a_small_lesion_is_not_averaged_away(
    study, specimen
):
    model = train(with_settings(study, kind="nbi", mask_artifacts=False), "integrated", "lda")
    model = model.with_threshold(0.3)
    tissue = model.predict(specimen.pixels)
    whole = replace(model, grades_frames=True, region_bound=None).predict(specimen.pixels)
    assert (tissue.verdict, tissue.grades) == ("malignant", None)
    assert whole.verdict == "benign"
    assert "can hide a small lesion" in whole.notes[-1]
