import numpy as np
import pytest

from napari_ocm_lbp.features.coverage import Enlarged, coverage
from napari_ocm_lbp.features.grid import Windows
from napari_ocm_lbp.files.annotation import Mask
from napari_ocm_lbp.samples.labelled_cells import label_cells

WINDOWS = Windows((100, 200), 30, 10)


@pytest.mark.parametrize("seed", range(8))
def test_coverage_equals_counting_the_enlarged_mask(seed):
    rng = np.random.default_rng(seed)
    shape, size = tuple(rng.integers(30, 90, 2)), rng.integers(3, 120, 2)
    mask = Mask(rng.integers(0, 4, size, np.uint8), ("a", "b", "c"), tuple(shape / size))
    rows, columns = ((np.arange(n) + 0.5) / s for n, s in zip(shape, mask.scale, strict=True))
    full = mask.labels[np.ix_(rows.astype(int), columns.astype(int))]
    np.testing.assert_array_equal(Enlarged(mask.labels, mask.scale, shape)[5:, 7:], full[5:, 7:])
    grid = Windows(shape, 21, 7).grid
    found = coverage(mask, [3, 1], grid)
    for y, x in np.ndindex(grid.shape):
        part = full[slice(*grid.rows[y : y + 2]), slice(*grid.columns[x : x + 2])]
        assert found[y, x].tolist() == [(part == 3).sum(), (part == 1).sum()]


@pytest.mark.parametrize("strokes", [True, False])
def test_a_stroke_labels_the_cells_that_it_touches_whoever_painted_it(strokes):
    labels = np.zeros((100, 200), np.uint8)
    labels[55, 19:31] = 2
    found = label_cells(Mask(labels, ("a", "b"), strokes=strokes), WINDOWS)
    assert found.cells.tolist() == [101, 102, 103]
    assert found.classes.tolist() == [1, 1, 1]
    assert found.trainable.all()


def test_a_dense_mask_is_scored_on_its_borders_but_trains_on_pure_windows():
    labels = np.ones((100, 200), np.uint8)
    labels[:, 103:] = 2
    found = label_cells(Mask(labels, ("a", "b")), WINDOWS)
    assert found.cells.size == 200
    assert found.classes[:20].tolist() == [0] * 10 + [1] * 10
    # The window of cell 9 holds 23 of 30 columns of its class, and that of cell 10 holds 17.
    assert np.flatnonzero(~found.trainable[:20]).tolist() == [10]


def test_an_empty_mask_labels_nothing():
    assert not label_cells(Mask(np.zeros((10, 20), np.uint8), (), (10, 10)), WINDOWS).cells.size
