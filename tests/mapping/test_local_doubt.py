"""A spoiled tile is no evidence, and rules out a benign verdict."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import napari_ocm_lbp as ocm
from napari_ocm_lbp.files.annotation import EXCLUDED, Mask
from napari_ocm_lbp.study.classes import TissueClass
from napari_ocm_lbp.study.rows import Row
from napari_ocm_lbp.study.settings import Settings
from tests.workbench.specimens import pixels, strokes, write_image

SPOILS = {
    "blurred": lambda tile: gaussian_filter(tile, 6),
    "overexposed": lambda tile: np.clip(tile * 2.2, 0, 255),
    "striped": lambda tile: np.indices(tile.shape)[0] % 2 * 200,
}
TILE, ELSEWHERE = np.s_[100:260, 100:260], np.s_[400:560, 400:560]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("doubt")
    rows = tuple(Row(write_image(folder / f"{k}.tif", k).name, f"P{k}") for k in range(4))
    classes = (
        TissueClass("carcinoma", "#0000ff", "tumor"),
        TissueClass("stroma", "#00ff00", "benign"),
    )
    study = ocm.Study(folder, rows, classes, Settings(features="mlbp", classifier="lda"))
    return study.save(dict.fromkeys(range(4), strokes()))


@pytest.fixture(scope="module")
def model(study):
    return ocm.train(study)


def specimen(*tumors):
    source = pixels(9, 1300)
    image = source[:640, 660:].copy()
    for box in tumors:
        image[box] = source[box]
    return image


@pytest.mark.parametrize("spoil", SPOILS.values(), ids=SPOILS)
def test_a_spoiled_tile_neither_makes_nor_hides_a_tumor(model, spoil):
    for tumors, clean in (((), "benign"), ((TILE,), "malignant")):
        image = specimen(*tumors)
        assert model.predict(image).verdict == clean
        image[TILE] = spoil(image[TILE])
        tissue = model.predict(image)
        assert tissue.unfamiliar_share < 0.25
        assert (tissue.verdict, tissue.foci.max()) == ("inconclusive", 0)
        assert "A patch around x = 1" in tissue.reason


def test_a_tumor_elsewhere_still_counts_and_an_excluded_tile_does_not(model):
    sick, healthy = specimen(ELSEWHERE), specimen()
    sick[TILE] = healthy[TILE] = SPOILS["striped"](healthy[TILE])
    assert model.predict(sick).verdict == "malignant"
    labels = np.zeros(healthy.shape, np.uint8)
    labels[TILE] = EXCLUDED
    assert model.predict(healthy, annotation=Mask(labels, ())).verdict == "benign"


@pytest.mark.parametrize("tile", [TILE, np.s_[:200, 200:400], np.s_[:320, :320]])
def test_a_missing_tile_that_cuts_the_tissue_rules_out_benign_until_it_is_excluded(model, tile):
    image = specimen().astype(np.float32)
    image[tile] = np.nan
    tissue = model.predict(image)
    assert (tissue.verdict, "missing tile" in tissue.reason) == ("inconclusive", True)
    labels = np.where(np.isnan(image), EXCLUDED, 0).astype(np.uint8)
    assert model.predict(image, annotation=Mask(labels, ())).verdict == "benign"


def test_no_data_around_the_specimen_raises_no_doubt(model):
    image = specimen().astype(np.float32)
    image[np.hypot(*(np.indices(image.shape) - 320)) > 280] = np.nan
    assert model.predict(image).verdict == "benign"


def test_tumor_in_patches_too_small_for_a_focus_rules_out_benign(study):
    fine = ocm.train(study, "mlbp", "lda", 200, 40, detail="fine")
    patches = [np.s_[y : y + 110, x : x + 110] for y in (90, 400) for x in (90, 400)]
    assert fine.predict(specimen()).verdict == "benign"
    scattered = fine.predict(specimen(*patches))
    assert (scattered.verdict, scattered.foci.max()) == ("inconclusive", 0)
    assert "of the tissue is tumor" in scattered.reason
    labels = np.zeros((640, 640), np.uint8)
    labels[300:310, 300:310] = 1
    painted = fine.predict(specimen(), annotation=Mask(labels, ("carcinoma",), strokes=True))
    assert "Tumor is painted here" in painted.reason
