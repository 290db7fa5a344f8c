import numpy as np
import pytest
from scipy import ndimage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from napari_ocm_lbp.errors import InputError
from napari_ocm_lbp.synthetic.breast import BACKGROUND, CARCINOMA
from napari_ocm_lbp.synthetic.histology import make_histology
from napari_ocm_lbp.synthetic.ocm import FIELD, make_specimen
from napari_ocm_lbp.synthetic.patterns import mosaic
from napari_ocm_lbp.synthetic.strokes import make_strokes


@pytest.fixture(scope="module")
def specimens():
    return [make_specimen((1000, 1000), seed) for seed in range(8)]


def pure_blocks(specimen, label, side=100):
    cells = side // specimen.label_scale
    inside = np.lib.stride_tricks.sliding_window_view(specimen.labels == label, (cells, cells))
    corners = np.argwhere(inside[::5, ::5].all(axis=(2, 3))) * 5 * specimen.label_scale
    return [specimen.pixels[y : y + side, x : x + side] for y, x in corners]


@pytest.mark.parametrize("shape", [(300, 300), (64, 2001), (901, 403)])
@pytest.mark.parametrize("malignant", [False, True])
def test_any_shape_has_all_its_classes(shape, malignant):
    specimen = make_specimen(shape, 3, malignant)
    assert (specimen.pixels.shape, specimen.pixels.dtype) == (shape, np.uint8)
    assert specimen.labels.shape == tuple(-(-n // specimen.label_scale) for n in shape)
    present = {specimen.classes[k - 1] for k in np.unique(specimen.labels)}
    assert set(specimen.classes) - present == (set() if malignant else {"carcinoma"})
    assert specimen.diagnosis == ("malignant" if malignant else "benign")


def test_the_seed_decides(specimens):
    assert np.array_equal(make_specimen((1000, 1000), 0).pixels, specimens[0].pixels)
    tumors = [(specimen.labels == CARCINOMA).mean() for specimen in specimens]
    assert max(tumors) > 1.5 * min(tumors)


@pytest.mark.parametrize("shape", [(10, 500), (100_000, 100_000)])
def test_impossible_sizes_are_refused(shape):
    with pytest.raises(InputError, match="specimen"):
        make_specimen(shape)


def test_each_class_holds_several_blocks(specimens):
    assert min(len(pure_blocks(s, label)) for s in specimens for label in range(1, 6)) >= 4


def test_texture_tells_tissues_apart_and_brightness_does_not(specimens):
    samples, labels, groups = [], [], []
    for index, specimen in enumerate(specimens):
        for label in range(2, 6):
            blocks = pure_blocks(specimen, label)
            for pick in np.linspace(0, len(blocks) - 1, 6).astype(int):
                light = 255.0 - blocks[pick]
                scales = [ndimage.gaussian_filter(light, sigma) for sigma in (1, 2, 4, 8)]
                slopes = np.linalg.eigvalsh(np.cov([g.ravel() for g in np.gradient(scales[1])]))
                spreads = [np.log(scale.std() / light.mean()) for scale in (light, *scales)]
                samples.append([light.mean(), *spreads, slopes[0] / slopes[1]])
                labels.append(label)
                groups.append(index)

    def score(columns):
        model, folds = LinearDiscriminantAnalysis(), LeaveOneGroupOut()
        guesses = cross_val_predict(model, columns, labels, groups=groups, cv=folds)
        return balanced_accuracy_score(labels, guesses)

    assert score(np.array(samples)[:, :1]) < 0.45  # chance is 0.25
    assert score(np.array(samples)[:, 1:]) > 0.8


def test_fields_meet_in_seams(specimens):
    columns = np.mean([specimen.pixels.mean(axis=0) for specimen in specimens], axis=0)
    steps = abs(np.diff(columns))
    assert steps[FIELD - 1 :: FIELD].min() > 4 * np.median(steps)


def test_mosaic_finds_the_nearest_centers():
    # Without disorder, the centers are known: rows of 4, shifted by turns.
    center, wall, _ = mosaic(np.random.default_rng(0), 40, 10, 0)
    rows, cols = np.mgrid[-1:5, -1:5].reshape(2, -1)
    y, x = np.indices((40, 40))[..., None] / 10
    distances = np.hypot(y - rows - 0.5, x - cols - np.where(rows % 2, 0.75, 0.25))
    distances.sort()
    np.testing.assert_allclose(center, distances[..., 0], atol=1e-5)
    np.testing.assert_allclose(wall, (distances[..., 1] - distances[..., 0]) / 2, atol=1e-5)


def test_strokes_lie_well_inside_the_truth(specimens):
    for specimen in (*specimens[:2], make_specimen((300, 300), 1, malignant=False)):
        strokes = make_strokes(specimen, seed=1)
        assert np.array_equal(strokes, make_strokes(specimen, seed=1))
        assert 0.02 < (strokes > 0).mean() < 0.15
        for label in np.unique(specimen.labels):
            depth = ndimage.distance_transform_edt(specimen.labels == label)
            assert depth[strokes == label].min() >= 0.02 * len(strokes)


def test_histology_lies_where_its_points_say():
    specimen = make_specimen((600, 900), 2)
    slide = make_histology(specimen, 2)
    known = np.column_stack([slide.image_points, np.ones(len(slide.points))])
    to_slide = np.linalg.lstsq(known, slide.points)[0]
    assert abs(to_slide[0, 1]) > 0.05

    def is_glass(label):
        depth = ndimage.distance_transform_edt(np.pad(specimen.labels == label, 1))[1:-1, 1:-1]
        places = np.argwhere(depth > 3) * specimen.label_scale
        y, x = np.rint(places @ to_slide[:2] + to_slide[2]).astype(int).T
        return (slide.pixels[y, x] > 235).all(axis=1).mean()

    assert is_glass(BACKGROUND) > 0.99
    assert is_glass(CARCINOMA) < 0.01
