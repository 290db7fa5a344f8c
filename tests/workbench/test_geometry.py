import numpy as np
import pytest

from napari_ocm_lbp.features.coverage import Enlarged
from napari_ocm_lbp.features.feature_text import parse_features
from napari_ocm_lbp.files.annotation import EXCLUDED, Mask
from napari_ocm_lbp.files.point_pairs import read_point_pairs
from napari_ocm_lbp.synthetic.studies import write_ocm_study
from napari_ocm_lbp.workbench import cells
from napari_ocm_lbp.workbench.histology import Alignment, save_pairs
from napari_ocm_lbp.workbench.previews import neighborhood
from napari_ocm_lbp.workbench.view import paintable


@pytest.mark.parametrize(("size", "scale"), [((7, 5), (100, 100)), ((130, 90), (5, 5))])
def test_a_paintable_mask_labels_the_same_pixels(size, scale):
    labels = np.random.default_rng(0).choice(np.uint8([0, 1, 2, EXCLUDED]), size)
    mask, shape = Mask(labels, ("b", "a"), scale), (650, 450)
    canvas = paintable(mask, shape, ["a", "b", "c"])
    swapped = np.choose(np.minimum(labels, 3), [0, 2, 1, EXCLUDED])
    np.testing.assert_array_equal(
        Enlarged(canvas.labels, canvas.scale, shape)[:, :], Enlarged(swapped, scale, shape)[:, :]
    )
    assert not canvas.strokes


def test_a_large_image_is_painted_on_a_coarse_mask():
    canvas = paintable(None, (10_001, 4000), ["a"])
    assert (canvas.labels.shape, canvas.scale) == ((2501, 1000), (4, 4))


def test_an_outline_runs_around_the_marked_cells():
    edges = cells.outline(np.array([[False, True], [False, True]]))
    ends = {(tuple(start), tuple(start + step)) for start, step in edges}
    sides = {((y, x), (y + 1, x)) for y in (0, 1) for x in (1, 2)}
    assert ends == {((0, 1), (0, 2)), ((2, 1), (2, 2)), *sides}


def test_the_most_uncertain_places_are_on_the_border_and_apart(opened):
    first = cells.most_uncertain(opened.tissue, [])
    second = cells.most_uncertain(opened.tissue, [first])
    assert {first[1], second[1]} <= set(range(7, 13))
    assert abs(first[0] - second[0]) > 5


def test_a_cells_histogram_is_nearest_to_its_own_class(opened):
    (operator,) = parse_features("lbp(8,2)")
    found = cells.histograms(opened.learner.mapped, opened.learner.samples, (10, 2), operator)
    assert (
        min(found.means, key=lambda name: abs(found.means[name] - found.cell).sum()) == "carcinoma"
    )


def test_spokes_and_rings_are_drawn_with_all_their_samples():
    spokes, rings = map(neighborhood, parse_features("sblbp(4,3)+rblbp(4,2,3)@2"))
    assert spokes[0].tolist() == [[0, 1], [0, 2], [0, 3]]
    assert [np.abs(ring).max() for ring in rings] == [4, 8, 12]


def test_three_pairs_align_a_turned_slide_and_a_line_does_not(tmp_path):
    study = write_ocm_study(tmp_path, 1, 300, histology=True)
    slide = Alignment.load(study, study.rows[0])
    three = Alignment(slide.picture, slide.pairs[:3])
    fourth = three.to_specimen((300, 300)) @ [*slide.pairs[3, 1], 1]
    np.testing.assert_allclose(fourth[:2], slide.pairs[3, 0], atol=0.2)
    line = np.linspace(slide.pairs[0], slide.pairs[1], 3)
    assert not Alignment(slide.picture, line).is_aligned
    saved = save_pairs(study, 0, three.pairs)
    assert len(read_point_pairs(tmp_path / saved.rows[0].histology_points)) == 3
    assert len(read_point_pairs(tmp_path / study.rows[0].histology_points)) == 4
