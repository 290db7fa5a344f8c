import numpy as np
import pytest
from scipy import ndimage

from napari_ocm_lbp.mapping.measurements import Geometry, Measured, Measurements, Section
from napari_ocm_lbp.reports.measurement_text import margin_sentence

UNMAPPED, GLASS, TISSUE, TUMOR, SPECK = range(5)
CELL = 10


def measured(cells, spacing_um=(1000, 1000), z_step_um=None, knows_background=True, rim=(0, 0)):
    """Cells of 10 px. By default a pixel is 1 mm."""

    def read(number):
        own = cells if cells.ndim == 2 else cells[number]
        tumor, pixels = own == TUMOR, np.full(own.shape, CELL**2)
        return Section(own >= TUMOR, tumor, own >= TISSUE, own == UNMAPPED, 0.9 * tumor, pixels)

    shape = tuple(CELL * side for side in cells.shape[-2:])
    slices = range(len(cells)) if cells.ndim == 3 else None
    geometry = Geometry(shape, (CELL, CELL), spacing_um, slices, z_step_um, rim)
    return Measurements(read, geometry, knows_background), read


def slab():
    """Tissue from cell 5 to 55 in glass, with a tumor from (20, 30) to (30, 40)."""
    cells = np.full((60, 60), GLASS)
    cells[5:55, 5:55], cells[20:30, 30:43] = TISSUE, TUMOR
    return cells


def test_a_focus_has_its_size_and_the_line_to_the_nearest_edge():
    (focus,) = measured(slab())[0].table
    assert (focus.area, focus.peak, focus.box) == (13_000, 0.9, (200, 300, 300, 430))
    assert focus.diameter == pytest.approx(np.hypot(100, 130), abs=CELL)
    assert (focus.margin, focus.margin_is_bound, focus.volume) == (120, False, None)
    assert [point[2] for point in focus.margin_line] == [430, 550]


@pytest.mark.parametrize(
    ("box", "value", "margin", "is_bound"),
    [
        (np.s_[20:30, 25:28], GLASS, 120, False),
        (np.s_[20:30, 25:28], UNMAPPED, 120, False),
        (np.s_[20:30, :28], GLASS, 20, False),
        (np.s_[20:30, :28], UNMAPPED, 20, True),
        (np.s_[20:30, 43:55], TUMOR, 0, False),
        (np.s_[:, :], None, 170, True),
        (np.s_[:2, :], UNMAPPED, 120, False),
    ],
    ids=["hole", "excluded inside", "cleft", "excluded cleft", "touching", "no glass", "no tile"],
)
def test_only_the_outside_is_an_edge_and_a_cut_gives_a_bound(box, value, margin, is_bound):
    cells = slab()
    cells[box] = np.maximum(cells, TISSUE) if value is None else value
    (focus,) = measured(cells)[0].table
    assert (focus.margin, focus.margin_is_bound) == (margin, is_bound)


@pytest.mark.parametrize(("row", "margin"), [(8, 30), (35, None)])
def test_tumor_too_small_for_a_focus_is_named_where_it_lies_nearer_to_the_edge(row, margin):
    cells = slab()
    cells[row, 30] = SPECK

    class Plane(Measured):
        measurements, length_unit = measured(cells)[0], "mm"

    assert (len(Plane().focus_table), Plane().closest_margin) == (1, 120)
    assert Plane().patch_margin == margin
    assert ("nearer, from 30 mm" in margin_sentence(Plane())) == bool(margin)


def test_without_a_background_class_there_is_no_margin():
    (focus,) = measured(slab(), knows_background=False)[0].table
    assert (focus.margin, focus.margin_line) == (None, None)


@pytest.mark.parametrize("sides_um", [(20, 2, 2), (50, 1, 3), (8, 4, 2)])
def test_a_ball_in_a_ball_has_its_true_volume_and_margin_in_oblong_voxels(sides_um):
    steps = np.array(sides_um) * (1, CELL, CELL)
    z, y, x = np.meshgrid(*(np.arange(-1100, 1100, step) for step in steps), indexing="ij")
    cells = np.where(z**2 + y**2 + x**2 < 1000**2, TISSUE, GLASS)
    cells[(z - 300) ** 2 + (y - 200) ** 2 + (x + 100) ** 2 < 400**2] = TUMOR
    (focus,) = measured(cells, sides_um[1:], sides_um[0])[0].table
    cell_mm = steps.max() / 1000
    assert focus.volume == pytest.approx(4 / 3 * np.pi * 0.4**3, rel=0.02)
    assert focus.area == pytest.approx(np.pi * 0.4**2, rel=0.02)
    assert focus.diameter == pytest.approx(0.8, abs=cell_mm)
    assert focus.margin == pytest.approx(0.6 - np.linalg.norm([0.3, 0.2, 0.1]), abs=cell_mm)
    assert not focus.margin_is_bound


def test_the_last_slice_cuts_a_specimen_and_a_duct_through_it_is_no_edge():
    cells = np.stack([np.minimum(slab(), TISSUE)] * 9)
    cells[3:6], cells[:, 20:30, 27:29] = slab(), GLASS
    (thin,), (thick,) = (measured(cells, z_step_um=step)[0].table for step in (10_000, 90_000))
    assert (thin.margin, thin.margin_is_bound, thin.slices) == (30, True, (3, 5))
    assert (thick.margin, thick.margin_is_bound) == (120, False)
    (unknown,) = measured(cells)[0].table
    assert (unknown.margin, unknown.volume) == (120, 3 * 13_000)


@pytest.mark.parametrize("seed", range(5))
def test_foci_are_joined_across_slices_as_in_a_whole_volume(seed):
    cells = np.where(np.random.default_rng(seed).random((6, 9, 11)) < 0.2, TUMOR, TISSUE)
    found, read = measured(cells, z_step_um=5000)
    structure = ndimage.generate_binary_structure(3, 1)
    structure[1] = True
    expected, count = ndimage.label(cells == TUMOR, structure)
    numbers = np.stack([found.numbers(k, read(k)) for k in range(len(cells))])
    assert len(set(zip(expected.flat, numbers.flat, strict=True))) == count + 1 == numbers.max() + 1
    volumes = sorted(np.bincount(expected.ravel())[1:] * CELL**2 * 5, reverse=True)
    assert [focus.volume for focus in found.table] == pytest.approx(volumes)


@pytest.mark.parametrize(("right", "margin"), [(43, 130), (58, 0)])
def test_a_bound_leaves_room_for_glass_too_narrow_to_be_mapped(right, margin):
    cells = np.full((60, 60), TISSUE)
    cells[20:30, 30:right] = TUMOR
    (focus,) = measured(cells, rim=(40, 40))[0].table
    assert (focus.margin, focus.margin_is_bound) == (margin, True)
    start, end = focus.margin_line
    assert end[2] - start[2] == margin
    assert measured(slab(), rim=(60, 60))[0].table[0].margin == 120
